package binder

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

func TestFlinkFormsGiveTheirRows(t *testing.T) {
	const bounds = "SELECT MINUTE(window_start), MINUTE(window_end), COUNT(*) FROM %s GROUP BY window_start, window_end"
	for sql, want := range map[string]string{
		"SELECT * FROM UNNEST(ARRAY[7, 8]) WITH ORDINALITY":                                                                                             "7,1; 8,2",
		"SELECT u FROM UNNEST(ARRAY[7, NULL]) AS u":                                                                                                     "7; NULL",
		"SELECT * FROM UNNEST(MAP[1, 2, 3, 4]) WITH ORDINALITY":                                                                                         "1,2,1; 3,4,2",
		"SELECT y FROM UNNEST(ARRAY[ROW(1, 2), ROW(3, 4)]) u(x, y)":                                                                                     "2; 4",
		"SELECT x FROM (SELECT COLLECT(a) m FROM r WHERE a < 3), UNNEST(m) u(x)":                                                                        "1; 1; 2; 2",
		"SELECT a, x FROM t LEFT JOIN UNNEST(CASE WHEN a = 2 THEN ARRAY[b, c] END) u(x) ON TRUE":                                                        "0,NULL; 1,NULL; 2,2; 2,3; 3,NULL; 3,NULL",
		"SELECT a, x FROM t LEFT JOIN UNNEST(ARRAY[b, c]) u(x) ON x > 3":                                                                                "0,NULL; 1,NULL; 2,NULL; 3,4; 3,5; 3,NULL",
		"SELECT (SELECT SUM(x) FROM UNNEST(ARRAY[a, b]) u(x)) FROM t":                                                                                   "1; 2; 5; 6; 7",
		"SELECT p.*, v.p.y FROM (SELECT CAST(ROW(1, 2) AS ROW<x INT, y INT>) p) v":                                                                      "1,2,2",
		"SELECT a, SUM(c) AS c FROM t GROUP BY a ORDER BY c + a DESC LIMIT 2":                                                                           "3,5; 2,2",
		"SELECT a FROM r WHERE (a, b) NOT IN (SELECT a, b FROM t)":                                                                                      "1; 2; 2; 4",
		"SELECT (a, b) IN (SELECT a, b FROM t) FROM r WHERE c IN (1, 3, 10)":                                                                            "NULL; false; false; true",
		"SELECT a FROM t WHERE a > ALL (1, 2)":                                                                                                          "3; 3",
		fmt.Sprintf(bounds, "TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' MINUTE)"):                                                               "0,10,4; 10,20,1",
		fmt.Sprintf(bounds, "SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTE)"):                                                "1,11,3; 12,17,1; 9,14,1",
		fmt.Sprintf(bounds, "TABLE(HOP(DATA => TABLE events, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '20' MINUTE, SLIDE => INTERVAL '10' MINUTE))"): "0,20,5; 10,30,1; 50,10,4",
		fmt.Sprintf(bounds, "CUMULATE((SELECT ts FROM events), DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE)"):                             "0,10,4; 0,5,2; 10,15,1; 10,20,1",
		"SELECT MINUTE(TUMBLE_END(ts, INTERVAL '10' MINUTE)), COUNT(*) FROM events GROUP BY TUMBLE(ts, INTERVAL '10' MINUTE)":                           "10,4; 20,1",
		"SELECT MINUTE(SESSION_START(ts, INTERVAL '5' MINUTE)), COUNT(*) FROM events GROUP BY SESSION(ts, INTERVAL '5' MINUTE), k":                      "1,3; 12,1; 9,1",
	} {
		got, err := run(t, sql)
		if assert.NoError(t, err, sql) {
			assert.Equal(t, want, got, sql)
		}
	}
}

func TestColumnsAreNamedAsInFlink(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT a, a + 1, t.b, c AS d FROM t":             "a EXPR$1 b d",
		"SELECT a, a, a FROM t":                           "a a0 a1",
		"SELECT *, 1 FROM r, t":                           "a b c a0 b0 c0 EXPR$6",
		"SELECT * FROM r JOIN t USING (b)":                "b a c a0 c0",
		"VALUES (1, 2)":                                   "EXPR$0 EXPR$1",
		"SELECT a AS x FROM r UNION SELECT b FROM s":      "x",
		"SELECT * FROM UNNEST(MAP[1, 2]) WITH ORDINALITY": "KEY VALUE ORDINALITY",
	} {
		r, err := bind(sql)
		require.NoError(t, err, sql)
		assert.Equal(t, want, strings.Join(types.Schema(r.Columns).Names(), " "), sql)
		assert.Equal(t, types.Schema(r.Columns), r.Node.Schema, sql)
	}
}

