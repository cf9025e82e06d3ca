package avro_test

import (
	"bytes"
	"context"
	"log"
	"os"
	"strings"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/avro"
	"github.com/millrace/millrace/formats/csv"
)

// This writes a compressed file, and reads it back with the schema that it holds.
func Example() {
	input := strings.NewReader("town,people\nOslo,717710\nLund,94393\n")
	var file bytes.Buffer

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromReader(input, csv.Format())).
		Write(filesystem.ToWriter(&file, avro.Format(avro.Compression(avro.Zstd))))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}

	dataset.Read[dataset.Row](env, filesystem.FromReader(&file, avro.Format())).
		Write(filesystem.ToWriter(os.Stdout, csv.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// town,people
	// Oslo,717710
	// Lund,94393
}
