package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var validStatements = []string{
	"WITH c (x) AS (VALUES 1, (2)) (TABLE c) EXCEPT ALL SELECT c.* FROM c ORDER BY 1 OFFSET 1 ROW FETCH NEXT ? ROWS ONLY",
	"SELECT /*+ BROADCAST(a), STATE_TTL('a' = '1d') */ * FROM (a NATURAL JOIN b) FULL OUTER JOIN 'x/*.csv' c USING (k)",
	"SELECT * FROM a, LATERAL (SELECT 1) b, UNNEST(x) WITH ORDINALITY u (v, i) LEFT JOIN LATERAL TABLE(f(v)) ON TRUE OUTER APPLY g(v)",
	"SELECT * FROM a JOIN b /*+ OPTIONS('k' = 'v') */ FOR SYSTEM_TIME AS OF a.t AS r ON a.k = r.k",
	"SELECT * FROM (((SELECT 1) UNION (SELECT 2)) LIMIT 1) t, ((SELECT 1) a CROSS JOIN b)",
	"SELECT * FROM TABLE(SESSION(TABLE t PARTITION BY a, b, DESCRIPTOR(ts), INTERVAL '1' DAY))",
	"SELECT * FROM TUMBLE(DATA => TABLE t, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '1' DAY, `OFFSET` => DEFAULT)",
	"SELECT LEFT(a, 1) FROM t GROUP BY GROUPING SETS ((a, b), (), ROLLUP (a)) HAVING TRUE WINDOW w AS (ORDER BY a) QUALIFY RANK() OVER w = 1",
	`SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES FINAL LAST(A.x) AS x ALL ROWS PER MATCH AFTER MATCH SKIP TO FIRST B
		PATTERN (A+? (B{2,} | {- C -}) PERMUTE(D, E{,3})) WITHIN INTERVAL '1' HOUR SUBSET U = (A, B) DEFINE A AS x > 1) m`,
	`CREATE TEMPORARY TABLE IF NOT EXISTS d.t (a INT PRIMARY KEY NOT ENFORCED COMMENT 'c', b AS a + 1, m STRING METADATA FROM 'k' VIRTUAL,
		WATERMARK FOR b AS b) COMMENT 'c' DISTRIBUTED BY HASH (a) INTO 4 BUCKETS PARTITIONED BY (a) WITH () LIKE u (EXCLUDING ALL INCLUDING OPTIONS)`,
	"CREATE OR REPLACE TABLE t (b, a) WITH ('k' = 'v') AS SELECT 1", "REPLACE TABLE t AS SELECT 1",
	"DROP TEMPORARY VIEW IF EXISTS v", "CREATE DATABASE d COMMENT 'c'", "DROP DATABASE IF EXISTS d CASCADE",
	"SHOW COLUMNS IN t NOT LIKE 'a%'", "SHOW CREATE VIEW v", "DESC EXTENDED t", "DESCRIBE model", "USE CATALOG c",
	"SET", "SET a.b-c = 1 s", "RESET 'a'",
	"INSERT OVERWRITE t PARTITION (p = 1, q) (a, b) (SELECT 1, 2)",
	"BEGIN STATEMENT SET; INSERT INTO t SELECT CASE WHEN a THEN 1 END; INSERT INTO u (a) VALUES (1); END",
	"EXPLAIN ESTIMATED_COST, PLAN_ADVICE EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT 1; END",
	"EXPLAIN PLAN FOR SELECT 1", "EXPLAIN ANALYZE INSERT INTO t TABLE u",
}

func TestParseAndSplitFindTheSameStatements(t *testing.T) {
	script := byteOrderMark + strings.Join(validStatements, "; -- it's;\r\n;") + ";"
	statements, err := Parse(script)
	require.NoError(t, err)
	spans, rest := Split(script)
	require.Empty(t, rest)
	require.Len(t, statements, len(validStatements))
	for i, s := range statements {
		assert.Equal(t, validStatements[i], s.Text(script))
		assert.Equal(t, s.Span, spans[i])
	}
}

