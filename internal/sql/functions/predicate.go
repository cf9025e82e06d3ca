package functions

import (
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	for op, relation := range map[string]string{
		"=": "equals", "<>": "differs from", "<": "is less than", "<=": "is at most", ">": "is greater than", ">=": "is at least",
	} {
		register(groupComparison, op, "a "+op+" b", "Whether a "+relation+" b; NULL if either is NULL.", bindComparison(op))
	}
	register(groupComparison, "IS DISTINCT FROM", "a IS [NOT] DISTINCT FROM b", "As <>, but two NULLs are equal and the result is never NULL.", bindComparison(distinctFrom))
	register(groupComparison, "IS NULL", "value IS [NOT] NULL", "Whether a value is NULL.",
		exactly(1, func(_ Context, args []Value) (Value, error) { return logical("is_null", args[0]) }))
	register(groupComparison, "BETWEEN", "x [NOT] BETWEEN low AND high", "Whether x is at least low and at most high.", exactly(3, bindBetween))
	register(groupComparison, "BETWEEN SYMMETRIC", "x [NOT] BETWEEN SYMMETRIC a AND b", "As BETWEEN, with the bounds in either order.", exactly(3, bindSymmetric))
	register(groupComparison, "IN", "x [NOT] IN (value, ...)", "Whether x equals any of the values, or of a subquery's rows.", bindIn)
	register(groupComparison, "LIKE", "string [NOT] LIKE pattern [ESCAPE character]",
		"Whether a string matches a pattern, in which % is any text and _ is any character. "+
			"Without ESCAPE, a backslash escapes, except in a constant pattern that has no _.", bindLike(false))
	register(groupComparison, "ILIKE", "string [NOT] ILIKE pattern [ESCAPE character]", "As LIKE, in any letter case.", bindLike(true))
	register(groupTemporal, "OVERLAPS", "(start1, end1) OVERLAPS (start2, end2)",
		"Whether two periods share a moment, their ends included. An end may be an interval after the start.", exactly(4, bindOverlaps))

	register(groupLogical, "AND", "a AND b", "Whether both are true; NULL if neither is false and one is NULL.", bindLogic(scalar.And))
	register(groupLogical, "OR", "a OR b", "Whether either is true; NULL if neither is true and one is NULL.", bindLogic(scalar.Or))
	register(groupLogical, "NOT", "NOT condition", "The opposite of a condition; NULL for NULL.", exactly(1, bindLogic("not")))
	register(groupLogical, "IS UNKNOWN", "condition IS [NOT] UNKNOWN", "Whether a condition is NULL.", exactly(1, bindLogic("is_null")))
	register(groupLogical, "IS TRUE", "condition IS [NOT] TRUE", "Whether a condition is true; never NULL.", exactly(1, bindIsTrue))
	register(groupLogical, "IS FALSE", "condition IS [NOT] FALSE", "Whether a condition is false; never NULL.", func(ctx Context, args []Value) (Value, error) {
		opposite, err := bindLogic("not")(ctx, args)
		if err != nil {
			return Value{}, err
		}
		return bindIsTrue(ctx, []Value{opposite})
	})
}

const distinctFrom = "is_distinct_from"

func logical(name string, args ...Value) (Value, error) {
	return builtin(name, types.Boolean.Type(), args...)
}

// combine joins with AND or OR the n conditions that term gives.
func combine(junction string, n int, term func(i int) (Value, error)) (_ Value, err error) {
	terms := make([]Value, n)
	for i := range terms {
		if terms[i], err = term(i); err != nil {
			return Value{}, err
		}
	}
	return logical(junction, terms...)
}

func bindLogic(name string) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if err := ctx.params(args, 1, slices.Repeat([]types.Kind{types.Boolean}, len(args))...); err != nil {
			return Value{}, err
		}
		return logical(name, args...)
	}
}

func bindIsTrue(ctx Context, args []Value) (Value, error) {
	if err := ctx.params(args, 1, types.Boolean); err != nil {
		return Value{}, err
	}
	return logical("coalesce", args[0], booleanOf(false))
}

func bindComparison(op string) binder {
	return exactly(2, func(ctx Context, args []Value) (Value, error) { return ctx.compare(op, args[0], args[1]) })
}

