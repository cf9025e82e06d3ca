package connector_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

func init() {
	connector.Register("counter", connector.Driver{Source: func(t *connector.Table) (connector.Source, error) {
		return counter{end: t.Options.Int("end", 10, 0, 1<<62)}, nil
	}})
}

// counter is a source, and its only split.
type counter struct {
	end     int64
	columns int
}

func (counter) Schema() (vector.Schema, error) {
	return vector.Schema{{Name: "n", Type: vector.Int64.Type()}}, nil
}

func (c counter) Splits(_ context.Context, scan connector.Scan) ([]connector.Split, error) {
	c.columns = len(scan.Columns)
	return []connector.Split{c}, nil
}

func (counter) ID() string { return "all" }

func (c counter) Open(task *connector.Task) (connector.Reader, error) {
	return c.Resume(task, (&reader{}).AppendPosition(nil))
}

func (c counter) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	if len(position) != 9 || position[0] != 1 {
		return nil, errors.New("the position has an unknown format")
	}
	next := int64(binary.BigEndian.Uint64(position[1:]))
	return &reader{c, next, task.BatchRows, vector.NewBuilder(task.Memory, vector.Int64.Type())}, nil
}

type reader struct {
	counter
	next   int64
	rows   int
	column *vector.Builder
}

func (r *reader) Read() (*vector.Batch, error) {
	if r.next >= r.end {
		return nil, io.EOF
	}
	for r.column.Reset(); r.next < r.end && r.column.Len() < r.rows; r.next++ {
		vector.Append(r.column, r.next)
	}
	return &vector.Batch{Columns: []*vector.Vector{r.column.Vector()}[:r.columns], Len: r.column.Len()}, nil
}

func (r *reader) AppendPosition(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 1), uint64(r.next))
}

func (*reader) Close() error { return nil }

func ExampleRegister() {
	ctx, env := context.Background(), table.NewEnv(engine.NewEnv())
	for result, err := range env.Script(ctx, "SET 'execution.runtime-mode' = 'batch'; CREATE TABLE t (n BIGINT) WITH ('connector' = 'counter', 'end' = '5000'); SELECT SUM(n) FROM t") {
		if err != nil {
			panic(err)
		}
		for batch, err := range result.Batches(ctx) {
			if err != nil {
				panic(err)
			}
			fmt.Println(batch.Columns[0].Value(0))
		}
	}
	// Output: 12497500
}