func TestViewKeepsItsQueryAndIntersectBindsTighter(t *testing.T) {
	const query = "SELECT ? UNION ALL SELECT ? INTERSECT SELECT * FROM a, b LEFT JOIN c ON x LIMIT 3"
	const script = "CREATE VIEW v AS " + query + " -- end"
	statements, err := Parse(script)
	require.NoError(t, err)
	view := statements[0].Command.(*CreateView)
	assert.Equal(t, 2, statements[0].Params)
	assert.Equal(t, query, view.QuerySpan.Text(script))
	assert.Equal(t, "3", String(view.Query.Limit))
	join := view.Query.Body.(*SetOp).Right.(*SetOp).Right.(*Select).From.(*Join)
	assert.Equal(t, LeftJoin, join.Kind)
	assert.Equal(t, CrossJoin, join.Left.(*Join).Kind)
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 1;\r\nSELECT 'é', ;\r\n":     "line 2, column 13: expected an expression, found \";\"\n  SELECT 'é', ;\n              ^",
		byteOrderMark + "SELCT 1":            `column 1: expected a statement, found "SELCT"; did you mean SELECT?`,
		"SELECT a FORM t":                    "did you mean FROM?",
		"SELECT * FORM t":                    "did you mean FROM?",
		"SELECT a FROM t WEHRE a = 1":        "did you mean WHERE?",
		"SELECT CAST(a AS VARCHR)":           "did you mean VARCHAR?",
		"SELECT 'a":                          "column 8: this quote ' is never closed",
		"SELECT 1 AS order":                  "write `order`",
		"SELECT 0x1F":                        "a number runs into",
		"SELECT X'1'":                        "pairs of hexadecimal",
		`SELECT U&'\12'`:                     "malformed escape",
		"SELECT INTERVAL '1' DAY TO YEAR":    "no interval DAY TO YEAR",
		"SELECT * FROM a ANTI JOIN b ON x":   "ANTI JOIN is not supported",
		"truncate table t":                   "TRUNCATE TABLE statements are not supported",
		"CREATE TEMPORARY FUNCTION f AS 'x'": "CREATE TEMPORARY FUNCTION statements are not supported",
		"CREATE TABLE t (a)":                 "needs a data type",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestLimitsRefuseDeepAndLargeStatements(t *testing.T) {
	r := strings.Repeat
	for name, build := range map[string]func(n int) string{
		"parentheses": func(n int) string { return "SELECT " + r("(", n) + "SELECT 1" + r(")", n) },
		"tables":      func(n int) string { return "SELECT * FROM " + r("(", n) + "t" + r(")", n) },
		"sums":        func(n int) string { return "SELECT 1" + r("+1", n) },
		"negations":   func(n int) string { return "SELECT " + r("NOT ", n) + "a" },
		"items":       func(n int) string { return "SELECT a" + r("[1]", n) },
		"unions":      func(n int) string { return "SELECT 1" + r(" UNION SELECT 1", n) },
		"joins":       func(n int) string { return "SELECT * FROM t" + r(", t", n) },
		"types":       func(n int) string { return "SELECT CAST(a AS INT" + r(" ARRAY", n) + ")" },
		"both":        func(n int) string { return "SELECT " + r("(", 10) + "1" + r(r("+1", n/10)+")", 10) },
	} {
		_, err := Parse(build(MaxDepth / 3))
		assert.NoError(t, err, name)
		_, err = Parse(build(MaxDepth + 10))
		assert.ErrorContains(t, err, "limit of 1000 levels", name)
	}
	_, err := Parse("SELECT a" + r(" OR a = 1 AND b", 10*MaxDepth))
	assert.NoError(t, err)
	for _, text := range []string{
		"SELECT '" + r("x", MaxStatementBytes) + "'",
		r(" ", MaxScriptBytes+1),
		"SELECT " + r("CASE a WHEN 1, 2 THEN ", 60) + "1" + r(" END", 60),
	} {
		_, err = Parse(text)
		require.ErrorContains(t, err, "MiB")
		assert.Less(t, len(err.Error()), 600)
	}
}

func TestCompleteWaitsForTheLastSemicolon(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "SELECT 1; -- done": true, "SELECT 1": false, "SELECT ';": false, "SELECT 1; /* ;": false,
		"BEGIN STATEMENT SET; INSERT INTO t SELECT CASE WHEN a THEN 1 END;": false,
	} {
		assert.Equal(t, want, Complete(text), text)
	}
}

func TestNearestSuggestsOnlyCloseNames(t *testing.T) {
	for name, want := range map[string]string{"Order_Id": "order_id", "amuont": "amount", "zebra": "", "x": ""} {
		assert.Equal(t, want, Nearest(name, []string{"order_ids", "order_id", "amount", "y"}))
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range validStatements {
		f.Add(text)
	}
	for text := range canonicalForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Split(text)
		if e, err := ParseExpr(text); err == nil {
			require.NotEmpty(t, String(e))
			Walk(e, func(e Expr) bool { return assert.Less(t, int(e.Position()), len(text)) })
		}
		statements, err := Parse(text)
		if err != nil {
			require.Contains(t, err.Error(), "^")
		}
		for _, s := range statements {
			_, err := Parse(s.Text(text))
			require.NoError(t, err)
		}
	})
}
