package datastream_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

func TestRollingAggregatesEqualALoop(t *testing.T) {
	events := randomEvents(1, 400, 7)
	rolled := func(f func(a, b event) event) (want []event) {
		last := map[string]event{}
		for _, e := range events {
			if before, found := last[e.Key]; found {
				e = f(before, e)
			}
			last[e.Key], want = e, append(want, e)
		}
		return byKey(want)
	}
	sum := func(a, b event) event { return event{a.Key, a.Value + b.Value, a.At} }
	everyWay(t, func(t *testing.T, env *engine.Env) {
		keyed := datastream.FromSlice(env, events).KeyBy("Key")
		computed := datastream.FromSlice(env, events).KeyByExpr(datastream.Func(func(e event) string { return e.Key + "!" }))
		for _, s := range []datastream.DataStream[event]{keyed.Sum("Value"), keyed.Reduce(sum), computed.Sum("Value"), computed.Reduce(sum)} {
			assert.Equal(t, rolled(sum), byKey(collect(t, s)))
		}
		assert.Equal(t, rolled(func(a, b event) event { return event{a.Key, min(a.Value, b.Value), a.At} }), byKey(collect(t, keyed.Min("Value"))))
		assert.Equal(t, rolled(func(a, b event) event {
			if b.Value > a.Value {
				return b
			}
			return a
		}), byKey(collect(t, keyed.MaxBy("Value"))))
	})
}

func TestCountFillsKeysAndCount(t *testing.T) {
	type counted struct {
		Count int
		Value string
	}
	words := datastream.FromSlice(quiet(), []string{"a", "b", "a"})
	assert.ElementsMatch(t, []counted{{1, "a"}, {1, "b"}, {2, "a"}}, collect(t, datastream.Count[counted](words.KeyBy("value"))))
	assert.Equal(t, []int64{1, 2, 3}, collect(t, datastream.Count[int64](words.KeyBy())))
	assert.Equal(t, []string{"a", "ab", "aba"}, collect(t, words.KeyBy().Reduce(func(a, b string) string { return a + b })))
}

func TestBatchModeEmitsOnlyFinalResults(t *testing.T) {
	events := []event{{"a", 1, second(1)}, {"b", 2, second(2)}, {"a", 3, second(3)}}
	keyed := datastream.FromSlice(quiet(engine.BatchMode()), events).WithTimestamps("At").KeyBy("Key")
	sums := keyed.Reduce(func(a, b event) event { return event{a.Key, a.Value + b.Value, a.At} })
	assert.Equal(t, []event{{"a", 4, second(1)}, {"b", 2, second(2)}}, byKey(collect(t, sums)))
	assert.ElementsMatch(t, []int64{3, 2}, collect(t, stamps(sums)))
}

func TestTimestampsSurviveEveryKindOfFunction(t *testing.T) {
	events := randomEvents(2, 200, 5)
	everyWay(t, func(t *testing.T, env *engine.Env) {
		source := datastream.FromSlice(env, events)
		millis := datastream.Func(func(e event) int64 { return e.At.UnixMilli() })
		for _, s := range []datastream.DataStream[event]{
			source.WithTimestamps("At"), source.WithTimestampsExpr(millis), source.WithTimestampsFunc(func(e event) time.Time { return e.At }),
		} {
			s = datastream.FlatMap(s.Where(expr.Col("Value").Gt(expr.Lit(99))), func(e event, emit func(event)) { emit(e); emit(e) })
			s = datastream.MapBatches[event](s.Shuffle(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return b, nil })
			s = datastream.Project[event](s.Filter(func(e event) bool { return e.Value < 900 }), expr.Lit(0).As("Value"))
			s = s.KeyBy("Key").Reduce(func(_, b event) event { return b })
			agree := collect(t, onRecord(s, func(c *datastream.Context) func(event, func(bool)) {
				return func(e event, emit func(bool)) { emit(c.Timestamp().Equal(e.At)) }
			}))
			assert.Len(t, agree, 2*len(slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Value < 100 || e.Value >= 900 })))
			assert.NotContains(t, agree, false)
		}
	})
}

