package datastream

import (
	"context"
	"iter"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
)

// Sink is a sink that was added to the environment's next Execute.
type Sink struct{ sink typed.Stream }

// configured reports the mistake, if any, in what was set on s.
func (s Sink) configured(r *typed.Relation) Sink {
	if r.Err != nil {
		r.Declare()
	}
	return s
}

// Name names the sink in plans, counts and errors.
func (s Sink) Name(name string) Sink { return s.configured(s.sink.Relation().Named(name)) }

// UID gives the sink the id under which checkpoints keep its pending commits.
func (s Sink) UID(uid string) Sink { return s.configured(identified(s.sink.Relation(), uid)) }

// SetParallelism sets the number of writers, which is otherwise that of the input.
func (s Sink) SetParallelism(n int) Sink {
	return s.configured(s.sink.Relation().WithParallelism(n))
}

// StartNewChain runs the sink in another goroutine than its input.
func (s Sink) StartNewChain() Sink { return s.configured(unchained(s.sink.Relation())) }

// Write adds a sink, such as one of package filesystem, to the environment's next Execute.
func (s DataStream[T]) Write(sink connector.Sink) Sink { return write(s.relation(), sink) }

func write(r *typed.Relation, sink connector.Sink) Sink {
	return declare(r.Sink(plan.Sink{Sink: sink, Streaming: true}, nil))
}

// Print adds a sink that writes a line for each record to standard output.
func (s DataStream[T]) Print() Sink { return s.Write(typed.Printer()) }

// Discard adds a sink that drops the records. All their fields are still computed.
func (s DataStream[T]) Discard() Sink { return discard(s.relation()) }

func discard(r *typed.Relation) Sink {
	op := plan.Sink{Sink: inmemory.Discard(), Streaming: true}
	if r.Err == nil {
		op.Records = emitted(r.Rows())
	}
	return declare(r.Sink(op, nil))
}

// ForEach adds a sink that calls f for each record, from each subtask's goroutine. Its error fails the
// job. After a restart, the records since the last checkpoint come again; see [WriteTransactions].
func (s DataStream[T]) ForEach(f func(T) error) Sink {
	sink := inmemory.ForEach("function", func(_ context.Context, record T) error { return f(record) })
	return declare(recordSink(s.relation(), rowtype.For[T](), sink, typed.RequireFunctions(f != nil)))
}

// ToChannel adds a sink that sends each record to a channel, which it never closes. A full channel slows the job.
func (s DataStream[T]) ToChannel(channel chan<- T) Sink {
	if channel == nil {
		return declare(recordSink(s.relation(), rowtype.For[T](), nil, errNilChannel))
	}
	return declare(recordSink(s.relation(), rowtype.For[T](), inmemory.ForEach("channel", func(ctx context.Context, record T) error {
		select {
		case channel <- record:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}), nil))
}

// Collect runs a job that computes s, and nothing else, until it ends. The records are
// the caller's, and are outside the memory budget. Those of each subtask are in order.
func (s DataStream[T]) Collect(ctx context.Context) (records []T, err error) {
	err = collector(s.relation(), rowtype.For[T](), &records).Run(ctx)
	return records, err
}

// CollectInto adds a sink that sets *records when the environment's next Execute succeeds.
func (s DataStream[T]) CollectInto(records *[]T) Sink {
	return declare(collector(s.relation(), rowtype.For[T](), records))
}

// collector returns the sink that sets a *[]T.
func collector(r *typed.Relation, of *rowtype.Go, records any) *typed.Relation {
	result, err := typed.Destination(records)
	return recordSink(r, of, inmemory.Gather(of, result), err)
}

// All returns an iterator that runs a job and yields the records of s as they
// come, in bounded memory. If the job fails, its error is the last element.
// Leaving the loop early stops the job.
func (s DataStream[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return inmemory.All[T](ctx, s.relation().Planner(rowtype.For[T](), true))
}

// recordSink returns a sink of Go values, or the mistake in its arguments.
func recordSink(r *typed.Relation, of *rowtype.Go, sink connector.Sink, mistake error) *typed.Relation {
	return r.RecordSink(of, plan.Sink{Sink: sink, Streaming: true}, mistake)
}

// declare adds a sink, or the failure to build it, to the environment.
func declare(sink *typed.Relation) Sink { return Sink{sink.Declare().Stream()} }
