// Package eval types expressions and evaluates them a batch at a time.
//
// [Bind] resolves names and makes every conversion explicit. [NewProjection] and
// [NewPredicate] compile bound trees for one goroutine. A built-in function is
// one call of register: how to type it, and a kernel.
//
// Overflow is an error. For Flink SQL, in which integers wrap around and decimals
// become NULL, there are also the functions wrapping+ and so on, and [WrappingCast].
// [Define] adds a function from another package.
package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// function is a built-in function.
type function struct {
	// usage completes "it takes ..." in the error for other arguments.
	usage string
	// bind is given a fresh call with bound arguments, nullable if any of them is.
	// It casts them and sets the type, or overwrites the call with another bound tree.
	bind func(e *scalar.Expr) error
	// kernel returns one instance of the code for a bound call. It is nil for conditionals.
	kernel func(e *scalar.Expr) kernel
	// canFail is nil if the function never fails.
	canFail func(e *scalar.Expr) bool
}

var functions = map[string]function{}

func register(name string, f function) { functions[name] = f }

// errUsage stands for the error that lists the argument types beside the function's usage.
var errUsage = errors.New("wrong arguments")

// Bind resolves an expression against a schema. Bound subtrees are kept as they are.
func Bind(e *scalar.Expr, schema vector.Schema) (*scalar.Expr, error) {
	if e == nil {
		return nil, errors.New("the expression is missing; start from expr.Col or expr.Lit")
	}
	switch e.Op {
	case scalar.Invalid:
		return nil, e.Err
	case scalar.Aggregate:
		return nil, fmt.Errorf("%s is allowed only in an aggregation, and not inside another aggregate", e)
	case scalar.Column:
		return e, nil
	case scalar.Literal:
		return scalar.LiteralOf(e.Value), nil
	case scalar.Field:
		index, err := schema.Find(e.Name)
		if err != nil {
			return nil, err
		}
		return scalar.ColumnOf(schema, index), nil
	}
	bound := *e
	bound.Args = make([]*scalar.Expr, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if bound.Args[i], err = Bind(arg, schema); err != nil {
			return nil, err
		}
	}
	switch {
	case e.Op == scalar.Cast:
		return bindCast(e.Name, bound.Args[0], e.Type)
	case e.Op == scalar.User:
		return bindUser(&bound)
	case e.Op == scalar.Explode:
		return bindExplode(&bound)
	case e.Type.Kind != vector.Null || e.Nullable:
		return &bound, nil
	}
	return bindCall(e.Name, bound.Args...)
}

func bindExplode(e *scalar.Expr) (*scalar.Expr, error) {
	list := e.Args[0].Type
	if list.Kind != vector.List && list.Kind != vector.Map {
		return nil, fmt.Errorf("%s: cannot explode %s; it takes a list or map, such as Words or Split give", e, list)
	}
	e.Type, e.Nullable = list.Fields[0].Type, list.Fields[0].Nullable
	return e, nil
}

func bindCall(name string, args ...*scalar.Expr) (*scalar.Expr, error) {
	f, found := functions[name]
	if !found {
		return nil, fmt.Errorf("there is no function %q", name)
	}
	e := &scalar.Expr{Op: scalar.Call, Name: name, Args: slices.Clone(args), Nullable: slices.ContainsFunc(args, isNullable)}
	err := f.bind(e)
	if err == nil {
		return e, nil
	}
	if errors.Is(err, errUsage) {
		types := make([]string, len(args))
		for i, arg := range args {
			types[i] = arg.Type.String()
		}
		err = fmt.Errorf("cannot apply %s to (%s); it takes %s. Cast converts a value to another type", name, strings.Join(types, ", "), f.usage)
	}
	return nil, fmt.Errorf("%s: %w", &scalar.Expr{Op: scalar.Call, Name: name, Args: args}, err)
}

// rewrite overwrites a call that is being bound with a call of another function.
func rewrite(e *scalar.Expr, name string, args ...*scalar.Expr) error {
	other, err := bindCall(name, args...)
	if err == nil {
		*e = *other
	}
	return err
}

// signature returns the binder of a function with fixed parameters. INT64 takes
// any integer, FLOAT64 any number, and DATE any timestamp or instant too.
func signature(result vector.Type, params ...vector.Kind) func(*scalar.Expr) error {
	return func(e *scalar.Expr) error {
		if len(e.Args) != len(params) {
			return errUsage
		}
		for i, param := range params {
			if !accepts(param, e.Args[i].Type.Kind) {
				return errUsage
			}
			e.Args[i] = castTo(e.Args[i], param.Type())
		}
		e.Type = result
		return nil
	}
}

// variadic is signature for one or more arguments of a kind, which is also the result's.
func variadic(kind vector.Kind) func(*scalar.Expr) error {
	return func(e *scalar.Expr) error {
		return signature(kind.Type(), slices.Repeat([]vector.Kind{kind}, max(len(e.Args), 1))...)(e)
	}
}

func accepts(param, arg vector.Kind) bool {
	return arg == param || arg == vector.Null || param == vector.Int64 && isInteger(arg) ||
		param == vector.Float64 && isNumber(arg) || param == vector.Date && isDated(arg)
}

func isNullable(e *scalar.Expr) bool { return e.Nullable }

func isLiteral(e *scalar.Expr) bool { return e.Op == scalar.Literal }

func isNullLiteral(e *scalar.Expr) bool { return isLiteral(e) && !e.Value.Valid }

func nullOf(t vector.Type) *scalar.Expr { return scalar.LiteralOf(vector.Value{Type: t}) }

func boolOf(b bool) *scalar.Expr {
	return scalar.LiteralOf(vector.Value{Type: boolType, Valid: true, Int: vector.Widen(int64(bit(b)))})
}

// CanFail reports whether evaluating a bound expression on more rows could raise an error or call user code.
func CanFail(e *scalar.Expr) bool {
	return e.Any(func(n *scalar.Expr) bool {
		switch n.Op {
		case scalar.Cast:
			return castCanFail(n.Name, n.Args[0].Type, n.Type)
		case scalar.Call:
			canFail := functions[n.Name].canFail
			return canFail != nil && canFail(n)
		}
		return n.Op == scalar.User
	})
}
