package binder

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// The evaluator's functions that rewrites use.
const (
	notName      = "not"
	coalesceName = "coalesce"
	distinctName = "is_distinct_from"
)

// call applies one of the evaluator's functions to arguments that are known to suit it.
func call(name string, args ...*scalar.Expr) *scalar.Expr {
	e, err := eval.Bind(&scalar.Expr{Op: scalar.Call, Name: name, Args: args}, nil)
	if err != nil {
		panic(failure{err})
	}
	return e
}

func not(e *scalar.Expr) *scalar.Expr    { return call(notName, e) }
func isNull(e *scalar.Expr) *scalar.Expr { return call("is_null", e) }

// choose returns the value after the first true condition, or else the last argument.
func choose(args ...*scalar.Expr) *scalar.Expr { return call("case", args...) }

// same is the equality by which NULL equals NULL.
func same(a, b *scalar.Expr) *scalar.Expr {
	return predicate(notName, predicate(distinctName, a, b))
}

// notFalse is true where a condition is true or unknown.
func notFalse(e *scalar.Expr) *scalar.Expr {
	if !e.Nullable {
		return e
	}
	return predicate(coalesceName, e, boolean(true))
}

// predicate returns a call that is never NULL, in exactly the shape that lowering looks for.
func predicate(name string, args ...*scalar.Expr) *scalar.Expr {
	return &scalar.Expr{Op: scalar.Call, Name: name, Args: args, Type: vector.Bool.Type()}
}

func (b *Binder) allSame(left, right []int) []*scalar.Expr {
	conditions := make([]*scalar.Expr, len(left))
	for i := range left {
		conditions[i] = same(b.ref(left[i]), b.ref(right[i]))
	}
	return conditions
}

func boolean(value bool) *scalar.Expr {
	v := vector.Value{Type: vector.Bool.Type(), Valid: true}
	if value {
		v.Int = vector.Widen(1)
	}
	return scalar.LiteralOf(v)
}

func bigint(n int64) *scalar.Expr {
	return scalar.LiteralOf(vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(n)})
}

func null(t vector.Type) *scalar.Expr { return scalar.LiteralOf(vector.Value{Type: t}) }

// zero returns some value of a type that is not NULL.
func zero(t vector.Type) vector.Value {
	v := vector.Value{Type: t, Valid: t.Kind != vector.Null}
	if t.Kind == vector.Struct {
		v.Items = mapSlice(t.Fields, func(f vector.Field) vector.Value { return zero(f.Type) })
	}
	return v
}

func isTrue(e *scalar.Expr) bool {
	return e.Op == scalar.Literal && e.Value.Valid && e.Value.Int.Lo == 1
}

// conjuncts splits conditions at their ANDs, and drops each that is TRUE.
func conjuncts(conditions []*scalar.Expr) []*scalar.Expr {
	return slices.DeleteFunc(slices.Concat(mapSlice(conditions, (*scalar.Expr).Conjuncts)...), isTrue)
}

// renamed returns the expressions with the columns of from replaced by those of to.
func renamed(exprs []*scalar.Expr, from, to []int) []*scalar.Expr {
	return mapSlice(exprs, func(e *scalar.Expr) *scalar.Expr {
		return e.Remap(func(id int) int {
			if i := slices.Index(from, id); i >= 0 {
				return to[i]
			}
			return id
		})
	})
}

// equality is a condition that compares a value of one relation with a value of another, of the same type.
type equality struct {
	left, right *scalar.Expr
	nullSafe    bool
}

func (e equality) condition() *scalar.Expr {
	if e.nullSafe {
		return same(e.left, e.right)
	}
	return call(scalar.Equal, e.left, e.right)
}

// asEquality reports whether a condition is an equality between two sets of columns.
func asEquality(condition *scalar.Expr, left, right []int) (e equality, ok bool) {
	if condition.IsCall(notName) && condition.Args[0].IsCall(distinctName) {
		condition, e.nullSafe = condition.Args[0], true
	} else if !condition.IsCall(scalar.Equal) {
		return e, false
	}
	e.left, e.right = condition.Args[0], condition.Args[1]
	if reads(e.left, right) {
		e.left, e.right = e.right, e.left
	}
	if !reads(e.left, left) || reads(e.left, right) || reads(e.right, left) || !reads(e.right, right) {
		return e, false
	}
	common, ok := eval.Common(e.left.Type, e.right.Type)
	if !ok {
		return e, false
	}
	var leftErr, rightErr error
	e.left, leftErr = eval.Coerce(e.left, common)
	e.right, rightErr = eval.Coerce(e.right, common)
	return e, leftErr == nil && rightErr == nil
}
