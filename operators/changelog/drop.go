package changelog

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

type dropper struct {
	flow.Stateless
	out   flow.Output
	batch vector.Batch
	kept  []int32
}

// NewDropUpdateBefore returns a stateless operator that passes on all rows of the other kinds.
func NewDropUpdateBefore() flow.Operator { return &dropper{} }

func (o *dropper) Open(_ *flow.Context, out flow.Output) error {
	o.out = out
	return nil
}

func (o *dropper) Push(batch *vector.Batch) error {
	if batch.Kinds == nil {
		return o.out.Push(batch)
	}
	o.kept = o.kept[:0]
	for _, row := range batch.Selected() {
		if batch.Kinds[row] != vector.UpdateBefore {
			o.kept = append(o.kept, row)
		}
	}
	if len(o.kept) == 0 {
		return nil
	}
	o.batch = *batch
	o.batch.Sel = o.kept
	return o.out.Push(&o.batch)
}
