package datastream_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
)

// gates holds the call of each number until its channel is closed.
type gates [4]chan struct{}

func newGates() (g gates) {
	for i := range g {
		g[i] = make(chan struct{})
	}
	return g
}

func (g gates) call(ctx context.Context, n int64) (int64, error) {
	select {
	case <-g[n]:
		return n, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func TestAsyncResultsKeepTheirOrderOrTheirWatermarks(t *testing.T) {
	h, g := enginetest.New(t), newGates()
	in := enginetest.NewTimedInput(h, time.UnixMilli)
	stamped := func(options ...datastream.AsyncOption) *enginetest.Output[string] {
		results := datastream.AsyncMap(in.Stream(), g.call, options...)
		return enginetest.Capture(h, asAnswers("", datastream.Map(results, func(n int64) string { return fmt.Sprint(n) })))
	}
	ordered, unordered := stamped(), stamped(datastream.Unordered())
	in.Send(0, 1)
	in.Watermark(time.UnixMilli(1))
	in.Send(2)
	close(g[2])
	close(g[1])
	assert.Equal(t, []string{" - 1 1"}, unordered.Await(1))
	assert.Empty(t, ordered.Take())
	close(g[0])
	assert.Equal(t, []string{" - 0 0", " 1 2 2"}, unordered.Await(2))
	assert.Equal(t, []string{" - 0 0", " - 1 1", " 1 2 2"}, ordered.Await(3))
}

func TestAsyncCallsStayWithinTheirCapacity(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var running, most atomic.Int64
	want := make([]int64, 2000)
	for i := range want {
		want[i] = int64(i)
	}
	got, err := datastream.AsyncMap(datastream.FromSlice(engine.NewEnv(engine.BatchSize(64)), want), func(_ context.Context, n int64) (int64, error) {
		defer running.Add(-1)
		if now := running.Add(1); now > most.Load() {
			most.Store(now)
		}
		runtime.Gosched()
		return n, nil
	}, datastream.Capacity(5)).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.LessOrEqual(t, most.Load(), int64(5))
}

func TestAsyncTimeoutFallsBackOrFails(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewInput[int64](h)
	out := enginetest.Capture(h, datastream.AsyncMap(in.Stream(), newGates().call, datastream.CallTimeout(time.Second),
		datastream.Fallback(func(n int64, cause error) ([]int64, error) {
			assert.ErrorIs(t, cause, context.DeadlineExceeded)
			return []int64{-n}, nil
		})))
	datastream.AsyncMap(in.Stream(), newGates().call, datastream.CallTimeout(time.Minute)).Discard()
	in.Send(1)
	h.Advance(time.Second - ms)
	assert.Empty(t, out.Take())
	h.Advance(ms)
	assert.Equal(t, []int64{-1}, out.Take())
	assert.ErrorContains(t, h.Failure(func() { h.Advance(time.Minute) }), "took more than 1m0s")
}

func TestAsyncRetriesAndFailures(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	errBusy := errors.New("busy")
	run := func(policy datastream.RetryPolicy, f func(attempt int64) error) (int64, error) {
		var attempts atomic.Int64
		_, err := datastream.AsyncMap(datastream.FromSlice(engine.NewEnv(), []int64{0, 1}), func(ctx context.Context, n int64) (int64, error) {
			if n == 0 && policy.Attempts == 2 { // a call that only the job's failure ends
				<-ctx.Done()
			}
			if n == 0 {
				return 0, nil
			}
			return n, f(attempts.Add(1))
		}, datastream.Retry(policy)).Collect(t.Context())
		return attempts.Load(), err
	}
	attempts, err := run(datastream.RetryPolicy{Attempts: 5, Delay: ms, MaxDelay: 2 * ms}, func(attempt int64) error {
		return map[bool]error{true: errBusy}[attempt < 4]
	})
	require.NoError(t, err)
	assert.EqualValues(t, 4, attempts)
	_, err = run(datastream.RetryPolicy{Attempts: 2}, func(int64) error { return errBusy })
	assert.ErrorContains(t, err, "after 2 attempts: busy")
	attempts, err = run(datastream.RetryPolicy{Attempts: 2, If: func(error) bool { return false }}, func(int64) error { return errBusy })
	assert.ErrorIs(t, err, errBusy)
	assert.EqualValues(t, 1, attempts)
	_, err = run(datastream.RetryPolicy{Attempts: 2}, func(int64) error { panic("boom") })
	assert.ErrorContains(t, err, "panic at")
	_, err = run(datastream.RetryPolicy{Attempts: 2}, func(int64) error { runtime.Goexit(); return nil })
	assert.ErrorContains(t, err, "Goexit")
	_, err = run(datastream.RetryPolicy{}, nil)
	assert.ErrorContains(t, err, "at least one attempt")
}

func TestAsyncCallsInFlightSurviveCrashesAndRescaling(t *testing.T) {
	enginetest.CrashTest(t, func(h *enginetest.Harness) {
		in, g := enginetest.NewInput[int64](h), newGates()
		out := enginetest.Capture(h, datastream.AsyncMap(in.Stream().Rebalance(), g.call, datastream.Unordered()))
		close(g[0])
		in.Send(0, 1, 2)
		in.Send(3, 1, 0)
		close(g[1])
		in.Send(2)
		close(g[2])
		close(g[3])
		h.Finish()
		assert.ElementsMatch(t, []int64{0, 0, 1, 1, 2, 2, 3}, out.All())
	})
}

func TestAFullAsyncQueueLetsAJobStop(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	folder, g, called := t.TempDir(), newGates(), make(chan struct{}, 8)
	var got []int64
	start := func() *engine.Job {
		env := engine.NewEnv(engine.Checkpoints(folder))
		datastream.AsyncMap(datastream.FromSlice(env, []int64{0, 0, 0, 0}), func(ctx context.Context, n int64) (int64, error) {
			called <- struct{}{}
			return g.call(ctx, n)
		}, datastream.Capacity(1)).CollectInto(&got)
		job, err := env.Start(t.Context())
		require.NoError(t, err)
		return job
	}
	job := start()
	<-called
	require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))
	assert.Empty(t, called)
	close(g[0])
	_, err := start().Wait()
	require.NoError(t, err)
	assert.Len(t, got, 4)
}
