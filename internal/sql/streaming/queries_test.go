package streaming_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator makes random queries over the tables a and b. Each has the columns k and v, and one answer.
type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) call() string {
	return g.oneOf("COUNT(*)", "COUNT(v)", "SUM(v)", "MIN(v)", "MAX(v)", "AVG(v)", "COUNT(DISTINCT v)", "SUM(DISTINCT v)",
		"MAX(v) FILTER (WHERE MOD(v, 2) = 0)", "MAX(v) - MIN(v) + COUNT(DISTINCT v / 2)")
}

func (g generator) rank() string { return g.oneOf("ROW_NUMBER()", "RANK()", "DENSE_RANK()") }

// fill replaces the marks of a query, each of $in and $timed by another query.
func (g generator) fill(query string, depth int) string {
	for strings.Contains(query, "$in") {
		query = strings.Replace(query, "$in", "("+g.query(depth-1)+")", 1)
	}
	for strings.Contains(query, "$timed") {
		query = strings.Replace(query, "$timed", "("+g.timed(depth-1)+")", 1)
	}
	return strings.NewReplacer("$call", g.call(), "$rank", g.rank(), "$w", "window_start, window_end",
		"$join", g.oneOf("INNER", "LEFT", "RIGHT", "FULL")+" JOIN", "$not", g.oneOf("", "NOT"),
		"$and", g.oneOf("", "AND x.v < y.v", "AND x.v <> y.v"), "$n", fmt.Sprint(1+g.IntN(4))).Replace(query)
}

func (g generator) query(depth int) string {
	if depth <= 0 {
		return "SELECT k, v FROM " + g.oneOf("a", "b")
	}
	return g.fill(g.oneOf(
		"SELECT k, v FROM $timed",
		"SELECT k, v FROM $timed",
		"SELECT k, $call AS v FROM $in GROUP BY k",
		"SELECT MOD(v, 3) AS k, $call AS v FROM $in GROUP BY MOD(v, 3) HAVING COUNT(*) <> $n",
		"SELECT k, $call AS v FROM (SELECT k, v FROM $in UNION ALL VALUES (1, 1)) GROUP BY ROLLUP (k)",
		"SELECT DISTINCT k, v / $n AS v FROM $in",
		"SELECT COALESCE(x.k, y.k) AS k, COALESCE(x.v + y.v, x.v, -y.v) AS v FROM $in x $join $in y ON x.k = y.k AND MOD(x.v, 3) = MOD(y.v, 3) $and",
		"SELECT x.k, y.v FROM $in x $join (SELECT k, $call AS v FROM $in GROUP BY k) y ON x.k = y.k $and",
		"SELECT k, v FROM $in x WHERE $not EXISTS (SELECT 1 FROM $in y WHERE x.k = y.k AND y.v > 5 $and)",
		"SELECT k, v FROM $in WHERE v $not IN (SELECT v + k FROM $in WHERE k = $n AND v < 7)",
		"SELECT k, (SELECT $call FROM $in y WHERE x.k = y.k $and) AS v FROM $in x",
		"SELECT k, v FROM $in WHERE v >= (SELECT AVG(v) FROM $in)",
		"SELECT k, v FROM $in "+g.oneOf("UNION", "INTERSECT", "EXCEPT")+g.oneOf("", " ALL")+" SELECT k, v FROM $in",
		"SELECT k, v + r AS v FROM (SELECT *, $rank OVER (PARTITION BY k ORDER BY v DESC) AS r FROM $in) WHERE r <= $n",
		"SELECT k, v FROM $in QUALIFY $rank OVER (PARTITION BY v ORDER BY k) = $n",
		"SELECT k, SUM(v) OVER w + COUNT(*) OVER w AS v FROM $in WINDOW w AS (PARTITION BY k ORDER BY v "+g.oneOf("ROWS", "RANGE")+" UNBOUNDED PRECEDING)",
		"SELECT k, v FROM $in ORDER BY v DESC, k LIMIT 9 OFFSET $n",
		"SELECT k, v FROM $timed QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC, v) = 1",
		"SELECT k, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k, v / 3 ORDER BY ts "+g.oneOf("ASC", "DESC")+") = 1",
		g.inWindows("SELECT k, v FROM $windows QUALIFY $rank OVER (PARTITION BY $w ORDER BY v, k) <= $n"),
		g.inWindows("SELECT x.k, y.v FROM $windows x $join $windows y ON x.k = y.k AND x.window_start = y.window_start AND x.window_end = y.window_end $and"),
	), depth)
}

// timed returns a query of inserts that also has the time attribute ts.
func (g generator) timed(depth int) string {
	if depth <= 0 {
		return "SELECT k, v, ts FROM " + g.oneOf("a", "b")
	}
	return g.fill(g.oneOf(
		g.inWindows("SELECT k, $call AS v, window_time AS ts FROM $windows GROUP BY k, $w, window_time"),
		g.inWindows("SELECT MOD(v, 4) AS k, $call AS v, window_time AS ts FROM $windows GROUP BY MOD(v, 4), $w, window_time"),
		"SELECT k, $call AS v, window_time AS ts FROM SESSION($timed PARTITION BY k, DESCRIPTOR(ts), INTERVAL '$n' SECOND) GROUP BY k, $w, window_time",
		"SELECT k, "+g.oneOf("SUM", "MIN", "COUNT")+"(v) OVER (PARTITION BY k ORDER BY ts RANGE "+g.oneOf("UNBOUNDED", "INTERVAL '9' SECOND")+" PRECEDING) AS v, ts FROM $timed",
		"SELECT x.k, y.v, x.ts FROM $timed x "+g.oneOf("", "LEFT")+" JOIN $timed y ON x.k = y.k AND y.ts BETWEEN x.ts - INTERVAL '$n' SECOND AND x.ts + INTERVAL '2' SECOND $and",
		"SELECT * FROM $timed UNION ALL SELECT * FROM $timed",
		"SELECT k, v, ts FROM "+g.oneOf("a", "b")+` MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES SUM(v) AS v, MATCH_ROWTIME() AS ts
			PATTERN (S U+? D) WITHIN INTERVAL '30' SECOND DEFINE D AS D.v < LAST(U.v))`,
	), depth)
}

// inWindows gives each $windows of a query the same windows.
func (g generator) inWindows(query string) string {
	return strings.ReplaceAll(query, "$windows", g.oneOf(
		"TUMBLE($timed, DESCRIPTOR(ts), INTERVAL '7' SECOND)",
		"HOP($timed, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '"+g.oneOf("8", "16")+"' SECOND)",
		"CUMULATE($timed, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND)"))
}
