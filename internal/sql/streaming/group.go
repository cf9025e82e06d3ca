package streaming

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/streamagg"
)

func groupOf(op plan.Aggregate) plan.Group {
	calls := mapSlice(op.Calls, func(call spec.Call) streamagg.Call { return streamagg.Call{Call: call} })
	return plan.Group{Aggregation: streamagg.Aggregation{Input: op.Input, Keys: op.Keys, Calls: calls}}
}

// group aggregates by window if the keys have a window's bounds, and otherwise keeps each group up to date.
func (l *lowering) group(n *plan.Node, op plan.Group) stream {
	if out, ok := l.groupInWindows(n, op); ok {
		return out
	}
	in := l.input(n)
	if start, end, ok := in.windowIn(op.Keys); ok {
		return groupAttached(n, op, in, start, end)
	}
	s := streamagg.Group{Aggregation: aggregationOf(op, in), TTL: l.ttl(op.TTL)}
	schema, err := s.Schema()
	check(n, err)
	o := aggregator("GroupAggregate", s.Aggregation)
	o.schema, o.make, o.detail = schema, s.New, o.detail+describeTTL("", s.TTL.Milliseconds())
	upserting := s
	upserting.OmitBefore = true
	o.makeUpserting = upserting.New
	o.updates, o.key, o.keyed = len(s.Calls) > 0 || s.Retracts || s.TTL > 0, plan.Span(0, len(s.Keys)), true
	out := o.apply(n, in)
	return finish(n, out.columns(), out)
}

// aggregationOf returns op for an input that has its columns.
func aggregationOf(op plan.Group, in stream) streamagg.Aggregation {
	a := op.Aggregation
	a.Input, a.Retracts = in.schema(), in.updates()
	if slices.ContainsFunc(a.Calls, func(c streamagg.Call) bool { return followsOrder(c.Call) }) {
		in.keepOrderOf(a.Keys)
	}
	return a
}

func followsOrder(c spec.Call) bool {
	return c.Custom != nil || c.Name == "first" || c.Name == "last" || c.Name == "list"
}

// aggregator returns the part of an operator that all aggregations share.
func aggregator(title string, a streamagg.Aggregation) operator {
	_, detail := plan.Group{Aggregation: a}.Describe(nil)
	o := operator{title: title, detail: detail, keys: [][]int{a.Keys}, keepsKey: true, signature: fmt.Sprint(a.Retracts)}
	for _, c := range a.Calls {
		o.signature += fmt.Sprint(" ", c.Name, c.Args, c.Distinct, c.Filtered, c.Filter)
	}
	return o
}

// callColumns returns the columns that calls read.
func callColumns(calls []streamagg.Call) (columns []int) {
	for _, c := range calls {
		if columns = slices.Concat(columns, c.Args, c.Distinct); c.Filtered {
			columns = append(columns, c.Filter)
		}
	}
	return columns
}

// narrowed returns an aggregation of only the columns that it reads, which follow the leading ones, and that input.
func narrowed(at *plan.Node, a streamagg.Aggregation, in stream, leading ...int) (streamagg.Aggregation, stream) {
	columns := slices.Clone(leading)
	moved := func(c int) int {
		if !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
		return slices.Index(columns, c)
	}
	a.Keys = mapSlice(a.Keys, moved)
	a.Calls = mapSlice(a.Calls, func(c streamagg.Call) streamagg.Call {
		if c.Args, c.Distinct = mapSlice(c.Args, moved), mapSlice(c.Distinct, moved); c.Filtered {
			c.Filter = moved(c.Filter)
		}
		return c
	})
	in = pick(at, columns, in)
	a.Input = in.schema()
	return a, in
}
