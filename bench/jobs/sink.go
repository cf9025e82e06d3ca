package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

var errUnsorted = errors.New("the result is out of order")

// checksumSink counts rows of int64s and strings, and adds up a hash of each. It serves one run.
type checksumSink struct {
	sorted  bool // fail unless the first column, an int64, ascends
	rows    int64
	sum     uint64
	schema  vector.Schema
	writers []*checksumWriter // by subtask
}

func (s *checksumSink) KeepsOrder() bool { return true }

func (s *checksumSink) Begin(_ context.Context, write connector.Write) (connector.Committer, error) {
	s.schema, s.writers = write.Schema, make([]*checksumWriter, write.Parallelism)
	return s, nil
}

func (s *checksumSink) NewWriter(task *connector.Task) (connector.Writer, error) {
	w := &checksumWriter{sorted: s.sorted, flat: vector.NewBatchBuilder(task.Memory, s.schema), last: math.MinInt64}
	s.writers[task.Subtask] = w
	return w, nil
}

func (s *checksumSink) Prepare() error {
	last := int64(math.MinInt64)
	for _, w := range s.writers {
		if w == nil || w.rows == 0 {
			continue
		}
		if s.sorted && w.first < last {
			return errUnsorted
		}
		s.rows, s.sum, last = s.rows+w.rows, s.sum+w.sum, w.last
	}
	return nil
}

func (s *checksumSink) Commit() error { return nil }
func (s *checksumSink) Abort() error  { return nil }

type checksumWriter struct {
	sorted      bool
	flat        *vector.BatchBuilder
	hashes      []uint64
	rows        int64
	sum         uint64
	first, last int64 // keys, if sorted
}

func (w *checksumWriter) Write(batch *vector.Batch) error {
	rows := batch.Rows()
	if rows == 0 {
		return nil
	}
	w.hashes = append(w.hashes[:0], make([]uint64, rows)...)
	for i, column := range batch.Columns {
		column = w.flat.Columns[i].Flatten(column, batch.Sel)
		mixColumn(w.hashes, column)
		if i == 0 && w.sorted {
			keys := vector.Values[int64](column)[:rows]
			if keys[0] < w.last || !slices.IsSorted(keys) {
				return errUnsorted
			}
			if w.rows == 0 {
				w.first = keys[0]
			}
			w.last = keys[rows-1]
		}
	}
	for _, hash := range w.hashes {
		w.sum += hash
	}
	w.rows += int64(rows)
	return nil
}

func (w *checksumWriter) Close() error { return nil }

// mixColumn mixes each row of a flat column, which has no NULLs, into its hash.
func mixColumn(hashes []uint64, column *vector.Vector) {
	if column.Type.Kind.IsView() {
		views := vector.Values[vector.View](column)
		for i := range hashes {
			hashes[i] = mix(hashes[i] ^ xxh3.Hash(views[i].Bytes(column.Buffers)))
		}
		return
	}
	for i, value := range vector.Values[uint64](column)[:len(hashes)] {
		hashes[i] = mix(hashes[i] ^ value)
	}
}
