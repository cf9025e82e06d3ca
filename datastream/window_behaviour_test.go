package datastream_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
	"github.com/millrace/millrace/expr"
)

func countTexts(totals []windowTotal) (texts []string) {
	for _, total := range totals {
		texts = append(texts, fmt.Sprintf("[%d,%d)=%d", total.WindowStart.UnixMilli(), total.WindowEnd.UnixMilli(), total.Count))
	}
	return texts
}

func TestEventTimeFaults(t *testing.T) {
	const hour = 3_600_000
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	spring, autumn := time.Date(2025, 3, 30, 0, 0, 0, 0, berlin).UnixMilli(), time.Date(2025, 10, 26, 0, 0, 0, 0, berlin).UnixMilli()
	for name, c := range map[string]struct {
		windows  datastream.Windows
		lateness time.Duration
		script   string
		want     []string
	}{
		"the last window fires at the end": {datastream.Tumbling(10 * ms), 0, "k@1 k@2 k@11", []string{"[0,10)=2", "[10,20)=1"}},
		"a late row joins sessions":        {datastream.Sessions(10 * ms), 100 * ms, "k@0 k@18 12 k@9 30", []string{"[0,10)=1", "[0,28)=3"}},
		"late for one sliding window only": {datastream.Sliding(10*ms, 5*ms), 0, "k@6 11 k@7", []string{"[0,10)=1", "[5,15)=2"}},
		"before 1970":                      {datastream.Tumbling(10 * ms), 0, "k@-1 k@-10 k@-11 k@-25", []string{"[-30,-20)=1", "[-20,-10)=1", "[-10,0)=2"}},
		"daylight saving": {
			datastream.Tumbling(24 * time.Hour).In(berlin), 0, fmt.Sprintf("k@%d k@%d k@%d k@%d", spring, spring+23*hour-1, autumn, autumn+25*hour-1),
			[]string{fmt.Sprintf("[%d,%d)=2", spring, spring+23*hour), fmt.Sprintf("[%d,%d)=2", autumn, autumn+25*hour)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := enginetest.New(t)
			in, outputs := enginetest.NewTimedInput(h, tick.at), map[string]*enginetest.Output[windowTotal]{}
			for way, s := range totalsEveryWay(in.Stream().KeyBy("Key").Window(c.windows).AllowedLateness(c.lateness)) {
				outputs[way] = enginetest.Capture(h, s)
			}
			play(t, in, c.script)
			h.Finish()
			for way, output := range outputs {
				assert.Equal(t, c.want, countTexts(output.All()), way)
			}
		})
	}
}

func TestAStopFiresNoWindowAndTheWatermarkIsRemembered(t *testing.T) {
	savepoint := t.TempDir()
	start := func(script string, options ...engine.Option) (*enginetest.Harness, *enginetest.Output[string]) {
		h := enginetest.New(t, options...)
		in := enginetest.NewTimedInput(h, tick.at)
		out := enginetest.Capture(h, listTimes(in.Stream().KeyBy("Key").Window(datastream.Tumbling(10*ms))))
		play(t, in, script)
		return h, out
	}
	h, out := start("k@1 k@2 k@11 10")
	require.NoError(t, h.Job().Stop(t.Context(), engine.StopOptions{Savepoint: savepoint}))
	assert.Equal(t, []string{"k[0,10)=[1 2]"}, out.All())
	h, out = start("k@13 k@3", engine.RestoreFrom(savepoint), engine.Parallelism(2))
	h.Finish()
	assert.Equal(t, []string{"k[10,20)=[11 13]"}, out.All())
	var late int64
	for _, operator := range h.Job().Status().Operators {
		for _, subtask := range operator.Subtasks {
			late += subtask.LateRows
		}
	}
	assert.EqualValues(t, 1, late)
}

func TestAnOuterIntervalJoinDoesNotPadAMatch(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewTimedInput(h, tick.at)
	left, right := sidesOf(in.Stream())
	out := enginetest.Capture(h, datastream.FullIntervalJoin(left, right, -5*ms, 5*ms))
	play(t, in, "k@10 K@10 12 20")
	h.Finish()
	assert.Equal(t, []datastream.Pair[*tick, *tick]{{Left: &tick{"k", 10, 1}, Right: &tick{"K", 10, 2}}}, out.All())
}

