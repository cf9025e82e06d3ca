package infer

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/millrace/millrace/internal/convert"
)

// ErrAmbiguousNumber is the error for a number such as 1.234 when the decimal mark is unknown.
var ErrAmbiguousNumber = errors.New("the separator could mark decimals or thousands")

// ErrGrouped is the error for separators of thousands where none were expected.
var ErrGrouped = errors.New("it has separators of thousands, which earlier values have not")

// number is what the text of a number shows under one decimal mark.
type number struct {
	whole, scale int // digits before and after the mark
	fraction     bool
	exponent     bool
	padded       bool // a leading zero or plus sign, which a number would lose
	firstGroup   int  // digits before a separator of thousands; 0 if there is none
	spaced       bool // the separator is a plain space
}

var groupSeparators = [][]byte{{'\''}, {' '}, []byte("\u00a0"), []byte("\u202f"), []byte("\u2009"), []byte("\u2019")}

func countDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// readNumber appends the plain form of text to dst, and reports whether it is a number.
func readNumber(dst, text []byte, mark byte) (plain []byte, n number, ok bool) {
	for _, sign := range []string{"-", "\u2212", "+"} {
		if len(text) > len(sign) && string(text[:len(sign)]) == sign {
			if text, n.padded = text[len(sign):], sign == "+"; !n.padded {
				dst = append(dst, '-')
			}
			break
		}
	}
	n.whole = countDigits(text)
	zero := n.whole > 0 && text[0] == '0'
	n.padded = n.padded || zero && n.whole > 1
	dst, text = append(dst, text[:n.whole]...), text[n.whole:]
	if size := separatorSize(text, mark); size > 0 && 1 <= n.whole && n.whole <= 3 && !zero {
		separator := text[:size]
		n.firstGroup, n.spaced = n.whole, separator[0] == ' '
		for bytes.HasPrefix(text, separator) && countDigits(text[size:]) == 3 {
			dst, text = append(dst, text[size:size+3]...), text[size+3:]
			n.whole += 3
		}
	}
	if n.fraction = len(text) > 0 && text[0] == mark; n.fraction {
		n.scale = countDigits(text[1:])
		dst, text = append(append(dst, '.'), text[1:1+n.scale]...), text[1+n.scale:]
	}
	if n.exponent = len(text) > 1 && text[0]|0x20 == 'e'; n.exponent {
		if _, err := convert.ParseInt[int16](text[1:]); err == nil {
			dst, text = append(dst, text...), nil
		}
	}
	return dst, n, len(text) == 0 && n.whole+n.scale > 0 && (mark == '.' || !n.fraction || n.whole > 0 && n.scale > 0)
}

func separatorSize(text []byte, mark byte) int {
	if len(text) == 0 || text[0] == mark {
		return 0
	}
	if text[0] == '.' || text[0] == ',' {
		return 1
	}
	for _, separator := range groupSeparators {
		if bytes.HasPrefix(text, separator) {
			return len(separator)
		}
	}
	return 0
}

// number reads text with the spelling's mark or, if that is unknown, the only one that fits.
func (s Spelling) number(dst, text []byte) (plain []byte, n number, err error) {
	mark := s.Mark
	if mark == 0 {
		_, byPoint, point := readNumber(dst, text, '.')
		_, byComma, comma := readNumber(dst, text, ',')
		if point && comma && byPoint != byComma {
			return dst, n, ErrAmbiguousNumber
		}
		if mark = '.'; comma {
			mark = ','
		}
	}
	plain, n, ok := readNumber(dst, text, mark)
	switch {
	case !ok:
		err = convert.ErrSyntax
	case n.firstGroup > 0 && !s.Grouped:
		err = ErrGrouped
	}
	return plain, n, err
}

// FitsFloat reports whether the float64 nearest to a plain number shows the same digits.
func FitsFloat(plain []byte) bool {
	const alwaysKept, mostShown = 15, 17
	mantissa := plain
	if i := bytes.IndexAny(plain, "eE"); i >= 0 {
		mantissa = plain[:i]
	} else if len(plain) <= alwaysKept {
		return true
	}
	f, err := convert.ParseFloat64(plain)
	var given, shown, text [32]byte
	digits := significant(given[:0], mantissa)
	if err != nil || len(digits) == 0 || len(digits) > mostShown {
		return err == nil && len(digits) == 0
	}
	// Programs print either the shortest digits or a fixed number of them.
	for _, precision := range [...]int{-1, len(digits) - 1} {
		mantissa, _, _ = bytes.Cut(strconv.AppendFloat(text[:0], f, 'e', precision, 64), []byte{'e'})
		if bytes.Equal(digits, significant(shown[:0], mantissa)) {
			return true
		}
	}
	return false
}

// significant appends the digits between the first and the last that are not zero.
func significant(dst, mantissa []byte) []byte {
	for _, c := range mantissa {
		if c-'1' <= 8 || c == '0' && len(dst) > 0 {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

// isFloatWord reports NaN and the infinities.
func isFloatWord(text []byte) bool {
	word := bytes.TrimLeft(text, "+-")
	return len(text)-len(word) <= 1 && isAnyOf(word, "nan", "inf", "infinity")
}

func isAnyOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}
