// Package filesystem reads and writes files of any format.
//
//	filesystem.Source("orders/*.csv", csv.Format())
//	filesystem.Sink("totals.csv.gz", csv.Format(), filesystem.Overwrite())
//
// Inputs in gzip or zstd are recognised by their content. Folders named
// key=value become columns, and filters on them skip whole files. An output
// appears whole when its job succeeds, and replaces nothing unless asked to.
// With package connectors/s3 imported, a path may be s3://bucket/key.
//
// Importing the package also registers the SQL connector 'filesystem'.
package filesystem

import (
	"io"
	"io/fs"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
)

// Source reads a file, a folder with all below it, a glob (*, ?, [a-z] and **),
// or standard input for "-". Inside folders, names that start with . or _ are
// skipped. A path that names no file is an error.
func Source(path string, format connector.Format) connector.Source {
	return files.NewSource(path, format, files.SourceOptions{})
}

// FromFS is [Source] for a file, folder or glob in fsys.
func FromFS(fsys fs.FS, path string, format connector.Format) connector.Source {
	return files.NewSource(path, format, files.SourceOptions{FS: fsys})
}

// FromReader reads r, once, and does not close it.
func FromReader(r io.Reader, format connector.Format) connector.Source {
	return files.NewSource("the input stream", format, files.SourceOptions{Reader: r})
}

// Sink writes one file at path, or a folder with [PartitionBy], and creates the
// folders above it. A device, a pipe, or "-" for standard output, is written directly.
func Sink(path string, format connector.Format, options ...SinkOption) connector.Sink {
	return files.NewSink(path, format, apply(files.SinkOptions{}, options))
}

// ToWriter writes to w, one call at a time, and does not close it. A job that
// fails may have written part of its output.
func ToWriter(w io.Writer, format connector.Format, options ...SinkOption) connector.Sink {
	return files.NewSink("the output stream", format, apply(files.SinkOptions{Writer: w}, options))
}

// SinkOption is a choice of [Sink], [PartFiles] or [ToWriter].
type SinkOption struct{ set func(*files.SinkOptions) }

func apply(o files.SinkOptions, options []SinkOption) files.SinkOptions {
	for _, option := range options {
		if option.set != nil {
			option.set(&o)
		}
	}
	return o
}

// Overwrite replaces an existing output when the job succeeds. With
// [PartitionBy] that is the whole folder, which must hold only partitions.
func Overwrite() SinkOption { return SinkOption{func(o *files.SinkOptions) { o.Overwrite = true }} }

// PartitionBy writes a level of key=value folders for each column, and leaves those columns out of the files.
func PartitionBy(columns ...string) SinkOption {
	return SinkOption{func(o *files.SinkOptions) { o.PartitionBy = append(o.PartitionBy, columns...) }}
}

// Codec is a compression of whole files.
type Codec uint8

// The codecs.
const (
	Uncompressed = Codec(files.Uncompressed)
	Gzip         = Codec(files.Gzip)
	Zstd         = Codec(files.Zstd)
)

// Compression chooses the codec. Without it, a path that ends in .gz or .zst is compressed.
func Compression(codec Codec) SinkOption {
	return SinkOption{func(o *files.SinkOptions) { o.Compression = files.Compression(codec) }}
}
