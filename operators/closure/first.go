package closure

import (
	"bytes"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// NewFirsts returns an operator that keeps the first n rows of each run of equal keys, and of those the first width columns.
func NewFirsts(sorted spec.Sort, width, n int) flow.Operator {
	return &firsts{sorted: sorted, width: width, n: n}
}

type firsts struct {
	flow.Stateless
	sorted   spec.Sort
	width, n int
	out      flow.Output
	encoder  *orderkey.Encoder

	key   []byte // of the current run
	taken int
	batch vector.Batch
	sel   []int32
}

func (f *firsts) Open(ctx *flow.Context, out flow.Output) error {
	f.out, f.encoder = out, orderkey.NewEncoder(ctx.Memory, f.sorted.Input, f.sorted.Keys)
	return nil
}

func (f *firsts) Push(batch *vector.Batch) error {
	keys := f.encoder.Encode(batch)
	f.sel = f.sel[:0]
	for i, row := range batch.Selected() {
		if key := keys.At(i); !bytes.Equal(key, f.key) {
			f.key, f.taken = append(f.key[:0], key...), 0
		}
		if f.taken < f.n {
			f.sel, f.taken = append(f.sel, row), f.taken+1
		}
	}
	if len(f.sel) == 0 {
		return nil
	}
	f.batch = *batch
	f.batch.Columns, f.batch.Sel = batch.Columns[:f.width], f.sel
	return f.out.Push(&f.batch)
}
