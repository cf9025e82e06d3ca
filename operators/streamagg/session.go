package streamagg

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator.
func (s Session) New() flow.Operator { return &sessionOperator{spec: s} }

// session is [start, end). Its id is the time of the row that began it, which no other session of the key holds.
type session struct{ start, end, id, state int64 }

const sessionWords = 4

// The states of a session.
const (
	absent = iota
	open
	fired
)

// sessionOperator lists each key's sessions in an index, and keeps their contents by key and id.
// A session has a timer that is not after its end, and is set again if it fires early.
type sessionOperator struct {
	flow.Stateless // all is in keyed state
	timeline
	spec   Session
	clock  window.Clock
	acc    *accumulators
	index  sessionIndex
	table  state.Table
	timers *timers.Queue
	rows   *codec // if the spec asks for rows

	bounds               bounds
	key, located, output columns
	taken                builders
	// Rows to add, timers to set, and sessions to emit and to delete.
	adding, timing, emitting, deleting sessionList
	part                               vector.Batch
	split                              [][]byte
	copied                             []byte
	live                               []int32
}

// sessionList is sessions, each with a row of its key's columns.
type sessionList struct {
	rows       []int32
	ids, times []int64
	sessions   []session
}

func (l *sessionList) add(row int32, id int64) {
	l.rows, l.ids = append(l.rows, row), append(l.ids, id)
}

func (l *sessionList) reset() {
	l.rows, l.ids, l.times, l.sessions = l.rows[:0], l.ids[:0], l.times[:0], l.sessions[:0]
}

func (o *sessionOperator) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	_, err := s.Schema()
	if err != nil {
		return err
	}
	o.open(ctx, out, s.Input, s.Time)
	o.spec.Lateness = min(s.Lateness, window.Limit)
	o.clock.Zone, o.latePort, o.bounds = s.Zone, s.LatePort, newBounds(ctx.Memory, s.Timing)
	if o.acc, err = newAccumulators(ctx, s.Aggregation, usage{partition: len(s.Keys), merges: true}); err != nil {
		return err
	}
	key, id, about := s.Input.Select(s.Keys), vector.Field{Name: "session", Type: vector.Int64.Type()}, "sessions"
	if s.Rows {
		o.rows, about = newCodec(ctx.Memory, s.Input, span(0, len(s.Input))), fmt.Sprint("sessions of ", typesOf(s.Input))
	}
	if o.table, err = o.acc.table("sessions", about, id); err != nil {
		return err
	}
	o.index.table, err = ctx.State.Table(state.Spec{Name: "index", Key: key, Partition: len(key), Words: sessionWords, Layout: "v1 sessions"})
	if err != nil {
		return err
	}
	o.taken = newBuilders(ctx.Memory, append(slices.Clip(key), id))
	if o.timers, err = timers.Open(ctx, "timers", append(key, id), len(key)); err != nil {
		return err
	}
	o.fire, o.next = o.fireDue, o.timers.Next
	return nil
}

func (o *sessionOperator) Restore([][]byte) error {
	o.announce()
	return nil
}

func (o *sessionOperator) Close() error { return o.timers.Close() }

// locate lends the keys and ids of a list.
func (o *sessionOperator) locate(l *sessionList) columns {
	ids := o.taken[len(o.key)]
	ids.Reset()
	copy(vector.Extend[int64](ids, len(l.ids)), l.ids)
	o.located = append(o.taken[:len(o.key)].take(o.located[:0], o.key, l.rows), ids.Vector())
	return o.located
}

