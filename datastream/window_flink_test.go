package datastream_test

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/enginetest"
	"github.com/millrace/millrace/expr"
)

const ms = time.Millisecond

// tick is a record at so many milliseconds.
type tick struct {
	Key   string
	Time  int64
	Value int64
}

func (e tick) at() time.Time { return time.UnixMilli(e.Time) }

// play sends a script, in which KEY@TIME is a record whose value is its position from 1, and a number is a watermark.
func play(t testing.TB, in *enginetest.Input[tick], script string) {
	var run []tick
	for i, word := range strings.Fields(script) {
		key, number, isRecord := strings.Cut(word, "@")
		if !isRecord {
			number = key
		}
		n, err := strconv.ParseInt(number, 10, 64)
		require.NoError(t, err)
		if isRecord {
			run = append(run, tick{key, n, int64(i + 1)})
			continue
		}
		in.Send(run...)
		in.Watermark(time.UnixMilli(n))
		run = nil
	}
	in.Send(run...)
}

func timesOf(ticks iter.Seq[tick]) (times []int64) {
	for e := range ticks {
		times = append(times, e.Time)
	}
	slices.Sort(times)
	return times
}

func labelOf(key string, w datastream.Window) string {
	if w.End.IsZero() {
		return key + "="
	}
	return fmt.Sprintf("%s[%d,%d)=", key, w.Start.UnixMilli(), w.End.UnixMilli())
}

func listTimes(w datastream.Windowed[tick]) datastream.DataStream[string] {
	return datastream.ProcessWindow(w, func(key string, w datastream.Window, ticks iter.Seq[tick], emit func(string)) error {
		emit(labelOf(key, w) + fmt.Sprint(timesOf(ticks)))
		return nil
	})
}

var lateTicks = datastream.NewTag[tick]("late")

// sidesOf splits ticks into those with lower-case keys and the others, keyed alike.
func sidesOf(s datastream.DataStream[tick]) (left, right datastream.Keyed[tick]) {
	return s.Filter(func(e tick) bool { return e.Key >= "a" }).KeyBy("Key"),
		s.Filter(func(e tick) bool { return e.Key < "a" }).KeyByExpr(expr.Lower(expr.Col("Key")))
}

// flinkScenarios mirrors testdata/flink/Scenarios.java.
func flinkScenarios(s datastream.DataStream[tick]) (map[string]datastream.Windowed[tick], map[string]datastream.DataStream[string]) {
	k := s.KeyBy("Key")
	tumbling, sliding, session := k.Window(datastream.Tumbling(10*ms)), k.Window(datastream.Sliding(10*ms, 5*ms)), k.Window(datastream.Sessions(10*ms))
	lenient := tumbling.AllowedLateness(5 * ms)
	left, right := sidesOf(s)
	both := datastream.CoWindow(left, right, datastream.Tumbling(10*ms))
	pairText := func(p datastream.Pair[tick, tick]) string { return fmt.Sprint(p.Left.Time, "+", p.Right.Time) }
	windows := map[string]datastream.Windowed[tick]{
		"tumbling":           tumbling,
		"offset":             k.Window(datastream.Tumbling(10 * ms).Offset(3 * ms)),
		"lateness":           lenient,
		"sliding":            sliding,
		"sliding-lateness":   sliding.AllowedLateness(6 * ms),
		"sparse":             k.Window(datastream.Sliding(3*ms, 10*ms)),
		"session":            session,
		"session-lateness":   session.AllowedLateness(100 * ms),
		"session-dynamic":    k.Window(datastream.DynamicSessions(func(e tick) time.Duration { return time.Duration(e.Value) * ms })),
		"session-count":      session.Trigger(datastream.CountTrigger(3)),
		"count":              k.Window(datastream.TumblingCount(3)),
		"count-sliding":      k.Window(datastream.SlidingCount(3, 2)),
		"count-trigger":      tumbling.Trigger(datastream.CountTrigger(2)),
		"purging":            lenient.Trigger(datastream.EventTimeTrigger().Purging()),
		"continuous":         tumbling.Trigger(datastream.ContinuousEventTimeTrigger(3 * ms)),
		"continuous-session": session.Trigger(datastream.ContinuousEventTimeTrigger(4 * ms)),
		"count-evictor":      lenient.Evictor(datastream.CountEvictor(2)),
		"time-evictor":       lenient.Evictor(datastream.TimeEvictor(3 * ms)),
		"evict-after":        lenient.Evictor(datastream.CountEvictor(1).After()),
	}
	return windows, map[string]datastream.DataStream[string]{
		"max-by": datastream.Map(lenient.MaxBy("Time"), func(e tick) string { return fmt.Sprint(e.Key, "@", e.Time) }),
		"timers": datastream.Process(k, func(c *datastream.Context) (datastream.Processor[tick, string], error) {
			key := datastream.CurrentKey[string](c)
			return datastream.Processor[tick, string]{
				OnRecord: func(e tick, _ func(string)) error {
					c.SetEventTimer(e.at().Add(5 * ms))
					c.DeleteEventTimer(e.at().Add(2 * ms))
					return nil
				},
				OnTimer: func(timer datastream.Timer, emit func(string)) error {
					if emit(key()); timer.Time.UnixMilli()%2 == 0 {
						c.SetEventTimer(timer.Time.Add(ms))
					}
					return nil
				},
			}, nil
		}),
		"cogroup": datastream.CoGroup(both, func(_ string, _ datastream.Window, l, r iter.Seq[tick], emit func(string)) error {
			emit(fmt.Sprintf("%v%v", timesOf(l), timesOf(r)))
			return nil
		}),
		"join":     datastream.Map(datastream.WindowJoin(both), pairText),
		"interval": datastream.Map(datastream.IntervalJoin(left, right, -2*ms, 3*ms), pairText),
	}
}

