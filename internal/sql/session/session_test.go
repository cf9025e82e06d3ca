package session_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/millrace/millrace/connectors/blackhole"
	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func csvAt(name string) string {
	return " WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$DIR/" + name + "')"
}

func numbers(n int) string {
	return fmt.Sprintf(`CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen',
		'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '%d');`, n)
}

func TestTemporaryObjectsHidePermanentOnes(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE VIEW v AS SELECT 1 AS a; CREATE TEMPORARY VIEW v (b) AS SELECT 2; CREATE VIEW IF NOT EXISTS v AS SELECT 3")
	assert.Equal(t, []string{"2", "v"}, s.Run("SELECT b FROM default_catalog.default_database.v; SHOW VIEWS"))
	s.Fails("DROP VIEW v", "write DROP TEMPORARY VIEW")
	assert.Equal(t, []string{"1"}, s.Run("DROP TEMPORARY VIEW v; SELECT a FROM v"))
	s.Fails("CREATE TEMPORARY VIEW v AS SELECT * FROM v; SELECT * FROM v", "reads itself")
}

func TestAViewKeepsTheDatabaseItWasWrittenIn(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE VIEW a AS SELECT 1; CREATE DATABASE d; CREATE VIEW d.b AS SELECT * FROM a; USE d; CREATE VIEW a AS SELECT 2")
	assert.Equal(t, []string{"1", "2", "d", "d", "default_database", "b"},
		s.Run("SELECT * FROM b; SELECT * FROM a; SHOW CURRENT DATABASE; SHOW DATABASES; SHOW TABLES NOT ILIKE 'A%'"))
	s.Fails("DROP DATABASE d CASCADE", "is the current one")
	s.Fails("USE CATALOG default_catalog; DROP DATABASE d", "is not empty")
	assert.Equal(t, []string{"default_database"}, s.Run("DROP DATABASE d CASCADE; SHOW DATABASES"))
}

const everyClause = `CREATE TABLE t (
	id INT COMMENT 'it''s the key', next AS id + 1, ts TIMESTAMP(3), size INT METADATA FROM 'file.size' VIRTUAL, k STRING,
	WATERMARK FOR ts AS ts - INTERVAL '5' SECOND, PRIMARY KEY (id) NOT ENFORCED) COMMENT 'all' PARTITIONED BY (k)`

func TestDescribeAndShowCreateCoverEveryClause(t *testing.T) {
	s := sqltest.New(t)
	described := []string{
		"id|INT|false|PRI(id)|NULL|NULL|it's the key",
		"next|INT|false|NULL|AS id + 1|NULL|NULL",
		"ts|TIMESTAMP(3)|true|NULL|NULL|ts - INTERVAL '5' SECOND|NULL",
		"size|INT|true|NULL|METADATA FROM 'file.size' VIRTUAL|NULL|NULL",
		"k|STRING|true|NULL|NULL|NULL|NULL",
	}
	assert.Equal(t, described, s.Run(everyClause+csvAt("t")+"; DESCRIBE t"))
	assert.Equal(t, described[4:], s.Run("SHOW COLUMNS FROM t LIKE '_'"))
	created := s.Run("SHOW CREATE TABLE t")
	assert.Equal(t, created, s.Run("DROP TABLE t;"+created[0]+"; SHOW CREATE TABLE t"))
	assert.Equal(t, described, s.Run("DESCRIBE t"))
	created = s.Run("CREATE VIEW v (x) AS SELECT id FROM t; SHOW CREATE VIEW v")
	assert.Equal(t, []string{"x|INT|false|NULL|NULL|NULL"}, s.Run("DROP VIEW v;"+created[0]+"; DESCRIBE v"))
}

func TestLikeMergesByItsOptions(t *testing.T) {
	s := sqltest.New(t)
	s.File("t/k=a/f", "1,2024-01-01 00:00:00\n")
	s.File("u/f", "2,2024-01-01 00:00:00,b\n")
	s.Run(everyClause + csvAt("t"))
	assert.Equal(t, []string{"1|10|a|22"}, s.Run("CREATE TABLE a (next AS id * 10) LIKE t (OVERWRITING GENERATED); SELECT id, next, k, size FROM a"))
	assert.Equal(t, []string{"2|b"}, s.Run("CREATE TABLE b WITH ('path' = '$DIR/u') LIKE t (EXCLUDING ALL, OVERWRITING OPTIONS); SELECT id, k FROM b"))
	assert.Len(t, s.Run("DESCRIBE b"), 3)
	s.Fails("CREATE TABLE c (next AS 1) LIKE t", "both tables have a column next")
	s.Fails("CREATE TABLE c (WATERMARK FOR ts AS ts) LIKE t", "both tables have a watermark")
	s.Fails("CREATE TABLE c WITH ('path' = 'x') LIKE t (INCLUDING OPTIONS)", "the option 'path'")
}

