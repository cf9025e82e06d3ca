package enginetest_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
)

type sale struct {
	Shop   string
	Second int64
	Amount int64
}

func soldAt(s sale) time.Time { return time.Unix(s.Second, 0) }

func perMinute(sales datastream.DataStream[sale]) datastream.DataStream[sale] {
	return sales.KeyBy("Shop").Window(datastream.Tumbling(time.Minute)).Sum("Amount")
}

func TestSalesPerMinute(t *testing.T) {
	h := enginetest.New(t)
	sales := enginetest.NewTimedInput(h, soldAt)
	totals := enginetest.Capture(h, perMinute(sales.Stream()))

	sales.Send(sale{"mill", 5, 10}, sale{"mill", 61, 1}, sale{"mill", 50, 20})
	assert.Empty(t, totals.Take())
	sales.Watermark(time.Unix(60, 0))
	assert.Equal(t, []sale{{"mill", 5, 30}}, totals.Take())
	h.Finish()
	assert.Equal(t, []sale{{"mill", 61, 1}}, totals.Take())
}

func TestSalesSurviveCrashes(t *testing.T) {
	enginetest.CrashTest(t, func(h *enginetest.Harness) {
		sales := enginetest.NewTimedInput(h, soldAt)
		enginetest.Capture(h, perMinute(sales.Stream()))
		sales.Send(sale{"mill", 5, 10}, sale{"forge", 7, 3})
		sales.Watermark(time.Unix(60, 0))
		sales.Send(sale{"mill", 61, 1})
	})
}

func TestAJobWithItsOwnSourceSurvivesCrashes(t *testing.T) {
	enginetest.CrashTest(t, func(h *enginetest.Harness) {
		sales := datastream.Generate(h.Env(), func(i int64) sale { return sale{fmt.Sprint(i % 7), i / 600 * 60, i} }, datastream.Limit(6000))
		totals := enginetest.Capture(h, perMinute(sales.WithTimestampsFunc(soldAt)))
		h.Finish()
		assert.Len(t, totals.All(), 70)
	}, engine.BatchSize(16))
}

// verdict is a test that keeps why it failed.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.text = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func verdictOf(t *testing.T, test func(testing.TB)) string {
	v, done := &verdict{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(v)
	}()
	<-done
	return v.text
}

func TestCrashTestFindsWhatIsNotInState(t *testing.T) {
	assert.Regexp(t, `triggered: output 1 differs.*missing, such as \[3\].*extra, such as \[2\]`, verdictOf(t, func(t testing.TB) {
		enginetest.CrashTest(t, func(h *enginetest.Harness) {
			in := enginetest.NewInput[int](h)
			enginetest.Capture(h, datastream.MapWith(in.Stream(), func(*datastream.Subtask) (func(int) (int, error), error) {
				sum := 0
				return func(n int) (int, error) {
					sum += n
					return sum, nil
				}, nil
			}))
			in.Send(1)
			in.Send(2)
		})
	}))
}

func TestAFailedJobOrAMisuseFailsTheTest(t *testing.T) {
	for want, misuse := range map[string]func(*enginetest.Harness, *enginetest.Input[int]){
		"thirteen":              func(_ *enginetest.Harness, in *enginetest.Input[int]) { in.Send(13) },
		"NewTimedInput":         func(_ *enginetest.Harness, in *enginetest.Input[int]) { in.Watermark(time.Time{}) },
		"takes no more steps":   func(h *enginetest.Harness, in *enginetest.Input[int]) { h.Finish(); in.Send(1) },
		"before the first step": func(h *enginetest.Harness, in *enginetest.Input[int]) { in.Send(1); enginetest.Capture(h, in.Stream()) },
	} {
		assert.Contains(t, verdictOf(t, func(t testing.TB) {
			h := enginetest.New(t)
			in := enginetest.NewInput[int](h)
			in.Stream().ForEach(func(n int) error { return map[int]error{13: errors.New("thirteen")}[n] })
			misuse(h, in)
		}), want)
	}
}

func TestTheClockStopsAtEachTimerAndAStepWaitsForABurst(t *testing.T) {
	const keys = 2000
	h := enginetest.New(t, engine.Parallelism(3), engine.BatchSize(8))
	in := enginetest.NewInput[int](h)
	beats := datastream.Process(in.Stream().KeyBy("value"), func(c *datastream.Context) (datastream.Processor[int, time.Time], error) {
		return datastream.Processor[int, time.Time]{
			OnRecord: func(int, func(time.Time)) error {
				c.SetProcessingTimer(c.Now().Add(time.Minute))
				return nil
			},
			OnTimer: func(_ datastream.Timer, emit func(time.Time)) error {
				emit(c.Now())
				c.SetProcessingTimer(c.Now().Add(time.Minute))
				return nil
			},
		}, nil
	})
	out := enginetest.Capture(h, beats.Rebalance())
	all := make([]int, keys)
	for i := range all {
		all[i] = i
	}
	in.Send(all...)
	start := h.Now()
	h.Advance(210 * time.Second)
	counts := map[time.Duration]int{}
	for _, beat := range out.Take() {
		counts[beat.Sub(start)]++
	}
	assert.Equal(t, map[time.Duration]int{time.Minute: keys, 2 * time.Minute: keys, 3 * time.Minute: keys}, counts)
	assert.Equal(t, 210*time.Second, h.Now().Sub(start))
}
