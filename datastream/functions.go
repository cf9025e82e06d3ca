package datastream

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/closure"
)

// Map turns each record into one result, which has its timestamp.
func Map[T, U any](s DataStream[T], f func(T) U) DataStream[U] {
	return each(s, f != nil, shared(closure.Map(f)))
}

// TryMap is Map with a function whose error fails the job.
func TryMap[T, U any](s DataStream[T], f func(T) (U, error)) DataStream[U] {
	return each(s, f != nil, shared(closure.TryMap(f)))
}

// MapWith is TryMap with a function that each subtask makes for itself, before its first record.
func MapWith[T, U any](s DataStream[T], open func(*Subtask) (func(T) (U, error), error)) DataStream[U] {
	return each(s, open != nil, func(s *Subtask) (closure.Each[T, U], error) {
		f, err := open(s)
		return closure.TryMap(f), cmp.Or(err, typed.RequireFunctions(f != nil))
	})
}

// FlatMap turns each record into any number of results. emit is valid only during the call.
func FlatMap[T, U any](s DataStream[T], f func(record T, emit func(U))) DataStream[U] {
	return each(s, f != nil, shared(closure.FlatMap(f)))
}

// FlatMapWith is to FlatMap what [MapWith] is to Map.
func FlatMapWith[T, U any](s DataStream[T], open func(*Subtask) (func(record T, emit func(U)) error, error)) DataStream[U] {
	return each(s, open != nil, func(s *Subtask) (closure.Each[T, U], error) {
		f, err := open(s)
		return closure.TryFlatMap(f), cmp.Or(err, typed.RequireFunctions(f != nil))
	})
}

func each[T, U any](s DataStream[T], present bool, open func(*Subtask) (closure.Each[T, U], error)) DataStream[U] {
	return DataStream[U](s.relation().Transform(rowtype.For[T](), rowtype.For[U](), present, func(out *typed.Layout, _ []flow.Side) flow.Operator {
		return closure.NewEach(typed.CodecOf[U](out), opener(open))
	}).Stream())
}

// Filter keeps the records for which keep is true. [DataStream.Where] is faster.
func (s DataStream[T]) Filter(keep func(T) bool) DataStream[T] {
	return DataStream[T](typed.Filter(s.relation(), keep).Stream())
}

// Where keeps the records for which the condition is true.
func (s DataStream[T]) Where(condition expr.Expr) DataStream[T] {
	return DataStream[T](s.relation().Where(condition).Stream())
}

// Project computes a U from each record. Each output fills the field of its
// name, given by As, and the other fields of U come from the input's fields of
// the same names. A U that is not a struct takes one output, and a [Row] takes
// the outputs as they are. With [expr.Explode] in an output, Project is a flat map.
func Project[U, T any](s DataStream[T], outputs ...expr.Expr) DataStream[U] {
	return DataStream[U](s.relation().Project(rowtype.For[U](), outputs).Stream())
}

// Func makes an expression of a Go function of the record, to use as a key or
// anywhere else. T is the record's type, or a struct with some of its fields.
func Func[T, K any](f func(T) K) expr.Expr { return typed.Func(f) }

// MapBatches transforms whole batches without copying them, as [dataset.MapBatches] does.
// A result with as many rows as the batch keeps their timestamps, row for row. The
// rows of any other get the latest timestamp of the batch.
func MapBatches[U, T any](s DataStream[T], f func(batch arrow.RecordBatch) (arrow.RecordBatch, error)) DataStream[U] {
	return DataStream[U](s.relation().MapBatches(rowtype.For[U](), f).Stream())
}
