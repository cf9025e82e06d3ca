package table_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	_ "github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/table"
)

// eachBatchSize runs a test in a small budget, at several batch sizes.
func eachBatchSize(t *testing.T, test func(*testing.T, *table.Env)) {
	for _, size := range []int{1, 7, 2048} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			test(t, table.NewEnv(engine.NewEnv(engine.BatchSize(size), engine.Parallelism(2), engine.Memory(8<<20))))
		})
	}
}

func printed(t *testing.T, result *table.Table) (texts []string) {
	t.Helper()
	for _, row := range collected[dataset.Row](t, result) {
		texts = append(texts, row.String())
	}
	return texts
}

func collected[T any](t *testing.T, result *table.Table) []T {
	t.Helper()
	records, err := table.Collect[T](t.Context(), result)
	require.NoError(t, err)
	return records
}

// randomPairs returns a view of a nullable key and a value, with many duplicates.
func randomPairs(t *testing.T, env *table.Env, seed uint64, name, key, value string) *table.Table {
	random := rand.New(rand.NewPCG(seed, 0))
	pairs := make([]struct {
		Key   *int64
		Value int64
	}, 40)
	for i := range pairs {
		if k := random.Int64N(6); k > 0 {
			pairs[i].Key = new(k + int64(seed))
		}
		pairs[i].Value = random.Int64N(3)
	}
	require.NoError(t, env.CreateView(name, table.FromSlice(env, pairs).As(key, value)))
	return env.From(name)
}

func TestTheFluentAPIAgreesWithSQL(t *testing.T) {
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		l, r := randomPairs(t, env, 1, "t", "a", "b"), randomPairs(t, env, 3, "u", "c", "d")
		a, b := expr.Col("a"), expr.Col("b")
		on, condition := a.Eq(expr.Col("c")).And(b.Lt(expr.Col("d"))), " a = c AND b < d"
		for query, fluent := range map[string]*table.Table{
			"SELECT b, a + 1 AS x FROM t WHERE a > 2":                                   l.Where(a.Gt(expr.Lit(2))).Select(b, a.Add(expr.Lit(1)).As("x")),
			"SELECT b AS z, a * b AS x FROM t":                                          l.AddColumns(a.Mul(b).As("x")).DropColumns("a").RenameColumns(b.As("z")),
			"SELECT SUM(b) AS s, a FROM t GROUP BY a":                                   l.GroupBy(a).Select(expr.Sum(b).As("s"), a),
			"SELECT MAX(b) AS m FROM t GROUP BY a":                                      l.GroupBy(a).Select(expr.Max(b).As("m")),
			"SELECT MAX(a) AS a FROM t GROUP BY a":                                      l.GroupBy(a).Select(expr.Max(a)),
			"SELECT COUNT(a) AS n FROM t":                                               l.Select(expr.Count(a).As("n")),
			"SELECT DISTINCT * FROM t":                                                  l.Distinct(),
			"SELECT * FROM t, u":                                                        l.CrossJoin(r),
			"SELECT * FROM t JOIN u ON" + condition:                                     l.Join(r, on),
			"SELECT * FROM t LEFT JOIN u ON" + condition:                                l.LeftJoin(r, on),
			"SELECT * FROM t RIGHT JOIN u ON" + condition:                               l.RightJoin(r, on),
			"SELECT * FROM t FULL JOIN u ON" + condition:                                l.FullJoin(r, on),
			"SELECT * FROM t FULL JOIN u ON a < c":                                      l.FullJoin(r, a.Lt(expr.Col("c"))),
			"SELECT * FROM t WHERE EXISTS (SELECT 1 FROM u WHERE" + condition + ")":     l.SemiJoin(r, on),
			"SELECT * FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE" + condition + ")": l.AntiJoin(r, on),
			"SELECT * FROM t, (SELECT a AS x, b AS y FROM t) WHERE a = x":               l.Join(l.As("x", "y"), a.Eq(expr.Col("x"))),
		} {
			want := env.Query(query)
			assert.ElementsMatch(t, printed(t, want), printed(t, fluent), query)
			assert.Equal(t, want.Schema().Names(), fluent.Schema().Names(), query)
		}
	})
}

func TestSetOperationsCountRowsAndTakeNullsAsEqual(t *testing.T) {
	env := table.NewEnv(nil)
	l := table.FromSlice(env, []*int32{new(int32(1)), new(int32(1)), new(int32(1)), new(int32(2)), nil, nil})
	r := env.Query("VALUES (CAST(1 AS BIGINT)), (1), (3), (CAST(NULL AS BIGINT))")
	for want, result := range map[string]*table.Table{
		"[(NULL) (1) (2) (3)]": l.Union(r), "[(NULL) (NULL) (NULL) (1) (1) (1) (1) (1) (2) (3)]": l.UnionAll(r),
		"[(NULL) (1)]": l.Intersect(r), "[(NULL) (1) (1)]": l.IntersectAll(r),
		"[(2)]": l.Except(r), "[(NULL) (1) (2)]": l.ExceptAll(r),
	} {
		assert.Equal(t, want, fmt.Sprint(printed(t, result.OrderBy(expr.Asc("value")))))
	}
}

