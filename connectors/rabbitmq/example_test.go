package rabbitmq_test

import (
	"context"
	"log"
	"os"

	"github.com/millrace/millrace/connectors/rabbitmq"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/table"
)

// With no exchange, the routing key names a queue.
func ExampleSink() {
	env := table.NewEnv(engine.NewEnv())
	users := env.Query("VALUES (1, 'ann'), (2, 'bo')").As("id", "name")
	err := users.Write(context.Background(), rabbitmq.Sink(os.Getenv("AMQP_URI"), "", "users", json.Format()))
	if err != nil {
		log.Fatal(err)
	}
}
