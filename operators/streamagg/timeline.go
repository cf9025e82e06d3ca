package streamagg

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// timeReader reads a column of times, or spec.FromTimes, as milliseconds.
type timeReader struct {
	column int
	name   string
	flat   *vector.Builder
	times  []int64
}

func newTimeReader(account *memory.Account, input vector.Schema, column int) timeReader {
	if column < 0 {
		return timeReader{column: column}
	}
	return timeReader{column: column, name: input[column].Name, flat: vector.NewBuilder(account, input[column].Type)}
}

var errUntimed = errors.New("the rows have no event time; assign timestamps and watermarks before the window")

// read lends the time of each selected row. They must not be changed.
func (r *timeReader) read(b *vector.Batch) ([]int64, error) {
	if r.column == spec.FromTimes {
		if b.Times == nil {
			return nil, errUntimed
		}
		if b.Sel == nil {
			return b.Times[:b.Len], nil
		}
		times := sized(&r.times, len(b.Sel))
		for i, row := range b.Sel {
			times[i] = b.Times[row]
		}
		return times, nil
	}
	v, times := r.flat.Flatten(b.Columns[r.column], b.Sel), sized(&r.times, b.Rows())
	for i := 0; v.Valid != nil && i < len(times); i++ {
		if !v.Valid.Get(i) {
			return nil, fmt.Errorf("the time column %q has a NULL; filter such rows out, or replace it with COALESCE", r.name)
		}
	}
	// Constant divisors are multiplications. Inverting a negative time before and after rounds it down.
	if stored := vector.Values[int64](v)[:len(times)]; v.Type.UnitsPerSecond() == 1e6 {
		for i, t := range stored {
			times[i] = int64(uint64(t^t>>63)/1e3) ^ t>>63
		}
	} else {
		for i, t := range stored {
			times[i] = int64(uint64(t^t>>63)/1e6) ^ t>>63
		}
	}
	return times, nil
}

// rangeOf returns the least and the greatest of some times, and fails if windows cannot hold them.
func rangeOf(times []int64) (least, greatest int64, err error) {
	least, greatest = times[0], times[0]
	for _, t := range times {
		least, greatest = min(least, t), max(greatest, t)
	}
	if least < -window.Limit || greatest > window.Limit {
		err = fmt.Errorf("event times from %d to %d are out of range; they must be milliseconds since 1970", least, greatest)
	}
	return least, greatest, err
}

// timeline is an operator's view of event time or of processing time.
type timeline struct {
	emitter
	reader timeReader
	// now is the watermark, or in processing time the last instant that is over.
	now int64
	// fire emits what is due by now, and reports false if it has yielded. next returns when something will be.
	fire func() (complete bool, err error)
	next func() int64

	latePort int
	late     vector.Batch
}

func (t *timeline) open(ctx *flow.Context, out flow.Output, input vector.Schema, column int) {
	t.emitter, t.reader, t.now = emitter{ctx: ctx, out: out}, newTimeReader(ctx.Memory, input, column), flow.MinTime
	if !t.byClock() {
		t.now = ctx.Stream.Watermark()
	}
}

func (t *timeline) byClock() bool { return t.reader.column == ProcessingTime }

// times lends the time of each selected row. They must not be changed.
func (t *timeline) times(b *vector.Batch) ([]int64, error) {
	if t.byClock() {
		return fill(sized(&t.reader.times, b.Rows()), max(t.ctx.Stream.Now(), min(t.now, window.Limit-1)+1)), nil
	}
	return t.reader.read(b)
}

// before returns the time some milliseconds before now.
func (t *timeline) before(millis int64) int64 {
	if t.now == flow.MaxTime {
		return t.now
	}
	return max(t.now, flow.MinTime+millis) - millis
}

// announce tells the runtime when something is next due.
func (t *timeline) announce() {
	next := t.next()
	if !t.byClock() {
		t.ctx.Metrics.NoteFiring(next)
		return
	}
	if next != flow.MaxTime {
		next++ // that instant must be over
		t.ctx.Stream.WakeAt(next)
	}
	t.ctx.Metrics.NoteClockFiring(next)
}

func (t *timeline) moveTo(now int64) (complete bool, err error) {
	t.now = max(t.now, now)
	if complete, err = t.fire(); err == nil {
		t.announce()
	}
	return complete, err
}

// Advance implements flow.Advancer.
func (t *timeline) Advance(watermark int64) error {
	if !t.byClock() || t.ctx.FinalOnly && watermark == flow.MaxTime {
		if complete, err := t.moveTo(watermark); !complete || err != nil {
			return err
		}
	}
	return t.ctx.Stream.EmitWatermark(watermark)
}

// Wake implements flow.Waker.
func (t *timeline) Wake(now int64) error {
	_, err := t.moveTo(now - 1)
	return err
}

// dropLate notes a row for reportLate. Rows must come in order.
func (t *timeline) dropLate(row int32, time int64) {
	t.ctx.Metrics.CountLate(1, time)
	t.late.Sel = append(t.late.Sel, row)
}

// reportLate sends the batch's late rows to their side output.
func (t *timeline) reportLate(b *vector.Batch) error {
	rows := t.late.Sel
	if t.late.Sel = rows[:0]; len(rows) == 0 || t.latePort == 0 {
		return nil
	}
	late := *b
	late.Sel = rows
	if err := t.ctx.Stream.SideOutput(t.latePort).Push(&late); !errors.Is(err, flow.ErrDone) {
		return err
	}
	return nil
}

// bounds are the last two columns of a window's output, and its times.
type bounds struct {
	stamps  bool
	units   int64 // in a millisecond
	columns builders
	times   []int64
}

func newBounds(account *memory.Account, t Timing) bounds {
	b := bounds{stamps: t.Stamp, units: 1, columns: builders{vector.NewBuilder(account, t.Bounds), vector.NewBuilder(account, t.Bounds)}}
	if isTime(t.Bounds) {
		b.units = t.Bounds.UnitsPerSecond() / 1000
	}
	return b
}

// wallClock reports whether the bounds are local times.
func (b *bounds) wallClock() bool { return b.columns[0].Type().Kind == vector.Timestamp }

// add adds n rows of a window, whose last instant is last.
func (b *bounds) add(n int, start, end, last int64) {
	fill(vector.Extend[int64](b.columns[0], n), start*b.units)
	fill(vector.Extend[int64](b.columns[1], n), end*b.units)
	for i := 0; b.stamps && i < n; i++ {
		b.times = append(b.times, last)
	}
}

// emit pushes the columns followed by the bounds, and empties those.
func (b *bounds) emit(e *emitter, first *columns) error {
	*first = b.columns.lend(*first)
	err := e.emit(vector.Batch{Columns: *first, Len: b.columns[0].Len(), Times: b.times})
	b.columns.reset()
	b.times = b.times[:0]
	return err
}
