package main

import (
	"bytes"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

const streamingMode = "SET 'execution.runtime-mode' = 'streaming';"

func TestAStreamingQueryPrintsItsChangelogUnlessToldOtherwise(t *testing.T) {
	const script = streamingMode + "SELECT DISTINCT n FROM (VALUES (1), (1)) AS t(n)"
	assert.Equal(t, "op,n\n+I,1\n", output(t, "csv", script))
	assert.Equal(t, "n\n1\n", output(t, "csv", script, "--result", "final"))
	assert.Equal(t, "table name\n", output(t, "csv", streamingMode+"SHOW TABLES"))
}

func TestASignalStopsAStreamAtACheckpointWithoutFiringWindows(t *testing.T) {
	script := fmt.Sprintf(`SET 'execution.checkpointing.interval' = '1 h'; SET 'execution.checkpointing.dir' = '%s';
		CREATE TABLE timed (ts AS TO_TIMESTAMP_LTZ(0, 0), WATERMARK FOR ts AS ts) LIKE numbers;
		CREATE TABLE shown (n BIGINT) WITH ('connector' = 'print');
		INSERT INTO shown SELECT n FROM timed WHERE MOD(n, 100000) = 1 UNION ALL SELECT -COUNT(*) FROM timed GROUP BY TUMBLE(ts, INTERVAL '1' DAY);
		SELECT 'never'`, t.TempDir())
	for _, resumed := range []bool{false, true} {
		command, stdout, stderr := start(t, script)
		require.NoError(t, command.Process.Signal(syscall.SIGTERM))
		rest, err := io.ReadAll(stdout)
		require.NoError(t, err)
		require.NoError(t, command.Wait(), stderr)
		assert.NotRegexp(t, `\[-|never`, string(rest))
		assert.Contains(t, stderr.String(), "stopped at a checkpoint")
		assert.Equal(t, resumed, bytes.Contains(stderr.Bytes(), []byte("resumed from checkpoint")), stderr)
	}
}

func TestALiveTableEndsWithTheFinalRowsInTheirPlaces(t *testing.T) {
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(1), engine.BatchSize(1)))
	var out bytes.Buffer
	for result, err := range env.Script(t.Context(), streamingMode+
		"SELECT k, COUNT(*) AS n FROM (VALUES ('a'), ('b'), ('c'), ('c'), ('c'), ('a')) AS t(k) GROUP BY k HAVING COUNT(*) < 3") {
		require.NoError(t, err)
		if result.Kind() == table.Rows {
			require.NoError(t, printLive(&out, columnsOf(result, false), func() (int, int) { return 80, 24 }, result.Batches(t.Context())))
		}
	}
	assert.Regexp(t, `\| a \| 2 \|\n\| b \| 1 \|\n\+---\+---\+\n2 rows\n$`, out.String())
}
