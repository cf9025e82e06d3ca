package streamjoin

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

// feed sends rows whose times are up to spread after the watermark to both sides, with a restart, and returns them.
func (d driver) feed(spread int64, timeOf func(int64) int64, afterStep func()) (sent [2][]flowtest.Row) {
	for step := range int64(12) {
		watermark := step*200 - 700
		for range 3 {
			side, rows := d.rng.IntN(2), make([]flowtest.Row, 1+d.rng.IntN(8))
			for i := range rows {
				rows[i] = row(d.rng.Int64N(5)-1, d.rng.Int64N(8), timeOf(watermark+1+d.rng.Int64N(spread)))
			}
			d.insert(side, rows...)
			sent[side] = append(sent[side], rows...)
		}
		if d.Advance(watermark + 200); step == 6 {
			d.restart()
		}
		afterStep()
	}
	d.End()
	return sent
}

func TestIntervalJoinsEqualTheReference(t *testing.T) {
	for seed := range 32 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			bounds := [][2]int64{{-100, 100}, {0, 600}, {-400, -100}, {50, 50}, {100, 0}}[seed%5]
			s := Interval{Join: newJoin(t, spec.JoinKind(seed%8), seed%7 != 3, seed&8 != 0), LeftTime: timeColumn, RightTime: timeColumn, Stamp: true}
			s.Lower, s.Upper = bounds[0], bounds[1]
			d := drive(t, seed, func() flow.Operator { return NewInterval(s) })
			seen, passed := 0, int64(flow.MinTime)
			sent := d.feed(500, func(time int64) int64 { return streamop.FloorDiv(time+49, 50) * 50 }, func() {
				for _, r := range d.Rows[seen:] {
					latest := int64(flow.MinTime)
					for column := timeColumn; column < len(r.Values); column += len(sideSchema) {
						if r.Values[column].Valid {
							latest = max(latest, number(r.Values, column))
						}
					}
					require.Equal(t, latest, r.Time)
					require.Greater(t, r.Time, passed, "the row is behind the output's watermark")
					require.Equal(t, vector.Insert, r.Kind)
				}
				seen, passed = len(d.Rows), d.Emitted
			})
			d.RequireFolded(reference(s.Join, sent[left], sent[right], func(l, r flowtest.Row) bool {
				distance := number(r, timeColumn) - number(l, timeColumn)
				return s.Lower <= distance && distance <= s.Upper
			}))
			require.Zero(t, d.Context.Metrics.LateRows.Load())
			require.Zero(t, d.Backend.Stats().Entries)
		})
	}
}

func within(t *testing.T, kind spec.JoinKind, distance int64) Interval {
	return Interval{Join: newJoin(t, kind, true, false), LeftTime: timeColumn, RightTime: timeColumn, Lower: -distance, Upper: distance}
}

func TestOuterIntervalJoinDoesNotPadAMatch(t *testing.T) {
	d := drive(t, 0, func() flow.Operator { return NewInterval(within(t, spec.FullOuter, 5000)) })
	r := row(1, 0, 10_000)
	d.insert(left, r)
	d.insert(right, r)
	d.Advance(12_000)
	d.Advance(20_000)
	d.End()
	d.RequireChanges(streamtest.Row{Values: joined(r, r)})
}

func TestLateRowsOfAnIntervalJoin(t *testing.T) {
	for _, dropLate := range []bool{false, true} {
		s := within(t, spec.Inner, 10)
		s.DropLate = dropLate
		d := drive(t, 0, func() flow.Operator { return NewInterval(s) })
		d.insert(left, row(1, 0, 100))
		d.Advance(105)
		d.insert(right, row(1, 0, 104), row(1, 0, 105), row(1, 0, 50))
		require.Len(t, d.Rows, map[bool]int{false: 2, true: 1}[dropLate])
		require.EqualValues(t, 3-len(d.Rows), d.Context.Metrics.LateRows.Load())
	}
}

