package binder

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// timedOp is an op that only streaming plans have. It reads no enclosing query, so no rewrite looks into it.
type timedOp struct {
	lower func(inputs []lowered) *plan.Node
}

func (b *Binder) timed(at syntax.Node, what string, op timedOp, columns, reads []int, inputs ...*rel) *rel {
	b.at(at)
	r := b.newRel(op, columns, reads, inputs...)
	if len(r.free) > 0 {
		b.failf(at, "in streaming mode, %s cannot read the columns of an enclosing query", what)
	}
	return r
}

func millisOf(interval functions.Value) int64 {
	n, _ := interval.Constant()
	return int64(n.Int.Lo) / (n.Type.UnitsPerSecond() / 1000)
}

// streamWindows is windowColumns for a stream, whose planner decides whether rows are copied into their windows.
func (b *Binder) streamWindows(w timeWindow, rows *rel) table {
	op := plan.Windows{Grouped: w.grouped, Windowing: plan.Windowing{
		Kind: w.at.Name, Step: millisOf(w.lengths[0]), Size: millisOf(w.lengths[len(w.lengths)-1]), Offset: millisOf(w.offset),
	}}
	if op.Step == 0 || op.Size == 0 {
		b.failf(w.at, "a window's lengths must be at least a millisecond")
	}
	if w.time.Type.Kind == types.TimestampLTZ && b.ctx.Zone != time.UTC {
		op.Zone = b.ctx.Zone
	}
	if w.grouped {
		w.partition = nil
	}
	rows, keys := b.compute(rows, append([]*scalar.Expr{w.time.Expr}, w.partition...)...)
	bound := typedAs(scalar.ColumnOf(vector.Schema{{Name: "window_end", Type: boundType.Vector()}}, 0), boundType)
	last := b.windowTime(w, bound)
	op.LastInstant, op.Assign = last.Expr, b.assigner(w)

	t, _ := b.newFields([]output{{"window_start", bound}, {"window_end", bound}, {"window_time", last}})
	added := t.ids()
	t.rel = b.timed(w.at, "a window", timedOp{func(inputs []lowered) *plan.Node {
		in := inputs[0]
		op.Time, op.Partition = in.position(keys[0]), mapSlice(keys[1:], in.position)
		return b.node(op, slices.Concat(in.Schema, b.schema(added)), in.Node)
	}}, slices.Concat(rows.columns, added), nil, rows)
	return t
}

// assigner returns plan.Windows' Assign. A plan outlives its binder, so each call has one of its own.
func (b *Binder) assigner(w timeWindow) func(*plan.Node, int) (*plan.Node, error) {
	ctx, source := b.ctx, b.source
	return func(input *plan.Node, time int) (node *plan.Node, err error) {
		own, w := New(nil, ctx, source, nil), w
		err = own.try(func() {
			rows := own.leaf(input)
			known := *own.ref(rows.columns[time])
			known.Nullable = false // no time attribute is NULL
			w.time = typedAs(&known, w.time.Type)
			t := own.computedWindows(w, rows)
			columns := slices.Concat(rows.columns, t.ids())
			node = own.lowerProject(own.lower(t.rel), own.refs(columns), own.schema(columns).Names())
		})
		return node, err
	}
}

// withoutAsOf returns a table without its FOR SYSTEM_TIME AS OF, and the time of that, if it has one.
func withoutAsOf(e syntax.TableExpr) (_ syntax.TableExpr, asOf syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Aliased:
		bare := *e
		bare.Table, asOf = withoutAsOf(e.Table)
		return &bare, asOf
	case *syntax.TableName:
		bare := *e
		bare.AsOf = nil
		return &bare, e.AsOf
	}
	return e, nil
}

// temporalJoin joins each left row with what the right table has at a time of that row.
func (b *Binder) temporalJoin(j *syntax.Join, left table, right *rel, asOf syntax.Expr, conditions []*scalar.Expr) *rel {
	b.check(asOf, b.ctx.RequireStreaming("FOR SYSTEM_TIME AS OF"))
	op := joinOp{kind: joinKinds[j.Kind], conditions: conjuncts(conditions)}
	if op.kind != spec.Inner && op.kind != spec.LeftOuter {
		b.failf(j, "FOR SYSTEM_TIME AS OF takes an INNER or a LEFT JOIN, not a %s JOIN", j.Kind)
	}
	rows, time := b.compute(left.rel, b.value(asOf, &scope{fields: left.fields, clause: "FOR SYSTEM_TIME AS OF"}).Expr)
	columns := slices.Concat(rows.columns, right.columns)
	return b.timed(j, "a temporal join", timedOp{func(inputs []lowered) *plan.Node {
		return b.lowerJoin(op, inputs[0], inputs[1], columns, func(join plan.Join) plan.Op {
			return plan.TemporalJoin{Join: join, Time: inputs[0].position(time[0])}
		})
	}}, columns, scalar.Columns(conditions...), rows, right)
}
