package eval

import (
	"math"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

var numberCasts = byKind[func(to vector.Type, wrap bool) kernel]{
	integerCast[int8], integerCast[int16], integerCast[int32], integerCast[int64],
	integerCast[uint8], integerCast[uint16], integerCast[uint32], integerCast[uint64],
	floatCast[float32], floatCast[float64],
}

func integerCast[A convert.Integer](to vector.Type, wrap bool) kernel {
	if to.Kind != vector.Decimal {
		return numberCast[A](to, wrap)
	}
	k := unary(func(x A) (vector.Int128, error) {
		n, ok := convert.Rescale(vector.Int128{Lo: uint64(x), Hi: -int64(bit(x < 0))}, int(to.Scale))
		return checked(n, ok && convert.Fits(n, int(to.Precision)))
	})
	if k.wide = true; to.Scale <= laneDigits {
		lanes := scaleUp[A](int(to.Scale), to)
		k.lanes = &lanes
	}
	return k
}

func floatCast[A float32 | float64](to vector.Type, _ bool) kernel {
	if to.Kind != vector.Decimal {
		return numberCast[A](to, false)
	}
	size := 64
	if _, narrow := any(A(0)).(float32); narrow {
		size = 32
	}
	k := unary(func(x A) (vector.Int128, error) {
		return checked(convert.FloatToDecimal(float64(x), size, int(to.Precision), int(to.Scale)))
	})
	k.wide = true
	return k
}

func numberCast[A number](to vector.Type, wrap bool) kernel {
	switch to.Kind {
	case vector.Bool:
		return total(func(x A) uint8 { return bit(x != 0) })
	case vector.Float64:
		return plainCast[A, float64]()
	case vector.Float32:
		return unary(func(x A) (float32, error) {
			return checked(float32(x), !math.IsInf(float64(float32(x)), 0) || math.IsInf(float64(x), 0))
		})
	}
	return byKind[func(bool) kernel]{
		toInteger[A, int8], toInteger[A, int16], toInteger[A, int32], toInteger[A, int64],
		toInteger[A, uint8], toInteger[A, uint16], toInteger[A, uint32], toInteger[A, uint64],
	}.of(to)(wrap)
}

// plainCast is Go's conversion.
//
//go:noinline
func plainCast[A, R number]() kernel {
	return kernel{run: func(f *frame) error {
		in, out := vector.Values[A](f.args[0]), output[R](f)
		if f.dense() {
			for i, x := range in[:len(out)] {
				out[i] = R(x)
			}
			return nil
		}
		for _, row := range f.rows {
			out[row] = R(in[row])
		}
		return nil
	}}
}

func toInteger[A number, R convert.Integer](wrap bool) kernel {
	if isFloat[A]() {
		above := math.Ldexp(1, bitsOf[R]()-int(bit(isSigned[R]())))
		least := -above * float64(bit(isSigned[R]()))
		return unary(func(x A) (R, error) {
			whole := math.Trunc(float64(x))
			return checked(R(whole), least <= whole && whole < above)
		})
	}
	if wrap {
		return plainCast[A, R]()
	}
	return kernel{run: func(f *frame) error {
		in, out := vector.Values[A](f.args[0]), output[R](f)
		for _, row := range f.rows {
			x := in[row]
			out[row] = R(x)
			if (A(R(x)) != x || R(x) < 0 != (x < 0)) && f.fail(row, errOverflow) != nil {
				return errOverflow
			}
		}
		return nil
	}}
}

var decimalToInteger = byKind[func(scale int) kernel]{
	truncate[int8], truncate[int16], truncate[int32], truncate[int64], truncate[uint8], truncate[uint16], truncate[uint32], truncate[uint64],
}

func decimalCast(from, to vector.Type) (k kernel) {
	scale := int(from.Scale)
	switch to.Kind {
	case vector.Decimal:
		digits := int(to.Scale) - scale
		k = rescaleKernel(max(-digits, 0), max(digits, 0), halfUp, to)
		if digits == 0 && to.Precision >= from.Precision {
			k.lanes = &relabel
		}
	case vector.Bool:
		k = total(func(x vector.Int128) uint8 { return bit(x != vector.Int128{}) })
	case vector.Float32:
		k = total(func(x vector.Int128) float32 { return float32(convert.DecimalToFloat(x, scale)) })
	case vector.Float64:
		k = total(func(x vector.Int128) float64 { return convert.DecimalToFloat(x, scale) })
		if scale <= laneDigits {
			// Operands that are exact give the nearest quotient.
			divisor := float64(pow10(scale))
			lanes := unary(func(x int64) (float64, error) { return checked(float64(x)/divisor, -1<<53 <= x && x <= 1<<53) })
			k.lanes = &lanes
		}
	default:
		k = decimalToInteger.of(to)(scale)
	}
	k.wide = true
	return k
}

//go:noinline
func truncate[R convert.Integer](scale int) kernel {
	return unary(func(x vector.Int128) (R, error) {
		x, _ = convert.QuoRem(x, convert.Pow10(scale), 0)
		n := R(x.Lo)
		return checked(n, x == vector.Int128{Lo: uint64(n), Hi: -int64(bit(n < 0))})
	})
}
