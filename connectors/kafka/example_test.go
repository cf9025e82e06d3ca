package kafka_test

import (
	"context"
	"log"

	"github.com/millrace/millrace/connectors/kafka"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/table"
)

func ExampleSink() {
	cluster := kafka.Cluster{Brokers: []string{"localhost:9092"}}

	env := table.NewEnv(engine.NewEnv())
	users := env.Query("VALUES (1, 'ann'), (2, 'bo')").As("id", "name")
	err := users.Write(context.Background(), kafka.Sink(cluster, "users", json.Format(), kafka.Key(json.Format(), "id"), kafka.ExactlyOnce("loader")))
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1)))
	err := env.Exec(context.Background(), `
		SET 'execution.runtime-mode' = 'streaming';
		CREATE TABLE orders (id BIGINT, cents BIGINT) WITH (
			'connector' = 'kafka', 'topic' = 'orders', 'properties.bootstrap.servers' = 'localhost:9092',
			'scan.startup.mode' = 'earliest-offset', 'format' = 'json');
		CREATE TABLE large (id BIGINT, cents BIGINT) WITH (
			'connector' = 'kafka', 'topic' = 'large-orders', 'properties.bootstrap.servers' = 'localhost:9092', 'format' = 'json');
		INSERT INTO large SELECT * FROM orders WHERE cents > 100000`)
	if err != nil {
		log.Fatal(err)
	}
}
