package streamagg

import (
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// sessionIndex has the sessions of each key in order: the latest in words, and the others in bytes.
type sessionIndex struct {
	table state.Table
	list  []session
}

func latestSession(g *groups, id int32) *session { return (*session)(unsafe.Pointer(g.word(id, 0))) }

func bytesOf(list []session) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), len(list)*8*sessionWords)
}

// load lends a copy of a key's sessions, with room for one more.
func (x *sessionIndex) load(g *groups, id int32) []session {
	data, latest := x.table.Bytes(id), latestSession(g, id)
	n := len(data) / (8 * sessionWords)
	list := sized(&x.list, n+2)[:n]
	if copy(bytesOf(list), data); latest.state != absent {
		list = append(list, *latest)
	}
	return list
}

func (x *sessionIndex) store(g *groups, id int32, list []session) {
	if len(list) == 0 {
		x.table.Delete(id)
		return
	}
	x.table.SetBytes(id, bytesOf(list[:len(list)-1]))
	*latestSession(g, id) = list[len(list)-1]
}

func (o *sessionOperator) fireDue() (complete bool, err error) {
	for {
		due, err := o.timers.Due(o.now, o.acc.groupsAtOnce())
		if err != nil || len(due.Times) == 0 {
			return err == nil, err
		}
		o.key = append(o.key[:0], due.Keys[:len(o.spec.Keys)]...)
		entries, err := o.index.table.Find(0, o.key, nil, len(due.Times))
		if err != nil {
			return false, err
		}
		for i, id := range vector.Values[int64](due.Keys[len(o.key)])[:len(entries)] {
			if entries[i] >= 0 {
				o.onTimer(int32(i), entries[i], id, due.Times[i])
			}
		}
		for _, step := range []func() error{o.emitSessions, o.deleteSessions, o.setTimers, o.ctx.Err} {
			if err := step(); err != nil {
				return false, err
			}
		}
		if o.ctx.Stream.Yield() {
			return false, nil
		}
	}
}

// onTimer lists what a timer does. That of a session which was merged into another does nothing.
func (o *sessionOperator) onTimer(row, entry int32, id, time int64) {
	g := groupsOf(o.index.table, nil)
	list := o.index.load(&g, entry)
	i := slices.IndexFunc(list, func(s session) bool { return s.id == id })
	if i < 0 {
		return
	}
	if list[i].state == open && o.dueAt(list[i]) <= time {
		list[i].state = fired
		o.willEmit(row, list[i])
	}
	if o.dueAt(list[i]) > time {
		o.schedule(row, list[i])
	} else {
		o.deleting.add(row, id)
		list = slices.Delete(list, i, i+1)
	}
	o.index.store(&g, entry, list)
}

func (o *sessionOperator) willEmit(row int32, s session) {
	o.emitting.add(row, s.id)
	o.emitting.sessions = append(o.emitting.sessions, s)
}

func (o *sessionOperator) deleteSessions() error {
	if len(o.deleting.rows) == 0 {
		return nil
	}
	defer o.deleting.reset()
	ids, err := o.table.Find(0, o.locate(&o.deleting), nil, len(o.deleting.rows))
	for _, id := range ids {
		o.table.Delete(id)
	}
	return err
}

func (o *sessionOperator) addBounds(n int, s session) {
	if o.bounds.wallClock() {
		o.bounds.add(n, o.clock.Local(s.start), o.clock.Local(s.end), s.end-1)
	} else {
		o.bounds.add(n, s.start, s.end, s.end-1)
	}
}

func (o *sessionOperator) emitSessions() error {
	l := &o.emitting
	if len(l.rows) == 0 {
		return nil
	}
	defer l.reset()
	ids, err := o.table.Find(0, o.locate(l), nil, len(l.rows))
	if err != nil {
		return err
	}
	if o.rows != nil {
		return o.emitRows(ids)
	}
	g, n := groupsOf(o.table, ids), 0
	live := sized(&o.live, len(ids))
	for i, id := range ids {
		if *g.word(id, rowsAt) > 0 {
			o.addBounds(1, l.sessions[i])
			live[n], l.rows[n] = id, l.rows[i]
			n++
		}
	}
	if n == 0 {
		return nil
	}
	o.output = o.taken[:len(o.key)].take(o.output[:0], o.key, l.rows[:n])
	if o.output, err = o.acc.results(o.output, g.with(live[:n])); err != nil {
		return err
	}
	return o.bounds.emit(&o.emitter, &o.output)
}

func (o *sessionOperator) emitRows(ids []int32) error {
	size := 0
	for i, id := range ids {
		for data := o.table.Bytes(id); len(data) > 0; {
			n, err := o.rows.decoder.Size(data)
			if err != nil {
				return err
			}
			o.addBounds(1, o.emitting.sessions[i])
			o.split, data, size = append(o.split, data[:n]), data[n:], size+n
			if len(o.split) < o.ctx.BatchRows && size < o.ctx.BatchBytes && (len(data) > 0 || i < len(ids)-1) {
				continue
			}
			b, err := o.rows.decode(o.split)
			if err != nil {
				return err
			}
			o.split, o.output, size = o.split[:0], append(o.output[:0], b.Columns...), 0
			if err := o.bounds.emit(&o.emitter, &o.output); err != nil {
				return err
			}
		}
	}
	return nil
}
