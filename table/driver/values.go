package driver

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"reflect"
	"time"

	"github.com/millrace/millrace/vector"
)

// reader gives the values of one column to database/sql.
type reader struct {
	stored          vector.Type
	plain, nullable reflect.Type
	read            func(v *vector.Vector, row int) driver.Value // of a row that is not NULL
}

// reading returns a reader of T, for which Nullable also holds NULL.
func reading[Nullable, T any](t vector.Type, read func(*vector.Vector, int) T) reader {
	return reader{t, reflect.TypeFor[T](), reflect.TypeFor[Nullable](), func(v *vector.Vector, row int) driver.Value { return read(v, row) }}
}

func readerOf(t vector.Type) reader {
	switch kind := t.Kind; {
	case kind == vector.Bool:
		return reading[sql.NullBool](t, func(v *vector.Vector, row int) bool { return v.Data[row] != 0 })
	case kind == vector.Int32:
		return reading[sql.NullInt64](t, func(v *vector.Vector, row int) int64 { return int64(vector.Values[int32](v)[row]) })
	case kind == vector.Int64 || kind == vector.Duration:
		return reading[sql.NullInt64](t, func(v *vector.Vector, row int) int64 { return vector.Values[int64](v)[row] })
	case kind.IsSigned() || kind.IsUnsigned() && kind != vector.Uint64:
		return reading[sql.NullInt64](t, func(v *vector.Vector, row int) int64 { return int64(v.Value(row).Int.Lo) })
	case kind == vector.Float32:
		return reading[sql.NullFloat64](t, func(v *vector.Vector, row int) float64 { return float64(vector.Values[float32](v)[row]) })
	case kind == vector.Float64:
		return reading[sql.NullFloat64](t, func(v *vector.Vector, row int) float64 { return vector.Values[float64](v)[row] })
	case kind == vector.String:
		return reading[sql.NullString](t, func(v *vector.Vector, row int) string { return string(v.Bytes(row)) })
	case kind == vector.Bytes:
		return reading[[]byte](t, func(v *vector.Vector, row int) []byte { return append([]byte{}, v.Bytes(row)...) })
	case kind == vector.Date:
		return reading[sql.NullTime](t, func(v *vector.Vector, row int) time.Time {
			return time.Unix(int64(vector.Values[int32](v)[row])*24*60*60, 0).UTC()
		})
	case kind == vector.Timestamp || kind == vector.Instant:
		units := t.UnitsPerSecond()
		return reading[sql.NullTime](t, func(v *vector.Vector, row int) time.Time {
			n := vector.Values[int64](v)[row]
			return time.Unix(n/units, n%units*(1e9/units)).UTC()
		})
	case kind.IsNested():
		return reading[sql.NullString](t, func(v *vector.Vector, row int) string {
			var text bytes.Buffer
			writeJSON(&text, v.Value(row))
			return text.String()
		})
	}
	return reading[sql.NullString](t, func(v *vector.Vector, row int) string { return v.Value(row).String() })
}

// writeJSON writes rows and maps as objects, bytes in base64, and whatever else JSON lacks as a string.
func writeJSON(out *bytes.Buffer, v vector.Value) {
	switch kind := v.Type.Kind; {
	case !v.Valid:
		out.WriteString("null")
	case kind.IsNested():
		writeItems(out, v)
	case kind == vector.Bytes:
		writeString(out, []byte(v.Text))
	case vector.Bool <= kind && kind <= vector.Decimal && !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0):
		out.WriteString(v.String())
	default:
		writeString(out, v.String())
	}
}

func writeItems(out *bytes.Buffer, v vector.Value) {
	brackets := "{}"
	if v.Type.Kind == vector.List {
		brackets = "[]"
	}
	out.WriteByte(brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			out.WriteByte(',')
		}
		switch v.Type.Kind {
		case vector.Struct:
			writeString(out, v.Type.Fields[i].Name)
			out.WriteByte(':')
		case vector.Map:
			writeString(out, item.Items[0].String())
			out.WriteByte(':')
			item = item.Items[1]
		}
		writeJSON(out, item)
	}
	out.WriteByte(brackets[1])
}

func writeString[T string | []byte](out *bytes.Buffer, text T) {
	quoted, _ := json.Marshal(text) // neither type can fail
	out.Write(quoted)
}