func TestOffsetAndFetchFollowTheOrder(t *testing.T) {
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		numbers := rand.New(rand.NewPCG(1, 2)).Perm(100)
		sorted := table.FromSlice(env, numbers).OrderBy(expr.Col("value").Neg().Asc())
		assert.Equal(t, []int{96, 95}, collected[int](t, sorted.Offset(3).First(2)))
		assert.Equal(t, []int{96, 95}, collected[int](t, sorted.First(5).Offset(3)))
		assert.Equal(t, []int{1, 0}, collected[int](t, sorted.Offset(90).As("n").Offset(8)))
		assert.Equal(t, []int{4, 3}, collected[int](t, sorted.Where(expr.Col("value").Lt(expr.Lit(5))).First(2)))
		assert.Empty(t, collected[int](t, sorted.First(0)))
	})
}

func TestFluentPlansUseKeysAndTopN(t *testing.T) {
	l := table.FromSlice(table.NewEnv(nil), []int64{1}).As("a")
	plan, err := l.Join(l.As("b"), expr.Col("a").Eq(expr.Col("b"))).OrderBy(expr.Asc("a")).Offset(3).First(2).Explain(engine.Text)
	require.NoError(t, err)
	assert.Regexp(t, `inner, \[\w+\] = \[\w+\]`, plan)
	assert.Regexp(t, `TopN.*5 by`, plan)
}

func TestColumnsKeepTheirSQLTypes(t *testing.T) {
	source := table.NewEnv(nil).Query("SELECT 'abc' AS `a.b`, 1 AS n")
	result := source.AddColumns(expr.Upper(expr.Col("a.b")).As("u")).DropColumns("n").Distinct().As("c")
	assert.Equal(t, []table.Column{{Name: "c", Type: "CHAR(3)"}, {Name: "u", Type: "STRING"}}, result.Columns())
	assert.True(t, source.LeftJoin(result, expr.Lit(false)).Columns()[2].Nullable)
}

func TestInsertIntoWritesACatalogTable(t *testing.T) {
	env := table.NewEnv(nil)
	require.NoError(t, env.Exec(t.Context(), fmt.Sprintf(
		"CREATE TABLE sink (n BIGINT) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv')", filepath.Join(t.TempDir(), "sink"))))
	for range 2 {
		result, err := table.FromSlice(env, []int32{1, 2}).InsertInto(t.Context(), "sink")
		require.NoError(t, err)
		assert.EqualValues(t, 2, result.RowsWritten())
	}
	assert.ElementsMatch(t, []int{1, 2, 1, 2}, collected[int](t, env.From("sink")))
	_, err := env.Query("SELECT 7").InsertOverwrite(t.Context(), "sink")
	require.NoError(t, err)
	assert.Equal(t, []int{7}, collected[int](t, env.From("sink")))
	_, err = env.Query("SELECT 1, 2").InsertInto(t.Context(), "sink")
	assert.ErrorContains(t, err, "InsertInto at fluent_test.go")
}

func TestMistakesNameTheUsersCall(t *testing.T) {
	env := table.NewEnv(nil)
	l := env.Query("SELECT 1 AS a, 2 AS b")
	for want, result := range map[string]*table.Table{
		`^From at fluent_test.go:\d+: .*nowhere`:            env.From("nowhere").Distinct(),
		`^Where at fluent_test.go:\d+: .*"c"`:               l.Where(expr.Col("c")).Select(expr.Col("a")).Offset(1),
		`^AddColumns at .*two outputs are named "a"`:        l.AddColumns(expr.Col("a")),
		`^DropColumns at .*"c"`:                             l.DropColumns("c"),
		`^DropColumns at .*at least one column`:             l.DropColumns("a", "b"),
		`^RenameColumns at .*does not rename`:               l.RenameColumns(expr.Col("a")),
		`^As at .*3 names for 2 columns`:                    l.As("x", "y", "z"),
		`^Select at .*"b" is not a key`:                     l.GroupBy(expr.Col("a")).Select(expr.Col("b")),
		`^First at .*negative`:                              l.First(-1),
		`^CrossJoin at .*both tables have a column "a"`:     l.CrossJoin(l),
		`^Join at .*not BOOL`:                               l.Join(l.As("c", "d"), expr.Col("c")),
		`^Union at fluent_test.go:\d+: [^\n]*column[^\n]*$`: l.Union(l.DropColumns("a")),
		`^Except at .*different environments`:               l.Except(table.NewEnv(nil).Query("SELECT 1, 2")),
		`^FromArrow at .*needs a record`:                    table.FromArrow(env),
		`must come from a table.Env`:                        l.UnionAll(nil),
		`a table.Table must come`:                           (*table.Table)(nil).Distinct().First(1),
	} {
		_, err := table.Collect[dataset.Row](t.Context(), result)
		if assert.Error(t, err, want) {
			assert.Regexp(t, want, err.Error())
			assert.Equal(t, err, env.CreateView("v", result))
		}
	}
}
