package datastream_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
)

func means(s datastream.DataStream[event]) datastream.DataStream[float64] {
	type sum struct{ Total, Count int64 }
	return onRecord(s.KeyBy("Key"), func(c *datastream.Context) func(event, func(float64)) {
		mean := datastream.NewAggregatingState(c, "mean", func() sum { return sum{} },
			func(a sum, value int64) sum { return sum{a.Total + value, a.Count + 1} },
			func(a sum) float64 { return float64(a.Total) / float64(a.Count) })
		return func(e event, emit func(float64)) {
			mean.Add(e.Value)
			result, _ := mean.Get()
			emit(result)
		}
	}).UID("means")
}

func TestAMovedSavepointRestoresOnTheOtherBackend(t *testing.T) {
	var restore []engine.Option
	for round, backend := range []engine.Backend{engine.BackendPebble, engine.BackendMemory, engine.BackendPebble} {
		dir := t.TempDir()
		env := quiet(append(restore, engine.Parallelism(3-round), engine.StateBackend(backend), engine.Checkpoints(dir+"/checkpoints"))...)
		l := start(t, env, means)
		n := int64(round)
		assert.ElementsMatch(t, []float64{float64(n), float64(10 + n)}, l.exchange(2, event{Key: "a", Value: 2 * n}, event{Key: "b", Value: 10 + 2*n}))
		require.NoError(t, l.Stop(t.Context(), engine.StopOptions{Savepoint: dir + "/savepoint"}))
		assert.Equal(t, engine.Suspended, l.State())
		require.NoError(t, os.RemoveAll(dir+"/checkpoints"))
		require.NoError(t, os.Rename(dir+"/savepoint", dir+"/moved"))
		restore = []engine.Option{engine.RestoreFrom(dir + "/moved")}
	}
}

func TestAStopWhoseSavepointCannotBeWrittenLosesNothing(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/file", nil, 0o600))
	l := start(t, quiet(), means)
	l.exchange(1, event{Key: "a", Value: 2})
	for _, folder := range []string{dir, dir + "/file/below"} {
		assert.ErrorContains(t, l.Savepoint(t.Context(), folder), dir)
		assert.ErrorContains(t, l.Stop(t.Context(), engine.StopOptions{Savepoint: folder}), dir)
	}
	assert.Equal(t, []float64{3}, l.exchange(1, event{Key: "a", Value: 4}))
}

func TestBatchModeGivesTheFinalResultsOfStreaming(t *testing.T) {
	events := randomEvents(5, 600, 7)
	results := func(env *engine.Env) []string {
		keyed := datastream.FromSlice(env, events).WithTimestamps("At").KeyBy("Key")
		count := func(key string, w datastream.Window, all iter.Seq[event], emit func(event)) error {
			total := event{Key: key, At: w.End}
			for e := range all {
				total.Value += e.Value
			}
			emit(total)
			return nil
		}
		totals := datastream.Process(keyed, func(c *datastream.Context) (datastream.Processor[event, event], error) {
			key, values := datastream.CurrentKey[string](c), datastream.NewListState[time.Time](c, "times")
			return datastream.Processor[event, event]{
				OnRecord: func(e event, _ func(event)) error {
					values.Add(e.At)
					c.SetEventTimer(e.At.Truncate(time.Minute).Add(time.Minute))
					return nil
				},
				OnTimer: func(timer datastream.Timer, emit func(event)) error {
					before := event{Key: key(), At: timer.Time}
					for at := range values.All() {
						if at.Before(timer.Time) {
							before.Value++
						}
					}
					emit(before)
					return nil
				},
			}, nil
		})
		sliding := keyed.Window(datastream.Sliding(10*time.Second, 5*time.Second)).Sum("Value")
		pairs := datastream.Map(datastream.IntervalJoin(keyed, keyed, time.Second, time.Second), func(p datastream.Pair[event, event]) event {
			return event{p.Left.Key, p.Left.Value - p.Right.Value, p.Right.At}
		})
		all := totals.Union(sliding, pairs, keyed.Window(datastream.TumblingCount(9)).Sum("Value"),
			datastream.ProcessWindow(keyed.Window(datastream.Sessions(time.Second)), count),
			datastream.ProcessWindow(sliding.KeyBy("Key").Window(datastream.Tumbling(20*time.Second)), count))
		return collect(t, datastream.Map(all, func(e event) string { return fmt.Sprint(e) }))
	}
	assert.ElementsMatch(t, results(quiet()), results(quiet(engine.BatchMode())))
	assert.ErrorContains(t, failure(t, datastream.Generate(quiet(engine.BatchMode()), func(i int64) int64 { return i })), "batch")
}

func TestASlowSinkSlowsTheSource(t *testing.T) {
	const budget, size, wanted = 16 << 20, 4 << 10, 12_000
	var made, lead atomic.Int64
	env := quiet(engine.Memory(budget))
	events := datastream.Generate(env, func(i int64) event {
		made.Add(1)
		return event{Key: strings.Repeat("x", size), Value: i % 8}
	})
	taken := int64(0)
	for _, err := range events.Rebalance().KeyBy("Value").Max("At").All(t.Context()) {
		require.NoError(t, err)
		lead.Store(max(lead.Load(), made.Load()-taken))
		if runtime.Gosched(); taken == wanted {
			break
		}
		taken++
	}
	assert.Less(t, lead.Load()*size, int64(budget))
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip("this system does not list open files")
	}
	return len(entries)
}

func TestAJobThatEndsBadlyLeavesNothingBehind(t *testing.T) {
	input := filepath.Join(t.TempDir(), "log.csv")
	require.NoError(t, os.WriteFile(input, []byte("Key,Value,At\na,1,2025-01-01T00:00:00Z\nb,2,2025-01-01T00:01:00Z\n"), 0o600))
	for want, end := range map[string]func(cancel func()) error{
		"context canceled": func(cancel func()) error { cancel(); return nil },
		"the sink is down": func(func()) error { return errors.New("the sink is down") },
		"a closure panics": func(func()) error { panic("a closure panics") },
		"Goexit":           func(func()) error { runtime.Goexit(); return nil },
	} {
		t.Run(want, func(t *testing.T) {
			dir, spills := t.TempDir(), t.TempDir()
			before, files := goleak.IgnoreCurrent(), openFiles(t)
			env := quiet(engine.Memory(256<<20), engine.SpillDir(spills), engine.StateBackend(engine.BackendPebble), engine.Checkpoints(dir+"/checkpoints", engine.Interval(time.Millisecond)))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			timed := datastream.Read[event](env, filesystem.Tail(input, csv.Format())).WithTimestamps("At")
			timed.Write(filesystem.PartFiles(dir+"/output", csv.Format()))
			datastream.AsyncMap(timed, func(ctx context.Context, e event) (event, error) {
				<-ctx.Done()
				return e, ctx.Err()
			}).Discard()
			tenSecondSums(timed).ForEach(func(int64) error { return end(cancel) })
			job, err := env.Start(ctx)
			require.NoError(t, err)
			_, err = job.Wait()
			assert.ErrorContains(t, err, want)
			goleak.VerifyNone(t, before)
			assert.LessOrEqual(t, openFiles(t), files)
			assert.Zero(t, job.Status().MemoryUsed)
			left, err := os.ReadDir(spills)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}
