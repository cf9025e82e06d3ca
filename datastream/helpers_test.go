package datastream_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
)

type event struct {
	Key   string
	Value int64
	At    time.Time
}

func second(n int64) time.Time { return time.Unix(n, 0).UTC() }

func randomEvents(seed uint64, n, keys int) []event {
	rng := rand.New(rand.NewPCG(seed, 1))
	events := make([]event, n)
	for i := range events {
		events[i] = event{fmt.Sprint("a rather long key ", rng.IntN(keys)), rng.Int64N(1000), second(int64(i/10) + 1)}
	}
	return events
}

func quiet(options ...engine.Option) *engine.Env {
	return engine.NewEnv(append([]engine.Option{engine.Parallelism(2), engine.Logger(slog.New(slog.DiscardHandler))}, options...)...)
}

// everyWay runs a test at several batch sizes and parallelisms, on both backends.
func everyWay(t *testing.T, test func(t *testing.T, env *engine.Env)) {
	for name, options := range map[string][]engine.Option{
		"one subtask": {engine.Parallelism(1)},
		"tiny":        {engine.Parallelism(3), engine.BatchSize(1), engine.DisableChaining()},
		"pebble":      {engine.BatchSize(37), engine.StateBackend(engine.BackendPebble)},
	} {
		t.Run(name, func(t *testing.T) { test(t, quiet(options...)) })
	}
}

func collect[T any](t *testing.T, s datastream.DataStream[T]) []T {
	t.Helper()
	records, err := s.Collect(t.Context())
	require.NoError(t, err)
	return records
}

func failure[T any](t *testing.T, s datastream.DataStream[T]) error {
	_, err := s.Collect(t.Context())
	return err
}

// byKey orders records by key, and keeps the order within each.
func byKey(events []event) []event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return strings.Compare(a.Key, b.Key) })
}

// onRecord is a process function that has only an OnRecord, which open returns.
func onRecord[T, U any](in datastream.Input[T], open func(c *datastream.Context) func(T, func(U))) datastream.DataStream[U] {
	return datastream.Process(in, func(c *datastream.Context) (datastream.Processor[T, U], error) {
		f := open(c)
		return datastream.Processor[T, U]{OnRecord: func(record T, emit func(U)) error {
			f(record, emit)
			return nil
		}}, nil
	})
}

// stamps returns each record's timestamp in seconds.
func stamps[T any](s datastream.DataStream[T]) datastream.DataStream[int64] {
	return onRecord(s, func(c *datastream.Context) func(T, func(int64)) {
		return func(_ T, emit func(int64)) { emit(c.Timestamp().Unix()) }
	})
}

// live is a running job that reads one channel and writes another.
type live[T, U any] struct {
	*engine.Job
	t   *testing.T
	in  chan T
	out chan U
}

func start[T, U any](t *testing.T, env *engine.Env, build func(datastream.DataStream[T]) datastream.DataStream[U]) *live[T, U] {
	l := &live[T, U]{t: t, in: make(chan T, 1<<14), out: make(chan U, 1<<14)}
	build(datastream.FromChannel(env, l.in).UID("in")).ToChannel(l.out).UID("out")
	var err error
	l.Job, err = env.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { <-l.Done() })
	return l
}

// exchange sends records, and waits for n results.
func (l *live[T, U]) exchange(n int, records ...T) (results []U) {
	l.t.Helper()
	for _, record := range records {
		l.in <- record
	}
	for len(results) < n {
		select {
		case result := <-l.out:
			results = append(results, result)
		case <-l.Done():
			if len(l.out) == 0 {
				_, err := l.Wait()
				require.FailNow(l.t, "the job ended early", "after %v: %v", results, err)
			}
		}
	}
	return results
}

func (l *live[T, U]) stop() {
	l.t.Helper()
	require.NoError(l.t, l.Stop(l.t.Context(), engine.StopOptions{}))
}
