package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// factorDisjunctions rewrites (a AND b) OR (a AND c) as a AND (b OR c), so that a can move or be a key.
func factorDisjunctions(_ *graph, n *plan.Node) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Filter:
		if op.Condition = factored(op.Condition); op.Condition != nil {
			n.Op = op
			return n
		}
	case plan.Join:
		if op.Condition = factored(op.Condition); op.Condition != nil {
			n.Op = op
			return n
		}
	}
	return nil
}

// factored returns nil if no OR among the conjuncts has anything common to its terms.
func factored(condition *scalar.Expr) *scalar.Expr {
	conjuncts := conjunctsOf(condition)
	for i, or := range conjuncts {
		if !or.IsCall(scalar.Or) {
			continue
		}
		terms := mapSlice(or.Args, (*scalar.Expr).Conjuncts)
		common := slices.DeleteFunc(slices.Clone(terms[0]), func(e *scalar.Expr) bool {
			return eval.CanFail(e) || slices.ContainsFunc(terms[1:], func(term []*scalar.Expr) bool { return !slices.ContainsFunc(term, e.Same) })
		})
		if len(common) == 0 {
			continue
		}
		rests := mapSlice(terms, func(term []*scalar.Expr) *scalar.Expr {
			return scalar.Conjoin(slices.DeleteFunc(term, func(e *scalar.Expr) bool { return slices.ContainsFunc(common, e.Same) }))
		})
		if !slices.Contains(rests, nil) {
			common = append(common, disjoin(rests))
		}
		return scalar.Conjoin(slices.Replace(conjuncts, i, i+1, common...))
	}
	return nil
}

// conjunctsOf splits a condition that may be nil.
func conjunctsOf(condition *scalar.Expr) []*scalar.Expr {
	if condition == nil {
		return nil
	}
	return condition.Conjuncts()
}

func disjoin(terms []*scalar.Expr) *scalar.Expr {
	var distinct []*scalar.Expr
	for _, term := range terms {
		if !slices.ContainsFunc(distinct, term.Same) {
			distinct = append(distinct, term)
		}
	}
	if len(distinct) == 1 {
		return distinct[0]
	}
	return &scalar.Expr{Op: scalar.Call, Name: scalar.Or, Args: distinct, Type: vector.Bool.Type(), Nullable: true}
}

// splitDisjunctions filters each table under a join by what an OR in the join's condition implies of it alone.
func splitDisjunctions(g *graph) (changed bool) {
	for _, n := range g.nodes() {
		if op, ok := n.Op.(plan.Join); ok {
			for _, condition := range conjunctsOf(op.Condition) {
				if condition.IsCall(scalar.Or) && g.filterSides(n, op, condition) {
					changed = true
				}
			}
		}
	}
	return changed
}

// filterSides takes a condition that each matching pair of the join must meet.
func (g *graph) filterSides(n *plan.Node, op plan.Join, condition *scalar.Expr) (changed bool) {
	for side := range 2 {
		first, end := sideColumns(op.Join, side)
		implied := impliedOf(condition, first, end)
		if implied != nil && dropsUnmatched(n, side) {
			changed = g.filterTables(&n.Inputs[side], implied.Remap(func(c int) int { return c - first })) || changed
		}
	}
	return changed
}

// filterTables applies what a condition implies of each input of the inner joins at the top of a plan.
func (g *graph) filterTables(at **plan.Node, condition *scalar.Expr) bool {
	n := *at
	if g.consumers[n] <= 1 {
		if op, ok := n.Op.(plan.Join); ok && op.Kind == spec.Inner {
			return g.filterSides(n, op, condition.Remap(func(c int) int { return op.Output[c] }))
		}
		if op, ok := n.Op.(plan.Project); ok && onlyColumns(op.Exprs) {
			return g.filterTables(&n.Inputs[0], condition.Substitute(op.Exprs))
		}
	}
	*at = plan.NewFilter(n, condition)
	return true
}

// impliedOf returns a condition on the columns from first to end that is true whenever the given one is, or nil.
func impliedOf(condition *scalar.Expr, first, end int) *scalar.Expr {
	if readsOnly(condition, first, end) && !eval.CanFail(condition) {
		return condition
	}
	if !condition.IsCall(scalar.And) && !condition.IsCall(scalar.Or) {
		return nil
	}
	parts := mapSlice(condition.Args, func(arg *scalar.Expr) *scalar.Expr { return impliedOf(arg, first, end) })
	switch {
	case condition.IsCall(scalar.And):
		return scalar.Conjoin(slices.DeleteFunc(parts, func(e *scalar.Expr) bool { return e == nil }))
	case slices.Contains(parts, nil):
		return nil
	}
	return disjoin(parts)
}
