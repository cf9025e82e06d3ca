// Package convert parses and formats values, and does the arithmetic of wide
// decimals, for casts and file formats. Nothing here allocates for good input.
//
// Parsers take the whole text: they trim no spaces, and fail with [ErrSyntax] or [ErrRange].
package convert

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

// The errors of parsers. The caller adds the text, the type and the place.
var (
	ErrSyntax = errors.New("invalid syntax")
	ErrRange  = errors.New("out of range")
)

// Integer is an integer of fixed width.
type Integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// ParseInt parses an optional sign and decimal digits as a signed or unsigned integer.
func ParseInt[T Integer](text []byte) (T, error) {
	const safeDigits = 19
	text, negative := cutSign(text)
	if len(text) == 0 {
		return 0, ErrSyntax
	}
	var n, overflow uint64
	head := min(len(text), safeDigits)
	for _, c := range text[:head] {
		if c -= '0'; c > 9 {
			return 0, ErrSyntax
		}
		n = n*10 + uint64(c)
	}
	for _, c := range text[head:] {
		if c -= '0'; c > 9 {
			return 0, ErrSyntax
		}
		hi, lo := bits.Mul64(n, 10)
		sum, carry := bits.Add64(lo, uint64(c), 0)
		n, overflow = sum, overflow|hi|carry
	}
	if negative {
		n = -n
	}
	value := T(n)
	if overflow != 0 || uint64(value) != n || (value < 0) != (negative && n != 0) {
		return 0, ErrRange
	}
	return value, nil
}

// plainDecimal reads up to 18 digits with an optional point, which is the form of nearly all numbers in files.
func plainDecimal(text []byte) (n uint64, scale int, ok bool) {
	point := -1
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + uint64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return 0, 0, false
		}
	}
	digits := len(text)
	if point >= 0 {
		digits--
		scale = digits - point
	}
	return n, scale, 0 < digits && digits <= 18
}

// ParseFloat64 parses a decimal number with an optional exponent, NaN, Inf or
// Infinity. A number too large for the type becomes an infinity.
func ParseFloat64(text []byte) (float64, error) {
	digits, negative := cutSign(text)
	// Both operands are exact, so the quotient is correctly rounded.
	if n, scale, ok := plainDecimal(digits); ok && n <= 1<<53 {
		f := float64(int64(n)) / float64(powers64[scale])
		if negative {
			f = -f
		}
		return f, nil
	}
	return parseFloat(text, 64)
}

// ParseFloat32 is ParseFloat64 for the narrower type.
func ParseFloat32(text []byte) (float32, error) {
	digits, negative := cutSign(text)
	if n, scale, ok := plainDecimal(digits); ok && n <= 1<<24 && scale <= 10 {
		f := float32(int64(n)) / float32(powers64[scale])
		if negative {
			f = -f
		}
		return f, nil
	}
	f, err := parseFloat(text, 32)
	return float32(f), err
}

func parseFloat(text []byte, size int) (float64, error) {
	// strconv would take Go's hexadecimal form and digit separators.
	if digits, _ := cutSign(text); len(digits) > 1 && digits[1]|0x20 == 'x' || bytes.IndexByte(text, '_') >= 0 {
		return 0, ErrSyntax
	}
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), size)
	if err != nil && !math.IsInf(f, 0) {
		return 0, ErrSyntax
	}
	return f, nil
}

// ParseBool parses true, t, yes, y and 1, or false, f, no, n and 0, in any letter case.
func ParseBool(text []byte) (bool, error) {
	var lower [5]byte
	if len(text) > len(lower) {
		return false, ErrSyntax
	}
	for i, c := range text {
		if c >= 'A' {
			c |= 0x20
		}
		lower[i] = c
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, ErrSyntax
}

// AppendFloat appends the shortest text that reads back as f, for a size of 32
// or 64 bits, in Flink's form: 20.0, 1.825E7, 2.5E-4, NaN, -Infinity.
func AppendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs == 0 || 1e-3 <= abs && abs < 1e7:
		dst = strconv.AppendFloat(dst, f, 'f', -1, size)
		if f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], f, 'E', -1, size), []byte{'E'})
	dst = append(dst, mantissa...)
	if bytes.IndexByte(mantissa, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	power, _ := ParseInt[int64](exponent)
	return strconv.AppendInt(append(dst, 'E'), power, 10)
}
