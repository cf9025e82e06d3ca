package avro

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("avro", func(options *connector.Options) (connector.Format, error) {
		codec := options.Choice("avro.codec", string(Snappy), string(Deflate), string(Zstd), string(Uncompressed))
		options.Choice("avro.encoding", "binary")
		options.Choice("avro.timestamp_mapping.legacy", "false")
		var policy connector.BadRecordPolicy
		if options.Bool("avro.ignore-parse-errors", false) {
			policy.Action = connector.Skip
		}
		return Format(Compression(Codec(codec)), OnBadRecord(policy)), nil
	})
}
