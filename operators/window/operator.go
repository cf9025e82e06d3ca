package window

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// operator keys a pane by the key and a name: a fixed window's local end, or the time of a session's first row.
type operator struct {
	flow.Stateless // all is in keyed state
	spec           Spec
	trigger        Trigger
	function       Function
	ctx            *flow.Context
	clock          window.Clock
	panes          *lists.Lists
	sessions       sessions
	timers         [2]*timers.Queue // by Domain

	now         int64 // in the windows' domain, for this batch
	unfinished  bool  // event-time timers were left for a checkpoint
	latest      int64 // the greatest finite event time seen
	pane, other Pane
	steps       []step
	rows, late  []int32
	keys        []*vector.Vector
	located     *vector.BatchBuilder
	lateBatch   vector.Batch
	agenda      agenda

	setting, deleting [2]timerList
}

// step adds the i-th selected row to a pane, or merges a pane into that of the next step that adds.
type step struct {
	span   Span
	name   int64
	time   int64
	i      int32
	merges bool
}

func (o *operator) Open(ctx *flow.Context, out flow.Output) error {
	s := &o.spec
	o.ctx, o.clock.Zone = ctx, s.Windows.Zone
	rows, err := o.function.open(ctx, s, out)
	if err != nil {
		return err
	}
	key := s.Input.Select(s.Keys)
	named := append(slices.Clip(key), vector.Field{Name: "window", Type: vector.Int64.Type()})
	o.panes, err = lists.Open(ctx, state.Spec{Name: "panes", Key: named, Partition: len(key), Words: headerWords, Layout: "v1 " + s.String(), Rows: rows})
	for domain, name := range [...]string{EventTime: "event timers", ProcessingTime: "processing timers"} {
		if err == nil {
			o.timers[domain], err = timers.Open(ctx, name, named, len(key))
		}
	}
	if err == nil && s.Merges() {
		o.sessions.table, err = ctx.State.Table(state.Spec{Name: "sessions", Key: key, Partition: len(key), Layout: "v1 start end name"})
	}
	o.located, o.pane = vector.NewBatchBuilder(ctx.Memory, named), Pane{Stream: ctx.Stream, lists: o.panes}
	o.other = o.pane
	return err
}

func (o *operator) Restore([][]byte) error {
	o.announce()
	return nil
}

func (o *operator) Close() error {
	o.function.close()
	return errors.Join(o.timers[EventTime].Close(), o.timers[ProcessingTime].Close())
}

func (o *operator) Push(b *vector.Batch) (err error) {
	if o.spec.Timed && b.Times == nil {
		return errors.New("the records have no timestamps; call WithTimestamps before the window")
	}
	if err := o.catchUp(b); err != nil {
		return err
	}
	if err = o.function.begin(b); err == nil && o.trigger.Begin != nil {
		err = o.trigger.Begin(b)
	}
	o.keys, o.late = pick(o.keys[:0], b.Columns, o.spec.Keys), o.late[:0]
	var owners []int32
	if err == nil && o.spec.Merges() {
		owners, err = o.sessions.table.Upsert(0, o.keys, b.Sel, b.Len)
	}
	selected := b.Selected()
	for i := 0; i < len(selected) && err == nil; i++ {
		err = o.assign(b, selected, int32(i), owners)
	}
	if err == nil {
		err = o.takeSteps(selected)
	}
	if err != nil {
		return err
	}
	o.sessions.store()
	o.announce()
	if len(o.late) == 0 {
		return nil
	}
	o.ctx.Metrics.CountLate(len(o.late), b.Times[o.late[len(o.late)-1]])
	if o.spec.LatePort == 0 {
		return nil
	}
	o.lateBatch = *b
	o.lateBatch.Sel = o.late
	if err := o.ctx.Stream.SideOutput(o.spec.LatePort).Push(&o.lateBatch); !errors.Is(err, flow.ErrDone) {
		return err
	}
	return nil
}

// catchUp fires the timers that are due, if the batch could touch their windows.
func (o *operator) catchUp(b *vector.Batch) (err error) {
	if o.spec.Domain == ProcessingTime {
		o.now = o.ctx.Stream.Now()
		_, err = o.fire(ProcessingTime, o.now, false)
		return err
	}
	o.now = o.ctx.Stream.Watermark()
	if o.unfinished && o.spec.Timed && slices.ContainsFunc(b.Selected(), func(row int32) bool { return b.Times[row]-1 <= o.now }) {
		o.unfinished = false
		_, err = o.fire(EventTime, o.now, false)
	}
	return err
}