func TestIntervalJoinInProcessingTime(t *testing.T) {
	s := within(t, spec.LeftOuter, 100)
	s.ProcessingTime = true
	d := drive(t, 0, func() flow.Operator { return NewInterval(s) })
	d.insert(left, row(1, 0, 0), row(2, 0, 0))
	d.SetNow(100)
	d.insert(right, row(1, 4, 0))
	d.RequireChanges(streamtest.Row{Values: joined(row(1, 0, 0), row(1, 4, 0))})
	d.Restart(state.Memory)
	d.SetNow(101)
	d.insert(right, row(2, 4, 0))
	d.SetNow(5000)
	d.RequireFolded([]flowtest.Row{padded(row(2, 0, 0))})
	require.Zero(t, d.Backend.Stats().Entries)
}

func TestWindowJoinsEqualTheReference(t *testing.T) {
	for seed := range 16 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := Window{Join: newJoin(t, spec.JoinKind(seed%8), seed%7 != 3, seed&8 != 0), LeftEnd: timeColumn, RightEnd: timeColumn, Stamp: seed%3 == 0}
			d := drive(t, seed, func() flow.Operator { return NewWindow(s) })
			sent := d.feed(500, func(time int64) int64 { return streamop.FloorDiv(time, 300)*300 + 300 }, func() {})
			d.insert(left, row(1, 1, 300))
			d.RequireFolded(reference(s.Join, sent[left], sent[right], func(l, r flowtest.Row) bool { return number(l, timeColumn) == number(r, timeColumn) }))
			require.EqualValues(t, 1, d.Context.Metrics.LateRows.Load())
			require.Zero(t, d.Backend.Stats().Entries)
		})
	}
}

func TestTemporalJoinsEqualTheReference(t *testing.T) {
	for seed := range 12 {
		s := Temporal{Join: newJoin(t, innerOrLeft[seed%2], true, seed&2 != 0), LeftTime: timeColumn, RightTime: timeColumn}
		d := drive(t, seed, func() flow.Operator { return NewTemporal(s) })
		sent := d.feed(500, func(time int64) int64 { return streamop.FloorDiv(time+49, 50) * 50 }, func() {})
		var want []flowtest.Row
		for _, l := range sent[left] {
			var version []flowtest.Row
			for _, r := range sent[right] {
				time := number(r, timeColumn)
				if number(r, keyColumn) == number(l, keyColumn) && time <= number(l, timeColumn) && (version == nil || time >= number(version[0], timeColumn)) {
					version = []flowtest.Row{r}
				}
			}
			want = append(want, reference(s.Join, []flowtest.Row{l}, version, nil)...)
		}
		d.RequireFolded(want)
		require.LessOrEqual(t, d.Backend.Stats().Entries, int64(4), "one version for each key")
	}
}

func TestDeleteEndsAVersion(t *testing.T) {
	for _, processingTime := range []bool{false, true} {
		s := Temporal{Join: newJoin(t, spec.LeftOuter, true, false), LeftTime: timeColumn, RightTime: timeColumn, ProcessingTime: processingTime}
		d := drive(t, 0, func() flow.Operator { return NewTemporal(s) })
		d.insert(right, row(1, 4, 10))
		d.send(right, streamtest.Row{Values: row(1, 4, 10), Kind: vector.UpdateBefore}, streamtest.Row{Values: row(1, 8, 20), Kind: vector.UpdateAfter})
		d.send(left, streamtest.Row{Values: row(1, 0, 25), Kind: vector.UpdateAfter})
		d.send(right, streamtest.Row{Values: row(1, 8, 30), Kind: vector.Delete})
		d.insert(left, row(1, 0, 30))
		d.End()
		d.RequireChanges(streamtest.Row{Values: joined(row(1, 0, 25), row(1, 8, 20)), Kind: vector.UpdateAfter}, streamtest.Row{Values: padded(row(1, 0, 30))})
		require.Zero(t, d.Backend.Stats().Entries)
	}
}
