package arrowipc

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("arrow", func(options *connector.Options) (connector.Format, error) {
		codec := options.Choice("arrow.compression", string(Uncompressed), string(LZ4), string(Zstd))
		return Format(Compression(Codec(codec))), nil
	})
}
