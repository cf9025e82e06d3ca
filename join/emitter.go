package join

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

// sparsest is the most physical rows per emitted one at which gathering the
// right's columns for all of them is cheaper than compacting the left's.
const sparsest = 3

// emitter turns candidate pairs into a join's output: it tests the condition,
// marks the rows that match, and emits pairs and lone rows as the kind demands.
// Pending pairs must be flushed before either side changes.
type emitter struct {
	*shape
	ctx       *flow.Context
	out       flow.Output
	predicate *eval.Predicate

	leftSide              *batchSide
	rightSide             side
	leftMarks, rightMarks vector.Bitmap

	// done is set once the output needs no more. Emitting then fails with
	// flow.ErrDone, unless keepMarking is set.
	done, keepMarking bool

	capacity   int  // rows in a batch that copies
	rightWidth int  // bytes per row of the right's output columns
	nested     bool // some column's size varies

	lefts, rights             []int32 // pending candidates
	trueLefts, trueRights     []int32
	aligned, lone             []int32
	leftScratch, rightScratch []uint64
	nulls                     []*vector.Vector // by output column
	batch                     vector.Batch
}

func newEmitter(ctx *flow.Context, sh *shape, right side, out flow.Output) *emitter {
	e := &emitter{shape: sh, ctx: ctx, out: out, leftSide: newBatchSide(ctx.Memory, sh.left.schema), rightSide: right}
	if sh.condition != nil {
		e.predicate = eval.NewPredicate(ctx.Memory, sh.condition)
	}
	width := 0
	for i, p := range slices.Concat(sh.output, sh.tested) {
		t := sh.typeOf(p)
		width += t.Width()
		e.nested = e.nested || t.Kind.IsNested()
		if i < len(sh.output) {
			e.nulls = append(e.nulls, vector.Value{Type: t}.Repeat(0))
			if p.right {
				e.rightWidth += max(t.Width(), 1)
			}
		}
	}
	e.capacity = max(1, min(ctx.BatchRows, ctx.BatchBytes/max(width, 1)))
	return e
}

// setLeft makes a batch the left side, with no row marked.
func (e *emitter) setLeft(b *vector.Batch) {
	e.leftSide.batch = b
	if e.rules.left != neither {
		e.leftMarks = clearMarks(e.ctx.Memory, &e.leftScratch, b.Len)
	}
}

// setRight makes a batch the right side, which must be a batchSide, with no row marked.
func (e *emitter) setRight(b *vector.Batch) {
	e.rightSide.(*batchSide).batch = b
	if e.rules.right != neither {
		e.rightMarks = clearMarks(e.ctx.Memory, &e.rightScratch, b.Len)
	}
}

// extend returns room for between 1 and n more pending pairs.
func (e *emitter) extend(n int) (lefts, rights []int32, err error) {
	if len(e.lefts) == e.capacity {
		err = e.flush()
	}
	if e.lefts == nil {
		pages.Resize(e.ctx.Memory, &e.lefts, e.capacity)
		pages.Resize(e.ctx.Memory, &e.rights, e.capacity)
		e.lefts = e.lefts[:0]
	}
	from := len(e.lefts)
	to := min(from+n, e.capacity)
	e.lefts, e.rights = e.lefts[:to], e.rights[:to]
	return e.lefts[from:], e.rights[from:], err
}

// add offers the pairs of lefts[i] and rights[i], and holds them back if they are few.
func (e *emitter) add(lefts, rights []int32) error {
	if 2*len(lefts) > e.capacity {
		return e.match(lefts, rights)
	}
	for len(lefts) > 0 {
		l, r, err := e.extend(len(lefts))
		if err != nil {
			return err
		}
		lefts, rights = lefts[copy(l, lefts):], rights[copy(r, rights):]
	}
	return nil
}

// cross offers each of the left rows with each of the right ones, of which there is at least one.
func (e *emitter) cross(lefts, rights []int32) error {
	if e.onlyExistence() {
		if len(lefts) > 0 {
			e.mark(lefts, rights)
		}
		return nil
	}
	for _, left := range lefts {
		for rest := rights; len(rest) > 0 && !e.settled(left); {
			l, r, err := e.extend(len(rest))
			if err != nil {
				return err
			}
			for i := range l {
				l[i] = left
			}
			rest = rest[copy(r, rest):]
		}
	}
	return nil
}

// settled reports that further candidates of a left row cannot change the output.
func (e *emitter) settled(left int32) bool {
	return !e.pairs && e.rules.left != neither && e.leftMarks.Get(int(left))
}

// flush handles the pending pairs.
func (e *emitter) flush() error {
	lefts := e.lefts
	e.lefts = lefts[:0]
	return e.match(lefts, e.rights[:len(lefts)])
}

// match handles the pairs of lefts[i] and rights[i] at once.
func (e *emitter) match(lefts, rights []int32) error {
	if e.ctx.Err() != nil {
		return context.Cause(e.ctx)
	}
	for len(lefts) > 0 {
		n := len(lefts)
		if e.predicate != nil {
			n = e.fit(lefts, rights)
		}
		l, r, err := e.test(lefts[:n], rights[:n])
		if err != nil {
			return err
		}
		e.mark(l, r)
		if e.pairs {
			if err := e.emit(l, r); err != nil {
				return err
			}
		}
		lefts, rights = lefts[n:], rights[n:]
	}
	return nil
}

// test lends the pairs for which the condition is true.
func (e *emitter) test(lefts, rights []int32) (l, r []int32, err error) {
	if e.predicate == nil {
		return lefts, rights, nil
	}
	kept, err := e.predicate.Select(e.gather(e.tested, lefts, rights))
	if err != nil || len(kept) == len(lefts) {
		return lefts, rights, err
	}
	l, r = pages.Resize(e.ctx.Memory, &e.trueLefts, len(kept)), pages.Resize(e.ctx.Memory, &e.trueRights, len(kept))
	simd.Gather(l, lefts, kept)
	simd.Gather(r, rights, kept)
	return l, r, nil
}

