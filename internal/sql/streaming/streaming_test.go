package streaming_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

const (
	streamingMode = "SET 'execution.runtime-mode' = 'streaming';"
	batchMode     = "SET 'execution.runtime-mode' = 'batch';"
)

// newSession has the tables a and b, whose rows are up to 3 s out of order.
func newSession(t *testing.T, options ...engine.Option) *sqltest.Session {
	s, random := sqltest.New(t, options...), rand.New(rand.NewPCG(1, 2))
	orNull := func(n int) string { return strings.TrimPrefix(fmt.Sprint(random.IntN(n)), "0") }
	for _, name := range []string{"a", "b"} {
		var rows strings.Builder
		for id := range 60 {
			at := time.Unix(1e9+int64(id+random.IntN(4)), int64(id)*1e6).UTC()
			fmt.Fprintf(&rows, "%d,%s,%s,%s\n", id, orNull(5), orNull(9), at.Format("2006-01-02 15:04:05.000"))
		}
		s.File(name+".csv", rows.String())
		s.Run(fmt.Sprintf(`CREATE TABLE %s (id INT, k INT, v BIGINT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '4' SECOND)
			WITH ('connector' = 'filesystem', 'path' = '$DIR/%[1]s.csv', 'format' = 'csv')`, name))
	}
	return s
}

var windows = strings.NewReplacer(
	"$tumbleA", "TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '10' SECOND)", "$tumbleB", "TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '10' SECOND)",
	"$hop", "HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '12' SECOND)",
	"$session", "SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '4' SECOND)", "$w", "window_start, window_end")

// queries has the operator that each query must be planned with.
var queries = [][2]string{
	{"GroupAggregate", "SELECT k, COUNT(DISTINCT v) FILTER (WHERE id > 9), COUNT(DISTINCT v, id / 9), SUM(12 / (v - 1)) FILTER (WHERE v > 1), AVG(v) FILTER (WHERE id < 3) FROM a GROUP BY k"},
	{"Expand", "SELECT k, v, GROUPING(k), COUNT(DISTINCT id / 5) FROM a GROUP BY ROLLUP (k, v)"},
	{"Join", "SELECT id, v IN (SELECT v FROM b WHERE id > 55), EXISTS (SELECT 1 FROM b WHERE id > 99) FROM a"},
	{"Join", "SELECT id FROM a WHERE v NOT IN (SELECT id FROM b WHERE id < 4)"},
	{"Join", "SELECT id, (SELECT COUNT(*) FROM b WHERE b.k = a.k AND b.v > a.v), 60 / (SELECT COUNT(*) FROM b), (SELECT MAX(v) FROM b WHERE id > 99) FROM a"},
	{"Join", "SELECT id FROM a WHERE v >= ALL (SELECT v FROM b WHERE v IS NOT NULL)"},
	{"Join", "SELECT k, v FROM a EXCEPT ALL SELECT k, v FROM b"},
	{"Join", "SELECT k FROM a INTERSECT ALL SELECT k FROM b"},
	{"GroupAggregate", "SELECT k, v FROM a UNION SELECT k, COUNT(*) FROM b GROUP BY k"},
	{"TopN", "SELECT id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v, id) AS n FROM a) WHERE n BETWEEN 2 AND 4 AND n <> 3"},
	{"TopN", "SELECT id FROM (SELECT *, RANK() OVER (PARTITION BY k ORDER BY v) AS n FROM a) WHERE 3 > n"},
	{"TopN", "SELECT k, SUM(v) FROM a GROUP BY k ORDER BY 2 DESC, k LIMIT 2 OFFSET 1"},
	{"ranks 5 to 13", "SELECT SUM(v) FROM (SELECT v FROM a ORDER BY id DESC LIMIT 9 OFFSET 4)"},
	{"UpdatingOver", "SELECT k, SUM(n) OVER (ORDER BY k) FROM (SELECT k, COUNT(*) n FROM a GROUP BY k)"},
	{"Deduplicate", "SELECT id FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1"},
	{"OverAggregate", "SELECT id, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts), SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) FROM a"},
	{"WindowAggregate HOP", "SELECT $w, k, SUM(v) FROM $hop WHERE v > 2 GROUP BY k, $w HAVING window_end > TIMESTAMP '2001-09-09 01:47:00'"},
	{"in the rows' windows", "SELECT $w, MAX(TIMESTAMPDIFF(SECOND, window_start, ts)) FROM $hop GROUP BY $w"},
	{"GroupAggregate", "SELECT window_end, COUNT(*) FROM $hop GROUP BY window_end"},
	{"WindowAggregate SESSION", "SELECT $w, k, COUNT(*) FROM $session GROUP BY k, $w"},
	{"Sessions", "SELECT id, $w, window_time FROM $session"},
	{"WindowAggregate HOP", "SELECT HOP_END(ts, INTERVAL '5' SECOND, INTERVAL '7' SECOND), COUNT(*) FROM a GROUP BY HOP(ts, INTERVAL '5' SECOND, INTERVAL '7' SECOND), k + 1"},
	{"WindowAggregate TUMBLE", "SELECT $w, COUNT(*) FROM TUMBLE((SELECT ts FROM a UNION ALL SELECT ts FROM b), DESCRIPTOR(ts), INTERVAL '9' SECOND) GROUP BY $w"},
	{"WindowTopN", "SELECT id, window_start FROM $hop QUALIFY ROW_NUMBER() OVER (PARTITION BY $w ORDER BY v DESC, id) <= 2"},
	{"WindowJoin", "SELECT x.id, y.id FROM $tumbleA x LEFT JOIN $tumbleB y ON x.k = y.k AND x.window_start = y.window_start AND x.window_end = y.window_end"},
	{"IntervalJoin", "SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND a.ts < b.ts + INTERVAL '2' SECOND AND b.ts - INTERVAL '3' SECOND <= a.ts"},
	{"IntervalJoin", "SELECT a.id FROM a, b, b c WHERE a.k = b.k AND b.v = c.v AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' SECOND AND c.ts = b.ts"},
}

