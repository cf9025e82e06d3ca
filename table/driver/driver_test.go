package driver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/millrace/millrace/connectors/blackhole"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/table/driver"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, name string) *sql.DB {
	db, err := sql.Open("millrace", name)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

var errUnlucky = errors.New("unlucky")

// numbers returns a database whose view of that name counts to end.
func numbers(t *testing.T, end int64, options ...engine.Option) *sql.DB {
	jobs := engine.NewEnv(append(options, engine.Memory(4<<20), engine.Parallelism(2))...)
	env := table.NewEnv(jobs)
	require.NoError(t, env.CreateView("numbers", table.FromDataSet(env, dataset.Range(jobs, 0, end)).As("n")))
	require.NoError(t, env.CreateFunction("fail", table.TryFunc1(func(int64) (int64, error) { return 0, errUnlucky })))
	db := sql.OpenDB(driver.NewConnector(env))
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func query(ctx context.Context, t *testing.T, db *sql.DB, script string, args ...any) *sql.Rows {
	rows, err := db.QueryContext(ctx, script, args...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rows.Close()) })
	return rows
}

func integers(t *testing.T, rows *sql.Rows) (all []int) {
	for rows.Next() {
		var n int
		require.NoError(t, rows.Scan(&n))
		all = append(all, n)
	}
	return all
}

func TestConnectionsOfOneDBShareACatalog(t *testing.T) {
	db := open(t, "parallelism=2&memory=8MiB&spill="+url.QueryEscape(t.TempDir()))
	db.SetMaxIdleConns(0)
	_, err := db.ExecContext(t.Context(), "CREATE TABLE sink (n INT) WITH ('connector' = 'blackhole')")
	require.NoError(t, err)
	result, err := db.ExecContext(t.Context(), "INSERT INTO sink VALUES 1, 2; SELECT 1; INSERT INTO sink VALUES 3")
	require.NoError(t, err)
	written, err := result.RowsAffected()
	require.NoError(t, err)
	assert.EqualValues(t, 3, written)
	_, err = open(t, "").ExecContext(t.Context(), "INSERT INTO sink VALUES 1")
	assert.ErrorContains(t, err, "sink")
}

func TestBadOptionsAreNamed(t *testing.T) {
	for name, want := range map[string]string{
		"threads=2": `no option "threads"`, "parallelism=many": `"many"`, "parallelism=-1": "parallelism is -1",
		"memory=lots": "lots", "spill=no-such-folder": "no-such-folder", "memory=1GiB&memory=2GiB": "more than once", "%": "escape",
	} {
		_, err := sql.Open("millrace", name)
		assert.ErrorContains(t, err, want)
	}
}

func TestArgumentsAreValues(t *testing.T) {
	statement, err := open(t, "").PrepareContext(t.Context(), "SELECT ?")
	require.NoError(t, err)
	defer statement.Close()
	at := time.Date(1969, 12, 31, 23, 59, 58, 123456789, time.UTC)
	for _, c := range [][2]any{
		{"it's; -- a ?", "it's; -- a ?"}, {7, int64(7)}, {1.5, 1.5}, {true, true}, {[]byte{0, 1}, []byte{0, 1}}, {at, at}, {nil, nil},
		{sql.NullString{String: "x", Valid: true}, "x"}, {vector.Dec{Unscaled: vector.Widen(-1250), Scale: 2}, "-12.50"},
		{[]int{1, 2}, "[1,2]"}, {table.Arg(int8(3)), int64(3)}, {time.Second, int64(1e9)}, {uint64(math.MaxUint64), "18446744073709551615"},
	} {
		var got any
		require.NoError(t, statement.QueryRowContext(t.Context(), c[0]).Scan(&got), c[0])
		assert.Equal(t, c[1], got)
	}
	for want, args := range map[string][]any{"number of ? marks": {1, 2}, `named argument "n"`: {sql.Named("n", 1)}, "chan int": {make(chan int)}} {
		_, err := statement.ExecContext(t.Context(), args...)
		assert.ErrorContains(t, err, want)
	}
}