// assign adds the steps of the i-th selected row, or notes that it is late.
func (o *operator) assign(b *vector.Batch, selected []int32, i int32, owners []int32) error {
	s, row, t := &o.spec, selected[i], o.now
	if s.Stamps() {
		t = b.Times[row]
		o.latest = max(o.latest, t)
	}
	if s.Kind != Global && (t < -window.Limit || t > window.Limit) {
		return fmt.Errorf("the timestamp %d is too far from 1970 for a window; timestamps are milliseconds", t)
	}
	placed := false
	switch s.Kind {
	case Global:
		placed, o.steps = true, append(o.steps, step{span: Span{flow.MinTime, flow.MaxTime}, time: t, i: i})
	case Fixed:
		for start, end := range s.Windows.Windows(o.clock.Local(t)) {
			if span := (Span{o.clock.Last(start) + 1, o.clock.Last(end) + 1}); o.expiry(span) > o.now {
				placed, o.steps = true, append(o.steps, step{span: span, name: end, time: t, i: i})
			}
			if err := o.takeStepsIfMany(selected); err != nil {
				return err
			}
		}
	default:
		gap, err := o.gapOf(b, row)
		if err != nil {
			return err
		}
		placed = o.joinSession(owners[i], step{span: Span{t, t + gap}, name: t, time: t, i: i})
	}
	if !placed && s.Domain == EventTime && t+s.Lateness <= o.now {
		o.late = append(o.late, row)
	}
	return o.takeStepsIfMany(selected)
}

func (o *operator) gapOf(b *vector.Batch, row int32) (int64, error) {
	if o.spec.Kind == Session {
		return o.spec.Gap, nil
	}
	v, at := b.Columns[o.spec.GapColumn].Resolve(int(row))
	gap := time.Duration(vector.Values[int64](v)[at])
	if gap < time.Millisecond {
		return 0, fmt.Errorf("a record's session gap is %s; it must be at least 1ms", gap)
	}
	return gap.Milliseconds(), nil
}

func (o *operator) takeStepsIfMany(selected []int32) error {
	if len(o.steps) < o.ctx.BatchRows {
		return nil
	}
	return o.takeSteps(selected)
}

func (o *operator) takeSteps(selected []int32) error {
	if len(o.steps) == 0 {
		return nil
	}
	steps := o.steps
	o.steps, o.rows = o.steps[:0], o.rows[:0]
	o.located.Reset()
	names := vector.Extend[int64](o.located.Columns[len(o.keys)], len(steps))
	for n, s := range steps {
		names[n], o.rows = s.name, append(o.rows, selected[s.i])
	}
	for c, key := range o.keys {
		o.located.Columns[c].AppendRows(key, o.rows)
	}
	keys := o.located.Batch().Columns
	ids, err := o.panes.Upsert(0, keys, nil, len(steps))
	if err != nil {
		return err
	}
	o.pane.keys = keys[:len(o.keys)]
	merging := 0
	for n, s := range steps {
		if s.merges {
			merging++
			continue
		}
		p := o.load(&o.pane, ids[n], int32(n))
		if p.stage == absent {
			*p.Header = Header{Timers: [2]int64{Never, Never}, armed: [2]int64{Never, Never}}
		}
		if p.stage == absent || p.End != s.span.End {
			if p.stage = open; o.completion(s.span) <= o.now {
				p.stage = complete
			}
		}
		for p.Span, p.Time = s.span, s.time; merging > 0; merging-- {
			if err := o.merge(p, o.load(&o.other, ids[n-merging], 0)); err != nil {
				return err
			}
		}
		if err = o.function.add(p, int(s.i)); err == nil && o.trigger.OnRow != nil {
			err = o.act(p, o.trigger.OnRow(p, int(s.i)))
		}
		if err != nil {
			return err
		}
	}
	return o.settle(keys, ids)
}

func (o *operator) merge(into, from *Pane) error {
	if o.trigger.Merge != nil {
		into.State = o.trigger.Merge(into.State, from.State)
	} else {
		for i, word := range from.State {
			into.State[i] += word
		}
	}
	for domain, time := range from.Timers {
		into.Timers[domain] = min(into.Timers[domain], time)
	}
	from.stage = gone
	return o.function.merge(into, from)
}
