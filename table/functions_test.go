package table_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/table"
)

func createFunctions(t *testing.T, env *table.Env, functions map[string]table.Function) {
	for name, f := range functions {
		require.NoError(t, env.CreateFunction(name, f))
	}
}

func TestScalarFunctionsGetTheirArgumentsInOrder(t *testing.T) {
	env := table.NewEnv(nil)
	createFunctions(t, env, map[string]table.Function{
		"f0": table.Func0(func() string { return "-" }),
		"f1": table.Func1(strings.ToUpper),
		"f2": table.Func2(strings.Repeat),
		"f3": table.Func3(strings.ReplaceAll),
		"f4": table.Func4(strings.Replace),
		"t0": table.TryFunc0(func() (bool, error) { return true, nil }),
		"t1": table.TryFunc1(func(parts []string) (int, error) { return len(parts), nil }),
		"t2": table.TryFunc2(func(a, b float64) (float64, error) { return a / b, nil }),
		"t3": table.TryFunc3(func(a, b, c string) ([]string, error) { return []string{c, b, a}, nil }),
		"t4": table.TryFunc4(func(a, b, c, d int) (struct{ N int }, error) { return struct{ N int }{a - b*c + d}, nil }),
	})
	assert.Equal(t, []string{"(-, A, aaa, xbx, xba, true, 2, 0.5, c, (-1))"}, printed(t, env.Query(`SELECT f0(), F1('a'), f2('a', 3),
		f3('aba', 'a', 'x'), f4('aba', 'a', 'x', 1), t0(), t1(ARRAY['a', 'b']), t2(1, 2), t3('a', 'b', 'c')[1], t4(1, 2, 3, 4)`)))
}

func TestOnlyPointerParametersTakeNull(t *testing.T) {
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		randomPairs(t, env, 1, "t", "a", "b")
		var calls atomic.Int64
		createFunctions(t, env, map[string]table.Function{
			"plus":    table.Func2(func(a, b int64) int64 { return a + b }),
			"year_of": table.Func1(time.Time.Year),
			"ticket":  table.Func0(func() int64 { return calls.Add(1) }),
			"flip": table.Func1(func(a *int64) *int64 {
				if a == nil {
					return new(int64)
				}
				return nil
			}),
		})
		assert.ElementsMatch(t, printed(t, env.Query("SELECT a + b, CASE WHEN a IS NULL THEN 0 END FROM t WHERE b > 0")),
			printed(t, env.Query("SELECT plus(a, b), flip(a) FROM t WHERE b > 0")))
		assert.Equal(t, []string{"(NULL)"}, printed(t, env.Query("SELECT year_of(CAST(NULL AS TIMESTAMP(3)))")))
		assert.Equal(t, []int{40}, collected[int](t, env.Query("SELECT COUNT(DISTINCT n) FROM (SELECT ticket() AS n FROM t)")))
	})
}

func TestAFunctionsErrorOrPanicFailsTheJob(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	env, refused := table.NewEnv(nil), errors.New("refused")
	createFunctions(t, env, map[string]table.Function{
		"fails":   table.TryFunc1(func(int) (int, error) { return 0, refused }),
		"panics":  table.Func1(func(int) int { panic("out of order") }),
		"no_rows": table.TableFunc1(func(int, func(int)) error { return refused }),
	})
	require.ErrorIs(t, env.Exec(t.Context(), "SELECT fails(1)"), refused)
	require.ErrorIs(t, env.Exec(t.Context(), "SELECT * FROM (VALUES 1) AS t(n), LATERAL TABLE(no_rows(n))"), refused)
	require.ErrorContains(t, env.Exec(t.Context(), "SELECT panics(1)"), "out of order")
	require.ErrorContains(t, env.Query("SELECT fails(1, 2)").Err(), "fails")
	require.ErrorContains(t, env.Query("SELECT fails(ARRAY[1])").Err(), "fails")
}

func TestUnusableFunctionsAreRefused(t *testing.T) {
	env := table.NewEnv(nil)
	for want, f := range map[string]table.Function{
		"chan int":                      table.Func1(func(chan int) int { return 0 }),
		"Func1 at functions_test.go":    table.Func1[int, int](nil),
		"the function is nil":           table.Fold[int, int, int](nil, nil, nil, nil),
		"must come from Func1, TableFu": {},
	} {
		require.ErrorContains(t, env.CreateFunction("f", f), want)
		require.ErrorContains(t, env.Query("VALUES 1").Select(f.Call(expr.Lit(1))).Err(), want)
	}
	require.ErrorContains(t, env.Query("VALUES 1").Select(table.Func1(strings.ToUpper).Call()).Err(), "takes 1 arguments, not 0")
	require.ErrorContains(t, env.Query("VALUES 1").Select(table.Func1(strings.ToUpper).Call(expr.Expr{})).Err(), "zero expr.Expr")
}

