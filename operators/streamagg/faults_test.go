package streamagg

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

var (
	counting = Aggregation{Calls: []Call{callOf("count")}}
	inMillis = Timing{Time: spec.FromTimes, Bounds: vector.Int64.Type()}
	tens     = window.Spec{Size: 10, Slide: 10}
)

type counter struct{ *streamtest.Harness }

func newCounter(t *testing.T, build func() flow.Operator) counter {
	return counter{streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, build)}
}

func counterOf(t *testing.T, w window.Spec) counter {
	return newCounter(t, Window{Aggregation: counting, Timing: inMillis, Windows: w}.New)
}

func (c counter) at(times ...int64) { c.Push(&vector.Batch{Len: len(times), Times: times}) }

func (c counter) counts() (texts []string) {
	rows, _ := drain(c.Harness)
	for _, r := range rows {
		texts = append(texts, fmt.Sprintf("[%s,%s)=%s", r[1], r[2], r[0]))
	}
	return texts
}

func TestTheLastWindowFiresOnceAtTheEndAndNotAtAStop(t *testing.T) {
	c := counterOf(t, tens)
	c.at(1, 2, 11)
	c.Advance(10)
	require.EqualValues(t, 19, c.Context.Metrics.NextFiring.Load())
	c.Restart(state.Pebble)
	require.Equal(t, []string{"[0,10)=2"}, c.counts())
	c.at(13, 3)
	c.End()
	require.Equal(t, []string{"[10,20)=2"}, c.counts())
	require.EqualValues(t, 1, c.Context.Metrics.LateRows.Load())
}

func TestALateRowJoinsSessions(t *testing.T) {
	s := Session{Aggregation: counting, Timing: inMillis, Gap: 10}
	s.Lateness = 100
	c := newCounter(t, s.New)
	c.at(0, 18)
	c.Advance(12)
	c.at(9)
	c.Advance(30)
	require.Equal(t, []string{"[0,10)=1", "[0,28)=3"}, c.counts())
}

func TestARowIsLateForOneSlidingWindowOnly(t *testing.T) {
	c := counterOf(t, window.Spec{Size: 10, Slide: 5})
	c.at(6)
	c.Advance(11)
	c.at(7)
	c.End()
	require.Equal(t, []string{"[0,10)=1", "[5,15)=2"}, c.counts())
	require.Zero(t, c.Context.Metrics.LateRows.Load())
}

func TestWindowsBefore1970(t *testing.T) {
	c := counterOf(t, tens)
	c.at(-1, -10, -11, -25)
	c.End()
	require.Equal(t, []string{"[-30,-20)=1", "[-20,-10)=1", "[-10,0)=2"}, c.counts())
}

func TestDailyWindowsFollowDaylightSaving(t *testing.T) {
	const hour = 3_600_000
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for hours, day := range map[int64]time.Time{23: time.Date(2025, 3, 30, 0, 0, 0, 0, berlin), 25: time.Date(2025, 10, 26, 0, 0, 0, 0, berlin)} {
		c, start := counterOf(t, window.Spec{Size: 24 * hour, Slide: 24 * hour, Zone: berlin}), day.UnixMilli()
		for i := range hours + 1 {
			c.at(start + i*hour)
		}
		c.Advance(start + hours*hour - 2)
		require.Empty(t, c.Rows)
		c.Advance(start + hours*hour - 1)
		require.Equal(t, []string{fmt.Sprintf("[%d,%d)=%d", start, start+hours*hour, hours)}, c.counts())
	}
}

func TestProcessingTimeFiresByTheClockAlone(t *testing.T) {
	timing := Timing{Time: ProcessingTime, Bounds: vector.Int64.Type()}
	for want, build := range map[string]func() flow.Operator{
		"[0,10)=3": Window{Aggregation: counting, Timing: timing, Windows: tens}.New,
		"[3,10)=3": Session{Aggregation: counting, Timing: timing, Gap: 5}.New,
	} {
		c := newCounter(t, build)
		c.SetNow(3)
		c.Push(&vector.Batch{Len: 2})
		c.SetNow(5)
		c.Push(&vector.Batch{Len: 1})
		c.Advance(1000)
		c.Restart(state.Memory)
		c.SetNow(9)
		require.Empty(t, c.Rows)
		c.SetNow(10)
		c.Push(&vector.Batch{Len: 1})
		c.End()
		require.Equal(t, []string{want}, c.counts())
	}
}

func TestAttachedWindowsFireByTheirEnd(t *testing.T) {
	schema := vector.Schema{{Name: "start", Type: vector.Timestamp.Type()}, {Name: "end", Type: vector.Timestamp.Type()}}
	c := newCounter(t, Window{Aggregation: Aggregation{Input: schema, Calls: counting.Calls}, Timing: inMillis, Attached: true, End: 1}.New)
	c.Push(intRows(schema, []int64{5000, 15000}, []int64{0, 10000}, []int64{5000, 15000}, []int64{2000, 15000}))
	c.Advance(13)
	require.Equal(t, []string{"[0,10)=1"}, c.counts())
	c.Advance(14)
	require.ElementsMatch(t, []string{"[5,15)=2", "[2,15)=1"}, c.counts())
}

func TestRowsWithoutUsableTimesAreErrors(t *testing.T) {
	c := counterOf(t, tens)
	require.ErrorContains(t, c.Operator.Push(&vector.Batch{Len: 1}), "assign timestamps")
	require.ErrorContains(t, c.Operator.Push(&vector.Batch{Len: 1, Times: []int64{flow.MinTime}}), "out of range")
	require.ErrorContains(t, c.Operator.Restore([][]byte{{windowVersion + 1}}), "version")

	schema := vector.Schema{{Name: "at", Type: vector.Timestamp.Type(), Nullable: true}}
	c = newCounter(t, Window{Aggregation: Aggregation{Input: schema}, Timing: Timing{Bounds: vector.Int64.Type()}, Windows: tens}.New)
	require.ErrorContains(t, c.Operator.Push(flowtest.Batch(schema, []row{{{Type: schema[0].Type}}})), `"at" has a NULL`)
}
