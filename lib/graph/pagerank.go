package graph

import (
	"fmt"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/expr"
)

// PageRank gives each vertex the share of its time that a random walk spends
// there, so the ranks add up to 1. Each edge out of a vertex is equally likely,
// repeated ones and self-loops included. From a vertex with none, the walk jumps to any.
func PageRank[K ID, V, E any](g Graph[K, V, E], options ...Option) dataset.DataSet[Vertex[K, float64]] {
	return dataset.Project[Vertex[K, float64]](pageRank(g.vertices, g.edges, applyOptions(defaultLimit, options)))
}

// outDegree is a field of the vertices between supersteps.
var outDegree = expr.Col("Out")

func pageRank(vertices, edges rows, s settings) rows {
	degrees := project(orZero(vertices, countEnds(edges, source)), id, value.As("Out")).WithErr(s.checkPageRank())
	even := aggregate(degrees.GroupBy(), expr.Lit(1.0).Div(expr.CountRows()).As("Value"))
	initial := project(dataset.CrossJoin(degrees, even), id, value, outDegree)
	return dataset.IterateUntil(initial, s.supersteps, func(ranks rows) (next, unsettled rows) {
		return walk(ranks, edges, s)
	}, s.atLimit()).Name("PageRank")
}

func (s settings) checkPageRank() error {
	switch {
	case s.damping >= 0 && s.damping <= 1 && s.tolerance >= 0:
		return nil
	case s.tolerance >= 0:
		return fmt.Errorf("the damping factor is %v; it must be from 0 to 1", s.damping)
	}
	return fmt.Errorf("the tolerance is %v; it must be at least 0", s.tolerance)
}

// walk is one superstep. It also returns the ranks' total change, if that exceeds the tolerance.
func walk(ranks, edges rows, s settings) (next, unsettled rows) {
	damping, dangling := expr.Lit(s.damping), outDegree.Eq(expr.Lit(0))
	shares := project(ranks.Where(dangling.Not()), id, value.Div(outDegree).As("Value"))
	received := sendAlong(edges, shares).GroupBy("ID").Sum("Value")

	stranded := expr.Sum(expr.If(dangling, value, zero))
	jump := aggregate(ranks.GroupBy(), expr.Lit(1-s.damping).Add(damping.Mul(stranded)).Div(expr.CountRows()).As("Jump"))

	before := expr.Col("Before")
	followed := project(dataset.LeftJoin(ranks, received, dataset.On("ID").Hint(dataset.HashRight)),
		leftID, damping.Mul(expr.Coalesce(rightValue, zero)).As("Value"), outDegree, leftValue.As("Before"))
	moved := project(dataset.CrossJoin(followed, jump), id, value.Add(expr.Col("Jump")).As("Value"), outDegree, before)
	change := aggregate(moved.GroupBy(), expr.Sum(expr.Abs(value.Sub(before))).As("Value"))
	return project(moved, id, value, outDegree), change.Where(value.Gt(expr.Lit(s.tolerance)))
}
