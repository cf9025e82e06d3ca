package datastream_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

func TestTimersFireInOrderAndCanChangeEachOther(t *testing.T) {
	everyWay(t, func(t *testing.T, env *engine.Env) {
		keyed := datastream.FromSlice(env, []event{{"a", 0, second(1)}, {"b", 0, second(1)}}).WithTimestamps("At").KeyBy("Key")
		fired := datastream.Process(keyed, func(c *datastream.Context) (datastream.Processor[event, event], error) {
			key := datastream.CurrentKey[string](c)
			return datastream.Processor[event, event]{
				OnRecord: func(event, func(event)) error {
					for _, n := range []int64{50, 10, 30, 10, 40, 20} {
						c.SetEventTimer(second(n))
					}
					c.DeleteEventTimer(second(20))
					c.DeleteEventTimer(second(50))
					c.SetEventTimer(second(50))
					return nil
				},
				OnTimer: func(timer datastream.Timer, emit func(event)) error {
					if emit(event{key(), timer.Time.Unix(), c.Timestamp()}); timer.Time.Equal(second(10)) {
						c.SetEventTimer(second(15))
						c.DeleteEventTimer(second(40))
						c.SetEventTimer(second(60))
					}
					return nil
				},
			}, nil
		})
		var want []event
		for _, key := range []string{"a", "b"} {
			for _, n := range []int64{10, 15, 30, 50, 60} {
				want = append(want, event{key, n, second(n)})
			}
		}
		assert.Equal(t, want, byKey(collect(t, fired)))
		assert.ElementsMatch(t, []int64{10, 10, 15, 15, 30, 30, 50, 50, 60, 60}, collect(t, stamps(fired)))
	})
}

// echoLater emits each key when the timer that set gives it fires.
func echoLater(in datastream.DataStream[int], set func(*datastream.Context)) datastream.DataStream[int] {
	return datastream.Process(in.KeyBy("value"), func(c *datastream.Context) (datastream.Processor[int, int], error) {
		key := datastream.CurrentKey[int](c)
		return datastream.Processor[int, int]{
			OnRecord: func(int, func(int)) error { set(c); return nil },
			OnTimer:  func(_ datastream.Timer, emit func(int)) error { emit(key()); return nil },
		}, nil
	})
}

func TestTheClockFiresTimersWithoutFurtherRecords(t *testing.T) {
	soon := func(c *datastream.Context) { c.SetProcessingTimer(c.Now().Add(time.Millisecond)) }
	processing := start(t, quiet(), func(in datastream.DataStream[int]) datastream.DataStream[int] { return echoLater(in, soon) })
	assert.ElementsMatch(t, []int{1, 2}, processing.exchange(2, 1, 2))

	ingestion := start(t, quiet(), func(in datastream.DataStream[int]) datastream.DataStream[int] {
		return echoLater(in.WithIngestionTime(), func(c *datastream.Context) { c.SetEventTimer(c.Timestamp()) })
	})
	assert.ElementsMatch(t, []int{1, 2}, ingestion.exchange(2, 1, 2))

	tomorrow := func(c *datastream.Context) { c.SetProcessingTimer(c.Now().Add(24 * time.Hour)) }
	assert.Empty(t, collect(t, echoLater(datastream.FromSlice(quiet(), []int{1}), tomorrow)))
	assert.Equal(t, []int{1}, collect(t, echoLater(datastream.FromSlice(quiet(engine.BatchMode()), []int{1}), tomorrow)))
}

