package functions

import (
	"math"
	"strings"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	registerReal("SQRT", "The square root.", math.Sqrt)
	registerReal("EXP", "e to the power x.", math.Exp)
	registerReal("LN", "The natural logarithm.", math.Log)
	registerReal("LOG10", "The logarithm to base 10.", log10)
	registerReal("LOG2", "The logarithm to base 2.", math.Log2)
	registerReal("SIN", "The sine of radians.", math.Sin)
	registerReal("COS", "The cosine of radians.", math.Cos)
	registerReal("TAN", "The tangent of radians.", math.Tan)
	registerReal("COT", "The cotangent of radians.", func(x float64) float64 { return 1 / math.Tan(x) })
	registerReal("ASIN", "The arc sine.", math.Asin)
	registerReal("ACOS", "The arc cosine.", math.Acos)
	registerReal("ATAN", "The arc tangent.", math.Atan)
	registerReal("SINH", "The hyperbolic sine.", math.Sinh)
	registerReal("COSH", "The hyperbolic cosine.", math.Cosh)
	registerReal("TANH", "The hyperbolic tangent.", math.Tanh)
	registerReal("DEGREES", "Radians as degrees.", func(x float64) float64 { return x * (180 / math.Pi) })
	registerReal("RADIANS", "Degrees as radians.", func(x float64) float64 { return x * (math.Pi / 180) })
	register(groupArithmetic, "POWER", "POWER(x, y)", "x to the power y.", bindRealPair("power", math.Pow))
	register(groupArithmetic, "ATAN2", "ATAN2(y, x)", "The angle of the point (x, y), in radians.", bindRealPair("atan2", math.Atan2))
	logarithm := bindRealPair("log", func(base, x float64) float64 { return math.Log(x) / math.Log(base) })
	register(groupArithmetic, "LOG", "LOG([base, ]x)", "The logarithm, natural unless a base is given.", func(ctx Context, args []Value) (Value, error) {
		if len(args) == 1 {
			return Call(ctx, "LN", args)
		}
		return logarithm(ctx, args)
	})
	register(groupArithmetic, "PI", "PI()", "The number π.", exactly(0, func(Context, []Value) (Value, error) { return doubleOf(math.Pi), nil }))
	register(groupArithmetic, "E", "E()", "The number e.", exactly(0, func(Context, []Value) (Value, error) { return doubleOf(math.E), nil }))
	register(groupArithmetic, "ABS", "ABS(x)", "The absolute value of a number or interval.", exactly(1, bindAbs))
	register(groupArithmetic, "SIGN", "SIGN(x)", "-1, 0 or 1, in the type of x.", exactly(1, bindSign))
	register(groupArithmetic, "FLOOR", "FLOOR(x) or FLOOR(time TO unit)", "A number rounded down to a whole one, or a time to a unit. Weeks start on Sunday.", bindWhole("floor"))
	register(groupArithmetic, "CEIL, CEILING", "CEIL(x) or CEIL(time TO unit)", "As FLOOR, but rounded up.", bindWhole("ceil"))
	register(groupArithmetic, "ROUND", "ROUND(x[, digits])", "A number rounded to digits after the point, halves away from zero.", bindRounding(roundKernel))
	register(groupArithmetic, "TRUNCATE", "TRUNCATE(x[, digits])", "A number cut to digits after the point.", bindRounding(truncateKernel))
}

// log10 is exact for powers of ten, so that its FLOOR counts digits.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) < 309 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func registerReal(name, description string, apply func(float64) float64) {
	f := eval.Define("real_"+strings.ToLower(name), 0, func(*scalar.Expr) eval.Kernel { return eval.Total(apply) })
	register(groupArithmetic, name, name+"(x)", description, bindReals(f, types.Double))
}

func bindRealPair(name string, apply func(a, b float64) float64) binder {
	return bindReals(eval.Define(name, 0, func(*scalar.Expr) eval.Kernel {
		return eval.Binary(func(a, b float64) (float64, error) { return apply(a, b), nil })
	}), types.Double, types.Double)
}

func bindReals(f eval.Extension, params ...types.Kind) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if err := ctx.params(args, len(params), params...); err != nil {
			return Value{}, err
		}
		return extend(f, types.Double.Type(), args...), nil
	}
}

var absInteger = eval.Define("wrapping_abs", 0, func(*scalar.Expr) eval.Kernel {
	return eval.Total(func(x int64) int64 { return max(x, -x) })
})

