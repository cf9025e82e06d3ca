package s3_test

import (
	"context"
	"log"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/s3"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/parquet"
)

func Example() {
	s3.Configure("logs", s3.Config{Endpoint: "https://s3.example.com:9000", Profile: "reports"})

	env := engine.NewEnv()
	dataset.Read[dataset.Row](env, filesystem.Source("s3://logs/2025-*/*.csv.gz", csv.Format())).
		Write(filesystem.Sink("s3://logs/2025.parquet", parquet.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
}