// asAnswers writes each result as the Java program does.
func asAnswers(name string, results datastream.DataStream[string]) datastream.DataStream[string] {
	return datastream.Process(results, func(c *datastream.Context) (datastream.Processor[string, string], error) {
		return datastream.Processor[string, string]{OnRecord: func(text string, emit func(string)) error {
			watermark, timestamp := "-", "-"
			if !c.Watermark().IsZero() && !slices.Contains([]string{"cogroup", "join", "interval"}, name) {
				watermark = fmt.Sprint(c.Watermark().UnixMilli())
			}
			if name != "count" && name != "count-sliding" { // Flink gives these the greatest timestamp there is
				timestamp = fmt.Sprint(c.Timestamp().UnixMilli())
			}
			emit(strings.Join([]string{name, watermark, timestamp, text}, " "))
			return nil
		}}, nil
	})
}

func TestWindowsAndTimersGiveWhatFlinkGave(t *testing.T) {
	lines := func(file string) []string {
		text, err := os.ReadFile("testdata/flink/" + file)
		require.NoError(t, err)
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	}
	for _, line := range lines("scripts.txt") {
		name, script, _ := strings.Cut(line, " ")
		t.Run(name, func(t *testing.T) {
			h := enginetest.New(t)
			in := enginetest.NewTimedInput(h, tick.at)
			windows, others := flinkScenarios(in.Stream())
			results := []datastream.DataStream[string]{others[name]}
			if w, found := windows[name]; name == "count" || name == "count-sliding" {
				results[0] = listTimes(w)
			} else if found {
				results[0] = listTimes(w.LateTo(lateTicks))
				results = append(results, datastream.Map(datastream.SideOutput(results[0], lateTicks), func(e tick) string { return "late " + e.Key }))
			}
			var outputs []*enginetest.Output[string]
			for _, result := range results {
				outputs = append(outputs, enginetest.Capture(h, asAnswers(name, result)))
			}
			play(t, in, script)
			h.Finish()
			var got []string
			for _, output := range outputs {
				got = append(got, output.All()...)
			}
			slices.Sort(got)
			want := slices.DeleteFunc(lines("answers.txt"), func(answer string) bool { return !strings.HasPrefix(answer, name+" ") })
			require.NotEmpty(t, want)
			assert.Equal(t, want, got)
		})
	}
}
