package print_test

import (
	"context"
	"log"

	_ "github.com/millrace/millrace/connectors/print"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

func Example() {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1)))
	err := env.Exec(context.Background(), `
		CREATE TABLE shown (id INT, name STRING) WITH ('connector' = 'print');
		INSERT INTO shown VALUES (1, 'ann')`)
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// +I[1, ann]
}