func TestProcessingTimeWindowsFollowTheClock(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewInput[int64](h)
	add := func(a, b int64) int64 { return a + b }
	tumbling := in.Stream().WindowAll(datastream.Tumbling(time.Minute).ByProcessingTime())
	sessions := in.Stream().WindowAll(datastream.Sessions(time.Minute).ByProcessingTime())
	var outputs []*enginetest.Output[int64]
	for _, s := range []datastream.DataStream[int64]{
		tumbling.Sum("value"), tumbling.Reduce(add), tumbling.Trigger(datastream.ProcessingTimeTrigger()).Sum("value"),
		sessions.Sum("value"), sessions.Reduce(add),
		tumbling.Trigger(datastream.ContinuousProcessingTimeTrigger(20 * time.Second)).Reduce(add),
		datastream.Aggregate[int64](tumbling, expr.CountRows()),
		datastream.Aggregate[int64](in.Stream().WindowAll(datastream.TumblingCount(2)), expr.CountRows()),
	} {
		outputs = append(outputs, enginetest.Capture(h, s))
	}
	taken := func() (all [][]int64) {
		for _, output := range outputs {
			all = append(all, output.Take())
		}
		return all
	}
	in.Send(1)
	h.Advance(time.Minute - ms)
	in.Send(2)
	assert.Equal(t, [][]int64{nil, nil, nil, nil, nil, {1, 1}, nil, {2}}, taken())
	h.Advance(ms)
	assert.Equal(t, [][]int64{{3}, {3}, {3}, nil, nil, {3}, {2}, nil}, taken())
	h.Advance(time.Hour)
	assert.Equal(t, [][]int64{nil, nil, nil, {3}, {3}, nil, nil, nil}, taken())
}

func TestBatchModeFiresEveryWindow(t *testing.T) {
	d := newDisordered(9, "abc", 10, 45)
	env := engine.NewEnv(engine.BatchMode(), engine.Parallelism(2))
	keyed := datastream.FromSlice(env, d.all()).WithTimestamps("Time").KeyBy("Key")
	want, _ := windowKinds["session"].naive(disordered{{ticks: d.all()}}, 0)
	for way, s := range totalsEveryWay(keyed.Window(windowKinds["session"].windows)) {
		got, err := s.Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, sortedTexts(want), sortedTexts(got), way)
	}
	got, err := datastream.FromSlice(env, []int64{7}).WindowAll(datastream.Tumbling(time.Hour).ByProcessingTime()).
		Reduce(func(a, b int64) int64 { return a + b }).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{7}, got)
}

func TestBuiltInAggregatesAndKeysOfSeveralFields(t *testing.T) {
	type key struct {
		Key  string
		Even bool
	}
	h := enginetest.New(t)
	in := enginetest.NewTimedInput(h, tick.at)
	w := in.Stream().KeyBy("Key").Window(datastream.Tumbling(10 * ms))
	var outputs []*enginetest.Output[tick]
	for _, w := range []datastream.Windowed[tick]{w, w.Trigger(datastream.EventTimeTrigger())} {
		outputs = append(outputs, enginetest.Capture(h, w.Sum("Value")), enginetest.Capture(h, w.Min("Value")), enginetest.Capture(h, w.Max("Value")),
			enginetest.Capture(h, w.MinBy("Value")), enginetest.Capture(h, w.MaxBy("Value")))
	}
	average := enginetest.Capture(h, datastream.Aggregate[float64](w, expr.Avg(expr.Col("Value"))))
	even := datastream.Func(func(e tick) bool { return e.Time%2 == 0 })
	var keys []*enginetest.Output[key]
	for _, keyed := range []datastream.Keyed[tick]{
		in.Stream().KeyByExpr(expr.Col("Key"), even), in.Stream().KeyByExpr(datastream.Func(func(e tick) key { return key{e.Key, e.Time%2 == 0} })),
	} {
		keys = append(keys, enginetest.Capture(h, datastream.ProcessWindow(keyed.Window(datastream.Tumbling(10*ms)),
			func(k key, _ datastream.Window, _ iter.Seq[tick], emit func(key)) error {
				emit(k)
				return nil
			})))
	}
	in.Send(tick{"k", 1, 5}, tick{"k", 2, 2}, tick{"k", 3, 8}, tick{"k", 4, 2}, tick{"k", 5, 8})
	h.Finish()
	for i, output := range outputs {
		assert.Equal(t, []tick{{"k", 1, 25}, {"k", 1, 2}, {"k", 1, 8}, {"k", 2, 2}, {"k", 3, 8}}[i%5:][:1], output.All(), i)
	}
	assert.Equal(t, []float64{5}, average.All())
	for _, output := range keys {
		assert.ElementsMatch(t, []key{{"k", false}, {"k", true}}, output.All())
	}
}

