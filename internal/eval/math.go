package eval

import (
	"errors"
	"math"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func init() {
	register("sqrt", function{usage: "a number", bind: signature(float64Type, vector.Float64), kernel: fixed(total(math.Sqrt))})
	registerSign("neg", false)
	registerSign("abs", true)
	registerWhole("floor", math.Floor, downward)
	registerWhole("ceil", math.Ceil, upward)
	register("round", function{usage: "a number, and optionally an integer", bind: bindRound, kernel: roundKernel,
		canFail: func(e *scalar.Expr) bool { return e.Type.Precision == vector.MaxPrecision }})
}

// bindNumber types a function whose result has the type of its first argument, a number.
func bindNumber(e *scalar.Expr, arguments int) error {
	if len(e.Args) != arguments || !accepts(vector.Float64, e.Args[0].Type.Kind) {
		return errUsage
	}
	if e.Type = e.Args[0].Type; e.Type.Kind == vector.Null {
		*e = *nullOf(int32Type)
	}
	return nil
}

var signKernels = byKind[func(abs bool) kernel]{
	integerSign[int8], integerSign[int16], integerSign[int32], integerSign[int64],
	integerSign[uint8], integerSign[uint16], integerSign[uint32], integerSign[uint64],
	floatSign[float32], floatSign[float64],
}

func registerSign(name string, abs bool) {
	register(name, function{
		usage: "a number or a duration",
		bind: func(e *scalar.Expr) error {
			if len(e.Args) == 1 && e.Args[0].Type.Kind == vector.Duration {
				e.Type = e.Args[0].Type
				return nil
			}
			return bindNumber(e, 1)
		},
		kernel: func(e *scalar.Expr) kernel {
			k := signKernels.of(e.Type)(abs)
			if !isWide(e.Type) {
				return k
			}
			wide := total(vector.Int128.Neg)
			if abs {
				wide = total(convert.Abs)
			}
			wide.lanes = &k
			return wide
		},
		canFail: func(e *scalar.Expr) bool { return isInteger(e.Type.Kind) || e.Type.Kind == vector.Duration },
	})
}

func integerSign[T convert.Integer](abs bool) kernel {
	return unary(func(x T) (T, error) {
		if abs && x >= 0 {
			return x, nil
		}
		return subtract(0, x)
	})
}

func floatSign[T float32 | float64](abs bool) kernel {
	if abs {
		return total(func(x T) T { return T(math.Abs(float64(x))) })
	}
	return total(func(x T) T { return -x })
}

func floatKernel(t vector.Type, apply func(float64) float64) kernel {
	if t.Kind == vector.Float32 {
		return total(func(x float32) float32 { return float32(apply(float64(x))) })
	}
	return total(apply)
}

func registerWhole(name string, float func(float64) float64, mode rounding) {
	register(name, function{
		usage: "a number",
		bind: func(e *scalar.Expr) error {
			err := bindNumber(e, 1)
			if err == nil && !isLiteral(e) && !e.Type.Kind.IsFloat() && e.Type.Scale == 0 {
				*e = *e.Args[0]
			}
			e.Type.Scale = 0
			return err
		},
		kernel: func(e *scalar.Expr) kernel {
			if e.Type.Kind == vector.Decimal {
				return rescaleKernel(int(e.Args[0].Type.Scale), 0, mode, e.Type)
			}
			return floatKernel(e.Type, float)
		},
	})
}

// digitsToKeep reads round's second argument. Beyond the bounds, all numbers round alike.
func digitsToKeep(e *scalar.Expr) int { return int(min(max(int64(e.Args[1].Value.Int.Lo), -400), 400)) }

func bindRound(e *scalar.Expr) error {
	if len(e.Args) == 1 {
		e.Args = append(e.Args, scalar.LiteralOf(vector.Value{Type: int64Type, Valid: true}))
	}
	if err := bindNumber(e, 2); err != nil || isLiteral(e) {
		return err
	}
	if !accepts(vector.Int64, e.Args[1].Type.Kind) {
		return errUsage
	}
	e.Args[1] = Fold(castTo(e.Args[1], int64Type))
	switch t, digits := e.Type, digitsToKeep(e); {
	case !isLiteral(e.Args[1]):
		return errors.New("the number of digits must be a constant")
	case isNullLiteral(e.Args[1]):
		*e = *nullOf(t)
	case t.Kind.IsFloat():
	case digits >= int(t.Scale):
		*e = *e.Args[0]
	case t.Kind == vector.Decimal:
		scale := max(digits, 0)
		e.Type = vector.DecimalOf(min(1+int(t.Precision-t.Scale)+scale, vector.MaxPrecision), scale)
	default:
		rounded, err := bindCall(e.Name, asDecimal(e.Args[0], 0), e.Args[1])
		if err != nil {
			return err
		}
		*e = *castTo(rounded, t)
	}
	return nil
}

func roundKernel(e *scalar.Expr) (k kernel) {
	digits := digitsToKeep(e)
	if e.Type.Kind == vector.Decimal {
		k = rescaleKernel(int(e.Args[0].Type.Scale)-digits, max(-digits, 0), halfUp, e.Type)
	} else {
		size := 8 * e.Type.Width()
		k = floatKernel(e.Type, func(x float64) float64 { return convert.RoundFloat(x, size, digits) })
	}
	k.literals = 1
	return k
}
