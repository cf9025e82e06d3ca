package parquet

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("parquet", func(options *connector.Options) (connector.Format, error) {
		codec := options.Choice("parquet.compression", string(Snappy), string(Zstd), string(Gzip), string(Uncompressed))
		options.Bool("parquet.utc-timezone", false) // the process's zone never shifts a timestamp
		options.Choice("parquet.write.int64.timestamp", "true")
		options.Choice("parquet.timestamp.time.unit", "micros")
		return Format(Compression(Codec(codec))), nil
	})
}
