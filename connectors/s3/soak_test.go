package s3_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/datagen"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/table"
)

func TestMain(m *testing.M) {
	servertest.Play("job", func(args []string) error { return table.NewEnv(engine.NewEnv()).Exec(context.Background(), args[0]) })
	os.Exit(m.Run())
}

func TestSoakKilledJobsWriteEachRowOnce(t *testing.T) {
	s := startServer(t)
	const perSecond = 1000
	rows := 4 * perSecond * servertest.Kills(t)
	var before []string
	killed := servertest.KillLoop{
		Within: 400 * time.Millisecond,
		Job: func(_ int, last bool) *exec.Cmd {
			rate := perSecond
			if before = s.keys(t, "soak/out/"); last {
				rate *= 1000
			}
			return servertest.Self("job", sequence("numbers", rows, fmt.Sprintf(", 'rows-per-second' = '%d'", rate))+fmt.Sprintf(`
				SET 'execution.runtime-mode' = 'streaming'; SET 'parallelism.default' = '2';
				SET 'execution.checkpointing.dir' = '%[1]ssoak'; SET 'execution.checkpointing.interval' = '50 ms';
				CREATE TABLE t (n BIGINT, seen BIGINT, p BIGINT) PARTITIONED BY (p) WITH ('connector' = 'filesystem', 'path' = '%[1]ssoak/out', 'format' = 'parquet');
				INSERT INTO t SELECT n, COUNT(*) OVER (PARTITION BY n %% 10 ORDER BY at_time), n %% 2 FROM (SELECT n, PROCTIME() AS at_time FROM numbers)`, root))
		},
		Started: func(int) {
			for deadline := time.Now().Add(time.Minute); slices.Equal(before, s.keys(t, "soak/out/")) && time.Now().Before(deadline); {
				time.Sleep(20 * time.Millisecond)
			}
		},
	}.Run(t)
	require.Positive(t, killed)
	assert.Equal(t, []string{fmt.Sprintf("%d|%[1]d|%d", rows, rows/10)},
		sqltest.New(t).Run("SELECT COUNT(*), COUNT(DISTINCT n), MAX(seen) FROM '"+root+"soak/out'"))
	s.requireNoUploads(t, "soak/")
}
