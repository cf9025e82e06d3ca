// Package types holds the types of Flink SQL, and how vectors store them.
package types

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/vector"
)

// Kind is the family of a type.
type Kind uint8

// The kinds. Numbers, strings and dated kinds ascend in the order in which they widen.
const (
	Null Kind = iota // of the literal NULL
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Decimal
	Float
	Double
	Char
	Varchar
	Binary
	Varbinary
	Time
	Date
	Timestamp
	TimestampLTZ
	YearMonth // an interval, stored as INT32 months
	DayTime   // an interval, stored as a DURATION
	Array
	Multiset // stored as a map from element to INT32 count
	Map
	Row
)

// MaxLength is the length of STRING and BYTES.
const MaxLength = math.MaxInt32

var kinds = [...]struct {
	name   string
	stored vector.Kind
}{
	{"NULL", vector.Null}, {"BOOLEAN", vector.Bool}, {"TINYINT", vector.Int8}, {"SMALLINT", vector.Int16},
	{"INT", vector.Int32}, {"BIGINT", vector.Int64}, {"DECIMAL", vector.Decimal}, {"FLOAT", vector.Float32},
	{"DOUBLE", vector.Float64}, {"CHAR", vector.String}, {"VARCHAR", vector.String}, {"BINARY", vector.Bytes},
	{"VARBINARY", vector.Bytes}, {"TIME", vector.Time}, {"DATE", vector.Date}, {"TIMESTAMP", vector.Timestamp},
	{"TIMESTAMP_LTZ", vector.Instant}, {"INTERVAL MONTH", vector.Int32}, {"INTERVAL SECOND(3)", vector.Duration},
	{"ARRAY", vector.List}, {"MULTISET", vector.Map}, {"MAP", vector.Map}, {"ROW", vector.Struct},
}

func (k Kind) String() string { return kinds[k].name }

// IsInteger reports TINYINT, SMALLINT, INT or BIGINT.
func (k Kind) IsInteger() bool { return TinyInt <= k && k <= BigInt }

// IsExact reports an integer or DECIMAL.
func (k Kind) IsExact() bool { return TinyInt <= k && k <= Decimal }

// IsFloat reports FLOAT or DOUBLE.
func (k Kind) IsFloat() bool { return k == Float || k == Double }

// IsNumber reports an exact number or a float.
func (k Kind) IsNumber() bool { return TinyInt <= k && k <= Double }

// IsText reports CHAR or VARCHAR.
func (k Kind) IsText() bool { return k == Char || k == Varchar }

// IsBinary reports BINARY or VARBINARY.
func (k Kind) IsBinary() bool { return k == Binary || k == Varbinary }

// IsTimestamp reports TIMESTAMP or TIMESTAMP_LTZ.
func (k Kind) IsTimestamp() bool { return k == Timestamp || k == TimestampLTZ }

// IsDated reports DATE or a timestamp.
func (k Kind) IsDated() bool { return k == Date || k.IsTimestamp() }

// IsTemporal reports TIME, DATE or a timestamp.
func (k Kind) IsTemporal() bool { return k == Time || k.IsDated() }

// IsInterval reports either kind of interval.
func (k Kind) IsInterval() bool { return k == YearMonth || k == DayTime }

// IsNested reports ARRAY, MULTISET, MAP or ROW.
func (k Kind) IsNested() bool { return k >= Array }

// Type returns the kind's usual type, nullable: STRING, BYTES, CHAR(1), BINARY(1),
// DECIMAL(10, 0), TIME(0) and TIMESTAMP(6). Nested types have constructors.
func (k Kind) Type() Type {
	switch k {
	case Varchar, Varbinary:
		return k.Of(MaxLength)
	case Char, Binary:
		return k.Of(1)
	case Decimal:
		return k.Of(10)
	case Timestamp, TimestampLTZ:
		return k.Of(6)
	}
	return k.Of(0)
}

// Of returns the nullable type with a length or precision.
func (k Kind) Of(precision int) Type { return Type{Kind: k, Nullable: true, Precision: precision} }

// Type is a SQL type. The zero Type is that of NULL.
type Type struct {
	Kind     Kind
	Nullable bool
	// Unsigned marks a number from a file or a Go program that is stored as the
	// unsigned integer that this is the narrowest type to hold.
	Unsigned  bool
	Precision int      // a string's length; a decimal's digits; a time's digits after the second
	Scale     int      // a decimal's digits after the point
	Fields    []Column // a row's fields; an array's element; a map's key and value; a multiset's element and count
}

// Column is a named type.
type Column struct {
	Name string
	Type Type
}

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Nullable: true, Precision: precision, Scale: scale}
}

// ArrayOf returns ARRAY<element>.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Nullable: true, Fields: []Column{{"element", element}}}
}

// MapOf returns MAP<key, value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Nullable: true, Fields: []Column{{"key", key}, {"value", value}}}
}

// MultisetOf returns MULTISET<element>.
func MultisetOf(element Type) Type {
	t := MapOf(element, Type{Kind: Int})
	t.Kind = Multiset
	return t
}

// RowOf returns ROW<fields>.
func RowOf(fields ...Column) Type { return Type{Kind: Row, Nullable: true, Fields: fields} }

