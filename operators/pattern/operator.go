package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Input describes the columns that reach a pattern's operator.
type Input struct {
	Schema vector.Schema
	// Keys are the columns by which rows arrive, and Event those that make up an event.
	Keys, Event []int
	// Time is the column of event time, or spec.FromTimes. ProcessingTime ignores it.
	Time           int
	ProcessingTime bool
	// Late, if set, returns one subtask's receiver of the rows that the watermark
	// has passed. They are counted in any case.
	Late func(ctx *flow.Context) flow.Output
}

// operator feeds a machine each key's events in order of time. Rows wait in a list for
// their key and time, which has a timer; so has the earliest deadline of each key.
type operator struct {
	in      Input
	machine *machine
	// sorts is set if rows of one time have an order, so that they wait in processing time too.
	sorts bool

	ctx          *flow.Context
	late         flow.Output
	shapes, held state.Table // a shape's word is the time of its deadline's timer, less flow.MinTime
	waiting      *lists.Lists
	timers       *timers.Queue
	encoder      *rowcodec.Encoder
	decoder      *rowcodec.Decoder
	reserved     *memory.Reservation

	intake
	byKey        streamop.Groups
	armed        []int32
	deadlines    []int64
	rows         [][]byte
	arena, saved []byte
}

func (o *operator) Open(ctx *flow.Context, out flow.Output) (err error) {
	if err := o.machine.pattern.Check(); err != nil {
		return err
	}
	key, event := o.in.Schema.Select(o.in.Keys), o.in.Schema.Select(o.in.Event)
	o.ctx, o.encoder, o.decoder, o.reserved = ctx, rowcodec.NewEncoder(ctx.Memory, event), rowcodec.NewDecoder(event), ctx.Memory.Reserve()
	if o.in.Late != nil {
		o.late = o.in.Late(ctx)
	}
	if !o.in.ProcessingTime {
		if o.clock, err = streamop.NewClock(o.in.Schema, o.in.Time); err != nil {
			return err
		}
	}
	layout := fmt.Sprintf("v1 matches of pattern %08x", o.machine.fingerprint())
	if o.shapes, err = ctx.State.Table(state.Spec{Name: "matches", Key: key, Partition: len(key), Words: 1, Layout: layout}); err != nil {
		return err
	}
	if o.held, err = ctx.State.Table(state.Spec{Name: "events", Key: key, Partition: len(key), Layout: "v1", Rows: event}); err != nil {
		return err
	}
	timed := append(slices.Clip(key), streamop.TimeField())
	if o.waiting, err = lists.Open(ctx, state.Spec{Name: "waiting", Key: timed, Partition: len(key), Rows: event}); err != nil {
		return err
	}
	if o.timers, err = timers.Open(ctx, "timers", key, len(key)); err != nil {
		return err
	}
	return o.machine.open(ctx, out)
}

func (o *operator) Snapshot(io.Writer) error { return nil }

func (o *operator) Restore([][]byte) error {
	o.schedule()
	return nil
}

func (o *operator) Close() error { return errors.Join(o.timers.Close(), o.machine.dialect.close()) }

func (o *operator) Flush(reason flow.FlushReason) error {
	if reason == flow.End && o.in.ProcessingTime {
		if _, err := o.fire(o.ctx.Stream.Now(), false); err != nil {
			return err
		}
	}
	return o.machine.dialect.flush()
}

func (o *operator) Advance(watermark int64) error {
	if !o.in.ProcessingTime {
		if done, err := o.fire(watermark, true); !done {
			return err
		}
	}
	if err := o.machine.dialect.flush(); err != nil {
		return err
	}
	return o.ctx.Stream.EmitWatermark(watermark)
}

func (o *operator) Wake(now int64) error {
	if o.sorts {
		now--
	}
	_, err := o.fire(now, true)
	return cmp.Or(err, o.machine.dialect.flush())
}

func (o *operator) schedule() {
	switch next := o.timers.Next(); {
	case next == flow.MaxTime:
		o.ctx.Metrics.NextFiring.Store(0)
	case !o.in.ProcessingTime:
		o.ctx.Metrics.NextFiring.Store(next)
	case o.sorts:
		o.ctx.Stream.WakeAt(next + 1) // more rows may come within that millisecond
	default:
		o.ctx.Stream.WakeAt(next)
	}
}

