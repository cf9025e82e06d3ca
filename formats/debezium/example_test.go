package debezium_test

import (
	"context"
	"log"

	_ "github.com/millrace/millrace/connectors/filesystem"
	_ "github.com/millrace/millrace/connectors/print"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/debezium"
	"github.com/millrace/millrace/table"
)

func Example() {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1)))
	err := env.Exec(context.Background(), `
		SET 'execution.runtime-mode' = 'streaming';
		CREATE TABLE users (id INT, name STRING) WITH (
			'connector' = 'filesystem', 'path' = 'testdata/users.json', 'format' = 'debezium-json');
		CREATE TABLE shown (id INT, name STRING) WITH ('connector' = 'print');
		INSERT INTO shown SELECT * FROM users`)
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// +I[1, ann]
	// -U[1, ann]
	// +U[1, anna]
	// -D[1, anna]
}
