package datastream

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	timewindow "github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/operators/window"
	"github.com/millrace/millrace/vector"
)

// Trigger decides when a key's window fires, which calls its function unless it is empty.
type Trigger struct {
	new         func() window.Trigger
	byEventTime bool
	records     reflect.Type // that it reads, if any
	err         error
}

func fireNow(*window.Pane) window.Action { return window.Fire }

func fireIfComplete(p *window.Pane, _ int) window.Action {
	if p.Complete() {
		return window.Fire
	}
	return 0
}

func onCompletion() window.Trigger { return window.Trigger{OnRow: fireIfComplete, OnComplete: fireNow} }

// EventTimeTrigger fires when the watermark completes the window, and for each record that joins it afterwards.
func EventTimeTrigger() Trigger { return Trigger{new: onCompletion, byEventTime: true} }

// ProcessingTimeTrigger fires when the clock reaches the window's end.
func ProcessingTimeTrigger() Trigger {
	return Trigger{new: func() window.Trigger {
		return window.Trigger{
			OnRow: func(p *window.Pane, _ int) window.Action {
				p.Timers[window.ProcessingTime] = p.End
				return 0
			},
			OnTimer: func(*window.Pane, int64, window.Domain) window.Action { return window.Fire },
		}
	}}
}

// CountTrigger fires after every n records, and not when the window is complete.
func CountTrigger(n int) Trigger {
	return Trigger{err: checkRecords(n), new: func() window.Trigger {
		return window.Trigger{OnRow: func(p *window.Pane, _ int) window.Action {
			if p.State[0]++; p.State[0] < int64(n) {
				return 0
			}
			p.State[0] = 0
			return window.Fire
		}}
	}}
}

func checkRecords(n int) error {
	if n < 1 {
		return fmt.Errorf("the number of records is %d; it must be at least 1", n)
	}
	return nil
}

// ContinuousEventTimeTrigger is EventTimeTrigger, and also fires early: as the watermark
// reaches each multiple of the interval after the window's first record.
func ContinuousEventTimeTrigger(interval time.Duration) Trigger {
	t := continuous(interval, window.EventTime)
	t.byEventTime = true
	return t
}

// ContinuousProcessingTimeTrigger fires as a window does by default, and also early: as
// the clock reaches each multiple of the interval. It suits windows of either kind of time.
func ContinuousProcessingTimeTrigger(interval time.Duration) Trigger {
	return continuous(interval, window.ProcessingTime)
}

func continuous(interval time.Duration, domain window.Domain) Trigger {
	step := interval.Milliseconds()
	setAfter := func(p *window.Pane, time int64) {
		if domain == window.ProcessingTime {
			time = p.Stream.Now() // so that a job that was down does not make up for each interval
		}
		if p.Timers[domain] = timewindow.Floor(time, 0, step) + step; domain == window.EventTime {
			p.Timers[domain] = min(p.Timers[domain], p.End-1)
		}
	}
	return Trigger{err: checkLength("trigger's interval", interval, 1), new: func() window.Trigger {
		return window.Trigger{
			OnRow: func(p *window.Pane, i int) window.Action {
				if !p.Complete() && p.Timers[domain] == window.Never {
					setAfter(p, p.Time)
				}
				return fireIfComplete(p, i)
			},
			OnTimer: func(p *window.Pane, time int64, _ window.Domain) window.Action {
				if p.Complete() {
					return 0
				}
				setAfter(p, time)
				return window.Fire
			},
			OnComplete: fireNow,
		}
	}}
}

// Purging empties the window each time that it fires.
func (t Trigger) Purging() Trigger {
	plain := t.new
	if plain == nil {
		return t
	}
	t.new = func() window.Trigger {
		trigger := plain()
		trigger.Purges = true
		return trigger
	}
	return t
}

// TriggerAction is a trigger's answer.
type TriggerAction uint8

