package over

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// frame is the rows from one position up to another. Positions count all the rows that the operator has seen.
type frame struct{ from, to int64 }

// view is the rows at hand, of which the first is at position base.
type view struct {
	*vector.Batch
	base int64
}

// function is a call over a frame that only moves forward.
type function interface {
	// move goes to a frame. It reads the rows that enter and, if the frame's start has moved, any of the others.
	move(rows view, f frame) error
	// result appends the results for the current frame, one to each builder.
	result(out []*vector.Builder) error
}

// evaluation is the part of a stage that computes its calls and emits rows with their results.
type evaluation struct {
	site
	functions []function
	outs      [][]*vector.Builder // of each function
	values    *vector.BatchBuilder
	evaluated vector.Batch
	frames    []frame

	taken []*vector.Builder
	span  []int32
	batch vector.Batch
}

func newEvaluation(at site) (*evaluation, error) {
	account := at.ctx.Memory
	e := &evaluation{site: at, values: vector.NewBatchBuilder(account, at.results)}
	e.taken = append(vector.NewBatchBuilder(account, at.input).Columns, vector.NewBatchBuilder(account, at.results).Columns...)
	outs := e.values.Columns
	for _, call := range at.calls {
		fields, err := resultFields(at.input, call)
		if err != nil {
			return nil, err
		}
		f, err := newFunction(account, at.input, call)
		if err != nil {
			return nil, err
		}
		e.functions, e.outs, outs = append(e.functions, f), append(e.outs, outs[:len(fields)]), outs[len(fields):]
	}
	return e, nil
}

// evaluate lends a row of results for each of some leading frames: at least one, and no more than fill a batch.
func (e *evaluation) evaluate(rows view, frames []frame) (*vector.Batch, error) {
	e.values.Reset()
	done := 0
	for step := 1; done < len(frames) && e.values.Size() < e.ctx.BatchBytes; step = done {
		if err := context.Cause(e.ctx); err != nil {
			return nil, err
		}
		part := frames[done:min(done+step, len(frames))]
		for i, f := range e.functions {
			for _, each := range part {
				if err := f.move(rows, each); err != nil {
					return nil, err
				}
				if err := f.result(e.outs[i]); err != nil {
					return nil, err
				}
			}
		}
		done += len(part)
	}
	e.evaluated.Len, e.evaluated.Columns = done, e.evaluated.Columns[:0]
	for _, b := range e.values.Columns {
		e.evaluated.Columns = append(e.evaluated.Columns, b.Vector())
	}
	return &e.evaluated, nil
}

// emit sends on as many rows of b as there are picks, starting at from, each with the row of results that it picks.
func (e *evaluation) emit(b *vector.Batch, from int, results *vector.Batch, picks []int32) error {
	for len(picks) > 0 {
		n, _ := results.Fit(picks[:min(len(picks), e.ctx.BatchRows)], e.ctx.BatchBytes)
		rows := span(e.ctx.Memory, &e.span, from, n)
		n, _ = b.Fit(rows, e.ctx.BatchBytes)
		out := e.batch.Columns[:0]
		for c, v := range b.Columns {
			if n < b.Len {
				v = e.taken[c].Take(v, rows[:n])
			}
			out = append(out, v)
		}
		for _, v := range results.Columns {
			out = append(out, e.taken[len(out)].Take(v, picks[:n]))
		}
		e.batch = vector.Batch{Columns: out, Len: n}
		if err := e.next.Push(&e.batch); err != nil {
			return err
		}
		from, picks = from+n, picks[n:]
	}
	return nil
}

// emitEach emits the rows that start at index from, each with the results of its own frame.
func (e *evaluation) emitEach(rows view, from int, frames []frame) error {
	for len(frames) > 0 {
		results, err := e.evaluate(rows, frames)
		if err != nil {
			return err
		}
		if err := e.emit(rows.Batch, from, results, vector.Sequence(results.Len)); err != nil {
			return err
		}
		from, frames = from+results.Len, frames[results.Len:]
	}
	return nil
}

// span lends the n indexes that start at from.
func span(account *memory.Account, scratch *[]int32, from, n int) []int32 {
	rows := pages.Resize(account, scratch, n)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return rows
}

// inChunks calls f with the indexes from one up to another, a few at a time.
func inChunks(account *memory.Account, scratch *[]int32, from, to int, f func(rows []int32) error) error {
	const chunk = 1024
	for ; from < to; from += chunk {
		if err := f(span(account, scratch, from, min(chunk, to-from))); err != nil {
			return err
		}
	}
	return nil
}

// demand fails if a frame, which cannot spill, needs more bytes than the budget has left.
func demand(account *memory.Account, bytes int) error {
	if err := account.Require(bytes); err != nil {
		return fmt.Errorf("a window's frame does not fit in memory; narrow it, or start it at UNBOUNDED PRECEDING: %w", err)
	}
	return nil
}
