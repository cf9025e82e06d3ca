package streaming

import (
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// final lowers plan.Final. The rows of an ORDER BY with a LIMIT are put in that order.
func (l *lowering) final(n *plan.Node) stream {
	if in := l.input(n); !in.updates() || in.unsorted != nil {
		return in
	} else if slices.ContainsFunc(in.upTo(limitTitle), IsUnbounded) {
		refuse(n, "the query never ends and its rows are updated by %s, so it has no final rows; read its changelog", in.updater)
	}
	d := derive(n.Inputs[0])
	for op, ok := d.base.Op.(plan.Project); ok; op, ok = d.base.Op.(plan.Project) {
		d = d.below(d.base.Inputs[0], op.Exprs, nil)
	}
	var order []spec.SortKey
	if first, ok := d.base.Op.(plan.First); ok {
		r, _ := firstRows(d.base, first)
		order = r.Order
	}
	if len(order) == 0 {
		return folded(n, l.input(n))
	}
	rows := folded(n, l.lower(d.base))
	end := scalar.LiteralOf(vector.Value{Type: boundType, Valid: true})
	timed := plan.NewProject(rows.node, append(rows.columns(), end), append(rows.schema().Names(), "end"))
	return finish(n, d.exprs, timeSort(n, len(rows.roles), order, inserts(timed)))
}

func folded(at *plan.Node, in stream) stream {
	schema := in.schema()
	return operator{
		title: "Final", keys: [][]int{plan.Span(0, len(schema))}, schema: schema,
		make: func() flow.Operator { return &fold{schema: schema} },
	}.apply(at, in)
}

// fold counts the copies of each row, and emits those at the end of input. It holds every watermark back until then.
type fold struct {
	flow.Stateless
	schema vector.Schema
	ctx    *flow.Context
	out    flow.Output
	counts state.Table
	copies []int32
	batch  vector.Batch
}

func (f *fold) Open(ctx *flow.Context, out flow.Output) (err error) {
	f.ctx, f.out = ctx, out
	f.counts, err = ctx.State.Table(state.Spec{Name: "rows", Key: f.schema, Partition: len(f.schema), Words: 1, Layout: "v1 count"})
	return err
}

func (f *fold) Push(batch *vector.Batch) error {
	ids, err := f.counts.Upsert(0, batch.Columns, batch.Sel, batch.Len)
	if err != nil {
		return err
	}
	words, stride := f.counts.Words()
	for i, row := range batch.Selected() {
		if count := &words[int(ids[i])*stride]; batch.Kinds == nil || batch.Kinds[row] == vector.Insert || batch.Kinds[row] == vector.UpdateAfter {
			*count++
		} else {
			*count-- // below zero, if a retraction has overtaken its row
		}
	}
	for _, id := range ids {
		if words[int(id)*stride] == 0 {
			f.counts.Delete(id)
		}
	}
	return nil
}

func (f *fold) Advance(watermark int64) error {
	if watermark != flow.MaxTime {
		return nil
	}
	if err := f.counts.Scan(0, f.ctx.BatchRows, f.emit); err != nil {
		return err
	}
	if err := f.counts.Drop(0); err != nil {
		return err
	}
	return f.ctx.Stream.EmitWatermark(watermark)
}

// emit pushes the rows of some entries, once for each copy.
func (f *fold) emit(ids []int32) error {
	words, stride := f.counts.Words()
	f.batch = vector.Batch{Columns: f.counts.Keys(ids), Len: len(ids)}
	f.copies = append(f.copies[:0], vector.Sequence(len(ids))...)
	for emitted := int64(0); ; emitted++ {
		left := f.copies[:0]
		for _, row := range f.copies {
			if int64(words[int(ids[row])*stride]) > emitted {
				left = append(left, row)
			}
		}
		if f.copies, f.batch.Sel = left, left; len(left) == 0 {
			return nil
		}
		if err := f.out.Push(&f.batch); err != nil {
			return err
		}
	}
}
