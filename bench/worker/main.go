// Worker runs a job of the suite "cluster", alone or as one of several.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/millrace/millrace/cluster"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/direct"
)

type wordCount struct {
	Word  string
	Count int64
}

func main() {
	address := flag.String("cluster", "", "the cluster's address")
	workers := flag.Int("workers", 1, "the number of workers")
	words := flag.String("words", "", "count the words of this folder into result.txt")
	shuffle := flag.Int64("shuffle", 0, "rebalance this many bytes")
	flag.Parse()

	env := engine.NewEnv()
	if *address != "" {
		env = env.With(cluster.Join(*address, cluster.Workers(*workers)))
	}
	if *words != "" {
		dataset.Project[wordCount](dataset.ReadTextFile(env, *words), expr.Explode(expr.Words(expr.Lower(expr.Col("value")))).As("Word"), expr.Lit(1).As("Count")).
			GroupBy("Word").Sum("Count").WriteAsCSV("result.txt")
	} else {
		dataset.Range(env, 0, *shuffle/8).Rebalance().Write(direct.Discard("discard"))
	}
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
}
