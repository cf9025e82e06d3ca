package cluster_test

import (
	"context"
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
