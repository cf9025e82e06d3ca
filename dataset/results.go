package dataset

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// Collect runs a job that computes d, and nothing else, and returns its
// records. They are the caller's, and are outside the memory budget.
func (d DataSet[T]) Collect(ctx context.Context) (records []T, err error) {
	err = collector(d.relation(), rowtype.For[T](), &records).Run(ctx)
	return records, err
}

// CollectInto adds a sink that sets *records when the environment's next Execute succeeds.
func (d DataSet[T]) CollectInto(records *[]T) {
	collector(d.relation(), rowtype.For[T](), records).Declare()
}

// collector returns the sink that sets a *[]T.
func collector(r *typed.Relation, of *rowtype.Go, records any) *typed.Relation {
	result, err := typed.Destination(records)
	return r.RecordSink(of, plan.Sink{Sink: inmemory.CollectRecords(of, result)}, err)
}

// Count runs a job that counts the records of d.
func (d DataSet[T]) Count(ctx context.Context) (int64, error) {
	return count(ctx, DataSet[int64](d))
}

// count reads no field, so the records may be of any type.
func count(ctx context.Context, d DataSet[int64]) (int64, error) {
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
	return inmemory.All[T](ctx, d.relation().Planner(rowtype.For[T](), false))
}

// CollectArrow is Collect into Arrow records, which are on the Go heap and need no Release.
func (d DataSet[T]) CollectArrow(ctx context.Context) ([]arrow.RecordBatch, error) {
	return collectArrow(ctx, d.relation())
}

func collectArrow(ctx context.Context, r *typed.Relation) (records []arrow.RecordBatch, err error) {
	err = r.Sink(plan.Sink{Sink: inmemory.Collect(inmemory.CopyToArrow, &records)}, nil).Run(ctx)
	return records, err
}

// Reader starts a job and returns a reader of d as Arrow records, which come in
// bounded memory. Its Err reports a failure of the job, and its last Release stops it.
func (d DataSet[T]) Reader(ctx context.Context) (array.RecordReader, error) {
	return startReader(ctx, d.relation())
}

func startReader(ctx context.Context, r *typed.Relation) (array.RecordReader, error) {
	stream := inmemory.NewStream(inmemory.CopyToArrow)
	sink := r.Sink(plan.Sink{Sink: stream}, nil)
	if sink.Err != nil {
		return nil, sink.Err
	}
	stream.Start(ctx, sink.Run)
	return inmemory.NewRecordReader(stream, r.Fields()), nil
}

// Schema returns the fields of d, or nil if it has a mistake.
func (d DataSet[T]) Schema() vector.Schema { return d.relation().Fields() }
