package enginetest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// clock is a flow.Clock that a test moves.
type clock struct {
	now    atomic.Int64
	woke   atomic.Bool // an alarm has gone off since this was last cleared
	mu     sync.Mutex
	alarms []*alarm // in the order in which they were set
}

type alarm struct {
	time int64
	f    func()
}

func newClock() *clock {
	c := &clock{}
	c.now.Store(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	return c
}

func (c *clock) Now() int64 { return c.now.Load() }

func (c *clock) At(time int64, f func()) (cancel func()) {
	a := &alarm{time, f}
	c.mu.Lock()
	c.alarms = append(c.alarms, a)
	c.mu.Unlock()
	if time <= c.Now() {
		c.advance(c.Now())
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.alarms = slices.DeleteFunc(c.alarms, func(other *alarm) bool { return other == a })
	}
}

// advance moves to the earliest alarm and sets off those that are due or, if none comes by
// the target, moves there. It reports whether any went off.
func (c *clock) advance(target int64) bool {
	c.mu.Lock()
	for _, a := range c.alarms {
		target = min(target, a.time)
	}
	c.now.Store(max(target, c.Now()))
	var due []*alarm
	c.alarms = slices.DeleteFunc(c.alarms, func(a *alarm) bool {
		if a.time <= c.Now() {
			due = append(due, a)
		}
		return a.time <= c.Now()
	})
	c.mu.Unlock()
	for _, a := range due {
		a.f()
		c.woke.Store(true)
	}
	return len(due) > 0
}
