package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// pushFilter moves a filter's conditions below its input. A condition that can
// fail stays behind the conditions before it, and never sees a row that it would not have seen.
func pushFilter(g *graph, n *plan.Node) *plan.Node {
	filter, ok := n.Op.(plan.Filter)
	if !ok || n.Name != "" || n.Parallelism != 0 || g.consumers[n.Inputs[0]] > 1 {
		return nil
	}
	input := n.Inputs[0]
	conditions := filter.Condition.Conjuncts()
	var kept []*scalar.Expr
	for _, condition := range conditions {
		if eval.CanFail(condition) && len(kept) > 0 || !pushInto(input, condition, n.Site) {
			kept = append(kept, condition)
		}
	}
	switch len(kept) {
	case len(conditions):
		return nil
	case 0:
		return input
	}
	n.Op = plan.Filter{Condition: scalar.Conjoin(kept)}
	return n
}

// pushInto makes n apply a condition on its output by itself or to its inputs, if it can.
func pushInto(n *plan.Node, condition *scalar.Expr, site string) bool {
	filterInput := func(i int, condition *scalar.Expr) bool {
		n.Inputs[i] = plan.NewFilter(n.Inputs[i], condition)
		n.Inputs[i].Site = site
		return true
	}
	columns := scalar.Columns(condition)
	within := func(n int) bool { return len(columns) == 0 || slices.Max(columns) < n }
	safe := !eval.CanFail(condition)

	switch op := n.Op.(type) {
	case plan.Filter:
		n.Op = plan.Filter{Condition: scalar.Conjoin(append(op.Condition.Conjuncts(), condition))}
		if !safe {
			n.Site = site
		}
		return true
	case plan.Project:
		if !slices.ContainsFunc(columns, func(c int) bool { return !isTrivial(op.Exprs[c]) }) {
			return filterInput(0, condition.Substitute(op.Exprs))
		}
	case plan.Sort, plan.Partition, plan.Union:
		for i := range n.Inputs {
			filterInput(i, condition)
		}
		return true
	case plan.Explode:
		if safe && within(len(op.Keep)) {
			return filterInput(0, condition.Remap(func(c int) int { return op.Keep[c] }))
		}
	case plan.Over:
		if safe && !slices.ContainsFunc(columns, func(c int) bool { return !slices.Contains(op.Partition, c) }) {
			return filterInput(0, condition)
		}
	case plan.Aggregate:
		if safe && len(op.Keys) > 0 && within(len(op.Keys)) {
			return filterInput(0, condition.Remap(func(c int) int { return op.Keys[c] }))
		}
	case plan.Join:
		condition = condition.Remap(func(c int) int { return op.Output[c] })
		if key, _ := equated(op.Join, condition); safe || key != nil && len(op.LeftKeys) == 0 {
			return pushIntoJoin(n, op, condition, filterInput)
		}
	case plan.Group:
		if safe && len(op.Keys) > 0 && within(len(op.Keys)) && !followsWindows(n) {
			return filterInput(0, condition.Remap(func(c int) int { return op.Keys[c] }))
		}
	case plan.TemporalJoin:
		return asJoin(n, op, func() bool { return pushInto(n, condition, site) })
	}
	return false
}

// pushIntoJoin takes a condition over the left's and then the right's columns.
func pushIntoJoin(n *plan.Node, op plan.Join, condition *scalar.Expr, filterInput func(int, *scalar.Expr) bool) bool {
	columns, width := scalar.Columns(condition), len(op.Left)
	switch {
	case len(columns) == 0 || readsSolution(n):
		return false
	case slices.Max(columns) < width:
		return op.Kind != spec.RightOuter && op.Kind != spec.FullOuter && filterInput(0, condition)
	case slices.Min(columns) >= width:
		return op.Kind != spec.LeftOuter && op.Kind != spec.FullOuter &&
			filterInput(1, condition.Remap(func(c int) int { return c - width }))
	case op.Kind != spec.Inner:
		return false
	}
	if !addKey(&op.Join, condition) {
		op.Condition = scalar.Conjoin(append(conjunctsOf(op.Condition), condition))
	}
	n.Op = op
	return true
}
