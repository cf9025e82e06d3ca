package parquet_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flowtest"
)

func peersDir() string {
	cache, _ := os.UserCacheDir()
	return cmp.Or(os.Getenv("MILLRACE_PEERS"), filepath.Join(cache, "millrace-peers"))
}

// duckdb runs a script and returns its lines of output. It skips the test if there is no DuckDB.
func duckdb(t *testing.T, script string) []string {
	program, err := exec.LookPath(cmp.Or(os.Getenv("MILLRACE_DUCKDB"), filepath.Join(peersDir(), "duckdb", "bin", "duckdb")))
	if err != nil {
		t.Skip("no DuckDB; set MILLRACE_DUCKDB")
	}
	command := exec.CommandContext(t.Context(), program, "-init", os.DevNull, "-bail", "-list", "-noheader")
	command.Stdin = strings.NewReader("SET autoinstall_known_extensions=false; SET threads=1; SET enable_geoparquet_conversion=false; SET TimeZone='UTC';\n" + script)
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// assertCopiesMatch copies each file through our reader and writer, and has
// DuckDB compare the copy with the original, row by row.
func assertCopiesMatch(t *testing.T, batchRows int, paths []string, options ...parquet.Option) {
	var script strings.Builder
	var want []string
	job, dir := flowtest.NewJob(t, 0, batchRows), t.TempDir()
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			var out bytes.Buffer
			rewrite(t, job, memFile(data), &out, options...)
			copied := filepath.Join(dir, name)
			require.NoError(t, os.WriteFile(copied, out.Bytes(), 0o600))
			var differing []string
			for _, f := range infer(t, memFile(data)) {
				original := fmt.Sprintf("a.%q", f.Name)
				if f.Name == "geometry" {
					original = "st_aswkb(" + original + ")"
				}
				differing = append(differing, fmt.Sprintf("CASE WHEN bool_or(%s IS DISTINCT FROM b.%q) THEN '%[2]s' END", original, f.Name))
			}
			fmt.Fprintf(&script, "SELECT '%s', (SELECT count(*) FROM '%s') - (SELECT count(*) FROM '%s'), concat_ws(',', %s) FROM '%[2]s' a POSITIONAL JOIN '%[3]s' b;\n",
				name, path, copied, strings.Join(differing, ", "))
			want = append(want, name+"|0|")
		})
	}
	assert.Equal(t, want, duckdb(t, script.String()))
}

// corpus returns the paths of the files from apache/parquet-testing, if they are at hand.
func corpus(t testing.TB) []string {
	paths, err := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("MILLRACE_FORMATS"), "../../../shared/formats"), "parquet", "*.parquet"))
	require.NoError(t, err)
	return paths
}

func TestPublicFilesGiveWhatDuckDBReads(t *testing.T) {
	paths := corpus(t)
	if len(paths) == 0 {
		t.Skip("no Parquet files; set MILLRACE_FORMATS")
	}
	assertCopiesMatch(t, 0, paths)
	assertCopiesMatch(t, 7, paths)
}