// The actions. Purging drops the window's contents, and keeps the trigger's state and timers.
const (
	Continue     TriggerAction = 0
	Fire                       = TriggerAction(window.Fire)
	Purge                      = TriggerAction(window.Purge)
	FireAndPurge               = Fire | Purge
)

// TriggerState is what a custom trigger can keep for each key's window. It starts as zeros.
type TriggerState [4]int64

// TriggerFuncs is a custom trigger, of which any function may be nil. They are called from several goroutines at once.
// If a timer is due just when its window completes, both are called and the window fires at most once.
type TriggerFuncs[T any] struct {
	// OnRecord is called after a record has joined the window.
	OnRecord func(c TriggerContext, record T) TriggerAction
	OnTimer  func(c TriggerContext, timer Timer) TriggerAction
	// OnComplete is called when time passes the window's end.
	OnComplete func(c TriggerContext) TriggerAction
	// Merge combines the states of two sessions that join. Without it they are added up. The earlier timers are kept.
	Merge func(a, b TriggerState) TriggerState
}

// CustomTrigger makes a trigger of functions. Its state and timers go when their window does.
func CustomTrigger[T any](f TriggerFuncs[T]) Trigger {
	t, err := typed.LayoutOf(rowtype.For[T]())
	if f.OnRecord == nil && f.OnComplete == nil {
		err = cmp.Or(err, errors.New("the trigger would never be called; set OnRecord or OnComplete"))
	}
	return Trigger{records: reflect.TypeFor[T](), err: err, new: func() (trigger window.Trigger) {
		if f.OnRecord != nil {
			var records []T
			in := readerOf[T](t)
			trigger.Begin = func(batch *vector.Batch) (err error) {
				records, err = in.Append(records[:0], batch)
				return err
			}
			trigger.OnRow = func(p *window.Pane, i int) window.Action {
				return window.Action(f.OnRecord(TriggerContext{p}, records[i]))
			}
		}
		if f.OnTimer != nil {
			trigger.OnTimer = func(p *window.Pane, millis int64, domain window.Domain) window.Action {
				return window.Action(f.OnTimer(TriggerContext{p}, Timer{timeOf(millis), domain == window.ProcessingTime}))
			}
		}
		if f.OnComplete != nil {
			trigger.OnComplete = func(p *window.Pane) window.Action { return window.Action(f.OnComplete(TriggerContext{p})) }
		}
		if f.Merge != nil {
			trigger.Merge = func(a, b window.State) window.State { return f.Merge(a, b) }
		}
		return trigger
	}}
}

// TriggerContext is one key's window, for the length of a trigger's call.
type TriggerContext struct{ pane *window.Pane }

// Window returns the window.
func (c TriggerContext) Window() Window { return windowOf(c.pane.Span) }

// Complete reports that time has passed the window's end.
func (c TriggerContext) Complete() bool { return c.pane.Complete() }

// Timestamp returns, in OnRecord, the time by which the record was placed.
func (c TriggerContext) Timestamp() time.Time { return timeOf(c.pane.Time) }

// Watermark is as [Context.Watermark].
func (c TriggerContext) Watermark() time.Time { return timeOf(c.pane.Stream.Watermark()) }

// Now returns the processing time.
func (c TriggerContext) Now() time.Time { return timeOf(c.pane.Stream.Now()) }

// State returns the trigger's state, to read and change.
func (c TriggerContext) State() *TriggerState { return (*TriggerState)(&c.pane.State) }

// SetEventTimer moves the window's one event-time timer to t. The zero time deletes it.
func (c TriggerContext) SetEventTimer(t time.Time) { c.setTimer(window.EventTime, t) }

// SetProcessingTimer is SetEventTimer for the window's one processing-time timer.
func (c TriggerContext) SetProcessingTimer(t time.Time) { c.setTimer(window.ProcessingTime, t) }

func (c TriggerContext) setTimer(domain window.Domain, t time.Time) {
	if c.pane.Timers[domain] = t.UnixMilli(); t.IsZero() {
		c.pane.Timers[domain] = window.Never
	}
}
