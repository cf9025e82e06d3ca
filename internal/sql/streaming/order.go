package streaming

import (
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/rank"
	"github.com/millrace/millrace/operators/streamagg"
	"github.com/millrace/millrace/vector"
)

// startsWithTime reports an order that starts with a time attribute, ascending.
func startsWithTime(order []spec.SortKey, in stream) bool {
	return len(order) > 0 && !order[0].Descending && in.roles[order[0].Column].isTime()
}

func (l *lowering) over(n *plan.Node, op plan.Over) stream {
	in := l.input(n)
	timed := startsWithTime(op.Order, in) && len(op.Order) == 1
	if (!timed || in.updates()) && !slices.ContainsFunc(op.Calls, func(c spec.OverCall) bool { return !c.IsRank() }) {
		for _, call := range op.Calls {
			in = l.ranked(n, rank.Ranking{Partition: op.Partition, Order: op.Order, Function: rankFunctions[call.Name], End: math.MaxInt64, Numbered: true}, in)
		}
		return finish(n, in.columns(), in)
	}
	if len(op.Order) != 1 || op.Order[0].Descending {
		refuse(n, "in streaming mode, OVER needs ORDER BY one column, ascending, which is best a time attribute")
	}
	if !timed && !slices.ContainsFunc(op.Calls, func(c spec.OverCall) bool { return !c.IsRank() && !grows(c.Frame) }) {
		return l.updatingOver(n, op, in)
	}
	s := streamagg.Over{Over: op.Over, ProcessingTime: in.requireTime(n, "OVER with this frame", op.Order[0].Column), TTL: l.TTL}
	in.requireInserts(n, "OVER in the order of time")
	if in.keepOrder(); s.ProcessingTime {
		in.keepOrderOf(s.Partition)
	}
	s.Input = in.schema()
	schema, _, err := s.Schema()
	check(n, err)
	o := overOperator("OverAggregate", op, schema)
	o.signature, o.make = fmt.Sprint(o.signature, s.ProcessingTime), s.New
	out := o.apply(n, in)
	copy(out.roles, in.roles)
	out.dealtBy = s.Partition
	return finish(n, out.columns(), out)
}

// grows reports a frame from the start of the partition to the current row or its peers.
func grows(f spec.Frame) bool {
	return f.Start.Kind == spec.Unbounded && (f.End.Kind == spec.Peer || f.End == spec.RowsAway(0))
}

func (l *lowering) updatingOver(n *plan.Node, op plan.Over, in stream) stream {
	in.keepOrder()
	s := streamagg.UpdatingOver{Over: op.Over, TTL: l.TTL}
	s.Input = in.schema()
	schema, err := s.Schema()
	check(n, err)
	o := overOperator("UpdatingOver", op, schema)
	o.make, o.updates = s.New, true
	out := o.apply(n, in)
	return finish(n, out.columns(), out)
}

func overOperator(title string, op plan.Over, schema vector.Schema) operator {
	_, detail := op.Describe(nil)
	o := operator{title: title, detail: detail, signature: orderSignature(op.Order), keys: [][]int{op.Partition}, schema: schema}
	for _, c := range op.Calls {
		o.signature += fmt.Sprint(" ", c.Name, c.Args, c.Distinct, boundSignature(c.Frame.Start), boundSignature(c.Frame.End))
	}
	return o
}

func boundSignature(b spec.Bound) string {
	return fmt.Sprint(uint8(b.Kind), ":", int64(b.Offset.Lo), " ")
}

func (l *lowering) sort(n *plan.Node, op plan.Sort) stream {
	in := l.input(n)
	if !startsWithTime(op.Keys, in) {
		in.unsorted = n
		return in
	}
	in.requireInserts(n, "ORDER BY with no LIMIT")
	in.keepOrder()
	time := op.Keys[0].Column
	if in.roles[time].kind == processingTime { // which is the order of arrival
		out := limit(n, rank.Limit{Count: math.MaxInt64}, in)
		out.roles = in.roles
		return out
	}
	out := timeSort(n, time, op.Keys[1:], in)
	out.roles = in.roles
	return out
}

func timeSort(at *plan.Node, time int, order []spec.SortKey, in stream) stream {
	s := rank.TimeSort{Input: in.schema(), Time: time, Order: order}
	return operator{
		title: "TimeSort", detail: plan.OrderNames(s.Input, append([]spec.SortKey{{Column: time}}, order...)), signature: fmt.Sprint(time, orderSignature(order)),
		keys: [][]int{nil}, schema: s.Input, make: func() flow.Operator { return rank.NewTimeSort(s) },
	}.apply(at, in)
}

// joinOffsetToLimit moves an OFFSET below a projection that parts it from its LIMIT. A changelog has
// no order in which to skip rows, so the two must be one operator.
func joinOffsetToLimit(n *plan.Node) {
	op, ok := n.Op.(plan.First)
	if !ok || len(op.Keys) > 0 {
		return
	}
	between := n.Inputs[0]
	if _, ok := between.Op.(plan.Project); !ok {
		return
	}
	switch below := between.Inputs[0]; below.Op.(type) {
	case plan.First, plan.Sort:
		moved := *n
		moved.Inputs, moved.Schema = between.Inputs, below.Schema
		n.Op, n.Inputs = between.Op, []*plan.Node{&moved}
	}
}

// firstRows returns what a First, and the one that it skips rows of, pick together, and from which node.
func firstRows(n *plan.Node, op plan.First) (r rank.Ranking, from *plan.Node) {
	from = n.Inputs[0]
	r = rank.Ranking{Order: op.Keys, Offset: op.Offset, End: op.Offset + min(op.N, math.MaxInt64-op.Offset)}
	if inner, ok := from.Op.(plan.First); ok && len(op.Keys) == 0 && inner.Offset == 0 {
		r.Order, r.End, from = inner.Keys, min(r.End, inner.N), from.Inputs[0]
	}
	if sort, ok := from.Op.(plan.Sort); ok && len(r.Order) == 0 {
		r.Order, from = sort.Keys, from.Inputs[0]
	}
	return r, from
}

func (l *lowering) first(n *plan.Node, op plan.First) stream {
	r, from := firstRows(n, op)
	in := l.lower(from)
	switch {
	case in.unsorted != nil && len(r.Order) == 0:
		refuseSort(in.unsorted)
	case len(r.Order) > 0 && r.End > r.Offset:
		return l.ranked(n, r, in)
	}
	in.keepOrder() // the first rows are those of the file
	out := limit(n, rank.Limit{Offset: r.Offset, Count: max(r.End-r.Offset, 0)}, in)
	if !in.updates() {
		out.roles = in.roles
	}
	return out
}

const limitTitle = "Limit"

func limit(at *plan.Node, s rank.Limit, in stream) stream {
	s.Input, s.Updates = in.schema(), in.updates()
	return operator{
		title: limitTitle, detail: fmt.Sprintf("%d after %d", s.Count, s.Offset), signature: fmt.Sprint(s.Offset, s.Count, s.Updates),
		keys: [][]int{nil}, schema: s.Input, make: func() flow.Operator { return rank.NewLimit(s) }, updates: s.Updates,
	}.apply(at, in)
}

func refuseSort(sort *plan.Node) {
	refuse(sort, "in streaming mode, ORDER BY must start with a time attribute, ascending, or have a LIMIT; or SET 'execution.runtime-mode' = 'batch'")
}
