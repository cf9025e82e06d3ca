// Package parquet reads and writes Apache Parquet files.
//
// Row groups are read in parallel, only for the columns in use, and are skipped
// when their statistics show that no row matters. A file's columns are matched
// to the schema by name and cast to its types. Every subtask of a sink builds
// its own row groups, with statistics and page checksums.
//
// Importing the package also registers the SQL format 'parquet'.
package parquet

import (
	"context"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/codec"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/formats/parquet/internal/read"
	"github.com/millrace/millrace/formats/parquet/internal/write"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/vector"
)

const (
	defaultGroupRows = 128 << 10
	// maxInferredStream is small because what inference reads of a stream stays in memory.
	maxInferredStream = 64 << 20
)

// Codec is a compression of pages.
type Codec string

// The codecs that can be written.
const (
	Uncompressed Codec = "uncompressed"
	Snappy       Codec = "snappy"
	Gzip         Codec = "gzip"
	Zstd         Codec = "zstd"
)

var codecs = map[Codec]codec.Codec{Uncompressed: codec.None, Snappy: codec.Snappy, Gzip: codec.Gzip, Zstd: codec.Zstd}

// Option is a choice of [Format]. An invalid one is reported when the format is first used.
type Option struct{ set func(*format) }

// Compression sets the codec of written files. The default is [Snappy].
func Compression(codec Codec) Option {
	return Option{func(f *format) {
		var known bool
		if f.writing.Codec, known = codecs[codec]; !known {
			f.err = fmt.Errorf("parquet: unknown compression %q; use Uncompressed, Snappy, Gzip or Zstd", codec)
		}
	}}
}

// RowGroupRows sets the most rows in a written row group, 131,072 by default.
// A row group ends sooner when memory is short.
func RowGroupRows(rows int) Option {
	return Option{func(f *format) {
		if f.writing.GroupRows = rows; rows < 1 {
			f.err = fmt.Errorf("parquet: RowGroupRows is %d and must be at least 1", rows)
		}
	}}
}

type format struct {
	writing write.Options
	err     error
}

// Format returns the Parquet format. It is also a [connector.FormatEstimator].
func Format(options ...Option) connector.Format {
	f := &format{writing: write.Options{Codec: codec.Snappy, GroupRows: defaultGroupRows}}
	for _, option := range options {
		if option.set != nil {
			option.set(f)
		}
	}
	return f
}

func (*format) String() string { return "parquet" }

// Infer returns the columns of all the files.
func (f *format) Infer(ctx context.Context, files []connector.File) (vector.Schema, error) {
	if f.err != nil {
		return nil, f.err
	}
	return conform.Infer(ctx, files, schemaOf)
}

func schemaOf(ctx context.Context, file connector.File) (vector.Schema, error) {
	footer, err := readFooter(ctx, file)
	if err != nil {
		return nil, err
	}
	for _, column := range footer.Columns {
		if column.Unsupported != nil {
			return nil, fmt.Errorf("%w; declare a schema without column %s", column.Unsupported, column.Name)
		}
	}
	return footer.Fields(), nil
}

// Splits returns a split per row group. A stream is one split, since it can be read only once.
func (f *format) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	if f.err != nil {
		return nil, f.err
	}
	if _, random := file.(connector.RandomFile); !random {
		return []connector.Split{&split{file: file, schema: schema, scan: scan}}, nil
	}
	footer, err := readFooter(ctx, file)
	if err != nil {
		return nil, inFile(file, err)
	}
	plan, err := read.NewPlan(footer, schema, scan)
	if err != nil {
		return nil, inFile(file, err)
	}
	var splits []connector.Split
	for group := range footer.Groups {
		if !plan.Skips(group) {
			splits = append(splits, &split{file: file, plan: plan, group: group})
		}
	}
	return splits, nil
}

func (f *format) Estimate(ctx context.Context, file connector.File, schema vector.Schema) connector.Statistics {
	if _, random := file.(connector.RandomFile); random {
		if footer, err := readFooter(ctx, file); err == nil {
			return read.Estimate(footer, schema)
		}
	}
	return connector.Statistics{}
}

func (f *format) NewEncoder(w io.Writer, schema vector.Schema) (connector.Encoder, error) {
	if f.err != nil {
		return nil, f.err
	}
	file, err := write.NewFile(w, schema, f.writing)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func readFooter(ctx context.Context, file connector.File) (*meta.Footer, error) {
	in, size, err := openAt(ctx, file, maxInferredStream)
	if err != nil {
		return nil, err
	}
	footer, err := meta.ReadFooter(in, size)
	if closeErr := in.Close(); err == nil {
		err = closeErr
	}
	return footer, err
}

func inFile(file connector.File, err error) error { return fmt.Errorf("%s: %w", file.Name(), err) }
