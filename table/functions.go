package table

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Function is Go code that queries can call: a scalar function ([Func1], [TryFunc1]
// and the like), a table function ([TableFunc1]) or an aggregate ([Fold]).
//
// Go types map to SQL types as the fields of a slice's records do. A parameter
// that is a pointer, or a Null type of database/sql, takes NULL. For a NULL in any
// other, the function is not called: a scalar function gives NULL, and a table function no rows.
//
// The code is called from several goroutines at once, and may keep its
// arguments. An error or a panic in it fails the job.
type Function struct {
	function binder.Function
	err      error
}

var errNilFunction = errors.New("the function is nil")

func (f Function) check() error {
	if f.err == nil && f.function.Func == nil {
		return errors.New("a table.Function must come from Func1, TableFunc1, Fold or the like")
	}
	return f.err
}

// Call returns a call of f for the fluent API, or for package dataset. That of a table
// function is an [expr.Explode], which gives a row for each record that it emits.
func (f Function) Call(args ...expr.Expr) expr.Expr {
	function, err := f.function.Func, f.check()
	if err == nil && len(args) != len(function.Params) {
		err = located(fmt.Errorf("the function takes %d arguments, not %d", len(function.Params), len(args)))
	}
	if err != nil {
		return expr.Expr(scalar.Wrap(&scalar.Expr{Op: scalar.Invalid, Name: "invalid", Err: err}, ""))
	}
	call := &scalar.Expr{Op: scalar.User, Name: "func", Func: function}
	if function.Aggregate != nil {
		counts := expr.Lit(true)
		for i, param := range function.Params {
			if !param.Nullable {
				counts = counts.And(args[i].IsNotNull())
			}
		}
		args = append(slices.Clip(args), counts)
		params := append(slices.Clip(function.Params), vector.Field{Type: vector.Bool.Type()})
		call.Op, call.Func = scalar.Aggregate, &scalar.Func{Params: params, Aggregate: function.Aggregate}
	}
	for _, arg := range args {
		tree, _ := scalar.Handle(arg.As("")).Unwrap()
		call.Args = append(call.Args, tree)
	}
	if f.function.Table {
		return expr.Explode(expr.Expr(scalar.Wrap(call, "")))
	}
	return expr.Expr(scalar.Wrap(call, ""))
}

// The arguments of a call, and its result, as records.
type (
	args0           struct{}
	args1[A any]    struct{ First A }
	args2[A, B any] struct {
		First  A
		Second B
	}
	args3[A, B, C any] struct {
		First  A
		Second B
		Third  C
	}
	args4[A, B, C, D any] struct {
		First  A
		Second B
		Third  C
		Fourth D
	}
	returned[R any] struct{ Result R }
)

// Func0 makes a scalar function with no arguments, which is called for each row.
func Func0[R any](f func() R) Function {
	return scalarFunction(f != nil, func(*args0) (R, error) { return f(), nil })
}

// Func1 makes a scalar function of one argument.
func Func1[A, R any](f func(A) R) Function {
	return scalarFunction(f != nil, func(a *args1[A]) (R, error) { return f(a.First), nil })
}

// Func2 makes a scalar function of two arguments.
func Func2[A, B, R any](f func(A, B) R) Function {
	return scalarFunction(f != nil, func(a *args2[A, B]) (R, error) { return f(a.First, a.Second), nil })
}

// Func3 makes a scalar function of three arguments.
func Func3[A, B, C, R any](f func(A, B, C) R) Function {
	return scalarFunction(f != nil, func(a *args3[A, B, C]) (R, error) { return f(a.First, a.Second, a.Third), nil })
}

// Func4 makes a scalar function of four arguments. For more, take a struct, and pass a ROW.
func Func4[A, B, C, D, R any](f func(A, B, C, D) R) Function {
	return scalarFunction(f != nil, func(a *args4[A, B, C, D]) (R, error) { return f(a.First, a.Second, a.Third, a.Fourth), nil })
}

// TryFunc0 is [Func0] for a function that can fail.
func TryFunc0[R any](f func() (R, error)) Function {
	return scalarFunction(f != nil, func(*args0) (R, error) { return f() })
}

// TryFunc1 is [Func1] for a function that can fail.
func TryFunc1[A, R any](f func(A) (R, error)) Function {
	return scalarFunction(f != nil, func(a *args1[A]) (R, error) { return f(a.First) })
}

// TryFunc2 is [Func2] for a function that can fail.
func TryFunc2[A, B, R any](f func(A, B) (R, error)) Function {
	return scalarFunction(f != nil, func(a *args2[A, B]) (R, error) { return f(a.First, a.Second) })
}

// TryFunc3 is [Func3] for a function that can fail.
func TryFunc3[A, B, C, R any](f func(A, B, C) (R, error)) Function {
	return scalarFunction(f != nil, func(a *args3[A, B, C]) (R, error) { return f(a.First, a.Second, a.Third) })
}

// TryFunc4 is [Func4] for a function that can fail.
func TryFunc4[A, B, C, D, R any](f func(A, B, C, D) (R, error)) Function {
	return scalarFunction(f != nil, func(a *args4[A, B, C, D]) (R, error) { return f(a.First, a.Second, a.Third, a.Fourth) })
}

// parameters maps one of the args types to the columns of a call.
type parameters[T any] struct {
	mapping *rowtype.Type[T] // nil if there are none
	schema  vector.Schema
}

func parametersOf[T any](present bool) (p parameters[T], err error) {
	goType := reflect.TypeFor[T]()
	switch {
	case !present:
		return p, errNilFunction
	case goType.NumField() == 0:
		return p, nil
	}
	if p.mapping, err = rowtype.Of[T](); err != nil {
		return p, err
	}
	p.schema = slices.Clone(p.mapping.Schema())
	for i := range p.schema {
		// These types can stand for NULL in a record, but a function that takes one does not expect it to.
		if t := goType.Field(i).Type; t.Kind() == reflect.Slice || t.Kind() == reflect.Map || t == reflect.TypeFor[time.Time]() {
			p.schema[i].Nullable = false
		}
	}
	return p, nil
}

// newDecoder returns a function that lends the arguments of n calls.
func (p parameters[T]) newDecoder() func(args []*vector.Vector, n int) ([]T, error) {
	if p.mapping == nil {
		return func(_ []*vector.Vector, n int) ([]T, error) { return make([]T, n), nil }
	}
	decoder := p.mapping.NewDecoder()
	var batch vector.Batch
	var calls []T
	return func(args []*vector.Vector, n int) (_ []T, err error) {
		batch.Columns, batch.Len = args, n
		calls, err = decoder.Decode(calls[:0], &batch)
		return calls, err
	}
}

func scalarFunction[T, R any](present bool, f func(*T) (R, error)) Function {
	in, inErr := parametersOf[T](present)
	out, outErr := rowtype.Of[returned[R]]()
	if err := cmp.Or(inErr, outErr); err != nil {
		return Function{err: located(err)}
	}
	function := &scalar.Func{Params: in.schema, Result: out.Schema()[0]}
	function.New = func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		decode, encoder := in.newDecoder(), out.NewEncoder(account)
		var results []returned[R]
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			calls, err := decode(args, n)
			results = slices.Grow(results[:0], n)[:n]
			defer clear(results)
			for i := 0; i < len(calls) && err == nil; i++ {
				results[i].Result, err = f(&calls[i])
			}
			if err != nil {
				return nil, err
			}
			batch, err := encoder.Encode(results)
			if err != nil {
				return nil, err
			}
			return batch.Columns[0], nil
		}
	}
	return Function{function: binder.Function{Func: function}}
}

// Fold makes an aggregate function. Its arguments are the fields of a
// struct T, or else one T. Each group starts with a state from create, to which
// add adds rows. Subtasks each fold a part, and merge joins their states; both may
// change and return their first argument. A row is skipped if it has a NULL that T cannot hold.
// States are shipped and spilled as columns, so A must be a type that a record can have.
func Fold[T, A, R any](create func() A, add func(A, T) A, merge func(A, A) A, result func(A) R) Function {
	in, inErr := rowtype.Of[T]()
	state, stateErr := rowtype.Of[A]()
	out, outErr := rowtype.Of[returned[R]]()
	if create == nil || add == nil || merge == nil || result == nil {
		inErr = errNilFunction
	}
	if err := cmp.Or(inErr, stateErr, outErr); err != nil {
		return Function{err: located(err)}
	}
	custom := aggregate.User(in, state, out, create, add, merge, func(a A) returned[R] { return returned[R]{result(a)} })
	return Function{function: binder.Function{Func: &scalar.Func{Params: in.Schema(), Result: out.Schema()[0], Aggregate: custom}}}
}
