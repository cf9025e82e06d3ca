package datastream

import (
	"context"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/metric"
)

// Subtask is one parallel instance of an operation, in one run: a restart makes new ones.
// It belongs to the goroutine that is given it.
type Subtask struct {
	ctx     *flow.Context
	closers typed.Closers
}

// Context is cancelled when the job fails or is stopped, and when it needs no more of what the function emits.
func (s *Subtask) Context() context.Context { return s.ctx.Context }

// Index is from 0 to Parallelism-1.
func (s *Subtask) Index() int { return s.ctx.Subtask }

// Parallelism is the operation's number of subtasks.
func (s *Subtask) Parallelism() int { return s.ctx.Parallelism }

// Parameter returns a global job parameter, as set by engine.Parameters.
func (s *Subtask) Parameter(name string) (value string, found bool) {
	value, found = s.ctx.Parameters[name]
	return value, found
}

// Metrics returns the subtask's own counters, gauges, histograms and meters.
func (s *Subtask) Metrics() *metric.Group { return &s.ctx.Metrics.User }

// OnClose has f called when the subtask ends, even if the job fails, in the reverse order of these calls.
func (s *Subtask) OnClose(f func() error) { s.closers = append(s.closers, f) }

// shared opens every subtask with the same function.
func shared[F any](f F) func(*Subtask) (F, error) { return func(*Subtask) (F, error) { return f, nil } }

// opener runs a user's open with a Subtask.
func opener[F any](open func(*Subtask) (F, error)) flow.Opener[F] {
	return func(ctx *flow.Context) (flow.Instance[F], error) {
		s := &Subtask{ctx: ctx}
		return typed.Open(open, s, &s.closers)
	}
}
