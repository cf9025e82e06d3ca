package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// inVirtualTime runs a test at two parallelisms, on a clock that jumps whenever all goroutines wait.
func inVirtualTime(t *testing.T, test func(t *testing.T, parallelism engine.Option)) {
	for _, parallelism := range []int{1, 3} {
		t.Run(fmt.Sprint("parallelism ", parallelism), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, engine.Parallelism(parallelism)) })
		})
	}
}

func settle() { time.Sleep(10 * time.Second) }

func TestAnIdleSplitDoesNotStallTime(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		silent := newPartition("p1")
		w := &windowJob{topics: live(newPartition("p0", 1, 4, 12), silent), timing: spec.Watermarks{Idle: time.Second}}
		w.start(t, parallelism)
		settle()
		assert.Equal(t, []string{"[0,10)=2"}, w.out.rows())
		silent.add(15, 21)
		settle()
		assert.Equal(t, []string{"[0,10)=2", "[10,20)=2"}, w.out.rows())
	})
}

func TestTheStatusNamesASilentSplit(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		w := &windowJob{topics: live(newPartition("p0", 1, 4, 12), newPartition("p1"))}
		job := w.start(t, parallelism)
		settle()
		assert.Empty(t, w.out.rows())
		slowest := slices.MinFunc(job.Status().Operators[0].Splits, func(a, b engine.SplitStatus) int { return cmp.Compare(a.Watermark, b.Watermark) })
		assert.Equal(t, "p1", slowest.Name)
		assert.Greater(t, slowest.Silent, 9*time.Second)
	})
}

func TestBackpressureIsNotIdleness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p0, p1 := newPartition("p0", -30, -15), newPartition("p1", -15)
		w := &windowJob{topics: live(p0, p1), timing: spec.Watermarks{Idle: time.Second}}
		var blocked atomic.Bool
		w.out.onWrite = func() {
			if !blocked.Swap(true) {
				p0.add(1, 50)
				p1.add(2, 3)
				time.Sleep(5 * time.Second)
			}
		}
		job := w.start(t, engine.Parallelism(1), engine.BatchSize(1), engine.RingDepth(1))
		settle()
		assert.Contains(t, w.out.rows(), "[0,10)=3")
		assert.Zero(t, lateRows(job))
	})
}

func TestAStopFiresNothingAndTheEndFiresTheLastWindow(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		p, savepoint := newPartition("p", 1, 2, 11), filepath.Join(t.TempDir(), "savepoint")
		w := &windowJob{topics: live(p)}
		job := w.start(t, parallelism)
		settle()
		require.NoError(t, job.Stop(t.Context(), engine.StopOptions{Savepoint: savepoint}))
		assert.Equal(t, []engine.State{engine.Created, engine.Running, engine.Suspended}, slices.Collect(job.States(t.Context())))
		assert.Equal(t, []string{"[0,10)=2"}, w.out.rows())

		p.add(13).end()
		require.NoError(t, w.declare(engine.RestoreFrom(savepoint)).CheckRestore(t.Context()))
		result, err := w.start(t, engine.RestoreFrom(savepoint)).Wait()
		require.NoError(t, err)
		assert.Positive(t, result.Restored)
		assert.Equal(t, []string{"[0,10)=2", "[10,20)=2"}, w.out.rows())
	})
}

func TestDrainingFiresOpenWindows(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		w := &windowJob{topics: live(newPartition("p", 1, 2, 11))}
		job := w.start(t, parallelism)
		settle()
		require.NoError(t, job.Stop(t.Context(), engine.StopOptions{Drain: true}))
		assert.Equal(t, engine.Finished, job.State())
		assert.Equal(t, []string{"[0,10)=2", "[10,20)=1"}, w.out.rows())
	})
}

