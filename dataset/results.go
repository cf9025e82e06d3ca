package dataset

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// Collect runs a job that computes d, and nothing else, and returns its
// records. They are the caller's, and are outside the memory budget.
func (d DataSet[T]) Collect(ctx context.Context) (records []T, err error) {
	sink, err := d.collectInto(&records)
	if err == nil {
		err = d.run(ctx, sink)
	}
	return records, err
}

// CollectInto adds a sink that sets *records when the environment's next Execute succeeds.
func (d DataSet[T]) CollectInto(records *[]T) { d.declare(d.collectInto(records)) }

func (d DataSet[T]) collectInto(records *[]T) (*plan.Node, error) {
	if records == nil {
		return nil, typed.Here().Wrap(errors.New("the pointer to the slice is nil"))
	}
	return d.recordSink(inmemory.Collect(inmemory.CopyRecords[T], records))
}

func (d DataSet[T]) recordSink(sink connector.Sink) (*plan.Node, error) {
	return d.sink(func(r *typed.Relation) (plan.Sink, error) {
		t, err := typed.TypeIn[T](r)
		if err != nil {
			return plan.Sink{}, err
		}
		return plan.Sink{Sink: sink, Records: t.Records()}, nil
	})
}

func (d DataSet[T]) run(ctx context.Context, sink *plan.Node) error {
	return d.r.Program.Runner().Run(ctx, []*plan.Node{sink})
}

// Count runs a job that counts the records of d.
func (d DataSet[T]) Count(ctx context.Context) (int64, error) {
	counts, err := Aggregate[int64](d.GroupBy(), expr.CountRows()).Collect(ctx)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// All returns an iterator that runs a job and yields the records of d as they
// come, in bounded memory. If the job fails, its error is the last element.
// Leaving the loop early stops the job.
func (d DataSet[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return inmemory.All[T](ctx, func(sink connector.Sink) (func(context.Context) error, error) {
		node, err := d.recordSink(sink)
		return func(ctx context.Context) error { return d.run(ctx, node) }, err
	})
}

// CollectArrow is Collect into Arrow records, which are on the Go heap and need no Release.
func (d DataSet[T]) CollectArrow(ctx context.Context) (records []arrow.RecordBatch, err error) {
	sink, err := d.columnSink(inmemory.Collect(inmemory.CopyToArrow, &records))
	if err == nil {
		err = d.run(ctx, sink)
	}
	return records, err
}

// Reader starts a job and returns a reader of d as Arrow records, which come in
// bounded memory. Its Err reports a failure of the job, and its last Release stops it.
func (d DataSet[T]) Reader(ctx context.Context) (array.RecordReader, error) {
	stream := inmemory.NewStream(inmemory.CopyToArrow)
	sink, err := d.columnSink(stream)
	if err != nil {
		return nil, err
	}
	stream.Start(ctx, func(ctx context.Context) error { return d.run(ctx, sink) })
	return inmemory.NewRecordReader(stream, d.r.Fields()), nil
}

func (d DataSet[T]) columnSink(sink connector.Sink) (*plan.Node, error) {
	return d.sink(func(*typed.Relation) (plan.Sink, error) { return plan.Sink{Sink: sink}, nil })
}

// Schema returns the fields of d, or nil if it has a mistake.
func (d DataSet[T]) Schema() vector.Schema { return d.relation().Fields() }
