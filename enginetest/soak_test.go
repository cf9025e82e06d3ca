package enginetest_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/internal/servertest"
)

func TestMain(m *testing.M) {
	servertest.Play("soak", soakProcess)
	goleak.VerifyTestMain(m)
}

type reading struct {
	Key         string
	Millis, Sum int64
}

const (
	soakDisorder = 300 * time.Millisecond
	soakFiles    = 3
	soakRows     = 2500 // in each file
)

func writeReadings(t *testing.T, dir string, seed uint64) {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	random := rand.New(rand.NewPCG(seed, 7))
	for file := range soakFiles {
		text := []byte("Key,Millis,Sum\n")
		for i := range int64(soakRows - 500*file) { // so that some splits end early
			text = fmt.Appendf(text, "k%d,%d,%d\n", random.IntN(60), 10*i+random.Int64N(soakDisorder.Milliseconds()), random.IntN(1000))
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(file)+".csv"), text, 0o600))
	}
}

// runningTotals emits a key's total at each of its times, which takes timers and two kinds of state.
func runningTotals(c *datastream.Context) (datastream.Processor[reading, reading], error) {
	key := datastream.CurrentKey[string](c)
	waiting, total := datastream.NewMapState[int64, int64](c, "waiting"), datastream.NewValueState[int64](c, "total")
	return datastream.Processor[reading, reading]{
		OnRecord: func(r reading, _ func(reading)) error {
			sum, _ := waiting.Get(r.Millis)
			waiting.Put(r.Millis, sum+r.Sum)
			c.SetEventTimer(c.Timestamp())
			return nil
		},
		OnTimer: func(timer datastream.Timer, emit func(reading)) error {
			millis := timer.Time.UnixMilli()
			due, _ := waiting.Get(millis)
			sum, _ := total.Get()
			waiting.Remove(millis)
			total.Set(sum + due)
			emit(reading{key(), millis, sum + due})
			return nil
		},
	}, nil
}

// declareSoak declares a job whose results do not depend on how its inputs interleave. It waits so long for every 16 rows.
func declareSoak(env *engine.Env, input, output string, pause time.Duration) {
	read := func(side string) datastream.Keyed[reading] {
		timed := datastream.Read[reading](env, filesystem.Source(filepath.Join(input, side), csv.Format())).
			WithTimestamps("Millis", datastream.BoundedDisorder(soakDisorder))
		return timed.Filter(func(r reading) bool {
			if r.Sum%16 == 0 {
				time.Sleep(pause)
			}
			return true
		}).KeyBy("Key")
	}
	left, right := read("left"), read("right")
	summarise := func(key string, w datastream.Window, all iter.Seq[reading], emit func(reading)) error {
		total := reading{key, w.End.UnixMilli(), 0}
		for r := range all {
			total.Sum += r.Sum
		}
		emit(total)
		return nil
	}
	type pair = datastream.Pair[reading, reading]
	combine := func(p pair) reading {
		return reading{p.Left.Key, p.Left.Millis, 1000*p.Left.Sum + p.Right.Sum}
	}
	sums := func(w datastream.Windowed[reading]) datastream.DataStream[reading] {
		return datastream.Aggregate[reading](w, expr.Max(expr.Col("Millis")).As("Millis"), expr.Sum(expr.Col("Sum")).As("Sum"))
	}
	outer := datastream.Map(datastream.LeftIntervalJoin(left, right, -100*time.Millisecond, 50*time.Millisecond), func(p datastream.Pair[reading, *reading]) reading {
		return combine(pair{Left: p.Left, Right: *cmp.Or(p.Right, &reading{Sum: -1})})
	})
	doubled := datastream.AsyncMap(datastream.Process(right, runningTotals), func(_ context.Context, r reading) (reading, error) {
		return reading{r.Key, r.Millis, 2 * r.Sum}, nil
	}, datastream.Unordered())
	results := []datastream.DataStream[reading]{
		sums(left.Window(datastream.Sliding(2*time.Second, 500*time.Millisecond))),
		sums(right.Window(datastream.Sessions(200 * time.Millisecond))),
		datastream.ProcessWindow(left.Window(datastream.Sessions(300*time.Millisecond)), summarise),
		datastream.Map(datastream.WindowJoin(datastream.CoWindow(left, right, datastream.Tumbling(200*time.Millisecond))), combine),
		outer,
		sums(doubled.KeyBy("Key").Window(datastream.Tumbling(time.Second))),
		datastream.Map(datastream.Count[int64](left), func(n int64) reading { return reading{Sum: n} }),
	}
	for i := range results {
		results[i] = datastream.Map(results[i], func(r reading) reading { return reading{strconv.Itoa(i) + r.Key, r.Millis, r.Sum} })
	}
	format := csv.Format(csv.NoHeader())
	results[0].Write(filesystem.PartFiles(output, format, filesystem.RollSize(1<<10)))
	results[1].Union(results[2:]...).Write(filesystem.PartFiles(output, format))
}

