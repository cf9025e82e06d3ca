package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	randomSeed    = flag.Uint64("seed", 1, "the seed of the random tables and queries")
	randomQueries = flag.Int("queries", 200, "how many random queries to compare with DuckDB")
)

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	cache, _ := os.UserCacheDir()
	peers := cmp.Or(os.Getenv("MILLRACE_PEERS"), filepath.Join(cache, "millrace-peers"))
	program, err := exec.LookPath(cmp.Or(os.Getenv("MILLRACE_DUCKDB"), filepath.Join(peers, "duckdb", "bin", "duckdb")))
	if err != nil {
		t.Skip("no DuckDB; set MILLRACE_DUCKDB")
	}
	g := &generator{Rand: rand.New(rand.NewPCG(*randomSeed, 0))}
	const columns = "a INT, b INT, s STRING"
	var ours, theirs strings.Builder
	theirs.WriteString("SET autoinstall_known_extensions=false; SET threads=1;\n")
	for i, count := range []int{12, 9, 5} {
		name, rows := fmt.Sprint("t", i), g.rows(count)
		ours.WriteString(csvTable(t, name, columns, strings.ReplaceAll(strings.Join(rows, "\n"), "'", "")))
		fmt.Fprintf(&theirs, "CREATE TABLE %s (%s); INSERT INTO %[1]s VALUES (%[3]s);\n", name, columns, strings.Join(rows, "), ("))
	}
	queries := make([]string, *randomQueries)
	for i := range queries {
		g.aliases = 0
		queries[i] = g.query(1 + i%3)
		fmt.Fprintf(&theirs, "%s;\n.print END\n", queries[i])
	}

	duckdb := exec.CommandContext(t.Context(), program, "-init", os.DevNull, "-list", "-separator", ",", "-noheader", "-nullvalue", "")
	var complaints strings.Builder
	duckdb.Stdin, duckdb.Stderr = strings.NewReader(theirs.String()), &complaints
	out, err := duckdb.Output()
	require.NoError(t, err, &complaints)
	answers := strings.Split(strings.ReplaceAll(string(out), "\r", ""), "END\n")
	require.Len(t, answers, len(queries)+1)
	for i, query := range queries {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			got := millrace(t, ours.String()+query, "sql", "--format=csv", "--parallelism", fmt.Sprint(1+i%2*2))
			require.Equal(t, exitOK, got.code, "%s\n%s", query, got.stderr)
			require.Equal(t, strings.Join(sortedLines(answers[i], 0), " "), strings.Join(sortedLines(got.stdout, 1), " "), query)
		})
	}
}

// generator writes queries that mean the same in both dialects. Each has the
// columns a INT, b INT and s STRING, so that any can stand for a table.
type generator struct {
	*rand.Rand
	aliases int
}

// scope holds the aliases that an expression may use.
type scope []string

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("r", g.aliases)
}

func (g *generator) rows(count int) (rows []string) {
	for range count {
		rows = append(rows, g.pick("NULL", "0", "1", "1", "2", "3")+","+g.pick("NULL", "-1", "0", "1", "2", "2", "4")+","+g.pick("NULL", "'x'", "'y'", "'y'", "'z'"))
	}
	return rows
}

// from returns a table or a subquery with its alias.
func (g *generator) from(depth int) (sql, alias string) {
	alias = g.alias()
	if depth <= 0 || g.IntN(4) == 0 {
		return g.pick("t0", "t1", "t2") + " AS " + alias, alias
	}
	return "(" + g.query(depth) + ") AS " + alias, alias
}

func (g *generator) query(depth int) string {
	from, r := g.from(depth - 1)
	in := scope{r}
	switch g.IntN(10) {
	case 0, 1:
		return g.join(from, r, depth)
	case 2, 3:
		return g.grouped(from, r)
	case 4:
		other, o := g.from(depth - 1)
		operator := g.pick("UNION", "INTERSECT", "EXCEPT") + g.pick("", " ALL")
		return fmt.Sprintf("SELECT a, b, s FROM %s %s SELECT %s FROM %s", from, operator, g.items(scope{o}, 0), other)
	case 5:
		return fmt.Sprintf("SELECT a, CAST(%s AS INT) AS b, s FROM %s", g.over(r), from)
	case 6:
		return fmt.Sprintf("SELECT a, b, s FROM %s ORDER BY %s LIMIT %d OFFSET %d", from, g.totalOrder(r), 1+g.IntN(8), g.IntN(3))
	case 7:
		with, w := g.alias(), g.alias()
		return fmt.Sprintf("WITH %s AS (SELECT * FROM %s) %s", with, from,
			fmt.Sprintf("SELECT %s FROM %s LEFT JOIN %[2]s AS %s ON %[2]s.a = %[3]s.b", g.items(scope{with, w}, 0), with, w))
	}
	return fmt.Sprintf("SELECT %s%s FROM %s WHERE %s", g.pick("", "", "DISTINCT "), g.items(in, 1), from, g.condition(in, 2))
}

