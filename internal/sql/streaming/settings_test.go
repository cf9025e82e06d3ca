package streaming_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/table"
)

// scripted runs a query over the tables a and b of one column k, on a virtual clock.
func scripted(t *testing.T, settings, query string) (h *enginetest.Harness, a, b *enginetest.Input[keyed], changes func() []string) {
	h = enginetest.New(t)
	env := table.NewEnv(h.Env())
	input := func(name string) *enginetest.Input[keyed] {
		in := enginetest.NewInput[keyed](h)
		require.NoError(t, env.CreateView(name, table.FromDataStream(env, in.Stream())))
		return in
	}
	if a = input("a"); strings.Contains(query, " b ") { // a step waits for every input
		b = input("b")
	}
	for _, err := range env.Script(t.Context(), streamingMode+settings) {
		require.NoError(t, err)
	}
	out := enginetest.Capture(h, table.ToChangelogStream[int64](env.Query(query)))
	return h, a, b, func() (texts []string) {
		for _, change := range out.Take() {
			texts = append(texts, fmt.Sprint([]string{"+I ", "-U ", "+U ", "-D "}[change.Kind], change.Row))
		}
		return texts
	}
}

type keyed struct{ K int64 }

const tenSeconds = "SET 'table.exec.state.ttl' = '10 s';"

func TestAGroupStartsAnewAfterItsTTL(t *testing.T) {
	for hint, want := range map[string][]string{"": {"+I 1", "+I 1"}, "/*+ STATE_TTL('a' = '0 s') */": {"+I 1", "-U 1", "+U 2"}} {
		h, a, _, changes := scripted(t, tenSeconds, "SELECT "+hint+" COUNT(*) FROM a GROUP BY K")
		a.Send(keyed{7})
		h.Advance(15 * time.Second)
		a.Send(keyed{7})
		assert.Equal(t, want, changes(), hint)
	}
}

func TestAHintSetsTheTTLOfOneSideOfAJoin(t *testing.T) {
	for join, want := range map[string][]string{"JOIN": {"+I 1"}, "RIGHT JOIN": {"+I 2", "+I 1"}} {
		h, a, b, changes := scripted(t, tenSeconds, "SELECT /*+ STATE_TTL('x' = '1 h') */ b.K FROM a x "+join+" b ON x.K = b.K")
		a.Send(keyed{1})
		b.Send(keyed{2})
		h.Advance(15 * time.Second)
		a.Send(keyed{2})
		b.Send(keyed{1})
		assert.Equal(t, want, changes(), join)
	}
}

func TestHintsThatAreNotFollowedAreNamed(t *testing.T) {
	s := newSession(t)
	s.Fails(streamingMode+"SELECT /*+ STATE_TTL('c' = '1 h') */ 1 FROM a JOIN b USING (id)", "STATE_TTL names `c`")
	s.Fails("SELECT /*+ STATE_TTL('a' = 'soon') */ 1 FROM a JOIN b USING (id)", "soon")
	const lookup = "SELECT /*+ LOOKUP('table' = 'squares', %s) */ 1 FROM a JOIN squares FOR SYSTEM_TIME AS OF a.pt ON n = id"
	s.Run("CREATE TABLE squares (n INT, square INT) WITH ('connector' = 'squares');" + fmt.Sprintf(lookup, "'async' = 'true'"))
	assert.Equal(t, []string{"the hint LOOKUP has no effect in Millrace"}, s.Notices)
	s.Fails(fmt.Sprintf(lookup, "'retry-predicate' = 'lookup_miss'"), "'retry-predicate' of the hint LOOKUP is not supported")
}

func TestWindowsThatTheClockNeverFiredAreExplained(t *testing.T) {
	s := newSession(t)
	assert.Empty(t, s.Run(streamingMode+"SELECT COUNT(*) FROM a GROUP BY SESSION(pt, INTERVAL '1' DAY)"))
	assert.Contains(t, strings.Join(s.Notices, ""), "processing-time windows that are not yet due")
}

func doledTable(name, options string) string {
	return fmt.Sprintf(`CREATE TABLE %s (k BIGINT, v BIGINT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '4' SECOND)
		WITH ('connector' = 'doled' %s);`, name, options)
}

