// Package allocations tests that whole jobs allocate nothing for a batch once they are warm.
package allocations

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/blackhole"
	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	_ "github.com/millrace/millrace/formats/csv"
	_ "github.com/millrace/millrace/formats/json"
	_ "github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

// Each job runs on few rows and on many, with the same keys and windows. Batches are small, so that they are numerous.
const (
	batchRows         = 32
	fewRows, manyRows = 1000 * batchRows, 4000 * batchRows
	keys              = 500
	// allowed is the allocations for each added batch. It is not 0, as files are read in blocks and buffers grow.
	allowed = 0.25
)

var options = []engine.Option{engine.Parallelism(2), engine.BatchSize(batchRows), engine.Memory(256 << 20)}

// assertNonePerBatch compares the allocations of the whole process, so no test here may be parallel.
func assertNonePerBatch(t *testing.T, run func(rows int)) {
	mallocs := func(rows int) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(rows)
		runtime.ReadMemStats(&after)
		return float64(after.Mallocs - before.Mallocs)
	}
	run(fewRows)
	var perBatch float64
	for range 3 { // on a loaded machine a run lasts, and the work that follows the clock adds up
		perBatch = (mallocs(manyRows) - mallocs(fewRows)) / ((manyRows - fewRows) / batchRows)
		if perBatch < allowed {
			break
		}
	}
	t.Logf("%.3f allocations for each batch", perBatch)
	assert.Less(t, perBatch, allowed)
}

// writeInputs writes ROWS.csv for both sizes. Its times rise through one minute.
func writeInputs(t *testing.T, dir string) {
	for _, rows := range []int{fewRows, manyRows} {
		var text []byte
		for i := range rows {
			milli := i * 60_000 / rows
			text = fmt.Appendf(text, "%d,%d,More than twelve bytes %d,2024-01-01 00:00:%02d.%03d\n", i%keys, i*7919%1000, i*31%keys, milli/1000, milli%1000)
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(rows, ".csv")), text, 0o666))
	}
}

func TestWordCountAllocatesNothingPerBatch(t *testing.T) {
	dir := t.TempDir()
	writeInputs(t, dir)
	assertNonePerBatch(t, func(rows int) {
		env := engine.NewEnv(options...)
		words := dataset.Project[dataset.Row](dataset.ReadTextFile(env, filepath.Join(dir, fmt.Sprint(rows, ".csv"))),
			expr.Explode(expr.Words(expr.Lower(expr.Col("value")))).As("word"), expr.Lit(1).As("count"))
		words.GroupBy("word").Sum("count").WriteAsCSV(filepath.Join(t.TempDir(), "counts.csv"))
		_, err := env.Execute(t.Context())
		require.NoError(t, err)
	})
}

func TestSQLAllocatesNothingPerBatch(t *testing.T) {
	s := sqltest.New(t, options...)
	writeInputs(t, s.Dir)
	s.Run("CREATE TABLE nowhere (n BIGINT, s STRING) WITH ('connector' = 'blackhole')")
	for _, rows := range []int{fewRows, manyRows} {
		for _, format := range []string{"csv", "json", "parquet"} {
			s.Run(fmt.Sprintf(`CREATE TABLE %s_%d (k BIGINT, v BIGINT, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
				WITH ('connector' = 'filesystem', 'path' = '$DIR/%[2]d.%[1]s', 'format' = '%[1]s')`, format, rows))
			if format != "csv" {
				s.Run(fmt.Sprintf("INSERT INTO %s_%d SELECT * FROM csv_%[2]d", format, rows))
			}
		}
	}
	const scan = "SELECT k + v + SECOND(ts), s FROM "
	for _, c := range []struct{ name, mode, query string }{
		{"CSV", "batch", scan + "csv_#"},
		{"JSON", "batch", scan + "json_#"},
		{"Parquet", "batch", scan + "parquet_#"},
		{"filter and projection", "batch", "SELECT CASE WHEN k > 9 THEN k * v ELSE 0 END, UPPER(s) FROM csv_# WHERE v > 100 AND s LIKE '%1%'"},
		{"hash aggregate", "batch", "SELECT SUM(v) + COUNT(*) + MAX(k), s FROM csv_# GROUP BY s"},
		{"hash join probe", "batch", "SELECT v + n, s FROM csv_# JOIN (SELECT k AS id, COUNT(*) AS n FROM csv_# GROUP BY k) ON k = id"},
		{"sort", "batch", "SELECT ROW_NUMBER() OVER (PARTITION BY k ORDER BY s, v), s FROM csv_#"},
		{"exchange and group aggregate", "streaming", "SELECT SUM(v) + COUNT(*) + MAX(k), s FROM csv_# GROUP BY s"},
		{"window aggregate", "streaming", `SELECT SUM(v), s FROM TABLE(HOP(TABLE csv_#, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))
			GROUP BY window_start, window_end, s`},
	} {
		t.Run(c.name, func(t *testing.T) {
			assertNonePerBatch(t, func(rows int) {
				query := strings.ReplaceAll(c.query, "#", fmt.Sprint(rows))
				require.NoError(t, s.Exec(t.Context(), "SET 'execution.runtime-mode' = '"+c.mode+"'; INSERT INTO nowhere "+query))
			})
		})
	}
}
