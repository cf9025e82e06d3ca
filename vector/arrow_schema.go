package vector

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// arrowTypes holds the Arrow type of each kind that has no parameters.
var arrowTypes = [...]arrow.DataType{
	Null: arrow.Null, Bool: arrow.FixedWidthTypes.Boolean,
	Int8: arrow.PrimitiveTypes.Int8, Int16: arrow.PrimitiveTypes.Int16, Int32: arrow.PrimitiveTypes.Int32, Int64: arrow.PrimitiveTypes.Int64,
	Uint8: arrow.PrimitiveTypes.Uint8, Uint16: arrow.PrimitiveTypes.Uint16, Uint32: arrow.PrimitiveTypes.Uint32, Uint64: arrow.PrimitiveTypes.Uint64,
	Float32: arrow.PrimitiveTypes.Float32, Float64: arrow.PrimitiveTypes.Float64,
	String: arrow.BinaryTypes.String, Bytes: arrow.BinaryTypes.Binary,
	Date: arrow.FixedWidthTypes.Date32, Time: arrow.FixedWidthTypes.Time64ns, Duration: arrow.FixedWidthTypes.Duration_ns,
}

// Arrow returns the schema of exported records: with string views, as
// [Exporter.Lend] gives, or with plain strings, as [Exporter.Copy] does.
func (s Schema) Arrow(views bool) *arrow.Schema { return arrow.NewSchema(s.arrowFields(views), nil) }

func (s Schema) arrowFields(views bool) []arrow.Field {
	fields := make([]arrow.Field, len(s))
	for i, f := range s {
		fields[i] = arrow.Field{Name: f.Name, Type: f.Type.arrow(views), Nullable: f.Nullable || f.Type.Kind == Null}
	}
	return fields
}

func (t Type) arrow(views bool) arrow.DataType {
	switch kind := t.Kind; {
	case kind == String && views:
		return arrow.BinaryTypes.StringView
	case kind == Bytes && views:
		return arrow.BinaryTypes.BinaryView
	case kind == Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case kind == Timestamp || kind == Instant:
		timestamp := &arrow.TimestampType{Unit: arrow.Microsecond}
		if t.UnitsPerSecond() == 1e9 {
			timestamp.Unit = arrow.Nanosecond
		}
		if kind == Instant {
			timestamp.TimeZone = "UTC"
		}
		return timestamp
	case kind == List:
		return arrow.ListOf(t.Fields[0].Type.arrow(views))
	case kind == Map:
		entry := t.Fields[0].Type.Fields
		return arrow.MapOf(entry[0].Type.arrow(views), entry[1].Type.arrow(views))
	case kind == Struct:
		return arrow.StructOf(t.Fields.arrowFields(views)...)
	}
	return arrowTypes[t.Kind]
}

// FromArrowSchema returns the schema of imported records, or an error that names a column that has no type here.
func FromArrowSchema(schema *arrow.Schema) (Schema, error) {
	return fromArrowFields(schema.Fields(), "")
}

func fromArrowFields(fields []arrow.Field, prefix string) (Schema, error) {
	schema := make(Schema, len(fields))
	for i, f := range fields {
		t, err := fromArrowType(f.Type, prefix+f.Name)
		if err != nil {
			return nil, err
		}
		schema[i] = Field{Name: f.Name, Type: t, Nullable: f.Nullable || t.Kind == Null}
	}
	return schema, nil
}

func fromArrowType(t arrow.DataType, path string) (Type, error) {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return fromArrowType(t.StorageType(), path)
	case *arrow.DictionaryType:
		return fromArrowType(t.ValueType, path)
	case *arrow.RunEndEncodedType:
		return fromArrowType(t.Encoded(), path)
	case *arrow.StructType:
		fields, err := fromArrowFields(t.Fields(), path+".")
		return StructOf(fields...), err
	case *arrow.MapType:
		entry, err := fromArrowFields([]arrow.Field{t.KeyField(), t.ItemField()}, path+".")
		if err != nil {
			return Type{}, err
		}
		return MapOf(entry[0].Type, entry[1].Type), nil
	case arrow.ListLikeType:
		element, err := fromArrowType(t.Elem(), path+"[]")
		return ListOf(element), err
	case arrow.DecimalType:
		precision, scale := int(t.GetPrecision()), int(t.GetScale())
		if precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
			return Type{}, fmt.Errorf("column %q: the Arrow type %s is not supported; cast it to a decimal of up to %d digits with a scale from 0 to its precision",
				path, t, MaxPrecision)
		}
		return DecimalOf(precision, scale), nil
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return Type{Kind: Instant, Precision: 3 * uint8(t.Unit)}, nil
		}
		return Type{Kind: Timestamp, Precision: 3 * uint8(t.Unit)}, nil
	case *arrow.Time32Type:
		return Type{Kind: Time, Precision: 3 * uint8(t.Unit)}, nil
	case *arrow.Time64Type:
		return Type{Kind: Time, Precision: 3 * uint8(t.Unit)}, nil
	case *arrow.Float16Type:
		return Float32.Type(), nil
	case *arrow.Date64Type:
		return Date.Type(), nil
	case *arrow.LargeStringType, *arrow.StringViewType:
		return String.Type(), nil
	case *arrow.LargeBinaryType, *arrow.BinaryViewType, *arrow.FixedSizeBinaryType:
		return Bytes.Type(), nil
	}
	for kind, known := range arrowTypes {
		if known != nil && known.ID() == t.ID() {
			return Kind(kind).Type(), nil
		}
	}
	return Type{}, fmt.Errorf("column %q: the Arrow type %s is not supported; cast the column or leave it out", path, t)
}

// storedAlike is Equal, except that times may differ in the precision that they state.
func (t Type) storedAlike(u Type) bool {
	return t.Kind == u.Kind && t.UnitsPerSecond() == u.UnitsPerSecond() && (t.Kind != Decimal || t.Equal(u)) &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
			return f.Type.storedAlike(g.Type) && (t.Kind != Struct || f.Name == g.Name)
		})
}