func (o *sessionOperator) Push(b *vector.Batch) error {
	times, err := o.times(b)
	if err != nil {
		return err
	}
	if _, _, err := rangeOf(times); err != nil {
		return err
	}
	ids, err := o.index.table.Upsert(0, pick(&o.key, b.Columns, o.spec.Keys), b.Sel, b.Len)
	if err != nil {
		return err
	}
	g := groupsOf(o.index.table, ids)
	for i, row := range b.Selected() {
		latest, t := latestSession(&g, ids[i]), times[i]
		if latest.state == open && latest.start <= t && t <= latest.end && latest.end-1 > o.now {
			latest.end = max(latest.end, t+o.spec.Gap)
			o.adding.add(row, latest.id)
		} else if err := o.place(b, row, t, &g, ids[i]); err != nil {
			return err
		}
	}
	if err := o.addRows(b); err != nil {
		return err
	}
	if err := o.setTimers(); err != nil {
		return err
	}
	o.announce()
	return o.reportLate(b)
}

// place finds the session of a row that does not just continue its key's latest.
func (o *sessionOperator) place(b *vector.Batch, row int32, t int64, g *groups, id int32) error {
	list, merged := o.index.load(g, id), session{t, t + o.spec.Gap, t, open}
	from := 0
	for from < len(list) && list[from].end < merged.start {
		from++
	}
	to := from
	for ; to < len(list) && list[to].start <= t+o.spec.Gap; to++ {
		merged.start, merged.end, merged.id = min(merged.start, list[to].start), max(merged.end, list[to].end), list[from].id
	}
	if merged.end-1 <= o.before(o.spec.Lateness) {
		o.dropLate(row, t)
		o.index.store(g, id, list)
		return nil
	}
	if merged.end-1 <= o.now {
		merged.state = fired
	}
	if from == to || list[from].state != merged.state {
		o.schedule(row, merged)
	}
	o.adding.add(row, merged.id)
	if to-from > 1 || merged.state == fired {
		if err := o.addRows(b); err != nil {
			return err
		}
	}
	for i := from + 1; i < to; i++ {
		if err := o.absorb(row, merged.id, list[i].id); err != nil {
			return err
		}
	}
	if o.index.store(g, id, slices.Replace(list, from, to, merged)); merged.state != fired {
		return nil
	}
	o.willEmit(row, merged)
	return o.emitSessions()
}

// dueAt returns when a session fires or, if it has, expires.
func (o *sessionOperator) dueAt(s session) int64 {
	if s.state == fired {
		return s.end - 1 + o.spec.Lateness
	}
	return s.end - 1
}

func (o *sessionOperator) schedule(row int32, s session) {
	o.timing.add(row, s.id)
	o.timing.times = append(o.timing.times, o.dueAt(s))
}

func (o *sessionOperator) setTimers() error {
	if len(o.timing.rows) == 0 {
		return nil
	}
	defer o.timing.reset()
	return o.timers.Set(o.locate(&o.timing), nil, o.timing.times)
}

func (o *sessionOperator) addRows(b *vector.Batch) error {
	if len(o.adding.rows) == 0 {
		return nil
	}
	defer o.adding.reset()
	ids, err := o.table.Upsert(0, o.locate(&o.adding), nil, len(o.adding.rows))
	if err != nil {
		return err
	}
	o.part = *b
	if len(ids) < b.Len {
		o.part.Sel = o.adding.rows
	}
	if o.rows != nil {
		for i, row := range o.rows.encode(&o.part) {
			o.table.AppendBytes(ids[i], row)
		}
	}
	return o.acc.update(0, groupsOf(o.table, ids), &o.part)
}

// absorb moves the content of a later session into an earlier one.
func (o *sessionOperator) absorb(row int32, earlier, later int64) error {
	o.deleting.add(row, earlier)
	o.deleting.add(row, later)
	defer o.deleting.reset()
	ids, err := o.table.Upsert(0, o.locate(&o.deleting), nil, 2)
	if err != nil {
		return err
	}
	if o.rows != nil {
		o.copied = append(o.copied[:0], o.table.Bytes(ids[1])...)
		o.table.AppendBytes(ids[0], o.copied)
	}
	defer o.table.Delete(ids[1])
	return o.acc.merge(groupsOf(o.table, ids[:1]), o.table, ids[1:])
}
