package dataset

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Sum gives one record for each group, in which the named fields hold the
// group's totals. Its other fields are those of some record of the group. A
// record that is not a struct needs no name. [Aggregate] has counts and averages too.
func (g Grouped[T]) Sum(fields ...string) DataSet[T] {
	return DataSet[T](g.by.inPlace("sum", fields))
}

// Min is like Sum, for the least value of each named field.
func (g Grouped[T]) Min(fields ...string) DataSet[T] {
	return DataSet[T](g.by.inPlace("min", fields))
}

// Max is like Sum, for the greatest value of each named field.
func (g Grouped[T]) Max(fields ...string) DataSet[T] {
	return DataSet[T](g.by.inPlace("max", fields))
}

// inPlace aggregates some fields with a function, or none with "", and keeps the record's type.
//
//go:noinline
func (g grouping) inPlace(function string, fields []string) typed.Set {
	return g.toRecords(func(a *typed.Aggregation, r *typed.Relation) (values []*scalar.Expr, err error) {
		if function != "" && len(fields) == 0 {
			if fields = r.Names; r.IsStruct {
				return nil, fmt.Errorf("name the fields to aggregate, among %s", r.Fields())
			}
		}
		values = make([]*scalar.Expr, len(r.View))
		for _, name := range fields {
			i, err := r.Fields().Find(name)
			if err != nil {
				return nil, err
			}
			results, err := a.Add(spec.Call{Name: function}, r.View[i])
			if err != nil {
				return nil, err
			}
			values[i] = results[0]
		}
		for i, field := range r.View {
			if values[i] = cmp.Or(values[i], a.Key(field)); values[i] == nil {
				results, err := a.Add(spec.Call{Name: "any"}, field)
				if err != nil {
					return nil, err
				}
				values[i] = results[0]
			}
		}
		return values, nil
	})
}

// MinBy gives, for each group, a record whose field is least.
func (g Grouped[T]) MinBy(field string) DataSet[T] {
	return DataSet[T](g.by.extreme("min_by", field))
}

// MaxBy gives, for each group, a record whose field is greatest.
func (g Grouped[T]) MaxBy(field string) DataSet[T] {
	return DataSet[T](g.by.extreme("max_by", field))
}

//go:noinline
func (g grouping) extreme(function, field string) typed.Set {
	return g.toRecords(func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		return a.Extreme(r, function, field)
	})
}

// Reduce combines each group's records into one, two at a time and in any order.
func (g Grouped[T]) Reduce(f func(a, b T) T) DataSet[T] {
	t, err := typed.Mapping[T]()
	call := spec.Call{Name: "reduce"}
	if err == nil {
		call.Custom, err = aggregate.Reduce(t, f), typed.RequireFunctions(f != nil)
	}
	return DataSet[T](g.by.reduce(call, err))
}

//go:noinline
func (g grouping) reduce(call spec.Call, mistake error) typed.Set {
	return g.toRecords(func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		if mistake != nil {
			return nil, mistake
		}
		return a.Add(call, r.View...)
	})
}

// toRecords adds an aggregation that gives a record for each group, and so none for no records.
func (g grouping) toRecords(fields func(*typed.Aggregation, *typed.Relation) ([]*scalar.Expr, error)) typed.Set {
	return g.aggregated(func(a *typed.Aggregation, r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		values, err := fields(a, r)
		for i := 0; i < len(values) && err == nil && !typed.IsRow(g.of); i++ {
			values[i], err = eval.Coerce(values[i], r.View[i].Type)
		}
		if err != nil {
			return nil, err
		}
		var nonEmpty []*scalar.Expr
		if len(a.Keys) == 0 {
			count, _ := a.Add(spec.Call{Name: "count"})
			condition, _ := r.Bind(expr.Expr(scalar.Wrap(count[0], "")).Gt(expr.Lit(0)))
			nonEmpty = append(nonEmpty, condition)
		}
		node := aggregateNode(a, r, at)
		result := r.Projected(plan.NewFilter(node, nonEmpty...), values, r.Names, r.IsStruct, at)
		result.Operation = node
		return result, nil
	})
}

func (g grouping) aggregated(build func(*typed.Aggregation, *typed.Relation, typed.Call) (*typed.Relation, error)) typed.Set {
	return g.data.Relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if g.order != nil {
			return nil, errors.New("an aggregation takes records in any order; SortGroup is for GroupReduce and First")
		}
		return build(typed.NewAggregation(g.keys), r, at)
	}).Set()
}

// Aggregate computes a U for each group. The outputs are expressions of keys
// and of aggregates such as [expr.Sum], [expr.Avg], [expr.CountRows] and [Fold].
// They fill U as in [Project], and its other fields come from the keys of the same
// names. A [Row] has the keys and then the outputs. With no keys there is one
// result, even for no records.
func Aggregate[U, T any](g Grouped[T], outputs ...expr.Expr) DataSet[U] {
	return DataSet[U](g.by.aggregate(rowtype.For[U](), outputs))
}

//go:noinline
func (g grouping) aggregate(to *rowtype.Go, outputs []expr.Expr) typed.Set {
	return g.aggregated(func(a *typed.Aggregation, r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		values, names, err := typed.Outputs(to, a, r, outputs)
		if err != nil {
			return nil, err
		}
		node := aggregateNode(a, r, at)
		result := r.Projected(node, values, names, typed.IsStruct(to), at)
		result.Operation = node
		return result, nil
	})
}

// Fold makes an aggregate, for [Aggregate], of Go functions. Each group starts
// with a state from create, to which add adds records. Subtasks each fold a
// part, and merge joins their states. add and merge may change and return their
// first argument. T is the record's type, or a struct with some of its fields.
func Fold[T, A, R any](create func() A, add func(A, T) A, merge func(A, A) A, result func(A) R) expr.Expr {
	in, inErr := typed.Mapping[T]()
	state, stateErr := typed.Mapping[A]()
	out, outErr := typed.Mapping[R]()
	if err := cmp.Or(inErr, stateErr, outErr, typed.RequireFunctions(create != nil && add != nil && merge != nil && result != nil)); err != nil {
		return typed.Invalid(err)
	}
	f := &scalar.Func{Params: in.Schema(), Aggregate: aggregate.User(in, state, out, create, add, merge, result)}
	if out.IsStruct() {
		f.Result.Type = vector.StructOf(out.Schema()...)
	}
	return typed.OverRecord(scalar.Aggregate, "fold", f)
}

func aggregateNode(a *typed.Aggregation, r *typed.Relation, at typed.Call) *plan.Node {
	s, input := a.Spec(r, typed.ColumnsOf(r.Node.Schema), at)
	return at.Node(plan.Aggregate{Aggregate: s}, a.Results, input)
}