func (g *generator) items(in scope, nesting int) string {
	return fmt.Sprintf("%s AS a, %s AS b, %s AS s", g.number(in, 0), g.number(in, nesting), g.text(in))
}

func (g *generator) join(left, l string, depth int) string {
	right, r := g.from(depth - 2)
	in := scope{l, r}
	on := g.link(scope{l}, r)
	if g.IntN(3) == 0 {
		on += g.pick(" AND ", " AND ", " OR ") + g.condition(in, 0)
	}
	from := fmt.Sprintf("%s %s JOIN %s ON %s", left, g.pick("INNER", "LEFT", "RIGHT", "FULL"), right, on)
	switch g.IntN(8) {
	case 0:
		from = fmt.Sprintf("%s CROSS JOIN %s WHERE %s", left, right, on)
	case 1:
		lateral := g.alias()
		from = fmt.Sprintf("%s, LATERAL (SELECT * FROM %s WHERE %s) AS %s", left, right, on, lateral)
		in[1] = lateral
	case 2:
		third, x := g.from(0)
		from += fmt.Sprintf(" %s JOIN %s ON %s", g.pick("INNER", "INNER", "LEFT", "FULL"), third, g.link(in, x))
		in = append(in, x)
	case 3, 4:
		from += " WHERE " + g.condition(in, 1)
	}
	return fmt.Sprintf("SELECT %s FROM %s", g.items(in, 0), from)
}

// link compares a column of r with one of the scope.
func (g *generator) link(in scope, r string) string {
	if g.IntN(5) == 0 {
		return g.pick(in...) + ".s = " + r + ".s"
	}
	return "(" + g.column(in) + g.pick(" = ", " = ", " = ", " = ", " < ", " <> ", " IS NOT DISTINCT FROM ") + g.column(scope{r}) + ")"
}

func (g *generator) grouped(from, r string) string {
	in := scope{r}
	if g.IntN(4) == 0 {
		return fmt.Sprintf("SELECT %s AS a, %s AS b, MAX(s) AS s FROM %s WHERE %s", g.aggregate(in), g.aggregate(in), from, g.condition(in, 0))
	}
	keys := strings.ReplaceAll(g.pick("@.a, @.s", "@.a, @.s", "ROLLUP (@.a, @.s)", "CUBE (@.a, @.s)", "GROUPING SETS ((@.a), (@.s))"), "@", r)
	having := g.pick("", " HAVING "+g.aggregate(in)+g.comparison()+"1")
	if strings.Contains(keys, "(") { // over no rows, DuckDB has a grand total and Flink has none
		having = cmp.Or(having, " HAVING TRUE") + " AND COUNT(*) > 0"
	}
	return fmt.Sprintf("SELECT a, %s + %s AS b, s FROM %s GROUP BY %s%s", g.aggregate(in), g.pick("0", g.aggregate(in)), from, keys, having)
}

func (g *generator) aggregate(in scope) string {
	call := g.pick("COUNT(*)", "COUNT("+g.pick("", "DISTINCT ")+g.pick(in...)+".s)")
	if g.IntN(3) > 0 {
		call = fmt.Sprintf("%s(%s%s)", g.pick("SUM", "SUM", "COUNT", "MIN", "MAX"), g.pick("", "", "DISTINCT "), g.number(in, 0))
	}
	if g.IntN(4) == 0 {
		call += " FILTER (WHERE " + g.condition(in, 0) + ")"
	}
	return "CAST(" + call + " AS INT)"
}

func (g *generator) order(column string) string {
	return column + g.pick("", " DESC") + g.pick(" NULLS FIRST", " NULLS LAST")
}

// totalOrder leaves only equal rows tied.
func (g *generator) totalOrder(r string) string {
	return g.order(r+".b") + ", " + g.order(r+".s") + ", " + g.order(r+".a")
}

