package datastream_test

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
	"github.com/millrace/millrace/expr"
)

// disordered is rounds of ticks, each followed by a watermark.
type disordered []struct {
	ticks     []tick
	watermark int64
}

// newDisordered makes ticks of which some are up to lateBy behind the watermark.
func newDisordered(seed uint64, keys string, rounds int, lateBy int64) disordered {
	random, d := rand.New(rand.NewPCG(seed, 1)), make(disordered, rounds)
	watermark := int64(-100)
	for i := range d {
		for range 5 + random.IntN(40) {
			key := string(keys[random.IntN(len(keys))])
			d[i].ticks = append(d[i].ticks, tick{key, watermark + 1 - lateBy + random.Int64N(60+lateBy), 1 + random.Int64N(6)})
		}
		watermark += 1 + random.Int64N(50)
		d[i].watermark = watermark
	}
	return d
}

func (d disordered) send(h *enginetest.Harness, in *enginetest.Input[tick]) {
	for _, round := range d {
		in.Send(round.ticks...)
		in.Watermark(time.UnixMilli(round.watermark))
	}
	h.Finish()
}

func (d disordered) all() (ticks []tick) {
	for _, round := range d {
		ticks = append(ticks, round.ticks...)
	}
	return ticks
}

type windowTotal struct {
	Key                    string
	WindowStart, WindowEnd time.Time
	Sum, Count             int64
}

// windowKind is some windows, and the spans that a tick is in before any merge.
type windowKind struct {
	windows datastream.Windows
	merges  bool
	spans   func(e tick) [][2]int64
}

func fixedKind(size, slide, offset int64) windowKind {
	windows := datastream.Sliding(time.Duration(size)*ms, time.Duration(slide)*ms).Offset(time.Duration(offset) * ms)
	return windowKind{windows, false, func(e tick) (spans [][2]int64) {
		for start := e.Time - size + 1; start <= e.Time; start++ {
			if (start-offset)%slide == 0 {
				spans = append(spans, [2]int64{start, start + size})
			}
		}
		return spans
	}}
}

var windowKinds = map[string]windowKind{
	"tumbling": fixedKind(10, 10, 3),
	"sliding":  fixedKind(20, 6, -1),
	"session":  {datastream.Sessions(4 * ms), true, func(e tick) [][2]int64 { return [][2]int64{{e.Time, e.Time + 4}} }},
	"dynamic": {datastream.DynamicSessions(func(e tick) time.Duration { return time.Duration(e.Value) * ms }), true,
		func(e tick) [][2]int64 { return [][2]int64{{e.Time, e.Time + e.Value}} }},
}

// naive keeps every open window in a list.
func (k windowKind) naive(d disordered, lateness int64) (totals []windowTotal, late []tick) {
	type pane struct {
		key                    string
		start, end, sum, count int64
	}
	var panes []pane
	watermark := int64(math.MinInt64)
	fire := func(p pane) {
		totals = append(totals, windowTotal{p.key, time.UnixMilli(p.start).UTC(), time.UnixMilli(p.end).UTC(), p.sum, p.count})
	}
	advance := func(to int64) {
		panes = slices.DeleteFunc(panes, func(p pane) bool {
			if watermark < p.end-1 && p.end-1 <= to {
				fire(p)
			}
			return p.end-1+lateness <= to
		})
		watermark = to
	}
	for _, round := range d {
		for _, e := range round.ticks {
			placed := false
			for _, span := range k.spans(e) {
				joined := pane{e.Key, span[0], span[1], e.Value, 1}
				panes = slices.DeleteFunc(panes, func(p pane) bool {
					joins := p.key == e.Key && (p.start == span[0] || k.merges && p.start <= span[1] && span[0] <= p.end)
					if joins {
						joined = pane{p.key, min(p.start, joined.start), max(p.end, joined.end), p.sum + joined.sum, p.count + joined.count}
					}
					return joins
				})
				if joined.end-1+lateness > watermark {
					if placed, panes = true, append(panes, joined); joined.end-1 <= watermark {
						fire(joined)
					}
				}
			}
			if !placed {
				late = append(late, e)
			}
		}
		advance(round.watermark)
	}
	advance(math.MaxInt64)
	return totals, late
}

