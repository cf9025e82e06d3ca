package optimizer

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// simplifyOuterJoins stops an outer join from padding a side whose NULLs a later filter or join drops.
func simplifyOuterJoins(g *graph) (changed bool) {
	rejected := map[*plan.Node][]int{} // the columns in which a NULL makes a row of the node useless
	for _, n := range slices.Backward(g.nodes()) {
		var columns []int
		if g.consumers[n] == 1 {
			columns = rejected[n]
		}
		switch op := n.Op.(type) {
		case plan.Filter:
			rejected[n.Inputs[0]] = union(columns, nullRejected(op.Condition))
		case plan.Project:
			rejected[n.Inputs[0]] = union(mapSlice(pick(op.Exprs, columns), nullPropagated)...)
		case plan.Sort:
			rejected[n.Inputs[0]] = columns
		case plan.Aggregate:
			rejected[n.Inputs[0]] = union(pick(op.Keys, below(columns, len(op.Keys))))
		case plan.Join:
			columns = union(pick(op.Output, columns))
			left := below(columns, len(op.Left))
			if kind := withoutPadding(op.Kind, len(left) > 0, len(columns) > len(left)); kind != op.Kind {
				op.Kind = kind
				n.Op, changed = op, true
			}
			for side, keys := range [][]int{op.LeftKeys, op.RightKeys} {
				first, end := sideColumns(op.Join, side)
				own := columns
				if dropsUnmatched(n, side) {
					own = union(columns, nullRejected(op.Condition), mapSlice(keys, func(c int) int { return c + first }))
				}
				own = below(own, end)[len(below(own, first)):]
				rejected[n.Inputs[side]] = mapSlice(own, func(c int) int { return c - first })
			}
		}
	}
	return changed
}

// withoutPadding returns the kind of join that emits no row in which the named sides are missing.
func withoutPadding(kind spec.JoinKind, left, right bool) spec.JoinKind {
	switch {
	case kind == spec.LeftOuter && right, kind == spec.RightOuter && left, kind == spec.FullOuter && left && right:
		return spec.Inner
	case kind == spec.FullOuter && left:
		return spec.LeftOuter
	case kind == spec.FullOuter && right:
		return spec.RightOuter
	}
	return kind
}

// nullRejected returns columns in which a NULL keeps a condition, if there is one, from being true.
func nullRejected(condition *scalar.Expr) []int {
	switch {
	case condition == nil:
		return nil
	case condition.IsCall(scalar.And):
		return union(mapSlice(condition.Args, nullRejected)...)
	case condition.IsCall(scalar.Or):
		terms := mapSlice(condition.Args, nullRejected)
		return slices.DeleteFunc(terms[0], func(c int) bool {
			return slices.ContainsFunc(terms[1:], func(term []int) bool { return !slices.Contains(term, c) })
		})
	case condition.IsCall("is_not_null"):
		return nullPropagated(condition.Args[0])
	}
	return nullPropagated(condition)
}

// strictFunctions give NULL if any argument is NULL.
var strictFunctions = strings.Fields("= <> < <= > >= not like + - * / % wrapping+ wrapping- wrapping*")

// nullPropagated returns columns in which a NULL makes an expression NULL.
func nullPropagated(e *scalar.Expr) []int {
	switch {
	case e.Op == scalar.Column:
		return []int{e.Index}
	case e.Op == scalar.Cast, e.IsCall(scalar.In):
		return nullPropagated(e.Args[0])
	case e.Op == scalar.Call && slices.Contains(strictFunctions, e.Name):
		return union(mapSlice(e.Args, nullPropagated)...)
	}
	return nil
}