func TestAnIdleTableStopsHoldingWindowsBack(t *testing.T) {
	s := sqltest.New(t)
	s.Run("SET 'table.exec.source.idle-timeout' = '50 ms';" + doledTable("silent", ", 'allows' = '0'") + doledTable("busy", ", 'allows' = '59'"))
	windows := s.Query("SELECT COUNT(*) FROM (SELECT ts FROM silent UNION ALL SELECT ts FROM busy) GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)")
	for change, err := range table.Changes[int64](t.Context(), windows) {
		require.NoError(t, err)
		assert.Positive(t, change.Row)
		break
	}
}

const countsToFiles = `CREATE TABLE counts (k BIGINT, v BIGINT) WITH ('connector' = 'filesystem', 'path' = '$DIR/out', 'format' = 'debezium-json');
	INSERT INTO counts SELECT 1, COUNT(*) FROM a`

var quiet = engine.Logger(slog.New(slog.DiscardHandler))

func TestRestartStrategiesOutliveSoManyFailures(t *testing.T) {
	for settings, survives := range map[string]bool{
		"type' = 'none": false,
		"type' = 'fixed-delay,fixed-delay.attempts' = '1,fixed-delay.delay' = '1 ms":                     false,
		"type' = 'fixed-delay,fixed-delay.attempts' = '2,fixed-delay.delay' = '1 ms":                     true,
		"type' = 'failure-rate,failure-rate.delay' = '1 ms":                                              false,
		"type' = 'failure-rate,failure-rate.max-failures-per-interval' = '2,failure-rate.delay' = '1 ms": true,
		"type' = 'exponential-delay,exponential-delay.initial-backoff' = '1 ms":                          true,
	} {
		var failures atomic.Int32
		env := (*plan.Program)(engine.NewEnv(quiet)).Runner().Instrument(plan.Hooks{Phase: func(_ int64, phase string) error {
			if phase == string(checkpoint.Uploaded) && failures.Add(1) <= 2 {
				return errCrash
			}
			return nil
		}})
		s := sqltest.New(t)
		s.Env = table.NewEnv((*engine.Env)(env))
		script := "SET 'restart-strategy." + strings.ReplaceAll(settings, ",", "'; SET 'restart-strategy.") + "';" +
			streamingMode + "SET 'execution.checkpointing.dir' = '$DIR/checkpoints';" + doledTable("a", "") + countsToFiles
		if survives {
			s.Run(script)
			assert.Equal(t, map[string]int{"1|60": 1}, foldFiles(t, s.Dir+"/out"), settings)
		} else {
			s.Fails(script, errCrash.Error())
		}
	}
}

func TestAScriptStartsFromASavepoint(t *testing.T) {
	var job atomic.Pointer[engine.Job]
	first, stopped := sqltest.New(t, quiet, engine.OnStart(job.Store)), make(chan error, 1)
	stalls.Store(t.Name(), func() {
		go func() {
			stopped <- job.Load().Stop(context.Background(), engine.StopOptions{Savepoint: first.Dir + "/saved"})
		}()
	})
	first.Run("SET 'execution.checkpointing.dir' = '$DIR/checkpoints';" + doledTable("a", ", 'allows' = '25', 'run' = '"+t.Name()+"'") + countsToFiles)
	require.NoError(t, <-stopped)

	from := func(path string) string {
		return "SET 'execution.savepoint.path' = '" + first.Dir + path + "';" + doledTable("a", "")
	}
	second := sqltest.New(t, quiet, engine.Parallelism(3))
	second.Run(from("/saved") + strings.ReplaceAll(countsToFiles, "$DIR", first.Dir))
	assert.Equal(t, map[string]int{"1|60": 1}, foldFiles(t, first.Dir+"/out"))
	assert.True(t, slices.ContainsFunc(second.Notices, func(notice string) bool { return strings.Contains(notice, "resumed") }), second.Notices)
	sqltest.New(t).Fails(from("/checkpoints")+countsToFiles, "name one of those in it: insert-counts")
}
