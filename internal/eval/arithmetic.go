package eval

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

const wrapping = "wrapping"

func init() {
	for name, usage := range map[string]string{
		"+": "two numbers, or a duration and a date, time, timestamp or duration",
		"-": "two numbers, two dates or timestamps, or a duration after a date, time, timestamp or duration",
		"*": "two numbers, or a duration and an integer",
		"/": "two numbers, or a duration and then an integer",
		"%": "two numbers",
	} {
		f := function{usage: usage, bind: bindArithmetic, kernel: arithmeticKernel, canFail: arithmeticCanFail}
		register(name, f)
		register(wrapping+name, f)
	}
}

func operatorOf(e *scalar.Expr) byte { return e.Name[len(e.Name)-1] }

func wraps(e *scalar.Expr) bool { return len(e.Name) > 1 && isInteger(e.Type.Kind) }

// overflowsToNull reports a wrapping operator whose decimal result may not fit.
func overflowsToNull(e *scalar.Expr) bool {
	return len(e.Name) > 1 && e.Type.Kind == vector.Decimal && e.Type.Precision == vector.MaxPrecision
}

func bindArithmetic(e *scalar.Expr) error {
	if len(e.Args) != 2 {
		return errUsage
	}
	common, ok := adaptAll(e.Args, adaptToCompute)
	switch {
	case ok && common.Kind == vector.Null:
		common = int32Type
	case !ok || !isNumber(common.Kind):
		return bindTemporalArithmetic(e)
	case common.Kind == vector.Decimal:
		bindDecimalArithmetic(e, common)
		e.Nullable = e.Nullable || overflowsToNull(e)
		return nil
	}
	e.Type = common
	castAll(e.Args, common)
	return nil
}

func arithmeticCanFail(e *scalar.Expr) bool {
	op, divisor := operatorOf(e), e.Args[1]
	n := divisor.Value.Int
	safeDivisor := isLiteral(divisor) && n != vector.Widen(0) && n != vector.Widen(-1)
	switch {
	case e.Type.Kind.IsFloat():
		return false
	case wraps(e) || overflowsToNull(e):
		return (op == '/' || op == '%') && !safeDivisor
	case e.Type.Kind == vector.Decimal && e.Type.Precision == vector.MaxPrecision:
		return true
	case op == '/' || op == '%':
		return !safeDivisor
	}
	return e.Type.Kind != vector.Decimal
}

var numberArithmetic = byKind[func(op byte, wrap bool) kernel]{
	integerArithmetic[int8], integerArithmetic[int16], integerArithmetic[int32], integerArithmetic[int64],
	integerArithmetic[uint8], integerArithmetic[uint16], integerArithmetic[uint32], integerArithmetic[uint64],
	floatArithmetic[float32], floatArithmetic[float64],
}

func arithmeticKernel(e *scalar.Expr) kernel {
	switch kind := e.Args[0].Type.Kind; {
	case kind == vector.Decimal:
		return decimalArithmetic(e)
	case isDated(kind) || kind == vector.Time:
		return temporalArithmetic(e)
	}
	return numberArithmetic.of(e.Type)(operatorOf(e), wraps(e))
}

func integerArithmetic[T convert.Integer](op byte, wrap bool) kernel {
	apply, sweep := add[T], sweepAdd[T]
	switch op {
	case '-':
		apply, sweep = subtract[T], sweepSubtract[T]
	case '*':
		apply, sweep = multiply[T], sweepMultiply[T]
	case '/':
		if wrap {
			return binary(wrappingDivide[T])
		}
		return binary(divide[T])
	case '%':
		return binary(remainder[T])
	}
	if wrap {
		return sweeping(binary(func(a, b T) (T, error) {
			result, _ := apply(a, b)
			return result, nil
		}), func(out, a, b []T) bool { return sweep(out, a, b) || wrap })
	}
	return sweeping(binary(apply), sweep)
}

