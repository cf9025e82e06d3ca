package filesystem_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/arrowipc"
	"github.com/millrace/millrace/formats/avro"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/formats/text"
)

type order struct {
	ID     int64
	Note   string
	Price  *float64
	Placed time.Time
	Sizes  []int32
	Shop   int64
}

func TestEveryFormatReadsBackWhatAJobWrote(t *testing.T) {
	orders, lines := make([]order, 3000), make([]string, 3000)
	for i := range orders {
		lines[i] = fmt.Sprintf("%04d, \"Zoë\"", i)
		orders[i] = order{
			ID: 1<<53 + int64(i), Note: lines[i] + "\nagain", Placed: time.Unix(1.7e9+int64(i), 123456789).UTC(),
			Sizes: []int32{int32(i), -1}, Shop: int64(i / 1000),
		}
		if i%3 > 0 {
			orders[i].Price = new(float64(i) / 8)
		}
	}
	for _, parallelism := range []int{1, 3} {
		newEnv := func() *engine.Env { return engine.NewEnv(engine.Parallelism(parallelism), engine.Memory(16<<20)) }
		for name, format := range map[string]connector.Format{
			"csv": csv.Format(), "tsv.gz": csv.TSV(), "jsonl.zst": json.Format(), "json": json.Format(json.Array()),
			"parquet": parquet.Format(parquet.RowGroupRows(500)), "avro": avro.Format(),
			"arrow": arrowipc.Format(), "arrows": arrowipc.Format(arrowipc.Stream(), arrowipc.Compression(arrowipc.LZ4)),
		} {
			t.Run(fmt.Sprint(name, "/", parallelism), func(t *testing.T) {
				env, file, folder := newEnv(), filepath.Join(t.TempDir(), "orders."+name), t.TempDir()
				all := dataset.FromSlice(env, orders)
				all.OrderBy(expr.Asc("ID")).Write(filesystem.Sink(file, format))
				all.Write(filesystem.Sink(folder, format, filesystem.PartitionBy("Shop")))
				_, err := env.Execute(t.Context())
				require.NoError(t, err)

				inOrder, err := dataset.Read[order](engine.NewEnv(engine.Parallelism(1)), filesystem.Source(file, format)).Collect(t.Context())
				require.NoError(t, err)
				require.Equal(t, orders, inOrder)

				var shop []order
				dataset.Read[order](env, filesystem.Source(folder, format)).
					Where(expr.Col("Shop").Eq(expr.Lit(1))).OrderBy(expr.Asc("ID")).CollectInto(&shop)
				result, err := env.Execute(t.Context())
				require.NoError(t, err)
				require.Equal(t, orders[1000:2000], shop)
				require.EqualValues(t, len(shop), result.Operators[0].RowsOut, "the source skips the other folders")

				last, err := dataset.Read[dataset.Row](env, filesystem.Source(file, format)).OrderBy(expr.Desc("ID")).First(1).Collect(t.Context())
				require.NoError(t, err)
				require.Equal(t, fmt.Sprint(orders[2999].ID), last[0].Values()[0].String())
			})
		}
		env, file := newEnv(), filepath.Join(t.TempDir(), "lines.txt")
		dataset.FromSlice(env, lines).Write(filesystem.Sink(file, text.Format()))
		_, err := env.Execute(t.Context())
		require.NoError(t, err)
		got, err := dataset.Read[string](env, filesystem.Source(file, text.Format())).OrderBy(expr.Asc("value")).Collect(t.Context())
		require.NoError(t, err)
		require.Equal(t, lines, got)
	}
}