// soakProcess closes its standard output once it may be killed, and leaves a file when it has finished.
func soakProcess(args []string) error {
	input, dir := args[0], args[1]
	run, err := strconv.ParseUint(args[2], 10, 64)
	pause, pauseErr := time.ParseDuration(args[3])
	if err = cmp.Or(err, pauseErr); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(run, 3))
	env := engine.NewEnv(engine.Parallelism(1+random.IntN(4)), engine.BatchSize(16<<random.IntN(4)), engine.Memory(256<<20),
		engine.StateBackend([]engine.Backend{"memory", "pebble"}[random.IntN(2)]), engine.SpillDir(dir),
		engine.Checkpoints(filepath.Join(dir, "checkpoints"), engine.Interval(10*time.Millisecond), engine.Retain(1+random.IntN(2))))
	declareSoak(env, input, filepath.Join(dir, "output"), pause)
	job, err := env.Start(context.Background())
	if err != nil {
		return err
	}
	for state := range job.States(context.Background()) {
		if state == engine.Running {
			break
		}
	}
	if run%2 == 0 { // so that the job gets on, however slow the machine
		_ = job.Checkpoint(context.Background()) // it may have finished, and Wait reports a failure
	}
	closeErr := os.Stdout.Close()
	if _, err := job.Wait(); err != nil || closeErr != nil {
		return cmp.Or(err, closeErr)
	}
	return os.WriteFile(filepath.Join(dir, "finished"), nil, 0o600)
}

// published returns the sorted lines of a folder's visible files, and the names of its hidden ones.
func published(t *testing.T, dir string) (lines, hidden []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			hidden = append(hidden, entry.Name())
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(content)))
	}
	slices.Sort(lines)
	return lines, hidden
}

// Each run has another parallelism, batch size and backend. A job that finishes is checked, and the next starts afresh.
func TestSoakWindowsJoinsAndTimersLoseAndRepeatNoRow(t *testing.T) {
	input, dir := t.TempDir(), t.TempDir()
	writeReadings(t, filepath.Join(input, "left"), 1)
	writeReadings(t, filepath.Join(input, "right"), 2)
	env := engine.NewEnv(engine.Parallelism(1))
	declareSoak(env, input, filepath.Join(input, "output"), 0)
	_, err := env.Execute(t.Context())
	require.NoError(t, err)
	want, _ := published(t, filepath.Join(input, "output"))
	require.Greater(t, len(want), soakFiles*soakRows)

	jobs, resumed, newest := 0, 0, int64(0)
	check := func() {
		got, hidden := published(t, filepath.Join(dir, "output"))
		for i := range min(len(want), len(got)) {
			require.Equal(t, want[i], got[i], "job %d has %d lines of %d", jobs, len(got), len(want))
		}
		require.Equal(t, len(want), len(got), "job %d", jobs)
		require.Empty(t, hidden)
		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.Mkdir(dir, 0o700))
		jobs++
	}
	var running, runningEnd *os.File
	killed := servertest.KillLoop{
		Within: 200 * time.Millisecond,
		Job: func(run int, last bool) *exec.Cmd {
			if _, err := os.Stat(filepath.Join(dir, "finished")); err == nil {
				check()
			}
			if stored, _ := engine.ListCheckpoints(t.Context(), filepath.Join(dir, "checkpoints")); len(stored) > 0 && stored[0].ID != newest {
				resumed, newest = resumed+1, stored[0].ID
			}
			pause := "3ms"
			if last {
				pause = "0"
			}
			cmd := servertest.Self("soak", input, dir, strconv.Itoa(run), pause)
			running, runningEnd, err = os.Pipe()
			require.NoError(t, err)
			cmd.Stdout = runningEnd
			return cmd
		},
		Started: func(run int) {
			require.NoError(t, runningEnd.Close())
			if run%4 != 3 { // those may die while they restore
				_, err := io.Copy(io.Discard, running)
				require.NoError(t, err)
			}
			require.NoError(t, running.Close())
		},
	}.Run(t)
	check()
	t.Logf("%d kills, and resumptions from %d different checkpoints, in %d jobs of %d lines each", killed, resumed, jobs, len(want))
}
