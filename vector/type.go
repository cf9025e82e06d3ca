// Package vector holds columns and batches in Arrow's layout, as they pass
// between sources, operators and sinks.
//
// A [Batch] and its vectors are lent: the receiver reads them until its call
// returns, changes nothing, and copies what it keeps with a [Builder].
//
// The layout departs from Arrow's in two ways, which import and export bridge:
// a boolean takes a byte, and a decimal of up to 18 digits takes 64 bits.
package vector

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a type. The comments give the Go type of the stored values.
type Kind uint8

// The kinds.
const (
	Null      Kind = iota // an untyped NULL; uint8, never valid
	Bool                  // uint8, 0 or 1
	Int8                  // int8
	Int16                 // int16
	Int32                 // int32
	Int64                 // int64
	Uint8                 // uint8
	Uint16                // uint16
	Uint32                // uint32
	Uint64                // uint64
	Float32               // float32
	Float64               // float64
	Decimal               // unscaled: int64 up to 18 digits, else Int128
	String                // View
	Bytes                 // View
	Date                  // int32 days since 1970
	Time                  // int64 nanoseconds since midnight
	Timestamp             // a wall-clock reading with no zone; int64, see Type.UnitsPerSecond
	Instant               // a point in time, SQL's TIMESTAMP_LTZ; stored as Timestamp, in UTC
	Duration              // int64 nanoseconds
	List                  // int32 offsets into one child
	Map                   // a List of Struct{key, value}
	Struct                // one child per field
)

var kindNames = [...]string{"NULL", "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
	"FLOAT32", "FLOAT64", "DECIMAL", "STRING", "BYTES", "DATE", "TIME", "TIMESTAMP", "INSTANT", "DURATION", "LIST", "MAP", "STRUCT"}

func (k Kind) String() string { return kindNames[k] }

// Type returns the kind's usual type: DECIMAL(38,0), microseconds for
// timestamps and nanoseconds for times. Nested types have constructors.
func (k Kind) Type() Type {
	switch k {
	case Decimal:
		return DecimalOf(MaxPrecision, 0)
	case Timestamp, Instant:
		return Type{Kind: k, Precision: 6}
	case Time:
		return Type{Kind: k, Precision: 9}
	}
	return Type{Kind: k}
}

// IsSigned reports a signed integer kind.
func (k Kind) IsSigned() bool { return Int8 <= k && k <= Int64 }

// IsUnsigned reports an unsigned integer kind.
func (k Kind) IsUnsigned() bool { return Uint8 <= k && k <= Uint64 }

// IsFloat reports Float32 or Float64.
func (k Kind) IsFloat() bool { return k == Float32 || k == Float64 }

// IsView reports String or Bytes.
func (k Kind) IsView() bool { return k == String || k == Bytes }

// IsNested reports List, Map or Struct.
func (k Kind) IsNested() bool { return k >= List }

// MaxPrecision is the most digits that a decimal can have.
const MaxPrecision = 38

const maxNarrowPrecision = 18

// Type is the type of a column.
type Type struct {
	Kind      Kind
	Precision uint8  // a decimal's digits; a time's or timestamp's digits after the second
	Scale     uint8  // a decimal's digits after the point
	Fields    Schema // a struct's fields; the one element of a list or map
}

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// ListOf returns the type of lists of element, which may be NULL.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: Schema{{Name: "element", Type: element, Nullable: true}}}
}

// MapOf returns the type of maps from key to value.
func MapOf(key, value Type) Type {
	entry := StructOf(Field{Name: "key", Type: key}, Field{Name: "value", Type: value, Nullable: true})
	return Type{Kind: Map, Fields: Schema{{Name: "entries", Type: entry}}}
}

// StructOf returns the type of structs with these fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Width returns the bytes that one value takes in Vector.Data; 0 for nested types.
func (t Type) Width() int {
	switch t.Kind {
	case Null, Bool, Int8, Uint8:
		return 1
	case Int16, Uint16:
		return 2
	case Int32, Uint32, Float32, Date:
		return 4
	case String, Bytes:
		return 16
	case Decimal:
		if t.Precision > maxNarrowPrecision {
			return 16
		}
	case List, Map, Struct:
		return 0
	}
	return 8
}

// UnitsPerSecond returns the resolution of a time, timestamp, instant or
// duration. Timestamps and instants count microseconds up to precision 6, and
// nanoseconds above, which limits them to the years 1678 to 2261.
func (t Type) UnitsPerSecond() int64 {
	if (t.Kind == Timestamp || t.Kind == Instant) && t.Precision <= 6 {
		return 1e6
	}
	return 1e9
}

// Equal reports whether the types are the same, whatever their fields' nullability.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
			return f.Type.Equal(g.Type) && (t.Kind != Struct || f.Name == g.Name)
		})
}

func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case Time, Timestamp, Instant:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Precision)
	case List:
		return fmt.Sprintf("LIST<%s>", t.Fields[0].Type)
	case Map:
		entry := t.Fields[0].Type.Fields
		return fmt.Sprintf("MAP<%s, %s>", entry[0].Type, entry[1].Type)
	case Struct:
		return fmt.Sprintf("STRUCT<%s>", t.Fields)
	}
	return t.Kind.String()
}

// Field is a named column. Operators rely on one that is not Nullable holding no NULL.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
}

// Schema lists the columns of a batch.
type Schema []Field

// Find returns the index of the named column: the exact name, or else the only
// one that differs in letter case, spaces, hyphens and underscores alone.
func (s Schema) Find(name string) (int, error) {
	for _, same := range []func(Field) bool{
		func(f Field) bool { return f.Name == name },
		func(f Field) bool { return foldName(f.Name) == foldName(name) },
	} {
		if i := slices.IndexFunc(s, same); i >= 0 {
			if slices.ContainsFunc(s[i+1:], same) {
				return 0, fmt.Errorf("field name %q is ambiguous among %s", name, strings.Join(s.Names(), ", "))
			}
			return i, nil
		}
	}
	return 0, fmt.Errorf("no field %q; the fields are %s", name, strings.Join(s.Names(), ", "))
}

func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Names returns the names of the columns.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Select returns the schema of these columns.
func (s Schema) Select(columns []int) Schema {
	selected := make(Schema, len(columns))
	for i, c := range columns {
		selected[i] = s[c]
	}
	return selected
}

func (s Schema) String() string {
	fields := make([]string, len(s))
	for i, f := range s {
		fields[i] = f.Name + " " + f.Type.String()
	}
	return strings.Join(fields, ", ")
}
