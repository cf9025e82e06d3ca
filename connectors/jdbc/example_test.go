package jdbc_test

import (
	"context"
	"log"
	"os"

	"github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
)

// This upserts one table into another, in one transaction.
func Example() {
	const url = "jdbc:postgresql://localhost:5432/shop"
	login := jdbc.Login("ann", os.Getenv("SHOP_PASSWORD"))

	env := engine.NewEnv()
	dataset.Read[dataset.Row](env, jdbc.Source(url, "orders", login)).
		Write(jdbc.Sink(url, "archive", login, jdbc.Key("id"), jdbc.ExactlyOnce()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
}