func (e *emitter) mark(lefts, rights []int32) {
	if marks := e.leftMarks; e.rules.left != neither {
		for _, row := range lefts {
			marks.Set(int(row))
		}
	}
	if marks := e.rightMarks; e.rules.right != neither {
		for _, id := range rights {
			markShared(marks, id)
		}
	}
}

// finishLeft emits what the kind demands of left rows that have met all their candidates.
func (e *emitter) finishLeft(rows []int32) error {
	if e.rules.left == neither {
		return nil
	}
	return e.emit(e.choose(rows, e.leftMarks, e.rules.left), nil)
}

// finishRight is finishLeft for the right side.
func (e *emitter) finishRight(ids []int32) error {
	if e.rules.right == neither {
		return nil
	}
	return e.emit(nil, e.choose(ids, e.rightMarks, e.rules.right))
}

func (e *emitter) choose(rows []int32, marks vector.Bitmap, wanted fate) []int32 {
	flip := uint64(0)
	if wanted == unmatched {
		flip = 1
	}
	lone, n := pages.Resize(e.ctx.Memory, &e.lone, len(rows)), 0
	for _, row := range rows {
		lone[n] = row
		n += int(marks[row>>6]>>(row&63)&1 ^ flip)
	}
	return lone[:n]
}

// emit pushes the pairs of lefts[i] and rights[i]. A side whose list is empty is NULL.
func (e *emitter) emit(lefts, rights []int32) error {
	for len(lefts)+len(rights) > 0 && !e.done {
		batch := e.passThrough(lefts, rights)
		if batch == nil {
			n := e.fit(lefts, rights)
			batch = e.gather(e.output, head(lefts, n), head(rights, n))
		}
		n := batch.Rows()
		if err := e.out.Push(batch); errors.Is(err, flow.ErrDone) {
			e.done = true
		} else if err != nil {
			return err
		}
		lefts, rights = lefts[min(n, len(lefts)):], rights[min(n, len(rights)):]
	}
	if e.done && !e.keepMarking {
		return flow.ErrDone
	}
	return nil
}

func head(rows []int32, n int) []int32 { return rows[:min(n, len(rows))] }

// fit returns how many leading pairs a batch can hold.
func (e *emitter) fit(lefts, rights []int32) int {
	n := min(max(len(lefts), len(rights)), e.capacity)
	if e.nested && len(lefts) > 0 {
		n = e.leftSide.fit(lefts[:n], e.ctx.BatchBytes/2)
	}
	if e.nested && len(rights) > 0 {
		n = e.rightSide.fit(rights[:n], e.ctx.BatchBytes/2)
	}
	return n
}

// gather lends a dense batch of the pairs.
func (e *emitter) gather(columns []place, lefts, rights []int32) *vector.Batch {
	e.batch = vector.Batch{Columns: e.batch.Columns[:0], Len: max(len(lefts), len(rights))}
	for i, p := range columns {
		from, ids := side(e.leftSide), lefts
		if p.right {
			from, ids = e.rightSide, rights
		}
		e.addColumn(i, from, p.column, ids)
	}
	return &e.batch
}

func (e *emitter) addColumn(i int, from side, column int, ids []int32) {
	if len(ids) == 0 {
		e.nulls[i].Len = e.batch.Len
		e.batch.Columns = append(e.batch.Columns, e.nulls[i])
	} else {
		e.batch.Columns = append(e.batch.Columns, from.column(column, ids))
	}
}

// passThrough lends all the pairs as the left's own columns under a selection,
// or returns nil if that is impossible or slower than copying them.
func (e *emitter) passThrough(lefts, rights []int32) *vector.Batch {
	if len(lefts) == 0 {
		return nil
	}
	left, gathers := e.leftSide.batch, len(rights) > 0 && e.rightWidth > 0
	if left.Len > e.ctx.BatchRows ||
		gathers && (e.nested || sparsest*len(lefts) < left.Len || left.Len*e.rightWidth > e.ctx.BatchBytes) || !ascending(lefts) {
		return nil
	}
	e.batch = vector.Batch{Columns: e.batch.Columns[:0], Len: left.Len}
	if len(lefts) < left.Len {
		e.batch.Sel = lefts
		if gathers {
			aligned := pages.Resize(e.ctx.Memory, &e.aligned, left.Len)
			for i := range aligned {
				aligned[i] = rights[0]
			}
			for i, row := range lefts {
				aligned[row] = rights[i]
			}
			rights = aligned
		}
	}
	for i, p := range e.output {
		if p.right {
			e.addColumn(i, e.rightSide, p.column, rights)
		} else {
			e.batch.Columns = append(e.batch.Columns, left.Columns[p.column])
		}
	}
	return &e.batch
}

// ascending reports that rows, which is not empty, strictly ascends.
func ascending(rows []int32) bool {
	if &rows[0] == &vector.Sequence(1)[0] {
		return true
	}
	for i := 1; i < len(rows); i++ {
		if rows[i-1] >= rows[i] {
			return false
		}
	}
	return true
}

// unlessDone returns the error of a flush, for which an output that needs no more is none.
func unlessDone(err error) error {
	if errors.Is(err, flow.ErrDone) {
		return nil
	}
	return err
}

// each calls f for the remaining batches of a cursor.
func each(ctx *flow.Context, cursor flow.Cursor, f flow.OutputFunc) error {
	return flow.Drain(cursor, flow.OutputFunc(func(b *vector.Batch) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return f(b)
	}))
}
