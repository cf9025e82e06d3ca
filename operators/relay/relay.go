// Package relay holds the operators that hand rows on as they are.
//
// The entry points take internal types: they serve the engine, and are not for outside use.
package relay

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// NewAll returns an operator that emits its input: a union or a partitioning, whose work is in its edges.
func NewAll() flow.Operator { return &all{} }

type all struct {
	flow.Stateless
	flow.Output
}

func (a *all) Open(_ *flow.Context, out flow.Output) error {
	a.Output = out
	return nil
}

// NewFirst returns an operator that skips offset rows, emits the next n, and then stops its input.
func NewFirst(offset, n int64) flow.Operator { return &first{skip: offset, left: n} }

type first struct {
	flow.Bounded
	skip, left int64
	out        flow.Output
}

func (f *first) Open(_ *flow.Context, out flow.Output) error {
	f.out = out
	return nil
}

func (f *first) Push(batch *vector.Batch) error {
	if f.skip > 0 {
		rest, skipped := *batch, min(f.skip, int64(batch.Rows()))
		rest.Sel = batch.Selected()[skipped:]
		f.skip -= skipped
		if len(rest.Sel) == 0 {
			return nil
		}
		batch = &rest
	}
	if rows := int64(batch.Rows()); rows < f.left {
		f.left -= rows
		return f.out.Push(batch)
	}
	last := *batch
	last.Sel = batch.Selected()[:f.left]
	if err := f.out.Push(&last); err != nil {
		return err
	}
	return flow.ErrDone
}

func (f *first) Flush(flow.FlushReason) error { return nil }

// NewReplay returns an input that emits the batches of a cursor, which it opens at the first.
func NewReplay(open flow.Side) flow.Input { return &replay{open: open} }

type replay struct {
	open   flow.Side
	ctx    *flow.Context
	cursor flow.Cursor
}

func (r *replay) Open(ctx *flow.Context) error {
	r.ctx = ctx
	return nil
}

func (r *replay) Next() (flow.Message, error) {
	if r.cursor == nil {
		cursor, err := r.open(r.ctx)
		if err != nil {
			return flow.Message{}, err
		}
		r.cursor = cursor
	}
	batch, err := r.cursor.Next()
	if batch == nil {
		return flow.Message{Kind: flow.EndOfInput}, err
	}
	return flow.Message{Batch: batch}, err
}

// Close has nothing to do: a cursor's memory goes with the context's.
func (r *replay) Close() error { return nil }
