package main

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const (
	textBytes      = 32
	randomRowBytes = 8 + 8 + textBytes
	splitRows      = 1 << 17
)

const (
	keyColumn = iota
	valueColumn
	textColumn
)

var randomSchema = vector.Schema{
	keyColumn:   {Name: "Key", Type: vector.Int64.Type()},
	valueColumn: {Name: "Value", Type: vector.Int64.Type()},
	textColumn:  {Name: "Text", Type: vector.String.Type()},
}

// mix is SplitMix64: it maps distinct numbers to distinct ones that look random.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// randomSource generates a table of randomRow. Rows with equal ids have equal
// keys and, under one seed, equal texts.
type randomSource struct {
	seed, rows uint64
	id         func(row uint64) uint64
}

func (randomSource) Schema() (vector.Schema, error) { return randomSchema, nil }

func (s randomSource) Estimate() connector.Statistics {
	return connector.Statistics{Rows: int64(s.rows)}
}

func (s randomSource) Splits(_ context.Context, scan connector.Scan) (splits []connector.Split, err error) {
	for first := uint64(0); first < s.rows; first += splitRows {
		splits = append(splits, randomSplit{s, scan.Columns, first, min(first+splitRows, s.rows)})
	}
	return splits, nil
}

type randomSplit struct {
	randomSource
	columns   []int
	next, end uint64
}

func (s randomSplit) Open(task *connector.Task) (connector.Reader, error) {
	builder := vector.NewBatchBuilder(task.Memory, randomSchema.Select(s.columns))
	return &randomReader{s, builder, uint64(min(task.BatchRows, task.BatchBytes/randomRowBytes))}, nil
}

type randomReader struct {
	randomSplit
	builder   *vector.BatchBuilder
	batchRows uint64
}

func (r *randomReader) Read() (*vector.Batch, error) {
	rows := int(min(r.batchRows, r.end-r.next))
	if rows == 0 {
		return nil, io.EOF
	}
	r.builder.Reset()
	for i, column := range r.columns {
		r.fill(r.builder.Columns[i], column, rows)
	}
	r.next += uint64(rows)
	return r.builder.Batch(), nil
}

func (r *randomReader) fill(b *vector.Builder, column, rows int) {
	salt := mix(r.seed)
	switch column {
	case keyColumn:
		keys := vector.Extend[uint64](b, rows)
		for i := range keys {
			keys[i] = mix(r.id(r.next + uint64(i)))
		}
	case valueColumn:
		values := vector.Extend[int64](b, rows)
		for i := range values {
			values[i] = int64(mix(r.next+uint64(i)-salt)) >> 2 // leaves room for sums
		}
	case textColumn:
		const everyByte = 0x0101010101010101
		var text [textBytes]byte
		for i := range uint64(rows) {
			state := salt + r.id(r.next+i)*textBytes
			for at := uint64(0); at < textBytes; at += 8 {
				binary.LittleEndian.PutUint64(text[at:], mix(state+at)&(63*everyByte)+'0'*everyByte)
			}
			b.AppendBytes(text[:])
		}
	}
}

func (r *randomReader) Close() error {
	r.builder.Free()
	return nil
}