func TestWatermarksDecideWhatIsLate(t *testing.T) {
	late := func(t *testing.T, env *engine.Env, seconds []int64, options ...datastream.WatermarkOption) []int64 {
		times := datastream.FromSlice(env, seconds).WithTimestampsFunc(second, options...)
		return collect(t, onRecord(times, func(c *datastream.Context) func(int64, func(int64)) {
			return func(n int64, emit func(int64)) {
				if !c.Timestamp().After(c.Watermark()) {
					emit(n)
				}
			}
		}))
	}
	everyWay(t, func(t *testing.T, env *engine.Env) {
		assert.Equal(t, []int64{9}, late(t, env, []int64{10, 10, 9, 11}))
		assert.Equal(t, []int64{6}, late(t, env, []int64{10, 7, 6, 11}, datastream.BoundedDisorder(3*time.Second)))
		assert.Empty(t, late(t, env, []int64{10, 1 << 40, 11}, datastream.FutureGuard(time.Hour)))
		assert.Equal(t, []int64{8}, late(t, env, []int64{7, 3, 10, 8}, datastream.CustomWatermarks(func() func(int64, time.Time) time.Time {
			return func(n int64, at time.Time) (watermark time.Time) {
				if n%10 == 0 {
					watermark = at
				}
				return watermark
			}
		})))
	})
}

func TestCollectLogsWhatWasLate(t *testing.T) {
	var log strings.Builder
	env := quiet(engine.Parallelism(1), engine.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	events := datastream.FromSlice(env, []event{{"a", 1, second(50)}, {"a", 2, second(1)}, {"a", 4, second(2)}})
	sums := collect(t, events.WithTimestamps("At").KeyBy("Key").Window(datastream.Tumbling(10*time.Second)).Sum("Value"))
	assert.Equal(t, []event{{"a", 1, second(50)}}, sums)
	assert.Regexp(t, "too late.* rows=2", log.String())
}

func TestPartitionersPlaceRecords(t *testing.T) {
	numbers := datastream.Generate(quiet(engine.Parallelism(4)), func(i int64) int64 { return i }, datastream.Limit(400), datastream.Splits(2))
	placed := func(s datastream.DataStream[int64]) (counts [4]int) {
		for _, i := range collect(t, datastream.MapWith(s, func(s *datastream.Subtask) (func(int64) (int, error), error) {
			return func(int64) (int, error) { return s.Index(), nil }, nil
		})) {
			counts[i]++
		}
		return counts
	}
	assert.Equal(t, [4]int{100, 100, 100, 100}, placed(numbers.Rebalance()))
	assert.Equal(t, [4]int{400, 400, 400, 400}, placed(numbers.Broadcast()))
	assert.Equal(t, [4]int{400}, placed(numbers.Global()))
	assert.Equal(t, [4]int{0, 0, 0, 400}, placed(numbers.PartitionCustom(func(_ int64, n int) int { return n - 1 })))
	assert.NotContains(t, placed(numbers.Shuffle()), 0)
	assert.Equal(t, [4]int{0, 0}, [4]int{placed(numbers.Forward())[2], placed(numbers.DisableChaining())[3]})
	one := datastream.FromSlice(quiet(engine.Parallelism(4)), make([]int64, 400))
	second := one.PartitionCustom(func(int64, int) int { return 1 }).SetParallelism(2)
	assert.Equal(t, [4]int{0, 0, 200, 200}, placed(second.Rescale()))
	assert.Len(t, collect(t, numbers.Union(numbers, numbers.Rebalance())), 1200)
}

func TestMistakesNameTheirLineAndRemedy(t *testing.T) {
	env := quiet()
	events := datastream.FromSlice(env, randomEvents(3, 5, 2))
	text := func(event) string { return "" }
	for want, err := range map[string]error{
		`no field "Kye"`:               events.KeyBy("Kye").Sum("Value").Err(),
		"it must be a time":            events.WithTimestamps("Key").Err(),
		"cannot be negative":           events.WithTimestamps("At", datastream.BoundedDisorder(-1)).Err(),
		"this stream's records":        events.WithTimestamps("At", datastream.CustomWatermarks[int](nil)).Err(),
		"the function is nil":          datastream.Process[event, int](events, nil).Err(),
		"only one of the streams":      datastream.CoMap(datastream.Connect(events.KeyBy("Key"), events), text, text).Err(),
		"Cast one":                     datastream.CoMap(datastream.Connect(events.KeyBy("At"), events.KeyBy("Value")), text, text).Err(),
		"different environments":       events.Union(datastream.FromSlice(quiet(), []event{})).Err(),
		"has no side outputs":          datastream.SideOutput(events, datastream.NewTag[int]("x")).Err(),
		"the zero DataStream":          datastream.CoMap(datastream.Connected[event, event]{}, text, text).Err(),
		"the rate must be":             datastream.Generate(env, second, datastream.Rate(0)).Err(),
		"the channel is nil":           datastream.FromChannel[int](env, nil).Err(),
		"must come from engine.NewEnv": datastream.FromSlice(nil, []int{1}).Err(),
	} {
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, " at datastream_test.go:")
	}
	events.Discard().SetParallelism(0)
	_, err := env.Execute(t.Context())
	assert.ErrorContains(t, err, "the parallelism is 0")
}

