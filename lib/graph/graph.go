// Package graph builds and analyses graphs on the DataSet API, after Flink's Gelly.
//
//	g := graph.FromEdges(graph.ReadEdges[int64](env, "links.csv"))
//	top, err := graph.PageRank(g).OrderBy(expr.Desc("Value")).First(10).Collect(ctx)
//
// A graph is directed, and may have self-loops and repeated edges. Like a data
// set it is only a plan: mistakes and bad input are reported by whatever runs
// the job. Go functions are called from several goroutines at once.
//
// docs/graph.md is the manual.
package graph

import (
	"fmt"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/expr"
)

// ID is the constraint on what identifies a vertex.
type ID interface{ integer | ~string }

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// None is the value of a vertex or an edge that has none.
type None struct{}

// Vertex is an ID and a value, which may be of any type that has columns.
type Vertex[K ID, V any] struct {
	ID    K
	Value V
}

// Edge leads from its source to its target.
type Edge[K ID, E any] struct {
	Source, Target K
	Value          E
}

// Graph has vertices with IDs of type K and values of type V, and edges with values of type E.
// IDs are unique, and both ends of each edge are vertices.
type Graph[K ID, V, E any] struct{ vertices, edges rows }

// New returns the graph of these vertices and edges. A job that meets an ID
// twice, or an edge to or from a missing vertex, fails.
func New[K ID, V, E any](vertices dataset.DataSet[Vertex[K, V]], edges dataset.DataSet[Edge[K, E]]) Graph[K, V, E] {
	unique := requireUnique(project(vertices))
	return Graph[K, V, E]{unique, requireEnd(requireEnd(project(edges), source, unique), target, unique)}
}

// FromEdges returns the graph whose vertices are the ends of these edges.
func FromEdges[K ID, E any](edges dataset.DataSet[Edge[K, E]]) Graph[K, None, E] {
	erased := project(edges)
	return Graph[K, None, E]{project(countEnds(erased, source, target), id, none.As("Value")), erased}
}

// Vertices returns the graph's vertices.
func (g Graph[K, V, E]) Vertices() dataset.DataSet[Vertex[K, V]] {
	return dataset.Project[Vertex[K, V]](g.vertices)
}

// Edges returns the graph's edges.
func (g Graph[K, V, E]) Edges() dataset.DataSet[Edge[K, E]] {
	return dataset.Project[Edge[K, E]](g.edges)
}

func requireUnique(vertices rows) rows {
	counts := project(vertices, id, expr.Lit(1).As("Copies"), value).GroupBy("ID").Sum("Copies")
	return project(counts.Require(expr.Col("Copies").Eq(expr.Lit(1)), func(r dataset.Row) error {
		return fmt.Errorf(`%v vertices have the ID %v; keep one, as Distinct("ID") does`, r.Values()[1], r.Values()[0])
	}), id, value)
}

func requireEnd(edges rows, end expr.Expr, vertices rows) rows {
	matched := project(dataset.LeftJoin(edges, project(vertices, id), dataset.OnExpr(end).EqualTo("ID")), source, target, end.As("End"), id, value)
	return project(matched.Require(id.IsNotNull(), func(r dataset.Row) error {
		v := r.Values()
		return fmt.Errorf("there is an edge from %v to %v, but no vertex %v; add the vertex, or build the graph with FromEdges", v[0], v[1], v[2])
	}), source, target, value)
}
