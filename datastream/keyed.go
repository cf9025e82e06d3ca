package datastream

import (
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/streamagg"
)

// Keyed is a stream with keys. An operation on it gets all the records of a key in one subtask, in
// the order in which each subtask before it emitted them, and has state for each key.
// NULL is a key like any other, and so is NaN; the two zeros are one.
type Keyed[T any] struct{ by keying }

// keying is an [Input] without its Go type.
type keying struct {
	stream typed.Stream
	keys   []typed.Output
	keyed  bool
}

func (k keying) relation() *typed.Relation { return k.stream.Relation() }

func (k keying) keyValues() []*scalar.Expr { return typed.Values(k.keys) }

// KeyBy keys by fields. With none, all records have one key, and so go to one subtask.
func (s DataStream[T]) KeyBy(fields ...string) Keyed[T] {
	return s.KeyByExpr(typed.ColumnsNamed(fields)...)
}

// KeyByExpr keys by expressions, which [Func] makes of Go functions.
func (s DataStream[T]) KeyByExpr(keys ...expr.Expr) Keyed[T] {
	r, bound := s.relation().Keyed(keys)
	return Keyed[T]{keying{r.Stream(), bound, true}}
}

// Err returns the first mistake in building the stream, if there is one.
func (k Keyed[T]) Err() error { return k.by.relation().Err }

// Sum emits, for each record, the key's first record with the named field set to the total so far.
// Integers wrap around. A record that is not a struct has the one field "value".
func (k Keyed[T]) Sum(field string) DataStream[T] { return DataStream[T](k.by.rolling("sum", field)) }

// Min is like Sum, for the least value so far.
func (k Keyed[T]) Min(field string) DataStream[T] { return DataStream[T](k.by.rolling("min", field)) }

// Max is like Sum, for the greatest value so far.
func (k Keyed[T]) Max(field string) DataStream[T] { return DataStream[T](k.by.rolling("max", field)) }

// MinBy emits, for each record, the first of the key's records so far whose field is least.
func (k Keyed[T]) MinBy(field string) DataStream[T] {
	return DataStream[T](k.by.rolling("min_by", field))
}

// MaxBy is like MinBy, for the greatest field.
func (k Keyed[T]) MaxBy(field string) DataStream[T] {
	return DataStream[T](k.by.rolling("max_by", field))
}

//go:noinline
func (k keying) rolling(function, field string) typed.Stream {
	return k.relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		column, err := r.Fields().Find(field)
		if err != nil {
			return nil, err
		}
		node, err := k.rollingNode(r.View, function, column, at)
		if err != nil {
			return nil, err
		}
		return r.Leading(node), nil
	}).Stream()
}

// Count emits, for each record, the number of the key's records so far. The count fills the field
// of U named Count, and its other fields come from the keys of the same names. An integer U takes the count alone.
func Count[U, T any](k Keyed[T]) DataStream[U] { return DataStream[U](k.by.count(rowtype.For[U]())) }

//go:noinline
func (k keying) count(to *rowtype.Go) typed.Stream {
	return k.relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		node, err := k.rollingNode(nil, "count", 0, at)
		if err != nil {
			return nil, err
		}
		counts := r.Of(node, true)
		for i, key := range k.keys {
			counts.Names[i] = key.Name
		}
		if !typed.IsStruct(to) {
			counts.View, counts.Names = counts.View[len(k.keys):], counts.Names[len(k.keys):]
		}
		return typed.As(to, counts, at)
	}).Stream()
}

// rollingNode aggregates a column of the fields, which are followed by any computed keys.
func (k keying) rollingNode(fields []*scalar.Expr, function string, column int, at typed.Call) (*plan.Node, error) {
	input, keys := k.relation().WithColumns(fields, k.keyValues(), at)
	s := streamagg.Rolling{Input: input.Schema, Keys: keys, Function: function, Column: column}
	schema, err := s.Schema()
	if err != nil {
		return nil, err
	}
	in := []plan.StreamInput{{Keyed: true, Keys: keys}}
	return at.Node(plan.Stream{
		Title: at.Function, Detail: byKeys(input, keys), Inputs: in, Stateful: true, StateKind: "Rolling", Signature: function, New: s.New,
	}, schema, input), nil
}

func byKeys(input *plan.Node, keys []int) string {
	return "by [" + plan.Names(input.Schema, keys) + "]"
}