func aggregateTotals(w datastream.Windowed[tick]) datastream.DataStream[windowTotal] {
	return datastream.Aggregate[windowTotal](w, expr.Sum(expr.Col("Value")).As("Sum"), expr.CountRows().As("Count"))
}

// totalsEveryWay computes the same totals with each operator and kind of function.
func totalsEveryWay(w datastream.Windowed[tick]) map[string]datastream.DataStream[windowTotal] {
	type sums struct{ Sum, Count int64 }
	folder := datastream.Aggregator[tick, sums, sums]{
		Create: func() sums { return sums{} },
		Add:    func(a sums, e tick) sums { return sums{a.Sum + e.Value, a.Count + 1} },
		Merge:  func(a, b sums) sums { return sums{a.Sum + b.Sum, a.Count + b.Count} },
		Result: func(a sums) sums { return a },
	}
	finish := func(key string, w datastream.Window, a sums, emit func(windowTotal)) error {
		emit(windowTotal{key, w.Start, w.End, a.Sum, a.Count})
		return nil
	}
	return map[string]datastream.DataStream[windowTotal]{
		"aggregate": aggregateTotals(w),
		"triggered": aggregateTotals(w.Trigger(datastream.EventTimeTrigger())),
		"fold":      datastream.FoldAndProcess(w, folder, finish),
		"evicting":  datastream.FoldAndProcess(w.Evictor(datastream.CountEvictor(1000)), folder, finish),
		"process": datastream.ProcessWindow(w, func(key string, w datastream.Window, ticks iter.Seq[tick], emit func(windowTotal)) error {
			var a sums
			for e := range ticks {
				a = folder.Add(a, e)
			}
			return finish(key, w, a, emit)
		}),
	}
}

var windowSetups = map[string][]engine.Option{
	"single rows": {engine.BatchSize(1), engine.StateBackend(engine.BackendMemory)},
	"pebble":      {engine.BatchSize(7), engine.StateBackend(engine.BackendPebble)},
	"parallel":    {engine.Parallelism(3)},
}

func sortedTexts[T any](records []T) []string {
	texts := make([]string, len(records))
	for i, record := range records {
		texts[i] = fmt.Sprint(record)
	}
	slices.Sort(texts)
	return texts
}

func TestWindowsOfDisorderedStreamsEqualANaiveReference(t *testing.T) {
	for name, kind := range windowKinds {
		for setup, options := range windowSetups {
			for _, lateness := range []int64{0, 15} {
				t.Run(fmt.Sprint(name, "/", setup, "/", lateness), func(t *testing.T) {
					d := newDisordered(uint64(len(name)+len(setup))+uint64(lateness), "abcd", 12, 45)
					h := enginetest.New(t, options...)
					in := enginetest.NewTimedInput(h, tick.at)
					w := in.Stream().KeyBy("Key").Window(kind.windows).AllowedLateness(time.Duration(lateness) * ms).LateTo(lateTicks)
					totals, late := map[string]*enginetest.Output[windowTotal]{}, map[string]*enginetest.Output[tick]{}
					for way, s := range totalsEveryWay(w) {
						totals[way], late[way] = enginetest.Capture(h, s), enginetest.Capture(h, datastream.SideOutput(s, lateTicks))
					}
					d.send(h, in)
					wantTotals, wantLate := kind.naive(d, lateness)
					require.NotEmpty(t, wantLate)
					for way := range totals {
						assert.Equal(t, sortedTexts(wantTotals), sortedTexts(totals[way].All()), way)
						assert.Equal(t, sortedTexts(wantLate), sortedTexts(late[way].All()), way)
					}
					for _, operator := range h.Job().Status().Operators {
						for _, subtask := range operator.Subtasks {
							assert.Zero(t, subtask.NextFiring, operator.Detail)
						}
					}
				})
			}
		}
	}
}

