package graph_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/lib/graph"
)

func show[T any](d dataset.DataSet[T]) {
	records, err := d.OrderBy(expr.Asc("ID")).Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(records)
}

func Example() {
	env := engine.NewEnv()
	roads := graph.FromEdges(graph.ReadWeightedEdges[int64](env, "testdata/roads.csv"))
	distances := graph.ShortestPaths(roads.Undirected(), 1)
	show(distances)
	// Output: [{1 0} {2 4} {3 5.5} {4 7.5}]
}

// starts gives vertex 1 the value 0, and the others +Inf.
func starts() graph.Graph[int64, float64, float64] {
	roads := graph.FromEdges(graph.ReadWeightedEdges[int64](engine.NewEnv(), "testdata/roads.csv"))
	return graph.MapVertices(roads, func(v graph.Vertex[int64, graph.None]) float64 {
		if v.ID == 1 {
			return 0
		}
		return math.Inf(1)
	})
}

func ExampleGatherSumApply() {
	g := starts()
	g = graph.GatherSumApply(g,
		func(distance, length float64) float64 { return distance + length },
		math.Min,
		func(distance, offer float64) (float64, bool) { return offer, offer < distance })
	show(g.Vertices())
	// Output: [{1 0} {2 4} {3 5.5} {4 +Inf}]
}

func ExampleVertexCentric() {
	g := starts()
	g = graph.VertexCentric(g, func(s *graph.Step[int64, float64, float64, float64]) error {
		improved := s.Superstep() == 1 && s.Value() == 0
		for offer := range s.Messages() {
			if offer < s.Value() {
				s.SetValue(offer)
				improved = true
			}
		}
		if improved {
			for e := range s.Edges() {
				s.Send(e.Target, s.Value()+e.Value)
			}
		}
		return nil
	}, math.Min)
	show(g.Vertices())
	// Output: [{1 0} {2 4} {3 5.5} {4 +Inf}]
}
