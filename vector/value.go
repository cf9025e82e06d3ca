package vector

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// Value is one value of any type, on the Go heap: a literal, a statistic, or a
// cell of a row. It is too slow for work on every row. The zero Value is an untyped NULL.
type Value struct {
	Type  Type
	Valid bool
	Int   Int128  // booleans, integers, decimals and temporal kinds, as stored
	Float float64 // both float kinds
	Text  string  // strings and bytes
	Items []Value // a list's elements, a map's entries or a struct's fields
}

// Value returns a copy of a row.
func (v *Vector) Value(row int) Value {
	if v.IsNull(row) {
		return Value{Type: v.Type}
	}
	value := Value{Type: v.Type, Valid: true}
	v, row = v.Resolve(row)
	switch kind := v.Type.Kind; {
	case kind.IsView():
		value.Text = string(Values[View](v)[row].Bytes(v.Buffers))
	case kind == Float32:
		value.Float = float64(Values[float32](v)[row])
	case kind == Float64:
		value.Float = Values[float64](v)[row]
	case kind == Struct:
		for _, child := range v.Children {
			value.Items = append(value.Items, child.Value(row))
		}
	case kind.IsNested():
		for i, end := Values[int32](v)[row], Values[int32](v)[row+1]; i < end; i++ {
			value.Items = append(value.Items, v.Children[0].Value(int(i)))
		}
	default:
		width := v.Type.Width()
		copy(bytesOfInt(&value.Int), v.Data[row*width:(row+1)*width])
		if shift := 64 - 8*width; shift >= 0 && !kind.IsUnsigned() {
			value.Int = Widen(int64(value.Int.Lo) << shift >> shift)
		}
	}
	return value
}

// AppendValue adds a value of the builder's type.
func (b *Builder) AppendValue(value Value) {
	switch kind := b.out.Type.Kind; {
	case !value.Valid:
		b.AppendNull()
	case kind.IsView():
		b.AppendString(value.Text)
	case kind == Float32:
		Append(b, float32(value.Float))
	case kind == Float64:
		Append(b, value.Float)
	case kind.IsNested():
		for i, item := range value.Items {
			b.children[min(i, len(b.children)-1)].AppendValue(item)
		}
		b.EndRow()
	default:
		copy(b.extend(b.width), bytesOfInt(&value.Int))
		b.len++
	}
}

// Repeat returns a constant vector of n rows, on the Go heap.
func (v Value) Repeat(n int) *Vector {
	b := NewBuilder(nil, v.Type)
	b.AppendValue(v)
	out := b.Vector()
	out.Encoding, out.Len = Constant, n
	return out
}

// Compare orders two values of one type as sorting and grouping do: NULL
// first, the two zeros equal, and every NaN equal and above all numbers.
func (v Value) Compare(w Value) int {
	switch kind := v.Type.Kind; {
	case !v.Valid || !w.Valid:
		return compareBools(v.Valid, w.Valid)
	case kind.IsView():
		return strings.Compare(v.Text, w.Text)
	case kind.IsNested():
		return slices.CompareFunc(v.Items, w.Items, Value.Compare)
	case !kind.IsFloat():
		return v.Int.Compare(w.Int)
	case math.IsNaN(v.Float) || math.IsNaN(w.Float):
		return compareBools(math.IsNaN(v.Float), math.IsNaN(w.Float))
	}
	return cmp.Compare(v.Float, w.Float)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// String returns the value for people to read, with no quotes around text.
func (v Value) String() string {
	const secondsPerDay = 24 * 60 * 60
	if !v.Valid {
		return "NULL"
	}
	n := int64(v.Int.Lo)
	switch v.Type.Kind {
	case Bool:
		return strconv.FormatBool(n != 0)
	case Float32, Float64:
		return strconv.FormatFloat(v.Float, 'g', -1, 8*v.Type.Width())
	case String, Bytes:
		return v.Text
	case Date:
		return time.Unix(n*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case Time:
		return time.Unix(0, n).UTC().Format("15:04:05.999999999")
	case Timestamp, Instant:
		units := v.Type.UnitsPerSecond()
		return time.Unix(n/units, n%units*(1e9/units)).UTC().Format("2006-01-02 15:04:05.999999999")
	case Duration:
		return time.Duration(n).String()
	case List:
		return "[" + joinValues(v.Items, ", ") + "]"
	case Struct:
		return "(" + joinValues(v.Items, ", ") + ")"
	case Map:
		entries := make([]string, len(v.Items))
		for i, entry := range v.Items {
			entries[i] = joinValues(entry.Items, "=")
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return v.Int.Text(int(v.Type.Scale))
}

func joinValues(values []Value, separator string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.String()
	}
	return strings.Join(texts, separator)
}

func bytesOfInt(n *Int128) []byte { return (*[16]byte)(unsafe.Pointer(n))[:] }

// bytesOf returns the bytes of s, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
