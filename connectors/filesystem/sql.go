package filesystem

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/objects"
)

func init() {
	connector.Register("filesystem", connector.Driver{Source: sqlSource, Sink: sqlSink, Metadata: files.Metadata, Overwrites: true})
}

func sqlSource(table *connector.Table) (connector.Source, error) {
	t, err := readOptions(table)
	if err != nil {
		return nil, err
	}
	interval := table.Options.Duration("source.monitor-interval", 0)
	if !table.Streaming {
		table.Options.Refuse("source.monitor-interval", "watching a folder needs streaming mode; SET 'execution.runtime-mode' = 'streaming'")
	} else if interval == 0 {
		table.Options.Refuse("source.monitor-interval", "it must be above zero")
	}
	return t.Source(table.Schema, table.Metadata, t.pattern, interval)
}

func sqlSink(table *connector.Table) (connector.Sink, error) {
	t, err := readOptions(table)
	if err != nil {
		return nil, err
	}
	if err := table.Files.CheckWrite(t.Path); err != nil {
		return nil, err
	}
	if table.Streaming {
		return sqlParts(table, t)
	}
	return t.Sink(files.TableWrite{Overwrite: table.Overwrite, Partition: table.Partition, SuccessFile: t.successFile}), nil
}

// idleOptions have no effect on a batch job's rows, in Flink either.
var idleOptions = []string{
	"source.monitor-interval", "source.report-statistics", "sink.shuffle-by-partition.enable",
	"sink.rolling-policy.file-size", "sink.rolling-policy.rollover-interval", "sink.rolling-policy.inactivity-interval", "sink.rolling-policy.check-interval",
	"sink.partition-commit.trigger", "sink.partition-commit.delay", "sink.partition-commit.watermark-time-zone",
	"partition.time-extractor.kind", "partition.time-extractor.timestamp-pattern", "partition.time-extractor.timestamp-formatter",
	"auto-compaction", "compaction.file-size", "compaction.parallelism",
}

type sqlTable struct {
	files.Table
	pattern     *regexp.Regexp
	successFile string
}

func readOptions(table *connector.Table) (t sqlTable, err error) {
	o := table.Options
	for _, key := range idleOptions {
		o.Lookup(key)
	}
	t.PartitionKeys, t.NullPartition = table.PartitionKeys, textOr(o, "partition.default-name", "__DEFAULT_PARTITION__")
	successFile := textOr(o, "sink.partition-commit.success-file.name", "_SUCCESS")
	if t.Within = table.Files; !filepath.IsLocal(successFile) || filepath.Base(successFile) != successFile {
		o.Refuse("sink.partition-commit.success-file.name", "it must be a file's name, with no folder")
	}
	if o.Choice("sink.partition-commit.policy.kind", "", "success-file") != "" {
		t.successFile = successFile
	}
	if pattern, set := o.Lookup("source.path.regex-pattern"); set {
		if t.pattern, err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
			o.Refuse("source.path.regex-pattern", err.Error())
		}
	}
	if t.Path, err = withoutFileScheme(textOr(o, "path", "")); err != nil {
		return t, err
	}
	if objects.IsAddress(t.Path) {
		if t.S3 = objects.ReadSettings(o); table.Files != nil {
			objects.RefuseHostSettings(o)
		}
		if _, err := objects.StoreAt(t.Path, t.S3); err != nil {
			return t, err
		}
	}
	switch name, set := o.Lookup("format"); {
	case set:
		t.Format, err = connector.NewFormat(name, o)
	case len(table.Schema) > 0:
		err = errors.New("the option 'format' is missing")
	default:
		t.Format, err = formatOf(t.Table, o)
	}
	return t, err
}

func textOr(o *connector.Options, key, unset string) string {
	if text, set := o.Lookup(key); set {
		return text
	}
	return unset
}

func withoutFileScheme(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "file:"); ok {
		path = strings.TrimPrefix(rest, "//")
		if len(path) > 2 && path[0] == '/' && path[2] == ':' {
			path = path[1:] // a Windows drive
		}
	}
	if path == "" {
		return "", errors.New("the option 'path' is missing")
	}
	return path, nil
}

var formatsByExtension = map[string]string{
	".parquet": "parquet", ".csv": "csv", ".tsv": "tsv", ".json": "json", ".jsonl": "json", ".ndjson": "json",
	".avro": "avro", ".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow",
}

func formatOf(t files.Table, o *connector.Options) (connector.Format, error) {
	extension, err := t.Extension(func(extension string) bool { return formatsByExtension[extension] != "" })
	switch {
	case err != nil:
		return nil, err
	case formatsByExtension[extension] == "":
		return nil, fmt.Errorf("the format of %s does not show in an extension (.parquet, .csv, .tsv, .json, .jsonl, .ndjson, .avro or .arrow); name it with the option 'format'", t.Path)
	}
	return connector.NewFormat(formatsByExtension[extension], o)
}
