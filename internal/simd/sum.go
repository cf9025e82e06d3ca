package simd

import (
	"math"
	"math/bits"
)

// SumInt64 returns the exact sum of values as a 128-bit integer.
func SumInt64(values []int64) (lo uint64, hi int64) {
	for len(values) > 0 {
		n := min(len(values), math.MaxInt32)
		wrapped, tops := sumHalves(values[:n])
		// The low halves add up to less than 2^64, so they carried into the
		// high word exactly when the wrapped sum is below the tops' share.
		hi += tops>>32 + int64(bit(wrapped < uint64(tops)<<32))
		var carry uint64
		lo, carry = bits.Add64(lo, wrapped, 0)
		hi += int64(carry)
		values = values[n:]
	}
	return lo, hi
}

// sumHalves returns the sum modulo 2^64 and the sum of the signed top halves.
func sumHalves(values []int64) (wrapped uint64, tops int64) {
	if n := len(values) &^ 7; n > 0 && AVX2() {
		wrapped, tops = sumInt64AVX2(values[:n])
		tops -= int64(n) << 31 // AVX2 has no signed shift, so each top is biased
		values = values[n:]
	}
	for _, v := range values {
		wrapped += uint64(v)
		tops += v >> 32
	}
	return wrapped, tops
}

// SumFloat64 returns the sum of values, added in eight interleaved lanes. The
// order is the same on every platform, and so is the rounding.
func SumFloat64(values []float64) float64 {
	var s [8]float64
	n := len(values) &^ 7
	if AVX2() {
		sumFloat64AVX2(&s, values[:n])
	} else {
		var a, b, c, d, e, f, g, h float64
		for v := values; len(v) >= 8; v = v[8:] {
			a, b, c, d = a+v[0], b+v[1], c+v[2], d+v[3]
			e, f, g, h = e+v[4], f+v[5], g+v[6], h+v[7]
		}
		s = [8]float64{a, b, c, d, e, f, g, h}
	}
	sum := ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
	for _, v := range values[n:] {
		sum += v
	}
	return sum
}