func (g *generator) over(r string) string {
	partition, value := g.pick("", "PARTITION BY "+r+".a ", "PARTITION BY "+r+".s "), g.column(scope{r})
	aggregate := g.pick("SUM", "COUNT", "MIN", "MAX") + "(" + value + ")"
	call, order, frame := aggregate, "ORDER BY "+g.totalOrder(r), ""
	switch g.IntN(6) {
	case 0:
		call = g.pick("ROW_NUMBER()", "NTILE(3)", "LAG("+value+")", "LEAD("+value+", 2, 9)")
	case 1:
		call, order = g.pick("RANK()", "DENSE_RANK()", aggregate), "ORDER BY "+g.order(r+".b")
	case 2:
		order = ""
	case 3:
		order, frame = "ORDER BY "+g.order(r+".b"), g.frame("RANGE")
	default:
		frame = g.frame("ROWS")
	}
	return call + " OVER (" + partition + order + frame + ")"
}

func (g *generator) frame(unit string) string {
	return fmt.Sprintf(" %s BETWEEN %s AND %s", unit,
		g.pick("UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"), g.pick("CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING"))
}

func (g *generator) column(in scope) string { return g.pick(in...) + g.pick(".a", ".b") }

func (g *generator) comparison() string { return g.pick(" = ", " <> ", " < ", " <= ", " > ", " >= ") }

func (g *generator) text(in scope) string {
	s := g.pick(in...) + ".s"
	return g.pick(s, s, s, "COALESCE("+s+", 'x')", "NULLIF("+s+", 'y')")
}

// number returns an INT expression. Nesting is how deep its subqueries may go.
func (g *generator) number(in scope, nesting int) string {
	switch n := g.IntN(10); {
	case n < 4 && nesting > 0:
		body, r := g.subquery(in, nesting)
		return "(SELECT " + g.aggregate(scope{r}) + body + ")"
	case n == 4:
		return "(" + g.column(in) + g.pick(" + ", " - ") + g.pick("1", g.column(in)) + ")"
	case n == 5:
		return "COALESCE(" + g.column(in) + ", " + g.pick("0", g.column(in)) + ")"
	case n == 6:
		return "CASE WHEN " + g.condition(in, nesting) + " THEN " + g.column(in) + g.pick("", " ELSE 2") + " END"
	}
	return g.column(in)
}

// subquery returns a FROM and a WHERE, which is most often correlated.
func (g *generator) subquery(outer scope, nesting int) (body, alias string) {
	from, r := g.from(g.IntN(5) - 3)
	both := append(scope{r}, outer...)
	switch g.IntN(6) {
	case 0:
		return " FROM " + from + " WHERE " + g.condition(scope{r}, nesting-1), r
	case 1:
		return " FROM " + from + " WHERE " + g.condition(both, nesting-1), r
	case 2, 3:
		return " FROM " + from + " WHERE " + g.link(outer, r) + " AND " + g.condition(both, nesting-1), r
	}
	return " FROM " + from + " WHERE " + g.link(outer, r), r
}

func (g *generator) condition(in scope, nesting int) string {
	if nesting > 0 && g.IntN(3) > 0 {
		body, r := g.subquery(in, nesting)
		values := " (SELECT " + g.column(scope{r}) + body + ")"
		return g.pick(
			g.pick("", "NOT ")+"EXISTS"+values,
			g.column(in)+g.pick(" IN", " NOT IN")+values,
			g.column(in)+g.pick(" < ", " >= ")+g.pick("SOME", "ALL")+values,
			g.column(in)+g.comparison()+"(SELECT "+g.aggregate(scope{r})+body+")")
	}
	switch g.IntN(8) {
	case 0, 1:
		return g.pick("", "", "NOT ") + "(" + g.condition(in, nesting) + g.pick(" AND ", " OR ", " OR ") + g.condition(in, 0) + ")"
	case 2:
		return g.pick(g.column(in), g.text(in)) + g.pick(" IS NULL", " IS NOT NULL")
	case 3:
		return g.column(in) + g.pick(" IN (1, 2)", " NOT IN (0, 3)", " IN (1, NULL)", " BETWEEN 0 AND 2")
	case 4:
		return g.text(in) + g.comparison() + "'y'"
	}
	return g.column(in) + g.comparison() + g.pick("1", "2", g.column(in))
}