// Element returns the type of an array's or multiset's elements, or of a map's keys.
func (t Type) Element() Type { return t.Fields[0].Type }

// WithNullable returns the type with another nullability.
func (t Type) WithNullable(nullable bool) Type {
	t.Nullable = nullable
	return t
}

// Digits returns an exact number's digits before and after the point.
func (t Type) Digits() (whole, scale int) {
	if t.Kind.IsInteger() {
		return [...]int{3, 5, 10, 19}[t.Kind-TinyInt], 0
	}
	return t.Precision - t.Scale, t.Scale
}

// Signed returns the type with no Unsigned mark at any level.
func (t Type) Signed() Type {
	t.Unsigned, t.Fields = false, slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = f.Type.Signed()
	}
	return t
}

// Equal reports whether the types are the same, whatever their nullability.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Unsigned == u.Unsigned && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Column) bool { return f.Name == g.Name && f.Type.Equal(g.Type) })
}

// String returns Flink's spelling, with NOT NULL where it holds.
func (t Type) String() string { return t.spell(false) }

// Name is String without the outermost NOT NULL.
func (t Type) Name() string { return t.WithNullable(true).spell(false) }

// Serializable is String with STRING and BYTES spelled by their lengths.
func (t Type) Serializable() string { return t.spell(true) }

func (t Type) spell(lengths bool) string {
	name := t.Kind.String()
	switch kind := t.Kind; {
	case kind == Decimal:
		name = fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case kind == Varchar && t.Precision == MaxLength && !lengths:
		name = "STRING"
	case kind == Varbinary && t.Precision == MaxLength && !lengths:
		name = "BYTES"
	case kind.IsText() || kind.IsBinary() || kind == Time || kind.IsTimestamp():
		name += fmt.Sprintf("(%d)", t.Precision)
	case kind == Array || kind == Multiset:
		name += "<" + t.Element().spell(lengths) + ">"
	case kind.IsNested():
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			if fields[i] = f.Type.spell(lengths); kind == Row {
				fields[i] = "`" + strings.ReplaceAll(f.Name, "`", "``") + "` " + fields[i]
			}
		}
		name += "<" + strings.Join(fields, ", ") + ">"
	}
	if !t.Nullable && t.Kind != Null {
		name += " NOT NULL"
	}
	return name
}

// Vector returns the type of the vectors that store the values. Elements and fields are always nullable there.
func (t Type) Vector() vector.Type {
	switch {
	case t.Unsigned:
		return (vector.Uint8 + vector.Kind(t.Kind-SmallInt)).Type()
	case t.Kind == Decimal:
		return vector.DecimalOf(t.Precision, t.Scale)
	case t.Kind == Array:
		return vector.ListOf(t.Element().Vector())
	case t.Kind == Map || t.Kind == Multiset:
		return vector.MapOf(t.Element().Vector(), t.Fields[1].Type.Vector())
	case t.Kind == Row:
		fields := Schema(t.Fields)
		for i := range fields {
			fields[i].Nullable = true
		}
		return vector.StructOf(fields...)
	case t.Kind.IsTemporal():
		return vector.Type{Kind: kinds[t.Kind].stored, Precision: uint8(t.Precision)}
	}
	return kinds[t.Kind].stored.Type()
}

// Field returns the column that stores the values.
func (t Type) Field(name string) vector.Field {
	return vector.Field{Name: name, Type: t.Vector(), Nullable: t.Nullable || t.Kind == Null}
}

// Schema returns the schema that stores the columns.
func Schema(columns []Column) vector.Schema {
	schema := make(vector.Schema, len(columns))
	for i, c := range columns {
		schema[i] = c.Type.Field(c.Name)
	}
	return schema
}

// Columns returns the SQL columns of a schema.
func Columns(schema vector.Schema) []Column {
	columns := make([]Column, len(schema))
	for i, f := range schema {
		columns[i] = Column{f.Name, FromField(f)}
	}
	return columns
}

var kindOfStored = [...]Kind{
	Null, Boolean, TinyInt, SmallInt, Int, BigInt, SmallInt, Int, BigInt, Decimal, Float, Double, Decimal,
	Varchar, Varbinary, Date, Time, Timestamp, TimestampLTZ, DayTime, Array, Map, Row,
}

// FromField returns the SQL type of a column, which stores it as the column does.
func FromField(f vector.Field) Type {
	stored := f.Type
	t := Type{Kind: kindOfStored[stored.Kind], Nullable: f.Nullable, Unsigned: stored.Kind.IsUnsigned(),
		Precision: int(stored.Precision), Scale: int(stored.Scale)}
	switch stored.Kind {
	case vector.Uint64:
		t.Precision = 20
	case vector.String, vector.Bytes:
		t.Precision = MaxLength
	case vector.List:
		t.Fields = ArrayOf(FromField(stored.Fields[0])).Fields
	case vector.Map:
		entry := stored.Fields[0].Type.Fields
		t.Fields = MapOf(FromField(entry[0]), FromField(entry[1])).Fields
	case vector.Struct:
		t.Fields = Columns(stored.Fields)
	}
	return t
}
