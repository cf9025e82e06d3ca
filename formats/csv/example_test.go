package csv_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
)

// The delimiter, the header and the order of day and month are detected.
func Example() {
	input := strings.NewReader("day;price\n31/01/2024;1,5\n01/02/2024;2,25\n")

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromReader(input, csv.Format(csv.DecimalMark(',')))).
		Write(filesystem.ToWriter(os.Stdout, csv.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// day,price
	// 2024-01-31,1.5
	// 2024-02-01,2.25
}
