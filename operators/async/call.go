// Package async holds the operator that calls a user's function, which may wait, for many records at once.
//
// The entry point takes internal types: it serves the APIs, and is not for outside use.
package async

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

// Options say how calls are made. Durations are milliseconds of the job's clock.
type Options struct {
	Unordered bool
	Capacity  int
	Timeout   int64 // of all attempts; 0 for none
	Attempts  int
	// Delay precedes the second attempt, and doubles up to MaxDelay.
	Delay, MaxDelay int64
	Retries         func(error) bool // nil for every error
}

// Function is a user's function. Fallback may be nil.
type Function[T, U any] struct {
	Options
	In       flow.Codec[T]
	Out      flow.Codec[U]
	Call     func(context.Context, T) ([]U, error)
	Fallback func(T, error) ([]U, error)
}

// stored is a record as checkpoints keep it.
type stored[T any] struct {
	Record T
	Time   int64
	Timed  bool
}

// call is a record whose results are not out. Only the task's goroutine changes it.
type call[T, U any] struct {
	stored[T]
	segment        *segment[T, U]
	size           int
	stop           func()
	results        []U
	ended, emitted bool
}

// outcome is how a call ended. Only the first of a call counts, since a timeout races with the function.
type outcome[T, U any] struct {
	call    *call[T, U]
	results []U
	err     error
	fatal   bool
}

func (o *operator[T, U]) start(c *call[T, U]) {
	ctx, cancel := context.WithCancelCause(o.calls)
	stopTimer := func() {}
	if o.Timeout > 0 {
		stopTimer = o.ctx.Clock.At(o.ctx.Clock.Now()+o.Timeout, func() {
			err := fmt.Errorf("the call took more than %s: %w", time.Duration(o.Timeout)*time.Millisecond, context.DeadlineExceeded)
			o.report(outcome[T, U]{call: c, err: err})
			cancel(err)
		})
	}
	c.stop = func() {
		stopTimer()
		cancel(nil)
	}
	o.running.Go(func() {
		end := outcome[T, U]{call: c, err: errors.New("the function called runtime.Goexit"), fatal: true}
		defer func() { o.report(end) }()
		end.err = flow.Guard(func() (err error) {
			end.results, err = o.attempt(ctx, c.Record)
			end.fatal = false
			return err
		})
	})
}

func (o *operator[T, U]) attempt(ctx context.Context, record T) ([]U, error) {
	for attempt, delay := 1, o.Delay; ; attempt, delay = attempt+1, max(delay, min(2*delay, o.MaxDelay)) {
		results, err := o.Call(ctx, record)
		switch {
		case err == nil || ctx.Err() != nil || o.Attempts <= 1 || o.Retries != nil && !o.Retries(err):
			return results, err
		case attempt == o.Attempts:
			return nil, fmt.Errorf("after %d attempts: %w", attempt, err)
		}
		due := make(chan struct{})
		stop := o.ctx.Clock.At(o.ctx.Clock.Now()+delay, func() { close(due) })
		select {
		case <-due:
		case <-ctx.Done():
			stop()
			return nil, err
		}
	}
}

// report hands an outcome to the task's goroutine, and never waits.
func (o *operator[T, U]) report(end outcome[T, U]) {
	o.mu.Lock()
	o.outcomes = append(o.outcomes, end)
	post := !o.posted
	o.posted = true
	o.mu.Unlock()
	select {
	case o.reported <- struct{}{}:
	default:
	}
	if post {
		o.ctx.Stream.Post(o.onMail)
	}
}

func (o *operator[T, U]) onMail() error {
	o.mu.Lock()
	o.posted = false
	o.mu.Unlock()
	return o.progress()
}

// collect takes the outcomes so far.
func (o *operator[T, U]) collect() error {
	o.mu.Lock()
	outcomes := o.outcomes
	o.outcomes = nil
	o.mu.Unlock()
	if err := o.ctx.Err(); err != nil { // what cancellation cut short must not get a fallback
		return context.Cause(o.ctx)
	}
	for _, end := range outcomes {
		c := end.call
		if c.ended {
			continue
		}
		if c.stop(); end.err != nil && !end.fatal && o.Fallback != nil {
			end.results, end.err = o.Fallback(c.Record, end.err)
		}
		if end.err != nil {
			return end.err
		}
		if c.results, c.ended = end.results, true; o.Unordered {
			c.segment.ended = append(c.segment.ended, c)
		}
	}
	return nil
}
