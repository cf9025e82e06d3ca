package process

import (
	"cmp"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/vector"
)

// Domain is the kind of time that a timer waits for.
type Domain uint8

// The domains.
const (
	EventTime Domain = iota
	ProcessingTime
)

type timer struct {
	time int64
	row  int32 // of the key, in the batch
}

type timerChange struct {
	timer
	set bool
}

// timerSet is the timers of one domain, and the changes that the batch has made to them.
type timerSet struct {
	queue    *timers.Queue // nil if the function has no timers
	holding  bool          // the batch is timers of this queue, up to heldTo
	heldTo   int64
	quiesced bool // new timers are ignored

	changes []timerChange
	deletes bool
	seen    map[timer]struct{}
	rows    [2][]int32 // to delete, and to set
	times   [2][]int64
}

// ChangeTimer sets or deletes a timer of the current key.
func (r *Runtime) ChangeTimer(domain Domain, time int64, set bool) {
	r.requireKey("a timer")
	t := &r.timers[domain]
	switch {
	case t.queue == nil:
		r.Fail(errors.New("a timer is used, but the function has no OnTimer"))
	case domain == EventTime && !r.spec.Timed:
		r.Fail(errors.New("an event-time timer would never fire, since the stream has no watermarks; call WithTimestamps before this operation, or use a processing-time timer"))
	case set && t.quiesced:
		return
	}
	t.changes, t.deletes = append(t.changes, timerChange{timer{time, r.batch.rows[r.slot]}, set}), t.deletes || !set
	if t.holding && time <= t.heldTo { // it may change which timer fires next
		r.check(t.apply(&r.batch))
	}
}

// apply makes the last change of each timer.
func (t *timerSet) apply(batch *keyBatch) (err error) {
	if len(t.changes) == 0 {
		return nil
	}
	if t.seen == nil {
		t.seen = map[timer]struct{}{}
	}
	for _, change := range slices.Backward(t.changes) {
		if t.deletes {
			known := len(t.seen)
			if t.seen[change.timer] = struct{}{}; len(t.seen) == known {
				continue
			}
		}
		list := 0
		if change.set {
			list = 1
		}
		t.rows[list], t.times[list] = append(t.rows[list], change.row), append(t.times[list], change.time)
	}
	for list, change := range [2]func(*timers.Queue, []*vector.Vector, []int32, []int64) error{(*timers.Queue).Delete, (*timers.Queue).Set} {
		if len(t.rows[list]) > 0 && err == nil {
			err = change(t.queue, batch.columns, t.rows[list], t.times[list])
		}
		t.rows[list], t.times[list] = t.rows[list][:0], t.times[list][:0]
	}
	clear(t.seen)
	t.changes, t.deletes = t.changes[:0], false
	return err
}

func (t *timerSet) next() int64 {
	if t.queue == nil {
		return flow.MaxTime
	}
	return t.queue.Next()
}

// fire calls f, in order, for the timers that are not after upTo, and send after each batch of them.
// It reports false if it stopped early, which with mayYield it does for a checkpoint.
func (r *Runtime) fire(domain Domain, upTo int64, mayYield bool, f func(time int64) error, send func() error) (bool, error) {
	t := &r.timers[domain]
	for limit, yielded := r.Context.BatchRows, false; t.queue != nil && t.queue.Next() <= upTo; {
		if err := r.Context.Err(); yielded || err != nil {
			return false, err
		}
		r.expire(false)
		due, err := t.queue.Hold(upTo, limit)
		if len(due.Times) == 0 || err != nil {
			return true, err
		}
		slots, fired := r.begin(due.Keys, nil, len(due.Times)), 0
		t.holding, t.heldTo = true, due.Times[len(due.Times)-1]
		for ; !yielded; fired++ {
			i, err := t.queue.Take()
			if r.check(err); i < 0 {
				break
			}
			r.slot = slots[i]
			r.setTime(due.Times[i], domain == EventTime)
			if err := cmp.Or(f(due.Times[i]), r.err); err != nil {
				return false, err
			}
			if yielded = mayYield && r.Context.Stream.Yield() || r.Context.Err() != nil; yielded {
				r.check(t.queue.Release())
			}
		}
		t.holding = false
		r.end()
		if err := send(); err != nil {
			return false, err
		}
		// Timers that set earlier ones than those held cut the batch short, so the next is sized to match.
		limit = min(2*fired+2, r.Context.BatchRows)
	}
	return true, nil
}
