package datagen_test

import (
	"context"
	"log"

	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/print"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

func Example() {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1)))
	err := env.Exec(context.Background(), `
		CREATE TABLE numbers (n INT) WITH (
			'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3');
		CREATE TABLE shown WITH ('connector' = 'print') AS SELECT n, n * n AS squared FROM numbers`)
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// +I[1, 1]
	// +I[2, 4]
	// +I[3, 9]
}
