package changelog

import (
	"bytes"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

type normalizer struct {
	streamop.Keyed
	spec Normalize
}

// NewNormalize returns one subtask's operator.
func NewNormalize(s Normalize) flow.Operator { return &normalizer{spec: s} }

func (o *normalizer) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	err := o.Init(ctx, out, s.Input, s.Key, s.TTL, state.Spec{Name: "latest", Layout: "v1 written", Rows: s.Input})
	o.Changes.NoUpdateBefore = s.NoUpdateBefore
	return err
}

func (o *normalizer) Push(batch *vector.Batch) error {
	rows := batch.Selected()
	ids, err := o.Upsert(0, batch, rows)
	if err != nil {
		return err
	}
	encoded := o.Encoder.Encode(batch.Columns, rows, batch.Len)
	for i, id := range ids {
		old, row := o.Table.Bytes(id), encoded[i]
		switch {
		case streamop.Retracts(streamop.KindOf(batch, rows[i])):
			if len(old) > 0 {
				o.Changes.Add(vector.Delete, old)
			}
			row = nil
		case len(old) == 0:
			o.Changes.Add(vector.Insert, row)
		case o.spec.TTL == 0 && bytes.Equal(old, row): // with a TTL, state downstream needs renewing too
			continue
		default:
			o.Changes.Add(vector.UpdateBefore, old)
			o.Changes.Add(vector.UpdateAfter, row)
		}
		o.Table.SetBytes(id, row)
	}
	deleteEmpty(o.Table, ids)
	return o.Changes.Flush()
}

// deleteEmpty follows a batch's changes, because a key that comes back within it must keep its time of writing.
func deleteEmpty(table state.Table, ids []int32) {
	for _, id := range ids {
		if len(table.Bytes(id)) == 0 {
			table.Delete(id)
		}
	}
}
