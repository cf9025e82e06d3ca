package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/metric"
	"github.com/millrace/millrace/operators/closure"
)

// Subtask is one parallel instance of an operation. It belongs to the goroutine that is given it.
type Subtask struct {
	ctx       *flow.Context
	broadcast []Set
	sides     []flow.Side
	closers   typed.Closers
}

// Context is cancelled when the job fails or is stopped, and when it needs no more of what the function emits.
func (s *Subtask) Context() context.Context { return s.ctx.Context }

// Index is from 0 to Parallelism-1.
func (s *Subtask) Index() int { return s.ctx.Subtask }

// Parallelism is the operation's number of subtasks.
func (s *Subtask) Parallelism() int { return s.ctx.Parallelism }

// Superstep counts from 1 in an operation that depends on an iteration's state,
// which has new subtasks for each superstep. Elsewhere it is 0.
func (s *Subtask) Superstep() int { return s.ctx.Superstep }

// Parameter returns a global job parameter, as set by engine.Parameters.
func (s *Subtask) Parameter(name string) (value string, found bool) {
	value, found = s.ctx.Parameters[name]
	return value, found
}

// Metrics returns the subtask's own counters, gauges, histograms and meters.
func (s *Subtask) Metrics() *metric.Group { return &s.ctx.Metrics.User }

// OnClose has f called when the subtask ends, even if the job fails, in the reverse order of these calls.
func (s *Subtask) OnClose(f func() error) { s.closers = append(s.closers, f) }

// Broadcast returns all the records of a data set that the operation listed.
// Each call makes a copy, which must fit in the memory budget.
func Broadcast[T any](s *Subtask, d DataSet[T]) ([]T, error) {
	i := slices.IndexFunc(s.broadcast, func(set Set) bool { return set.relation() == d.relation() })
	if i < 0 {
		return nil, errors.New("the data set is not broadcast to this operation; list it after the function")
	}
	t, err := typed.LayoutIn(rowtype.For[T](), d.relation())
	if err != nil {
		return nil, err
	}
	cursor, err := s.sides[i](s.ctx)
	if err != nil {
		return nil, err
	}
	return closure.ReadAll(s.ctx, typed.CodecOf[T](t), cursor)
}

// Accumulator returns this subtask's part of a named total, which starts as the
// zero value. When the subtask ends, merge adds it to the others.
// engine.Accumulated reads the total from the job's result.
func Accumulator[T any](s *Subtask, name string, merge func(a, b T) T) *T {
	part := new(T)
	s.OnClose(func() error {
		if !flow.Accumulate(&s.ctx.Accumulators, name, *part, merge) {
			return fmt.Errorf("the accumulator %q has two types; give each its own name", name)
		}
		return nil
	})
	return part
}

// Counter is an Accumulator that adds up.
func Counter(s *Subtask, name string) *int64 {
	return Accumulator(s, name, func(a, b int64) int64 { return a + b })
}

// shared opens every subtask with the same function.
func shared[F any](f F) func(*Subtask) (F, error) { return func(*Subtask) (F, error) { return f, nil } }

// opener runs a user's open with a Subtask. The sides are those of the broadcast sets.
func opener[F any](open func(*Subtask) (F, error), broadcast []Set, sides []flow.Side) flow.Opener[F] {
	return func(ctx *flow.Context) (flow.Instance[F], error) {
		s := &Subtask{ctx: ctx, broadcast: broadcast, sides: sides}
		return typed.Open(open, s, &s.closers)
	}
}

func nodesOf(sets []Set) []*plan.Node {
	nodes := make([]*plan.Node, len(sets))
	for i, set := range sets {
		nodes[i] = set.relation().Rows()
	}
	return nodes
}