func (ctx Context) compare(op string, a, b Value) (Value, error) {
	if a.Type.Kind == types.Row && b.Type.Kind == types.Row && (op == "=" || op == "<>") {
		return ctx.compareRows(op, a, b)
	}
	ordering := op != "=" && op != "<>" && op != distinctFrom
	if b.Expr.Op == scalar.Literal {
		b = ctx.comparable(b, a.Type, ordering)
	}
	a = ctx.comparable(a, b.Type, ordering)
	b = ctx.comparable(b, a.Type, ordering)
	common, ok := types.Common(a.Type, b.Type)
	switch {
	case !ok || ordering && common.Kind.IsNested() && common.Kind != types.Array:
		return Value{}, errUsage
	case common.Kind == types.Null:
		common = types.Boolean.Type()
		fallthrough
	case common.Kind.IsNested():
		a, b = ctx.cast(a, common, false), ctx.cast(b, common, false)
	}
	result, err := logical(op, a, b)
	if err != nil || !ordering {
		return result, err
	}
	// eval sorts NaN above every number, where SQL's orderings are all false for it.
	greater := a
	if op[0] == '<' {
		greater = b
	}
	if c, constant := greater.Constant(); !greater.Type.Kind.IsFloat() || constant && !math.IsNaN(c.Float) {
		return result, nil
	}
	isNumber, err := logical("<=", greater, ctx.cast(doubleOf(math.Inf(1)), greater.Type, false))
	if err != nil {
		return Value{}, err
	}
	return logical(scalar.And, result, isNumber)
}

// comparable converts a value where eval would compare it with the other type in another way than Flink.
// It leaves all else to eval, which gives a literal the type of the other side.
func (ctx Context) comparable(v Value, other types.Type, parseNumbers bool) Value {
	switch a, b := v.Type.Kind, other.Kind; {
	case a.IsText() && (b.IsTemporal() || b == types.Boolean || b.IsNumber() && parseNumbers):
		return ctx.cast(v, other, false)
	case b == types.TimestampLTZ && a == types.Timestamp:
		return ctx.cast(v, b.Of(v.Type.Precision), false)
	case b == types.Float && (a == types.Decimal || a == types.Double) && v.Expr.Op == scalar.Literal:
		v = ctx.cast(v, types.Double.Type(), false)
		if x := v.Expr.Value.Float; float64(float32(x)) == x {
			return ctx.cast(v, other, false)
		}
	case a == types.Float && (b == types.Decimal || b == types.Double):
		return ctx.cast(v, types.Double.Type(), false)
	}
	return v
}

func (ctx Context) compareRows(op string, a, b Value) (Value, error) {
	junction, n := scalar.And, len(a.Type.Fields)
	if op == "<>" {
		junction = scalar.Or
	}
	if n != len(b.Type.Fields) {
		return Value{}, errUsage
	}
	return combine(junction, n, func(i int) (Value, error) { return ctx.compare(op, fieldOf(a, i), fieldOf(b, i)) })
}

func bindBetween(ctx Context, args []Value) (Value, error) {
	return combine(scalar.And, 2, func(i int) (Value, error) { return ctx.compare([]string{">=", "<="}[i], args[0], args[1+i]) })
}

func bindSymmetric(ctx Context, args []Value) (Value, error) {
	return combine(scalar.Or, 2, func(i int) (Value, error) { return bindBetween(ctx, []Value{args[0], args[1+i], args[2-i]}) })
}

func bindIn(ctx Context, args []Value) (Value, error) {
	if len(args) < 2 {
		return Value{}, errUsage
	}
	x, listed := args[0], slices.Clone(args)
	for i, item := range args[1:] {
		listed[1+i] = ctx.comparable(item, x.Type, true)
	}
	// One set serves if x is compared with every item in the same way.
	common, ok := types.Common(typesOf(listed)...)
	if ok && common.Kind != types.Null && !common.Kind.IsNested() && ctx.comparable(x, common, false).Expr == x.Expr {
		return logical(scalar.In, listed...)
	}
	return combine(scalar.Or, len(args)-1, func(i int) (Value, error) { return ctx.compare("=", x, listed[1+i]) })
}

func bindLike(anyCase bool) binder {
	return func(ctx Context, args []Value) (_ Value, err error) {
		if err := ctx.params(args, 2, types.Varchar, types.Varchar, types.Varchar); err != nil {
			return Value{}, err
		}
		if pattern, constant := args[1].text(); len(args) == 2 && (!constant || strings.Contains(pattern, "_")) {
			args = append(args, stringOf(`\`))
		}
		for i := 0; anyCase && i < len(args); i++ {
			if args[i].Expr, err = eval.Apply(scalar.Lower, args[i].Expr); err != nil {
				return Value{}, err
			}
		}
		return logical("like", args...)
	}
}

func bindOverlaps(ctx Context, args []Value) (_ Value, err error) {
	var starts, ends [2]Value
	for i := range 2 {
		period := args[2*i : 2*i+2]
		if period[1].Type.Kind.IsInterval() {
			if period[1], err = ctx.temporalArithmetic("+", period[0], period[1]); err != nil {
				return Value{}, err
			}
		}
		common, err := ctx.unify(period)
		if err != nil || !common.Kind.IsTemporal() {
			return Value{}, errUsage
		}
		starts[i], ends[i] = extend(leastKernel, common, period...), extend(greatestKernel, common, period...)
	}
	return combine(scalar.And, 2, func(i int) (Value, error) { return ctx.compare(">=", ends[i], starts[1-i]) })
}
