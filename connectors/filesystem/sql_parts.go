package filesystem

import (
	"errors"
	"regexp"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/memory"
)

const rollingPolicy = "sink.rolling-policy."

// sqlParts returns the sink of a streaming statement.
func sqlParts(table *connector.Table, t sqlTable) (connector.Sink, error) {
	if table.Overwrite {
		return nil, errors.New("INSERT OVERWRITE needs batch mode; SET 'execution.runtime-mode' = 'batch'")
	}
	o := table.Options
	refuseUnsupported(o)
	options := files.SinkOptions{RollSize: readSize(o, rollingPolicy+"file-size")}
	// A part that ends within the inactivity interval of its first row is never inactive for longer.
	for _, key := range []string{rollingPolicy + "rollover-interval", rollingPolicy + "inactivity-interval"} {
		switch interval := o.Duration(key, 0); {
		case interval == 0:
			o.Refuse(key, "it must be a positive duration")
		case options.RollEvery == nil || interval < *options.RollEvery:
			options.RollEvery = &interval
		}
	}
	o.Duration(rollingPolicy+"check-interval", 0) // any is met: the age of parts is checked with every batch and commit
	return t.Parts(options), nil
}

func refuseUnsupported(o *connector.Options) {
	for _, key := range []string{
		"sink.partition-commit.policy.kind", "sink.partition-commit.trigger", "sink.partition-commit.delay",
		"sink.partition-commit.watermark-time-zone", "sink.partition-commit.success-file.name",
		"partition.time-extractor.kind", "partition.time-extractor.timestamp-pattern", "partition.time-extractor.timestamp-formatter",
	} {
		o.Refuse(key, "partitions are committed only in batch mode; remove the option, or SET 'execution.runtime-mode' = 'batch'")
	}
	for _, key := range []string{"auto-compaction", "sink.shuffle-by-partition.enable"} {
		if o.Bool(key, false) {
			o.Refuse(key, "it is not supported in streaming mode")
		}
	}
}

// binaryUnit matches Flink's units, which are all powers of 1,024.
var binaryUnit = regexp.MustCompile(`([kmgt])(?:b|[ie]bibytes)$|(b)ytes$`)

func readSize(o *connector.Options, key string) *int64 {
	text, set := o.Lookup(key)
	if !set {
		return nil
	}
	size, err := memory.ParseSize(binaryUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1$2"))
	if err != nil {
		o.Refuse(key, "it must be a size such as '128MB'")
		return nil
	}
	return &size
}
