package typed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Aggregation collects the keys and calls of an aggregation.
type Aggregation struct {
	Keys    []*scalar.Expr
	calls   []spec.Call // whose Args index args
	args    []*scalar.Expr
	Results vector.Schema // starts with the keys, and ends with what the calls give
}

// Key returns the result column of the key that e is, or nil.
func (a *Aggregation) Key(e *scalar.Expr) *scalar.Expr {
	if i := slices.IndexFunc(a.Keys, e.Same); i >= 0 {
		return scalar.ColumnOf(a.Results, i)
	}
	return nil
}

// Add adds a call, and returns its result columns.
func (a *Aggregation) Add(call spec.Call, args ...*scalar.Expr) ([]*scalar.Expr, error) {
	call.Args, a.args = plan.Span(len(a.args), len(args)), append(a.args, args...)
	names := make([]string, len(a.args))
	for i, arg := range a.args {
		names[i] = arg.String()
	}
	fields, err := aggregate.ResultFields(FieldsOf(a.args, names), call, len(a.Keys) > 0)
	if err != nil {
		return nil, err
	}
	a.calls, a.Results = append(a.calls, call), append(a.Results, fields...)
	return plan.ColumnsOf(a.Results, plan.Span(len(a.Results)-len(fields), len(fields))), nil
}

// Bind binds an output over the results, adding a call for each aggregate in it.
func (a *Aggregation) Bind(r *Relation, tree *scalar.Expr, keyNamed Lookup) (_ *scalar.Expr, err error) {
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
				result = a.Key(bound)
			}
		}
		return result
	})
	if err != nil {
		return nil, err
	}
	return BindWith(func(name string) (*scalar.Expr, error) {
		if key, err := keyNamed(name); err == nil {
			return key, nil
		}
		if _, err := r.Field(name); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("field %q is not a key; group by it, or put it inside an aggregate such as expr.Max", name)
	}, lifted)
}

func (a *Aggregation) lift(r *Relation, n *scalar.Expr) (_ *scalar.Expr, err error) {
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
	results, err := a.Add(call, args...)
	switch {
	case err != nil:
		return nil, err
	case n.Func != nil && n.Func.Result.Type.Kind == vector.Struct:
		return Pack(results, call.Custom.Result.Names(), nil), nil
	}
	return results[0], nil
}

// Spec returns the aggregation and its input, whose columns start with base.
func (a *Aggregation) Spec(r *Relation, base []*scalar.Expr, at Call) (spec.Aggregate, *plan.Node) {
	input, columns := r.WithColumns(base, slices.Concat(a.Keys, a.args), at)
	s := spec.Aggregate{Input: input.Schema, Keys: columns[:len(a.Keys):len(a.Keys)], Calls: slices.Clone(a.calls)}
	for i, call := range s.Calls {
		s.Calls[i].Args = make([]int, len(call.Args))
		for j, arg := range call.Args {
			s.Calls[i].Args[j] = columns[len(a.Keys)+arg]
		}
	}
	return s, input
}

// NewAggregation returns an aggregation that has no calls yet.
func NewAggregation(keys []Output) *Aggregation {
	a := &Aggregation{}
	for _, key := range keys {
		a.Keys, a.Results = append(a.Keys, key.Value), append(a.Results, vector.Field{Name: key.Name, Type: key.Value.Type, Nullable: key.Value.Nullable})
	}
	return a
}

// Outputs binds the outputs, and returns the value and name of each field of a type. They and the type can
// name the results so far, with which a Row starts.
func Outputs(of *rowtype.Go, a *Aggregation, r *Relation, outputs []expr.Expr) (values []*scalar.Expr, names []string, err error) {
	given := slices.Clip(a.Results)
	keyNamed := func(name string) (*scalar.Expr, error) {
		if len(given) == 0 {
			return nil, errors.New("no output has its name")
		}
		i, err := given.Find(name)
		if err != nil {
			return nil, fmt.Errorf("no output has its name, and the keys have %w", err)
		}
		return scalar.ColumnOf(given, i), nil
	}
	named, err := BindOutputs(outputs, func(tree *scalar.Expr) (*scalar.Expr, error) { return a.Bind(r, tree, keyNamed) })
	if err != nil {
		return nil, nil, err
	}
	for i := len(given) - 1; i >= 0 && IsRow(of); i-- {
		if key := scalar.ColumnOf(given, i); !slices.ContainsFunc(named, func(o Output) bool { return o.Value.Same(key) }) {
			named = slices.Insert(named, 0, Output{key.Name, key})
		}
	}
	return Fill(of, named, keyNamed)
}

// Extreme adds min_by or max_by, and returns the fields of the record that it picks.
func (a *Aggregation) Extreme(r *Relation, function, field string) ([]*scalar.Expr, error) {
	by, err := r.Field(field)
	if err != nil {
		return nil, err
	}
	return a.Add(spec.Call{Name: function}, append([]*scalar.Expr{by}, r.View...)...)
}

// Values returns the expression of each output.
func Values(outputs []Output) []*scalar.Expr {
	values := make([]*scalar.Expr, len(outputs))
	for i, output := range outputs {
		values[i] = output.Value
	}
	return values
}
