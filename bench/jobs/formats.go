package main

import (
	"context"
	"path/filepath"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/parquet"
)

func formats(ctx context.Context, env *engine.Env, job string) error {
	return timed(func() error {
		switch job {
		case "max-csv":
			writeMaxima(read(env, "groupby/x.csv", csv.Format()))
		case "max-json":
			writeMaxima(read(env, "nexmark/bid.jsonl", json.Format()))
		case "max-parquet":
			writeMaxima(read(env, "tpch/lineitem.parquet", parquet.Format()))
		case "copy-parquet":
			read(env, "tpch/lineitem.parquet", parquet.Format()).Write(filesystem.Sink("copy.parquet", parquet.Format(), filesystem.Overwrite()))
		default:
			return errNoJob
		}
		return execute(ctx, env)
	})
}

func read(env *engine.Env, file string, format connector.Format) dataset.DataSet[dataset.Row] {
	return dataset.Read[dataset.Row](env, filesystem.Source(filepath.Join(*data, file), format))
}

func writeMaxima(table dataset.DataSet[dataset.Row]) {
	var maxima []expr.Expr
	for _, name := range table.Schema().Names() {
		maxima = append(maxima, expr.Max(expr.Col(name)).As(name))
	}
	dataset.Aggregate[dataset.Row](table.GroupBy(), maxima...).WriteAsCSV(resultFile, dataset.Overwrite())
}
