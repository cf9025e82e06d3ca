package streamagg

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

var (
	peer   = spec.Bound{Kind: spec.Peer}
	within = spec.Frame{Start: spec.Bound{Kind: spec.ValueOffset, Offset: vector.Widen(-9000)}, End: peer}
	frames = []spec.Frame{
		{End: spec.RowsAway(0)}, {End: peer}, {End: spec.RowsAway(-1)}, {Start: spec.RowsAway(-3), End: spec.RowsAway(0)}, within, {Start: peer, End: peer},
	}
)

func overOf(calls ...spec.OverCall) Over {
	return Over{Over: spec.Over{Input: input, Partition: []int{cKey}, Order: []spec.SortKey{{Column: cTime}}, Calls: calls}}
}

func batchOver(t *testing.T, s Over, rows []row) []row {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(a[cKey].Compare(b[cKey]), cmp.Compare(timeOf(a), timeOf(b))) })
	want, err := flowtest.Run(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1), over.New(s.Over), []*vector.Batch{flowtest.Batch(input, rows)})
	require.NoError(t, err)
	return want
}

func TestOverEqualsTheBatchOperator(t *testing.T) {
	sets := callSets(t)[1:]
	for seed := range len(frames) * len(sets) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := overOf(spec.OverCall{Call: callOf("count").Call, Frame: frames[(seed+1)%len(frames)]})
			for _, c := range sets[seed/len(frames)] {
				s.Calls = append(s.Calls, spec.OverCall{Call: c.Call, Distinct: c.Distinct, Frame: frames[seed%len(frames)]})
			}
			if seed%4 == 1 {
				lag := spec.Frame{Start: spec.RowsAway(-2), End: spec.RowsAway(-2)}
				s.Calls = append(s.Calls, spec.OverCall{Call: callOf(spec.FrameStart, cText).Call, Frame: lag},
					spec.OverCall{Call: callOf(spec.Rank).Call}, spec.OverCall{Call: callOf(spec.DenseRank).Call}, spec.OverCall{Call: callOf(spec.RowNumber).Call})
			}
			r, now, watermark, late := newTrial(t, seed, s.New), int64(-20), int64(flow.MinTime), 0
			var kept []row
			for range 20 {
				var rows []row
				for range r.rng.IntN(15) {
					now += r.rng.Int64N(2)
					if rows = append(rows, randomRow(r.rng, 2*(now-r.rng.Int64N(5)))); timeOf(rows[len(rows)-1]) > watermark {
						kept = append(kept, rows[len(rows)-1])
					} else {
						late++
					}
				}
				r.push(rows)
				watermark = 2*now - 5
				r.Advance(watermark)
				r.maybeRestart(10)
			}
			r.End()
			got, _ := drain(r.Harness)
			require.True(t, slices.IsSortedFunc(got, func(a, b row) int { return cmp.Compare(timeOf(a), timeOf(b)) }))
			requireSameRows(t, batchOver(t, s, kept), got)
			require.EqualValues(t, late, r.Context.Metrics.LateRows.Load())
		})
	}
}

func TestOverInProcessingTimeEmitsAtOnceAndExpires(t *testing.T) {
	s := overOf()
	for _, frame := range frames {
		s.Calls = append(s.Calls, spec.OverCall{Call: callOf("sum", cInt).Call, Frame: frame})
	}
	s.ProcessingTime, s.TTL = true, time.Second
	r := newTrial(t, 1, s.New)
	var rows []row
	for now := range int64(80) {
		rows = append(rows, randomRow(r.rng, now))
		r.SetNow(now)
		r.push(rows[now:])
		require.Len(t, r.Rows, len(rows))
	}
	got, _ := drain(r.Harness)
	requireSameRows(t, batchOver(t, s, rows), got)
	r.SetNow(5000)
	requireNoState(t, r.Harness)
}

func TestOverForgetsPartitionsThatLeaveItsRange(t *testing.T) {
	r := newTrial(t, 1, overOf(spec.OverCall{Call: callOf("count").Call, Frame: within}).New)
	r.push([]row{randomRow(r.rng, 1), randomRow(r.rng, 2)})
	r.Advance(5)
	r.Advance(50)
	require.Len(t, r.Rows, 2)
	requireNoState(t, r.Harness)
}

func TestOverRefusesFollowingRows(t *testing.T) {
	for _, frame := range []spec.Frame{{}, {Start: spec.RowsAway(1), End: spec.RowsAway(1)}} {
		_, _, err := overOf(spec.OverCall{Call: callOf("count").Call, Frame: frame}).Schema()
		require.ErrorContains(t, err, "cannot include following rows")
	}
}
