// Package chain runs fused operators: one goroutine per subtask pulls batches
// from an input and pushes them through a tree of operators by plain calls. It
// also places tasks in slots, which may be pinned to NUMA nodes or cores.
//
// The entry points take internal types: they serve the engine, and are not for outside use.
package chain

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Step is one subtask's instance of an operator, and what follows it in the chain.
type Step struct {
	Name     string
	Metrics  *flow.Metrics
	Operator flow.Operator // nil for the head, which stands for the task's input
	Next     []*Step
	// Lends is set if the step's rows may refer to far more bytes than it holds,
	// as when many share one long string. The task then cuts its batches by size.
	Lends bool
	// RecordSize is set if the step emits Go values, and returns the bytes of one.
	RecordSize func(batch *vector.Batch, row int) int
	// Port is the side output of the step before that this one takes, or 0.
	Port int
	// State is set for a step that checkpoints cover.
	State *State
}

// Task is one subtask of a chain.
type Task struct {
	// Context is copied for each step, with its own name, memory and metrics.
	Context flow.Context
	Slot    Slot
	Input   flow.Input
	Head    *Step
	// Fail receives the task's errors. It must cancel the context.
	Fail func(error)
	// Source is set if no other task feeds this one, so that its barriers come from the coordinator.
	Source bool

	stream *streaming // set by NewGroup
}

// running is a task's state while it runs.
type running struct {
	*Task
	links   []*link // in chain order; the first is the input's
	current *link   // the step whose code is running
	since   time.Time
	second  bool // the batch in hand is of the second input
}

// Run runs the task to its end on the calling goroutine, which must then exit:
// pinning keeps its thread. No panic escapes.
func (t *Task) Run() {
	t.Slot.Pin()
	var r *running
	var process func() error
	if t.stream != nil {
		r, process = t.stream.running, t.stream.process
	} else {
		r = t.prepare()
		process = r.process
	}
	for i := len(r.links) - 1; i >= 0; i-- {
		defer r.guard(r.links[i].close)
	}
	r.guard(process)
}

func (t *Task) prepare() *running {
	r := &running{Task: t, since: time.Now()}
	r.current = r.link(t.Head)
	return r
}

// guard runs f and fails the job if f fails, panics or ends the goroutine.
func (r *running) guard(f func() error) {
	err := errors.New("the function called runtime.Goexit")
	defer func() {
		if cause := recover(); cause != nil {
			err = flow.NewPanicError(cause, debug.Stack())
		}
		if err != nil {
			r.Fail(r.current.blame(err))
		}
	}()
	err = f()
}

// open opens the input last, so that nothing is read unless all operators could open.
func (r *running) open() error {
	for i := len(r.links) - 1; i >= 0; i-- {
		if err := r.links[i].open(); err != nil {
			return err
		}
	}
	return nil
}

// process runs a task of a batch job.
func (r *running) process() error {
	if err := r.open(); err != nil {
		return err
	}
	head := r.links[0]
	for {
		if err := r.check(); err != nil {
			return err
		}
		message, err := r.Input.Next()
		switch {
		case err != nil:
		case message.Kind == flow.Data:
			err = head.emit(message.Batch)
		case message.Kind == flow.Dry:
			err = r.flush(flow.Idle)
		default:
			return r.flush(flow.End)
		}
		if errors.Is(err, flow.ErrDone) {
			// Producers must not wait on this task while it waits for its peers in a flush.
			if err := head.close(); err != nil {
				return err
			}
			return r.flush(flow.End)
		}
		if err != nil {
			return err
		}
	}
}

// flush flushes every operator in chain order. At the end of input each is
// also closed, so that its memory serves the operators after it.
func (r *running) flush(reason flow.FlushReason) error {
	for _, l := range r.links {
		if err := l.flush(reason); err != nil {
			return err
		}
		if reason == flow.End {
			if err := l.close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// check is made between batches.
func (r *running) check() error {
	if r.Context.Err() != nil {
		return context.Cause(r.Context)
	}
	return r.Context.Budget.Check()
}

// enter makes l the running step, charging the time since the last switch to the one before, which it returns.
func (r *running) enter(l *link) *link {
	before, elapsed := r.current, time.Since(r.since)
	before.Metrics.BusyNanos.Add(int64(elapsed))
	r.current, r.since = l, r.since.Add(elapsed)
	pprof.SetGoroutineLabels(l.labels)
	r.Context.Waits.Enter(l.Metrics)
	return before
}

func (r *running) newAccount(name string) *memory.Account {
	return r.Context.Budget.NewAccount(name, r.Slot.Node)
}

// operatorError names the operator where a job failed.
type operatorError struct {
	operator string
	err      error
}

func (e *operatorError) Error() string { return fmt.Sprintf("%s: %v", e.operator, e.err) }
func (e *operatorError) Unwrap() error { return e.err }
