// Package orderkey encodes values as bytes whose order under bytes.Compare is
// the order of the values. Equal values have equal bytes: both zeros are one
// value, and all NaNs are one value above every number.
//
// A value is a marker, which says whether it is NULL, and then:
//   - for a fixed-width type, its rank in big-endian order, or zeros for NULL;
//   - for a string, its bytes with each 00 written as 00 FF, and then 00 00;
//   - for a struct, its fields;
//   - for a list or map, its elements and then 00.
//
// No encoding is a prefix of another, so keys concatenate, and a descending
// key inverts the bytes after its first marker.
package orderkey

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace/millrace/vector"
)

// The markers, in ascending order.
const (
	endOfList byte = iota
	nullFirst
	notNull
	nullLast
)

const escapedZero = 0xFF

// AppendValue appends the ascending encoding of a row of v, with NULL first.
func AppendValue(dst []byte, v *vector.Vector, row int) []byte {
	width, kind := v.Type.Width(), v.Type.Kind
	if v.IsNull(row) {
		return append(append(dst, nullFirst), make([]byte, fixedWidth(v.Type))...)
	}
	dst = append(dst, notNull)
	v, row = v.Resolve(row)
	switch {
	case kind.IsView():
		return appendEscaped(dst, vector.Values[vector.View](v)[row].Bytes(v.Buffers))
	case kind == vector.Struct:
		for _, child := range v.Children {
			dst = AppendValue(dst, child, row)
		}
		return dst
	case kind.IsNested():
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			dst = AppendValue(dst, v.Children[0], int(i))
		}
		return append(dst, endOfList)
	case width == 16:
		value := vector.Values[vector.Int128](v)[row]
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(value.Hi)^signBit), value.Lo)
	}
	var word [8]byte
	copy(word[8-width:], v.Data[row*width:])
	ranks := [1]uint64{binary.LittleEndian.Uint64(word[:])}
	Rank(ranks[:], kind, width)
	binary.BigEndian.PutUint64(word[:], ranks[0])
	return append(dst, word[:width]...)
}

// fixedWidth returns the bytes that follow every marker of a type; 0 if they vary.
func fixedWidth(t vector.Type) int {
	if t.Kind.IsView() {
		return 0
	}
	return t.Width()
}

func appendEscaped(dst, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(dst, value...), 0, 0)
		}
		dst = append(append(dst, value[:zero+1]...), escapedZero)
		value = value[zero+1:]
	}
}

// DecodeValue adds to b the value that [AppendValue] wrote at the start of key,
// and returns the bytes after it.
func DecodeValue(b *vector.Builder, key []byte) (rest []byte) {
	t := b.Type()
	marker, key := key[0], key[1:]
	switch {
	case marker != notNull:
		b.AppendNull()
	case t.Kind.IsView():
		return decodeEscaped(b, key)
	case t.Kind == vector.Struct:
		for i := range t.Fields {
			key = DecodeValue(b.Child(i), key)
		}
		b.EndRow()
	case t.Kind.IsNested():
		for key[0] != endOfList {
			key = DecodeValue(b.Child(0), key)
		}
		b.EndRow()
		return key[1:]
	default:
		decodeFixed(b, t.Kind, key[:t.Width()])
	}
	return key[fixedWidth(t):]
}

func decodeEscaped(b *vector.Builder, key []byte) (rest []byte) {
	var value []byte
	for {
		zero := bytes.IndexByte(key, 0)
		switch {
		case key[zero+1] == escapedZero:
			value, key = append(value, key[:zero+1]...), key[zero+2:]
			continue
		case value == nil:
			value = key[:zero]
		default:
			value = append(value, key[:zero]...)
		}
		b.AppendBytes(value)
		return key[zero+2:]
	}
}

func decodeFixed(b *vector.Builder, kind vector.Kind, key []byte) {
	var word [8]byte
	copy(word[:], key)
	value := unrank(binary.BigEndian.Uint64(word[:]), kind)
	switch len(key) {
	case 1:
		vector.Append(b, uint8(value>>56))
	case 2:
		vector.Append(b, uint16(value>>48))
	case 4:
		vector.Append(b, uint32(value>>32))
	case 8:
		vector.Append(b, value)
	default:
		vector.Append(b, vector.Int128{Hi: int64(value), Lo: binary.BigEndian.Uint64(key[8:])})
	}
}
