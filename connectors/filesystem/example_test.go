package filesystem_test

import (
	"context"
	"log"
	"os"
	"testing/fstest"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
)

// Folders named key=value become columns.
func Example() {
	files := fstest.MapFS{
		"orders/region=eu/a.csv": {Data: []byte("id,cents\n1,250\n")},
		"orders/region=us/a.csv": {Data: []byte("id,cents\n2,900\n")},
	}

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromFS(files, "orders", csv.Format())).
		Write(filesystem.ToWriter(os.Stdout, csv.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,cents,region
	// 1,250,eu
	// 2,900,us
}
