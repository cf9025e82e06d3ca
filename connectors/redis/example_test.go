package redis_test

import (
	"context"
	"log"
	"time"

	"github.com/millrace/millrace/connectors/redis"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

// This sets the hashes user:1 and user:2.
func ExampleSink() {
	env := table.NewEnv(engine.NewEnv())
	users := env.Query("VALUES (1, 'ann'), (2, 'bo')").As("id", "name")
	err := users.Write(context.Background(), redis.Sink("redis://localhost", "user:", redis.Key("id"), redis.TTL(time.Hour)))
	if err != nil {
		log.Fatal(err)
	}
}
