package dataset

import (
	"cmp"
	"errors"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Require fails the job at a record for which the condition is not true, with
// an error that wraps what explain returns for it. It is as fast as [DataSet.Where].
// A record that the job does not need may go unchecked.
func (d DataSet[T]) Require(condition expr.Expr, explain func(T) error) DataSet[T] {
	return DataSet[T](required(d.relation(), rowtype.For[T](), condition, explain != nil, func(records any) error { return explain((*records.(*[]T))[0]) }))
}

// required takes a function that explains the first record of a *[]T.
//
//go:noinline
func required(r *typed.Relation, of *rowtype.Go, condition expr.Expr, present bool, explain func(records any) error) typed.Set {
	return r.Derive(func(r *typed.Relation, _ typed.Call) (*typed.Relation, error) {
		t, err := typed.LayoutIn(of, r)
		_, conditionErr := r.BindCondition(condition)
		if err = cmp.Or(err, conditionErr, typed.RequireFunctions(present)); err != nil {
			return nil, err
		}
		return r.Where(condition.Or(refusal(t, explain))), nil
	}).Set()
}

var errRefused = errors.New("a record does not meet the condition of Require")

// refusal returns a condition that fails at the first record that reaches it.
func refusal(t *typed.Layout, explain func(records any) error) expr.Expr {
	f := &scalar.Func{Params: t.Schema, Result: vector.Field{Type: vector.Bool.Type()}}
	f.New = func(*memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			records, read := typed.NewReader(t)
			if err := read(&vector.Batch{Columns: args, Len: n}); err != nil {
				return nil, err
			}
			return nil, cmp.Or(explain(records), errRefused)
		}
	}
	return typed.OverRecord(scalar.User, "require", f)
}

// WithErr returns d with a mistake that [DataSet.Err] reports, or d as it is if err is nil.
// It lets a function that builds data sets refuse its arguments as this package does.
func (d DataSet[T]) WithErr(err error) DataSet[T] {
	return DataSet[T](d.relation().WithErr(err).Set())
}