func TestCountWindowsEqualANaiveReference(t *testing.T) {
	for setup, options := range windowSetups {
		d, h := newDisordered(3, "abc", 6, 20), enginetest.New(t, options...)
		in := enginetest.NewTimedInput(h, tick.at)
		keyed := datastream.Map(in.Stream(), func(e tick) tick { return tick{Key: e.Key, Value: e.Value} }).KeyBy("Key")
		tumbling := enginetest.Capture(h, keyed.Window(datastream.TumblingCount(4)).Sum("Value"))
		sliding := enginetest.Capture(h, keyed.Window(datastream.SlidingCount(5, 2)).Reduce(func(a, b tick) tick { return tick{a.Key, 0, a.Value + b.Value} }))
		d.send(h, in)
		naive := func(size, slide int) (sums []tick) {
			values := map[string][]int64{}
			for _, e := range d.all() {
				values[e.Key] = append(values[e.Key], e.Value)
				if n := len(values[e.Key]); n%slide == 0 {
					sums = append(sums, tick{Key: e.Key})
					for _, value := range values[e.Key][max(0, n-size):] {
						sums[len(sums)-1].Value += value
					}
				}
			}
			return sums
		}
		assert.Equal(t, sortedTexts(naive(4, 4)), sortedTexts(tumbling.All()), setup)
		assert.Equal(t, sortedTexts(naive(5, 2)), sortedTexts(sliding.All()), setup)
	}
}

func TestJoinsOfDisorderedStreamsEqualANaiveReference(t *testing.T) {
	type sides = datastream.Pair[*tick, *tick]
	text := func(p sides) string { return fmt.Sprint(p.Left, p.Right) }
	inner := func(p datastream.Pair[tick, tick]) string { return text(sides{Left: &p.Left, Right: &p.Right}) }
	for setup, options := range windowSetups {
		d, h := newDisordered(5, "abcABD", 8, 0), enginetest.New(t, options...)
		in := enginetest.NewTimedInput(h, tick.at)
		left, right := sidesOf(in.Stream())
		windowed := enginetest.Capture(h, datastream.Map(datastream.WindowJoin(datastream.CoWindow(left, right, datastream.Tumbling(10*ms))), inner))
		interval := enginetest.Capture(h, datastream.Map(datastream.IntervalJoin(left, right, -2*ms, 5*ms), inner))
		full := enginetest.Capture(h, datastream.Map(datastream.FullIntervalJoin(left, right, -2*ms, 5*ms), text))
		d.send(h, in)

		var wantWindowed, wantInterval, wantPadded []string
		ticks, matched := d.all(), map[int]bool{}
		for i, l := range ticks {
			for j, r := range ticks {
				if l.Key == r.Key || l.Key != strings.ToLower(r.Key) {
					continue
				}
				if (l.Time+1000)/10 == (r.Time+1000)/10 {
					wantWindowed = append(wantWindowed, text(sides{Left: &l, Right: &r}))
				}
				if l.Time-2 <= r.Time && r.Time <= l.Time+5 {
					wantInterval, matched[i], matched[j] = append(wantInterval, text(sides{Left: &l, Right: &r})), true, true
				}
			}
		}
		for i, e := range ticks {
			if !matched[i] && e.Key >= "a" {
				wantPadded = append(wantPadded, text(sides{Left: &e}))
			} else if !matched[i] {
				wantPadded = append(wantPadded, text(sides{Right: &e}))
			}
		}
		assert.Equal(t, sortedTexts(wantWindowed), sortedTexts(windowed.All()), setup)
		assert.Equal(t, sortedTexts(wantInterval), sortedTexts(interval.All()), setup)
		assert.Equal(t, sortedTexts(append(wantPadded, wantInterval...)), sortedTexts(full.All()), setup)
	}
}

func TestWindowsAndJoinsSurviveCrashesAndRescaling(t *testing.T) {
	enginetest.CrashTest(t, func(h *enginetest.Harness) {
		in := enginetest.NewTimedInput(h, tick.at)
		keyed := in.Stream().KeyBy("Key")
		sessions := totalsEveryWay(keyed.Window(windowKinds["session"].windows).AllowedLateness(15 * ms))
		enginetest.Capture(h, sessions["aggregate"])
		enginetest.Capture(h, sessions["fold"])
		enginetest.Capture(h, aggregateTotals(keyed.Window(windowKinds["sliding"].windows)))
		enginetest.Capture(h, listTimes(keyed.Window(windowKinds["sliding"].windows).Trigger(datastream.ContinuousEventTimeTrigger(7*ms))))
		left, right := sidesOf(in.Stream())
		enginetest.Capture(h, datastream.LeftIntervalJoin(left, right, -20*ms, 20*ms))
		newDisordered(7, "abcAB", 3, 30).send(h, in)
	})
}
