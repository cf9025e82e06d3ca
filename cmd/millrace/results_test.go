package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/arrowipc"
)

// csvTable declares a table over a file, so that nothing is computed while planning.
func csvTable(t *testing.T, name, columns, content string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv', 'csv.null-literal' = 'NULL');\n",
		name, columns, writeFile(t, name+".csv", content))
}

func TestBothZerosAreOneKeyAndSoAreAllNaNs(t *testing.T) {
	type row struct{ X float64 }
	const otherNaN = 0xfff8000000000123
	rows := []row{{0}, {math.NaN()}}
	for n := range 200_000 { // enough to spill
		rows = append(rows, row{float64(n + 1)})
	}
	rows = append(rows, row{math.Copysign(0, -1)}, row{math.Float64frombits(otherNaN)})
	dir, env := t.TempDir(), engine.NewEnv(engine.Parallelism(1))
	dataset.FromSlice(env, rows).Write(filesystem.Sink(filepath.Join(dir, "x.arrow"), arrowipc.Format()))
	_, err := env.Execute(t.Context())
	require.NoError(t, err)
	data, err := os.ReadFile(filepath.Join(dir, "x.arrow"))
	require.NoError(t, err)
	require.True(t, strings.Contains(string(data), string(binary.LittleEndian.AppendUint64(nil, otherNaN))))

	view := fmt.Sprintf("CREATE VIEW t AS SELECT * FROM '%s/x.arrow';", filepath.ToSlash(dir))
	for _, memory := range []string{"4MiB", "1GiB"} {
		for query, want := range map[string][]string{
			"SELECT COUNT(*) FROM t GROUP BY X HAVING COUNT(*) > 1":                         {"2", "2"},
			"SELECT c FROM (SELECT COUNT(*) OVER (PARTITION BY X) AS c FROM t) WHERE c > 1": {"2", "2", "2", "2"},
			"SELECT COUNT(DISTINCT X) FROM t":                                               {"200002"},
			"SELECT COUNT(*) FROM t AS l JOIN t AS r ON l.X = r.X":                          {"200008"},
		} {
			assert.Equal(t, want, sortedRows(t, view+query, "--memory", memory, "--parallelism=2"), "%s in %s", query, memory)
		}
	}
}

func TestNullKeysMatchNothing(t *testing.T) {
	tables := csvTable(t, "l", "k INT", "7\n8\nNULL\n") + csvTable(t, "r", "k INT", "7\nNULL\n")
	for query, want := range map[string][]string{
		"SELECT * FROM l JOIN r ON l.k = r.k":                                {"7,7"},
		"SELECT * FROM l LEFT JOIN r ON l.k = r.k":                           {",", "7,7", "8,"},
		"SELECT * FROM l FULL JOIN r ON l.k = r.k":                           {",", ",", "7,7", "8,"},
		"SELECT * FROM l WHERE k NOT IN (SELECT k FROM r)":                   nil,
		"SELECT * FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.k = l.k)": {"", "8"},
	} {
		for _, parallelism := range []string{"1", "3"} {
			assert.Equal(t, want, sortedRows(t, tables+query, "--parallelism", parallelism), query)
		}
	}
}

func TestADecimalSumThatOverflowsIsAnError(t *testing.T) {
	large := "9" + strings.Repeat("0", 37)
	table := csvTable(t, "t", "k INT, d DECIMAL(38, 0)", fmt.Sprintf("1,%s\n1,%[1]s\n1,5\n", large))
	for _, query := range []string{"SELECT SUM(d) FROM t", "SELECT SUM(d) FROM t GROUP BY k", "SELECT SUM(d) OVER (PARTITION BY k) FROM t"} {
		got := millrace(t, table+query, "sql", "--format=jsonl")
		assert.Equal(t, exitFailed, got.code, query)
		assert.Contains(t, got.stderr, "overflow", query)
		assert.Empty(t, got.stdout, query)
	}
}

func TestGuardedRowsAreNotEvaluated(t *testing.T) {
	table := csvTable(t, "t", "d INT", "4\n0\nNULL\n")
	assert.Equal(t, []string{"-1", "-1", "3"}, sortedRows(t, table+"SELECT CASE WHEN d <> 0 THEN 12 / d ELSE -1 END FROM t"))
	assert.Equal(t, []string{"4"}, sortedRows(t, table+"SELECT d FROM t WHERE d <> 0 AND 12 / d = 3"))
	assert.Equal(t, []string{"3"}, sortedRows(t, table+"SELECT q FROM (SELECT 12 / d AS q FROM t WHERE d <> 0) WHERE q > 0"))
	assert.Equal(t, exitFailed, millrace(t, table+"SELECT 12 / d FROM t", "sql").code)
}