func TestASplitThatRunsAheadMakesNothingLate(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		files := topic{bounded: true}
		for i := range int64(20) {
			files.partitions = append(files.partitions, newPartition(fmt.Sprint(i), 500-20*i, 501-20*i, 510-20*i).end())
		}
		w := &windowJob{topics: []topic{files}}
		job := w.start(t, parallelism, engine.BatchSize(1))
		_, err := job.Wait()
		require.NoError(t, err)
		assert.Len(t, w.out.rows(), 40)
		assert.Zero(t, lateRows(job))
	})
}

func TestAGuardKeepsAFarFutureTimestampFromMakingRowsLate(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		for guard, late := range map[time.Duration]int64{0: 1, time.Hour: 0} {
			now := time.Now().Unix()
			w := &windowJob{topics: live(newPartition("p", now, now+10*365*86400, now+1)), timing: spec.Watermarks{MaxAhead: guard}}
			job := w.start(t, parallelism)
			settle()
			assert.Equal(t, late, lateRows(job))
		}
	})
}

func TestASourceWaitsForOneThatIsBehindByMoreThanTheDrift(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		slow := newPartition("slow", 1)
		w := &windowJob{topics: append(live(newPartition("fast", 1, 50, 100, 150, 200)), live(slow)...), timing: spec.Watermarks{MaxDrift: time.Minute}}
		job := w.start(t, parallelism, engine.BatchSize(1))
		read := func() (rows int64) {
			settle()
			for _, subtask := range job.Status().Operators[0].Subtasks {
				rows += subtask.RowsOut
			}
			return rows
		}
		assert.EqualValues(t, 3, read())
		slow.add(200)
		assert.EqualValues(t, 5, read())
	})
}

func TestCheckpointsGoOnAfterASourceEndsAndKeepTheWatermark(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		p, checkpoints := newPartition("live", 1, 12), engine.Checkpoints(t.TempDir(), engine.Interval(time.Second))
		w := &windowJob{topics: append(live(p), topic{partitions: []*partition{newPartition("file", 1, 2, 13).end()}, bounded: true})}
		job := w.start(t, parallelism, checkpoints)
		settle()
		job.Cancel()
		_, err := job.Wait()
		require.Error(t, err)
		assert.Equal(t, 2, p.acked)

		p.add(3, 14).end()
		job = w.start(t, checkpoints)
		_, err = job.Wait()
		require.NoError(t, err)
		assert.Equal(t, []string{"[0,10)=3", "[10,20)=3"}, w.out.rows())
		assert.EqualValues(t, 1, lateRows(job))

		result, err := w.start(t, checkpoints).Wait()
		require.NoError(t, err)
		assert.True(t, result.AlreadyFinished)
		assert.Len(t, w.out.rows(), 2)
	})
}

func TestFailuresAtAnyPhaseOfACheckpointLoseAndRepeatNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	files := topic{bounded: true}
	for i := range 5 {
		p := newPartition(fmt.Sprint(i))
		for second := range int64(600) {
			p.add(second / 3)
		}
		p.keys, files.partitions = 7, append(files.partitions, p.end())
	}
	reference := &windowJob{topics: []topic{files}}
	_, err := reference.start(t).Wait()
	require.NoError(t, err)

	for _, phase := range []string{"triggered", "uploaded", "completed", "committed"} {
		w, folder := &windowJob{topics: []topic{files}}, t.TempDir()
		for run := 0; ; run++ {
			left := 1 + rng.IntN(2)
			w.hooks.Phase = func(_ int64, reached string) error {
				if reached == phase && run < 5 {
					if left--; left == 0 {
						return errors.New("a crash")
					}
				}
				return nil
			}
			_, err := w.start(t, engine.Parallelism(1+rng.IntN(4)), engine.BatchSize(4), engine.Checkpoints(folder, engine.Interval(time.Microsecond))).Wait()
			if err == nil {
				break
			}
			require.ErrorContains(t, err, "a crash")
		}
		assert.Equal(t, reference.out.rows(), w.out.rows(), phase)
	}
}

