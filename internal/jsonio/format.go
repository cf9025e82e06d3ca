// Package jsonio is the JSON format: a schema-directed [Decoder] for any text
// in memory, the reader of files that is built on it, schema inference and a writer.
package jsonio

import (
	"cmp"
	"context"
	"errors"
	"io"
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
	head, multiline, err := f.head(ctx, file)
	if err != nil {
		return nil, err
	}
	dates := f.dates
	if f.inferred == nil && hasDates(schema) {
		var s sampler
		_ = s.add(head, multiline, len(head)) // faults are for the reader
		dates = s.root.dateOrders(f.dateOrder())
	}
	return textio.Splits(ctx, file, scan, f.cutting(multiline), func(task *connector.Task, chunks *textio.Chunks) connector.Reader {
		return &reader{Chunks: chunks, policy: f.BadRecords, decoder: NewDecoder(task.Memory, DecoderConfig{
			Schema: schema, Columns: scan.Columns, BatchRows: task.BatchRows, BatchBytes: task.BatchBytes,
			Multiline: multiline, chunked: multiline, KeepWithNulls: f.BadRecords.Action == connector.KeepWithNulls,
			DateOrder: dates.agreed, dateOrders: dates.byPath, inferred: f.inferred,
		})}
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

// reader decodes one split.
type reader struct {
	*textio.Chunks
	policy  connector.BadRecordPolicy
	decoder *Decoder
	border  border
}

func (r *reader) Read() (*vector.Batch, error) {
	for {
		batch, faults, err := r.decoder.Next()
		if errors.Is(err, io.EOF) {
			chunk, err := r.border.next(r.Chunks)
			if err != nil {
				return nil, err
			}
			r.decoder.Reset(chunk)
			continue
		} else if err != nil {
			return nil, placed(r.Chunks, err)
		}
		for _, fault := range faults {
			if r.policy.Action == connector.Fail && r.policy.DeadLetter == nil || errors.Is(fault.Err, errSample) {
				return nil, placed(r.Chunks, &fault)
			}
			if err := r.Reject(r.policy, fault.Bad); err != nil {
				return nil, err
			}
		}
		if batch.Rows() > 0 {
			return batch, nil
		}
	}
}

// placed gives a fault in the current chunk its file and line.
func placed(chunks *textio.Chunks, err error) error {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return err
	}
	return &connector.BadRecord{File: chunks.Name(), Line: chunks.Line(fault.At), Column: fault.Column, Text: string(fault.Text), Err: fault.Err}
}

// border keeps the byte after a chunk, which a scanner overwrites and the next chunk starts with.
type border struct {
	at    *byte
	value byte
}

func (b *border) next(chunks *textio.Chunks) ([]byte, error) {
	if b.at != nil {
		*b.at, b.at = b.value, nil
	}
	chunk, err := chunks.Next()
	if err == nil {
		b.at = &chunk[:len(chunk)+1][len(chunk)]
		b.value = *b.at
	}
	return chunk, err
}