// fire handles the timers up to a time, and reports whether it got through them.
func (o *operator) fire(upTo int64, yields bool) (done bool, err error) {
	defer o.schedule()
	for {
		due, err := o.timers.Due(upTo, o.ctx.BatchRows)
		if err != nil || len(due.Times) == 0 {
			return err == nil, err
		}
		waiting, err := o.waiting.Find(0, o.withTimes(due.Keys, due.Times), nil, len(due.Times))
		if err != nil {
			return false, err
		}
		if err := o.run(due.Keys, nil, due.Times, func(i int32) error { return o.takeWaiting(waiting[i]) }); err != nil {
			return false, err
		}
		if yields && o.timers.Next() <= upTo && o.ctx.Stream.Yield() {
			return false, nil
		}
	}
}

// takeWaiting moves a list to o.rows, in order.
func (o *operator) takeWaiting(id int32) error {
	start := len(o.arena)
	err := o.waiting.Read(id, func(rows []byte) error {
		o.arena = append(o.arena, rows...)
		return nil
	})
	if err != nil {
		return err
	}
	if o.waiting.Len(id) == 1 {
		o.rows = append(o.rows, o.arena[start:])
	} else if o.rows, err = o.decoder.Split(o.rows, o.arena[start:]); err == nil && o.sorts && len(o.rows) > 1 {
		err = o.machine.dialect.order(o.rows)
	}
	return cmp.Or(err, o.waiting.Clear(id))
}

// run brings the i-th key to the i-th time, and offers it what collect then puts in o.rows.
// Each key is loaded once, however often it appears.
func (o *operator) run(keys []*vector.Vector, sel []int32, times []int64, collect func(i int32) error) error {
	ids, err := o.shapes.Upsert(0, keys, sel, len(times))
	if err != nil {
		return err
	}
	held, err := o.held.Upsert(0, keys, sel, len(times))
	if err != nil {
		return err
	}
	o.armed, o.deadlines = o.armed[:0], o.deadlines[:0]
	for group := range o.byKey.Group(vector.Sequence(len(times)), func(i int32) int64 { return int64(ids[i]) }) {
		turns := o.byKey.At(group)
		first := turns[0]
		if err := o.runKey(ids[first], held[first], turns, times, collect); err != nil {
			return err
		}
		if deadline, needed := o.arm(ids[first], times[turns[len(turns)-1]]); needed {
			if sel != nil {
				first = sel[first]
			}
			o.armed, o.deadlines = append(o.armed, first), append(o.deadlines, deadline)
		}
	}
	o.reserved.Resize(int64(cap(o.arena)+cap(o.saved)) + o.machine.size())
	return o.timers.Set(keys, o.armed, o.deadlines)
}

func (o *operator) runKey(shape, held int32, turns []int32, times []int64, collect func(i int32) error) error {
	m := o.machine
	if err := m.load(o.shapes.Bytes(shape), o.held.Bytes(held), o.decoder); err != nil {
		return err
	}
	m.dialect.forget(0)
	o.arena = o.arena[:0]
	for _, i := range turns {
		o.rows = o.rows[:0]
		if err := m.advance(times[i]); err != nil {
			return err
		}
		if err := collect(i); err != nil {
			return err
		}
		for _, row := range o.rows {
			if err := m.offer(event{times[i], row}); err != nil {
				return err
			}
		}
	}
	if len(m.partial)+len(m.complete) == 0 {
		o.shapes.Delete(shape)
		o.held.Delete(held)
		return nil
	}
	m.compact()
	o.saved = m.appendShape(o.saved[:0])
	o.shapes.SetBytes(shape, o.saved)
	o.saved = m.appendRows(o.saved[:0])
	o.held.SetBytes(held, o.saved)
	return nil
}

// arm returns the deadline of the machine's key, unless a timer that is still to fire comes no later.
func (o *operator) arm(shape int32, now int64) (deadline int64, needed bool) {
	deadline, has := o.machine.deadline()
	words, stride := o.shapes.Words()
	word := &words[int(shape)*stride]
	if armed := int64(*word) + flow.MinTime; !has || now < armed && armed <= deadline {
		return 0, false
	}
	*word = uint64(deadline - flow.MinTime)
	return deadline, true
}
