package functions

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

var truncateFloat = eval.Define("truncate_float", 0, func(call *scalar.Expr) eval.Kernel {
	if call.Type.Kind == vector.Int32 {
		return eval.Total(func(x float64) int32 { return int32(min(max(saturate(x), math.MinInt32), math.MaxInt32)) })
	}
	return eval.Total(saturate)
})

// saturate is Java's conversion to long.
func saturate(x float64) int64 {
	switch {
	case math.IsNaN(x):
		return 0
	case x >= math.MaxInt64:
		return math.MaxInt64
	}
	return int64(max(x, math.MinInt64))
}

var truncateDecimal = eval.Define("truncate_decimal", 0, func(call *scalar.Expr) eval.Kernel {
	t := call.Args[0].Type
	one := convert.Pow10(int(t.Scale))
	if t.Width() == 8 {
		return eval.Total(func(x int64) int64 { return x / int64(one.Lo) })
	}
	return eval.Total(func(x vector.Int128) uint64 {
		whole, _ := convert.QuoRem(x, one, 0)
		return whole.Lo
	})
})

var narrowFloat = eval.Define("narrow_float", 0, func(*scalar.Expr) eval.Kernel {
	return eval.Total(func(x float64) float32 { return float32(x) })
})

func lastInteger(call *scalar.Expr) int64 { return int64(call.Args[len(call.Args)-1].Value.Int.Lo) }

var clipKernel = eval.Define("clip", 0, func(call *scalar.Expr) eval.Kernel {
	length, binary := int(lastInteger(call)), call.Type.Kind == vector.Bytes
	return eval.ToSlice(func(s []byte, _ *eval.Frame, _ int32) (from, to int) {
		if binary || len(s) <= length {
			return 0, min(len(s), length)
		}
		for range length {
			_, size := utf8.DecodeRune(s[to:])
			to += size
		}
		return 0, to
	}).WithLiterals(1)
})

var padKernel = eval.Define("pad_to_length", eval.MayFail, func(call *scalar.Expr) eval.Kernel {
	const longest = 1 << 20
	length, filler, count := int(lastInteger(call)), byte(' '), utf8.RuneCount
	if call.Type.Kind == vector.Bytes {
		filler, count = 0, func(s []byte) int { return len(s) }
	}
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		if length > longest {
			return nil, fmt.Errorf("CHAR and BINARY are padded to at most %d; use VARCHAR or VARBINARY", longest)
		}
		dst = append(dst, f.Text(0, row)...)
		for range length - count(dst) {
			dst = append(dst, filler)
		}
		return dst, nil
	}).WithLiterals(1)
})

var decodeUTF8 = eval.Define("bytes_to_string", 0, func(*scalar.Expr) eval.Kernel {
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		s := f.Text(0, row)
		if utf8.Valid(s) {
			return s, nil
		}
		for _, r := range string(s) {
			dst = utf8.AppendRune(dst, r)
		}
		return dst, nil
	})
})

var spellInterval = eval.Define("interval_to_string", 0, func(call *scalar.Expr) eval.Kernel {
	inMonths := call.Args[0].Type.Kind == vector.Int32
	return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		var n int64
		if inMonths {
			n = int64(eval.At[int32](f, 0, row))
		} else {
			n = eval.At[int64](f, 0, row)
		}
		if dst = append(dst, "+-"[oneIf(n < 0)]); n < 0 {
			n = -n
		}
		if inMonths {
			return fmt.Appendf(dst, "%d-%02d", n/12, n%12), nil
		}
		return convert.AppendTime(fmt.Appendf(dst, "%d ", n/nanosPerDay), n%nanosPerDay, 3), nil
	})
})

var (
	parseStrictly = eval.Define("cast_string", eval.MayFail, parseKernel)
	parseOrNull   = eval.Define("try_cast_string", eval.MayBeNull, parseKernel)
)

// parseKernel reads text as the call's type.
func parseKernel(call *scalar.Expr) eval.Kernel {
	t := types.FromField(vector.Field{Type: call.Type})
	parse, try := textParser(t), call.Name == "try_cast_string"
	return eval.Run(func(f *eval.Frame) error {
		out := eval.Output[uint8](f)
		for _, row := range f.Rows() {
			switch err := parse(out, int(row), f.Text(0, row)); {
			case err == nil:
			case try:
				f.SetNull(row)
			default:
				return f.Fail(row, fmt.Errorf("not a valid %s (%w); TRY_CAST gives NULL for such values", t.Name(), err))
			}
		}
		return nil
	})
}

func textParser(t types.Type) convert.ParseFunc {
	parse, prepare := convert.Parser(t.Vector()), bytes.TrimSpace
	switch kind := t.Kind; {
	case kind == types.Boolean:
		return parse
	case kind == types.Date:
		return storing(parseDate)
	case kind == types.Time:
		return storing(func(text []byte) (int64, error) { return parseTime(text, t) })
	case kind == types.Timestamp:
		return storing(func(text []byte) (int64, error) { return parseTimestamp(text, t) })
	case kind.IsInteger():
		prepare = wholePart
	case kind.IsFloat():
		prepare = javaFloat
	}
	return func(data []byte, row int, text []byte) error { return parse(data, row, prepare(text)) }
}

func storing[T vector.Element](parse func([]byte) (T, error)) convert.ParseFunc {
	return func(data []byte, row int, text []byte) (err error) {
		vector.Cast[T](data)[row], err = parse(text)
		return err
	}
}

var zeroText = []byte{'0'}

// wholePart drops spaces and the digits after a point.
func wholePart(text []byte) []byte {
	text = bytes.TrimSpace(text)
	point := bytes.IndexByte(text, '.')
	switch {
	case point < 0 || len(bytes.TrimLeft(text[point+1:], "0123456789")) > 0:
		return text
	case point == 0 || point == 1 && (text[0] == '-' || text[0] == '+'):
		return zeroText
	}
	return text[:point]
}

// javaFloat drops spaces and a suffix such as d. It returns nothing for a word that Java does not read.
func javaFloat(text []byte) []byte {
	text = bytes.TrimSpace(text)
	last := len(text) - 1
	if last < 1 || text[last] <= '9' {
		return text
	}
	switch word := bytes.TrimLeft(text, "+-"); {
	case string(word) == "NaN":
		return word
	case string(word) == "Infinity":
		return text
	case (text[last]|' ' == 'd' || text[last]|' ' == 'f') && text[last-1] <= '9':
		return text[:last]
	}
	return nil
}
