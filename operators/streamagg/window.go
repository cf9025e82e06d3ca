package streamagg

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator.
func (s Window) New() flow.Operator { return &windowOperator{spec: s} }

// windowOperator adds each row to one slice of time, which is the namespace named by its end.
// Its times are local, but for those of the timeline.
type windowOperator struct {
	timeline
	spec    Window
	windows window.Spec
	clock   window.Clock
	acc     *accumulators
	slices  state.Table
	total   *total // nil if a window is one slice

	// The windows that end by horizon are complete, by fired have been emitted, and by expired take no more rows.
	horizon, fired, expired int64
	uneven                  *uneven // nil if all key groups have fired alike

	bounds       bounds
	starts, ends timeReader // of attached windows
	key, output  columns
	taken        builders
	local        []int64
	timed        []timedRow
	part         vector.Batch
	live         []int32
}

type timedRow struct {
	time int64
	row  int32
}

func (o *windowOperator) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	if _, err := s.Schema(); err != nil {
		return err
	}
	a, column, about := s.Aggregation, s.Time, s.Windows.String()
	o.windows, o.clock.Zone = s.Windows, s.Windows.Zone
	if s.Attached {
		// A row is at the last instant of its window, whose start is one more key.
		o.windows, about, a.Keys = window.Spec{Size: 1, Slide: 1}, "attached", append(slices.Clip(a.Keys), s.Start)
		o.starts, o.ends = newTimeReader(ctx.Memory, s.Input.Select(a.Keys), len(s.Keys)), newTimeReader(ctx.Memory, s.Input, s.End)
		if column != ProcessingTime {
			column = s.End
		}
	}
	o.open(ctx, out, s.Input, column)
	o.fire, o.next, o.latePort, o.bounds = o.fireDue, o.nextFiring, s.LatePort, newBounds(ctx.Memory, s.Timing)
	o.taken = newBuilders(ctx.Memory, s.Input.Select(a.Keys))
	var err error
	if o.acc, err = newAccumulators(ctx, a, usage{partition: len(s.Keys), merges: o.windows.Overlaps()}); err != nil {
		return err
	}
	if o.slices, err = o.acc.table("slices", about); err != nil || !o.windows.Overlaps() {
		return err
	}
	o.total, err = newTotal(o.acc, o.slices, o.windows, s.Lateness > 0)
	return err
}

func (o *windowOperator) Flush(flow.FlushReason) error { return nil }
func (o *windowOperator) Close() error                 { return nil }

func (o *windowOperator) setHorizons() {
	o.horizon, o.expired = max(o.fired, o.clock.Horizon(o.now)), o.clock.Horizon(o.before(o.spec.Lateness))
	if o.spec.Lateness == 0 {
		o.expired = o.horizon
	}
}

// localTimes lends the time of each selected row.
func (o *windowOperator) localTimes(b *vector.Batch) ([]int64, error) {
	if o.spec.Attached {
		ends, err := o.ends.read(b)
		for i := range ends {
			ends[i]-- // the reader's own copy
		}
		return ends, err
	}
	times, err := o.times(b)
	if err != nil || o.clock.Zone == nil {
		return times, err
	}
	local := sized(&o.local, len(times))
	for i, t := range times {
		local[i] = o.clock.Local(t)
	}
	return local, nil
}

func (o *windowOperator) Push(b *vector.Batch) error {
	times, err := o.localTimes(b)
	if err != nil {
		return err
	}
	least, greatest, err := rangeOf(times)
	if err != nil {
		return err
	}
	defer o.announce()
	if _, end := o.windows.Slice(least); greatest < end && least >= o.horizon {
		return o.add(end, b)
	}
	timed := sized(&o.timed, len(times))
	for i, row := range b.Selected() {
		timed[i] = timedRow{times[i], row}
	}
	if least < o.horizon {
		if timed, err = o.handleLate(b, timed); err != nil {
			return err
		}
	}
	return o.addBySlice(b, timed)
}

// handleLate drops the rows whose windows have all expired, and fires again for those in a
// window that is complete. It returns the other rows.
func (o *windowOperator) handleLate(b *vector.Batch, timed []timedRow) ([]timedRow, error) {
	kept := timed[:0]
	for _, r := range timed {
		switch {
		case r.time < o.expired && o.windows.LastEnd(r.time) <= o.expired:
			o.dropLate(r.row, r.time)
		case o.spec.Lateness > 0 && o.windows.NextEnd(r.time) <= o.horizon:
			if err := o.refire(b, r); err != nil {
				return nil, err
			}
		default:
			kept = append(kept, r)
		}
	}
	return kept, o.reportLate(b)
}

// addBySlice peels off the rows of one slice after another, and sorts them first if there are many slices.
func (o *windowOperator) addBySlice(b *vector.Batch, timed []timedRow) error {
	const peels = 8
	for round := 0; len(timed) > 0; round++ {
		if round == peels {
			for i := range timed {
				timed[i].time, _ = o.windows.Slice(timed[i].time)
			}
			slices.SortFunc(timed, func(a, b timedRow) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.row, b.row)) })
		}
		start, end := o.windows.Slice(timed[0].time)
		sel, n := sized(&o.part.Sel, len(timed)), 0
		if round >= peels {
			for ; n < len(timed) && timed[n].time == start; n++ {
				sel[n] = timed[n].row
			}
			timed = timed[n:]
		} else {
			for i, r := range timed {
				sel[n], timed[i-n] = r.row, r
				if uint64(r.time-start) < uint64(end-start) {
					n++
				}
			}
			timed = timed[:len(timed)-n]
		}
		if err := o.add(end, o.rowsOf(b, sel[:n])); err != nil {
			return err
		}
	}
	return nil
}

func (o *windowOperator) rowsOf(b *vector.Batch, sel []int32) *vector.Batch {
	o.part = *b
	o.part.Sel = sel
	return &o.part
}

// add adds the selected rows to the slice with that end.
func (o *windowOperator) add(slice int64, b *vector.Batch) error {
	if o.windows.LastEnd(slice-1) < slice {
		return nil // it lies between windows
	}
	ids, err := o.slices.Upsert(slice, pick(&o.key, b.Columns, o.acc.Keys), b.Sel, b.Len)
	if err != nil {
		return err
	}
	if err := o.acc.update(slice, groupsOf(o.slices, ids), b); err != nil || o.total == nil || slice > o.fired {
		return err
	}
	return o.total.amend(slice, o.windows.NextEnd(o.fired), o.key, b)
}
