package filesystem_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/datagen"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/arrowipc"
	_ "github.com/millrace/millrace/formats/avro"
	_ "github.com/millrace/millrace/formats/csv"
	_ "github.com/millrace/millrace/formats/json"
	_ "github.com/millrace/millrace/formats/parquet"
	_ "github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

func createTable(columns, options string) string {
	return "DROP TABLE IF EXISTS t; CREATE TABLE t " + columns + " WITH ('connector' = 'filesystem', 'path' = '$DIR/t', " + options + ");"
}

const (
	inCSV     = "'format' = 'csv'"
	sequence  = "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '50000');"
	allSorted = "SELECT * FROM t ORDER BY 1"
)

// entriesBelow returns everything below a folder, hidden or not, in the order of the names.
func entriesBelow(t *testing.T, folder string) (paths []string) {
	require.NoError(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

func TestEveryFormatIsWrittenReadAndInferred(t *testing.T) {
	for _, options := range []string{
		"'format' = 'csv', 'csv.header' = 'true'", "'format' = 'tsv', 'tsv.header' = 'true'", "'format' = 'json'", "'format' = 'arrow'",
		"'format' = 'parquet', 'parquet.compression' = 'ZSTD'", "'format' = 'avro', 'avro.codec' = 'deflate'",
	} {
		s := sqltest.New(t)
		s.Run(createTable("(id BIGINT, note STRING, d DATE)", options) + "INSERT INTO t VALUES (1, 'a,b', DATE '2024-02-29'); INSERT INTO t VALUES (2, 'c', NULL)")
		for _, from := range []string{"t", "'$DIR/t'", "'$DIR/t/part-*'"} {
			assert.Equal(t, []string{"1|a,b|2024-02-29", "2|c|NULL"}, s.Run("SELECT id, note, d FROM "+from+" ORDER BY id"), options)
		}
		assert.Equal(t, []string{"3"}, s.Run(createTable("", options)+"SELECT SUM(id) FROM t"), options)
		s.Fails("INSERT INTO t SELECT * FROM t", "are inferred")
	}
}

func TestDeclaredCSVDetectsNothing(t *testing.T) {
	s := sqltest.New(t)
	s.File("t/f", "a,b\nsep=;,\n Total, x\n")
	assert.Equal(t, []string{" Total| x", "a|b", "sep=;|"}, s.Run(createTable("(a STRING, b STRING)", inCSV)+allSorted))
	s.File("commas", ",\n\n1,\n,\n\n")
	assert.Equal(t, []string{"3"}, s.Run("SELECT COUNT(b) FROM t /*+ OPTIONS('path' = '$DIR/commas') */"))
	s.Fails(createTable("(a INT, b STRING)", inCSV)+allSorted, "'csv.header'")
	assert.Equal(t, []string{" Total, x", "a,b", "sep=;,"}, s.Run(createTable("(line STRING)", "'format' = 'raw'")+allSorted))
}

func TestMalformedRecordsAreReported(t *testing.T) {
	s := sqltest.New(t)
	s.File("t/f", "1\t2\n2\tx\n3\n4\t5\t6\n")
	const tabs = inCSV + `, 'csv.field-delimiter' = '\t'`
	s.Fails(createTable("(a INT, b INT)", tabs)+allSorted, "line 2, column b")
	assert.Equal(t, []string{"1|2", "2|NULL", "3|NULL"}, s.Run(createTable("(a INT, b INT)", tabs+", 'csv.ignore-parse-errors' = 'true'")+allSorted))
	assert.Equal(t, []string{"table t: malformed records skipped or read with NULLs: 3"}, s.Notices)
}

func TestMetadataAndPatternsChooseFiles(t *testing.T) {
	s := sqltest.New(t)
	s.File("t/a=9/100%.csv", "1\n")
	s.File("t/two.csv", "22\n")
	s.File("t/notes.txt", "text\n")
	s.Run(createTable("(name STRING METADATA FROM 'file.name', a INT, `file.path` STRING METADATA, size INT METADATA FROM 'file.size')", inCSV+`, 'source.path.regex-pattern' = '.*\.csv'`))
	assert.Equal(t, []string{"100%.csv|1|" + s.Dir + "/t/a=9/100%.csv|2", "two.csv|22|" + s.Dir + "/t/two.csv|3"}, s.Run(allSorted))
	assert.Equal(t, []string{"22"}, s.Run("SELECT a FROM t WHERE size > 2"))
	s.Fails("INSERT INTO t (a) VALUES (1)", "declare it VIRTUAL")
	s.Fails(createTable("(a INT, b INT METADATA FROM 'file.sise')", inCSV)+allSorted, "did you mean 'file.size'?")
	s.Fails("SELECT * FROM '$DIR/t/notes.txt'", "name it with the option 'format'")
	s.Fails("SELECT * FROM 'hdfs://host/a.csv'", "only local files")
	s.Fails("SELECT * FROM 's3://bucket/a.csv'", `import _ "github.com/millrace/millrace/connectors/s3"`)
}

func TestOverwriteReplacesOnlyThePartitionsWritten(t *testing.T) {
	s := sqltest.New(t)
	s.Run(createTable("(a INT, k STRING) PARTITIONED BY (k)", inCSV+", 'sink.partition-commit.policy.kind' = 'success-file'"))
	s.Run("INSERT INTO t VALUES (1, 'x/y'), (2, 'b'), (3, NULL), (4, 'd'); INSERT OVERWRITE t VALUES (5, 'b'), (6, 'e')")
	s.Run("INSERT OVERWRITE t PARTITION (k = 'd') SELECT a FROM t WHERE a > 100")
	assert.Equal(t, []string{"1|x/y", "3|NULL", "5|b", "6|e"}, s.Run(allSorted))
	assert.FileExists(t, s.Dir+"/t/k=__DEFAULT_PARTITION__/_SUCCESS")
}

func TestOverwriteMayReadItsOwnTableOrEmptyIt(t *testing.T) {
	s := sqltest.New(t)
	s.File("t/old", "1\n")
	assert.Equal(t, []string{"2"}, s.Run(createTable("(a INT)", inCSV)+"INSERT OVERWRITE t SELECT a + 1 FROM t;"+allSorted))
	assert.Empty(t, s.Run("INSERT OVERWRITE t SELECT a FROM t WHERE a < 0;"+allSorted))
	assert.Empty(t, entriesBelow(t, s.Dir+"/t"))
	s.File("t/photos/cat", "")
	s.Fails("INSERT OVERWRITE t VALUES (1)", "it holds the folder photos")
	s.Fails("INSERT INTO t /*+ OPTIONS('path' = 'file://$DIR/t/photos/cat') */ VALUES (1)", "must be a folder")
}

func TestAFailedJobLeavesTheTableAsItWas(t *testing.T) {
	for _, partitions := range []string{"", " PARTITIONED BY (k)"} {
		s := sqltest.New(t, engine.Memory(4<<20))
		s.Run(sequence + createTable("(a INT, k INT)"+partitions, inCSV) + "INSERT INTO t VALUES (1, 1)")
		before := entriesBelow(t, s.Dir)
		s.Fails("INSERT OVERWRITE t SELECT 1 / (n - 50000), n / 20000 FROM numbers", "by zero")
		assert.Equal(t, before, entriesBelow(t, s.Dir))
	}
}

func TestSortedRowsAreWrittenInParallelAndInOrder(t *testing.T) {
	s := sqltest.New(t, engine.Parallelism(3))
	s.Run(sequence + createTable("(n BIGINT NOT NULL)", inCSV) + "INSERT INTO t SELECT n FROM numbers ORDER BY n DESC")
	parts := entriesBelow(t, s.Dir+"/t")
	assert.Len(t, parts, 3)
	var got, want strings.Builder
	for _, part := range parts {
		content, err := os.ReadFile(part)
		require.NoError(t, err)
		got.Write(content)
	}
	for n := 50000; n > 0; n-- {
		fmt.Fprintln(&want, n)
	}
	assert.Zero(t, strings.Compare(want.String(), got.String()))
}
