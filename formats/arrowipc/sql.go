package arrowipc

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("arrow", func(options *connector.Options) (connector.Format, error) {
		switch options.Choice("arrow.compression", "none", "lz4", "zstd") {
		case "lz4":
			return Format(LZ4()), nil
		case "zstd":
			return Format(Zstd()), nil
		}
		return Format(), nil
	})
}
