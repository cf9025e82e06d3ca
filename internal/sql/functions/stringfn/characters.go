// Package stringfn holds the kernels of SQL's string and hash functions.
// Integer arguments are INT64. Positions count code points from 1, except that
// the pads, OVERLAY and REGEXP_INSTR count UTF-16 units, as they do in Flink.
package stringfn

import (
	"errors"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/text"
)

// The bounds on the text that a function makes of small arguments.
const (
	maxValue = 16 << 20
	maxBatch = 128 << 20
)

var (
	errLongValue = errors.New("the result would be longer than 16 MiB")
	errLongBatch = errors.New("the results for one batch of rows would take more than 128 MiB; set a smaller batch size")
)

// appender appends a row's string to dst.
type appender = func(dst []byte, f *eval.Frame, row int32) ([]byte, error)

// stateless defines a function whose kernel keeps nothing between rows.
func stateless(name string, traits eval.Traits, kernel eval.Kernel) eval.Extension {
	return eval.Define(name, traits, func(*scalar.Expr) eval.Kernel { return kernel })
}

// writing defines a function that writes a string.
func writing(name string, traits eval.Traits, appendRow appender) eval.Extension {
	return eval.Define(name, traits, func(*scalar.Expr) eval.Kernel { return eval.ToText(appendRow) })
}

// growing is eval.ToText for a function whose results may be far longer than its arguments.
func growing(appendRow appender) eval.Kernel {
	total := 0
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		if row == f.Rows()[0] {
			total = 0
		}
		dst, err := appendRow(dst, f, row)
		if total += len(dst); err == nil && total > maxBatch {
			return nil, errLongBatch
		}
		return dst, err
	})
}

// tooLong reports whether a result has outgrown both the bound and the string that it is made from.
func tooLong(result, source []byte) bool { return len(result) > max(maxValue, len(source)) }

// null makes a row NULL, and returns what an appender then does.
func null(f *eval.Frame, row int32) ([]byte, error) {
	f.SetNull(row)
	return nil, nil
}

// noPart is null for a function that bounds a part of a string.
func noPart(f *eval.Frame, row int32) (from, to int) {
	f.SetNull(row)
	return 0, 0
}

// integers makes a kernel of a function that gives a row's INT32.
func integers(compute func(f *eval.Frame, row int32) (int, error)) eval.Kernel {
	return eval.Run(func(f *eval.Frame) error {
		out := eval.Output[int32](f)
		for _, row := range f.Rows() {
			n, err := compute(f, row)
			if err != nil {
				return f.Fail(row, err)
			}
			out[row] = int32(n)
		}
		return nil
	})
}

// integer returns an argument, clamped so that sums of a few cannot overflow.
func integer(f *eval.Frame, arg int, row int32) int {
	const limit = 1 << 40
	return int(min(max(eval.At[int64](f, arg, row), -limit), limit))
}

// count returns the number of characters.
func count(s []byte) (n int) {
	if simd.IsASCII(s) {
		return len(s)
	}
	for range text.Runes(s) {
		n++
	}
	return n
}

// skip returns the length of the first n characters, or of all.
func skip(s []byte, n int) int {
	if n >= len(s) {
		return len(s)
	}
	if n = max(n, 0); simd.IsASCII(s[:n]) {
		return n
	}
	at := 0
	for ; n > 0 && at < len(s); n-- {
		_, size := utf8.DecodeRune(s[at:])
		at += size
	}
	return at
}

// skipBack returns where the last n characters start, or 0.
func skipBack(s []byte, n int) int {
	at := len(s)
	for ; n > 0 && at > 0; n-- {
		if at--; s[at] >= utf8.RuneSelf {
			_, size := utf8.DecodeLastRune(s[:at+1])
			at -= size - 1
		}
	}
	return at
}

// units returns the length in UTF-16.
func units(s []byte) (n int) {
	if simd.IsASCII(s) {
		return len(s)
	}
	for r := range text.Runes(s) {
		n += utf16.RuneLen(r)
	}
	return n
}

// appendUnits appends a range of UTF-16 units, with a question mark for half of a character.
func appendUnits(dst, s []byte, from, to int) []byte {
	if simd.IsASCII(s) {
		return append(dst, s[min(from, len(s)):min(to, len(s))]...)
	}
	for at := 0; len(s) > 0 && at < to; {
		r, size := utf8.DecodeRune(s)
		end := at + utf16.RuneLen(r)
		if from <= at && end <= to {
			dst = append(dst, s[:size]...)
		} else if from < end {
			dst = append(dst, '?')
		}
		s, at = s[size:], end
	}
	return dst
}
