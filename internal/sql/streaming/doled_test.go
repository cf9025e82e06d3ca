package streaming_test

import (
	"context"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const doledRows = 60

// doled is a table of (k BIGINT, v BIGINT, ms BIGINT) whose rows are up to 3 s out of order. Unless it may give all, it stalls after some.
type doled struct {
	schema       vector.Schema
	seed, allows int64
	stalled      func()
	columns      []int
}

// stalls has, by the option 'run', the function to call when a reader has stalled.
var stalls sync.Map

func init() {
	connector.Register("doled", connector.Driver{Source: func(t *connector.Table) (connector.Source, error) {
		d := doled{schema: t.Schema, seed: t.Options.Int("seed", 0, 0, 1<<40), allows: t.Options.Int("allows", doledRows, 0, doledRows), stalled: func() {}}
		run, _ := t.Options.Lookup("run")
		if stalled, ok := stalls.Load(run); ok {
			d.stalled = stalled.(func())
		}
		return d, nil
	}})
}

func (d doled) Schema() (vector.Schema, error) { return d.schema, nil }
func (d doled) IsUnbounded() bool              { return d.allows < doledRows }
func (doled) ID() string                       { return "all" }

func (d doled) Splits(_ context.Context, scan connector.Scan) ([]connector.Split, error) {
	d.columns = scan.Columns
	return []connector.Split{d}, nil
}

func (d doled) Open(task *connector.Task) (connector.Reader, error) { return d.Resume(task, []byte{0}) }

func (d doled) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	return &doledReader{d, task, int64(position[0])}, nil
}

type doledReader struct {
	doled
	task *connector.Task
	next int64
}

func (r *doledReader) AppendPosition(dst []byte) []byte { return append(dst, byte(r.next)) }
func (*doledReader) Close() error                       { return nil }

func (r *doledReader) Read() (*vector.Batch, error) {
	if r.next == doledRows {
		return nil, io.EOF
	} else if r.next >= r.allows {
		r.stalled()
		<-r.task.Context.Done()
		return nil, r.task.Context.Err()
	}
	rows, count := vector.NewBatchBuilder(nil, r.schema.Select(r.columns)), min(r.allows-r.next, int64(r.task.BatchRows))
	for end := r.next + count; r.next < end; r.next++ {
		random := rand.New(rand.NewPCG(uint64(r.seed), uint64(r.next)))
		values := []int64{random.Int64N(6), random.Int64N(10), 1e6 + 1000*(r.next+random.Int64N(4)) + r.next}
		for i, c := range r.columns {
			if values[c] == 0 {
				rows.Columns[i].AppendNull()
			} else {
				vector.Append(rows.Columns[i], values[c])
			}
		}
	}
	batch := rows.Batch()
	batch.Len = int(count)
	return batch, nil
}
