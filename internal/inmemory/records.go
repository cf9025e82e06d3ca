package inmemory

import (
	"fmt"
	"io"
	"iter"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// Slice returns the source of batches that are parts of records.
//
//go:noinline
func Slice[T any](records []T, schema vector.Schema, codec flow.Codec[T]) connector.Source {
	n := int64(len(records))
	return &source{
		name: fmt.Sprintf("slice of %d", n), schema: schema,
		estimate: sampled(n, len(schema), func() rowsReader {
			encode := codec.NewEncoder(nil)
			return func(from, end int64) (*vector.Batch, error) { return encode(records[from:end]) }
		}),
		splits: func(scan connector.Scan) ([]connector.Split, error) {
			return splitRows(n, scan.Parallelism, func(task *connector.Task) rowsReader {
				var part []T
				batch := &vector.Batch{}
				return func(from, end int64) (*vector.Batch, error) {
					count, _ := codec.Fit(records[from:end], task.BatchBytes)
					part = records[from:][:count]
					vector.SetRecords(batch, &part)
					return batch, nil
				}
			}), nil
		},
	}
}

// Seq returns the source of one split, which ranges over records.
//
//go:noinline
func Seq[T any](records iter.Seq2[T, error], schema vector.Schema, codec flow.Codec[T]) connector.Source {
	open := func(task *connector.Task) (connector.Reader, error) {
		// Switching to the iterator's coroutine once a batch, not once a record, makes it cheap.
		next, stop := iter.Pull2(func(yield func([]T, error) bool) {
			var chunk []T
			stopped, bytes := false, 0
			err := flow.Guard(func() error {
				for record, err := range records {
					if err != nil {
						return err
					}
					chunk = append(chunk, record)
					if bytes += codec.Size(&chunk[len(chunk)-1]); len(chunk) >= task.BatchRows || bytes >= task.BatchBytes {
						if stopped = !yield(chunk, nil); stopped {
							break
						}
						clear(chunk)
						chunk, bytes = chunk[:0], 0
					}
				}
				return nil
			})
			if !stopped {
				yield(chunk, err)
			}
		})
		var chunk []T
		batch := &vector.Batch{}
		return reader{stop: stop, read: func() (_ *vector.Batch, err error) {
			var more bool
			if chunk, err, more = next(); !more {
				return nil, io.EOF
			}
			if err == io.EOF { //nolint:errorlint // only this exact value would pass for the end of the input
				err = fmt.Errorf("the iterator failed: %w", err)
			}
			vector.SetRecords(batch, &chunk)
			return batch, err
		}}, nil
	}
	return &source{name: "iterator", schema: schema, splits: func(connector.Scan) ([]connector.Split, error) {
		return []connector.Split{splitFunc(open)}, nil
	}}
}
