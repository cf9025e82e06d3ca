// Package avro is the format of Avro object container files, and of messages that are a bare Avro datum.
//
// A file is read in parallel by its blocks, and its fields are matched to the columns by name.
// A message has no schema of its own: it must have the one that the declared columns give.
//
// Importing the package also registers the SQL format 'avro'.
package avro

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/vector"
)

// Codec is a compression of blocks, by the name that files give it.
type Codec string

// The codecs that can be written.
const (
	Uncompressed Codec = "null"
	Deflate      Codec = "deflate"
	Snappy       Codec = "snappy"
	Zstd         Codec = "zstandard"
)

// Option is a choice of [Format].
type Option struct{ set func(*format) }

// Compression sets the codec of written files. The default is [Snappy].
func Compression(codec Codec) Option { return Option{func(f *format) { f.codec = codec }} }

// OnBadRecord sets what becomes of malformed messages, which otherwise fail the job. None is kept with
// NULLs, and it cannot be used to read files: nothing after the first fault in a datum can be told apart.
func OnBadRecord(policy connector.BadRecordPolicy) Option {
	return Option{func(f *format) { f.badMessages = policy }}
}

// Format reads and writes container files. A record's fields are the columns;
// a file of any other type has the one column "value".
func Format(options ...Option) connector.Format {
	f := &format{codec: Snappy, leastSplit: 256 << 10}
	for _, option := range options {
		if option.set != nil {
			option.set(f)
		}
	}
	return f
}

type format struct {
	codec       Codec
	leastSplit  int64
	badMessages connector.BadRecordPolicy
}

func (f *format) skipsBad() bool {
	return f.badMessages.Action != connector.Fail || f.badMessages.DeadLetter != nil
}

func (*format) String() string { return "avro" }

func (*format) Infer(ctx context.Context, files []connector.File) (vector.Schema, error) {
	return conform.Infer(ctx, files, func(ctx context.Context, file connector.File) (vector.Schema, error) {
		h, err := peekHeader(ctx, file)
		if err != nil {
			return nil, err
		}
		return h.columns, cmp.Or(h.unsupported...)
	})
}

func (f *format) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	const splitsPerSubtask, largestSplit = 4, 16 << 20
	const streamingSplit = 16 // least splits. Stored positions rest on it.
	if f.skipsBad() {
		return nil, fmt.Errorf("%s: 'avro.ignore-parse-errors' (OnBadRecord) is for messages; a file cannot be read past a malformed record", file.Name())
	}
	whole := split{file: file, wanted: schema, columns: scan.Columns, end: math.MaxInt64}
	random, ok := file.(connector.RandomFile)
	if !ok {
		return []connector.Split{whole}, nil
	}
	h, err := peekHeader(ctx, file)
	if err == nil {
		_, err = h.match(schema, scan.Columns)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if scan.Parallelism <= 1 && !scan.Streaming || !h.hasRandomSync() {
		return []connector.Split{whole}, nil
	}
	size := streamingSplit * f.leastSplit
	if !scan.Streaming {
		size = max(min(random.Size()/int64(splitsPerSubtask*scan.Parallelism), largestSplit), f.leastSplit)
	}
	var splits []connector.Split
	for start := h.size - syncBytes; start < random.Size(); start += size {
		s := whole
		s.header, s.start, s.end = h, start, start+size
		splits = append(splits, s)
	}
	return splits, nil
}

// Estimate scales the rows of a file's first block.
func (*format) Estimate(ctx context.Context, file connector.File, _ vector.Schema) connector.Statistics {
	random, ok := file.(connector.RandomFile)
	if !ok {
		return connector.Statistics{}
	}
	in, err := openInput(ctx, file, 0, nil)
	if err != nil {
		return connector.Statistics{}
	}
	defer func() { _ = in.Close() }() // a guess reports no errors
	h, err := in.readHeader()
	if err != nil {
		return connector.Statistics{}
	}
	rows, size, err := in.readBlockStart()
	if err != nil {
		return connector.Statistics{}
	}
	return connector.Statistics{Rows: int64(float64(rows) * float64(random.Size()-h.size) / float64(size+syncBytes))}
}
