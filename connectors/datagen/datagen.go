// Package datagen is the SQL connector that makes up rows: random values and
// sequences. Import it for its effect:
//
//	import _ "github.com/millrace/millrace/connectors/datagen"
package datagen

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() { connector.Register("datagen", connector.Driver{Source: newSource}) }

const unlimited = math.MaxInt64

type source struct {
	schema        vector.Schema
	fields        []field
	rows          int64
	rowsPerSecond int64
}

func newSource(table *connector.Table) (connector.Source, error) {
	if len(table.Schema) == 0 {
		return nil, errors.New("a datagen table needs columns")
	}
	s := &source{
		schema:        table.Schema,
		rows:          table.Options.Int("number-of-rows", unlimited, 0, unlimited-1),
		rowsPerSecond: table.Options.Int("rows-per-second", unlimited, 1, unlimited),
	}
	for i, column := range table.Schema {
		written, err := syntax.ParseType(table.SQLTypes[i])
		if err != nil {
			return nil, err
		}
		t, err := types.FromSyntax(written)
		if err != nil {
			return nil, err
		}
		options := fieldOptions{table.Options, "fields." + column.Name + ".", table.Zone}
		f, err := options.field(t.WithNullable(column.Nullable))
		if err != nil {
			return nil, err
		}
		s.fields, s.rows = append(s.fields, f), min(s.rows, f.rows)
	}
	return s, nil
}

func (*source) String() string                   { return "datagen" }
func (s *source) Schema() (vector.Schema, error) { return s.schema, nil }
func (s *source) IsUnbounded() bool              { return s.rows == unlimited }
func (s *source) Estimate() connector.Statistics { return connector.Statistics{Rows: s.rows} }

func (s *source) Splits(_ context.Context, scan connector.Scan) (splits []connector.Split, _ error) {
	const splitsPerSubtask, leastRows = 8, 1 << 14
	r := &run{source: s, columns: scan.Columns, start: time.Now()}
	size := max(s.rows/int64(splitsPerSubtask*scan.Parallelism)+1, leastRows)
	for first := int64(0); first < s.rows; {
		end := first + min(size, s.rows-first)
		splits, first = append(splits, split{r, first, end}), end
	}
	return splits, nil
}

// run is what the splits of one job share.
type run struct {
	*source
	columns []int
	start   time.Time
	emitted atomic.Int64
}

// pace waits until the rate allows the next rows.
func (r *run) pace(ctx context.Context, rows int) error {
	if r.rowsPerSecond == unlimited {
		return nil
	}
	earlier := r.emitted.Add(int64(rows)) - int64(rows)
	select {
	case <-time.After(time.Until(r.start.Add(time.Duration(float64(earlier) / float64(r.rowsPerSecond) * float64(time.Second))))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type split struct {
	*run
	next, end int64
}

func (s split) Open(task *connector.Task) (connector.Reader, error) {
	const batchesPerSecond = 10
	r := &reader{split: s, task: task, random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))}
	rowBytes := 1.0
	for _, column := range s.columns {
		rowBytes += s.fields[column].bytes
		r.builders = append(r.builders, vector.NewBuilder(task.Memory, s.schema[column].Type))
	}
	r.batchRows = max(1, min(int64(task.BatchRows), int64(float64(task.BatchBytes)/rowBytes), s.rowsPerSecond/batchesPerSecond))
	return r, task.Memory.Require(int(min(rowBytes, math.MaxInt32)))
}

type reader struct {
	split
	task      *connector.Task
	random    *rand.Rand
	batchRows int64
	builders  []*vector.Builder
	out       vector.Batch
}

func (r *reader) Read() (*vector.Batch, error) {
	n := int(min(r.batchRows, r.end-r.next))
	if n == 0 {
		return nil, io.EOF
	}
	r.out = vector.Batch{Columns: r.out.Columns[:0], Len: n}
	for i, b := range r.builders {
		b.Reset()
		r.fields[r.columns[i]].fill(b, r.random, r.next, n)
		r.out.Columns = append(r.out.Columns, b.Vector())
	}
	r.next += int64(n)
	return &r.out, r.pace(r.task.Context, n)
}

func (*reader) Close() error { return nil }