func TestInsertFillsCastsAndChecksColumns(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE TABLE t (a BIGINT NOT NULL, twice AS a * 2, b DECIMAL(4, 1), k INT) PARTITIONED BY (k)" + csvAt("t"))
	s.Run("INSERT INTO t (k, a) VALUES (1, 10); INSERT INTO t PARTITION (k = '2') VALUES (?, 3)", table.Arg(20))
	const withNull = "INSERT INTO t VALUES (30, 1.25, 3), (NULL, 1, 3)"
	s.Fails(withNull, "the column a of table t is NOT NULL")
	s.Run("SET 'table.exec.sink.not-null-enforcer' = 'DROP';" + withNull)
	assert.Equal(t, []string{"10|20|NULL|1", "20|40|3.0|2", "30|60|1.3|3"}, s.Run("SELECT * FROM t ORDER BY a"))
}

func TestAStatementSetIsOneJob(t *testing.T) {
	s := sqltest.New(t)
	s.Run(numbers(3) + "CREATE TABLE a (n BIGINT)" + csvAt("a") + "; CREATE TABLE b (n BIGINT)" + csvAt("b"))
	const set = "EXECUTE STATEMENT SET BEGIN INSERT INTO a SELECT n FROM numbers; INSERT INTO b SELECT 6 / (n - %d) FROM numbers; END"
	s.Fails(fmt.Sprintf(set, 3), "by zero")
	assert.NoDirExists(t, s.Dir+"/a")
	assert.Equal(t, []string{"6", "11"}, s.Run(fmt.Sprintf(set, 0)+"; SELECT SUM(n) FROM a; SELECT SUM(n) FROM b"))
}

func TestCreateTableAsRegistersOnlyOnSuccess(t *testing.T) {
	s := sqltest.New(t)
	s.Fails(numbers(2)+"CREATE TABLE t"+csvAt("t")+" AS SELECT 1 / (n - 1) AS x FROM numbers", "by zero")
	s.Fails("REPLACE TABLE t"+csvAt("t")+" AS SELECT 1", "no table t to replace")
	assert.Contains(t, s.Run("EXPLAIN CREATE TABLE t" + csvAt("t") + " AS SELECT 1")[0], "Sink")
	assert.Equal(t, []string{"numbers"}, s.Run("SHOW TABLES"))
	assert.Equal(t, []string{"NULL|7|1.0", "NULL|7|2.0"},
		s.Run("CREATE TABLE t (n DECIMAL(20, 1), extra INT)"+csvAt("t")+" AS SELECT 7 AS m, n FROM numbers; SELECT * FROM t ORDER BY n"))
	assert.Equal(t, []string{"2|1"}, s.Run("CREATE OR REPLACE TABLE t (b, a)"+csvAt("u")+" AS SELECT 1 AS a, 2 AS b; SELECT * FROM t"))
}

func TestExplainRunsOnlyWithAnalyze(t *testing.T) {
	s := sqltest.New(t)
	s.Run(numbers(5) + "CREATE TABLE t (n BIGINT)" + csvAt("t"))
	assert.Contains(t, s.Run("SET 'parallelism.default' = '3'; EXPLAIN INSERT INTO t SELECT * FROM numbers")[0], "parallelism 3")
	assert.Contains(t, s.Run("RESET; EXPLAIN JSON_EXECUTION_PLAN SELECT * FROM numbers")[0], `"parallelism": 2`)
	assert.NoDirExists(t, s.Dir+"/t")
	assert.Contains(t, s.Run("EXPLAIN ANALYZE INSERT INTO t SELECT * FROM numbers")[0], "rows in 5")
	assert.Equal(t, []string{"5"}, s.Run("SELECT COUNT(*) FROM t"))
}

func TestSettings(t *testing.T) {
	s := sqltest.New(t)
	const idle = "SET 'table.exec.mini-batch.size' = '7';"
	assert.Equal(t, []string{"table.exec.mini-batch.size|7"}, s.Run(idle+idle+"SET"))
	assert.Equal(t, []string{"the setting 'table.exec.mini-batch.size' has no effect in Millrace"}, s.Notices)
	s.Run("SET 'taskmanager.numberOfTaskSlots' = '2'; SET 'table.exec.state.ttl' = '1 h'; SET 'table.exec.mini-batch.enabled' = 'true'")
	assert.Equal(t, []string{"the settings 'taskmanager.numberOfTaskSlots', 'table.exec.mini-batch.enabled' have no effect in Millrace"}, s.Notices[1:])
	const sorted = "SELECT * FROM (VALUES (1), (2)) AS t(n) ORDER BY n"
	s.Fails("SET 'execution.checkpointing.interval' = '1 s';"+sorted, "in streaming mode")
	s.Fails("RESET; SET 'execution.runtime-mode' = 'STREAMING'; SHOW TABLES;"+sorted, "in streaming mode")
	assert.Equal(t, []string{"1970-01-01 01:00:00"}, s.Run(`SET 'execution.runtime-mode' = 'batch'; SET 'table.local-time-zone' = 'GMT+01:00';
		SELECT CAST(CAST(? AS TIMESTAMP(0)) AS STRING)`, table.Arg(time.Unix(0, 0))))
	s.Fails(numbers(1)+"SET 'pipeline.name' = 'nightly'; SELECT 1 / (n - 1) FROM numbers", `job "nightly"`)
}

