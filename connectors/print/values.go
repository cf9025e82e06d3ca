package print

import (
	"bytes"
	"strconv"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

type rowAppender func(dst []byte, kind vector.RowKind, columns []*vector.Vector, row int) []byte

var kindMarks = [...]string{vector.Insert: "+I[", vector.UpdateBefore: "-U[", vector.UpdateAfter: "+U[", vector.Delete: "-D["}

func newRowAppender(schema vector.Schema) rowAppender {
	fields := make([]convert.AppendFunc, len(schema))
	for i, field := range schema {
		fields[i] = newAppender(field.Type)
	}
	return func(dst []byte, kind vector.RowKind, columns []*vector.Vector, row int) []byte {
		dst = append(dst, kindMarks[kind]...)
		for i, field := range fields {
			dst = field(separate(dst, i), columns[i], row)
		}
		return append(dst, ']')
	}
}

func separate(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ", "...)
	}
	return dst
}

// newAppender writes values, NULL among them, as the Java objects that Flink makes of them print themselves.
func newAppender(t vector.Type) convert.AppendFunc {
	stored := storedAppender(t)
	return func(dst []byte, v *vector.Vector, row int) []byte {
		if v.IsNull(row) {
			return append(dst, "null"...)
		}
		v, row = v.Resolve(row)
		return stored(dst, v, row)
	}
}

func storedAppender(t vector.Type) convert.AppendFunc {
	switch t.Kind {
	case vector.Bytes:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			dst = append(dst, '[')
			for i, c := range v.Bytes(row) {
				dst = strconv.AppendInt(separate(dst, i), int64(int8(c)), 10)
			}
			return append(dst, ']')
		}
	case vector.Time:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return shorten(convert.AppendTime(dst, vector.Values[int64](v)[row], 9), true)
		}
	case vector.Timestamp, vector.Instant:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			dst = convert.AppendTimestamp(dst, vector.Values[int64](v)[row], t.UnitsPerSecond(), 'T', 9)
			if dst = shorten(dst, t.Kind == vector.Timestamp); t.Kind == vector.Instant {
				dst = append(dst, 'Z')
			}
			return dst
		}
	case vector.List:
		return elementsAppender("[]", newAppender(t.Fields[0].Type))
	case vector.Map:
		entry := t.Fields[0].Type.Fields
		key, value := newAppender(entry[0].Type), newAppender(entry[1].Type)
		return elementsAppender("{}", func(dst []byte, v *vector.Vector, row int) []byte {
			return value(append(key(dst, v.Children[0], row), '='), v.Children[1], row)
		})
	case vector.Struct:
		fields := newRowAppender(t.Fields)
		return func(dst []byte, v *vector.Vector, row int) []byte { return fields(dst, vector.Insert, v.Children, row) }
	}
	return convert.Appender(t)
}

func elementsAppender(brackets string, element convert.AppendFunc) convert.AppendFunc {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		offsets := vector.Cast[int32](v.Data)
		dst = append(dst, brackets[0])
		for i := range int(offsets[row+1] - offsets[row]) {
			dst = element(separate(dst, i), v.Children[0], int(offsets[row])+i)
		}
		return append(dst, brackets[1])
	}
}

// shorten cuts the nine digits of a second at the end of text to 6, 3 or none, and then may drop zero seconds.
func shorten(text []byte, dropSeconds bool) []byte {
	for range 3 {
		text = bytes.TrimSuffix(text, []byte("000"))
	}
	text, whole := bytes.CutSuffix(text, []byte("."))
	if whole && dropSeconds {
		text = bytes.TrimSuffix(text, []byte(":00"))
	}
	return text
}
