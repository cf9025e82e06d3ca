package convert

import (
	"math/bits"

	"github.com/millrace/millrace/vector"
)

var powers, powers64 = func() (wide [vector.MaxPrecision + 1]vector.Int128, narrow [19]int64) {
	power := uint256{1}
	for i := range wide {
		wide[i], _ = power.signed(false)
		if i < len(narrow) {
			narrow[i] = int64(power[0])
		}
		power, _ = power.times(10)
	}
	return wide, narrow
}()

// Pow10 returns 10 to the power n, for n from 0 to 38.
func Pow10(n int) vector.Int128 { return powers[n] }

// Pow10Int64 returns 10 to the power n, for n from 0 to 18.
func Pow10Int64(n int) int64 { return powers64[n] }

// Abs returns the absolute value, wrapping around.
func Abs(a vector.Int128) vector.Int128 {
	if a.Hi < 0 {
		return a.Neg()
	}
	return a
}

// Fits reports whether a has at most precision digits.
func Fits(a vector.Int128, precision int) bool {
	a = Abs(a)
	limit := powers[precision]
	return uint64(a.Hi) < uint64(limit.Hi) || a.Hi == limit.Hi && a.Lo < limit.Lo
}

// Mul returns a×b, and whether that fits in 128 bits.
func Mul(a, b vector.Int128) (vector.Int128, bool) {
	if !a.IsInt64() || !b.IsInt64() {
		return MulRescale(a, b, 0)
	}
	hi, lo := bits.Mul64(a.Lo, b.Lo)
	return vector.Int128{Lo: lo, Hi: int64(hi - uint64(a.Hi)&b.Lo - uint64(b.Hi)&a.Lo)}, true
}

// Rescale returns a×10^digits, rounded half up if digits is negative, and whether that fits in 128 bits.
func Rescale(a vector.Int128, digits int) (vector.Int128, bool) {
	if 0 <= digits && digits < len(powers) {
		return Mul(a, powers[digits])
	}
	return magnitude(a).rescale(digits, a.Hi < 0)
}

// MulRescale is Rescale of the exact product a×b.
func MulRescale(a, b vector.Int128, digits int) (vector.Int128, bool) {
	x, y := magnitude(a), magnitude(b)
	low, _ := x.times(y[0])
	high, _ := x.times(y[1])
	return low.plus(uint256{0, high[0], high[1], high[2]}).rescale(digits, a.Hi^b.Hi < 0)
}

// AddRescale is Rescale of the exact sum a×10^aDigits + b×10^bDigits. Both exponents are from 0 to 38.
func AddRescale(a vector.Int128, aDigits int, b vector.Int128, bDigits, digits int) (vector.Int128, bool) {
	x, _ := magnitude(a).scaleUp(aDigits)
	y, _ := magnitude(b).scaleUp(bDigits)
	if a.Hi^b.Hi >= 0 {
		return x.plus(y).rescale(digits, a.Hi < 0)
	}
	if difference, below := x.minus(y); !below {
		return difference.rescale(digits, a.Hi < 0)
	}
	difference, _ := y.minus(x)
	return difference.rescale(digits, b.Hi < 0)
}

// Div returns a×10^digits / b rounded half up, and whether that fits in 128
// bits. digits is not negative, and b is not zero.
func Div(a, b vector.Int128, digits int) (vector.Int128, bool) {
	if x, y := Abs(a), Abs(b); x.Hi|y.Hi == 0 && digits < len(powers64) {
		hi, lo := bits.Mul64(x.Lo, uint64(powers64[digits]))
		if hi < y.Lo {
			quotient, remainder := bits.Div64(hi, lo, y.Lo)
			result := vector.Int128{Lo: quotient}
			if remainder >= y.Lo-remainder {
				result = result.Add(vector.Int128{Lo: 1})
			}
			if a.Hi^b.Hi < 0 {
				result = result.Neg()
			}
			return result, true
		}
	}
	dividend, ok := magnitude(a).scaleUp(digits)
	divisor := magnitude(b)
	quotient, remainder := dividend.divide(divisor)
	if _, below := remainder.plus(remainder).minus(divisor); !below {
		quotient = quotient.plus(uint256{1})
	}
	result, fits := quotient.signed(a.Hi^b.Hi < 0)
	return result, ok && fits
}

