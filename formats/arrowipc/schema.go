package arrowipc

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/vector"
)

const (
	maxDepth = 64
	// A schema's fields may share their bytes, so each counts as fieldCost plus the length of its path.
	maxSchemaCost, fieldCost = 16 << 20, 128
)

// The members of the format's Type union.
const (
	typeNull = iota + 1
	typeInt
	typeFloat
	typeBinary
	typeUtf8
	typeBool
	typeDecimal
	typeDate
	typeTime
	typeTimestamp
	typeInterval
	typeList
	typeStruct
	typeUnion
	typeFixedSizeBinary
	typeFixedSizeList
	typeMap
	typeDuration
	typeLargeBinary
	typeLargeUtf8
	typeLargeList
	typeRunEnd
	typeBinaryView
	typeUtf8View
	typeListView
	typeLargeListView
)

var plainTypes = map[int64]arrow.DataType{
	typeNull: arrow.Null, typeBool: arrow.FixedWidthTypes.Boolean, typeInterval: arrow.FixedWidthTypes.MonthInterval,
	typeBinary: arrow.BinaryTypes.Binary, typeLargeBinary: arrow.BinaryTypes.LargeBinary, typeBinaryView: arrow.BinaryTypes.BinaryView,
	typeUtf8: arrow.BinaryTypes.String, typeLargeUtf8: arrow.BinaryTypes.LargeString, typeUtf8View: arrow.BinaryTypes.StringView,
}

// field is a column, or a part of one, as record batches lay it out.
type field struct {
	arrow.Field
	children     []*field
	values       *field // a dictionary's
	dictionaryID int64
}

// schema is a file's columns. One that is unsupported is an error only when it is read.
type schema struct {
	fields       []*field
	columns      vector.Schema
	unsupported  []error
	dictionaries map[int64]*field // their values
	cost         int
}

func parseSchema(t table) (*schema, error) {
	if t.number(0, 2, 0) != 0 {
		return nil, errors.New("big-endian Arrow data is not supported; convert it to little-endian")
	}
	s := &schema{dictionaries: map[int64]*field{}}
	for ft := range t.tables(1) {
		f, err := s.parseField(ft, 1, 0)
		if err != nil {
			return nil, err
		}
		column, err := vector.FromArrowSchema(arrow.NewSchema([]arrow.Field{f.Field}, nil))
		if err == nil && f.nestsDictionaries(false) {
			err = fmt.Errorf("column %q: a dictionary within a dictionary is not supported; decode one or leave the column out", f.Name)
		}
		if err != nil {
			column = vector.Schema{{Name: f.Name, Nullable: true}}
		}
		s.fields, s.columns, s.unsupported = append(s.fields, f), append(s.columns, column[0]), append(s.unsupported, err)
	}
	if t.bad || t.at == 0 {
		return nil, block.Corrupt("the schema is malformed")
	}
	return s, nil
}

func (s *schema) match(wanted vector.Schema, columns []int) (*conform.Plan, error) {
	return conform.MatchSupported(s.columns, s.unsupported, wanted, columns)
}

func (f *field) nestsDictionaries(within bool) bool {
	if f.values != nil {
		return within || f.values.nestsDictionaries(true)
	}
	return slices.ContainsFunc(f.children, func(child *field) bool { return child.nestsDictionaries(within) })
}

func (s *schema) parseField(t table, depth, pathLength int) (*field, error) {
	name := t.vector(0, 1)
	pathLength += len(name)
	if s.cost += fieldCost + pathLength; s.cost > maxSchemaCost || depth > maxDepth {
		return nil, fmt.Errorf("the schema exceeds the limits of %d levels and about 100,000 fields", maxDepth)
	}
	f := &field{Field: arrow.Field{Name: string(name), Nullable: t.number(1, 1, 0) != 0}}
	var children []arrow.Field
	for ct := range t.tables(5) {
		child, err := s.parseField(ct, depth+1, pathLength)
		if err != nil {
			return nil, err
		}
		f.children, children = append(f.children, child), append(children, child.Field)
	}
	kind := t.number(2, 1, 0)
	if f.Type = nestedType(kind, t.child(3), children); f.Type == nil && len(children) == 0 {
		f.Type = leafType(kind, t.child(3))
	}
	if f.Type == nil {
		return nil, block.Corrupt("the type of the field %q is malformed or unknown", f.Name)
	}
	encoding := t.child(4)
	if encoding.at == 0 {
		return f, nil
	}
	encoded := &field{Field: f.Field, values: f, dictionaryID: encoding.number(0, 8, 0)}
	index := arrow.PrimitiveTypes.Int32
	if it := encoding.child(1); it.at != 0 {
		index = leafType(typeInt, it)
	}
	if other := s.dictionaries[encoded.dictionaryID]; index == nil || other != nil && !arrow.TypeEqual(other.Type, f.Type) {
		return nil, block.Corrupt("the dictionary of the field %q is malformed", f.Name)
	}
	encoded.Type = &arrow.DictionaryType{IndexType: index, ValueType: f.Type}
	s.dictionaries[encoded.dictionaryID] = f
	return encoded, nil
}

