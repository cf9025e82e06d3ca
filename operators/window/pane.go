package window

import (
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/vector"
)

// Span is a window, [Start, End). The global one is [flow.MinTime, flow.MaxTime).
type Span struct{ Start, End int64 }

// State is what a trigger keeps for a pane.
type State = [4]int64

// Never is the time of a timer that is not set.
const Never = flow.MaxTime

// The stages of a pane.
const (
	absent = iota
	open
	complete
	gone // expired, or merged into another
)

// Header is the words of a pane, which checkpoints store.
type Header struct {
	Span
	State State
	// Timers are the trigger's, by Domain.
	Timers [2]int64
	// armed are the pane's times in the timer queues. They may be earlier than anything
	// it waits for, so that a session that grows need not move its timer.
	armed [2]int64
	stage int64
}

const headerWords = int(unsafe.Sizeof(Header{}) / 8)

// Complete reports that time has passed the window's end.
func (h *Header) Complete() bool { return h.stage == complete }

// Pane is the pane that is being handled.
type Pane struct {
	*Header
	Stream flow.Stream
	// Time is that of the row or timer.
	Time int64

	lists *lists.Lists
	id    int32
	keys  []*vector.Vector // flat
	row   int32            // of keys
}

func (o *operator) load(p *Pane, id, row int32) *Pane {
	p.Header, p.id, p.row = (*Header)(unsafe.Pointer(&o.panes.Words(id)[0])), id, row
	return p
}

// stamp returns the timestamp of results. A global window has no last instant to give them.
func (p *Pane) stamp() int64 {
	if p.End != flow.MaxTime {
		return p.End - 1
	}
	return p.Time
}

// completion returns the time at which a window is complete. A millisecond of the clock is over when the next begins.
func (o *operator) completion(w Span) int64 {
	if o.spec.Domain == ProcessingTime {
		return w.End
	}
	return w.End - 1
}

func (o *operator) expiry(w Span) int64 {
	if o.spec.Kind == Global {
		return Never
	}
	return o.completion(w) + o.spec.Lateness
}

// awaited returns the next time at which something happens to a pane.
func (o *operator) awaited(h *Header, domain Domain) int64 {
	switch {
	case h.stage == gone:
		return Never
	case domain != o.spec.Domain:
		return h.Timers[domain]
	case h.stage == open && (o.spec.Kind != Global || o.trigger.OnComplete != nil):
		return min(h.Timers[domain], o.completion(h.Span))
	}
	return min(h.Timers[domain], o.expiry(h.Span))
}

func (o *operator) act(p *Pane, action Action) error {
	if action&Fire != 0 {
		if err := o.function.fire(p); err != nil {
			return err
		}
	}
	if action&Purge != 0 || action&Fire != 0 && o.trigger.Purges {
		return o.function.purge(p)
	}
	return nil
}

// timerList is timers, each with a row of the panes' keys.
type timerList struct {
	rows  []int32
	times []int64
}

func (l *timerList) add(row int32, time int64) {
	if time != Never {
		l.rows, l.times = append(l.rows, row), append(l.times, time)
	}
}

func (l *timerList) apply(keys []*vector.Vector, change func([]*vector.Vector, []int32, []int64) error) (err error) {
	if len(l.rows) > 0 {
		err = change(keys, l.rows, l.times)
	}
	l.rows, l.times = l.rows[:0], l.times[:0]
	return err
}

// settle ends the work on some panes: it sets their timers, and deletes those that are over.
func (o *operator) settle(keys []*vector.Vector, ids []int32) error {
	if err := o.function.settle(); err != nil {
		return err
	}
	for row, id := range ids {
		if id < 0 {
			continue
		}
		h := o.load(&o.pane, id, int32(row)).Header
		if h.stage == absent {
			continue
		}
		if o.spec.Kind == Global && h.State == (State{}) && h.Timers == [2]int64{Never, Never} && o.panes.Len(id) == 0 {
			h.stage = gone
		}
		for domain, armed := range h.armed {
			if time := o.awaited(h, Domain(domain)); time < armed || h.stage == gone {
				o.deleting[domain].add(int32(row), armed)
				o.setting[domain].add(int32(row), time)
				h.armed[domain] = time
			}
		}
		if h.stage == gone {
			if err := o.panes.Clear(id); err != nil {
				return err
			}
		}
	}
	for domain, queue := range o.timers {
		if err := o.deleting[domain].apply(keys, queue.Delete); err != nil {
			return err
		}
		if err := o.setting[domain].apply(keys, queue.Set); err != nil {
			return err
		}
	}
	return o.ctx.Err()
}