func TestAChangelogFoldsToTheBatchResult(t *testing.T) {
	s := newSession(t, engine.BatchSize(7))
	for _, q := range queries {
		query := windows.Replace(q[1])
		want := s.Run(batchMode + query)
		assert.NotEmpty(t, want, query)
		assert.ElementsMatch(t, want, s.Run(streamingMode+query), query)
		assert.Contains(t, strings.ReplaceAll(s.Run("EXPLAIN " + query)[0], ": ", " "), q[0], query)
	}
	assert.Empty(t, s.Notices)
}

func TestWindowsFollowTheSessionsZone(t *testing.T) {
	s := sqltest.New(t)
	s.File("t.csv", "1743289200000\n1743371999999\n1743372000000\n")
	const query = `SELECT window_start, COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY window_start, window_end`
	assert.Equal(t, []string{"2025-03-30 00:00:00|2", "2025-03-31 00:00:00|1"}, s.Run(streamingMode+`SET 'table.local-time-zone' = 'Europe/Berlin';
		CREATE TABLE t (ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS FLOOR(ts TO SECOND))
		WITH ('connector' = 'filesystem', 'path' = '$DIR/t.csv', 'format' = 'csv');`+query))
}

func TestFinalRowsKeepTheirOrder(t *testing.T) {
	s := newSession(t)
	const query = "SELECT k FROM a GROUP BY k ORDER BY SUM(v) DESC, k LIMIT 4"
	assert.Equal(t, s.Run(query), s.Run(streamingMode+query))
}

func TestLateRowsAreReportedAndCanBeSeen(t *testing.T) {
	s := sqltest.New(t)
	s.File("t.csv", "1\n12\n3\n")
	s.Run(streamingMode + `CREATE TABLE t (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
		WITH ('connector' = 'filesystem', 'path' = '$DIR/t.csv', 'format' = 'csv')`)
	assert.Equal(t, []string{"3"}, s.Run("SELECT n FROM t WHERE ts <= CURRENT_WATERMARK(ts)"))
	assert.Equal(t, []string{"1", "1"}, s.Run("SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)"))
	assert.True(t, slices.ContainsFunc(s.Notices, func(notice string) bool { return strings.Contains(notice, "late rows dropped: 1") }), s.Notices)
}

func TestAnUnboundedSourceChoosesStreaming(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'fields.n.min' = '1', 'fields.n.max' = '1')")
	assert.Equal(t, []string{"3"}, s.Run("SELECT SUM(n) FROM (SELECT n FROM g LIMIT 3)"))
	s.Fails("SELECT SUM(n) FROM g", "never ends")
	s.Fails(batchMode+"SELECT n FROM g", "the table g is unbounded")
}

func TestWhatAStreamCannotDoIsExplained(t *testing.T) {
	s := newSession(t)
	s.Run(streamingMode + "CREATE TABLE files (k INT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '$DIR/out', 'format' = 'csv')")
	for query, message := range map[string]string{
		"INSERT INTO files SELECT k, COUNT(*) FROM a GROUP BY k":                    "files takes only inserts, and the query's rows are updated by GroupAggregate (line 1:19)",
		"INSERT INTO files SELECT a.k, b.v FROM a LEFT JOIN b ON a.id = b.id":       "updated by Join",
		"SELECT id FROM a ORDER BY v":                                               "ORDER BY must start with a time attribute",
		"SELECT SUM(v) OVER (ORDER BY id ROWS 2 PRECEDING) FROM a":                  "OVER with this frame needs a time attribute, and id is not one",
		"SELECT SUM(v) OVER () FROM a":                                              "OVER needs ORDER BY one column",
		"SELECT 1 FROM a JOIN b USING (id) GROUP BY TUMBLE(a.ts, INTERVAL '1' DAY)": "TUMBLE needs a time attribute",
		"SELECT 1 FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k":            "needs a versioned table",
		"SELECT 1 FROM a JOIN b FOR SYSTEM_TIME AS OF a.pt ON a.k = b.k":            "connector can look rows up",
		"SELECT CURRENT_WATERMARK(pt) FROM a":                                       "takes an event-time attribute",
	} {
		s.Fails(query, message)
	}
}

func TestAScriptThatHasFinishedWritesNothingAgain(t *testing.T) {
	first := newSession(t)
	script := strings.ReplaceAll(`SET 'execution.checkpointing.interval' = '1 h'; SET 'execution.checkpointing.dir' = '$DIR/checkpoints';
		CREATE TABLE files (n INT) WITH ('connector' = 'filesystem', 'path' = '$DIR/out', 'format' = 'csv');
		INSERT INTO files VALUES (1); INSERT INTO files VALUES (2); RESET; SELECT n FROM files ORDER BY n`, "$DIR", first.Dir)
	assert.Equal(t, []string{"1", "2"}, first.Run(script))
	assert.Empty(t, first.Notices)
	again := sqltest.New(t, engine.Parallelism(3))
	assert.Equal(t, []string{"1", "2"}, again.Run(script))
	assert.Len(t, again.Notices, 2)
	assert.Contains(t, again.Notices[1], "finished in an earlier run")
}
