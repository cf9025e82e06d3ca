package convert

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/millrace/millrace/vector"
)

// ParseDecimal parses a number with an optional exponent as the unscaled value
// of DECIMAL(precision, scale), rounding half up. Up to a precision of 18, the
// value is int64(result.Lo).
func ParseDecimal(text []byte, precision, scale int) (vector.Int128, error) {
	text, negative := cutSign(text)
	n, have, ok := plainDecimal(text)
	value := vector.Int128{Lo: n}
	switch {
	case !ok:
		var err error
		if value, err = parseLongDecimal(text, scale); err != nil {
			return vector.Int128{}, err
		}
		ok = true
	case have != scale:
		value, ok = Rescale(value, scale-have)
	}
	if !ok || !Fits(value, precision) {
		return vector.Int128{}, ErrRange
	}
	if negative {
		value = value.Neg()
	}
	return value, nil
}

func parseLongDecimal(text []byte, scale int) (value vector.Int128, err error) {
	exponent := 0
	if e := max(bytes.IndexByte(text, 'e'), bytes.IndexByte(text, 'E')); e >= 0 {
		power, err := ParseInt[int32](text[e+1:])
		if err != nil {
			return value, err
		}
		text, exponent = text[:e], int(power)
	}
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	if len(whole)+len(fraction) == 0 {
		return value, ErrSyntax
	}
	// place is the power of ten of each digit in the unscaled value.
	place := len(whole) + exponent + scale
	for _, part := range [...][]byte{whole, fraction} {
		for _, c := range part {
			place--
			switch digit := int64(c - '0'); {
			case digit > 9:
				return value, ErrSyntax
			case digit == 0:
			case place >= vector.MaxPrecision:
				err = ErrRange
			case place >= 0:
				term, _ := Mul(Pow10(place), vector.Widen(digit))
				value = value.Add(term)
			case place == -1 && digit >= 5:
				value = value.Add(vector.Widen(1))
			}
		}
	}
	return value, err
}

// AppendDecimal appends an unscaled value with scale digits after the point.
func AppendDecimal(dst []byte, value vector.Int128, scale int) []byte {
	const lowDigits = 19
	var buffer [40]byte
	digits := buffer[:0]
	if value.Hi < 0 {
		dst = append(dst, '-')
	}
	if m := magnitude(value); m[1] == 0 {
		digits = strconv.AppendUint(digits, m[0], 10)
	} else {
		high, low := bits.Div64(m[1], m[0], 1e19)
		digits = appendPadded(strconv.AppendUint(digits, high, 10), low, lowDigits)
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(appendPadded(append(dst, "0."...), 0, -whole), digits...)
}

// appendPadded appends the last width digits of n.
func appendPadded(dst []byte, n uint64, width int) []byte {
	const zeros = "00000000000000000000000000000000000000"
	dst = append(dst, zeros[:width]...)
	for i := len(dst) - 1; n != 0 && i >= len(dst)-width; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

// DecimalToFloat returns the float nearest to a decimal.
func DecimalToFloat(value vector.Int128, scale int) float64 {
	if n := int64(value.Lo); value.IsInt64() && -1<<53 <= n && n <= 1<<53 && scale <= 22 {
		return float64(n) / math.Pow10(scale)
	}
	var buffer [48]byte
	f, _ := parseFloat(AppendDecimal(buffer[:0], value, scale), 64)
	return f
}

// FloatToDecimal rounds the shortest text of a float of 32 or 64 bits, as Flink
// does, so that 1.005 becomes 1.01. It reports whether the result fits.
func FloatToDecimal(f float64, size, precision, scale int) (vector.Int128, bool) {
	var buffer [32]byte
	value, err := ParseDecimal(strconv.AppendFloat(buffer[:0], f, 'e', -1, size), precision, scale)
	return value, err == nil
}

// RoundFloat rounds the shortest text of a float of 32 or 64 bits half up, to that many digits after the point.
func RoundFloat(f float64, size, digits int) float64 {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return f
	}
	if size == 64 && 0 <= digits && digits < len(powers64) {
		// Only near a half can the error of the product change the result.
		factor := float64(powers64[digits])
		scaled := float64(f * factor)
		if whole := math.Round(scaled); math.Abs(scaled) < 1<<40 && math.Abs(scaled-whole) < 0.499 {
			return whole / factor
		}
	}
	var buffer [64]byte
	n, err := ParseDecimal(strconv.AppendFloat(buffer[:0], f, 'e', -1, size), vector.MaxPrecision, digits)
	if err != nil {
		return f // it has no digits that far down
	}
	f, _ = parseFloat(strconv.AppendInt(append(AppendDecimal(buffer[:0], n, 0), 'e'), int64(-digits), 10), size)
	return f
}
