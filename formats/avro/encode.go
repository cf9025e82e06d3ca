package avro

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"

	"github.com/millrace/millrace/vector"
)

// field is how a column, or a part of one, is written.
type field struct {
	path     string
	kind     vector.Kind
	nullable bool  // a union of null and the type
	factor   int64 // from the file's unit of time to the column's
	children []*field
}

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// schemaWriter counts records, whose names must differ.
type schemaWriter struct{ records int }

// describe returns how f is written, and its Avro type.
func (s *schemaWriter) describe(f vector.Field, path string) (*field, any, error) {
	out := &field{path: path, kind: f.Type.Kind, nullable: f.Nullable && f.Type.Kind != vector.Null, factor: 1}
	schema, err := s.describeType(out, f.Type)
	if out.nullable {
		schema = []any{"null", schema}
	}
	return out, schema, err
}

func (s *schemaWriter) describeType(f *field, t vector.Type) (any, error) {
	const uint64Digits = 20
	switch t.Kind {
	case vector.Int8, vector.Int16, vector.Uint8, vector.Uint16:
		return "int", nil
	case vector.Uint32:
		return "long", nil
	case vector.Uint64:
		return s.describeType(f, vector.DecimalOf(uint64Digits, 0))
	case vector.Decimal:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}, nil
	case vector.Struct:
		return s.describeRecord(f, t.Fields)
	case vector.List:
		element, items, err := s.describe(t.Fields[0], f.path+"[]")
		f.children = []*field{element}
		return object{"type": "array", "items": items}, err
	case vector.Map:
		entry := t.Fields[0].Type.Fields
		if entry[0].Type.Kind != vector.String {
			return nil, fmt.Errorf("column %q: the keys of an Avro map are strings, not %s; cast them", f.path, entry[0].Type)
		}
		value, values, err := s.describe(entry[1], f.path+"[]")
		f.children = []*field{{path: f.path, kind: vector.Struct, children: []*field{{path: f.path, kind: vector.String}, value}}}
		return object{"type": "map", "values": values}, err
	}
	for name, primitive := range primitives {
		if primitive.column == t.Kind {
			return name, nil
		}
	}
	var best temporal
	for _, candidate := range temporals {
		if candidate.typ.Kind == t.Kind && (best.name == "" || best.typ.Precision < t.Precision) {
			best = candidate
		}
	}
	f.factor = best.factor
	return object{"type": best.base, "logicalType": best.name}, nil
}

func (s *schemaWriter) describeRecord(record *field, columns vector.Schema) (any, error) {
	name, prefix := "Row", ""
	if s.records++; s.records > 1 {
		name, prefix = name+strconv.Itoa(s.records), record.path+"."
	}
	fields, seen := make([]object, len(columns)), map[string]bool{}
	for i, column := range columns {
		if !validName.MatchString(column.Name) || seen[column.Name] {
			return nil, fmt.Errorf("column %q: Avro's names are unique, hold only ASCII letters, digits and _, and start with no digit; rename it", prefix+column.Name)
		}
		seen[column.Name] = true
		f, schema, err := s.describe(column, prefix+column.Name)
		if err != nil {
			return nil, err
		}
		record.children, fields[i] = append(record.children, f), object{"name": column.Name, "type": schema}
		if f.nullable {
			fields[i]["default"] = nil
		}
	}
	return object{"type": "record", "name": name, "fields": fields}, nil
}

// valueWriter appends values to a block, and keeps the first error.
type valueWriter struct {
	data []byte
	err  error
}

func (w *valueWriter) long(n int64) { w.data = binary.AppendVarint(w.data, n) }

func (w *valueWriter) bytes(b []byte) {
	w.data = append(binary.AppendVarint(w.data, int64(len(b))), b...)
}

func (w *valueWriter) fail(f *field, problem string) {
	if w.err == nil {
		w.err = fmt.Errorf("column %q: %s", f.path, problem)
	}
}

// write appends a row of the flat vector v.
func (w *valueWriter) write(f *field, v *vector.Vector, row int) {
	const nullBranch, valueBranch = 0, 2 // as varints
	if v.Valid != nil && !v.Valid.Get(row) {
		if f.nullable {
			w.data = append(w.data, nullBranch)
		} else if f.kind != vector.Null {
			w.fail(f, "a NULL is in a field that is NOT NULL")
		}
		return
	}
	if f.nullable {
		w.data = append(w.data, valueBranch)
	}
	switch f.kind {
	case vector.Bool:
		w.data = append(w.data, v.Data[row])
	case vector.Int8:
		w.long(int64(int8(v.Data[row])))
	case vector.Uint8:
		w.long(int64(v.Data[row]))
	case vector.Int16:
		w.long(int64(vector.Values[int16](v)[row]))
	case vector.Uint16:
		w.long(int64(vector.Values[uint16](v)[row]))
	case vector.Int32, vector.Date:
		w.long(int64(vector.Values[int32](v)[row]))
	case vector.Uint32:
		w.long(int64(vector.Values[uint32](v)[row]))
	case vector.Int64, vector.Duration, vector.Time, vector.Timestamp, vector.Instant:
		n := vector.Values[int64](v)[row]
		if f.factor > 1 {
			if n%f.factor != 0 {
				w.fail(f, "the time "+v.Value(row).String()+" has more digits than Avro's type for it; cast it to a precision of 6 or less")
			}
			n /= f.factor
		}
		w.long(n)
	case vector.Float32:
		w.data = binary.LittleEndian.AppendUint32(w.data, vector.Values[uint32](v)[row])
	case vector.Float64:
		w.data = binary.LittleEndian.AppendUint64(w.data, vector.Values[uint64](v)[row])
	case vector.String, vector.Bytes:
		w.bytes(vector.Values[vector.View](v)[row].Bytes(v.Buffers))
	case vector.Uint64:
		w.decimal(vector.Int128{Lo: vector.Values[uint64](v)[row]})
	case vector.Decimal:
		if v.Type.Width() == 8 {
			w.decimal(vector.Widen(vector.Values[int64](v)[row]))
		} else {
			w.decimal(vector.Values[vector.Int128](v)[row])
		}
	case vector.Struct:
		for i, child := range f.children {
			w.write(child, v.Children[i], row)
		}
	case vector.List, vector.Map:
		if offsets := vector.Values[int32](v)[row:]; offsets[1] > offsets[0] {
			w.long(int64(offsets[1] - offsets[0]))
			for i := offsets[0]; i < offsets[1]; i++ {
				w.write(f.children[0], v.Children[0], int(i))
			}
		}
		w.long(0)
	}
}

// decimal appends the fewest big-endian bytes that keep n and its sign.
func (w *valueWriter) decimal(n vector.Int128) {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(n.Hi))
	binary.BigEndian.PutUint64(whole[8:], n.Lo)
	sign := n.Hi >> 63
	significant := bits.Len64(n.Lo ^ uint64(sign))
	if n.Hi != sign {
		significant = 64 + bits.Len64(uint64(n.Hi^sign))
	}
	w.bytes(whole[len(whole)-1-significant/8:])
}