func TestCustomTriggerAndEvictor(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewTimedInput(h, tick.at)
	sumOrTimeout := datastream.CustomTrigger(datastream.TriggerFuncs[tick]{
		OnRecord: func(c datastream.TriggerContext, e tick) datastream.TriggerAction {
			if c.State()[0] += e.Value; c.State()[0] < 10 {
				c.SetProcessingTimer(c.Now().Add(time.Second))
				return datastream.Continue
			}
			c.State()[0] = 0
			c.SetProcessingTimer(time.Time{})
			return datastream.FireAndPurge
		},
		OnTimer:    func(datastream.TriggerContext, datastream.Timer) datastream.TriggerAction { return datastream.Fire },
		OnComplete: func(datastream.TriggerContext) datastream.TriggerAction { return datastream.Fire },
	})
	noZeros := datastream.CustomEvictor(func(_ datastream.Window, ticks []tick, evict []bool) {
		for i, e := range ticks {
			evict[i] = e.Value == 0
		}
	})
	out := enginetest.Capture(h, listTimes(in.Stream().KeyBy("Key").Window(datastream.GlobalWindow()).Trigger(sumOrTimeout).Evictor(noZeros)))
	in.Send(tick{"a", 1, 4}, tick{"a", 2, 0}, tick{"b", 3, 1}, tick{"a", 4, 6})
	assert.Equal(t, []string{"a=[1 4]"}, out.Take())
	h.Advance(time.Second)
	assert.Equal(t, []string{"b=[3]"}, out.Take())
	in.Send(tick{"b", 5, 1})
	h.Finish()
	assert.Equal(t, []string{"b=[3 5]"}, out.Take())
}

func TestLargeSessionsMergeAndCanBeReadInNestedLoops(t *testing.T) {
	const n = 60_000
	env := engine.NewEnv(engine.StateBackend(engine.BackendPebble), engine.Parallelism(1))
	ticks := datastream.Generate(env, func(i int64) tick { return tick{"k", i%2*15 + i/n*7, i} }, datastream.Limit(n+1))
	w := ticks.WithTimestamps("Time", datastream.BoundedDisorder(time.Second)).KeyBy("Key").Window(datastream.Sessions(10 * ms))
	got, err := datastream.ProcessWindow(w, func(_ string, _ datastream.Window, ticks iter.Seq[tick], emit func(int64)) error {
		var sum int64
		for e := range ticks {
			if sum += e.Value; e.Value%20_000 == 0 {
				emit(int64(len(slices.Collect(ticks))))
			}
		}
		emit(sum)
		return nil
	}).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{n + 1, n + 1, n + 1, n + 1, n * (n + 1) / 2}, got)
}

