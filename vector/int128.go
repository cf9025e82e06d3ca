package vector

import (
	"cmp"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// Int128 is a two's-complement integer: the unscaled value of a wide decimal.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Widen returns n as an Int128.
func Widen(n int64) Int128 { return Int128{uint64(n), n >> 63} }

// IsInt64 reports whether the value is that of int64(a.Lo).
func (a Int128) IsInt64() bool { return a.Hi == int64(a.Lo)>>63 }

// Add returns a+b, wrapping around.
func (a Int128) Add(b Int128) Int128 {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	return Int128{lo, a.Hi + b.Hi + int64(carry)}
}

// Neg returns -a, wrapping around.
func (a Int128) Neg() Int128 { return Int128{^a.Lo, ^a.Hi}.Add(Int128{Lo: 1}) }

// Compare returns -1, 0 or 1 as a is below, equal to or above b.
func (a Int128) Compare(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}

// Big returns the value as a big.Int.
func (a Int128) Big() *big.Int {
	n := big.NewInt(a.Hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(a.Lo))
}

// Text returns the value as a decimal with scale digits after the point.
func (a Int128) Text(scale int) string {
	digits := strconv.FormatInt(int64(a.Lo), 10)
	if !a.IsInt64() {
		digits = a.Big().String()
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}
