package sort

import (
	"bytes"
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// minSurplus is how many rows beyond its limit, at the least, a top-N collects before it drops them.
const minSurplus = 1024

var errRefused = errors.New("memory refused")

// topN is a sort with a limit. Whenever it sorts that many rows, the key of the
// last becomes a bound, and rows that are not below it are never copied.
type topN struct {
	*local
	spare   *rows.Buffer
	encoder *orderkey.Encoder
	bounded bool
	bound   []byte
	// The bound's first column, as orderkey.Leads gives it, rules out most rows cheaply.
	hasLead bool
	lead    [1]uint64

	first       *vector.Builder
	leads, kept []byte
	candidates  vector.Batch
}

// NewTopN returns an operator that emits the first n rows of one subtask's input, in order.
func NewTopN(s spec.Sort, n int64) flow.Operator { return &topN{local: newLocal(s, n)} }

func (t *topN) Open(ctx *flow.Context, out flow.Output) error {
	if err := t.local.Open(ctx, out); err != nil {
		return err
	}
	o := t.group.order
	t.atLimit, t.spare = t.setBound, rows.NewBuffer(t.account, o.layout)
	t.encoder = orderkey.NewEncoder(ctx.Memory, o.Input, o.Keys)
	if len(o.Keys) > 0 {
		t.first = vector.NewBuilder(ctx.Memory, o.Input[o.Keys[0].Column].Type)
	}
	return nil
}

func (t *topN) setBound(columns []*vector.Vector) {
	key := t.encoder.Encode(&vector.Batch{Columns: columns, Len: 1}).At(0)
	t.bounded, t.bound = true, t.ctx.Memory.Grow(t.bound[:0], len(key))
	copy(t.bound, key)
	if t.first != nil {
		v := columns[t.group.order.Keys[0].Column]
		if t.hasLead = !v.Type.Kind.IsNested() && !v.IsNull(0); t.hasLead {
			orderkey.Leads(t.lead[:], v)
		}
	}
}

func (t *topN) Push(b *vector.Batch) error {
	if t.limit <= 0 {
		return nil
	}
	list := b.Selected()
	if t.bounded {
		list = t.below(b)
	}
	if err := t.add(b, list); err != nil || int64(t.buffer.Len())-t.limit < max(t.limit, minSurplus) {
		return err
	}
	return t.dropSurplus()
}

// below lends the selected rows whose keys are below the bound.
func (t *topN) below(b *vector.Batch) []int32 {
	t.kept = t.ctx.Memory.Grow(t.kept[:0], 4*b.Rows())
	list, kept := b.Selected(), vector.Cast[int32](t.kept)[:0]
	if t.hasLead {
		list = t.byLead(kept, b)
	}
	if len(list) == 0 {
		return nil
	}
	t.candidates = vector.Batch{Columns: b.Columns, Len: b.Len, Sel: list}
	keys := t.encoder.Encode(&t.candidates)
	for i, row := range list {
		if bytes.Compare(keys.At(i), t.bound) < 0 {
			kept = append(kept, row)
		}
	}
	return kept
}

// byLead appends the selected rows that their first key does not rule out.
func (t *topN) byLead(kept []int32, b *vector.Batch) []int32 {
	key, list := t.group.order.Keys[0], b.Selected()
	t.leads = t.ctx.Memory.Grow(t.leads[:0], 8*len(list))
	leads, v := vector.Cast[uint64](t.leads), t.first.Flatten(b.Columns[key.Column], b.Sel)
	orderkey.Leads(leads, v)
	flip := allOnesIf(key.Descending)
	if v.Valid != nil {
		null := flip ^ allOnesIf(!key.NullsFirst)
		for i := range leads {
			if !v.Valid.Get(i) {
				leads[i] = null
			}
		}
	}
	bound := t.lead[0] ^ flip
	for i, lead := range leads[:len(list)] {
		if lead^flip <= bound {
			kept = append(kept, list[i])
		}
	}
	return kept
}

// dropSurplus keeps only the first rows, or spills them if there is no room for a copy.
func (t *topN) dropSurplus() error {
	layout := t.group.order.layout
	err := t.sortBuffer(func(words []uint64, pages [][]byte) error {
		if !t.spare.Reserve(len(words)/layout.Stride, layout.StoredBytes(words)) {
			return errRefused
		}
		t.spare.AppendRows(words, pages)
		return nil
	})
	if err == nil {
		t.buffer.Reset()
		t.buffer.AppendRows(t.spare.Words(), t.spare.Pages())
	}
	if t.spare.Free(); errors.Is(err, errRefused) {
		return t.spill()
	}
	return err
}
