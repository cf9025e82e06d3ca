package stringfn

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/text"
	"github.com/millrace/millrace/vector"
)

// Printf takes a format of Java's Formatter and values of any types. Where they do not fit, it gives NULL.
var Printf = eval.Define("printf", eval.MayFail|eval.MayBeNull, func(call *scalar.Expr) eval.Kernel {
	p := new(printer)
	for _, arg := range call.Args {
		p.appenders = append(p.appenders, convert.Appender(arg.Type))
	}
	return growing(p.print).SeeingNulls()
})

var (
	errFormat = errors.New("the format does not fit the values")
	specifier = regexp.MustCompile(`^%(?:(\d+)\$)?([-#+ 0,(<]*)(\d*)(?:\.(\d+))?([a-zA-Z%])`)
)

// directive is a format specifier, with the text before it. The last has no verb.
type directive struct {
	before, flags         string
	arg, width, precision int // the precision is -1 if absent
	verb                  byte
	upper                 bool
}

func (d *directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func parseFormat(format string, values int) (directives []directive, err error) {
	next, last := 1, 0
	for {
		start := strings.IndexByte(format, '%')
		if start < 0 {
			return append(directives, directive{before: format}), nil
		}
		parts := specifier.FindStringSubmatch(format[start:])
		if parts == nil {
			return nil, errFormat
		}
		d := directive{before: format[:start], flags: parts[2], precision: -1, verb: parts[5][0] | 0x20, upper: isLetter(parts[5][0]) && parts[5][0] < 'a'}
		if d.width, _ = strconv.Atoi(parts[3]); parts[4] != "" {
			d.precision, _ = strconv.Atoi(parts[4])
		}
		switch {
		case d.verb == 't', d.verb == 'h', d.verb == 'a':
			return nil, fmt.Errorf("the conversion %%%s is not supported", parts[5])
		case max(d.width, d.precision) > maxValue:
			return nil, errLongValue
		case !strings.Contains("bscdoxefgn%BSCXEG", parts[5]), d.width == 0 && (d.has('-') || d.has('0')), d.has('-') && d.has('0'),
			d.precision >= 0 && !strings.Contains("bsefg", string(d.verb)),
			strings.Contains("bscn%", string(d.verb)) && strings.Trim(d.flags, "-<") != "":
			return nil, errFormat
		case d.verb == 'n', d.verb == '%':
		default:
			if parts[1] != "" {
				last, _ = strconv.Atoi(parts[1])
			} else if !d.has('<') {
				last, next = next, next+1
			}
			if d.arg = last; last < 1 || last > values {
				return nil, errFormat
			}
		}
		directives, format = append(directives, d), format[start+len(parts[0]):]
	}
}

type printer struct {
	appenders  []convert.AppendFunc
	format     string
	directives []directive
	err        error
	field      []byte
}

func (p *printer) print(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	args, i := f.Args(), int(row)
	if args[0].IsNull(i) {
		return null(f, row)
	}
	if format := args[0].Bytes(i); p.format != string(format) || p.directives == nil && p.err == nil {
		p.format = string(format)
		p.directives, p.err = parseFormat(p.format, len(args)-1)
	}
	if errors.Is(p.err, errFormat) {
		return null(f, row)
	}
	for k := range p.directives {
		d := &p.directives[k]
		if dst = append(dst, d.before...); d.verb == 0 {
			break
		}
		field, fits := p.convert(p.field[:0], d, args[d.arg], i)
		if !fits {
			return null(f, row)
		}
		start := len(dst)
		if p.field = field; d.upper {
			dst = text.AppendUpper(dst, field)
		} else {
			dst = append(dst, field...)
		}
		if d.has('-') {
			start = len(dst)
		}
		if dst = insert(dst, start, ' ', d.width-count(field)); tooLong(dst, field) {
			return nil, errLongValue
		}
	}
	return dst, p.err
}

// insert puts n copies of c at an offset, if n is positive.
func insert(s []byte, at int, c byte, n int) []byte {
	if n <= 0 {
		return s
	}
	s = slices.Grow(s, n)[:len(s)+n]
	copy(s[at+n:], s[at:])
	for i := range n {
		s[at+i] = c
	}
	return s
}

// convert writes a value to dst, which is empty, and reports whether the verb takes its type.
func (p *printer) convert(dst []byte, d *directive, v *vector.Vector, row int) ([]byte, bool) {
	switch kind := v.Type.Kind; {
	case d.verb == 'n':
		return append(dst, '\n'), true
	case d.verb == '%':
		return append(dst, '%'), true
	case d.verb == 'b':
		dst = strconv.AppendBool(dst, !v.IsNull(row) && (kind != vector.Bool || v.Value(row).Int.Lo != 0))
	case v.IsNull(row):
		dst = append(dst, "null"...)
	case d.verb == 's':
		dst = p.appenders[d.arg](dst, v, row)
	case kind.IsSigned():
		return d.integer(dst, int64(v.Value(row).Int.Lo), 8*v.Type.Width())
	case kind.IsFloat() && (d.verb == 'e' || d.verb == 'f' || d.verb == 'g'):
		return d.float(dst, v.Value(row).Float), true
	default:
		return nil, false
	}
	if d.precision >= 0 {
		dst = dst[:skip(dst, d.precision)]
	}
	return dst, true
}

func (d *directive) integer(dst []byte, n int64, bits int) ([]byte, bool) {
	base, prefix := 16, "0x"
	switch d.verb {
	case 'c':
		return utf8.AppendRune(dst, rune(n)), bits < 64 && 0 <= n && n <= utf8.MaxRune
	case 'd':
		dst = strconv.AppendInt(dst, n, 10)
		if n < 0 {
			dst = slices.Delete(dst, 0, 1)
		}
		return d.signed(dst, n < 0), !d.has('#')
	case 'o':
		base, prefix = 8, "0"
	case 'x':
	default:
		return nil, false
	}
	if d.has('#') {
		dst = append(dst, prefix...)
	}
	start := len(dst)
	if dst = strconv.AppendUint(dst, uint64(n)&(math.MaxUint64>>(64-bits)), base); d.has('0') {
		dst = insert(dst, start, '0', d.width-len(dst))
	}
	return dst, !strings.ContainsAny(d.flags, "+ ,(")
}

// signed adds to a number's digits the separators, sign and zeros that the flags ask for.
func (d *directive) signed(digits []byte, negative bool) []byte {
	if d.has(',') {
		whole := len(digits) - len(bytes.TrimLeft(digits, "0123456789"))
		for at := whole - 3; at > 0; at -= 3 {
			digits = insert(digits, at, ',', 1)
		}
	}
	start := 1
	switch {
	case negative && d.has('('):
		digits = append(insert(digits, 0, '(', 1), ')')
	case negative:
		digits = insert(digits, 0, '-', 1)
	case d.has('+'):
		digits = insert(digits, 0, '+', 1)
	case d.has(' '):
		digits = insert(digits, 0, ' ', 1)
	default:
		start = 0
	}
	if d.has('0') && isDigit(digits[start]) {
		digits = insert(digits, start, '0', d.width-len(digits))
	}
	return digits
}

// float rounds the shortest text of x half up, as Java does.
func (d *directive) float(dst []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 0):
		return d.signed(append(dst, "Infinity"...), x < 0)
	}
	size, places, form := math.Abs(x), d.precision, d.verb
	if places < 0 {
		places = 6
	}
	if form == 'g' {
		places = max(places, 1) - 1
	}
	if form == 'f' {
		size = roundPlaces(size, places)
	} else {
		size = roundPlaces(size, places-exponentOf(size))
	}
	if form == 'g' {
		if form = 'e'; -4 <= exponentOf(size) && exponentOf(size) <= places {
			form, places = 'f', places-exponentOf(size)
		}
	}
	dst = strconv.AppendFloat(dst, size, form, -1, 64)
	end := len(dst)
	if form == 'e' {
		end = bytes.IndexByte(dst, 'e')
	}
	point := bytes.IndexByte(dst, '.')
	if point < 0 && (places > 0 || d.has('#')) {
		dst, point, end = insert(dst, end, '.', 1), end, end+1
	}
	if point >= 0 {
		dst = insert(dst, end, '0', places-(end-point-1))
	}
	return d.signed(dst, math.Signbit(x))
}

func roundPlaces(x float64, places int) float64 {
	const mostPlaces = 400 // more than any float has
	return convert.RoundFloat(x, 64, min(places, mostPlaces))
}

func exponentOf(x float64) int {
	var buffer [32]byte
	digits := strconv.AppendFloat(buffer[:0], x, 'e', -1, 64)
	exponent, _ := convert.ParseInt[int32](digits[bytes.IndexByte(digits, 'e')+1:])
	return int(exponent)
}
