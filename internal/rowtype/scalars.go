package rowtype

import (
	"math"
	"math/bits"
	"time"

	"github.com/millrace/millrace/vector"
)

const secondsPerDay = 24 * 60 * 60

var powersOfTen = func() (powers [vector.MaxPrecision + 1]vector.Int128) {
	powers[0].Lo = 1
	for i := 1; i < len(powers); i++ {
		carry, lo := bits.Mul64(powers[i-1].Lo, 10)
		powers[i] = vector.Int128{Lo: lo, Hi: powers[i-1].Hi*10 + int64(carry)}
	}
	return powers
}()

// rescale returns the unscaled value of d in the decimal type t, rounded half away from zero.
func rescale(d vector.Dec, t vector.Type) (n vector.Int128, fits bool) {
	const maxStep = 19 // the largest power of ten in a uint64
	if n = d.Unscaled; n.Hi < 0 {
		n = n.Neg()
	}
	hi, lo := uint64(n.Hi), n.Lo
	shift := int(t.Scale) - max(d.Scale, math.MinInt32)
	for shift > 0 && hi|lo != 0 {
		step := min(shift, maxStep)
		var carry uint64
		over, upper := bits.Mul64(hi, powersOfTen[step].Lo)
		carry, lo = bits.Mul64(lo, powersOfTen[step].Lo)
		if hi, carry = bits.Add64(upper, carry, 0); over|carry != 0 {
			return n, false
		}
		shift -= step
	}
	var roundUp int64
	for shift < 0 && hi|lo != 0 {
		step := min(-shift, maxStep)
		divisor := powersOfTen[step].Lo
		var rest uint64
		lo, rest = bits.Div64(hi%divisor, lo, divisor)
		hi /= divisor
		if shift += step; shift == 0 && rest >= divisor/2 {
			roundUp = 1
		}
	}
	n = vector.Int128{Lo: lo, Hi: int64(hi)}.Add(vector.Widen(roundUp))
	fits = n.Hi >= 0 && n.Compare(powersOfTen[t.Precision]) < 0
	if d.Unscaled.Hi < 0 {
		n = n.Neg()
	}
	return n, fits
}

// storeTime returns what a column of type t stores for a time, cut to its precision.
func storeTime(at *time.Time, t *vector.Type) (n int64, fits bool) {
	seconds, nanos := at.Unix(), uint32(at.Nanosecond())
	if t.Kind != vector.Instant {
		_, offset := at.Zone()
		seconds += int64(offset)
	}
	if t.Kind == vector.Date || t.Kind == vector.Time {
		days, rest := floorDivide(seconds, secondsPerDay)
		if t.Kind == vector.Date {
			return days, days == int64(int32(days))
		}
		return rest*1e9 + int64(nanos), true
	}
	if t.Precision < 9 {
		nanos -= nanos % uint32(powersOfTen[9-t.Precision].Lo)
	}
	var back int64
	if t.Precision <= 6 {
		n = seconds*1e6 + int64(nanos/1e3)
		back, _ = floorDivide(n, 1e6)
	} else {
		n = seconds*1e9 + int64(nanos)
		back, _ = floorDivide(n, 1e9)
	}
	return n, back == seconds
}

// loadTime is the reverse of storeTime. The result is in UTC, and a time of day is on 1970-01-01.
func loadTime(n int64, t *vector.Type) time.Time {
	switch {
	case t.Kind == vector.Date:
		return time.Unix(n*secondsPerDay, 0).UTC()
	case t.Kind != vector.Time && t.Precision <= 6:
		return time.UnixMicro(n).UTC()
	}
	return time.Unix(0, n).UTC()
}

func floorDivide(n, divisor int64) (quotient, rest int64) {
	quotient, rest = n/divisor, n%divisor
	if rest < 0 {
		return quotient - 1, rest + divisor
	}
	return quotient, rest
}
