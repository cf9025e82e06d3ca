package streamjoin

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// interval stores rows in namespaces that are slices of time, and drops a slice when none of its rows can match any more.
// A slice is at least as wide as the interval, so a row looks into two at most. Only rows that may be emitted unmatched have timers.
type interval struct {
	sides
	spec   Interval
	width  int64
	lower  [2]int64 // a side's row matches the other's from its time plus lower to its time plus upper
	upper  [2]int64
	clocks [2]*streamop.Clock
	timers [2]*timers.Queue

	groups     streamop.Groups
	seen       streamop.Index
	now, due   []int64
	rows, part []int32
}

const narrowestSlice = 250

// NewInterval returns one subtask's operator.
func NewInterval(s Interval) flow.Operator {
	// Longer than any stream, and short enough for sums not to overflow.
	const longest = 1 << 60
	lower, upper := min(max(s.Lower, -longest), longest), min(max(s.Upper, -longest), longest)
	return &interval{spec: s, width: max(upper-lower+1, narrowestSlice), lower: [2]int64{lower, -upper}, upper: [2]int64{upper, -lower}}
}

func (o *interval) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	err := o.open(ctx, out, s.Join, func(side int) format {
		return format{hasMatches: o.fates[side] != neither, hasTime: true, sliceWidth: o.width}
	})
	if err != nil {
		return err
	}
	for side, p := range o.probers {
		p.deferred, p.stamp = true, s.Stamp
		if o.fates[side] == unmatched {
			if o.timers[side], err = timers.Open(ctx, sideNames[side]+" timers", o.key, len(o.key)); err != nil {
				return err
			}
		}
	}
	if !s.ProcessingTime {
		o.clocks, err = newClocks(s.Join, s.LeftTime, s.RightTime)
	}
	return err
}

func newClocks(s spec.Join, leftColumn, rightColumn int) ([2]*streamop.Clock, error) {
	l, leftErr := streamop.NewClock(s.Left, leftColumn)
	r, rightErr := streamop.NewClock(s.Right, rightColumn)
	return [2]*streamop.Clock{l, r}, errors.Join(leftErr, rightErr)
}

func (o *interval) Restore([][]byte) error {
	o.schedule()
	return nil
}

func (o *interval) Close() error { return errors.Join(o.timers[left].Close(), o.timers[right].Close()) }

func (o *interval) slice(time int64) int64 { return streamop.FloorDiv(time, o.width) }

// expiry returns the time at which a row is forgotten. As in Flink, a partner just at the watermark is still in time.
func (o *interval) expiry(side int, time int64) int64 { return streamop.Shift(time, o.upper[side]+1) }

func (o *interval) sliceExpiry(side int, slice int64) int64 {
	return o.expiry(side, streamop.Shift(slice*o.width, o.width-1))
}

func (o *interval) Push(batch *vector.Batch) error       { return o.push(left, batch) }
func (o *interval) PushSecond(batch *vector.Batch) error { return o.push(right, batch) }

func (o *interval) push(side int, batch *vector.Batch) error {
	times, current, err := o.readTimes(side, batch)
	if err != nil {
		return err
	}
	in, p := o.inputs[side], o.probers[side]
	p.begin(in.narrow(batch), times)
	o.rows = o.rows[:0]
	for _, row := range batch.Selected() {
		late := times[row] < current && (o.spec.DropLate || o.expiry(side, times[row]) <= current)
		if late {
			o.ctx.Metrics.CountLate(1, times[row])
		}
		if !late || !o.spec.DropLate {
			o.rows = append(o.rows, row)
		}
	}
	if err := o.probe(side, in.withKeys(o.rows), times, current); err != nil {
		return err
	}
	kept := o.rows[:0]
	for _, row := range o.rows {
		hasMatch, waits := p.matches[row] > 0, o.expiry(side, times[row]) > current && !hasNull(in.keys, row)
		if waits {
			kept = append(kept, row)
		}
		if o.fates[side].emits(hasMatch) && (hasMatch || !waits) {
			if err := p.emitIncoming(row); err != nil {
				return err
			}
		}
	}
	if err := p.flush(); err != nil {
		return err
	}
	defer o.schedule()
	return o.store(side, kept, times)
}

// readTimes lends a batch's times by physical row, and returns the watermark or the processing time.
func (o *interval) readTimes(side int, batch *vector.Batch) (times []int64, current int64, err error) {
	if err := streamop.OnlyInserts(batch); err != nil {
		return nil, 0, err
	}
	if o.spec.ProcessingTime {
		current = o.ctx.Stream.Now()
		o.now = repeat(o.now, current, batch.Len)
		return o.now, current, nil
	}
	times, err = o.clocks[side].Read(batch)
	return times, o.ctx.Stream.Watermark(), err
}

