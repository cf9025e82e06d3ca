package binder

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/grouping"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// groupCall is a call of an aggregate or window function.
type groupCall struct {
	at      syntax.Node
	name    string
	args    []functions.Value
	options functions.AggregateOptions
	window  *functions.Window // nil without OVER
}

// lowerCall turns the call into those that operators know.
func (b *Binder) lowerCall(c groupCall) (l functions.Lowered) {
	var err error
	switch {
	case c.window != nil:
		l, err = functions.Over(b.ctx, c.name, c.args, c.options, *c.window)
	case b.ctx.Streaming:
		l, err = functions.Stream(b.ctx, c.name, c.args, c.options)
	default:
		l, err = functions.Aggregate(b.ctx, c.name, c.args, c.options)
	}
	b.check(c.at, err)
	return l
}

// resultOf returns a new column for a call's result.
func (b *Binder) resultOf(c groupCall) field {
	t := b.lowerCall(c).Type
	return field{id: b.newColumn(&scalar.Expr{Name: c.name, Type: t.Vector(), Nullable: t.Nullable}), typ: t}
}

// rewriteCalls returns the calls with each of their expressions replaced.
func rewriteCalls(calls []groupCall, to func(*scalar.Expr) *scalar.Expr) []groupCall {
	rewrite := func(v functions.Value) functions.Value {
		if v.Expr == nil {
			return v
		}
		return typedAs(to(v.Expr), v.Type)
	}
	return mapSlice(calls, func(c groupCall) groupCall {
		if c.args = mapSlice(c.args, rewrite); c.options.Filter != nil {
			c.options.Filter = new(rewrite(*c.options.Filter))
		}
		return c
	})
}

func renameCalls(calls []groupCall, from, to []int) []groupCall {
	return rewriteCalls(calls, func(e *scalar.Expr) *scalar.Expr { return renamed([]*scalar.Expr{e}, from, to)[0] })
}

// callColumns returns the columns that calls read.
func callColumns(calls ...groupCall) []int {
	var exprs []*scalar.Expr
	rewriteCalls(calls, func(e *scalar.Expr) *scalar.Expr {
		exprs = append(exprs, e)
		return e
	})
	return scalar.Columns(exprs...)
}

func (b *Binder) lowerCalls(calls []groupCall, in lowered) []functions.Lowered {
	return mapSlice(rewriteCalls(calls, func(e *scalar.Expr) *scalar.Expr { return in.exprs(e)[0] }), b.lowerCall)
}

// aggregateOp's columns are new ones for the keys, the index of the grouping set if there are sets, and one for each call.
type aggregateOp struct {
	keys  []int
	sets  [][]int // indexes of keys; nil for the one set of them all
	calls []groupCall
	ttl   *time.Duration // from a hint
}

// isTotal reports that the aggregation gives one row, even for no input.
func (op aggregateOp) isTotal() bool { return len(op.keys) == 0 && op.sets == nil }

// withKeys returns the aggregation that also groups by some columns, which come first.
func (op aggregateOp) withKeys(keys []int) aggregateOp {
	op.keys, op.sets = slices.Concat(keys, op.keys), slices.Clone(op.sets)
	for i, set := range op.sets {
		op.sets[i] = append(plan.Span(0, len(keys)), mapSlice(set, func(key int) int { return key + len(keys) })...)
	}
	return op
}

func (b *Binder) aggregate(input *rel, op aggregateOp, columns []int) *rel {
	return b.newRel(op, columns, callColumns(op.calls...), input)
}

// distinctValues returns the distinct values of some columns, under new ids.
func (b *Binder) distinctValues(input *rel, columns []int) *rel {
	return b.aggregate(input, aggregateOp{keys: columns}, b.copies(columns))
}

func (b *Binder) lowerAggregate(op aggregateOp, in lowered, names []string) *plan.Node {
	group := grouping.Aggregate
	if b.ctx.Streaming {
		group = grouping.Stream
	}
	g, err := group(b.atSite(in.Node), in.exprs(b.refs(op.keys)...), op.sets, b.lowerCalls(op.calls, in))
	b.check(b.pos, err)
	if streaming, ok := g.Node.Op.(plan.Group); ok {
		streaming.TTL = op.ttl
		g.Node.Op = streaming
	}
	exprs := g.Keys
	if op.sets != nil {
		exprs = append(exprs, g.Set)
	}
	return plan.NewProject(g.Node, append(exprs, exprsOf(g.Results)...), names)
}

// atSite returns n's rows from a node at the current site, which the nodes that are built on it inherit.
func (b *Binder) atSite(n *plan.Node) *plan.Node {
	return b.node(plan.Project{Exprs: plan.ColumnsOf(n.Schema, plan.Span(0, len(n.Schema)))}, n.Schema, n)
}

// overOp adds a column for each call.
type overOp struct {
	partition []int
	order     []spec.SortKey
	calls     []groupCall
}

func (b *Binder) over(input *rel, op overOp, results []int) *rel {
	return b.newRel(op, slices.Concat(input.columns, results), callColumns(op.calls...), input)
}

// overOne returns input with the result of one call.
func (b *Binder) overOne(input *rel, partition []int, order []spec.SortKey, c groupCall) (*rel, field) {
	result := b.resultOf(c)
	return b.over(input, overOp{partition, order, []groupCall{c}}, []int{result.id}), result
}

// numberRows adds a column that numbers the rows of each partition from 1. The order may be empty.
func (b *Binder) numberRows(input *rel, partition []int, order []spec.SortKey) (*rel, int) {
	r, number := b.overOne(input, partition, order, groupCall{at: b.pos, name: "ROW_NUMBER", window: &functions.Window{Order: make([]types.Type, 1)}})
	return r, number.id
}

func (b *Binder) lowerOver(op overOp, in lowered, names []string) *plan.Node {
	order := mapSlice(in.sortKeys(op.order), func(key spec.SortKey) grouping.OrderKey {
		return grouping.OrderKey{Expr: scalar.ColumnOf(in.Schema, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst}
	})
	n, results, err := grouping.Over(b.atSite(in.Node), in.exprs(b.refs(op.partition)...), order, b.lowerCalls(op.calls, in))
	b.check(b.pos, err)
	return plan.NewProject(n, append(plan.ColumnsOf(n.Schema, plan.Span(0, len(in.ids))), exprsOf(results)...), names)
}