func TestColumnsDescribeTheirTypes(t *testing.T) {
	rows := query(t.Context(), t, open(t, ""), `SELECT 1 AS n, CAST(NULL AS VARCHAR(5)) AS v, 12.50 AS d, DATE '1960-01-02' AS born,
		TIME '01:02:03' AS clock, MAP['k', ROW(1.5e0, 'a"')] AS m`)
	columns, err := rows.ColumnTypes()
	require.NoError(t, err)
	var described []string
	var values []any
	for _, c := range columns {
		nullable, _ := c.Nullable()
		length, _ := c.Length()
		precision, scale, _ := c.DecimalSize()
		described = append(described, fmt.Sprint(c.Name(), " ", c.DatabaseTypeName(), " ", c.ScanType(), nullable, length, precision, scale))
		values = append(values, reflect.New(c.ScanType()).Interface())
	}
	assert.Equal(t, []string{
		"n INT int64 false 0 0 0", "v VARCHAR sql.NullString true 5 0 0", "d DECIMAL string false 0 4 2",
		"born DATE time.Time false 0 0 0", "clock TIME string false 0 0 0", "m MAP string false 0 0 0",
	}, described)
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(values...))
	assert.Equal(t, []any{
		new(int64(1)), &sql.NullString{}, new("12.50"), new(time.Date(1960, 1, 2, 0, 0, 0, 0, time.UTC)),
		new("01:02:03"), new(`{"k":{"EXPR$0":1.5,"EXPR$1":"a\""}}`),
	}, values)
}

func TestRowsComeInOrderAtAnyBatchSize(t *testing.T) {
	var want []int
	for n := 2997; n >= 0; n -= 3 {
		want = append(want, n)
	}
	for _, size := range []int{1, 7, 2048} {
		rows := query(t.Context(), t, numbers(t, 3000, engine.BatchSize(size)), "SELECT n FROM numbers WHERE MOD(n, ?) = 0 ORDER BY n DESC", 3)
		assert.Equal(t, want, integers(t, rows))
		require.NoError(t, rows.Err())
	}
}

func TestAScriptGivesAResultSetForEachQuery(t *testing.T) {
	rows := query(t.Context(), t, numbers(t, 0), "VALUES 1; CREATE VIEW v AS SELECT 2; SELECT * FROM numbers; SELECT * FROM v; VALUES 3; DROP VIEW v")
	assert.Equal(t, []int{1}, integers(t, rows))
	require.True(t, rows.NextResultSet())
	assert.Empty(t, integers(t, rows))
	require.True(t, rows.NextResultSet())
	require.True(t, rows.NextResultSet())
	assert.Equal(t, []int{3}, integers(t, rows))
	assert.False(t, rows.NextResultSet())
	require.NoError(t, rows.Err())
	assert.Empty(t, integers(t, query(t.Context(), t, open(t, ""), "CREATE VIEW v AS SELECT 2")))
}

func TestFailuresReachTheCaller(t *testing.T) {
	db := numbers(t, 10)
	require.ErrorContains(t, db.QueryRowContext(t.Context(), "SELECT m FROM numbers").Err(), "line 1")
	rows := query(t.Context(), t, db, "SELECT fail(n) FROM numbers")
	assert.Empty(t, integers(t, rows))
	require.ErrorIs(t, rows.Err(), errUnlucky)
	rows = query(t.Context(), t, db, "VALUES 1; DROP VIEW absent")
	assert.Equal(t, []int{1}, integers(t, rows))
	require.ErrorContains(t, rows.Err(), "absent")
	_, err := db.ExecContext(t.Context(), "SELECT fail(n) FROM numbers")
	require.ErrorIs(t, err, errUnlucky)
	_, err = db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	require.ErrorContains(t, err, "transactions are not supported")
}

func TestClosingRowsStopsTheJob(t *testing.T) {
	db := numbers(t, 1<<60)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, read := range []int{0, 1, 5000} {
		rows := query(t.Context(), t, db, "SELECT n FROM numbers")
		for range read {
			require.True(t, rows.Next())
		}
		require.NoError(t, rows.Close())
		require.NoError(t, rows.Err())
	}
}

func TestCancellingStopsTheJob(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	db := numbers(t, 1<<60)
	for _, script := range []string{"SELECT n FROM numbers", "SELECT MAX(n) FROM numbers"} {
		ctx, cancel := context.WithCancel(t.Context())
		rows := query(ctx, t, db, script)
		go cancel()
		integers(t, rows)
		require.ErrorIs(t, rows.Err(), context.Canceled)
	}
}
