package main

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/vector"
)

// appender writes a stored value that is not NULL.
type appender func(dst []byte, v *vector.Vector, row int) []byte

// appendCell writes a row of a vector in any encoding.
func appendCell(dst []byte, write appender, v *vector.Vector, row int, null string) []byte {
	if v.IsNull(row) {
		return append(dst, null...)
	}
	v, row = v.Resolve(row)
	return write(dst, v, row)
}

// style holds what a column's stored type does not say about its values.
type style struct {
	zone   *time.Location
	months []bool // see monthIntervals; used up from the front
}

// appenders returns the writers of a type as plain text and as JSON. The text of a nested value is its JSON.
func (s *style) appenders(t vector.Type) (text, json appender) {
	switch t.Kind {
	case vector.String:
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, v.Bytes(row)...) },
			func(dst []byte, v *vector.Vector, row int) []byte { return appendJSONString(dst, v.Bytes(row)) }
	case vector.Bytes:
		text = func(dst []byte, v *vector.Vector, row int) []byte {
			return base64.StdEncoding.AppendEncode(dst, v.Bytes(row))
		}
		return text, quoted(text)
	case vector.Date, vector.Time, vector.Timestamp, vector.Instant, vector.Duration:
		text = temporalAppender(t, s.zone)
		return text, quoted(text)
	case vector.Float32:
		return floatAppenders[float32](32)
	case vector.Float64:
		return floatAppenders[float64](64)
	case vector.Int32:
		months := len(s.months) > 0 && s.months[0]
		if s.months = s.months[min(1, len(s.months)):]; months {
			return appendMonths, quoted(appendMonths)
		}
		text = appendSigned[int32]
	case vector.Decimal:
		text = decimalAppender(t)
	case vector.List:
		_, element := s.appenders(t.Fields[0].Type)
		text = sequence('[', ']', func(dst []byte, v *vector.Vector, row int) []byte {
			return appendCell(dst, element, v, row, "null")
		})
	case vector.Map:
		text = sequence('{', '}', s.entryAppender(t.Fields[0].Type.Fields))
	case vector.Struct:
		text = s.structAppender(t.Fields)
	default:
		text = plainAppenders[t.Kind]
	}
	return text, text
}

var plainAppenders = [...]appender{
	vector.Null:  func(dst []byte, _ *vector.Vector, _ int) []byte { return append(dst, "null"...) },
	vector.Bool:  func(dst []byte, v *vector.Vector, row int) []byte { return strconv.AppendBool(dst, v.Data[row] != 0) },
	vector.Int8:  appendSigned[int8],
	vector.Int16: appendSigned[int16],
	vector.Int64: appendSigned[int64],

	vector.Uint8:  appendUnsigned[uint8],
	vector.Uint16: appendUnsigned[uint16],
	vector.Uint32: appendUnsigned[uint32],
	vector.Uint64: appendUnsigned[uint64],
}

func appendSigned[T int8 | int16 | int32 | int64](dst []byte, v *vector.Vector, row int) []byte {
	return strconv.AppendInt(dst, int64(vector.Values[T](v)[row]), 10)
}

func appendUnsigned[T uint8 | uint16 | uint32 | uint64](dst []byte, v *vector.Vector, row int) []byte {
	return strconv.AppendUint(dst, uint64(vector.Values[T](v)[row]), 10)
}

// quoted makes a JSON string of text that needs no escapes.
func quoted(text appender) appender {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		return append(text(append(dst, '"'), v, row), '"')
	}
}

func floatAppenders[T float32 | float64](bits int) (text, json appender) {
	with := func(quote string) appender {
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return appendFloat(dst, float64(vector.Values[T](v)[row]), bits, quote)
		}
	}
	return with(""), with(`"`)
}

// appendFloat writes the fewest digits that read back as f, with a point or an
// exponent. The quote goes around what is not a number.
func appendFloat(dst []byte, f float64, bits int, quote string) []byte {
	name := "NaN"
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
	case math.IsInf(f, 1):
		name = "Infinity"
	case math.IsInf(f, -1):
		name = "-Infinity"
	case abs != 0 && (abs < 1e-6 || abs >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return append(append(append(dst, quote...), name...), quote...)
}

func decimalAppender(t vector.Type) appender {
	scale := int(t.Scale)
	if t.Width() == 8 {
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return appendDecimal(dst, vector.Values[int64](v)[row], scale)
		}
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		value := vector.Values[vector.Int128](v)[row]
		if value.IsInt64() {
			return appendDecimal(dst, int64(value.Lo), scale)
		}
		return append(dst, value.Text(scale)...)
	}
}

func appendDecimal(dst []byte, unscaled int64, scale int) []byte {
	magnitude := uint64(unscaled)
	if unscaled < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	if dst = appendPadded(dst, magnitude, scale+1); scale == 0 {
		return dst
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

// appendPadded writes n with leading zeros, in at least this many digits.
func appendPadded(dst []byte, n uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// sequence writes the elements of a list, or the entries of a map.
func sequence(left, right byte, item appender) appender {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, left)
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if i > offsets[row] {
				dst = append(dst, ',')
			}
			dst = item(dst, v.Children[0], int(i))
		}
		return append(dst, right)
	}
}

func (s *style) entryAppender(entry vector.Schema) appender {
	_, key := s.appenders(entry[0].Type)
	_, value := s.appenders(entry[1].Type)
	return func(dst []byte, v *vector.Vector, row int) []byte {
		start := len(dst)
		if dst = appendCell(dst, key, v.Children[0], row, "null"); dst[start] != '"' {
			dst = appendJSONString(dst[:start], bytes.Clone(dst[start:]))
		}
		return appendCell(append(dst, ':'), value, v.Children[1], row, "null")
	}
}

func (s *style) structAppender(fields vector.Schema) appender {
	names, values := make([][]byte, len(fields)), make([]appender, len(fields))
	for i, field := range fields {
		names[i] = append(appendJSONString(nil, []byte(field.Name)), ':')
		_, values[i] = s.appenders(field.Type)
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '{')
		for i, value := range values {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCell(append(dst, names[i]...), value, v.Children[i], row, "null")
		}
		return append(dst, '}')
	}
}

// appendJSONString quotes text. A byte that is not UTF-8 becomes U+FFFD.
func appendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, copied = append(dst, text[copied:i]...), i+1
		switch {
		case c >= utf8.RuneSelf:
			dst = append(dst, `\ufffd`...)
		case c >= ' ':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[copied:]...), '"')
}