const duckTable = `CREATE TABLE t AS SELECT
	i % 3 = 0 AS b, (i % 200 - 100)::TINYINT AS i8, (i - 900)::SMALLINT AS i16, nullif(i % 700, 5)::INT AS i32,
	(hash(i) >> 1)::BIGINT * (1 - 2 * (i % 2)) AS i64, (i % 256)::UTINYINT AS u8, (65535 - i)::USMALLINT AS u16,
	(4294967295 - i * 1000)::UINTEGER AS u32, hash(i) AS u64, (i / 7)::FLOAT AS f32,
	CASE WHEN i % 50 = 0 THEN 'nan'::DOUBLE WHEN i % 9 > 0 THEN i / 3 END AS f64,
	((i - 999) / 10)::DECIMAL(4,1) AS d4, ((i - 999) * 1000.25)::DECIMAL(15,2) AS d15, (i - 999) * 123456789012345678901.5::DECIMAL(25,3) AS d38,
	CASE WHEN i % 11 > 0 THEN repeat('é', i % 20) || i END AS s, 'a rather long prefix ' || i % 5 AS few, encode(i::VARCHAR) AS bytes,
	DATE '1969-01-01' + i::INT AS d, TIME '00:00:00' + to_microseconds(i * 1001) AS tm,
	TIMESTAMP '1969-12-31' + to_microseconds(i * 100000001) AS ts, (TIMESTAMP '2020-01-01' + to_seconds(i))::TIMESTAMP_MS AS ms,
	make_timestamp_ns(i * 1000000007) AS ns, to_timestamp(i) AS tz, md5(i::VARCHAR)::UUID AS id,
	json_object('k', i)::JSON AS j, (['x', 'y'][i % 2 + 1])::ENUM('x', 'y') AS e, NULL::INT AS nothing,
	CASE WHEN i % 7 > 0 THEN [nullif(k, 2) FOR k IN range(i % 5)] END AS l,
	[CASE WHEN k <> 1 THEN {'a': k, 'b': [i::VARCHAR FOR _ IN range(k)]} END FOR k IN range(i % 4)] AS ls,
	CASE WHEN i % 6 > 0 THEN MAP {'k' || i: {'v': nullif(i % 3, 0)}} END AS m,
	CASE WHEN i % 1000 = 0 THEN range(6000) END AS long
FROM range(2500) r(i);
`

func TestDuckDBOutputReadsRight(t *testing.T) {
	script, dir := duckTable, t.TempDir()
	var paths []string
	for i, options := range []string{
		"PARQUET_VERSION v1", "PARQUET_VERSION v2", "PARQUET_VERSION v2, COMPRESSION zstd, ROW_GROUP_SIZE 2048, DICTIONARY_SIZE_LIMIT 1",
		"COMPRESSION gzip", "COMPRESSION lz4_raw", "COMPRESSION uncompressed",
	} {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".parquet")))
		script += fmt.Sprintf("COPY t TO '%s' (%s);\n", paths[i], options)
	}
	duckdb(t, script)
	assertCopiesMatch(t, 0, paths)
	for _, codec := range []parquet.Codec{parquet.Zstd, parquet.Gzip, parquet.Uncompressed} {
		assertCopiesMatch(t, 100, paths[1:2], parquet.Compression(codec), parquet.RowGroupRows(2000))
	}
}

func TestDuckDBFiltersOurFilesByTheirStatistics(t *testing.T) {
	dir := t.TempDir()
	theirs, ours := filepath.Join(dir, "theirs.parquet"), filepath.Join(dir, "ours.parquet")
	duckdb(t, duckTable+fmt.Sprintf("COPY t TO '%s';", theirs))
	data, err := os.ReadFile(theirs)
	require.NoError(t, err)
	var out bytes.Buffer
	rewrite(t, flowtest.NewJob(t, 0, 0), memFile(data), &out, parquet.RowGroupRows(500))
	require.NoError(t, os.WriteFile(ours, out.Bytes(), 0o600))
	counts := func(path string) []string {
		var script string
		for _, filter := range []string{
			"i8 < -90", "i16 = -3", "i32 IS NULL", "u16 > 65000", "u32 > 4294000000", "u64 > 18000000000000000000", "f32 <= 0", "f64 > 1e9",
			"d4 < 0", "d15 > 0", "d38 < 0", "s >= 'éééé'", "s = '20'", "few > 'a rather long prefix 3'", "d < '1970-01-01'", "ts < '1970-01-01'", "b",
		} {
			script += fmt.Sprintf("SELECT count(*) FROM '%s' WHERE %s;\n", path, filter)
		}
		return duckdb(t, "SET disabled_optimizers='"+map[string]string{theirs: "filter_pushdown,statistics_propagation"}[path]+"';\n"+script)
	}
	assert.Equal(t, counts(theirs), counts(ours))
}
