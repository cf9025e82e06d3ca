package jdbc_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	_ "github.com/millrace/millrace/connectors/datagen"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/vector"
)

var login = jdbc.Login(dbtest.User, dbtest.Password)

func TestPostgres(t *testing.T) {
	s := dbtest.Postgres(t)
	testServer(t, s, "?sslmode=verify-full&sslrootcert=")
	t.Run("every type is copied", func(t *testing.T) { testPostgresTypes(t, s) })
	t.Run("a prepared transaction never blocks its writer", func(t *testing.T) { testHoldingBack(t, s) })
	t.Run("recovery tells committed from lost", func(t *testing.T) { testRecovery(t, s) })
	t.Run("a transaction outlasts the server", func(t *testing.T) { testRestartWithinATransaction(t, s) })
	t.Run("a transaction outlasts its connection", func(t *testing.T) { testTerminatedTransaction(t, s) })
	t.Run("a lost command or answer repeats nothing", func(t *testing.T) { testLostMessages(t, s) })
	t.Run("a job with default options outlasts its connections", func(t *testing.T) { testJobUnderOutages(t, s) })
	t.Run("only a stream repeats an unanswered commit", func(t *testing.T) { testUnansweredCommit(t, s) })
	t.Run("appends follow views, row security and rights", func(t *testing.T) { testRights(t, s) })
}

func TestMariaDB(t *testing.T) {
	s := dbtest.MariaDB(t)
	testServer(t, s, "?sslMode=VERIFY_CA&sslrootcert=")
	t.Run("every type is copied", func(t *testing.T) { testMySQLTypes(t, s) })
	s.Run(t, "CREATE TABLE plain (n INT) ENGINE = MyISAM")
	dbtest.Fails(t, "CREATE TABLE t (n INT)"+s.With("plain", exactlyOnce)+"INSERT INTO t VALUES (1)", "exactly-once needs transactions")
	_, err := jdbc.Source(s.URL+"?useSSL=true&verifyServerCertificate=true", "items", login).Schema()
	require.ErrorContains(t, err, "x509")
}

func testServer(t *testing.T, s *dbtest.Server, verified string) {
	s.Run(t, "CREATE TABLE items (id BIGINT PRIMARY KEY, name VARCHAR(200), shelf INT, price DECIMAL(10, 2))")
	dbtest.Rows(t, sequence(items)+"CREATE TABLE items (id BIGINT, name STRING, shelf INT, price DECIMAL(10, 2))"+s.With("items")+
		"INSERT INTO items SELECT n, RPAD('item' || CAST(n AS STRING), 150, '.'), CAST(NULLIF(MOD(n, 10), 0) AS INT), CAST(n / 100.0 AS DECIMAL(10, 2)) FROM numbers")
	t.Run("scans agree with the server", func(t *testing.T) { testScans(t, s) })
	t.Run("lookups match as joins do", func(t *testing.T) { testLookups(t, s) })
	t.Run("upserts and deletes leave the last row of a key", func(t *testing.T) { testUpserts(t, s) })
	t.Run("bad input is named", func(t *testing.T) { testBadInput(t, s) })
	t.Run("records go there and back over TLS", func(t *testing.T) { testRecords(t, s, s.URL+verified) })
	t.Run("a scan and a sink outlast the server", func(t *testing.T) { testOutage(t, s) })
	t.Run("a whole job's transaction outlasts the server", func(t *testing.T) { testWholeJobOutage(t, s) })
}

const items = 60_000

func sequence(count int) string {
	return fmt.Sprintf("CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '%d');\n", count)
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func testScans(t *testing.T, s *dbtest.Server) {
	inferred := "CREATE TABLE items" + s.With("items")
	for _, query := range []string{
		"SELECT COUNT(*) FROM items",
		"SELECT SUM(id), COUNT(shelf), MAX(price) FROM items",
		"SELECT id, price FROM items WHERE id > 19990 AND id <= 20010 AND shelf < 5",
		"SELECT id FROM items WHERE price BETWEEN 1.50 AND 1.53",
		"SELECT id FROM items WHERE name = 'item7" + strings.Repeat(".", 145) + "'",
		"SELECT COUNT(*) FROM items WHERE name = 'x''; DROP TABLE items; --'",
		"SELECT COUNT(*) FROM items a JOIN items b ON a.id = b.shelf WHERE b.id < 50",
	} {
		assert.Equal(t, sorted(s.Run(t, query)), dbtest.Rows(t, inferred+query, engine.Memory(32<<20)), query)
	}
	assert.Len(t, dbtest.Rows(t, inferred+"SELECT * FROM items LIMIT 3"), 3)
	partitioned := "CREATE TABLE items (id BIGINT)" + s.With("items",
		"'scan.partition.column' = 'shelf', 'scan.partition.num' = '4', 'scan.partition.lower-bound' = '2', 'scan.partition.upper-bound' = '8'")
	assert.Equal(t, s.Run(t, "SELECT SUM(id) FROM items WHERE shelf BETWEEN 2 AND 8"), dbtest.Rows(t, partitioned+"SELECT SUM(id) FROM items"))

	bound := func(n int64) vector.Value {
		return vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(n)}
	}
	splits, err := jdbc.Source(s.URL, "items", login).Splits(t.Context(), connector.Scan{Parallelism: 2, Columns: []int{0}, Ranges: func() []connector.Range {
		return []connector.Range{{Column: 0, Min: bound(30_000), Max: bound(30_001)}}
	}})
	require.NoError(t, err)
	require.Len(t, splits, 2)
	var ids []int64
	for _, split := range splits {
		reader, err := split.Open(newTask(t))
		require.NoError(t, err)
		ids = append(ids, readIDs(t, reader, items)...)
		require.NoError(t, reader.Close())
	}
	assert.Equal(t, []int64{30_000, 30_001}, ids, "the server filters")
}

