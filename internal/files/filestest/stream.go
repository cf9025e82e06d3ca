package filestest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Stream reads a source as a streaming job does. Only T and Source are needed.
type Stream struct {
	T                                  testing.TB
	Source                             connector.Source
	Schema                             vector.Schema // to declare
	Ordered                            bool
	Parallelism, BatchRows, BatchBytes int
	Budget                             int64

	// What the readers reported.
	Bad     int
	Reports []string
}

// Splits returns the splits of all columns.
func (s *Stream) Splits() []connector.Split {
	source := s.Source
	if s.Schema != nil {
		var err error
		source, err = source.(connector.Declarable).Declare(s.Schema)
		require.NoError(s.T, err)
	}
	schema, err := source.Schema()
	require.NoError(s.T, err)
	scan := connector.Scan{Streaming: true, Ordered: s.Ordered, Parallelism: max(s.Parallelism, 1)}
	for i := range schema {
		scan.Columns = append(scan.Columns, i)
	}
	splits, err := source.Splits(s.T.Context(), scan)
	require.NoError(s.T, err)
	return splits
}

// Open opens a split, or resumes it if there is a position.
func (s *Stream) Open(split connector.Split, position []byte) *Reader {
	ctx, cancel := context.WithCancel(s.T.Context())
	budget := memory.NewBudget(cmp.Or(s.Budget, 64<<20))
	task := &connector.Task{
		Context: ctx, Parallelism: 1, BatchRows: cmp.Or(s.BatchRows, 2048), BatchBytes: cmp.Or(s.BatchBytes, 1<<10),
		Memory:   budget.NewAccount("test", memory.AnyNode),
		CountBad: func(n int) { s.Bad += n }, Report: func(trouble string) { s.Reports = append(s.Reports, trouble) },
	}
	r := &Reader{t: s.T}
	var err error
	if position == nil {
		r.Reader, err = split.Open(task)
	} else {
		r.Reader, err = split.(connector.Resumable).Resume(task, position)
	}
	require.NoError(s.T, err)
	r.Close = sync.OnceFunc(func() {
		cancel()
		require.NoError(s.T, r.Reader.Close())
		task.Memory.Close()
		require.NoError(s.T, budget.Leaks())
	})
	s.T.Cleanup(r.Close)
	return r
}

// Reader gives rows as [Changes] does.
type Reader struct {
	connector.Reader
	// Close is called at the end of the test at the latest.
	Close func()
	t     testing.TB
}

// Position returns the place after the last batch.
func (r *Reader) Position() []byte { return r.Reader.(connector.Positioned).AppendPosition(nil) }

// Next returns the rows of a batch.
func (r *Reader) Next() []string {
	batch, err := r.Read()
	require.NoError(r.t, err)
	return Changes(batch)
}

// All returns the rows that are left, and closes the reader.
func (r *Reader) All() []string {
	defer r.Close()
	for rows := []string{}; ; {
		batch, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows
		}
		require.NoError(r.t, err)
		rows = append(rows, Changes(batch)...)
	}
}

// Changes returns the selected rows in the form +I[1, text].
func Changes(batch *vector.Batch) (rows []string) {
	for _, row := range batch.Selected() {
		kind, values := vector.Insert, make([]string, len(batch.Columns))
		if batch.Kinds != nil {
			kind = batch.Kinds[row]
		}
		for i, v := range batch.Columns {
			values[i] = v.Value(int(row)).String()
		}
		rows = append(rows, [...]string{"+I", "-U", "+U", "-D"}[kind]+"["+strings.Join(values, ", ")+"]")
	}
	return rows
}
