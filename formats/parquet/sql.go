package parquet

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("parquet", func(options *connector.Options) (connector.Format, error) {
		compression := options.Choice("parquet.compression", "snappy", "zstd", "gzip", "uncompressed")
		if compression == "uncompressed" {
			compression = "none"
		}
		options.Bool("parquet.utc-timezone", false) // the process's zone never shifts a timestamp
		options.Choice("parquet.write.int64.timestamp", "true")
		options.Choice("parquet.timestamp.time.unit", "micros")
		return Format(Compression(compression)), nil
	})
}