func (o *interval) probe(side int, rows []int32, times []int64, current int64) error {
	p, oldest := o.probers[side], streamop.Shift(current, -o.upper[1-side])
	if current == flow.MinTime {
		oldest = current
	}
	within := func(row int32) (first, last int64) {
		return max(streamop.Shift(times[row], o.lower[side]), oldest), streamop.Shift(times[row], o.upper[side])
	}
	firstSlice := func(row int32) int64 { return o.slice(streamop.Shift(times[row], o.lower[side])) }
	for group := range o.groups.Group(rows, firstSlice) {
		rows := o.groups.At(group)
		for slice, step := firstSlice(rows[0]), int64(0); step < 2; step++ {
			p.other.Namespace = slice + step
			if _, exists := slices.BinarySearch(p.other.heads.Namespaces(), p.other.Namespace); exists {
				if err := p.probe(rows, within); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (o *interval) store(side int, rows []int32, times []int64) error {
	in, matches := o.inputs[side], o.probers[side].matches
	for group := range o.groups.Group(rows, func(row int32) int64 { return o.slice(times[row]) }) {
		rows := o.groups.At(group)
		o.bags[side].Namespace = o.slice(times[rows[0]])
		if err := in.store(o.bags[side], in.keys, rows, times, matches); err != nil {
			return err
		}
	}
	if o.timers[side] == nil {
		return nil
	}
	o.part, o.due = o.part[:0], o.due[:0]
	for _, row := range rows {
		if matches[row] == 0 {
			o.part, o.due = append(o.part, row), append(o.due, o.expiry(side, times[row]))
		}
	}
	if len(o.part) == 0 {
		return nil
	}
	return o.timers[side].Set(in.keys, o.part, o.due)
}

// schedule notes when there is next something to emit or to drop.
func (o *interval) schedule() {
	next := int64(flow.MaxTime)
	for side, b := range o.bags {
		if o.timers[side] != nil {
			next = min(next, o.timers[side].Next())
		}
		if kept := b.heads.Namespaces(); len(kept) > 0 {
			next = min(next, o.sliceExpiry(side, kept[0]))
		}
	}
	switch {
	case next == flow.MaxTime:
		o.ctx.Metrics.NextFiring.Store(0)
	case o.spec.ProcessingTime:
		o.ctx.Stream.WakeAt(next)
	default:
		o.ctx.Metrics.NextFiring.Store(next)
	}
}

func (o *interval) Wake(now int64) error {
	_, err := o.expire(now)
	return err
}

func (o *interval) Advance(watermark int64) error {
	// The end of input also ends the wait of rows in processing time, which would otherwise be lost.
	if !o.spec.ProcessingTime || watermark == flow.MaxTime {
		if done, err := o.expire(watermark); !done {
			return err
		}
	}
	// The later time of a pair is never behind the row that completes it.
	timely := o.spec.ProcessingTime || o.spec.Stamp && o.spec.Kind == spec.Inner
	if !timely && watermark != flow.MaxTime {
		// A row whose time is just that far behind may still be emitted, and must not be late then.
		watermark = streamop.Shift(watermark, -max(o.upper[left], o.upper[right], 0)-1)
	}
	return o.ctx.Stream.EmitWatermark(watermark)
}

func (o *interval) expire(current int64) (done bool, err error) {
	defer o.schedule()
	for side, b := range o.bags {
		if o.timers[side] != nil {
			done, err := streamop.FireTimers(o.ctx, o.timers[side], current, func(due timers.Due) error { return o.pad(side, due, current) })
			if !done {
				return false, err
			}
		}
		for kept := b.heads.Namespaces(); len(kept) > 0 && o.sliceExpiry(side, kept[0]) <= current; kept = b.heads.Namespaces() {
			if err := b.Drop(kept[0]); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// pad emits and removes the expired rows of the timers' keys that have no match, and removes those that have one.
func (o *interval) pad(side int, due timers.Due, current int64) error {
	b, e := o.bags[side], o.probers[1-side].emitter
	e.incoming = due.Keys
	sliceOf := func(i int32) int64 { return o.slice(due.Times[i] - o.upper[side] - 1) }
	for group := range o.groups.Group(vector.Sequence(len(due.Times)), sliceOf) {
		rows := o.groups.At(group)
		b.Namespace = sliceOf(rows[0])
		ids, err := b.heads.Find(b.Namespace, due.Keys, rows, len(due.Times))
		if err != nil {
			return err
		}
		o.seen.Reset()
		for i, id := range ids {
			if _, fresh := o.seen.Number(uint64(id)); !fresh || id < 0 {
				continue
			}
			err := b.rewrite(streamop.Owner{Keys: due.Keys, Row: rows[i], ID: id}, func(r *record) (bool, error) {
				if stays := o.expiry(side, r.time) > current; stays || r.matches > 0 {
					return stays, nil
				}
				return false, e.emitAlone(rows[i], r, vector.Insert, r.time)
			})
			if err != nil {
				return err
			}
		}
	}
	return e.flushAlone()
}
