package window

import (
	"cmp"
	"container/heap"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/timers"
)

func (o *operator) Advance(watermark int64) error {
	finished, err := o.fire(EventTime, watermark, true)
	if finished && err == nil && watermark == flow.MaxTime && o.ctx.FinalOnly {
		_, err = o.fire(ProcessingTime, flow.MaxTime, false)
	}
	if err != nil {
		return err
	}
	if o.unfinished = !finished; o.unfinished {
		watermark = max(o.timers[EventTime].Next(), flow.MinTime+1) - 1
	}
	return o.ctx.Stream.EmitWatermark(watermark)
}

func (o *operator) Wake(now int64) error {
	_, err := o.fire(ProcessingTime, now, true)
	return err
}

func (o *operator) announce() {
	next := o.timers[ProcessingTime].Next()
	if next != Never {
		o.ctx.Stream.WakeAt(next)
	}
	o.ctx.Metrics.NoteClockFiring(next)
	o.ctx.Metrics.NoteFiring(o.timers[EventTime].Next())
}

// fire handles the timers that are not after upTo. It reports false if it stopped early for a checkpoint.
func (o *operator) fire(domain Domain, upTo int64, mayYield bool) (finished bool, err error) {
	const timersPerYield = 512
	defer o.announce()
	for queue := o.timers[domain]; queue.Next() <= upTo; {
		due, err := queue.Due(upTo, min(o.ctx.BatchRows, timersPerYield))
		if len(due.Times) == 0 || err != nil {
			return true, err
		}
		if err := o.fireDue(domain, due, upTo == flow.MaxTime); err != nil {
			return false, err
		}
		if mayYield && queue.Next() <= min(upTo, Never-1) && o.ctx.Stream.Yield() {
			return false, nil
		}
	}
	return true, nil
}

// fireDue keeps to the order of time, also for a pane whose next time comes before the last of these.
func (o *operator) fireDue(domain Domain, due timers.Due, final bool) error {
	ids, err := o.panes.Find(0, due.Keys, nil, len(due.Times))
	var owners []int32
	o.pane.keys = due.Keys[:len(o.spec.Keys)]
	if err == nil && o.spec.Merges() {
		owners, err = o.sessions.table.Find(0, o.pane.keys, nil, len(due.Times))
	}
	if err != nil {
		return err
	}
	o.panes.Touch(ids)
	for next := 0; next < len(ids) || len(o.agenda) > 0; {
		var t appointment
		if next == len(ids) || len(o.agenda) > 0 && o.agenda[0].time < due.Times[next] {
			t = heap.Pop(&o.agenda).(appointment)
		} else {
			t = appointment{due.Times[next], int32(next)}
			next++
		}
		p := o.load(&o.pane, ids[t.row], t.row)
		p.armed[domain] = Never
		if err := o.reach(p, domain, t.time, final); err != nil {
			return err
		}
		if time := o.awaited(p.Header, domain); time < due.Times[len(ids)-1] {
			heap.Push(&o.agenda, appointment{time, t.row})
			if err := o.ctx.Err(); err != nil {
				return err
			}
		} else if p.stage == gone && owners != nil {
			o.sessions.expire(owners[t.row], p.Span)
		}
	}
	o.sessions.store()
	return o.settle(due.Keys, ids)
}

// reach does what a pane has waited for until a time. With final, all time has passed.
func (o *operator) reach(p *Pane, domain Domain, time int64, final bool) error {
	var action Action
	if p.Time = time; domain == ProcessingTime || time == flow.MaxTime-1 {
		p.Time = o.latest
		if watermark := o.ctx.Stream.Watermark(); watermark < flow.MaxTime {
			p.Time = max(p.Time, watermark+1)
		}
	}
	own := domain == o.spec.Domain
	if own && p.stage == open && o.completion(p.Span) <= time {
		if p.stage = complete; o.trigger.OnComplete != nil {
			action = o.trigger.OnComplete(p)
		}
	}
	if due := p.Timers[domain]; due <= time {
		if p.Timers[domain] = Never; o.trigger.OnTimer != nil {
			action |= o.trigger.OnTimer(p, due, domain)
		}
		if final && (!own || o.spec.Kind == Global) { // no expiry would stop a periodic timer
			p.Timers[domain] = Never
		}
	}
	if own && o.expiry(p.Span) <= time {
		p.stage = gone
	}
	return o.act(p, action)
}

// appointment is a time for the pane at a row of the due timers.
type appointment struct {
	time int64
	row  int32
}

// agenda is a heap.
type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].time, a[j].time), cmp.Compare(a[i].row, a[j].row)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
