package closure

import (
	"bytes"
	"cmp"
	"errors"
	"iter"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Sorted describes an input whose rows come in the order of Keys. Its first Width columns are a T.
type Sorted[T any] struct {
	Codec flow.Codec[T]
	Width int
	spec.Sort
}

// NewGroups returns an operator that calls a function for each run of equal keys.
//
//go:noinline
func NewGroups[T, U any](in Sorted[T], out flow.Codec[U], open flow.Opener[func(group iter.Seq[T], emit func(U)) error]) flow.Operator {
	p := &puller{}
	f, emit := opening(&p.fn, open), emitTo(&p.outlet, out)
	p.body = func(input flow.Cursor) error {
		groups := newGroupReader(p.ctx, in, input)
		for groups.advance() && p.ctx.Err() == nil {
			if err := (*f)(groups.current, emit); err != nil {
				return err
			}
		}
		return cmp.Or(groups.err, p.ctx.Err())
	}
	return p
}

// NewCoGroups returns an operator that calls a function for each key of its
// input or its side, with the rows that each has of that key.
//
//go:noinline
func NewCoGroups[L, R, U any](left Sorted[L], right Sorted[R], side flow.Side, out flow.Codec[U],
	open flow.Opener[func(left iter.Seq[L], right iter.Seq[R], emit func(U)) error],
) flow.Operator {
	p := &puller{}
	f, emit := opening(&p.fn, open), emitTo(&p.outlet, out)
	p.body = func(input flow.Cursor) error {
		stored, err := side(p.ctx)
		if err != nil {
			return err
		}
		lefts, rights := newGroupReader(p.ctx, left, input), newGroupReader(p.ctx, right, stored)
		hasLeft, hasRight := lefts.advance(), rights.advance()
		for (hasLeft || hasRight) && cmp.Or(lefts.err, rights.err, p.ctx.Err()) == nil {
			order := bytes.Compare(lefts.key, rights.key)
			l, r := iter.Seq[L](none[L]), iter.Seq[R](none[R])
			useLeft, useRight := hasLeft && (!hasRight || order <= 0), hasRight && (!hasLeft || order >= 0)
			if useLeft {
				l = lefts.current
			}
			if useRight {
				r = rights.current
			}
			if err := (*f)(l, r, emit); err != nil {
				return err
			}
			if useLeft {
				hasLeft = lefts.advance()
			}
			if useRight {
				hasRight = rights.advance()
			}
		}
		return cmp.Or(lefts.err, rights.err, p.ctx.Err())
	}
	return p
}

func none[T any](func(T) bool) {}

var errReread = errors.New("the records can be ranged over only once, since they may not fit in memory; keep them with slices.Collect to use them again")

// groupReader cuts sorted batches into groups of records.
type groupReader[T any] struct {
	ctx     *flow.Context
	input   flow.Cursor
	width   int
	decode  func([]T, *vector.Batch) ([]T, error)
	encoder *orderkey.Encoder
	current iter.Seq[T]

	records []T
	keys    *orderkey.Keys
	next    int    // in records
	key     []byte // of the current group
	started bool
	drained bool // the current group was ranged over to its end
	err     error
}

func newGroupReader[T any](ctx *flow.Context, in Sorted[T], input flow.Cursor) *groupReader[T] {
	g := &groupReader[T]{
		ctx: ctx, input: input, width: in.Width, decode: in.Codec.NewDecoder(),
		encoder: orderkey.NewEncoder(ctx.Memory, in.Input, in.Keys),
	}
	g.current = func(yield func(T) bool) {
		if g.drained {
			g.err = cmp.Or(g.err, errReread)
		}
		for g.inGroup() {
			if g.next++; !yield(g.records[g.next-1]) {
				return
			}
		}
		g.drained = true
	}
	return g
}

// advance skips what is left of the current group, and reports whether there is another.
func (g *groupReader[T]) advance() bool {
	for g.started && g.inGroup() {
		g.next++
	}
	if !g.hasRecord() {
		return false
	}
	g.key, g.started, g.drained = append(g.key[:0], g.keys.At(g.next)...), true, false
	return true
}

func (g *groupReader[T]) inGroup() bool {
	return g.hasRecord() && bytes.Equal(g.keys.At(g.next), g.key)
}

func (g *groupReader[T]) hasRecord() bool {
	return g.err == nil && (g.next < len(g.records) || g.refill())
}

func (g *groupReader[T]) refill() bool {
	if g.input == nil {
		return false
	}
	batch, err := g.input.Next()
	if g.err = cmp.Or(err, g.ctx.Err()); batch == nil || g.err != nil {
		g.input = nil
		return false
	}
	fields := *batch
	fields.Columns = batch.Columns[:g.width]
	g.keys, g.next = g.encoder.Encode(batch), 0
	g.records, g.err = g.decode(g.records[:0], &fields)
	return g.err == nil
}
