package filesystem

import (
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
)

// PartFiles adds files to a folder, and leaves those that are there. It is the
// file sink of streaming jobs. A part's name starts with a dot until it is
// published, which with checkpoints happens exactly once, as each one completes.
// A streaming job without them publishes about once a second, or as [RollEvery]
// says, and a batch job when it succeeds.
//
// It takes [PartitionBy], [Compression], [RollSize] and [RollEvery].
func PartFiles(dir string, format connector.Format, options ...SinkOption) connector.Sink {
	return files.PartSink{Path: dir, Format: format, Options: apply(files.SinkOptions{}, options)}
}

// RollSize ends a part of [PartFiles] at about this many bytes, 128 MiB by default. A checkpoint ends it sooner.
func RollSize(bytes int64) SinkOption {
	return SinkOption{func(o *files.SinkOptions) { o.RollSize = &bytes }}
}

// RollEvery ends the parts of [PartFiles] this long after their first row. A checkpoint ends them sooner.
func RollEvery(interval time.Duration) SinkOption {
	return SinkOption{func(o *files.SinkOptions) { o.RollEvery = &interval }}
}
