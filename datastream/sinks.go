package datastream

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/internal/typed"
)

// Sink is a sink that was added to the environment's next Execute.
type Sink struct{ r *typed.Relation }

func (s Sink) configure(set func(DataStream[Row]) DataStream[Row]) Sink {
	if r := set(DataStream[Row](s)).relation(); r.Err != nil && r.Program != nil {
		r.Program.Add(nil, r.Err)
	}
	return s
}

// Name names the sink in plans, counts and errors.
func (s Sink) Name(name string) Sink {
	return s.configure(func(d DataStream[Row]) DataStream[Row] { return d.Name(name) })
}

// UID gives the sink the id under which checkpoints keep its pending commits.
func (s Sink) UID(uid string) Sink {
	return s.configure(func(d DataStream[Row]) DataStream[Row] { return d.UID(uid) })
}

// SetParallelism sets the number of writers, which is otherwise that of the input.
func (s Sink) SetParallelism(n int) Sink {
	return s.configure(func(d DataStream[Row]) DataStream[Row] { return d.SetParallelism(n) })
}

// StartNewChain runs the sink in another goroutine than its input.
func (s Sink) StartNewChain() Sink { return s.configure(DataStream[Row].StartNewChain) }

// Write adds a sink, such as one of package filesystem, to the environment's next Execute.
func (s DataStream[T]) Write(sink connector.Sink) Sink {
	return declare(s.sink(func(*typed.Relation) (plan.Sink, error) {
		if sink == nil {
			return plan.Sink{}, errors.New("the sink is nil")
		}
		return plan.Sink{Sink: sink}, nil
	}))
}

// Print adds a sink that writes a line for each record to standard output.
func (s DataStream[T]) Print() Sink { return s.Write(files.NewStreamSink(os.Stdout, textio.Lines())) }

// Discard adds a sink that drops the records. All their fields are still computed.
func (s DataStream[T]) Discard() Sink {
	return declare(s.sink(func(r *typed.Relation) (plan.Sink, error) {
		return plan.Sink{Sink: inmemory.Discard(), Records: emitted(r.Rows())}, nil
	}))
}

// ForEach adds a sink that calls f for each record, from each subtask's goroutine. Its error fails the
// job. After a restart, the records since the last checkpoint come again; see [WriteTransactions].
func (s DataStream[T]) ForEach(f func(T) error) Sink {
	sink := inmemory.ForEach("function", func(_ context.Context, record T) error { return f(record) })
	return declare(s.recordSink(sink, typed.RequireFunctions(f != nil)))
}

// ToChannel adds a sink that sends each record to a channel, which it never closes. A full channel slows the job.
func (s DataStream[T]) ToChannel(channel chan<- T) Sink {
	if channel == nil {
		return declare(s.recordSink(nil, errNilChannel))
	}
	return declare(s.recordSink(inmemory.ForEach("channel", func(ctx context.Context, record T) error {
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
	err = run(ctx, s.collectInto(&records))
	return records, err
}

// CollectInto adds a sink that sets *records when the environment's next Execute succeeds.
func (s DataStream[T]) CollectInto(records *[]T) Sink { return declare(s.collectInto(records)) }

func (s DataStream[T]) collectInto(records *[]T) *typed.Relation {
	if records == nil {
		return s.recordSink(nil, errors.New("the pointer to the slice is nil"))
	}
	return s.recordSink(inmemory.Gather(records), nil)
}

// All returns an iterator that runs a job and yields the records of s as they
// come, in bounded memory. If the job fails, its error is the last element.
// Leaving the loop early stops the job.
func (s DataStream[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return inmemory.All[T](ctx, func(sink connector.Sink) (func(context.Context) error, error) {
		r := s.recordSink(sink, nil)
		return func(ctx context.Context) error { return run(ctx, r) }, r.Err
	})
}

// recordSink returns a sink of Go values, or the mistake in its arguments.
func (s DataStream[T]) recordSink(sink connector.Sink, mistake error) *typed.Relation {
	return s.sink(func(r *typed.Relation) (plan.Sink, error) {
		t, err := typed.TypeIn[T](r)
		if err = cmp.Or(err, mistake); err != nil {
			return plan.Sink{}, err
		}
		return plan.Sink{Sink: sink, Records: t.Records()}, nil
	})
}

func (s DataStream[T]) sink(build func(*typed.Relation) (plan.Sink, error)) *typed.Relation {
	return s.relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		op, err := build(r)
		op.Streaming = true
		return r.Through(at.Node(op, nil, r.Rows())), err
	})
}

// declare adds a sink, or the failure to build it, to the environment.
func declare(sink *typed.Relation) Sink {
	if sink.Program != nil {
		sink.Program.Add(sink.Node, sink.Err)
	}
	return Sink{sink}
}

func run(ctx context.Context, sink *typed.Relation) error {
	if sink.Err != nil {
		return sink.Err
	}
	return sink.Program.Runner().Run(ctx, []*plan.Node{sink.Node})
}
