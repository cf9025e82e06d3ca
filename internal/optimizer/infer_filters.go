package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
)

// inferFilters gives a join's key the comparisons with literals that hold of the key opposite.
func inferFilters(g *graph) (changed bool) {
	facts := map[*plan.Node][]*scalar.Expr{}
	for _, n := range g.nodes() {
		switch op := n.Op.(type) {
		case plan.Filter:
			facts[n] = slices.Concat(facts[n.Inputs[0]], slices.DeleteFunc(op.Condition.Conjuncts(), func(e *scalar.Expr) bool {
				_, ok := rangeOf(e)
				return !ok
			}))
		case plan.Project:
			facts[n] = movedFacts(facts[n.Inputs[0]], func(c int) int {
				return slices.IndexFunc(op.Exprs, func(e *scalar.Expr) bool { return e.Op == scalar.Column && e.Index == c })
			})
		case plan.Aggregate:
			facts[n] = movedFacts(facts[n.Inputs[0]], positionIn(op.Keys))
		case plan.Join:
			keys := [][]int{op.LeftKeys, op.RightKeys}
			for side := range 2 {
				input := n.Inputs[side]
				if inferred := factsAcross(facts[n.Inputs[1-side]], keys[1-side], input, keys[side], facts[input]); len(inferred) > 0 && dropsUnmatched(n, side) {
					n.Inputs[side], changed = plan.NewFilter(input, inferred...), true
					facts[n.Inputs[side]] = slices.Concat(facts[input], inferred)
				}
				if padded := needsUnmatched(op.Kind, 1-side); !padded {
					first, _ := sideColumns(op.Join, side)
					facts[n] = append(facts[n], movedFacts(facts[n.Inputs[side]], func(c int) int { return slices.Index(op.Output, first+c) })...)
				}
			}
		}
	}
	return changed
}

// factsAcross restates facts of some keys for the keys of another node, leaving out those that it has.
func factsAcross(facts []*scalar.Expr, keys []int, to *plan.Node, toKeys []int, has []*scalar.Expr) (added []*scalar.Expr) {
	for _, fact := range facts {
		i := slices.Index(keys, scalar.Columns(fact)[0])
		if i < 0 {
			continue
		}
		restated := fact.Rewrite(func(e *scalar.Expr) *scalar.Expr {
			if e.Op != scalar.Column {
				return nil
			}
			return scalar.ColumnOf(to.Schema, toKeys[i])
		})
		restated.Nullable = to.Schema[toKeys[i]].Nullable
		if !slices.ContainsFunc(has, restated.Same) && !slices.ContainsFunc(added, restated.Same) {
			added = append(added, restated)
		}
	}
	return added
}

// movedFacts returns the facts after each column went to the position that to gives, or to -1.
func movedFacts(facts []*scalar.Expr, to func(int) int) (moved []*scalar.Expr) {
	for _, fact := range facts {
		if to(scalar.Columns(fact)[0]) >= 0 {
			moved = append(moved, fact.Remap(to))
		}
	}
	return moved
}
