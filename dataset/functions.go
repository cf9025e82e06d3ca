package dataset

import (
	"cmp"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/operators/closure"
)

// eachFunc handles a batch of records.
type eachFunc[T, U any] = func(records []T, emit func(U)) error

// Map turns each record into one result.
func Map[T, U any](d DataSet[T], f func(T) U) DataSet[U] {
	return each(d, f != nil, shared(func(records []T, emit func(U)) error {
		for _, record := range records {
			emit(f(record))
		}
		return nil
	}))
}

// TryMap is Map with a function whose error fails the job.
func TryMap[T, U any](d DataSet[T], f func(T) (U, error)) DataSet[U] {
	return each(d, f != nil, shared(eachResult(f)))
}

// MapWith is TryMap with a function that each subtask makes for itself, before
// its first record. The subtask can read the data sets listed, with [Broadcast].
func MapWith[T, U any](d DataSet[T], open func(*Subtask) (func(T) (U, error), error), broadcast ...Set) DataSet[U] {
	return each(d, open != nil, func(s *Subtask) (eachFunc[T, U], error) {
		f, err := open(s)
		return eachResult(f), cmp.Or(err, requireFunctions(f != nil))
	}, broadcast...)
}

func eachResult[T, U any](f func(T) (U, error)) eachFunc[T, U] {
	return func(records []T, emit func(U)) error {
		for _, record := range records {
			result, err := f(record)
			if err != nil {
				return err
			}
			emit(result)
		}
		return nil
	}
}

// FlatMap turns each record into any number of results. emit is valid only during the call.
func FlatMap[T, U any](d DataSet[T], f func(record T, emit func(U))) DataSet[U] {
	return each(d, f != nil, shared(func(records []T, emit func(U)) error {
		for _, record := range records {
			f(record, emit)
		}
		return nil
	}))
}

// FlatMapWith is to FlatMap what [MapWith] is to Map.
func FlatMapWith[T, U any](d DataSet[T], open func(*Subtask) (func(record T, emit func(U)) error, error), broadcast ...Set) DataSet[U] {
	return each(d, open != nil, func(s *Subtask) (eachFunc[T, U], error) {
		f, err := open(s)
		return func(records []T, emit func(U)) error {
			for _, record := range records {
				if err := f(record, emit); err != nil {
					return err
				}
			}
			return nil
		}, cmp.Or(err, requireFunctions(f != nil))
	}, broadcast...)
}

// Filter keeps the records for which keep is true. [DataSet.Where] is faster.
func (d DataSet[T]) Filter(keep func(T) bool) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		t, err := typeIn[T](r)
		if err = cmp.Or(err, requireFunctions(keep != nil)); err != nil {
			return nil, err
		}
		filter := flow.Instance[eachFunc[T, T]]{Call: func(records []T, emit func(T)) error {
			for _, record := range records {
				if keep(record) {
					emit(record)
				}
			}
			return nil
		}}
		op := plan.Closure{Title: at.function, In: t.records(), Out: t.records(), Filters: true, New: func([]flow.Side) flow.Operator {
			return closure.NewEach(t.Codec, func(*flow.Context) (flow.Instance[eachFunc[T, T]], error) { return filter, nil })
		}}
		return r.of(at.node(op, t.schema, r.rows()), t.isStruct), nil
	})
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

func each[T, U any](d DataSet[T], present bool, open func(*Subtask) (eachFunc[T, U], error), broadcast ...Set) DataSet[U] {
	return transform[U](d, present, broadcast, func(out flow.Codec[U], sides []flow.Side) flow.Operator {
		return closure.NewEach(out, opener(open, broadcast, sides))
	})
}

// transform adds an operator from records to records.
func transform[U, T any](d DataSet[T], present bool, broadcast []Set, newOperator func(flow.Codec[U], []flow.Side) flow.Operator) DataSet[U] {
	return derive[U](d, func(r *relation, at call) (*relation, error) {
		in, inErr := typeIn[T](r)
		out, outErr := typeOf[U]()
		if err := cmp.Or(inErr, outErr, requireFunctions(present)); err != nil {
			return nil, err
		}
		op := plan.Closure{Title: at.function, In: in.records(), Out: out.records(), New: func(sides []flow.Side) flow.Operator {
			return newOperator(out.Codec, sides)
		}}
		return r.of(at.node(op, out.schema, append([]*plan.Node{r.rows()}, nodesOf(broadcast)...)...), out.isStruct), nil
	}, broadcast...)
}

// MapBatches transforms whole batches without copying them. The record that f
// is given, whose strings are views, is lent until f returns and must not be
// changed or released. f returns any number of rows, or nil for none, with a
// column named after each field of U. The engine releases that record, unless it is f's input.
func MapBatches[U, T any](d DataSet[T], f func(batch arrow.RecordBatch) (arrow.RecordBatch, error)) DataSet[U] {
	return derive[U](d, func(r *relation, at call) (*relation, error) {
		out, err := typeOf[U]()
		if err = cmp.Or(err, requireFunctions(f != nil)); err != nil {
			return nil, err
		}
		in, schema := r.fields(), allNullable(out.schema)
		op := plan.Closure{Title: at.function, New: func([]flow.Side) flow.Operator { return closure.NewBatches(in, schema, f) }}
		return r.of(at.node(op, schema, r.rows()), out.isStruct), nil
	})
}