func TestAJobRestartsAsItsStrategySays(t *testing.T) {
	for name, strategy := range map[string]engine.RestartStrategy{
		"fixed": engine.FixedDelay(2, time.Second), "rate": engine.FailureRate(2, time.Hour, time.Second),
	} {
		synctest.Test(t, func(t *testing.T) {
			w := &windowJob{topics: live(newPartition("p", 1, 12))}
			w.out.onWrite = func() { panic("no room") }
			job := w.start(t, engine.Restarts(strategy))
			_, err := job.Wait()
			require.ErrorContains(t, err, "no room", name)
			round := []engine.State{engine.Running, engine.Failing, engine.Restarting}
			assert.Equal(t, slices.Concat([]engine.State{engine.Created}, round, round, round[:2], []engine.State{engine.Failed}), slices.Collect(job.States(t.Context())))
		})
	}
	synctest.Test(t, func(t *testing.T) {
		w, failures, start := &windowJob{topics: live(newPartition("p", 1, 12).end())}, 4, time.Now()
		w.out.onWrite = func() {
			if failures--; failures >= 0 {
				panic("no room")
			}
		}
		_, err := w.start(t, engine.Restarts(engine.ExponentialDelay(time.Second, 5*time.Second, time.Hour))).Wait()
		require.NoError(t, err)
		assert.Equal(t, (1+2+4+5)*time.Second, time.Since(start).Round(time.Second))
	})
}

func TestARestoreThatWouldDropStateIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checkpoints := engine.Checkpoints(t.TempDir())
		w := &windowJob{topics: live(newPartition("p", 1)), uid: "before"}
		job := w.start(t, checkpoints)
		settle()
		_, err := w.declare(checkpoints).Start(t.Context())
		require.ErrorContains(t, err, "locked")
		require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))

		w.uid = "after"
		require.ErrorContains(t, w.declare(checkpoints).CheckRestore(t.Context()), `"before"`)
		_, err = w.start(t, checkpoints).Wait()
		require.ErrorContains(t, err, `"before"`)
		require.NoError(t, w.declare(checkpoints, engine.AllowDroppedState()).CheckRestore(t.Context()))
	})
}

func TestAStuckCheckpointFailsTheJobAndNamesTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &windowJob{topics: live(newPartition("p", 1, 12))}
		w.out.onWrite = func() { time.Sleep(time.Hour) }
		_, err := w.start(t, engine.Checkpoints(t.TempDir(), engine.Timeout(time.Minute))).Wait()
		require.ErrorContains(t, err, "checkpoint 1: waiting for Window")
	})
}

// firstBatch passes one batch on, and then wants no more.
type firstBatch struct {
	flow.Stateless
	out flow.Output
}

func (f *firstBatch) Open(_ *flow.Context, out flow.Output) error {
	f.out = out
	return nil
}

func (f *firstBatch) Push(batch *vector.Batch) error { return cmp.Or(f.out.Push(batch), flow.ErrDone) }

func TestASilentSourceStopsWhenItsRowsAreNoLongerWanted(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		w := &windowJob{topics: live(newPartition("p0", 1, 12), newPartition("p1", 12))}
		program := (*plan.Program)(w.declare(parallelism))
		sinks, err := program.Sinks(false)
		require.NoError(t, err)
		sinks[0].Inputs = []*plan.Node{{Inputs: sinks[0].Inputs, Schema: textSchema, Op: plan.Stream{
			Title: "Limit", Inputs: []plan.StreamInput{{Keyed: true}}, New: func() flow.Operator { return &firstBatch{} },
		}}}
		_, err = (*engine.Env)(program).Execute(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"[0,10)=1"}, w.out.rows())
	})
}

func TestAnInputThatHasEndedSetsTheTimeWhenTheOthersAreIdle(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		file := topic{partitions: []*partition{newPartition("file", 1, 2, 13).end()}, bounded: true}
		w := &windowJob{topics: append(live(newPartition("silent")), file), timing: spec.Watermarks{Idle: time.Second}}
		w.start(t, parallelism)
		settle()
		assert.Equal(t, []string{"[0,10)=2"}, w.out.rows())
	})
}
