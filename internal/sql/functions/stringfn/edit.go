package stringfn

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/text"
	"github.com/millrace/millrace/vector"
)

// Functions that write a new string, with the arguments of the SQL function.
var (
	Upper   = casing("to_upper", text.AppendUpper, cases.Upper)
	Lower   = casing("to_lower", text.AppendLower, cases.Lower)
	InitCap = writing("initcap", 0, initCap)
	Reverse = writing("reverse", 0, reverse)
	Overlay = writing("overlay", 0, overlay)
	Chr     = writing("chr", 0, func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		if code := eval.At[int64](f, 0, row); code >= 0 {
			dst = utf8.AppendRune(dst, rune(code&0xFF))
		}
		return dst, nil
	})
	Repeat    = eval.Define("repeat", eval.MayFail, func(*scalar.Expr) eval.Kernel { return growing(repeat) })
	Replace   = eval.Define("replace", eval.MayFail, func(*scalar.Expr) eval.Kernel { return growing(replace) })
	LeftPad   = padding("lpad", true)
	RightPad  = padding("rpad", false)
	Translate = eval.Define("translate", 0, translateKernel)
	ConcatWS  = eval.Define("concat_ws", 0, func(*scalar.Expr) eval.Kernel { return eval.ToText(concatWS).SeeingNulls() })
	Elt       = eval.Define("elt", eval.MayBeNull, func(*scalar.Expr) eval.Kernel { return eval.ToText(elt).SeeingNulls() })
)

// ASCII gives the first byte of a string as a signed number, or 0.
var ASCII = stateless("ascii", 0, eval.Total(func(view vector.View) int32 { return int32(int8(view[0] >> 32)) }))

// casing maps other text than ASCII by Unicode's full rules, as Java does, so that ß becomes SS.
func casing(name string, appendASCII func(dst, s []byte) []byte, full func(language.Tag, ...cases.Option) cases.Caser) eval.Extension {
	return eval.Define(name, 0, func(*scalar.Expr) eval.Kernel {
		var caser transform.Transformer = full(language.Und)
		return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
			s := f.Text(0, row)
			if simd.IsASCII(s) {
				return appendASCII(dst, s), nil
			}
			dst, _, err := transform.Append(caser, dst, s)
			return dst, err
		})
	})
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func initCap(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	inWord := false
	for _, c := range f.Text(0, row) {
		if isLetter(c) {
			if c &^= 0x20; inWord {
				c |= 0x20
			}
		}
		dst, inWord = append(dst, c), isLetter(c) || isDigit(c)
	}
	return dst, nil
}

func reverse(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	s := f.Text(0, row)
	if simd.IsASCII(s) {
		dst = append(dst, s...)
		slices.Reverse(dst)
		return dst, nil
	}
	for len(s) > 0 {
		last := skipBack(s, 1)
		dst, s = append(dst, s[last:]...), s[:last]
	}
	return dst, nil
}

// overlay drops the rest of the string if the length is not positive, as Flink does.
func overlay(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	s, replacement, position := f.Text(0, row), f.Text(1, row), integer(f, 2, row)
	length, size := units(replacement), units(s)
	if len(f.Args()) > 3 {
		length = integer(f, 3, row)
	}
	if position <= 0 || position > size {
		return append(dst, s...), nil
	}
	dst = append(appendUnits(dst, s, 0, position-1), replacement...)
	if length > 0 {
		dst = appendUnits(dst, s, position-1+length, size)
	}
	return dst, nil
}

func repeat(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	return appendRepeated(dst, f.Text(0, row), integer(f, 1, row))
}

func appendRepeated(dst, s []byte, n int) ([]byte, error) {
	if n <= 0 || len(s) == 0 {
		return dst, nil
	}
	if n > max(maxValue/len(s), 1) {
		return nil, errLongValue
	}
	start, size := len(dst), n*len(s)
	for dst = append(dst, s...); len(dst)-start < size; {
		made := dst[start:]
		dst = append(dst, made[:min(len(made), size-len(made))]...)
	}
	return dst, nil
}

func padding(name string, left bool) eval.Extension {
	pad := func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		s, length, filler := f.Text(0, row), integer(f, 1, row), f.Text(2, row)
		if length < 0 || len(filler) == 0 {
			return null(f, row)
		}
		missing, width := length-units(s), units(filler)
		if missing <= 0 {
			return appendUnits(dst, s, 0, length), nil
		}
		if !left {
			dst, s = append(dst, s...), nil
		}
		dst, err := appendRepeated(dst, filler, missing/width)
		return append(appendUnits(dst, filler, 0, missing%width), s...), err
	}
	return eval.Define(name, eval.MayFail|eval.MayBeNull, func(*scalar.Expr) eval.Kernel { return growing(pad) })
}

// replace finds the empty string around every character.
func replace(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	s, old, with := f.Text(0, row), f.Text(1, row), f.Text(2, row)
	for rest := s; !tooLong(dst, s); {
		before, after, found := bytes.Cut(rest, old)
		if dst = append(dst, before...); !found {
			return dst, nil
		}
		if dst, rest = append(dst, with...), after; len(old) == 0 {
			size := skip(rest, 1)
			if size == 0 {
				return dst, nil
			}
			dst, rest = append(dst, rest[:size]...), rest[size:]
		}
	}
	return nil, errLongValue
}

// translation maps characters to others, or to -1 to remove them.
type translation struct {
	from, to string
	ascii    [utf8.RuneSelf]rune
	others   map[rune]rune
}

func (t *translation) set(from, to []byte) {
	t.from, t.to, t.others = string(from), string(to), map[rune]rune{}
	for i := range t.ascii {
		t.ascii[i] = rune(i)
	}
	targets := []rune(t.to)
	// Of characters that repeat, the first counts.
	for i, r := range slices.Backward([]rune(t.from)) {
		target := rune(-1)
		if i < len(targets) {
			target = targets[i]
		}
		if r < utf8.RuneSelf {
			t.ascii[r] = target
		} else {
			t.others[r] = target
		}
	}
}

func translateKernel(*scalar.Expr) eval.Kernel {
	var t translation
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		if from, to := f.Text(1, row), f.Text(2, row); t.others == nil || t.from != string(from) || t.to != string(to) {
			t.set(from, to)
		}
		for r := range text.Runes(f.Text(0, row)) {
			if r < utf8.RuneSelf {
				r = t.ascii[r]
			} else if target, found := t.others[r]; found {
				r = target
			}
			if r >= 0 {
				dst = utf8.AppendRune(dst, r)
			}
		}
		return dst, nil
	})
}

func concatWS(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	args, i := f.Args(), int(row)
	if args[0].IsNull(i) {
		return null(f, row)
	}
	var separator []byte
	for _, v := range args[1:] {
		if !v.IsNull(i) {
			dst, separator = append(append(dst, separator...), v.Bytes(i)...), args[0].Bytes(i)
		}
	}
	return dst, nil
}

func elt(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	args, i := f.Args(), int(row)
	if args[0].IsNull(i) {
		return null(f, row)
	}
	v, at := args[0].Resolve(i)
	n := vector.Values[int64](v)[at]
	if n < 1 || n >= int64(len(args)) || args[n].IsNull(i) {
		return null(f, row)
	}
	return append(dst, args[n].Bytes(i)...), nil
}
