package dbtest

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

// Streaming leads a script that runs in streaming mode.
const Streaming = "SET 'execution.runtime-mode' = 'streaming';\n"

// Each runs a script at a parallelism of 2, and gives each row of its queries to use, with | between values.
func Each(ctx context.Context, script string, use func(vector.RowKind, string), options ...engine.Option) error {
	env := table.NewEnv(engine.NewEnv(append([]engine.Option{engine.Parallelism(2)}, options...)...))
	for result, err := range env.Script(ctx, script) {
		if err != nil {
			return err
		}
		if result.Kind() != table.Rows {
			continue
		}
		for batch, err := range result.Batches(ctx) {
			if err != nil {
				return err
			}
			for _, row := range batch.Selected() {
				kind, values := vector.Insert, make([]string, len(batch.Columns))
				for i, column := range batch.Columns {
					values[i] = column.Value(int(row)).String()
				}
				if batch.Kinds != nil {
					kind = batch.Kinds[row]
				}
				use(kind, strings.Join(values, "|"))
			}
		}
	}
	return nil
}

// Fails runs a script that must fail, with an error that has some text and no password.
func Fails(t testing.TB, script, text string, options ...engine.Option) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	err := Each(ctx, script, func(vector.RowKind, string) {}, options...)
	require.ErrorContains(t, err, text)
	require.NotContains(t, err.Error(), Password[:6])
}

// Rows runs a script, and returns the rows of its queries, sorted.
func Rows(t testing.TB, script string, options ...engine.Option) (rows []string) {
	t.Helper()
	require.NoError(t, Each(t.Context(), script, func(_ vector.RowKind, row string) { rows = append(rows, row) }, options...))
	slices.Sort(rows)
	return rows
}

// SilentPort returns a port of 127.0.0.1 that the test holds, and that hangs up on every caller.
func SilentPort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close() // nothing was written
		}
	}()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
