// Package arrowipc is Arrow's IPC format: files, also known as Feather version 2, and streams.
//
// A file's record batches are read in parallel, and a stream's in order. Columns
// are matched to the schema by name and cast to its types.
//
// Importing the package also registers the SQL format 'arrow'.
package arrowipc

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/vector"
)

// Codec is a compression of record batches.
type Codec string

// The codecs.
const (
	Uncompressed Codec = "none"
	LZ4          Codec = "lz4"
	Zstd         Codec = "zstd"
)

var compressions = map[Codec][]ipc.Option{Uncompressed: nil, LZ4: {ipc.WithLZ4()}, Zstd: {ipc.WithZstd()}}

// Option is a choice of [Format].
type Option struct{ set func(*format) }

// Stream writes the stream format, which has no footer, in place of the file format.
func Stream() Option { return Option{func(f *format) { f.stream = true }} }

// Compression sets the codec of written files. The default is [Uncompressed].
func Compression(codec Codec) Option { return Option{func(f *format) { f.codec = codec }} }

// AllowMissingEnd reads streams whose writer left out the end marker. A stream
// that is cut off between two messages then passes for a whole one.
func AllowMissingEnd() Option { return Option{func(f *format) { f.allowMissingEnd = true }} }

// Format reads files and streams, which it tells apart by content. Unless
// options say otherwise, it writes uncompressed files.
func Format(options ...Option) connector.Format {
	f := &format{codec: Uncompressed, splitBytes: 16 << 20}
	for _, option := range options {
		if option.set != nil {
			option.set(f)
		}
	}
	return f
}

type format struct {
	stream          bool
	allowMissingEnd bool
	codec           Codec
	splitBytes      int64
}

func (*format) String() string { return "arrow" }

func (*format) Infer(ctx context.Context, files []connector.File) (vector.Schema, error) {
	return conform.Infer(ctx, files, func(ctx context.Context, file connector.File) (vector.Schema, error) {
		l, err := readLayout(ctx, file)
		if err != nil {
			return nil, err
		}
		return l.schema.columns, cmp.Or(l.schema.unsupported...)
	})
}

func (f *format) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	whole := split{format: f, file: file, wanted: schema, columns: scan.Columns, parts: 1}
	random, ok := file.(connector.RandomFile)
	if !ok {
		return []connector.Split{whole}, nil
	}
	l, err := readLayout(ctx, file)
	if err == nil {
		_, err = l.schema.match(schema, scan.Columns)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if len(l.batches) == 0 { // a stream, or a footer that reading in order confirms
		return []connector.Split{whole}, nil
	}

	// Each split reads the dictionaries again, so it should be no smaller than they are.
	const splitsPerSubtask = 4
	shared := totalSize(l.dictionaries)
	target := max(min(random.Size()/int64(splitsPerSubtask*max(scan.Parallelism, 1)), f.splitBytes), shared)
	if scan.Streaming { // stored positions rest on this size
		target = max(f.splitBytes, shared)
	}
	var splits []connector.Split
	for rest := l.batches; len(rest) > 0; {
		n, size := 1, rest[0].size()
		for ; n < len(rest) && size+rest[n].size() <= target; n++ {
			size += rest[n].size()
		}
		s := whole
		s.layout, s.batches, s.parts = l, rest[:n], int(max(rest[0].size()/max(f.splitBytes, shared), 1))
		for s.part = 0; s.part < s.parts; s.part++ {
			splits = append(splits, s)
		}
		rest = rest[n:]
	}
	return splits, nil
}

// Estimate scales the rows of a file's first record batch.
func (*format) Estimate(ctx context.Context, file connector.File, _ vector.Schema) connector.Statistics {
	l, err := readLayout(ctx, file)
	if err != nil || len(l.batches) == 0 {
		return connector.Statistics{}
	}
	return connector.Statistics{Rows: int64(float64(l.firstRows) * float64(totalSize(l.batches)) / float64(l.batches[0].size()))}
}