func TestABurstOfWindowsYieldsToACheckpoint(t *testing.T) {
	const keys = 10_000
	env, results := engine.NewEnv(engine.Parallelism(1), engine.Checkpoints(t.TempDir(), engine.Interval(0))), make(chan tick)
	datastream.Generate(env, func(i int64) tick { return tick{Key: fmt.Sprint(i)} }, datastream.Limit(keys)).WithTimestamps("Time").
		KeyBy("Key").Window(datastream.Tumbling(10 * ms)).Reduce(func(a, _ tick) tick { return a }).ToChannel(results)
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	<-results
	taken, stopped := 1, make(chan error, 1)
	go func() { stopped <- job.Checkpoint(context.WithoutCancel(t.Context())) }()
	slow := time.NewTicker(200 * time.Microsecond)
	defer slow.Stop()
	for ; len(stopped) == 0 && taken < keys; <-slow.C {
		select {
		case <-results:
			taken++
		default:
		}
	}
	assert.Less(t, taken, keys, "the checkpoint waited for the whole burst")
	for ; taken < keys; taken++ {
		<-results
	}
	require.NoError(t, <-stopped)
	_, err = job.Wait()
	require.NoError(t, err)
}

func TestMistakesInWindowsSayWhatToDo(t *testing.T) {
	plain := datastream.FromSlice(engine.NewEnv(), []tick{})
	untimed, keyed := plain.KeyBy("Key"), plain.WithTimestamps("Time").KeyBy("Key")
	w := keyed.Window(datastream.Tumbling(time.Second))
	for want, err := range map[string]error{
		`Sum at window_behaviour_test.go:\d+: .*no timestamps.*WithTimestamps`: untimed.Window(datastream.Tumbling(time.Second)).Sum("Value").Err(),
		"WithTimestamps on both": datastream.IntervalJoin(untimed, keyed, 0, 0).Err(),
		"the lower first":        datastream.IntervalJoin(keyed, keyed, ms, 0).Err(),
		"window size is 0s":      keyed.Window(datastream.Tumbling(0)).Sum("Value").Err(),
		"whole milliseconds":     keyed.Window(datastream.Sessions(1500 * time.Microsecond)).Sum("Value").Err(),
		"have an offset":         keyed.Window(datastream.Sessions(ms).Offset(ms)).Sum("Value").Err(),
		"give it a Trigger":      keyed.Window(datastream.GlobalWindow()).Sum("Value").Err(),
		"zero Windows":           keyed.Window(datastream.Windows{}).Sum("Value").Err(),
		"at least 1":             keyed.Window(datastream.TumblingCount(0)).Sum("Value").Err(),
		"drop AllowedLateness":   keyed.Window(datastream.TumblingCount(2)).AllowedLateness(ms).Sum("Value").Err(),
		"lateness is -1ms":       w.AllowedLateness(-ms).Sum("Value").Err(),
		"function is nil":        w.Reduce(nil).Err(),
		"records of int":         w.Evictor(datastream.CustomEvictor(func(datastream.Window, []int, []bool) {})).Sum("Value").Err(),
		"is not a int":           datastream.ProcessWindow(w, func(int, datastream.Window, iter.Seq[tick], func(int)) error { return nil }).Err(),
		"needs Merge":            datastream.Fold(keyed.Window(datastream.Sessions(ms)), datastream.Aggregator[tick, int, int]{}).Err(),
	} {
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

func BenchmarkWindows(b *testing.B) {
	type reading struct{ Key, Time, Value int64 }
	add := func(a, b reading) reading { return reading{a.Key, a.Time, a.Value + b.Value} }
	sliding := datastream.Sliding(10*time.Second, time.Second)
	for name, window := range map[string]func(datastream.Keyed[reading]) datastream.DataStream[reading]{
		"sliding sum": func(k datastream.Keyed[reading]) datastream.DataStream[reading] {
			return k.Window(sliding).Sum("Value")
		},
		"tumbling reduce": func(k datastream.Keyed[reading]) datastream.DataStream[reading] {
			return k.Window(datastream.Tumbling(time.Second)).Reduce(add)
		},
	} {
		b.Run(name, func(b *testing.B) {
			env := engine.NewEnv()
			readings := datastream.Generate(env, func(i int64) reading { return reading{i * 7919 % 100_000, i / 2000, 1} }, datastream.Limit(int64(b.N)))
			window(readings.WithTimestamps("Time").KeyBy("Key")).Discard()
			_, err := env.Execute(b.Context())
			require.NoError(b, err)
		})
	}
}
