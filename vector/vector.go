package vector

import (
	"encoding/binary"
	"unsafe"
)

// Encoding says how a vector's rows map to its stored values.
type Encoding uint8

// The encodings. The children of a nested vector, and a dictionary's values, are always Flat.
const (
	Flat       Encoding = iota // one value per row
	Constant                   // one value, and one validity bit, for all rows
	Dictionary                 // Data holds an int32 per row that indexes Dict
)

// Vector is one column of a batch. What a NULL row or an unselected row holds
// is arbitrary: such a view or dictionary index must not be followed. Offsets
// are the exception, and ascend over all rows.
type Vector struct {
	Type     Type
	Encoding Encoding
	Len      int
	Valid    Bitmap    // a set bit per row that is not NULL; nil when none is
	Data     []byte    // values; for lists and maps, Len+1 offsets
	Buffers  [][]byte  // the bytes that long views refer to
	Children []*Vector // a struct's fields, row for row; a list's or map's elements
	Dict     *Vector   // a dictionary's values, none NULL
	DictID   uint64    // when not 0, vectors with equal ids have equal dictionaries
}

// Element is a Go type that a vector stores.
type Element interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64 | ~[2]uint64 | Int128
}

// Values returns Data as values of type T, without copying.
func Values[T Element](v *Vector) []T { return Cast[T](v.Data) }

// Cast returns the memory of a slice as values of another type. It must be aligned for them.
func Cast[To, From Element](from []From) []To {
	size := len(from) * int(unsafe.Sizeof(*new(From)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size/int(unsafe.Sizeof(*new(To))))
}

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int) bool {
	if v.Encoding == Constant {
		row = 0
	}
	return v.Valid != nil && !v.Valid.Get(row)
}

// Resolve returns the vector that stores the value of a row that is not NULL, and its index there.
func (v *Vector) Resolve(row int) (*Vector, int) {
	switch v.Encoding {
	case Constant:
		return v, 0
	case Dictionary:
		return v.Dict, int(Values[int32](v)[row])
	}
	return v, row
}

// Bytes lends the value of a row of a String or Bytes vector. The row must not be NULL.
func (v *Vector) Bytes(row int) []byte {
	v, row = v.Resolve(row)
	return Values[View](v)[row].Bytes(v.Buffers)
}

// MaxInline is the length up to which a view holds its bytes itself.
const MaxInline = 12

// View is an Arrow string view: a 4-byte length, and then either the bytes,
// padded with zeros, or their first 4, a buffer's index and an offset into it.
type View [2]uint64

// MakeView returns the view of value. Unless it is inlined, value must be at offset in that buffer.
func MakeView(value []byte, buffer, offset int) View {
	n := len(value)
	switch {
	case n > MaxInline:
		return View{uint64(n) | uint64(binary.LittleEndian.Uint32(value))<<32, uint64(buffer) | uint64(offset)<<32}
	case n >= 8:
		return View{uint64(n) | uint64(binary.LittleEndian.Uint32(value))<<32, binary.LittleEndian.Uint64(value[n-8:]) >> (8 * (MaxInline - n))}
	case n >= 4:
		return View{uint64(n) | uint64(binary.LittleEndian.Uint32(value))<<32, uint64(binary.LittleEndian.Uint32(value[n-4:])) >> (8 * (8 - n))}
	case n > 0:
		return View{uint64(n) | uint64(value[0])<<32 | uint64(value[n/2])<<(32+8*(n/2)) | uint64(value[n-1])<<(24+8*n)}
	}
	return View{}
}

// Len returns the length of the value.
func (v *View) Len() int { return int(uint32(v[0])) }

// Bytes lends the value. An inlined one points into the view itself.
func (v *View) Bytes(buffers [][]byte) []byte {
	n := v.Len()
	if n <= MaxInline {
		return (*[16]byte)(unsafe.Pointer(v))[4 : 4+n]
	}
	offset := int(v[1] >> 32)
	return buffers[uint32(v[1])][offset : offset+n]
}

// Bitmap holds a bit per row, least significant first.
type Bitmap []uint64

// Get reports whether bit i is set.
func (b Bitmap) Get(i int) bool { return b[i>>6]>>(uint(i)&63)&1 != 0 }

// Set sets bit i.
func (b Bitmap) Set(i int) { b[i>>6] |= 1 << (uint(i) & 63) }

// Clear clears bit i.
func (b Bitmap) Clear(i int) { b[i>>6] &^= 1 << (uint(i) & 63) }