func TestMistakesAreNamed(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE TABLE t (a INT NOT NULL, b INT)" + csvAt("t") + "; CREATE VIEW v AS SELECT 1; CREATE TABLE hole (a INT) WITH ('connector' = 'blackhole')")
	for script, message := range map[string]string{
		"SET 'paralelism.default' = '1'":                         "did you mean 'parallelism.default'?",
		"SET 'parallelism.default' = '0'":                        "from 1 to 4096",
		"SET 'table.local-time-zone' = 'Mars/Base'":              "no time zone",
		"RESET 'nothing'":                                        "'nothing' is not supported",
		"SELECT ?":                                               "number of ? marks is 1",
		"SELECT * FROM other.default_database.t":                 "no catalog other",
		"DESCRIBE hol":                                           "did you mean hole?",
		"DROP TABLE v":                                           "is a view, not a table",
		"CREATE TABLE t (a INT)":                                 "already exists",
		"CREATE TABLE nowhere.u (a INT)":                         "no database nowhere",
		"CREATE TABLE u (a INT, a INT)":                          "declared twice",
		"CREATE TABLE u (a INT, b AS c)":                         "line 1, column 29",
		"CREATE TABLE u (a INT PRIMARY KEY)":                     "NOT ENFORCED",
		"CREATE TABLE u (a INT) PARTITIONED BY (b)":              "no physical column b",
		"CREATE TABLE u (a INT, WATERMARK FOR a AS a)":           "must be a TIMESTAMP",
		"CREATE VIEW w (a, b) AS SELECT 1":                       "names 2 columns",
		"INSERT INTO v VALUES (1)":                               "is a view",
		"INSERT INTO t VALUES (1)":                               "must have 2",
		"INSERT INTO t (b) VALUES (1)":                           "a is NOT NULL, and gets no value",
		"INSERT INTO t VALUES (1, TRUE)":                         "column b",
		"INSERT INTO t PARTITION (a = 1) VALUES (1)":             "not partitioned by a",
		"INSERT OVERWRITE hole VALUES (1)":                       "does not support INSERT OVERWRITE",
		"INSERT INTO hole SELECT 1 / a FROM (VALUES 0) z(a)":     "by zero",
		"SELECT * FROM hole":                                     "cannot be read",
		"SELECT * FROM t /*+ OPTIONS('csv.nul-literal' = '') */": "did you mean 'csv.null-literal'?",
		"SELECT * FROM t /*+ OPTIONS('connector' = 'print') */":  `import _ "github.com/millrace/millrace/connectors/print"`,
		"SELECT * FROM t /*+ OPTIONS('format' = 'orc') */":       "'orc' is not supported",
		"SELECT * FROM 'x.parquet'":                              `import _ "github.com/millrace/millrace/formats/parquet"`,
	} {
		s.Fails(script, message)
	}
}

func TestSortedRowsStreamInOrder(t *testing.T) {
	for _, batchSize := range []int{7, 2048} {
		rows := sqltest.New(t, engine.BatchSize(batchSize), engine.Memory(4<<20)).Run(numbers(40_000) + "SELECT n FROM numbers ORDER BY n DESC")
		require.Len(t, rows, 40_000)
		for i, row := range rows {
			require.Equal(t, strconv.Itoa(len(rows)-i), row)
		}
	}
}

func TestLeavingOrCancellingAQueryStopsItsJob(t *testing.T) {
	s := sqltest.New(t)
	s.Run(numbers(1 << 50))
	for result, err := range s.Script(t.Context(), "SELECT * FROM numbers") {
		require.NoError(t, err)
		assert.Equal(t, []table.Column{{Name: "n", Type: "BIGINT", Nullable: true}}, result.Columns())
		batches := 0
		for _, err := range result.Batches(t.Context()) {
			require.NoError(t, err)
			if batches++; batches == 5 {
				assert.Positive(t, s.RowsRead())
				break
			}
		}
		assert.Zero(t, s.RowsRead())
		assert.Nil(t, result.Job())
		assert.Panics(t, func() {
			for _, err := range result.Batches(t.Context()) {
				panic(fmt.Sprint("in the loop: ", err))
			}
		})

		ctx, cancel := context.WithCancel(t.Context())
		for _, err = range result.Batches(ctx) {
			cancel()
		}
		cancel()
		require.ErrorIs(t, err, context.Canceled)
	}
}

func TestStatementsMayRunConcurrently(t *testing.T) {
	s := sqltest.New(t)
	s.Run(numbers(100) + "CREATE TABLE t (n BIGINT)" + csvAt("t"))
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			assert.NoError(t, s.Exec(t.Context(), fmt.Sprintf("CREATE VIEW v%d AS SELECT * FROM numbers; INSERT INTO t SELECT * FROM v%[1]d; SELECT * FROM t", i)))
		})
	}
	clients.Wait()
	assert.Equal(t, []string{"800"}, s.Run("SELECT COUNT(*) FROM t"))
	assert.Len(t, s.Run("SHOW VIEWS"), 8)
}
