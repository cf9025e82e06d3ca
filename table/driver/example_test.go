package driver_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/table/driver"
)

func Example() {
	db, err := sql.Open("millrace", "parallelism=2&memory=64MiB")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer db.Close()

	var total int64
	err = db.QueryRowContext(context.Background(), "SELECT SUM(n) FROM (VALUES (1), (2), (3)) AS t(n) WHERE n > ?", 1).Scan(&total)
	fmt.Println(total, err)
	// Output: 5 <nil>
}

func ExampleNewConnector() {
	env := table.NewEnv(nil)
	if err := env.CreateView("towns", table.FromSlice(env, []string{"Oslo", "Lund"})); err != nil {
		fmt.Println(err)
		return
	}
	db := sql.OpenDB(driver.NewConnector(env))
	defer db.Close()

	var first string
	err := db.QueryRowContext(context.Background(), "SELECT MIN(`value`) FROM towns").Scan(&first)
	fmt.Println(first, err)
	// Output: Lund <nil>
}
