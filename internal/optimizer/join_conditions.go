package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// pushJoinConditions moves the conjuncts of a join's condition that read one
// side to that side, and makes keys of those that equate two columns.
func pushJoinConditions(_ *graph, n *plan.Node) *plan.Node {
	op, ok := n.Op.(plan.Join)
	if !ok {
		return nil
	}
	conditions := conjunctsOf(op.Condition)
	kept := slices.DeleteFunc(slices.Clone(conditions), func(condition *scalar.Expr) bool {
		if !readsSolution(n) && addKey(&op.Join, condition) {
			return true
		}
		for side := range 2 {
			if first, end := sideColumns(op.Join, side); readsOnly(condition, first, end) && dropsUnmatched(n, side) && !eval.CanFail(condition) {
				n.Inputs[side] = plan.NewFilter(n.Inputs[side], condition.Remap(func(c int) int { return c - first }))
				return true
			}
		}
		return false
	})
	if len(kept) == len(conditions) {
		return nil
	}
	op.Condition = scalar.Conjoin(kept)
	n.Op = op
	return n
}

// addKey makes a key of a condition if it equates a column of each side.
func addKey(j *spec.Join, condition *scalar.Expr) bool {
	left, right := equated(*j, condition)
	if left == nil || left.Op != scalar.Column || right.Op != scalar.Column {
		return false
	}
	j.LeftKeys, j.RightKeys = append(slices.Clip(j.LeftKeys), left.Index), append(slices.Clip(j.RightKeys), right.Index)
	return true
}

// computeKeys makes a key of an equality between an expression of each side.
// One that can fail is computed ahead of the join only to avoid comparing all pairs,
// and only if no other condition guards it.
func computeKeys(g *graph, n *plan.Node) *plan.Node {
	if temporal, ok := n.Op.(plan.TemporalJoin); ok {
		return asJoin(n, temporal, func() *plan.Node { return computeKeys(g, n) })
	}
	op, ok := n.Op.(plan.Join)
	if !ok || readsSolution(n) {
		return nil
	}
	conditions := conjunctsOf(op.Condition)
	for i, condition := range conditions {
		left, right := equated(op.Join, condition)
		if left == nil || eval.CanFail(condition) && (i > 0 || len(op.LeftKeys) > 0) {
			continue
		}
		width := len(op.Left)
		op.LeftKeys, op.RightKeys = append(slices.Clip(op.LeftKeys), width), append(slices.Clip(op.RightKeys), len(op.Right))
		for side, key := range []*scalar.Expr{left, right} {
			schema := n.Inputs[side].Schema
			n.Inputs[side] = plan.NewProject(n.Inputs[side], append(plan.ColumnsOf(schema, plan.Span(0, len(schema))), key), nil)
			n.Inputs[side].Site = n.Site
		}
		moved := func(c int) int {
			if c < width {
				return c
			}
			return c + 1
		}
		op.Left, op.Right, op.Output = n.Inputs[0].Schema, n.Inputs[1].Schema, mapSlice(op.Output, moved)
		if op.Condition = scalar.Conjoin(slices.Delete(conditions, i, i+1)); op.Condition != nil {
			op.Condition = op.Condition.Remap(moved)
		}
		n.Op = op
		return n
	}
	return nil
}

// equated returns the two halves of an equality that can be a key, each over the columns of its own side, or nils.
func equated(j spec.Join, condition *scalar.Expr) (left, right *scalar.Expr) {
	if !canBeKey(condition) {
		return nil, nil
	}
	width := len(j.Left)
	for i, left := range condition.Args {
		if right := condition.Args[1-i]; readsOnly(left, 0, width) && readsOnly(right, width, width+len(j.Right)) {
			return left, right.Remap(func(c int) int { return c - width })
		}
	}
	return nil, nil
}

func canBeKey(e *scalar.Expr) bool {
	return e.IsCall(scalar.Equal) && e.Args[0].Type.Equal(e.Args[1].Type) && !e.Args[0].Type.Kind.IsNested()
}

// readsOnly reports whether an expression reads columns, and only those from first to end.
func readsOnly(e *scalar.Expr, first, end int) bool {
	columns := scalar.Columns(e)
	return len(columns) > 0 && columns[0] >= first && columns[len(columns)-1] < end
}

// sideColumns returns where the left's (0) or the right's (1) columns are among those of a pair.
func sideColumns(j spec.Join, side int) (first, end int) {
	return side * len(j.Left), len(j.Left) + side*len(j.Right)
}

// dropsUnmatched reports whether the rows of a side of a join that match nothing may be filtered out ahead of it.
func dropsUnmatched(join *plan.Node, side int) bool {
	return !isSolution(join.Inputs[side]) && !needsUnmatched(join.Op.(plan.Join).Kind, side)
}

func needsUnmatched(kind spec.JoinKind, side int) bool {
	switch kind {
	case spec.LeftOuter, spec.LeftAnti:
		return side == 0
	case spec.RightOuter, spec.RightAnti:
		return side == 1
	}
	return kind == spec.FullOuter || kind == spec.LeftNotIn
}

func readsSolution(n *plan.Node) bool { return slices.ContainsFunc(n.Inputs, isSolution) }

func onlyColumns(exprs []*scalar.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *scalar.Expr) bool { return e.Op != scalar.Column })
}
