package graph

import (
	"fmt"
	"math"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/vector"
)

// Weight is the constraint on the length of an edge.
type Weight interface{ integer | ~float32 | ~float64 }

// ConnectedComponents gives each vertex the least ID that it is connected to, whichever way the edges point.
func ConnectedComponents[K ID, V, E any](g Graph[K, V, E], options ...Option) dataset.DataSet[Vertex[K, K]] {
	return dataset.Project[Vertex[K, K]](components(g.vertices, g.Undirected().edges, options))
}

// plainSupersteps is more than most graphs need, and those are spared the lookups of a shortcut.
const plainSupersteps = 32

// components spreads labels along the edges. After plainSupersteps, a vertex that is offered a label takes
// that label's own. Along a chain of ascending IDs, whose work would be quadratic, that doubles the reach each time.
func components(vertices, edges rows, options []Option) rows {
	s, err := limitsOnly(noLimit, options)
	labels, superstep := project(vertices, id, id.As("Value")).WithErr(err), expr.Col("Superstep")
	first := project(labels, id, value, expr.Lit(0).As("Superstep"))
	return dataset.IterateDelta(labels, first, []string{"ID"}, s.supersteps, func(all, changed rows) (delta, next rows) {
		last := aggregate(changed.GroupBy(), expr.Max(superstep).As("Superstep"))
		improved := project(dataset.CrossJoin(improvements(all, project(changed, id, value), edges, leftValue), last),
			id, value, expr.Coalesce(superstep, expr.Lit(0)).Add(expr.Lit(1)).As("Superstep"))
		plain := superstep.Le(expr.Lit(plainSupersteps))
		shortcuts := dataset.Join(improved.Where(plain.Not()), all, dataset.On("Value").EqualTo("ID"))
		next = improved.Where(plain).Union(project(shortcuts, leftID, rightValue, superstep))
		return project(next, id, value), next
	}, s.atLimit()).Name("ConnectedComponents")
}

// ShortestPaths gives each vertex its distance from a vertex, or +Inf if no path leads there.
// The job fails if that vertex is missing, or if any weight is negative or NaN.
func ShortestPaths[K ID, V any, W Weight](g Graph[K, V, W], from K, options ...Option) dataset.DataSet[Vertex[K, float64]] {
	return dataset.Project[Vertex[K, float64]](shortestPaths(g.vertices, g.edges, expr.Lit(from), options))
}

func shortestPaths(vertices, edges rows, from expr.Expr, options []Option) rows {
	infinity := expr.Lit(math.Inf(1))
	edges = project(edges, source, target, value.Cast(vector.Float64.Type()).As("Value"))
	edges = edges.Require(value.Between(zero, infinity), func(r dataset.Row) error {
		v := r.Values()
		return fmt.Errorf("the edge from %v to %v has the weight %v; shortest paths need weights of at least 0", v[0], v[1], v[2].Float)
	})
	start := aggregate(vertices.Where(id.Eq(from)).GroupBy(), expr.Min(id), zero.As("Value")).Require(id.IsNotNull(), func(dataset.Row) error {
		return fmt.Errorf("the graph has no vertex %v for the paths to start from", from)
	})
	distances := project(vertices, id, expr.If(id.Eq(from), zero, infinity).As("Value"))
	s, err := limitsOnly(noLimit, options)
	return dataset.IterateDelta(distances.WithErr(err), start, []string{"ID"}, s.supersteps, func(all, changed rows) (delta, next rows) {
		delta = improvements(all, changed, edges, leftValue.Add(rightValue))
		return delta, delta
	}, s.atLimit()).Name("ShortestPaths")
}

// improvements gives the vertices whose least offer is below their value, with that offer.
// An offer is an expression of a changed vertex, Left, and an edge out of it, Right.
func improvements(all, changed, edges rows, offer expr.Expr) rows {
	offers := project(edgesOut(changed, edges), target.As("ID"), offer.As("Value")).GroupBy("ID").Min("Value")
	return dataset.SemiJoin(offers, all, dataset.On("ID").And(leftValue.Lt(rightValue)))
}
