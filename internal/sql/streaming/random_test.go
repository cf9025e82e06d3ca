package streaming_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/table"
)

var randomQueries = flag.Int("queries", 24, "how many random queries to run")

func TestRandomQueriesOutliveFailuresAndRescaling(t *testing.T) {
	const unevenCumulation = 379 // merges subtasks of which only one has fired a cumulating window
	for _, seed := range append(plan.Span(0, *randomQueries), unevenCumulation) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(8, uint64(seed)))}
			j := &interrupted{t: t, generator: g, seed: seed, dir: filepath.ToSlash(t.TempDir()), query: g.query(2 + seed%2)}
			want := map[string]int{}
			for _, row := range sqltest.New(t).Run(batchMode + j.tables(doledRows, doledRows) + j.query) {
				want[row]++
			}
			for third := range 3 {
				j.run(20*third+g.IntN(20), 20*third+g.IntN(20))
			}
			j.run(doledRows, doledRows)
			require.Equal(t, want, foldFiles(t, j.dir+"/out"), j.query)
		})
	}
}

// interrupted is a job that each run takes further, with another parallelism and backend.
type interrupted struct {
	generator
	t          *testing.T
	seed       int
	dir, query string
}

func (j *interrupted) tables(allows ...int) (ddl string) {
	for i, name := range []string{"a", "b"} {
		ddl += fmt.Sprintf(`CREATE TABLE %s (k BIGINT, v BIGINT, ms BIGINT, ts AS CAST(TO_TIMESTAMP_LTZ(ms, 3) AS TIMESTAMP(3)), WATERMARK FOR ts AS ts - INTERVAL '4' SECOND)
			WITH ('connector' = 'doled', 'seed' = '%d', 'allows' = '%d', 'run' = '%s');`, name, 2*j.seed+i, allows[i], j.t.Name())
	}
	return ddl
}

var errCrash = errors.New("the test has crashed the job")

// run lets the job read so many rows of each table. Unless that is all, it then stops or crashes, as soon as one table has stalled.
func (j *interrupted) run(allows ...int) {
	stalled, jobs := make(chan struct{}), make(chan *engine.Job, 1)
	stalls.Store(j.t.Name(), sync.OnceFunc(func() { close(stalled) }))
	defer stalls.Delete(j.t.Name())
	ends := allows[0] == doledRows
	crashAt := j.oneOf("", "", string(checkpoint.Uploaded), string(checkpoint.Completed), string(checkpoint.Committed))
	env := engine.NewEnv(engine.Parallelism(1+j.IntN(3)), engine.BatchSize(1+j.IntN(12)), engine.Logger(slog.New(slog.DiscardHandler)),
		engine.OnStart(func(job *engine.Job) { jobs <- job }))
	env = (*engine.Env)((*plan.Program)(env).Runner().Instrument(plan.Hooks{Phase: func(_ int64, phase string) error {
		if phase == crashAt && !ends {
			return errCrash
		}
		return nil
	}}))

	ctx, cancel := context.WithCancel(j.t.Context())
	var stopper sync.WaitGroup
	stopper.Go(func() {
		select {
		case <-stalled:
			_ = (<-jobs).Stop(ctx, engine.StopOptions{}) // the script has its error
		case <-ctx.Done():
		}
	})
	defer stopper.Wait()
	defer cancel()
	script := fmt.Sprintf(`%s SET 'execution.checkpointing.interval' = '1 h'; SET 'execution.checkpointing.dir' = '%s/checkpoints'; SET 'state.backend.type' = '%s'; %s
		CREATE TABLE changes (k BIGINT, v BIGINT) WITH ('connector' = 'filesystem', 'path' = '%[2]s/out', 'format' = 'debezium-json');
		INSERT INTO changes %[5]s`, streamingMode, j.dir, j.oneOf("hashmap", "rocksdb"), j.tables(allows...), j.query)
	for _, err := range table.NewEnv(env).Script(ctx, script) {
		if !errors.Is(err, errCrash) {
			require.NoError(j.t, err, j.query)
		}
	}
}

// foldFiles returns the copies of each row that the changes in a folder leave.
func foldFiles(t *testing.T, dir string) map[string]int {
	paths, err := filepath.Glob(dir + "/[^._]*")
	require.NoError(t, err)
	copies := map[string]int{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(content)) {
			var change struct {
				Before, After *struct{ K, V json.RawMessage }
			}
			require.NoError(t, json.Unmarshal([]byte(line), &change))
			row, sign := change.After, 1
			if row == nil {
				row, sign = change.Before, -1
			}
			copies[strings.ToUpper(fmt.Sprintf("%s|%s", row.K, row.V))] += sign
		}
	}
	maps.DeleteFunc(copies, func(_ string, n int) bool { return n == 0 })
	return copies
}
