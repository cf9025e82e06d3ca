package convert

import (
	"strconv"
	"time"
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// AppendFunc appends the text of a row that is not NULL, from a vector of any encoding.
type AppendFunc func(dst []byte, v *vector.Vector, row int) []byte

// Appender returns the function that writes values of type t as Flink's cast to
// STRING does, except that booleans are in lower case. Nothing is quoted.
// Times and timestamps have as many digits as their precision.
func Appender(t vector.Type) AppendFunc { return appender(t, "false", "true") }

// CastAppender is Appender with TRUE and FALSE.
func CastAppender(t vector.Type) AppendFunc { return appender(t, "FALSE", "TRUE") }

func appender(t vector.Type, no, yes string) AppendFunc {
	digits, scale, units := int(t.Precision), int(t.Scale), t.UnitsPerSecond()
	switch t.Kind {
	case vector.Null, vector.Bool:
		texts := [2]string{no, yes}
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, texts[at[uint8](v, row)&1]...) }
	case vector.Int8:
		return appendInt[int8]
	case vector.Int16:
		return appendInt[int16]
	case vector.Int32:
		return appendInt[int32]
	case vector.Int64:
		return appendInt[int64]
	case vector.Uint8:
		return appendInt[uint8]
	case vector.Uint16:
		return appendInt[uint16]
	case vector.Uint32:
		return appendInt[uint32]
	case vector.Uint64:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return strconv.AppendUint(dst, at[uint64](v, row), 10)
		}
	case vector.Float32:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return AppendFloat(dst, float64(at[float32](v, row)), 32)
		}
	case vector.Float64:
		return func(dst []byte, v *vector.Vector, row int) []byte { return AppendFloat(dst, at[float64](v, row), 64) }
	case vector.Decimal:
		if t.Width() == 8 {
			return func(dst []byte, v *vector.Vector, row int) []byte {
				return AppendDecimal(dst, vector.Widen(at[int64](v, row)), scale)
			}
		}
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return AppendDecimal(dst, at[vector.Int128](v, row), scale)
		}
	case vector.String, vector.Bytes:
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(dst, v.Bytes(row)...) }
	case vector.Date:
		return func(dst []byte, v *vector.Vector, row int) []byte { return AppendDate(dst, at[int32](v, row)) }
	case vector.Time:
		return func(dst []byte, v *vector.Vector, row int) []byte { return AppendTime(dst, at[int64](v, row), digits) }
	case vector.Timestamp, vector.Instant:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return AppendTimestamp(dst, at[int64](v, row), units, ' ', digits)
		}
	case vector.Duration:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return append(dst, time.Duration(at[int64](v, row)).String()...)
		}
	case vector.List:
		return listAppender("[", orNull(appender(t.Fields[0].Type, no, yes)), "]")
	case vector.Map:
		return listAppender("{", structAppender(t.Fields[0].Type, "", "=", "", no, yes), "}")
	}
	return structAppender(t, "(", ", ", ")", no, yes)
}

func at[T vector.Element](v *vector.Vector, row int) T {
	v, row = v.Resolve(row)
	return vector.Values[T](v)[row]
}

func appendInt[T Integer](dst []byte, v *vector.Vector, row int) []byte {
	return strconv.AppendInt(dst, int64(at[T](v, row)), 10)
}

func orNull(appendValue AppendFunc) AppendFunc {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		if v.IsNull(row) {
			return append(dst, "NULL"...)
		}
		return appendValue(dst, v, row)
	}
}

func listAppender(open string, element AppendFunc, end string) AppendFunc {
	return func(dst []byte, v *vector.Vector, row int) []byte {
		v, row = v.Resolve(row)
		offsets := vector.Values[int32](v)
		dst = append(dst, open...)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if i > offsets[row] {
				dst = append(dst, ", "...)
			}
			dst = element(dst, v.Children[0], int(i))
		}
		return append(dst, end...)
	}
}

func structAppender(t vector.Type, open, separator, end, no, yes string) AppendFunc {
	fields := make([]AppendFunc, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = orNull(appender(f.Type, no, yes))
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		v, row = v.Resolve(row)
		dst = append(dst, open...)
		for i, field := range fields {
			if i > 0 {
				dst = append(dst, separator...)
			}
			dst = field(dst, v.Children[i], row)
		}
		return append(dst, end...)
	}
}

// ParseFunc parses text into a row of data, which holds values as Vector.Data does.
type ParseFunc func(data []byte, row int, text []byte) error

// Parser returns the function that parses values of type t, or nil for NULL,
// strings, bytes and nested types.
func Parser(t vector.Type) ParseFunc {
	precision, scale := int(t.Precision), int(t.Scale)
	switch t.Kind {
	case vector.Bool:
		return storing(func(text []byte) (uint8, error) {
			value, err := ParseBool(text)
			if value {
				return 1, nil
			}
			return 0, err
		})
	case vector.Int8:
		return storing(ParseInt[int8])
	case vector.Int16:
		return storing(ParseInt[int16])
	case vector.Int32:
		return storing(ParseInt[int32])
	case vector.Int64:
		return storing(ParseInt[int64])
	case vector.Uint8:
		return storing(ParseInt[uint8])
	case vector.Uint16:
		return storing(ParseInt[uint16])
	case vector.Uint32:
		return storing(ParseInt[uint32])
	case vector.Uint64:
		return storing(ParseInt[uint64])
	case vector.Float32:
		return storing(ParseFloat32)
	case vector.Float64:
		return storing(ParseFloat64)
	case vector.Decimal:
		if t.Width() == 8 {
			return storing(func(text []byte) (uint64, error) {
				value, err := ParseDecimal(text, precision, scale)
				return value.Lo, err
			})
		}
		return storing(func(text []byte) (vector.Int128, error) { return ParseDecimal(text, precision, scale) })
	case vector.Date:
		return storing(ParseDate)
	case vector.Time:
		return storing(func(text []byte) (int64, error) { return ParseTime(text, precision) })
	case vector.Timestamp, vector.Instant:
		return storing(func(text []byte) (int64, error) { return ParseTimestamp(text, precision) })
	case vector.Duration:
		return storing(ParseDuration)
	}
	return nil
}

func storing[T vector.Element](parse func([]byte) (T, error)) ParseFunc {
	return func(data []byte, row int, text []byte) (err error) {
		vector.Cast[T](data)[row], err = parse(text)
		return err
	}
}

// ParseDuration parses Go's form, such as 1h30m or 250ms, as nanoseconds.
func ParseDuration(text []byte) (int64, error) {
	d, err := time.ParseDuration(unsafe.String(unsafe.SliceData(text), len(text)))
	if err != nil {
		return 0, ErrSyntax
	}
	return int64(d), nil
}
