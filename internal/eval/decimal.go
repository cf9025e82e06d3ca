package eval

import (
	"math"
	"math/bits"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// bindDecimalArithmetic follows Flink's rules for the precision and scale of the result.
func bindDecimalArithmetic(e *scalar.Expr, common vector.Type) {
	const leastScale = 6
	for i, arg := range e.Args {
		if arg.Type.Kind == vector.Null {
			arg = castTo(arg, common)
		}
		e.Args[i] = asDecimal(arg, 0)
	}
	aWhole, aScale := digitsOf(e.Args[0].Type)
	bWhole, bScale := digitsOf(e.Args[1].Type)
	whole, scale := max(aWhole, bWhole)+1, max(aScale, bScale)
	switch operatorOf(e) {
	case '*':
		whole, scale = aWhole+bWhole+1, aScale+bScale
	case '/':
		whole, scale = aWhole+bScale, max(leastScale, aScale+bWhole+bScale+1)
	case '%':
		whole = min(aWhole, bWhole)
		alignDecimals(e.Args)
	default:
		alignDecimals(e.Args)
	}
	if whole+scale > vector.MaxPrecision {
		scale = max(vector.MaxPrecision-whole, min(scale, leastScale))
	}
	e.Type = vector.DecimalOf(min(max(whole+scale, 1), vector.MaxPrecision), scale)
}

func decimalArithmetic(e *scalar.Expr) kernel {
	op, precision, scale := operatorOf(e), int(e.Type.Precision), int(e.Type.Scale)
	aScale, bScale := int(e.Args[0].Type.Scale), int(e.Args[1].Type.Scale)
	exact := max(aScale, bScale)
	inLanes := aScale == scale && bScale == scale
	var apply func(a, b vector.Int128) (vector.Int128, bool)
	switch op {
	case '+', '-':
		apply = func(a, b vector.Int128) (vector.Int128, bool) {
			if op == '-' {
				b = b.Neg()
			}
			if aScale == scale && bScale == scale {
				// A sum that wraps around has over 38 digits either way.
				return a.Add(b), true
			}
			return convert.AddRescale(a, exact-aScale, b, exact-bScale, scale-exact)
		}
	case '*':
		apply = convert.Mul
		if inLanes = scale == aScale+bScale; !inLanes {
			apply = func(a, b vector.Int128) (vector.Int128, bool) { return convert.MulRescale(a, b, scale-aScale-bScale) }
		}
	case '/':
		inLanes = false
		apply = func(a, b vector.Int128) (vector.Int128, bool) { return convert.Div(a, b, scale+bScale-aScale) }
	default:
		apply = func(a, b vector.Int128) (vector.Int128, bool) {
			b, fits := convert.Rescale(b, exact-bScale)
			if !fits {
				return a, true
			}
			_, rest := convert.QuoRem(a, b, exact-aScale)
			return rest, true
		}
	}
	k := binary(func(a, b vector.Int128) (vector.Int128, error) {
		if (op == '/' || op == '%') && b == (vector.Int128{}) {
			return b, errZeroDivision
		}
		result, ok := apply(a, b)
		return checked(result, ok && convert.Fits(result, precision))
	})
	if k.wide, k.tolerant = true, overflowsToNull(e); inLanes {
		lanes := integerArithmetic[int64](op, false)
		k.lanes = &lanes
	}
	return k
}

// laneLimit returns the largest magnitude that a decimal type has in 64-bit lanes.
func laneLimit(t vector.Type) int64 {
	if isWide(t) {
		return math.MaxInt64
	}
	return pow10(int(t.Precision)) - 1
}

// scaleUp makes a kernel that multiplies integers by a power of ten, into 64-bit lanes.
func scaleUp[T convert.Integer](digits int, to vector.Type) kernel {
	factor := pow10(digits)
	limit := laneLimit(to) / factor
	careful := unary(func(x T) (int64, error) {
		n := int64(x)
		return checked(n*factor, -limit <= n && n <= limit && n < 0 == (x < 0))
	})
	return kernel{run: func(f *frame) error {
		if !f.dense() || !isSigned[T]() {
			return careful.run(f)
		}
		out := output[int64](f)
		in := vector.Values[T](f.args[0])[:len(out)]
		var or T
		for i, x := range in {
			out[i] = int64(x) * factor
			or |= x
		}
		if bitLength(in, or) < bits.Len64(uint64(limit)) {
			return nil
		}
		return careful.run(f)
	}}
}

// rounding says which way digits are dropped.
type rounding uint8

const (
	halfUp rounding = iota
	towardZero
	downward
	upward
)

// step returns what to add to a quotient that was rounded toward zero, given the sign of the remainder.
func (r rounding) step(sign int64, atLeastHalf bool) int64 {
	if r == halfUp && atLeastHalf || r == downward && sign < 0 || r == upward && sign > 0 {
		return sign
	}
	return 0
}

// rescaleKernel converts decimals: it drops some digits, and then appends some zeros.
func rescaleKernel(drop, zeros int, mode rounding, to vector.Type) kernel {
	drop = min(drop, vector.MaxPrecision+1)
	k := unary(func(x vector.Int128) (vector.Int128, error) {
		switch {
		case mode == halfUp:
			x, _ = convert.Rescale(x, -drop)
		case drop > 0:
			quotient, rest := convert.QuoRem(x, convert.Pow10(drop), 0)
			x = quotient.Add(vector.Widen(mode.step(int64(rest.Compare(vector.Int128{})), false)))
		}
		x, ok := convert.Rescale(x, zeros)
		return checked(x, ok && convert.Fits(x, int(to.Precision)))
	})
	if k.wide = true; max(drop, zeros) > laneDigits {
		return k
	}
	lanes := scaleUp[int64](zeros, to)
	if drop > 0 {
		divisor, factor := pow10(drop), pow10(zeros)
		limit := laneLimit(to) / factor
		lanes = unary(func(x int64) (int64, error) {
			quotient, rest := x/divisor, x%divisor
			quotient += mode.step(rest>>63|int64(bit(rest > 0)), max(rest, -rest) >= divisor/2)
			return checked(quotient*factor, -limit <= quotient && quotient <= limit)
		})
	}
	k.lanes = &lanes
	return k
}