// A ^ marks where the error points.
func TestErrorsPointAtTheMistake(t *testing.T) {
	for marked, want := range map[string]string{
		"SELECT ^tss FROM events":                                         "did you mean `ts`?",
		"SELECT e.^K FROM events e":                                       "did you mean `k`?",
		"SELECT ^event.k FROM events":                                     "did you mean `events`?",
		"SELECT 1 FROM ^evnts":                                            "did you mean `events`?",
		"SELECT ^COALSCE(a) FROM r":                                       "did you mean `COALESCE`?",
		"SELECT ^a FROM r, s":                                             "write r.a or s.a",
		"SELECT 1 FROM r, ^r":                                             "used twice",
		"SELECT ^*":                                                       "needs a FROM",
		"SELECT ^b FROM r GROUP BY a":                                     "not being grouped",
		"SELECT (SELECT ^r.b FROM t) FROM r GROUP BY a":                   "not being grouped",
		"SELECT a FROM r WHERE ^SUM(b) > 1":                               "not allowed in WHERE",
		"SELECT SUM(^MAX(b)) FROM r":                                      "arguments of an aggregate",
		"SELECT a FROM r WHERE ^RANK() OVER (ORDER BY a) = 1":             "OVER is not allowed in WHERE",
		"SELECT ^RANK() FROM r":                                           "needs an OVER",
		"SELECT SUM(a) OVER ^w FROM r":                                    "no window `w`",
		"SELECT a FROM r WHERE ^b":                                        "takes a condition",
		"SELECT a FROM r ORDER BY ^2":                                     "out of range",
		"SELECT DISTINCT a FROM r ORDER BY ^b":                            "only by what it selects",
		"SELECT a FROM r ^UNION SELECT a, b FROM s":                       "same number of columns",
		"SELECT a FROM r ^UNION SELECT ts FROM events":                    "no common type",
		"SELECT 1 FROM r, (SELECT ^r.a) x":                                "no table or column `r`",
		"SELECT 1 FROM r JOIN events USING (^a)":                          "right side",
		"SELECT GROUPING(^b) FROM r GROUP BY a":                           "must be keys",
		"SELECT ^?":                                                       "parameter 1 has no value",
		"SELECT 1 FROM r JOIN s FOR SYSTEM_TIME AS OF ^r.a ON TRUE":       "not supported in batch mode",
		"SELECT 1 FROM r GROUP BY ^CUBE(a,b,c,a,b,c,a,b,c,a,b,c,a)":       "4096 grouping sets",
		"SELECT * FROM TUMBLE(TABLE r, DESCRIPTOR(^a), INTERVAL '1' DAY)": "must be a TIMESTAMP",
	} {
		_, err := bind(strings.Replace(marked, "^", "", 1))
		var placed *syntax.Error
		if assert.ErrorAs(t, err, &placed, marked) {
			assert.Contains(t, placed.Message, want, marked)
			assert.Equal(t, strings.Index(marked, "^")+1, placed.Column, marked)
		}
	}
}

func TestScalarSubqueryFailsOnlyWhereItHasSeveralRows(t *testing.T) {
	_, err := run(t, "SELECT (SELECT c FROM t WHERE t.a = r.a) FROM r")
	require.ErrorContains(t, err, "more than one row")
	got, err := run(t, "SELECT (SELECT c FROM t WHERE t.a = r.a) FROM r WHERE a = 1")
	require.NoError(t, err)
	assert.Equal(t, "2; 2", got)
}

func TestCommonSubqueriesBecomeOneJoin(t *testing.T) {
	for condition, want := range map[string]string{
		"EXISTS (SELECT * FROM s WHERE s.a = r.a AND s.b <> r.b)":    "left semi 1 residual",
		"NOT EXISTS (SELECT * FROM s WHERE s.a = r.a AND s.b > 0)":   "left anti 1",
		"a IN (SELECT a FROM s WHERE s.b = r.b)":                     "left semi 2",
		"a IN (SELECT a FROM s GROUP BY a HAVING SUM(b) > 1)":        "left semi 1",
		"a NOT IN (SELECT a FROM s)":                                 "not in 1",
		"c < (SELECT 2 * AVG(c) FROM s WHERE s.a = r.a AND b = r.b)": "left outer 2",
		"c < (SELECT COUNT(*) FROM s WHERE s.a = r.a)":               "left outer 1",
	} {
		r, err := bind("SELECT * FROM r WHERE " + condition)
		require.NoError(t, err)
		var joins []string
		for _, n := range plan.Walk(r.Node) {
			assert.Regexp(t, `^line 1:\d+$`, n.Site)
			if j, ok := n.Op.(plan.Join); ok {
				joins = append(joins, fmt.Sprint(j.Kind, len(j.LeftKeys)))
				if j.Condition != nil {
					joins = append(joins, "residual")
				}
			}
		}
		assert.Equal(t, want, strings.Join(joins, " "), condition)
	}
}

func TestSharedQueriesArePlannedOnce(t *testing.T) {
	sql := "WITH q0 AS (SELECT a FROM r)"
	const doublings = 60
	for i := range doublings {
		sql += fmt.Sprintf(", q%d AS (SELECT a FROM q%d UNION SELECT a FROM q%[2]d)", i+1, i)
	}
	r, err := bind(fmt.Sprintf("%s SELECT * FROM q%d", sql, doublings))
	require.NoError(t, err)
	assert.Less(t, len(plan.Walk(r.Node)), 20*doublings)
}

func TestHugeQueryIsRefused(t *testing.T) {
	_, err := bind("SELECT " + strings.Repeat("(SELECT 1 FROM r), ", 5000) + "1")
	require.ErrorContains(t, err, "too large to plan")
	_, err = bind("SELECT " + strings.Repeat("1, ", maxColumns) + "1")
	require.ErrorContains(t, err, "at most 10000 columns")
}

func TestExprReadsColumnsByPosition(t *testing.T) {
	over, err := bind("SELECT * FROM r")
	require.NoError(t, err)
	const source = "c"
	e, err := syntax.ParseExpr(source)
	require.NoError(t, err)
	b := New(catalog, functions.Context{}, source, nil)
	for range 2 {
		v, err := b.Expr(e, over)
		require.NoError(t, err)
		assert.Equal(t, 2, v.Expr.Index)
	}
}
