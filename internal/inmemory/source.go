// Package inmemory holds the sources and sinks whose data is the host
// program's: slices, iterators and Arrow records.
package inmemory

import (
	"context"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/vector"
)

// source is a connector.Source made of functions.
type source struct {
	name     string
	schema   vector.Schema
	splits   func(scan connector.Scan) ([]connector.Split, error)
	estimate func() connector.Statistics // may be nil
	computed bool                        // its rows do not come from the program's memory
}

func (s *source) String() string                 { return s.name }
func (s *source) Schema() (vector.Schema, error) { return s.schema, nil }

func (s *source) Splits(_ context.Context, scan connector.Scan) ([]connector.Split, error) {
	return s.splits(scan)
}

func (s *source) Estimate() connector.Statistics {
	if s.estimate == nil {
		return connector.Statistics{}
	}
	return s.estimate()
}

type splitFunc func(task *connector.Task) (connector.Reader, error)

func (f splitFunc) Open(task *connector.Task) (connector.Reader, error) { return f(task) }

type reader struct {
	read func() (*vector.Batch, error)
	stop func() // may be nil
}

func (r reader) Read() (*vector.Batch, error) { return r.read() }

func (r reader) Close() error {
	if r.stop != nil {
		r.stop()
	}
	return nil
}

// rowsReader lends rows from an index on, up to end at most.
type rowsReader func(from, end int64) (*vector.Batch, error)

// splitRows cuts n rows into enough splits for balance.
func splitRows(n int64, parallelism int, open func(*connector.Task) rowsReader) []connector.Split {
	const preferredRows, mostSplits = 1 << 17, 1 << 14
	size := max(min((n-1)/int64(parallelism)+1, preferredRows), n/mostSplits+1)
	var splits []connector.Split
	for start := int64(0); start < n; start += min(size, n-start) {
		splits = append(splits, splitFunc(func(task *connector.Task) (connector.Reader, error) {
			read, from, end := open(task), start, start+min(size, n-start)
			return reader{read: func() (*vector.Batch, error) {
				if from == end {
					return nil, io.EOF
				}
				batch, err := read(from, from+min(int64(task.BatchRows), end-from))
				if err == nil {
					from += int64(batch.Len)
				}
				return batch, err
			}}, nil
		}))
	}
	return splits
}

// Range returns the source of the integers from first up to end.
func Range(first, end int64) connector.Source {
	n := max(end-first, 0)
	if first < end && n == 0 {
		n = 1<<63 - 1 // more than anyone will read
	}
	return &source{
		name: "range", computed: true, schema: vector.Schema{{Name: "value", Type: vector.Int64.Type()}},
		estimate: func() connector.Statistics { return connector.Statistics{Rows: max(n, 1), Distinct: []int64{n}} },
		splits: func(scan connector.Scan) ([]connector.Split, error) {
			return splitRows(n, scan.Parallelism, func(task *connector.Task) rowsReader {
				builder, batch := vector.NewBuilder(task.Memory, vector.Int64.Type()), &vector.Batch{}
				return func(from, end int64) (*vector.Batch, error) {
					builder.Reset()
					values := vector.Extend[int64](builder, int(end-from))
					for i := range values {
						values[i] = first + from + int64(i)
					}
					batch.Columns, batch.Len = append(batch.Columns[:0], builder.Vector())[:len(scan.Columns)], len(values)
					return batch, nil
				}
			}), nil
		},
	}
}

// sampled returns a function that estimates, once, the distinct values in each
// column of n rows, from the rows that it asks read for.
func sampled(n int64, columns int, newReader func() rowsReader) func() connector.Statistics {
	const samples = 512
	return sync.OnceValue(func() connector.Statistics {
		statistics := connector.Statistics{Rows: max(n, 1)}
		read, hasher, rng := newReader(), keys.NewHasher(nil), rand.New(rand.NewPCG(1, 1))
		counts := make([]map[uint64]int, columns)
		taken := min(n, samples)
		for i := range taken {
			row := i*(n/taken) + rng.Int64N(n/taken)
			batch, err := read(row, row+1)
			if err != nil {
				return statistics // the job will meet it too
			}
			for c := range counts {
				if counts[c] == nil {
					counts[c] = map[uint64]int{}
				}
				counts[c][hasher.Hash(batch.Columns[c:c+1], nil, 1)[0]]++
			}
		}
		for _, count := range counts {
			statistics.Distinct = append(statistics.Distinct, distinctIn(n, count))
		}
		return statistics
	})
}

// distinctIn is Chao's estimator. It gives 0, for unknown, if no sampled value repeats.
func distinctIn(rows int64, sample map[uint64]int) int64 {
	var once, twice int64
	for _, count := range sample {
		switch count {
		case 1:
			once++
		case 2:
			twice++
		}
	}
	seen := int64(len(sample))
	if once == seen && seen < rows {
		return 0
	}
	return min(rows, seen+once*(once-1)/(2*(twice+1)))
}
