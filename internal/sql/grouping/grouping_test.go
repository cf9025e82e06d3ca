package grouping_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

type record struct{ K, A, B int64 }

// newEnv returns an environment in which t has n records. A is unique, and K and B repeat.
func newEnv(t *testing.T, n int64, options ...engine.Option) (*table.Env, []record) {
	records := make([]record, n)
	for i := range n {
		records[i] = record{K: i % 3, A: i * 7919 % n, B: i * i % 101}
	}
	env := table.NewEnv(engine.NewEnv(append(options, engine.Parallelism(2), engine.SpillDir(t.TempDir()))...))
	require.NoError(t, env.CreateView("t", table.FromSlice(env, records)))
	return env, records
}

func query[T any](t *testing.T, env *table.Env, sql string) []T {
	rows, err := table.Collect[T](t.Context(), env.Query(sql))
	require.NoError(t, err)
	return rows
}

func TestDistinctAndPlainCallsMixOverGroupingSetsBeyondMemory(t *testing.T) {
	type result struct{ K, As, Bs, Pairs, N, Odd int64 }
	env, records := newEnv(t, 60_000, engine.Memory(4<<20))
	var want []result
	for k := int64(-1); k < 3; k++ {
		r, seen := result{K: k}, map[int64]bool{}
		for _, x := range records {
			if k >= 0 && x.K != k {
				continue
			}
			if !seen[x.B] && x.B > 10 {
				r.Bs += x.B
			}
			seen[x.B], r.As, r.N, r.Odd = true, r.As+1, r.N+1, r.Odd+x.A%2*x.A
		}
		r.Pairs = int64(len(seen)) * max(1, -3*k)
		want = append(want, r)
	}
	assert.ElementsMatch(t, want, query[result](t, env, "SELECT COALESCE(K, -1) AS K, COUNT(DISTINCT A) AS `As`, "+
		`SUM(DISTINCT B) FILTER (WHERE B > 10) AS Bs, COUNT(DISTINCT B, K) AS Pairs, COUNT(*) AS N, SUM(A) FILTER (WHERE MOD(A, 2) = 1) AS Odd
		FROM t GROUP BY ROLLUP (K)`))
}

func TestDistinctListsKeepTheOrderOfFirstAppearance(t *testing.T) {
	env, records := newEnv(t, 90)
	texts := map[int64][]string{}
	for _, r := range records {
		for _, k := range []int64{r.K, -1} {
			if text := strconv.FormatInt(r.B, 10); !slices.Contains(texts[k], text) {
				texts[k] = append(texts[k], text)
			}
		}
	}
	const calls = "SELECT LISTAGG(DISTINCT CAST(B AS STRING)) FROM t"
	assert.Equal(t, []string{strings.Join(texts[-1], ",")}, query[string](t, env, calls))
	assert.ElementsMatch(t, []string{strings.Join(texts[0], ","), strings.Join(texts[1], ","), strings.Join(texts[2], ",")},
		query[string](t, env, calls+" GROUP BY K"))
}

func TestWindowsLargerThanMemory(t *testing.T) {
	const n = 100_000
	env, _ := newEnv(t, n, engine.Memory(4<<20))
	assert.Equal(t, []int64{n}, query[int64](t, env, `SELECT COUNT(*) FROM (
		SELECT A, SUM(A) OVER w AS running, LAG(A, 2, -1) OVER w AS earlier, NTILE(4) OVER w AS tile FROM t WINDOW w AS (ORDER BY A))
		WHERE running = A * (A + 1) / 2 AND earlier = GREATEST(A - 2, -1) AND tile = 1 + A / 25000`))
}

func TestARankFilterChangesNoResult(t *testing.T) {
	for _, budget := range []int64{4 << 20, 256 << 20} {
		env, _ := newEnv(t, 20_000, engine.Memory(budget))
		for _, window := range []string{
			"ROW_NUMBER() OVER (PARTITION BY MOD(A, 5000) ORDER BY B DESC, A)", "RANK() OVER (PARTITION BY K ORDER BY B)", "DENSE_RANK() OVER (ORDER BY B DESC)",
		} {
			sql := "SELECT A * 10 + r AS v FROM (SELECT A, " + window + " AS r FROM t) WHERE "
			plan, err := env.Query(sql + "r < 3").Explain(engine.Text)
			require.NoError(t, err)
			assert.Contains(t, plan, "RankFilter")
			assert.Equal(t, query[int64](t, env, sql+"r * 2 < 6 ORDER BY v"), query[int64](t, env, sql+"r < 3 ORDER BY v"))
		}
	}
}

func TestAFilterOnAPartitionKeyGoesBelowTheWindow(t *testing.T) {
	env, _ := newEnv(t, 30)
	const sql = "SELECT n FROM (SELECT K, B, COUNT(*) OVER (PARTITION BY K) AS n FROM t) WHERE K = 1 AND B = 1"
	plan, err := env.Query(sql).Explain(engine.Text)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(plan, "Filter "), plan)
	assert.Equal(t, []int64{10}, query[int64](t, env, sql))
}

func TestMistakesAreNamed(t *testing.T) {
	env, _ := newEnv(t, 3)
	for call, want := range map[string]string{
		"SINGLE_VALUE(A)":                               "more than one row",
		"SUM('a')":                                      "cannot apply SUM",
		"PERCENTILE(A, 2)":                              "from 0 to 1",
		"LISTAGG('a', CAST(A AS STRING))":               "separator",
		"JSON_OBJECTAGG(KEY 'k' VALUE A)":               `the key "k" repeats`,
		"RANK() OVER (PARTITION BY K)":                  "ORDER BY",
		"NTILE(0) OVER (ORDER BY A)":                    "positive",
		"LAG(A, B) OVER (ORDER BY A)":                   "constant",
		"SUM(A) OVER (ORDER BY A, B RANGE 1 PRECEDING)": "one ORDER BY key",
	} {
		assert.ErrorContains(t, env.Exec(t.Context(), "SELECT "+call+" FROM t"), want, call)
	}
}
