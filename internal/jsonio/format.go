// Package jsonio is the JSON format: a schema-directed [Decoder] for any text
// in memory, the reader of files that is built on it, schema inference and a writer.
package jsonio

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// Options are the format's choices.
type Options struct {
	// For reading.
	DayFirst, MonthFirst bool
	Encoding             encoding.Encoding
	SampleBytes          int
	MaxRecordBytes       int
	BadRecords           connector.BadRecordPolicy

	// For writing.
	Array         bool
	ISOTimestamps bool

	splitBytes, chunkBytes int // for tests
}

const (
	defaultSampleBytes    = 1 << 20
	defaultMaxRecordBytes = 64 << 20
	headBytes             = 64 << 10 // decide a file's layout
)

// Format returns the format with these options. Its methods report those that are invalid.
func Format(options Options) connector.Format {
	options.SampleBytes = cmp.Or(options.SampleBytes, defaultSampleBytes)
	options.MaxRecordBytes = cmp.Or(options.MaxRecordBytes, defaultMaxRecordBytes)
	return &format{Options: options}
}

type format struct {
	Options

	// What inference settled.
	inferred vector.Schema
	dates    dateOrders

	envelope *envelope // nil unless the records are change events
}

func (*format) String() string { return "json" }

func (o *Options) validate() error {
	switch {
	case o.DayFirst && o.MonthFirst:
		return errors.New("json: the options DayFirst and MonthFirst contradict each other")
	case o.SampleBytes < 0 || o.MaxRecordBytes < 0:
		return errors.New("json: the options SampleBytes and MaxRecordBytes cannot be negative")
	}
	return nil
}

func (o *Options) dateOrder() (order infer.Order) {
	if o.DayFirst {
		order = infer.DayFirst
	} else if o.MonthFirst {
		order = infer.MonthFirst
	}
	return order
}

// head returns the start of a file's text, with slack, and whether its records may span lines.
func (f *format) head(ctx context.Context, file connector.File) (head []byte, multiline bool, err error) {
	head, whole, err := textio.Head(ctx, file, f.Encoding, headBytes)
	head = slices.Grow(head, textio.Slack)
	return head, err == nil && isMultiline(head, whole), err
}

func (f *format) cutting(multiline bool) textio.Options {
	options := textio.Options{
		Encoding: f.Encoding, SplitBytes: int64(f.splitBytes), ChunkBytes: f.chunkBytes, MaxRecordBytes: f.MaxRecordBytes,
		Remedy: "look for a bracket that never closes, or raise the option MaxRecordBytes",
	}
	if multiline {
		options.Cut = new(cutter).cut
	}
	return options
}

func (f *format) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	start, _, _, err := textio.Glance(ctx, file, f.Encoding, 0)
	if err != nil {
		return nil, err
	}
	head, multiline, err := f.head(ctx, start)
	if err != nil {
		return nil, err
	}
	dates := f.dates
	if f.inferred == nil && hasDates(schema) {
		var s sampler
		_ = s.add(head, multiline, len(head)) // faults are for the reader
		dates = s.root.dateOrders(f.dateOrder())
	}
	cutting := f.cutting(multiline)
	if _, live := file.(textio.Live); live && multiline {
		cutting.Cut = new(cutter).cutPromptly
	}
	return textio.Splits(ctx, file, scan, cutting, func(task *connector.Task, chunks *textio.Chunks) connector.Reader {
		return f.newReader(task, chunks, DecoderConfig{
			Schema: schema, Columns: scan.Columns, Multiline: multiline, chunked: multiline,
			DateOrder: dates.agreed, dateOrders: dates.byPath, inferred: f.inferred,
		})
	})
}

func hasDates(schema vector.Schema) bool {
	return slices.ContainsFunc(schema, func(f vector.Field) bool {
		return f.Type.Kind == vector.Date || f.Type.Kind == vector.Timestamp || f.Type.Kind == vector.Instant || hasDates(f.Type.Fields)
	})
}

// Estimate counts lines, or else the records at the start of the file.
func (f *format) Estimate(ctx context.Context, file connector.File, _ vector.Schema) connector.Statistics {
	head, multiline, err := f.head(ctx, file)
	if err != nil {
		return connector.Statistics{}
	} else if !multiline {
		return textio.EstimateLines(ctx, file)
	}
	var s sampler
	_ = s.add(head, multiline, len(head)) // faults are for the reader
	if len(head) < headBytes {
		return connector.Statistics{Rows: int64(s.count)}
	} else if random, ok := file.(connector.RandomFile); ok {
		return connector.Statistics{Rows: int64(s.count) * random.Size() / headBytes}
	}
	return connector.Statistics{}
}
