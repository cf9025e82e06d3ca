package table_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

func TestRowsAreScannedByColumnName(t *testing.T) {
	type record struct {
		OrderID int
		Price   float64
		Exact   vector.Dec `millrace:"cost,decimal(5,2)"`
		Note    *string
		Missing sql.NullInt64
		Shipped time.Time
		Tags    []string
	}
	result := table.NewEnv(nil).Query(`SELECT ARRAY['a', 'bc'] AS tags, 7 AS order_id, 1.5 AS price, 2.25 AS cost, 'x' AS note,
		CAST(NULL AS INT) AS missing, DATE '2024-02-29' AS shipped, 0 AS unused`)
	assert.Equal(t, []record{{
		OrderID: 7, Price: 1.5, Exact: vector.Dec{Unscaled: vector.Widen(225), Scale: 2}, Note: new("x"),
		Shipped: time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), Tags: []string{"a", "bc"},
	}}, collected[record](t, result))
}

func TestRowsThatDoNotFitAreErrors(t *testing.T) {
	type record struct{ N int8 }
	env := table.NewEnv(nil)
	for query, want := range map[string]string{
		"SELECT 1 AS m":                 "nothing fills field N",
		"SELECT 'one' AS n":             "field N of table_test.record",
		"SELECT 1.5 AS n":               `column "n" is DECIMAL`,
		"SELECT 300 AS n":               "300",
		"SELECT CAST(NULL AS INT) AS n": "record.N: the type int8 cannot hold a NULL",
	} {
		_, err := table.Collect[record](t.Context(), env.Query(query))
		assert.ErrorContains(t, err, want, query)
	}
	_, err := table.Collect[[]int](t.Context(), env.Query("SELECT ARRAY[1.5e0]"))
	assert.ErrorContains(t, err, "fractions")
}

func TestLeavingTheLoopStopsTheJob(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	jobs := engine.NewEnv(engine.Memory(4<<20), engine.Parallelism(2))
	seen := 0
	for _, err := range table.All[int64](t.Context(), table.FromDataSet(table.NewEnv(jobs), dataset.Range(jobs, 0, 1<<60))) {
		require.NoError(t, err)
		if seen++; seen == 5000 {
			break
		}
	}
	assert.Equal(t, 5000, seen)
}

func TestArrowGoesInAndOut(t *testing.T) {
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		source := randomPairs(t, env, 1, "t", "a", "b")
		records, err := source.CollectArrow(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, printed(t, source), printed(t, table.FromArrow(env, records...)))

		reader, err := source.Reader(t.Context())
		require.NoError(t, err)
		defer reader.Release()
		require.NoError(t, env.CreateView("arrows", table.FromArrowReader(env, reader)))
		assert.ElementsMatch(t, printed(t, source), printed(t, env.Query("SELECT a, b FROM arrows")))
	})
}

func TestADataSetOfATableRunsWithItsEnvironment(t *testing.T) {
	jobs := engine.NewEnv()
	env := table.NewEnv(jobs)
	var got []int64
	table.ToDataSet[int64](env.Query("VALUES 1, 2")).Union(dataset.Range(jobs, 3, 4)).CollectInto(&got)
	_, err := jobs.Execute(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []int64{1, 2, 3}, got)

	table.ToDataSet[int64](env.Query("VALUES 1").Select(expr.Col("absent"))).CollectInto(&got)
	_, err = jobs.Execute(t.Context())
	assert.ErrorContains(t, err, "absent")
}
