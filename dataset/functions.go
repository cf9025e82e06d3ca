package dataset

import (
	"cmp"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/closure"
)

// Map turns each record into one result.
func Map[T, U any](d DataSet[T], f func(T) U) DataSet[U] {
	return each(d, f != nil, shared(closure.Map(f)))
}

// TryMap is Map with a function whose error fails the job.
func TryMap[T, U any](d DataSet[T], f func(T) (U, error)) DataSet[U] {
	return each(d, f != nil, shared(closure.TryMap(f)))
}

// MapWith is TryMap with a function that each subtask makes for itself, before
// its first record. The subtask can read the data sets listed, with [Broadcast].
func MapWith[T, U any](d DataSet[T], open func(*Subtask) (func(T) (U, error), error), broadcast ...Set) DataSet[U] {
	return each(d, open != nil, func(s *Subtask) (closure.Each[T, U], error) {
		f, err := open(s)
		return closure.TryMap(f), cmp.Or(err, typed.RequireFunctions(f != nil))
	}, broadcast...)
}

// FlatMap turns each record into any number of results. emit is valid only during the call.
func FlatMap[T, U any](d DataSet[T], f func(record T, emit func(U))) DataSet[U] {
	return each(d, f != nil, shared(closure.FlatMap(f)))
}

// FlatMapWith is to FlatMap what [MapWith] is to Map.
func FlatMapWith[T, U any](d DataSet[T], open func(*Subtask) (func(record T, emit func(U)) error, error), broadcast ...Set) DataSet[U] {
	return each(d, open != nil, func(s *Subtask) (closure.Each[T, U], error) {
		f, err := open(s)
		return closure.TryFlatMap(f), cmp.Or(err, typed.RequireFunctions(f != nil))
	}, broadcast...)
}

// Filter keeps the records for which keep is true. [DataSet.Where] is faster.
func (d DataSet[T]) Filter(keep func(T) bool) DataSet[T] {
	return DataSet[T](typed.Filter(d.relation(), keep).Set())
}

// MapPartition calls f once in each subtask, with all that subtask's records.
func MapPartition[T, U any](d DataSet[T], f func(s *Subtask, records iter.Seq[T], emit func(U)) error, broadcast ...Set) DataSet[U] {
	open := func(s *Subtask) (func(iter.Seq[T], func(U)) error, error) {
		return func(records iter.Seq[T], emit func(U)) error { return f(s, records, emit) }, nil
	}
	return transform[U](d, f != nil, broadcast, func(out flow.Codec[U], sides []flow.Side) flow.Operator {
		return closure.NewPartition(out, opener(open, broadcast, sides))
	})
}

func each[T, U any](d DataSet[T], present bool, open func(*Subtask) (closure.Each[T, U], error), broadcast ...Set) DataSet[U] {
	return transform[U](d, present, broadcast, func(out flow.Codec[U], sides []flow.Side) flow.Operator {
		return closure.NewEach(out, opener(open, broadcast, sides))
	})
}

// transform adds an operator from records to records.
func transform[U, T any](d DataSet[T], present bool, broadcast []Set, newOperator func(flow.Codec[U], []flow.Side) flow.Operator) DataSet[U] {
	return DataSet[U](d.relation().Transform(rowtype.For[T](), rowtype.For[U](), present, func(out *typed.Layout, sides []flow.Side) flow.Operator {
		return newOperator(typed.CodecOf[U](out), sides)
	}, relationsOf(broadcast)...).Set())
}

// MapBatches transforms whole batches without copying them. The record that f
// is given, whose strings are views, is lent until f returns and must not be
// changed or released. f returns any number of rows, or nil for none, with a
// column named after each field of U. The engine releases that record, unless it is f's input.
func MapBatches[U, T any](d DataSet[T], f func(batch arrow.RecordBatch) (arrow.RecordBatch, error)) DataSet[U] {
	return DataSet[U](d.relation().MapBatches(rowtype.For[U](), f).Set())
}