func isSigned[T convert.Integer]() bool { return ^T(0) < 0 }

func bitsOf[T convert.Integer]() int { return 8 * int(unsafe.Sizeof(T(0))) }

func add[T convert.Integer](a, b T) (T, error) { return checked(a+b, a+b < a == (b < 0)) }

func subtract[T convert.Integer](a, b T) (T, error) { return checked(a-b, a-b > a == (b < 0)) }

func multiply[T convert.Integer](a, b T) (T, error) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if isSigned[T]() {
		hi -= uint64(int64(a)>>63&int64(b) + int64(b)>>63&int64(a) + int64(lo)>>63)
	}
	return checked(T(lo), hi == 0 && uint64(T(lo)) == lo)
}

func divide[T convert.Integer](a, b T) (T, error) {
	if b == 0 {
		return 0, errZeroDivision
	}
	quotient := a / b
	return checked(quotient, a&b&quotient >= 0)
}

func wrappingDivide[T convert.Integer](a, b T) (T, error) {
	if b == 0 {
		return 0, errZeroDivision
	}
	return a / b, nil
}

func remainder[T convert.Integer](a, b T) (T, error) {
	if b == 0 {
		return 0, errZeroDivision
	}
	return a % b, nil
}

// topBitClear reads the overflow that a sweep gathers in the top bit.
func topBitClear[T convert.Integer](x T) bool { return x>>(bitsOf[T]()-1) == 0 }

func sweepAdd[T convert.Integer](out, a, b []T) bool {
	var overflow T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		x, y := a[i], b[i]
		sum := x + y
		out[i] = sum
		if isSigned[T]() {
			overflow |= (x ^ sum) & (y ^ sum)
		} else {
			overflow |= x | y
		}
	}
	return topBitClear(overflow)
}

func sweepSubtract[T convert.Integer](out, a, b []T) bool {
	var overflow T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		x, y := a[i], b[i]
		difference := x - y
		out[i] = difference
		if isSigned[T]() {
			overflow |= (x ^ y) & (x ^ difference)
		} else {
			overflow |= y | difference
		}
	}
	return topBitClear(overflow)
}

// sweepMultiply vouches for the products by the bit lengths of the largest operands.
func sweepMultiply[T convert.Integer](out, a, b []T) bool {
	var left, right T
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		x, y := a[i], b[i]
		out[i] = x * y
		left |= x
		right |= y
	}
	return bitLength(a, left)+bitLength(b, right) <= bitsOf[T]()-2
}

// bitLength returns the bits that the largest magnitude takes, given the OR of the values.
func bitLength[T convert.Integer](values []T, or T) int {
	if or < 0 {
		or = 0
		for _, x := range values {
			or |= x ^ T(int64(x)>>63)
		}
	}
	return bits.Len64(uint64(or))
}

func floatArithmetic[T float32 | float64](op byte, _ bool) kernel {
	switch op {
	case '+':
		return sweeping(binary(func(a, b T) (T, error) { return a + b, nil }), func(out, a, b []T) bool {
			a, b = a[:len(out)], b[:len(out)]
			for i := range out {
				out[i] = a[i] + b[i]
			}
			return true
		})
	case '-':
		return sweeping(binary(func(a, b T) (T, error) { return a - b, nil }), func(out, a, b []T) bool {
			a, b = a[:len(out)], b[:len(out)]
			for i := range out {
				out[i] = a[i] - b[i]
			}
			return true
		})
	case '*':
		return sweeping(binary(func(a, b T) (T, error) { return a * b, nil }), func(out, a, b []T) bool {
			a, b = a[:len(out)], b[:len(out)]
			for i := range out {
				out[i] = a[i] * b[i]
			}
			return true
		})
	case '/':
		return binary(func(a, b T) (T, error) { return a / b, nil })
	}
	return binary(func(a, b T) (T, error) { return T(math.Mod(float64(a), float64(b))), nil })
}
