// Package rowcodec is the frozen encoding of rows in keyed state.
//
// A row is its values one after another, so rows can be concatenated, and the
// encoding of two groups of columns side by side is that of all of them. A row
// with no columns is the one byte 1. Equal values have equal bytes: the two
// zeros of a float are stored as one, and so are all NaNs. Nullability plays no part.
//
// Each value starts with a number. The byte 0 is NULL, 1 to 247 are the numbers
// 0 to 246, and 248 to 255 lead 1 to 8 little-endian bytes. The number is an
// integer (zigzag if signed), a float's bits with their bytes reversed, the
// length of the bytes or elements that follow, or 0 before a struct's fields.
// A wide decimal is two numbers.
package rowcodec

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/vector"
)

const (
	tagNull       = 0
	tagZero       = 1
	tagLong       = 248
	maxNumberSize = 9
)

// ErrDamaged reports bytes that are not a row of the schema.
var ErrDamaged = errors.New("a row in keyed state is damaged")

// putNumber writes at dst[at], where there is room for maxNumberSize bytes, and returns the end.
func putNumber(dst []byte, at int, n uint64) int {
	if n < tagLong-tagZero {
		dst[at] = byte(n) + tagZero
		return at + 1
	}
	size := (bits.Len64(n) + 7) >> 3
	dst[at] = byte(tagLong - 1 + size)
	binary.LittleEndian.PutUint64(dst[at+1:], n)
	return at + 1 + size
}

func appendNumber(dst []byte, n uint64) []byte {
	at := len(dst)
	dst = slices.Grow(dst, maxNumberSize)[:at+maxNumberSize]
	return dst[:putNumber(dst, at, n)]
}

func isNull(src []byte, at int) bool { return uint(at) < uint(len(src)) && src[at] == tagNull }

// number reads the number at src[at], and returns its end: -1 if it is NULL or cut short.
func number(src []byte, at int) (n uint64, end int) {
	if uint(at) >= uint(len(src)) || src[at] == tagNull {
		return 0, -1
	}
	tag := int(src[at])
	if tag < tagLong {
		return uint64(tag - tagZero), at + 1
	}
	size := tag - tagLong + 1
	switch end = at + 1 + size; {
	case end > len(src):
		return 0, -1
	case end >= 8:
		return binary.LittleEndian.Uint64(src[end-8:]) >> (uint(64-8*size) & 63), end
	}
	for i := end - 1; i > at; i-- {
		n = n<<8 | uint64(src[i])
	}
	return n, end
}

// length is number for a count of bytes or elements, which cannot exceed the bytes that are left.
func length(src []byte, at int) (n, end int) {
	count, end := number(src, at)
	if end < 0 || count > uint64(len(src)-end) {
		return 0, -1
	}
	return int(count), end
}

func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// class is how a type is stored, in a vector and in a row.
type class uint8

const (
	classInt8 class = iota
	classInt16
	classInt32
	classInt64
	classUint8
	classUint16
	classUint32
	classUint64
	classFloat32
	classFloat64
	classWide
	classBytes
	classList
	classStruct
)

// shape is a type, reduced to what the encoding depends on.
type shape struct {
	class    class
	children []shape
}

func shapesOf(schema vector.Schema) []shape {
	shapes := make([]shape, len(schema))
	for i, f := range schema {
		shapes[i] = shape{classOf(f.Type), shapesOf(f.Type.Fields)}
	}
	return shapes
}

func classOf(t vector.Type) class {
	switch kind := t.Kind; {
	case kind == vector.Struct:
		return classStruct
	case kind.IsNested():
		return classList
	case kind.IsView():
		return classBytes
	case kind == vector.Float32:
		return classFloat32
	case kind == vector.Float64:
		return classFloat64
	case kind.IsUnsigned() || kind == vector.Bool || kind == vector.Null:
		return classUint8 + class(bits.TrailingZeros(uint(t.Width())))
	}
	if t.Width() > 8 {
		return classWide
	}
	return classInt8 + class(bits.TrailingZeros(uint(t.Width())))
}