func newTask(t *testing.T) *connector.Task {
	return flowtest.NewTask(t, flowtest.NewJob(t, 64<<20, 100), 0, 1)
}

// readIDs reads the first column, until the end or until it has enough.
func readIDs(t *testing.T, reader connector.Reader, enough int) (ids []int64) {
	for len(ids) < enough {
		batch, err := reader.Read()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
		ids = append(ids, vector.Values[int64](batch.Columns[0])[:batch.Len]...)
	}
	return ids
}

func testLookups(t *testing.T, s *dbtest.Server) {
	s.Run(t, "CREATE TABLE tags (tag VARCHAR(10), n INT, note VARCHAR(10)); INSERT INTO tags VALUES ('a', 1, 'x'), ('a', 1, 'y'), ('A', 1, 'upper'), ('q\"''', 2, NULL)")
	for _, cache := range []string{"'lookup.cache' = 'NONE'", "'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '2'"} {
		rows := dbtest.Rows(t, dbtest.Streaming+"CREATE TABLE tags (tag STRING, n INT, note STRING)"+s.With("tags", cache)+
			`SELECT k.tag, k.n, t.note FROM (SELECT *, PROCTIME() AS p FROM (VALUES (CAST('a' AS STRING), 1), ('a', 1), ('a', 2), ('q"''', 2)) AS v(tag, n)) k
			JOIN tags FOR SYSTEM_TIME AS OF k.p AS t ON t.tag = k.tag AND t.n = k.n`)
		assert.Equal(t, []string{"a|1|x", "a|1|x", "a|1|y", "a|1|y", `q"'|2|NULL`}, rows)
	}
	rows := dbtest.Rows(t, dbtest.Streaming+sequence(5000)+"CREATE TABLE items (id BIGINT, shelf INT)"+s.With("items")+
		"SELECT n FROM (SELECT *, PROCTIME() AS p FROM numbers) k JOIN items FOR SYSTEM_TIME AS OF k.p AS i ON i.id = k.n WHERE i.shelf = 3")
	assert.Len(t, rows, 500)
}

func testUpserts(t *testing.T, s *dbtest.Server) {
	s.Run(t, "CREATE TABLE counts (n BIGINT, k BIGINT, label VARCHAR(10), PRIMARY KEY (label, k))")
	const query = "SELECT COUNT(*) AS n, MOD(n, 700) AS k, 'x' AS label FROM numbers GROUP BY MOD(n, 700) HAVING COUNT(*) <> 8"
	want := dbtest.Rows(t, sequence(5000)+query)
	require.Len(t, want, 600)
	for _, option := range []string{"'sink.buffer-flush.max-rows' = '300'", "'sink.delivery-guarantee' = 'exactly-once'"} {
		s.Run(t, "DELETE FROM counts; INSERT INTO counts VALUES (0, 1, 'x'), (0, 699, 'x')")
		dbtest.Rows(t, dbtest.Streaming+sequence(5000)+"CREATE TABLE counts (n BIGINT, k BIGINT, label STRING, PRIMARY KEY (k, label) NOT ENFORCED)"+
			s.With("counts", option)+"INSERT INTO counts "+query, engine.BatchSize(64))
		assert.Equal(t, want, sorted(s.Run(t, "SELECT * FROM counts")), option)
	}
}