func TestASlowStreamNeverWaitsForABatchToFill(t *testing.T) {
	l := start(t, quiet(), func(in datastream.DataStream[int]) datastream.DataStream[int] {
		return datastream.Map(in, func(n int) int { return n }).KeyBy("value").Sum("value")
	})
	assert.Equal(t, []int{2}, l.exchange(1, 2))
	assert.Equal(t, []int{4}, l.exchange(1, 2))

	seen := make(chan struct{})
	var got []int
	for n, err := range datastream.FromSeq(quiet(), func(yield func(int) bool) {
		for n := 0; n < 3 && yield(n); n++ {
			<-seen
		}
	}).All(t.Context()) {
		require.NoError(t, err)
		got = append(got, n)
		seen <- struct{}{}
	}
	assert.Equal(t, []int{0, 1, 2}, got)
}

func TestAnIteratorsFailureFailsTheJob(t *testing.T) {
	assert.ErrorContains(t, failure(t, datastream.FromSeq2(quiet(), func(yield func(int, error) bool) { yield(0, io.EOF) })), "the iterator failed: EOF")
	assert.ErrorContains(t, failure(t, datastream.FromSeq(quiet(), func(func(int) bool) { panic("boom") })), "boom")
}

func TestLeavingTheLoopStopsAnEndlessJob(t *testing.T) {
	for _, rate := range []float64{1000, 1e12} {
		var got []int64
		for n, err := range datastream.Generate(quiet(), func(i int64) int64 { return i }, datastream.Rate(rate)).All(t.Context()) {
			require.NoError(t, err)
			if got = append(got, n); n == 3 {
				break
			}
		}
		assert.Equal(t, []int64{0, 1, 2, 3}, got)
	}
}

// ledger is a source of the numbers below a limit, and a transactional sink.
type ledger struct {
	limit     int
	mu        sync.Mutex
	next      int
	prepared  map[int][]int
	committed []int
}

type ledgerSource struct{ *ledger }

func (ledgerSource) Splits(context.Context) ([]string, error) { return []string{"0", "1"}, nil }

func (s ledgerSource) Open(_ context.Context, split string, read int) (datastream.SplitReader[int, int], error) {
	parity, err := strconv.Atoi(split)
	return &ledgerReader{s.limit, parity, read}, err
}

type ledgerReader struct{ limit, parity, read int }