// choose returns the i-th type, or nil.
func choose(i int64, types ...arrow.DataType) arrow.DataType {
	if i < 0 || i >= int64(len(types)) {
		return nil
	}
	return types[i]
}

// doublings returns how often least is doubled to give width, or -1.
func doublings(width, least int64) int64 {
	if n := bits.TrailingZeros64(uint64(width / least)); width > 0 && least<<n == width {
		return int64(n)
	}
	return -1
}

// leafType returns a type that has no children, or nil if it is malformed.
func leafType(kind int64, t table) arrow.DataType {
	p, w := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	switch kind {
	case typeInt:
		rank := doublings(t.number(0, 4, 0), 8)
		if t.number(1, 1, 0) != 0 {
			return choose(rank, p.Int8, p.Int16, p.Int32, p.Int64)
		}
		return choose(rank, p.Uint8, p.Uint16, p.Uint32, p.Uint64)
	case typeFloat:
		return choose(t.number(0, 2, 0), w.Float16, p.Float32, p.Float64)
	case typeDecimal:
		precision, scale := int32(t.number(0, 4, 0)), int32(t.number(1, 4, 0))
		return choose(doublings(t.number(2, 4, 128), 32),
			&arrow.Decimal32Type{Precision: precision, Scale: scale}, &arrow.Decimal64Type{Precision: precision, Scale: scale},
			&arrow.Decimal128Type{Precision: precision, Scale: scale}, &arrow.Decimal256Type{Precision: precision, Scale: scale})
	case typeDate:
		return choose(t.number(0, 2, 1), w.Date32, w.Date64)
	case typeTime:
		return choose(t.number(0, 2, 1), w.Time32s, w.Time32ms, w.Time64us, w.Time64ns)
	case typeDuration:
		return choose(t.number(0, 2, 1), w.Duration_s, w.Duration_ms, w.Duration_us, w.Duration_ns)
	case typeTimestamp:
		unit := t.number(0, 2, 0)
		if len(t.vector(1, 1)) > 0 {
			return choose(unit, w.Timestamp_s, w.Timestamp_ms, w.Timestamp_us, w.Timestamp_ns)
		}
		if 0 <= unit && unit <= int64(arrow.Nanosecond) {
			return &arrow.TimestampType{Unit: arrow.TimeUnit(unit)}
		}
	case typeFixedSizeBinary:
		if width := t.number(0, 4, 0); width >= 0 {
			return &arrow.FixedSizeBinaryType{ByteWidth: int(width)}
		}
	}
	return plainTypes[kind]
}

// nestedType returns a type that has children, or nil if it is malformed.
func nestedType(kind int64, t table, children []arrow.Field) arrow.DataType {
	switch {
	case kind == typeStruct:
		return arrow.StructOf(children...)
	case kind == typeUnion:
		// A union is only ever skipped, for which its mode is enough.
		return choose(t.number(0, 2, 0), arrow.SparseUnionOf(nil, nil), arrow.DenseUnionOf(nil, nil))
	case kind == typeRunEnd && len(children) == 2 && arrow.IsSignedInteger(children[0].Type.ID()) && children[0].Type.ID() != arrow.INT8:
		return arrow.RunEndEncodedOf(children[0].Type, children[1].Type)
	case len(children) != 1:
		return nil
	}
	switch element := children[0]; kind {
	case typeList:
		return arrow.ListOfField(element)
	case typeLargeList:
		return arrow.LargeListOfField(element)
	case typeListView:
		return arrow.ListViewOfField(element)
	case typeLargeListView:
		return arrow.LargeListViewOfField(element)
	case typeFixedSizeList:
		if size := t.number(0, 4, 0); size > 0 {
			return arrow.FixedSizeListOfField(int32(size), element)
		}
	case typeMap:
		if entry, ok := element.Type.(*arrow.StructType); ok && entry.NumFields() == 2 {
			return arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
		}
	}
	return nil
}
