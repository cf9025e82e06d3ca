package rows

import (
	"encoding/binary"

	"github.com/millrace/millrace/vector"
)

// A serialized value keeps every bit, unlike a key. Strings and lists start
// with a 4-byte length, and each field or element with a byte that is 0 for NULL.

// serialize appends a row, which is not NULL, of a flat vector.
func serialize(dst []byte, v *vector.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case kind.IsView():
		value := vector.Values[vector.View](v)[row].Bytes(v.Buffers)
		return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
	case kind == vector.Struct:
		for _, child := range v.Children {
			dst = serializeChild(dst, child, row)
		}
		return dst
	case kind.IsNested():
		offsets := vector.Values[int32](v)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(offsets[row+1]-offsets[row]))
		for i := offsets[row]; i < offsets[row+1]; i++ {
			dst = serializeChild(dst, v.Children[0], int(i))
		}
		return dst
	}
	width := v.Type.Width()
	return append(dst, v.Data[row*width:][:width]...)
}

func serializeChild(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, 0)
	}
	return serialize(append(dst, 1), v, row)
}

// serializedSize returns the bytes that serialize appends.
func serializedSize(v *vector.Vector, row int) (size int) {
	switch kind := v.Type.Kind; {
	case kind.IsView():
		return 4 + vector.Values[vector.View](v)[row].Len()
	case kind == vector.Struct:
		for _, child := range v.Children {
			size += childSize(child, row)
		}
		return size
	case kind.IsNested():
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			size += childSize(v.Children[0], int(i))
		}
		return 4 + size
	}
	return v.Type.Width()
}

func childSize(v *vector.Vector, row int) int {
	if v.IsNull(row) {
		return 1
	}
	return 1 + serializedSize(v, row)
}

// deserialize adds the value at the start of data to b, and returns the rest.
func deserialize(b *vector.Builder, data []byte) (rest []byte) {
	t := b.Type()
	switch width := t.Width(); {
	case t.Kind.IsView():
		end := 4 + binary.LittleEndian.Uint32(data)
		b.AppendBytes(data[4:end])
		return data[end:]
	case t.Kind == vector.Struct:
		for i := range t.Fields {
			data = deserializeChild(b.Child(i), data)
		}
	case t.Kind.IsNested():
		count := binary.LittleEndian.Uint32(data)
		for data = data[4:]; count > 0; count-- {
			data = deserializeChild(b.Child(0), data)
		}
	default:
		return data[copy(vector.Extend[byte](b, 1), data[:width]):]
	}
	b.EndRow()
	return data
}

func deserializeChild(b *vector.Builder, data []byte) (rest []byte) {
	if data[0] == 0 {
		b.AppendNull()
		return data[1:]
	}
	return deserialize(b, data[1:])
}
