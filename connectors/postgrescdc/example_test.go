package postgrescdc_test

import (
	"context"
	"log"

	_ "github.com/millrace/millrace/connectors/postgrescdc"
	_ "github.com/millrace/millrace/connectors/print"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

// This prints each change of a total, for as long as it runs.
func Example() {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1)))
	err := env.Exec(context.Background(), `
		SET 'execution.runtime-mode' = 'streaming';
		CREATE TABLE orders (id BIGINT PRIMARY KEY NOT ENFORCED, customer BIGINT, cents BIGINT) WITH (
			'connector' = 'postgres-cdc', 'hostname' = 'localhost', 'username' = 'ann', 'password' = '...',
			'database-name' = 'shop', 'schema-name' = 'public', 'table-name' = 'orders', 'slot.name' = 'orders');
		CREATE TABLE totals (customer BIGINT, cents BIGINT) WITH ('connector' = 'print');
		INSERT INTO totals SELECT customer, SUM(cents) FROM orders GROUP BY customer`)
	if err != nil {
		log.Fatal(err)
	}
}
