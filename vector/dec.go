package vector

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Dec is the Go value of a decimal: Unscaled divided by ten to the power Scale.
type Dec struct {
	Unscaled Int128
	Scale    int
}

// ParseDec reads a number of up to 38 digits, such as "-12.50" or "1.5e3". It keeps trailing zeros.
func ParseDec(text string) (Dec, error) {
	mantissa, exponent, hasExponent := strings.Cut(strings.ToLower(text), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	if !negative {
		mantissa = strings.TrimPrefix(mantissa, "+")
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, scale := whole+fraction, len(fraction)
	valid := digits != "" && strings.Trim(digits, "0123456789") == ""
	if hasExponent {
		power, err := strconv.ParseInt(exponent, 10, 16)
		valid, scale = valid && err == nil, scale-int(power)
	}
	if !valid {
		return Dec{}, fmt.Errorf("%q is not a decimal number such as -12.50", text)
	}
	digits = strings.TrimLeft(digits+strings.Repeat("0", max(-scale, 0)), "0")
	if len(digits) > MaxPrecision || scale > MaxPrecision {
		return Dec{}, fmt.Errorf("%q has more than the %d digits of a decimal", text, MaxPrecision)
	}
	var n Int128
	for _, digit := range digits {
		twice := n.Add(n)
		fourfold := twice.Add(twice)
		n = fourfold.Add(fourfold).Add(twice).Add(Widen(int64(digit - '0')))
	}
	if negative {
		n = n.Neg()
	}
	return Dec{n, max(scale, 0)}, nil
}

// String returns the number with Scale digits after the point.
func (d Dec) String() string {
	if d.Scale < 0 || d.Scale > MaxPrecision {
		return fmt.Sprintf("%se%d", d.Unscaled.Text(0), -d.Scale)
	}
	return d.Unscaled.Text(d.Scale)
}

// Float64 returns the nearest float64.
func (d Dec) Float64() float64 {
	const exactInt, exactPower = 1 << 53, 22
	if n := int64(d.Unscaled.Lo); d.Unscaled.IsInt64() && -exactInt <= n && n <= exactInt && 0 <= d.Scale && d.Scale <= exactPower {
		return float64(n) / math.Pow10(d.Scale)
	}
	f, _ := strconv.ParseFloat(d.String(), 64) // out of range gives an infinity
	return f
}
