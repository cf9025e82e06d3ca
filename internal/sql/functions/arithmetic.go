package functions

import (
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	register(groupArithmetic, "+", "a + b", "The sum of numbers or intervals, or a time after an interval. Integers wrap around, and a decimal that overflows is NULL.", bindOperator("+"))
	register(groupArithmetic, "-", "a - b", "The difference of numbers or intervals, or a time before an interval.", bindOperator("-"))
	register(groupArithmetic, "*", "a * b", "The product of numbers, or of an interval and a number.", bindOperator("*"))
	register(groupArithmetic, "/", "a / b", "The quotient, rounded toward zero for integers. Dividing an exact number by zero fails the job.", bindOperator("/"))
	register(groupArithmetic, "%, MOD", "a % b or MOD(a, b)", "The remainder of exact numbers, with the sign of a.", bindOperator("%"))
	register(groupArithmetic, "NEGATE", "-x", "The opposite of a number or interval.", exactly(1, bindNegate))
}

func bindOperator(op string) binder {
	return exactly(2, func(ctx Context, args []Value) (Value, error) { return ctx.arithmetic(op, args[0], args[1]) })
}

func (ctx Context) arithmetic(op string, a, b Value) (Value, error) {
	common, ok := types.Common(a.Type, b.Type)
	switch kind := common.Kind; {
	case ok && kind == types.Null:
		return NullOf(types.Int.Type()), nil
	case !ok || !kind.IsNumber():
		return ctx.temporalArithmetic(op, a, b)
	case op == "%" && kind.IsFloat():
		return Value{}, errUsage
	}
	e, err := eval.Apply("wrapping"+op, ctx.operand(a, common), ctx.operand(b, common))
	if err != nil {
		return Value{}, err
	}
	if common.Kind == types.Decimal {
		common = types.DecimalOf(int(e.Type.Precision), int(e.Type.Scale))
	}
	result := typed(e, common)
	if _, scale := common.Digits(); op == "%" && scale == 0 && b.Type.Kind != types.Null {
		return ctx.cast(result, b.Type, false), nil
	}
	return result, nil
}

// operand converts a number for arithmetic. Beside a decimal it keeps its own digits, which decide the result's.
func (ctx Context) operand(v Value, common types.Type) *scalar.Expr {
	if common.Kind == types.Decimal && v.Type.Kind != types.Null {
		if v.Expr.Op != scalar.Literal {
			return v.Expr
		}
		common = asDecimal(v.Type)
	}
	return ctx.cast(v, common, false).Expr
}

// asDecimal returns the decimal type that holds an exact type.
func asDecimal(t types.Type) types.Type {
	whole, scale := t.Digits()
	return types.DecimalOf(whole+scale, scale)
}

func bindNegate(_ Context, args []Value) (Value, error) {
	switch x, kind := args[0], args[0].Type.Kind; {
	case kind.IsInteger() || kind == types.YearMonth:
		return builtin("wrapping-", x.Type, storedOf(0, x.Type), x)
	case kind.IsNumber() || kind == types.DayTime || kind == types.Null:
		return builtin("neg", numberType(x), x)
	}
	return Value{}, errUsage
}

// numberType returns a value's type, or INT for the literal NULL.
func numberType(v Value) types.Type {
	if v.Type.Kind == types.Null {
		return types.Int.Type()
	}
	return v.Type
}
