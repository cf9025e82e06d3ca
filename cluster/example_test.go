package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/millrace/millrace/cluster"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
)

func ExampleJoin() {
	env := engine.NewEnv(cluster.Join("etcd://etcd.internal:2379/orders",
		cluster.Workers(3),
		cluster.Listen("0.0.0.0:7400"),
		cluster.TLS("worker.pem", "worker.key", "authority.pem")))

	lines, err := dataset.ReadTextFile(env, "/shared/logs").Count(context.Background())
	log.Println(lines, err)
}

// Explain checks the options and plans the job, without reaching etcd.
func Example() {
	for _, listen := range []string{"127.0.0.1:7400", "0.0.0.0:7400"} { // the second needs TLS
		env := engine.NewEnv(cluster.Join("etcd://127.0.0.1:2379/orders", cluster.Workers(3), cluster.Listen(listen)))
		dataset.Range(env, 0, 1000).Print()
		_, err := env.Explain(engine.Text)
		fmt.Println(listen, "is accepted:", err == nil)
	}
	// Output:
	// 127.0.0.1:7400 is accepted: true
	// 0.0.0.0:7400 is accepted: false
}
