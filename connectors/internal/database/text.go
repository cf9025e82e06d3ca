package database

import (
	"encoding/hex"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// serverDigits is the most digits of a second that either server keeps.
const serverDigits = 6

// Text returns the function that writes values of a type as a server reads them in a session in UTC.
// It is for one goroutine.
func Text(t vector.Type, form BytesAs) convert.AppendFunc {
	switch {
	case t.Kind == vector.List:
		return arrayText(t.Fields[0].Type)
	case t.Kind == vector.Bytes && form == Hex:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return hex.AppendEncode(append(dst, `\x`...), v.Bytes(row))
		}
	case t.Kind.IsView():
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, v.Bytes(row)...) }
	case t.Kind == vector.Bool:
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, '0'+At[uint8](v, row)) }
	case t.Kind == vector.Time:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return convert.AppendTime(dst, At[int64](v, row), serverDigits)
		}
	case IsTimestamp(t):
		units := t.UnitsPerSecond()
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return convert.AppendTimestamp(dst, At[int64](v, row), units, ' ', serverDigits)
		}
	}
	return convert.Appender(t)
}

// At returns the stored value of a row that is not NULL.
func At[T vector.Element](v *vector.Vector, row int) T {
	if v.Encoding != vector.Flat {
		v, row = v.Resolve(row)
	}
	return vector.Values[T](v)[row]
}

func arrayText(element vector.Type) convert.AppendFunc {
	text, cell := Text(element, Hex), []byte{}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		v, row = v.Resolve(row)
		offsets, elements := vector.Values[int32](v), v.Children[0]
		dst = append(dst, '{')
		for i := int(offsets[row]); i < int(offsets[row+1]); i++ {
			if elements.IsNull(i) {
				dst = AppendElement(dst, nil)
			} else {
				cell = text(cell[:0], elements, i)
				dst = AppendElement(dst, cell)
			}
		}
		return append(dst, '}')
	}
}

// AppendElement adds a value, or NULL for nil, to a PostgreSQL array that has been opened with a brace.
func AppendElement(dst, cell []byte) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	if cell == nil {
		return append(dst, "NULL"...)
	}
	dst = append(dst, '"')
	for _, c := range cell {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
