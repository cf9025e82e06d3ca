package window

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Aggregate returns the function that keeps rows, and computes calls over those of a pane that fires.
// The output is the keys, the calls' results, and the window's start and end, which are timestamps.
func Aggregate(b Buffering, calls []spec.Call, output vector.Schema) Function {
	return &aggregation{Buffer: Buffer{Buffering: b}, calls: calls, schema: output}
}

type aggregation struct {
	Buffer
	calls   []spec.Call
	schema  vector.Schema
	ctx     *flow.Context
	out     flow.Output
	stamps  bool
	singles []*aggregate.Single
	pending *vector.BatchBuilder
	stamped []int64
}

func (f *aggregation) open(ctx *flow.Context, s *Spec, out flow.Output) (vector.Schema, error) {
	f.ctx, f.out, f.stamps, f.pending = ctx, out, s.Stamps(), vector.NewBatchBuilder(ctx.Memory, f.schema)
	for _, call := range f.calls {
		single, err := aggregate.NewSingle(ctx.Memory, f.Fields, call)
		if err != nil {
			return nil, err
		}
		f.singles = append(f.singles, single)
	}
	return f.openBuffer(ctx)
}

func (f *aggregation) fire(p *Pane) error { return f.evicting(p, f.compute) }

func (f *aggregation) compute(p *Pane) error {
	for _, single := range f.singles {
		single.Reset()
	}
	if err := f.Read(p, func(rows *vector.Batch) (err error) {
		for i := 0; i < len(f.singles) && err == nil; i++ {
			err = f.singles[i].Add(rows)
		}
		return err
	}); err != nil {
		return err
	}
	columns := f.pending.Columns
	put := func(values []*vector.Vector, row int32) {
		for i, v := range values {
			columns[i].AppendRows(v, vector.Sequence(int(row) + 1)[row:])
		}
		columns = columns[len(values):]
	}
	put(p.keys, p.row)
	for _, single := range f.singles {
		values, err := single.Result()
		if err != nil {
			return err
		}
		put(values, 0)
	}
	for i, bound := range [...]int64{p.Start, p.End} {
		vector.Append(columns[i], bound*(columns[i].Type().UnitsPerSecond()/1000))
	}
	if f.stamped = append(f.stamped, p.stamp()); len(f.stamped) < f.ctx.BatchRows && f.pending.Size() < f.ctx.BatchBytes {
		return nil
	}
	return f.settle()
}

func (f *aggregation) settle() error {
	if len(f.stamped) == 0 {
		return nil
	}
	batch := f.pending.Batch()
	if f.stamps {
		batch.Times = f.stamped
	}
	err := f.out.Push(batch)
	f.pending.Reset()
	f.stamped = f.stamped[:0]
	return err
}

func (f *aggregation) close() {}
