// Pagerank prints the vertices of a graph that have the highest PageRank.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/lib/graph"
)

var links = []graph.Edge[string, graph.None]{
	{Source: "home", Target: "blog"}, {Source: "home", Target: "shop"}, {Source: "blog", Target: "home"},
	{Source: "blog", Target: "shop"}, {Source: "shop", Target: "cart"}, {Source: "news", Target: "home"},
}

func run(ctx context.Context, input string, top int, output io.Writer) error {
	env := engine.NewEnv()
	edges := dataset.FromSlice(env, links)
	if input != "" {
		edges = graph.ReadEdges[string](env, input)
	}
	best, err := graph.PageRank(graph.FromEdges(edges)).OrderBy(expr.Desc("Value"), expr.Asc("ID")).First(top).Collect(ctx)
	if err != nil {
		return err
	}
	if len(best) == 0 && top > 0 {
		return fmt.Errorf("%s has no edges", input)
	}
	for _, v := range best {
		if _, err := fmt.Fprintf(output, "%s %.4g\n", v.ID, v.Value); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	log.SetFlags(0)
	input := flag.String("input", "", "a `file` with lines of a source and a target (default: a built-in graph)")
	top := flag.Int("top", 10, "how many vertices to print")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("pagerank: unexpected argument %q; name the input with --input", flag.Arg(0))
	}
	if err := run(context.Background(), *input, *top, os.Stdout); err != nil {
		log.Fatal("pagerank: ", err)
	}
}
