package hybrid_test

import (
	"context"
	"log"
	"os"
	"testing/fstest"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/hybrid"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/json"
)

func Example() {
	files := fstest.MapFS{"2023.csv": {Data: []byte("id\n1\n2\n")}, "2024.json": {Data: []byte(`{"id": 3}`)}}
	orders := hybrid.Source(filesystem.FromFS(files, "2023.csv", csv.Format()), filesystem.FromFS(files, "2024.json", json.Format()))

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, orders).Write(filesystem.ToWriter(os.Stdout, csv.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id
	// 1
	// 2
	// 3
}
