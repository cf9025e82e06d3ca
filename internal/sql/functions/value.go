package functions

import (
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Value is a bound expression with its SQL type, or a keyword among a call's arguments.
type Value struct {
	Expr   *scalar.Expr // nil for a keyword
	Type   types.Type
	Symbol string // the keyword, in upper case
}

// Parameter returns the constant for a bound parameter.
func Parameter(value vector.Value) Value {
	return typed(scalar.LiteralOf(value), types.FromField(vector.Field{Type: value.Type}).Signed())
}

// NullOf returns the NULL of a type.
func NullOf(t types.Type) Value { return typed(scalar.LiteralOf(vector.Value{Type: t.Vector()}), t) }

// Constant returns the value of a constant, which may be NULL.
func (v Value) Constant() (vector.Value, bool) {
	if v.Expr == nil || v.Expr.Op != scalar.Literal {
		return vector.Value{}, false
	}
	return v.Expr.Value, true
}

// text returns a constant string that is not NULL.
func (v Value) text() (string, bool) {
	c, ok := v.Constant()
	return c.Text, ok && c.Valid && v.Type.Kind.IsText()
}

// integer returns a constant integer that is not NULL.
func (v Value) integer() (int64, bool) {
	c, ok := v.Constant()
	return int64(c.Int.Lo), ok && c.Valid && v.Type.Kind.IsInteger()
}

// typed pairs an expression with a type, stored as that type is and nullable as the expression is.
func typed(e *scalar.Expr, t types.Type) Value {
	e = eval.Convert(e, t.Vector(), false)
	return Value{Expr: e, Type: t.WithNullable(e.Nullable)}
}

// builtin calls one of eval's functions.
func builtin(name string, result types.Type, args ...Value) (Value, error) {
	e, err := eval.Apply(name, exprsOf(args)...)
	if err != nil {
		return Value{}, err
	}
	return typed(e, result), nil
}

// extend calls a function from eval.Define.
func extend(f eval.Extension, result types.Type, args ...Value) Value {
	return typed(f.Call(result.Vector(), exprsOf(args)...), result)
}

func exprsOf(args []Value) []*scalar.Expr {
	exprs := make([]*scalar.Expr, len(args))
	for i, arg := range args {
		exprs[i] = arg.Expr
	}
	return exprs
}

func typesOf(args []Value) []types.Type {
	all := make([]types.Type, len(args))
	for i, arg := range args {
		all[i] = arg.Type
	}
	return all
}

// storedOf returns the constant of a type that is stored as an integer.
func storedOf(n int64, t types.Type) Value {
	return typed(scalar.LiteralOf(vector.Value{Type: t.Vector(), Valid: true, Int: vector.Widen(n)}), t)
}

func intOf(n int) Value { return storedOf(int64(n), types.Int.Type()) }

func bigintOf(n int64) Value { return storedOf(n, types.BigInt.Type()) }

func booleanOf(b bool) Value { return storedOf(int64(oneIf(b)), types.Boolean.Type()) }

func doubleOf(x float64) Value {
	return Parameter(vector.Value{Type: vector.Float64.Type(), Valid: true, Float: x})
}

func stringOf(s string) Value {
	return Parameter(vector.Value{Type: vector.String.Type(), Valid: true, Text: s})
}

func oneIf(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// unify converts arguments in place to their common type.
func (ctx Context) unify(args []Value) (types.Type, error) {
	common, ok := types.Common(typesOf(args)...)
	if !ok {
		return common, errUsage
	}
	for i, arg := range args {
		args[i] = ctx.cast(arg, common, false)
	}
	return common, nil
}
