package optimizer

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func foldConstants(_ *graph, n *plan.Node) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Project:
		if folded := mapSlice(op.Exprs, eval.Fold); !slices.EqualFunc(folded, op.Exprs, (*scalar.Expr).Same) {
			n.Op = plan.Project{Exprs: folded}
			return n
		}
	case plan.Filter:
		if folded := eval.Fold(op.Condition); !folded.Same(op.Condition) {
			n.Op = plan.Filter{Condition: folded}
			return n
		}
	}
	return nil
}

// matchPartitions makes as many partitions as their consumer has subtasks.
func matchPartitions(_ *graph, n *plan.Node) *plan.Node {
	if n.Parallelism == 0 || len(n.Inputs) == 0 {
		return nil
	}
	for input := n.Inputs[0]; input.Parallelism == 0; input = input.Inputs[0] {
		switch input.Op.(type) {
		case plan.Partition:
			input.Parallelism = n.Parallelism
			return n
		case plan.Project, plan.Filter, plan.Sort:
		default:
			return nil
		}
	}
	return nil
}

// mergeUnions makes a union of unions one.
func mergeUnions(g *graph, n *plan.Node) *plan.Node {
	if !is[plan.Union](n.Op) {
		return nil
	}
	var inputs []*plan.Node
	var add func(*plan.Node)
	add = func(union *plan.Node) {
		for _, input := range union.Inputs {
			if is[plan.Union](input.Op) && g.absorbable(input) {
				add(input)
			} else {
				inputs = append(inputs, input)
			}
		}
	}
	add(n)
	if len(inputs) == len(n.Inputs) {
		return nil
	}
	n.Inputs = inputs
	return n
}

// absorbable reports whether a node may disappear into its consumer.
func (g *graph) absorbable(n *plan.Node) bool {
	return g.consumers[n] == 1 && n.Name == "" && n.Parallelism == 0 && !n.Unchained
}

// mergeProjections makes two projections one, unless that would compute something twice.
func mergeProjections(g *graph, n *plan.Node) *plan.Node {
	outer, ok := n.Op.(plan.Project)
	if !ok {
		return nil
	}
	input := n.Inputs[0]
	if plan.IsIdentity(outer.Exprs, input.Schema) && slices.Equal(n.Schema.Names(), input.Schema.Names()) &&
		n.Name == "" && n.Parallelism == 0 {
		return input
	}
	inner, ok := input.Op.(plan.Project)
	if !ok || !g.absorbable(input) || n.Parallelism != 0 {
		return nil
	}
	uses, repeats := make([]int, len(inner.Exprs)), false
	merged := mapSlice(outer.Exprs, func(e *scalar.Expr) *scalar.Expr {
		return e.Rewrite(func(c *scalar.Expr) *scalar.Expr {
			if c.Op != scalar.Column {
				return nil
			}
			if uses[c.Index]++; !isTrivial(inner.Exprs[c.Index]) {
				repeats = repeats || uses[c.Index] > 1
				n.Site = cmp.Or(input.Site, n.Site) // an error most likely comes from there
			}
			return inner.Exprs[c.Index]
		})
	})
	if repeats {
		return nil
	}
	n.Op, n.Inputs = plan.Project{Exprs: merged}, input.Inputs
	return n
}

func isTrivial(e *scalar.Expr) bool { return e.Op == scalar.Column || e.Op == scalar.Literal }

// fuseTopN replaces the first rows of a sort, which may be projected, with a top-N.
func fuseTopN(g *graph, n *plan.Node) *plan.Node {
	first, ok := n.Op.(plan.First)
	if !ok || len(first.Keys) > 0 || first.Offset > 0 || g.consumers[n.Inputs[0]] > 1 {
		return nil
	}
	input := n.Inputs[0]
	switch op := input.Op.(type) {
	case plan.Sort:
		if op.Global {
			n.Op, n.Inputs = plan.First{N: first.N, Keys: op.Keys}, input.Inputs
			return n
		}
	case plan.Project:
		below := *n
		below.Inputs, below.Schema = input.Inputs, input.Inputs[0].Schema
		input.Inputs = []*plan.Node{&below}
		return input
	}
	return nil
}

// pushRanges tells a source which values the filter after it keeps.
func pushRanges(g *graph, n *plan.Node) *plan.Node {
	filter, ok := n.Op.(plan.Filter)
	if !ok {
		return nil
	}
	source, ok := n.Inputs[0].Op.(plan.Source)
	if !ok || g.consumers[n.Inputs[0]] > 1 || source.Ranges != nil || source.Records != nil {
		return nil
	}
	for _, condition := range filter.Condition.Conjuncts() {
		if r, ok := rangeOf(condition); ok {
			r.Column = source.Columns[r.Column]
			source.Ranges = append(source.Ranges, r)
		}
	}
	if source.Ranges == nil {
		return nil
	}
	n.Inputs[0].Op = source
	return n
}

// rangeOf returns the range that a comparison of a column with literals implies.
func rangeOf(condition *scalar.Expr) (r connector.Range, ok bool) {
	if condition.Op != scalar.Call || len(condition.Args) < 2 {
		return r, false
	}
	column, literals := condition.Args[0], condition.Args[1:]
	flipped := column.Op == scalar.Literal && len(literals) == 1 && condition.Name != scalar.In
	if flipped {
		column, literals = literals[0], condition.Args[:1]
	}
	if column.Op != scalar.Column || column.Type.Kind.IsNested() || slices.ContainsFunc(literals, func(e *scalar.Expr) bool {
		return e.Op != scalar.Literal || !e.Value.Valid || !e.Type.Equal(column.Type)
	}) {
		return r, false
	}
	values := mapSlice(literals, func(e *scalar.Expr) vector.Value { return e.Value })
	r = connector.Range{Column: column.Index, Min: vector.Value{Type: column.Type}, Max: vector.Value{Type: column.Type}}
	switch condition.Name {
	case scalar.Equal, scalar.In:
		r.Min, r.Max = slices.MinFunc(values, vector.Value.Compare), slices.MaxFunc(values, vector.Value.Compare)
	case scalar.Less, scalar.LessEqual:
		r.Max = values[0]
	case scalar.Greater, scalar.GreaterEqual:
		r.Min = values[0]
	default:
		return r, false
	}
	if flipped {
		r.Min, r.Max = r.Max, r.Min
	}
	return r, true
}

func is[T plan.Op](op plan.Op) bool {
	_, ok := op.(T)
	return ok
}

func isSolution(n *plan.Node) bool {
	state, ok := n.Op.(plan.State)
	return ok && state.IsSolution()
}