func testBadInput(t *testing.T, s *dbtest.Server) {
	s.Run(t, "CREATE TABLE short (id INT PRIMARY KEY, word VARCHAR(3))")
	const read = "SELECT * FROM t"
	dbtest.Fails(t, strings.Replace("CREATE TABLE t (id BIGINT)"+s.With("items")+read, " pass", " wrong", 1), "connecting to")
	dbtest.Fails(t, "CREATE TABLE t (id BIGINT)"+s.With("no'ne")+read, "the table no'ne does not exist")
	dbtest.Fails(t, "CREATE TABLE t (colour BIGINT)"+s.With("items")+read, "colour")
	dbtest.Fails(t, "CREATE TABLE t (id BIGINT, name INT)"+s.With("items")+"SELECT id FROM t", "the column name of")
	dbtest.Fails(t, "CREATE TABLE t (id TINYINT)"+s.With("items")+read, "column id")
	dbtest.Fails(t, "CREATE TABLE t (shelf INT NOT NULL)"+s.With("items")+read, "holds a NULL")
	dbtest.Fails(t, "CREATE TABLE t (word STRING)"+s.With("short")+"INSERT INTO t VALUES ('a')", "the column id of")
	dbtest.Fails(t, "CREATE TABLE t (id INT, word STRING PRIMARY KEY NOT ENFORCED)"+s.With("short")+"INSERT INTO t VALUES (1, 'a')", "unique index on exactly (word)")
	dbtest.Fails(t, "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, word STRING)"+s.With("short")+"INSERT INTO t VALUES (1, 'long')", "too long")
	dbtest.Fails(t, sequence(1500)+"CREATE TABLE t (id BIGINT, word STRING)"+s.With("short", "'sink.delivery-guarantee' = 'exactly-once', 'sink.buffer-flush.max-rows' = '100'")+
		"INSERT INTO t SELECT n, CAST(n AS STRING) FROM numbers", "too long")
	assert.Equal(t, []string{"0"}, s.Run(t, "SELECT COUNT(*) FROM short"), "a failed job leaves nothing")
}

func testRights(t *testing.T, s *dbtest.Server) {
	s.Run(t, `CREATE USER bo PASSWORD '`+dbtest.Password+`'; CREATE TABLE guarded (n int, tags text[]); CREATE VIEW shown AS SELECT * FROM guarded;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON guarded USING (n < 10); GRANT INSERT ON guarded, shown TO bo`)
	declare := func(name, columns string) string {
		return "CREATE TABLE t (" + columns + ")" + strings.Replace(s.With(name), "'"+dbtest.User+"'", "'bo'", 1)
	}
	for _, name := range []string{"guarded", "shown"} {
		dbtest.Rows(t, declare(name, "n INT, tags ARRAY<STRING>")+"INSERT INTO t VALUES (1, ARRAY['a,b'])")
	}
	assert.Equal(t, []string{`1|{"a,b"}`, `1|{"a,b"}`}, s.Run(t, "SELECT * FROM guarded"))
	dbtest.Fails(t, declare("guarded", "n INT")+"INSERT INTO t VALUES (10)", "row-level security policy")
	dbtest.Fails(t, sequence(1)+declare("items", "id BIGINT")+"INSERT INTO t SELECT n FROM numbers WHERE n < 0", "grant INSERT")
}

func testRecords(t *testing.T, s *dbtest.Server, url string) {
	type order struct {
		OrderID int
		Note    *string
	}
	s.Run(t, "CREATE TABLE orders (note TEXT, order_id INT PRIMARY KEY)")
	note := "tab\t\\N \"é\"\n"
	orders, env := []order{{1, &note}, {2, nil}}, engine.NewEnv()
	for _, key := range [][]string{nil, {"OrderID"}} {
		dataset.FromSlice(env, orders).Write(jdbc.Sink(url+s.Certificate, "orders", login, jdbc.Key(key...)))
		_, err := env.Execute(t.Context())
		require.NoError(t, err)
		got, err := dataset.Read[order](env, jdbc.Source(url+s.Certificate, "orders", login, jdbc.Partitions("order_id", 2, 1, 2))).Collect(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, orders, got)
	}
	stranger, _ := servertest.Certificate(t)
	_, err := jdbc.Source(url+stranger, "orders", login).Schema()
	require.ErrorContains(t, err, "x509")
}

func testOutage(t *testing.T, s *dbtest.Server) {
	splits, err := jdbc.Source(s.URL, "items", login).Splits(t.Context(), connector.Scan{Columns: []int{0, 1}, Streaming: true, Checkpointed: true})
	require.NoError(t, err)
	var reports atomic.Int32
	task := newTask(t)
	task.Report = func(string) { reports.Add(1) }
	first, err := splits[0].Open(task)
	require.NoError(t, err)
	ids := readIDs(t, first, 1000)
	position := first.(connector.Positioned).AppendPosition(nil)
	require.NoError(t, first.Close())
	second, err := splits[0].(connector.Resumable).Resume(task, position)
	require.NoError(t, err)
	ids = append(ids, readIDs(t, second, 1000)...)

	s.Run(t, "CREATE TABLE pairs (k BIGINT PRIMARY KEY, v BIGINT)")
	w := newPairs(t, s, task, connector.Write{}, jdbc.Key("k"))
	w.write(1, 1)
	s.Restart()
	w.write(2, 2)
	require.NoError(t, w.Close())
	assert.Equal(t, []string{"1|1", "2|2"}, s.Run(t, "SELECT * FROM pairs ORDER BY k"))
	assert.Positive(t, reports.Load())

	ids = append(ids, readIDs(t, second, items)...)
	require.NoError(t, second.Close())
	require.Len(t, ids, items)
	assert.True(t, slices.IsSorted(ids) && len(slices.Compact(ids)) == items)
}