func TestTableFunctionsGiveAnyNumberOfRows(t *testing.T) {
	type step struct {
		At    int
		Label string
	}
	steps := table.TableFunc2(func(n int, label string, emit func(step)) error {
		for i := range n {
			emit(step{i, fmt.Sprint(label, i)})
		}
		return nil
	})
	counts, padded := []int{3, 0, 253, 0, 600, 1}, []string{"(0, NULL, NULL)", "(0, NULL, NULL)"}
	var want []string
	for _, n := range counts {
		for i := range n {
			want = append(want, fmt.Sprintf("(%d, %d, longer than a view %[2]d)", n, i))
		}
	}
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		require.NoError(t, env.CreateView("t", table.FromSlice(env, counts).As("n")))
		createFunctions(t, env, map[string]table.Function{"steps": steps, "each_of": table.TableFunc3(func(a, b, c int, emit func(int)) error {
			emit(a)
			emit(b - c)
			return nil
		})})
		assert.ElementsMatch(t, want, printed(t, env.Query("SELECT * FROM t, LATERAL TABLE(steps(n, 'longer than a view '))")))
		assert.ElementsMatch(t, padded, printed(t, env.Query("SELECT * FROM t LEFT JOIN LATERAL TABLE(steps(n, '')) ON TRUE WHERE n = 0")))
		assert.ElementsMatch(t, []int{1, 3}, collected[int](t, env.Query("SELECT x FROM TABLE(each_of(1, 5, 2)) AS e(x)")))
		assert.Len(t, printed(t, env.From("t").AddColumns(steps.Call(expr.Col("n"), expr.Lit("")).As("step"))), len(want))
	})
}

func dotProduct() table.Function {
	type pair struct{ X, Y int64 }
	return table.Fold(func() int64 { return 0 }, func(sum int64, p pair) int64 { return sum + p.X*p.Y },
		func(a, b int64) int64 { return a + b }, func(sum int64) int64 { return sum })
}

func TestAggregateFunctionsSkipNulls(t *testing.T) {
	eachBatchSize(t, func(t *testing.T, env *table.Env) {
		pairs, a, b := randomPairs(t, env, 1, "t", "a", "b"), expr.Col("a"), expr.Col("b")
		require.NoError(t, env.CreateFunction("dot", dotProduct()))
		want := printed(t, env.Query("SELECT a, COALESCE(SUM(a * b), 0) FROM t GROUP BY a"))
		assert.ElementsMatch(t, want, printed(t, env.Query("SELECT a, dot(a, b) FROM t GROUP BY a")))
		assert.ElementsMatch(t, want, printed(t, pairs.GroupBy(a).Select(a, dotProduct().Call(a, b))))
		assert.Equal(t, []int{0}, collected[int](t, env.Query("SELECT dot(a, b) FROM t WHERE b < 0")))
	})
}

func TestAggregateStatesOutgrowTheBudget(t *testing.T) {
	jobs := engine.NewEnv(engine.Memory(4<<20), engine.Parallelism(2), engine.SpillDir(t.TempDir()))
	env := table.NewEnv(jobs)
	require.NoError(t, env.CreateFunction("dot", dotProduct()))
	require.NoError(t, env.CreateView("t", table.FromDataSet(env, dataset.Range(jobs, 0, 400_000)).As("n")))
	assert.Equal(t, []int{200_000}, collected[int](t, env.Query(
		"SELECT COUNT(*) FROM (SELECT n / 2 AS k, dot(n, 2) AS d FROM t GROUP BY n / 2) WHERE d = 8 * k + 2")))
}

func BenchmarkScalarFunction(b *testing.B) {
	jobs := engine.NewEnv()
	double := table.Func1(func(n int64) int64 { return 2 * n })
	numbers := table.FromDataSet(table.NewEnv(jobs), dataset.Range(jobs, 0, int64(b.N)))
	_, err := table.Collect[*int64](b.Context(), numbers.Select(expr.Max(double.Call(expr.Col("value")))))
	require.NoError(b, err)
}
