package meta

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/millrace/millrace/vector"
)

const maxFixedLength = 1 << 28

// physicalKinds gives the kind of a column with no annotation, or an unknown one.
var physicalKinds = [...]vector.Kind{
	Boolean: vector.Bool, Int32: vector.Int32, Int64: vector.Int64, Int96: vector.Timestamp,
	Float: vector.Float32, Double: vector.Float64, ByteArray: vector.Bytes, FixedLenByteArray: vector.Bytes,
}

func (e *element) width() int {
	return [...]int{Boolean: 1, Int32: 4, Int64: 8, Int96: 12, Float: 4, Double: 8, ByteArray: 0, FixedLenByteArray: e.length}[e.physical]
}

// annotatedType returns the type of a leaf whose annotation is known and suits its physical type.
func (e *element) annotatedType() (t vector.Type, ok bool) {
	binary := e.physical == ByteArray || e.physical == FixedLenByteArray
	integral := e.physical == Int32 || e.physical == Int64
	knownUnit := e.precision == 3 || e.precision == 6 || e.precision == 9
	switch e.annotation {
	case asNull:
		return vector.Null.Type(), true
	case asString, asEnum, asJSON:
		return vector.String.Type(), binary
	case AsUUID:
		return vector.String.Type(), e.physical == FixedLenByteArray && e.length == 16
	case AsFloat16:
		return vector.Float32.Type(), e.physical == FixedLenByteArray && e.length == 2
	case asDate:
		return vector.Date.Type(), e.physical == Int32
	case asDecimal:
		valid := e.precision >= 1 && e.precision <= vector.MaxPrecision && e.scale >= 0 && e.scale <= e.precision
		return vector.DecimalOf(e.precision, e.scale), valid && (binary || integral)
	case asTime:
		return vector.Type{Kind: vector.Time, Precision: uint8(e.precision)}, knownUnit && integral
	case asTimestamp:
		t = vector.Type{Kind: vector.Timestamp, Precision: uint8(e.precision)}
		if e.utc {
			t.Kind = vector.Instant
		}
		return t, knownUnit && e.physical == Int64
	case asInteger:
		t.Kind = vector.Uint8
		if e.signed {
			t.Kind = vector.Int8
		}
		t.Kind += vector.Kind(bits.TrailingZeros(uint(e.bits/8)) & 3)
		return t, e.bits == 8*t.Width() && integral && (e.bits == 64) == (e.physical == Int64)
	}
	return t, false
}

// refine returns the type named by hint, if it is stored as t is, and otherwise t.
func refine(t vector.Type, hint string) vector.Type {
	switch t.Kind {
	case vector.Int64:
		if hint == vector.Duration.String() {
			return vector.Duration.Type()
		}
	case vector.Time, vector.Timestamp, vector.Instant:
		for digits := range t.Precision {
			if u := (vector.Type{Kind: t.Kind, Precision: digits}); u.String() == hint && u.UnitsPerSecond() == t.UnitsPerSecond() {
				return u
			}
		}
	}
	return t
}

// SchemaFor returns the schema in which a file stores these columns.
func SchemaFor(columns vector.Schema) (*Schema, error) {
	if len(columns) == 0 {
		return nil, errors.New("a file needs at least one column")
	}
	var b schemaBuilder
	root := &element{name: "schema", group: true}
	for _, f := range columns {
		root.children = append(root.children, b.element(f.Name, f.Type, f.Nullable, 1))
		if b.err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, b.err)
		}
	}
	return newSchema(root, b.hints), nil
}

type schemaBuilder struct {
	hints []string
	err   error
}

// element makes all that is nested optional, except map keys, because equal
// types may differ in their fields' nullability.
func (b *schemaBuilder) element(name string, t vector.Type, nullable bool, depth int) *element {
	e := &element{name: name, group: t.Kind.IsNested()}
	if nullable || t.Kind == vector.Null {
		e.repetition = optional
	}
	if depth > maxDepth {
		b.err = errTooDeep
		return e
	}
	wrap := func(name string, children ...*element) []*element {
		return []*element{{name: name, group: true, repetition: repeated, children: children}}
	}
	switch t.Kind {
	case vector.Struct:
		if len(t.Fields) == 0 {
			b.err = errors.New("a struct needs at least one field")
		}
		for _, f := range t.Fields {
			e.children = append(e.children, b.element(f.Name, f.Type, true, depth+1))
		}
	case vector.List:
		e.annotation, e.children = asList, wrap("list", b.element("element", t.Fields[0].Type, true, depth+2))
	case vector.Map:
		pair := t.Fields[0].Type.Fields
		e.annotation, e.children = asMap, wrap("key_value", b.element("key", pair[0].Type, false, depth+2), b.element("value", pair[1].Type, true, depth+2))
	default:
		e.store(t)
		b.hints = append(b.hints, t.String())
	}
	return e
}

// store makes e a leaf for values of type t.
func (e *element) store(t vector.Type) {
	e.physical = Int64
	if t.Width() <= 4 {
		e.physical = Int32
	}
	switch t.Kind {
	case vector.Null:
		e.annotation = asNull
	case vector.Bool:
		e.physical = Boolean
	case vector.Int8, vector.Int16, vector.Uint8, vector.Uint16, vector.Uint32, vector.Uint64:
		e.logical = integer(8*t.Width(), t.Kind.IsSigned())
	case vector.Float32:
		e.physical = Float
	case vector.Float64:
		e.physical = Double
	case vector.String:
		e.physical, e.annotation = ByteArray, asString
	case vector.Bytes:
		e.physical = ByteArray
	case vector.Date:
		e.annotation = asDate
	case vector.Decimal:
		e.logical = logical{annotation: asDecimal, precision: int(t.Precision), scale: int(t.Scale)}
		if t.Precision <= 9 {
			e.physical = Int32
		} else if t.Width() == 16 {
			e.physical, e.length = FixedLenByteArray, 16
		}
	case vector.Time:
		e.logical = logical{annotation: asTime, precision: 9}
	case vector.Timestamp, vector.Instant:
		e.logical = logical{annotation: asTimestamp, precision: 9, utc: t.Kind == vector.Instant}
		if t.UnitsPerSecond() == 1e6 {
			e.precision = 6
		}
	}
}