func TestMisuseFailsTheJobWithTheRemedy(t *testing.T) {
	numbers := datastream.FromSlice(quiet(), []int{1})
	using := func(in datastream.Input[int], open func(c *datastream.Context) func()) error {
		return failure(t, onRecord(in, func(c *datastream.Context) func(int, func(int)) {
			f := open(c)
			return func(int, func(int)) { f() }
		}))
	}
	for want, err := range map[string]error{
		"call WithTimestamps": failure(t, echoLater(numbers, func(c *datastream.Context) { c.SetEventTimer(second(1)) })),
		"call KeyBy first":    using(numbers, func(c *datastream.Context) func() { return datastream.NewValueState[int](c, "n").Clear }),
		"declared too late": using(numbers.KeyBy(), func(c *datastream.Context) func() {
			return func() { datastream.NewValueState[int](c, "n") }
		}),
		"no current key": using(numbers.KeyBy(), func(c *datastream.Context) func() {
			datastream.NewListState[int](c, "n").Add(1)
			return nil
		}),
		"two states are named": using(numbers.KeyBy(), func(c *datastream.Context) func() {
			datastream.NewValueState[int](c, "n")
			return datastream.NewListState[int](c, "n").Clear
		}),
		"has no OnTimer": using(numbers.KeyBy(), func(c *datastream.Context) func() {
			return func() {
				defer func() { _ = recover() }()
				c.SetProcessingTimer(c.Now())
			}
		}),
		"is not a string": using(numbers.KeyBy("value"), func(c *datastream.Context) func() {
			return func() { datastream.CurrentKey[string](c)() }
		}),
		"panic at": using(numbers, func(*datastream.Context) func() { return func() { panic("boom") } }),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestCurrentKeyTakesSeveralFields(t *testing.T) {
	type inOrder struct {
		Key   string
		Value int64
	}
	type narrowed struct {
		Value int8
		Key   string
	}
	keyed := datastream.FromSlice(quiet(), []event{{"a", 1, second(1)}, {"a", 2, second(1)}}).KeyBy("Key", "Value")
	assert.ElementsMatch(t, []string{"{a 1} {1 a}", "{a 2} {2 a}"}, collect(t, onRecord(keyed, func(c *datastream.Context) func(event, func(string)) {
		first, other := datastream.CurrentKey[inOrder](c), datastream.CurrentKey[narrowed](c)
		return func(_ event, emit func(string)) { emit(fmt.Sprint(first(), other())) }
	})))
}

func TestSideOutputsHaveTheirOwnRecordsAndTimes(t *testing.T) {
	odd, unread := datastream.NewTag[string]("odd"), datastream.NewTag[bool]("unread")
	everyWay(t, func(t *testing.T, env *engine.Env) {
		even := onRecord(datastream.FromSlice(env, []int64{1, 2, 3}).WithTimestampsFunc(second), func(c *datastream.Context) func(int64, func(int64)) {
			emitOdd, drop := datastream.SideEmitter(c, odd), datastream.SideEmitter(c, unread)
			return func(n int64, emit func(int64)) {
				if drop(true); n%2 == 0 {
					emit(n)
				} else {
					emitOdd(fmt.Sprint(n))
				}
			}
		})
		var evens, times []int64
		var odds []string
		even.CollectInto(&evens)
		datastream.SideOutput(even, odd).CollectInto(&odds)
		stamps(datastream.SideOutput(even, odd).Rebalance()).CollectInto(&times)
		_, err := env.Execute(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int64{2}, evens)
		assert.Equal(t, []string{"1", "3"}, odds)
		assert.ElementsMatch(t, []int64{1, 3}, times)
		assert.Equal(t, []int64{2}, collect(t, even))
		assert.Equal(t, odds, collect(t, datastream.SideOutput(even, odd)))
	})
}

func TestConnectedStreamsShareStateAndTimers(t *testing.T) {
	everyWay(t, func(t *testing.T, env *engine.Env) {
		left := datastream.FromSlice(env, []event{{"x", 1, second(1)}, {"y", 2, second(2)}}).WithTimestamps("At")
		right := datastream.FromSlice(env, []int32{2, 3, 2})
		both := datastream.Connect(left.KeyBy("Value"), right.KeyBy("value"))
		counts := datastream.CoProcess(both, func(c *datastream.Context) (datastream.CoProcessor[event, int32, string], error) {
			count, key := datastream.NewReducingState(c, "count", func(a, b int) int { return a + b }), datastream.CurrentKey[int](c)
			report := func(n int, emit func(string)) error {
				count.Add(n)
				total, _ := count.Get()
				if total == 12 || key() != 2 {
					emit(fmt.Sprint(key(), "=", total))
				}
				return nil
			}
			return datastream.CoProcessor[event, int32, string]{
				OnFirst:  func(_ event, emit func(string)) error { return report(10, emit) },
				OnSecond: func(_ int32, emit func(string)) error { return report(1, emit) },
			}, nil
		})
		assert.ElementsMatch(t, []string{"1=10", "2=12", "3=1"}, collect(t, counts))
		texts := datastream.CoMap(datastream.Connect(left, right), func(e event) string { return e.Key }, func(n int32) string { return fmt.Sprint(n) })
		assert.ElementsMatch(t, []string{"x", "y", "2", "3", "2"}, collect(t, texts))
	})
}

func TestBroadcastStateIsRestoredAtAnyParallelism(t *testing.T) {
	dir := t.TempDir()
	run := func(parallelism int) *live[event, int64] {
		return start(t, quiet(engine.Parallelism(parallelism), engine.Checkpoints(dir)), func(in datastream.DataStream[event]) datastream.DataStream[int64] {
			rules, asks := in.Where(expr.Col("Value").Gt(expr.Lit(0))), in.Where(expr.Col("Value").Eq(expr.Lit(0)))
			return datastream.CoProcess(datastream.Connect(asks.KeyBy("Key"), rules.Broadcast()), func(c *datastream.Context) (datastream.CoProcessor[event, event, int64], error) {
				limits := datastream.NewBroadcastState[string, int64](c, "limits")
				return datastream.CoProcessor[event, event, int64]{
					OnFirst:  func(e event, emit func(int64)) error { limit, _ := limits.Get(e.Key); emit(limit); return nil },
					OnSecond: func(e event, emit func(int64)) error { limits.Put(e.Key, e.Value); emit(-1); return nil },
				}, nil
			})
		})
	}
	first := run(2)
	first.exchange(4, event{Key: "a", Value: 5}, event{Key: "b", Value: 6})
	first.stop()
	assert.ElementsMatch(t, []int64{5, 6, 0}, run(5).exchange(3, event{Key: "a"}, event{Key: "b"}, event{Key: "c"}))
}

func TestOperatorStateIsDealtOutOrUnited(t *testing.T) {
	dir := t.TempDir()
	run := func(parallelism int) *live[int, [2][]int] {
		return start(t, quiet(engine.Parallelism(parallelism), engine.Checkpoints(dir)), func(in datastream.DataStream[int]) datastream.DataStream[[2][]int] {
			return datastream.Process(in.Rebalance(), func(c *datastream.Context) (datastream.Processor[int, [2][]int], error) {
				own, all := datastream.NewOperatorState[int](c, "own"), datastream.NewUnionState[int](c, "all")
				return datastream.Processor[int, [2][]int]{
					OnRecord: func(n int, emit func([2][]int)) error { own.Add(n); all.Add(n); emit([2][]int{}); return nil },
					OnEnd: func(emit func([2][]int)) error {
						emit([2][]int{slices.Collect(own.All()), slices.Sorted(all.All())})
						return nil
					},
				}, nil
			})
		})
	}
	first := run(2)
	first.exchange(6, 1, 2, 3, 4, 5, 6)
	first.stop()
	rescaled := run(3)
	close(rescaled.in)
	var dealt []int
	for _, lists := range rescaled.exchange(3) {
		assert.Len(t, lists[0], 2)
		assert.Equal(t, []int{1, 2, 3, 4, 5, 6}, lists[1])
		dealt = append(dealt, lists[0]...)
	}
	assert.ElementsMatch(t, []int{1, 2, 3, 4, 5, 6}, dealt)
}

func TestRescalingKeepsCountsAndTimers(t *testing.T) {
	dir, keys := t.TempDir(), []int{1, 2, 3, 4, 5}
	var l *live[int, int]
	for round, parallelism := range []int{3, 2, 7, 1} {
		backend := []engine.Backend{engine.BackendMemory, engine.BackendPebble}[round%2]
		l = start(t, quiet(engine.Parallelism(parallelism), engine.Checkpoints(dir), engine.StateBackend(backend)), func(in datastream.DataStream[int]) datastream.DataStream[int] {
			return datastream.Process(in.WithTimestamps("value").KeyBy("value"), func(c *datastream.Context) (datastream.Processor[int, int], error) {
				count, key := datastream.NewValueState[int](c, "count"), datastream.CurrentKey[int](c)
				return datastream.Processor[int, int]{
					OnRecord: func(_ int, emit func(int)) error {
						n, found := count.Get()
						if count.Set(n + 1); !found {
							c.SetEventTimer(second(100))
						}
						emit(n + 1)
						return nil
					},
					OnTimer: func(_ datastream.Timer, emit func(int)) error { emit(-key()); return nil },
				}, nil
			})
		})
		assert.Equal(t, slices.Repeat([]int{round + 1}, 5), l.exchange(5, keys...))
		if parallelism > 1 {
			l.stop()
		}
	}
	close(l.in)
	assert.ElementsMatch(t, []int{-1, -2, -3, -4, -5}, l.exchange(5))
}

// keep emits what the key's state was, and then sets it.
func keep[V any](t *testing.T, dir string, value V) *live[int, V] {
	return start(t, quiet(engine.Checkpoints(dir)), func(in datastream.DataStream[int]) datastream.DataStream[V] {
		return onRecord(in.KeyBy("value"), func(c *datastream.Context) func(int, func(V)) {
			one, list, entries := datastream.NewValueState[V](c, "one"), datastream.NewListState[V](c, "list"), datastream.NewMapState[int, V](c, "map")
			return func(_ int, emit func(V)) {
				first, _ := one.Get()
				third, _ := entries.Get(7)
				emit(first)
				emit(append(slices.Collect(list.All()), first)[0])
				emit(third)
				one.Set(value)
				list.Add(value)
				entries.Put(7, value)
			}
		})
	})
}

func TestAChangedStateTypeIsMatchedByName(t *testing.T) {
	type before struct{ Hits, Bytes int64 }
	type after struct {
		Bytes int64
		Note  *string
		Hits  int64
	}
	dir := t.TempDir()
	first := keep(t, dir, before{1, 2})
	first.exchange(3, 1)
	first.stop()
	second := keep(t, dir, after{})
	assert.Equal(t, slices.Repeat([]after{{Bytes: 2, Hits: 1}}, 3), second.exchange(3, 1))
	second.stop()
	_, err := keep(t, dir, struct{ Hits string }{}).Wait()
	assert.ErrorContains(t, err, "Hits")
}

func TestATimerBurstDoesNotBlockBarriers(t *testing.T) {
	const timers = 10000
	env := quiet(engine.Parallelism(1), engine.BatchSize(16), engine.Checkpoints(t.TempDir()))
	keys := datastream.Generate(env, func(i int64) int { return int(i) }, datastream.Limit(timers)).WithTimestamps("value")
	var fired atomic.Int64
	var checkpointed atomic.Bool
	bursting := make(chan struct{})
	echoLater(keys, func(c *datastream.Context) { c.SetEventTimer(second(100)) }).ForEach(func(int) error {
		if fired.Add(1) == 1 {
			close(bursting)
		}
		if !checkpointed.Load() {
			time.Sleep(2 * time.Millisecond) // a slow sink
		}
		return nil
	})
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	<-bursting
	require.NoError(t, job.Checkpoint(t.Context()))
	assert.Less(t, fired.Load(), int64(timers))
	checkpointed.Store(true)
	_, err = job.Wait()
	require.NoError(t, err)
	assert.EqualValues(t, timers, fired.Load())
}

func TestQueryReadsARunningJobsState(t *testing.T) {
	type key struct {
		Key   string
		Value int
	}
	l := start(t, quiet(), func(in datastream.DataStream[event]) datastream.DataStream[event] {
		kept := onRecord(in.KeyBy("Key"), func(c *datastream.Context) func(event, func(event)) {
			last, all, at := datastream.NewValueState[event](c, "last"), datastream.NewListState[int64](c, "all"), datastream.NewMapState[int64, time.Time](c, "at")
			return func(e event, emit func(event)) { last.Set(e); all.Add(e.Value); at.Put(e.Value, e.At); emit(e) }
		}).UID("kept")
		return kept.KeyBy("Key", "Value").Reduce(func(_, b event) event { return b }).Name("latest").KeyBy("Key").Sum("Value").UID("sum")
	})
	l.exchange(2, event{"a", 1, second(1)}, event{"a", 2, second(2)})
	ctx := t.Context()
	is := func(want any) func(any, bool, error) {
		return func(got any, found bool, err error) {
			require.NoError(t, err)
			assert.Equal(t, want != nil, found)
			if found {
				assert.Equal(t, want, got)
			}
		}
	}
	is(event{"a", 2, second(2)})(datastream.Query[event](ctx, l.Job, "kept", "last", "a"))
	is(nil)(datastream.Query[event](ctx, l.Job, "kept", "last", "b"))
	is([]int64{1, 2})(datastream.Query[[]int64](ctx, l.Job, "kept", "all", "a"))
	is(map[int64]time.Time{1: second(1), 2: second(2)})(datastream.Query[map[int64]time.Time](ctx, l.Job, "kept", "at", "a"))
	is(event{"a", 1, second(1)})(datastream.Query[event](ctx, l.Job, "latest", "", key{"a", 1}))
	is(struct{ Value int }{3})(datastream.Query[struct{ Value int }](ctx, l.Job, "sum", "", "a"))
	_, _, err := datastream.Query[int](ctx, l.Job, "kept", "lats", "a")
	assert.ErrorContains(t, err, `["all" "at" "last"]`)
}

func BenchmarkProcess(b *testing.B) {
	env := quiet(engine.Parallelism(1))
	keys := datastream.Generate(env, func(i int64) int64 { return i * 7919 % 100000 }, datastream.Limit(int64(b.N)))
	onRecord(keys.KeyBy("value"), func(c *datastream.Context) func(int64, func(int64)) {
		count := datastream.NewValueState[int64](c, "count")
		return func(_ int64, emit func(int64)) {
			n, _ := count.Get()
			count.Set(n + 1)
			emit(n)
		}
	}).Discard()
	_, err := env.Execute(b.Context())
	require.NoError(b, err)
}

func TestReduceKeepsItsResultsThroughEvictionsAndRestores(t *testing.T) {
	const keys = 20000
	type total struct {
		Key   int64
		Trail string
	}
	env := quiet(engine.Parallelism(1), engine.Memory(16<<20))
	steps := datastream.Generate(env, func(i int64) total { return total{i % keys, fmt.Sprint(i / keys)} }, datastream.Limit(3*keys))
	trails := steps.KeyBy("Key").Reduce(func(a, b total) total { return total{a.Key, a.Trail + b.Trail} })
	assert.Len(t, collect(t, trails.Filter(func(r total) bool { return r.Trail == "012" })), keys)

	dir := t.TempDir()
	for _, want := range [][]int{{1}, {1, 1}} {
		l := start(t, quiet(engine.Checkpoints(dir)), func(in datastream.DataStream[[]int]) datastream.DataStream[[]int] {
			sums := datastream.Map(in, func(ns []int) int { return ns[0] }).KeyBy("value").Reduce(func(a, b int) int { return a + b })
			lists := datastream.Map(sums, func(n int) []int { return []int{n} })
			return lists.KeyBy().Reduce(func(a, b []int) []int { return append(slices.Clip(a), b[0]-len(a)) })
		})
		assert.Equal(t, [][]int{want}, l.exchange(1, []int{1}))
		l.stop()
	}
}