// QuoRem returns a×10^digits / b rounded toward zero, and the remainder, which
// has the sign of a. The quotient wraps around. digits is from 0 to 38, and b is not zero.
func QuoRem(a, b vector.Int128, digits int) (quotient, remainder vector.Int128) {
	dividend, _ := magnitude(a).scaleUp(digits)
	q, r := dividend.divide(magnitude(b))
	quotient, _ = q.signed(a.Hi^b.Hi < 0)
	remainder, _ = r.signed(a.Hi < 0)
	return quotient, remainder
}

// uint256 is an exact intermediate result, least significant word first.
type uint256 [4]uint64

func magnitude(a vector.Int128) uint256 {
	a = Abs(a)
	return uint256{a.Lo, uint64(a.Hi)}
}

func (x uint256) signed(negative bool) (vector.Int128, bool) {
	a := vector.Int128{Lo: x[0], Hi: int64(x[1])}
	if negative {
		a = a.Neg()
	}
	return a, x[1]>>63|x[2]|x[3] == 0
}

func (x uint256) plus(y uint256) uint256 {
	var carry uint64
	for i := range x {
		x[i], carry = bits.Add64(x[i], y[i], carry)
	}
	return x
}

func (x uint256) minus(y uint256) (difference uint256, below bool) {
	var borrow uint64
	for i := range x {
		x[i], borrow = bits.Sub64(x[i], y[i], borrow)
	}
	return x, borrow != 0
}

func (x uint256) times(y uint64) (product uint256, ok bool) {
	var carry uint64
	for i := range x {
		hi, lo := bits.Mul64(x[i], y)
		x[i], carry = bits.Add64(lo, carry, 0)
		carry += hi
	}
	return x, carry == 0
}

func (x uint256) scaleUp(digits int) (_ uint256, ok bool) {
	for ok = true; digits > 0 && ok; digits -= 18 {
		x, ok = x.times(uint64(powers64[min(digits, 18)]))
	}
	return x, ok
}

func (x uint256) rescale(digits int, negative bool) (vector.Int128, bool) {
	x, ok := x.scaleUp(digits)
	for drop := -digits; drop > 0 && x != (uint256{}); drop -= 18 {
		divisor := uint64(powers64[min(drop, 18)])
		var remainder uint256
		// Only the last remainder decides, since it holds the leading dropped digit.
		if x, remainder = x.divide(uint256{divisor}); drop <= 18 && remainder[0] >= divisor/2 {
			x = x.plus(uint256{1})
		}
	}
	result, fits := x.signed(negative)
	return result, ok && fits
}

// divide is long division, a word at a time, by a divisor of at most 128 bits.
func (x uint256) divide(y uint256) (quotient, remainder uint256) {
	top := len(x) - 1
	for top > 0 && x[top] == 0 {
		top--
	}
	if y[1] == 0 {
		for i := top; i >= 0; i-- {
			quotient[i], remainder[0] = bits.Div64(remainder[0], x[i], y[0])
		}
		return quotient, remainder
	}
	shift := uint(bits.LeadingZeros64(y[1]))
	lead := y[1]<<shift | y[0]>>(64-shift)
	for i := top; i >= 0; i-- {
		remainder = uint256{x[i], remainder[0], remainder[1]}
		// The guess from the leading words is at most 2 too high.
		guess := ^uint64(0)
		if hi := remainder[2]<<shift | remainder[1]>>(64-shift); hi < lead {
			guess, _ = bits.Div64(hi, remainder[1]<<shift|remainder[0]>>(64-shift), lead)
		}
		for ; ; guess-- {
			product, _ := y.times(guess)
			if rest, below := remainder.minus(product); !below {
				quotient[i], remainder = guess, rest
				break
			}
		}
	}
	return quotient, remainder
}