func bindAbs(_ Context, args []Value) (Value, error) {
	x, t := args[0], numberType(args[0])
	switch {
	case t.Kind.IsInteger() || t.Kind.IsInterval():
		return typed(extend(absInteger, types.BigInt.Type(), typed(x.Expr, types.BigInt.Type())).Expr, t), nil
	case t.Kind.IsNumber():
		return builtin("abs", t, x)
	}
	return Value{}, errUsage
}

var signKernel = eval.Define("sign", 0, func(*scalar.Expr) eval.Kernel {
	return eval.Total(func(x float64) float64 {
		if x == 0 || math.IsNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	})
})

func bindSign(ctx Context, args []Value) (Value, error) {
	t := numberType(args[0])
	if err := ctx.params(args, 1, types.Double); err != nil {
		return Value{}, err
	}
	sign := extend(signKernel, types.Double.Type(), args...)
	if t.Kind.IsExact() {
		sign = ctx.cast(sign, types.Int.Type(), false)
	}
	return typed(sign.Expr, t), nil
}

func bindWhole(name string) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) == 2 && args[0].Expr != nil {
			return ctx.roundTime(args[0], args[1], name == "ceil")
		}
		if len(args) != 1 || args[0].Expr == nil || !numberType(args[0]).Kind.IsNumber() {
			return Value{}, errUsage
		}
		t := numberType(args[0])
		t.Scale = 0
		return builtin(name, t, args[0])
	}
}

var roundKernel, truncateKernel = defineRounding("round_to", false), defineRounding("truncate_to", true)

func bindRounding(f eval.Extension) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) == 1 {
			args = append(args, intOf(0))
		}
		if ctx.params(args, 2, types.Null, types.BigInt) != nil || !numberType(args[0]).Kind.IsNumber() {
			return Value{}, errUsage
		}
		t := numberType(args[0])
		x := ctx.cast(args[0], t, false)
		digits, constant := args[1].integer()
		switch {
		case t.Kind.IsFloat():
			return extend(f, t, x, args[1]), nil
		case constant && digits >= int64(t.Scale):
			return x, nil
		case t.Kind.IsInteger():
			wide := types.DecimalOf(asDecimal(t).Precision+1, 0)
			return ctx.cast(extend(f, wide, typed(x.Expr, wide), args[1]), t, false), nil
		case constant:
			scale := int(max(digits, 0))
			t = types.DecimalOf(min(1+t.Precision-t.Scale+scale, vector.MaxPrecision), scale)
			if f == roundKernel && t.Precision < vector.MaxPrecision {
				return builtin("round", t, x, args[1])
			}
		}
		return extend(f, t, x, args[1]), nil
	}
}

func defineRounding(name string, truncate bool) eval.Extension {
	return eval.Define(name, eval.MayBeNull, func(call *scalar.Expr) eval.Kernel {
		switch call.Type.Kind {
		case vector.Float32:
			return eval.Binary(func(x float32, digits int64) (float32, error) { return roundFloat(x, 32, digits, truncate), nil })
		case vector.Float64:
			return eval.Binary(func(x float64, digits int64) (float64, error) { return roundFloat(x, 64, digits, truncate), nil })
		}
		from, to := int(call.Args[0].Type.Scale), int(call.Type.Scale)
		return eval.Binary(func(x vector.Int128, digits int64) (vector.Int128, error) {
			kept := int(min(max(digits, int64(from-vector.MaxPrecision)), int64(from)))
			if truncate {
				x, _ = convert.QuoRem(x, convert.Pow10(from-kept), 0)
			} else {
				x, _ = convert.Rescale(x, kept-from)
			}
			x, ok := convert.Rescale(x, to-kept)
			if !ok || !convert.Fits(x, int(call.Type.Precision)) {
				return x, convert.ErrRange
			}
			return x, nil
		}).Wide().Tolerant()
	})
}

// roundFloat works on the shortest text of x, as Flink does.
func roundFloat[T float32 | float64](x T, size int, digits int64, truncate bool) T {
	kept := int(min(max(digits, -400), 400))
	rounded := convert.RoundFloat(float64(x), size, kept)
	if truncate && math.Abs(float64(T(rounded))) > math.Abs(float64(x)) {
		rounded = convert.RoundFloat(rounded-math.Copysign(math.Pow10(-kept), rounded), 64, kept)
	}
	return T(rounded)
}
