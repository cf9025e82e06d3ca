package blackhole_test

import (
	"context"
	"fmt"
	"log"

	_ "github.com/millrace/millrace/connectors/blackhole"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

func Example() {
	env := table.NewEnv(engine.NewEnv())
	ctx := context.Background()
	if err := env.Exec(ctx, "CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole')"); err != nil {
		log.Fatal(err)
	}
	result, err := env.Query("VALUES (1), (2), (3)").InsertInto(ctx, "nowhere")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.RowsWritten())
	// Output: 3
}
