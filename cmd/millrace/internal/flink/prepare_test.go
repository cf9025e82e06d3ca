package flink

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/blackhole"
	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	_ "github.com/millrace/millrace/formats/csv"
)

func forFlink(t *testing.T, script string) *Script {
	t.Helper()
	prepared, err := Prepare(script)
	require.NoError(t, err, script)
	return prepared
}

func TestWhatOnlyMillraceUnderstandsIsNamedWithItsPlace(t *testing.T) {
	const create = "CREATE TABLE t (a INT) WITH ("
	// Each script has a ^ where the extension starts.
	for script, want := range map[string]string{
		"SELECT * FROM (SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM ^'a.csv'))": "no path in place of a table",
		"DESCRIBE ^'a.csv'":                                                          "no path in place of a table",
		"^EXPLAIN ANALYZE SELECT 1":                                                  "EXPLAIN ANALYZE",
		"CREATE VIEW v AS\n  SELECT 'é', ^median(a) FROM t":                          "function MEDIAN",
		"CREATE TABLE t (a INT, b AS a ^ILIKE 'x')":                                  "ILIKE",
		"SELECT ^COUNT(a, b) FROM t":                                                 "one argument",
		"SELECT ^SUM(a) FILTER (WHERE b) OVER (ORDER BY a) FROM t":                   "FILTER with OVER",
		`SELECT t.^"a b" FROM t`:                                                     "write `a b`",
		"SELECT COUNT(*) AS ^count FROM t":                                           "reserves the word COUNT; write `count`",
		"CREATE TABLE t (a ROW<^value INT>)":                                         "reserves the word VALUE",
		"SELECT a AS b FROM t GROUP BY ^b":                                           "group by an alias",
		"SELECT ^NULL":                                                               "CAST(NULL AS type)",
		"SELECT ^SUM(DISTINCT a) OVER (ORDER BY a) FROM (VALUES (1)) AS t(a)":        "only in streaming mode",
		"INSERT INTO t VALUES (1, ^NULL)":                                            "CAST(NULL AS type)",
		"CREATE TABLE ^t WITH ('connector' = 'jdbc')":                                "infers no columns",
		create + "^'connector' = 'redis')":                                           "connector 'redis'",
		create + "^'value.format' = 'arrow')":                                        "format 'arrow'",
		create + "^'path' = 'in/*.csv')":                                             "glob",
		create + "^'s3.endpoint' = 'x')":                                             "cluster's configuration",
		create + "^'sink.delivery-guarantee' = '', 'connector' = 'jdbc')":            "connector 'jdbc' has no option",
		"CREATE TABLE t (^k BYTES METADATA FROM 'key') WITH ('connector' = 'kafka')": "metadata 'key'",
		"SELECT * FROM t /*+ OPTIONS(^'csv.header' = 'true') */":                     "option 'csv.header'",
		"ALTER TABLE t SET (^'scan.watermark.max-ahead' = '1 h')":                    "option 'scan.watermark.max-ahead'",
		"^SET 'table.exec.match.max-partial-matches' = '5'":                          "no setting",
		"^SET 'state.backend.type' = 'pebble'":                                       "state backend 'pebble'",
		"^SET 'execution.checkpointing.dir' = 'checkpoints'":                         "scheme",
	} {
		before, after, _ := strings.Cut(script, "^")
		lines := strings.Split(before, "\n")
		found := forFlink(t, before+after).Extensions
		if assert.Len(t, found, 1, script) {
			assert.ErrorContains(t, found[0], fmt.Sprintf("line %d, column %d: ", len(lines), len([]rune(lines[len(lines)-1]))+1))
			assert.ErrorContains(t, found[0], want)
		}
	}
}

func TestWhatFlinkRunsHasNoExtensions(t *testing.T) {
	assert.Empty(t, forFlink(t, "CREATE VIEW v AS SELECT SUM(DISTINCT a) OVER (ORDER BY a) FROM t; SELECT a AS b, b AS `value` FROM t GROUP BY a, b").Extensions)
	answers, err := filepath.Glob("../../../../table/testdata/cases/*.expected")
	require.NoError(t, err)
	require.NotEmpty(t, answers)
	for _, path := range answers {
		answer, err := os.ReadFile(path)
		require.NoError(t, err)
		script, err := os.ReadFile(strings.TrimSuffix(path, "expected") + "sql")
		require.NoError(t, err)
		if !strings.HasPrefix(string(answer), `{"error"`) {
			assert.Empty(t, forFlink(t, string(script)).Extensions, path)
		}
	}
}

func TestFlinkIsGivenTheModeThatMillraceWouldPick(t *testing.T) {
	const tables = `CREATE TABLE files (a INT) WITH ('connector' = 'filesystem', 'path' = '/only/on/the/cluster', 'format' = 'csv');
		CREATE TABLE endless (a INT) WITH ('connector' = 'datagen');
		CREATE VIEW hidden AS SELECT * FROM endless;
		CREATE TABLE lake (a INT) WITH ('connector' = 'iceberg');`
	for script, want := range map[string]string{
		"SELECT * FROM files":                                                                                       "batch",
		"INSERT INTO files SELECT * FROM files":                                                                     "batch",
		"INSERT INTO files SELECT * FROM hidden":                                                                    "streaming",
		"SELECT * FROM endless /*+ OPTIONS('number-of-rows' = '1') */":                                              "batch",
		"SET 'execution.checkpointing.interval' = '1 s'; SELECT * FROM files":                                       "streaming",
		"SET 'execution.runtime-mode' = 'STREAMING'; SELECT 1":                                                      "streaming",
		"SET 'execution.runtime-mode' = 'streaming'; RESET; SELECT 1":                                               "batch",
		"SET 'execution.runtime-mode' = 'batch'; SELECT * FROM lake":                                                "batch",
		"CREATE TABLE c WITH ('connector' = 'filesystem', 'path' = '/c', 'format' = 'csv') AS TABLE files; TABLE c": "batch",
		"SET 'only.flinks' = 'key'; SELECT * FROM files":                                                            "batch",
		"SELECT * FROM lake": "streaming, guessed",
	} {
		statements := forFlink(t, tables+script).Statements
		last, got := statements[len(statements)-1], "batch"
		if last.Streaming {
			got = "streaming"
		}
		if last.Guessed != nil {
			got += ", guessed"
		}
		assert.Equal(t, want, got, script)
	}
}

func TestFlinksStatementsKeepTheirPlacesAndSettings(t *testing.T) {
	script := forFlink(t, "\uFEFFSET 'a' = 'é'; USE d;\n-- note\n  BEGIN STATEMENT SET;\n INSERT INTO t VALUES (';'); END;\nRESET 'a'; SET b.password=pw; SHOW TABLES")
	var got []string
	for _, s := range script.Statements {
		got = append(got, fmt.Sprint(s.Line, ":", s.Column, " ", s.Settings, " ", s.SQL))
	}
	assert.Equal(t, []string{
		"1:16 map[a:é] USE d",
		"3:3 map[a:é] EXECUTE STATEMENT SET BEGIN\n INSERT INTO t VALUES (';'); END",
		"5:31 map[b.password:pw] SHOW TABLES",
	}, got)
	assert.Equal(t, map[string]string{"pw": "******"}, script.Secrets)

	for script, want := range map[string]string{"SELECT ?": "? mark", "SELECT '\xff'": "UTF-8", "SELECT FROM": "line 1, column 8"} {
		_, err := Prepare(script)
		assert.ErrorContains(t, err, want)
	}
}
