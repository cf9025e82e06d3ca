// Package expr builds column expressions: formulas over the fields of a record
// that the engine evaluates a batch at a time, and that the optimizer can see into.
//
//	total := expr.Col("price").Mul(expr.Col("quantity")).As("total")
//	large := total.Gt(expr.Lit(100))
//
// Expressions follow SQL. An operation on NULL gives NULL, and a filter keeps a
// row only if its condition is true. Overflow, and division of an integer or
// decimal by zero, fail the job. Building an expression never panics: a mistake
// is reported when the job is planned. docs/expressions.md is the reference.
package expr

import (
	"errors"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Expr is an immutable expression. The zero Expr is not valid.
type Expr scalar.Handle

func wrap(node *scalar.Expr) Expr { return Expr(scalar.Wrap(node, "")) }

func invalid(err error) Expr {
	return wrap(&scalar.Expr{Op: scalar.Invalid, Name: "invalid", Err: err})
}

func (e Expr) node() *scalar.Expr {
	if node, _ := scalar.Handle(e).Unwrap(); node != nil {
		return node
	}
	return invalid(errors.New("the zero expr.Expr is not an expression; start from expr.Col or expr.Lit")).node()
}

func apply(op scalar.Op, name string, args ...Expr) Expr {
	node := &scalar.Expr{Op: op, Name: name}
	for _, arg := range args {
		node.Args = append(node.Args, arg.node())
	}
	return wrap(node)
}

func call(name string, args ...Expr) Expr { return apply(scalar.Call, name, args...) }

// Col is the field of that name or, failing that, the only one whose name
// differs in letter case, spaces, hyphens and underscores alone.
func Col(name string) Expr { return apply(scalar.Field, name) }

// As names the field that e produces.
func (e Expr) As(name string) Expr { return Expr(scalar.Wrap(e.node(), name)) }

// String returns the expression as errors and plans show it.
func (e Expr) String() string { return e.node().String() }

// Add is e + other, for numbers, or for a duration and a date, time or duration.
func (e Expr) Add(other Expr) Expr { return call("+", e, other) }

// Sub is e - other. The difference of two dates or timestamps is a duration.
func (e Expr) Sub(other Expr) Expr { return call("-", e, other) }

// Mul is e × other.
func (e Expr) Mul(other Expr) Expr { return call("*", e, other) }

// Div is e / other. Division of integers rounds toward zero.
func (e Expr) Div(other Expr) Expr { return call("/", e, other) }

// Mod is the remainder of e / other, which has the sign of e.
func (e Expr) Mod(other Expr) Expr { return call("%", e, other) }

// Neg is -e.
func (e Expr) Neg() Expr { return call("neg", e) }

// Eq is e = other.
func (e Expr) Eq(other Expr) Expr { return call(scalar.Equal, e, other) }

// Ne is e ≠ other.
func (e Expr) Ne(other Expr) Expr { return call("<>", e, other) }

// Lt is e < other.
func (e Expr) Lt(other Expr) Expr { return call(scalar.Less, e, other) }

// Le is e ≤ other.
func (e Expr) Le(other Expr) Expr { return call(scalar.LessEqual, e, other) }

// Gt is e > other.
func (e Expr) Gt(other Expr) Expr { return call(scalar.Greater, e, other) }

// Ge is e ≥ other.
func (e Expr) Ge(other Expr) Expr { return call(scalar.GreaterEqual, e, other) }

// Between is low ≤ e ≤ high.
func (e Expr) Between(low, high Expr) Expr { return e.Ge(low).And(e.Le(high)) }

// IsDistinctFrom is Ne with NULL taken as a value, so it is never NULL.
func (e Expr) IsDistinctFrom(other Expr) Expr { return call("is_distinct_from", e, other) }

// And is true if both are, and false if either is. other is not evaluated where e is false.
func (e Expr) And(other Expr) Expr { return call(scalar.And, e, other) }

// Or is true if either is, and false if both are. other is not evaluated where e is true.
func (e Expr) Or(other Expr) Expr { return call(scalar.Or, e, other) }

// Not swaps true and false.
func (e Expr) Not() Expr { return call("not", e) }

// IsNull reports whether e is NULL.
func (e Expr) IsNull() Expr { return call("is_null", e) }

// IsNotNull reports whether e has a value.
func (e Expr) IsNotNull() Expr { return call("is_not_null", e) }

// In is the Or of e.Eq(value) over the values, and false if there are none.
func (e Expr) In(values ...Expr) Expr { return call("in", append([]Expr{e}, values...)...) }

// Like matches a whole string against a pattern, in which % stands for any
// characters and _ for one. A backslash makes the next %, _ or backslash literal.
func (e Expr) Like(pattern string) Expr { return call("like", e, Lit(pattern), Lit(`\`)) }

// Cast converts e to a type. A value that cannot be converted fails the job.
func (e Expr) Cast(to vector.Type) Expr { return e.cast("cast", to) }

// TryCast is Cast that gives NULL for a value that cannot be converted.
func (e Expr) TryCast(to vector.Type) Expr { return e.cast("try_cast", to) }

func (e Expr) cast(name string, to vector.Type) Expr {
	if err := scalar.CheckType(to); err != nil {
		return invalid(err)
	}
	return wrap(&scalar.Expr{Op: scalar.Cast, Name: name, Args: []*scalar.Expr{e.node()}, Type: to})
}

// Field is a field of a struct, found as Col finds one.
func (e Expr) Field(name string) Expr { return call("field", e, Lit(name)) }

// At is a list's element at an index from 1, or a map's value for a key. It is NULL if there is none.
func (e Expr) At(key Expr) Expr { return call("at", e, key) }
