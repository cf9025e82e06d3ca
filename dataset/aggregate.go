package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Sum gives one record for each group, in which the named fields hold the
// group's totals. Its other fields are those of some record of the group. A
// record that is not a struct needs no name. [Aggregate] has counts and averages too.
func (g Grouped[T]) Sum(fields ...string) DataSet[T] { return g.inPlace("sum", fields) }

// Min is like Sum, for the least value of each named field.
func (g Grouped[T]) Min(fields ...string) DataSet[T] { return g.inPlace("min", fields) }

// Max is like Sum, for the greatest value of each named field.
func (g Grouped[T]) Max(fields ...string) DataSet[T] { return g.inPlace("max", fields) }

// inPlace aggregates some fields with a function, or none with "", and keeps the record's type.
func (g Grouped[T]) inPlace(function string, fields []string) DataSet[T] {
	return g.toRecords(func(a *aggregation, r *typed.Relation) (values []*scalar.Expr, err error) {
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
			results, err := a.add(spec.Call{Name: function}, r.View[i])
			if err != nil {
				return nil, err
			}
			values[i] = results[0]
		}
		for i, field := range r.View {
			if values[i] = cmp.Or(values[i], a.key(field)); values[i] == nil {
				results, err := a.add(spec.Call{Name: "any"}, field)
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
func (g Grouped[T]) MinBy(field string) DataSet[T] { return g.extreme("min_by", field) }

// MaxBy gives, for each group, a record whose field is greatest.
func (g Grouped[T]) MaxBy(field string) DataSet[T] { return g.extreme("max_by", field) }

func (g Grouped[T]) extreme(function, field string) DataSet[T] {
	return g.toRecords(func(a *aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		by, err := r.Field(field)
		if err != nil {
			return nil, err
		}
		return a.add(spec.Call{Name: function}, append([]*scalar.Expr{by}, r.View...)...)
	})
}

// Reduce combines each group's records into one, two at a time and in any order.
func (g Grouped[T]) Reduce(f func(a, b T) T) DataSet[T] {
	return g.toRecords(func(a *aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		t, err := typed.Mapping[T]()
		if err = cmp.Or(err, typed.RequireFunctions(f != nil)); err != nil {
			return nil, err
		}
		return a.add(spec.Call{Name: "reduce", Custom: aggregate.Reduce(t, f)}, r.View...)
	})
}

// toRecords adds an aggregation that gives a T for each group, and so none for no records.
func (g Grouped[T]) toRecords(fields func(*aggregation, *typed.Relation) ([]*scalar.Expr, error)) DataSet[T] {
	return g.aggregated(func(a *aggregation, r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		values, err := fields(a, r)
		for i := 0; i < len(values) && err == nil && !typed.IsRow[T](); i++ {
			values[i], err = eval.Coerce(values[i], r.View[i].Type)
		}
		if err != nil {
			return nil, err
		}
		var nonEmpty []*scalar.Expr
		if len(a.keys) == 0 {
			count, _ := a.add(spec.Call{Name: "count"})
			condition, _ := r.Bind(expr.Expr(scalar.Wrap(count[0], "")).Gt(expr.Lit(0)))
			nonEmpty = append(nonEmpty, condition)
		}
		node := a.node(r, at)
		result := r.Projected(plan.NewFilter(node, nonEmpty...), values, r.Names, r.IsStruct, at)
		result.Operation = node
		return result, nil
	})
}

func (g Grouped[T]) aggregated(build func(*aggregation, *typed.Relation, typed.Call) (*typed.Relation, error)) DataSet[T] {
	return derive[T](g.data, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if g.order != nil {
			return nil, errors.New("an aggregation takes records in any order; SortGroup is for GroupReduce and First")
		}
		a := &aggregation{keys: g.keyValues()}
		for _, key := range g.keys {
			a.results = append(a.results, vector.Field{Name: key.Name, Type: key.Value.Type, Nullable: key.Value.Nullable})
		}
		return build(a, r, at)
	})
}

// Aggregate computes a U for each group. The outputs are expressions of keys
// and of aggregates such as [expr.Sum], [expr.Avg], [expr.CountRows] and [Fold].
// They fill U as in [Project], and its other fields come from the keys of the same
// names. A [Row] has the keys and then the outputs. With no keys there is one
// result, even for no records.
func Aggregate[U, T any](g Grouped[T], outputs ...expr.Expr) DataSet[U] {
	return DataSet[U](g.aggregated(func(a *aggregation, r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		keyNamed := func(name string) (*scalar.Expr, error) {
			if len(a.keys) == 0 {
				return nil, errors.New("no output has its name")
			}
			i, err := a.results[:len(a.keys)].Find(name)
			if err != nil {
				return nil, fmt.Errorf("no output has its name, and the keys have %w", err)
			}
			return scalar.ColumnOf(a.results, i), nil
		}
		named, err := typed.BindOutputs(outputs, func(tree *scalar.Expr) (*scalar.Expr, error) { return a.bind(r, tree, keyNamed) })
		if err != nil {
			return nil, err
		}
		for i := len(g.keys) - 1; i >= 0 && typed.IsRow[U](); i-- {
			if key := scalar.ColumnOf(a.results, i); !slices.ContainsFunc(named, func(o typed.Output) bool { return o.Value.Same(key) }) {
				named = slices.Insert(named, 0, typed.Output{key.Name, key})
			}
		}
		values, names, err := typed.Fill[U](named, keyNamed)
		if err != nil {
			return nil, err
		}
		node := a.node(r, at)
		result := r.Projected(node, values, names, typed.IsStruct[U](), at)
		result.Operation = node
		return result, nil
	}))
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

// aggregation collects the keys and calls of an Aggregate node.
type aggregation struct {
	keys    []*scalar.Expr
	calls   []spec.Call // whose Args index args
	args    []*scalar.Expr
	results vector.Schema // the keys, and then what the calls give
}

// key returns the result column of the key that e is, or nil.
func (a *aggregation) key(e *scalar.Expr) *scalar.Expr {
	if i := slices.IndexFunc(a.keys, e.Same); i >= 0 {
		return scalar.ColumnOf(a.results, i)
	}
	return nil
}

// add adds a call, and returns its result columns.
func (a *aggregation) add(call spec.Call, args ...*scalar.Expr) ([]*scalar.Expr, error) {
	call.Args, a.args = plan.Span(len(a.args), len(args)), append(a.args, args...)
	names := make([]string, len(a.args))
	for i, arg := range a.args {
		names[i] = arg.String()
	}
	fields, err := aggregate.ResultFields(typed.FieldsOf(a.args, names), call, len(a.keys) > 0)
	if err != nil {
		return nil, err
	}
	a.calls, a.results = append(a.calls, call), append(a.results, fields...)
	return plan.ColumnsOf(a.results, plan.Span(len(a.results)-len(fields), len(fields))), nil
}

// bind binds an output over the results, adding a call for each aggregate in it.
func (a *aggregation) bind(r *typed.Relation, tree *scalar.Expr, keyNamed typed.Lookup) (_ *scalar.Expr, err error) {
	if tree == nil || tree.Has(scalar.Explode) {
		return r.BindTree(tree)
	}
	lifted := tree.Rewrite(func(n *scalar.Expr) (result *scalar.Expr) {
		switch {
		case err != nil:
		case n.Op == scalar.Aggregate:
			result, err = a.lift(r, n)
		case !n.Has(scalar.Aggregate):
			if bound, err := r.BindTree(n); err == nil {
				result = a.key(bound)
			}
		}
		return result
	})
	if err != nil {
		return nil, err
	}
	return typed.BindWith(func(name string) (*scalar.Expr, error) {
		if key, err := keyNamed(name); err == nil {
			return key, nil
		}
		if _, err := r.Field(name); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("field %q is not a key; group by it, or put it inside an aggregate such as expr.Max", name)
	}, lifted)
}

func (a *aggregation) lift(r *typed.Relation, n *scalar.Expr) (_ *scalar.Expr, err error) {
	call, args := spec.Call{Name: n.Name}, make([]*scalar.Expr, len(n.Args))
	for i := 0; i < len(args) && err == nil; i++ {
		if args[i], err = r.BindTree(n.Args[i]); err == nil && n.Func != nil {
			args[i], err = eval.Coerce(args[i], n.Func.Params[i].Type)
		}
	}
	if err != nil {
		return nil, err
	}
	if n.Func != nil {
		call.Custom = n.Func.Aggregate.(*spec.Custom)
	}
	results, err := a.add(call, args...)
	switch {
	case err != nil:
		return nil, err
	case n.Func != nil && n.Func.Result.Type.Kind == vector.Struct:
		return typed.Pack(results, call.Custom.Result.Names(), nil), nil
	}
	return results[0], nil
}

func (a *aggregation) node(r *typed.Relation, at typed.Call) *plan.Node {
	input, columns := r.Extended(slices.Concat(a.keys, a.args), at)
	s := spec.Aggregate{Input: input.Schema, Keys: columns[:len(a.keys):len(a.keys)], Calls: slices.Clone(a.calls)}
	for i, call := range s.Calls {
		s.Calls[i].Args = make([]int, len(call.Args))
		for j, arg := range call.Args {
			s.Calls[i].Args[j] = columns[len(a.keys)+arg]
		}
	}
	return at.Node(plan.Aggregate{Aggregate: s}, a.results, input)
}