func (r *ledgerReader) Close() error { return nil }

func (r *ledgerReader) Read(dst []int) (n, position int, err error) {
	dst[0] = 2*r.read + r.parity
	if r.read++; dst[0]+2 >= r.limit {
		err = io.EOF
	}
	if dst[0] >= r.limit {
		return 0, r.read, err
	}
	return 1, r.read, err
}

func (l *ledger) Open(context.Context, string, int) (datastream.TransactionWriter[int, int], error) {
	return &ledgerWriter{of: l}, nil
}

func (l *ledger) Commit(_ context.Context, transaction int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed = append(l.committed, l.prepared[transaction]...)
	delete(l.prepared, transaction)
	return nil
}

func (l *ledger) Abort(context.Context, string) error {
	clear(l.prepared)
	return nil
}

type ledgerWriter struct {
	of   *ledger
	open []int
}

func (w *ledgerWriter) Close() error { return nil }

func (w *ledgerWriter) Write(records []int) error {
	w.open = append(w.open, records...)
	return nil
}

func (w *ledgerWriter) Prepare() (int, error) {
	w.of.mu.Lock()
	defer w.of.mu.Unlock()
	w.of.next++
	w.of.prepared[w.of.next], w.open = w.open, nil
	return w.of.next, nil
}

func TestSourcesAndSinksAreExactlyOnceAcrossRestarts(t *testing.T) {
	const n = 300
	want := make([]int, n)
	for i := range want {
		want[i] = i
	}
	for name, source := range map[string]func(*engine.Env) datastream.DataStream[int]{
		"slice": func(env *engine.Env) datastream.DataStream[int] { return datastream.FromSlice(env, want) },
		"generator": func(env *engine.Env) datastream.DataStream[int] {
			return datastream.Generate(env, func(i int64) int { return int(i) }, datastream.Limit(n), datastream.Splits(3))
		},
		"own": func(env *engine.Env) datastream.DataStream[int] {
			return datastream.FromSource(env, ledgerSource{&ledger{limit: n}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var job atomic.Pointer[engine.Job]
			env := quiet(engine.BatchSize(1), engine.Checkpoints(t.TempDir(), engine.Interval(time.Millisecond)),
				engine.Restarts(engine.FixedDelay(10, 0)), engine.OnStart(job.Store))
			var failed atomic.Int64
			var calls atomic.Int64
			flaky := datastream.TryMap(source(env), func(i int) (int, error) {
				if int64(job.Load().Status().Checkpoints.Completed) <= failed.Load() && failed.Load() < 2 {
					time.Sleep(5 * time.Millisecond) // slow enough for checkpoints to fall inside the input
				} else if calls.Add(1)%20 == 0 && failed.Add(1) <= 2 {
					return 0, errors.New("flaky")
				}
				return i, nil
			})
			sink := &ledger{prepared: map[int][]int{}}
			var collected []int
			datastream.WriteTransactions(flaky, sink)
			flaky.CollectInto(&collected)
			_, err := env.Execute(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, slices.Sorted(slices.Values(sink.committed)))
			assert.Equal(t, want, slices.Sorted(slices.Values(collected)))
		})
	}
}

func BenchmarkGenerate(b *testing.B) {
	type sample struct{ Key, Value, Millis int64 }
	env := quiet()
	datastream.Generate(env, func(i int64) sample { return sample{i % 100000, 1, i >> 10} }, datastream.Limit(int64(b.N))).Discard()
	_, err := env.Execute(b.Context())
	require.NoError(b, err)
}

func TestWithErrKeepsTheFirstMistake(t *testing.T) {
	numbers := datastream.FromSlice(engine.NewEnv(), []int{1})
	require.NoError(t, numbers.WithErr(nil).Err())
	_, err := numbers.WithErr(assert.AnError).WithErr(context.Canceled).Collect(t.Context())
	assert.ErrorIs(t, err, assert.AnError)
}
