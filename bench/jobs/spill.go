package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

type randomRow struct {
	Key, Value int64
	Text       string
}

func beyondMemory(ctx context.Context, env *engine.Env, job string) error {
	setting := cmp.Or(os.Getenv("SPILL_MB"), "2500")
	megabytes, err := strconv.ParseUint(setting, 10, 32)
	if err != nil || megabytes == 0 {
		return fmt.Errorf("SPILL_MB is %q; it must be a positive integer", setting)
	}
	rows := megabytes * 1e6 / randomRowBytes
	table := func(seed, rows uint64, id func(row uint64) uint64) dataset.DataSet[randomRow] {
		return dataset.Read[randomRow](env, randomSource{seed: seed, rows: rows, id: id})
	}
	unique := func(row uint64) uint64 { return row }
	sink := &checksumSink{sorted: job == "sort"}
	var want uint64 // rows of the result
	switch job {
	case "sort":
		want = rows
		table(1, rows, unique).OrderBy(expr.Asc("Key")).Write(sink)
	case "join":
		want = rows / 2
		pairs := dataset.Join(table(1, want, func(row uint64) uint64 { return mix(row) % want }), table(2, want, unique), dataset.On("Key"))
		dataset.Project[dataset.Row](pairs, expr.Col("Left.Key").As("Key"),
			expr.Col("Left.Value").As("LeftValue"), expr.Col("Left.Text").As("LeftText"),
			expr.Col("Right.Value").As("RightValue"), expr.Col("Right.Text").As("RightText")).Write(sink)
	case "group":
		want = rows - rows/20
		groups := table(1, rows, func(row uint64) uint64 { return row % want }).GroupBy("Key", "Text")
		dataset.Aggregate[dataset.Row](groups, expr.Sum(expr.Col("Value")).As("Total"), expr.CountRows().As("Rows")).Write(sink)
	default:
		return errNoJob
	}
	if err := timed(func() error { return execute(ctx, env) }); err != nil {
		return err
	}
	if uint64(sink.rows) != want {
		return fmt.Errorf("the result has %d rows, not %d", sink.rows, want)
	}
	return writeChecksum(sink.rows, sink.sum)
}
