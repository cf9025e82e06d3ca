package write

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
	"unsafe"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// appendPlain adds the plain encoding of a flat vector with no NULLs, but for a byte per boolean.
func appendPlain(to *encoding.Scratch[byte], account *memory.Account, leaf *meta.Node, v *vector.Vector) error {
	if leaf.Physical == meta.ByteArray {
		return appendByteArrays(to, account, v)
	}
	dst := to.Extend(account, v.Len*leaf.Width)
	switch kind := v.Type.Kind; {
	case leaf.Physical == meta.FixedLenByteArray:
		for i, value := range vector.Values[vector.Int128](v) {
			binary.BigEndian.PutUint64(dst[16*i:], uint64(value.Hi))
			binary.BigEndian.PutUint64(dst[16*i+8:], value.Lo)
		}
	case leaf.Width == v.Type.Width():
		copy(dst, v.Data)
	case kind == vector.Int8:
		toInt32[int8](dst, v)
	case kind == vector.Int16:
		toInt32[int16](dst, v)
	case kind == vector.Uint8:
		toInt32[uint8](dst, v)
	case kind == vector.Uint16:
		toInt32[uint16](dst, v)
	default:
		toInt32[int64](dst, v)
	}
	return nil
}

func toInt32[T int8 | int16 | uint8 | uint16 | int64](dst []byte, v *vector.Vector) {
	ints := vector.Cast[int32](dst)
	for i, value := range vector.Values[T](v) {
		ints[i] = int32(value)
	}
}

func appendByteArrays(to *encoding.Scratch[byte], account *memory.Account, v *vector.Vector) error {
	// Short values are copied in blocks of a fixed size, which may overshoot.
	const block = 64
	views, start := vector.Values[vector.View](v), to.Len()
	size := 4 * len(views)
	for i := range views {
		size += views[i].Len()
	}
	dst, at := to.Extend(account, size+4+block), 0
	for i := range views {
		view := &views[i]
		n := view.Len()
		*(*[16]byte)(dst[at:]) = *(*[16]byte)(unsafe.Pointer(view))
		if n > vector.MaxInline {
			if src := v.Buffers[uint32(view[1])][view[1]>>32:]; n <= block && len(src) >= block {
				value := *(*[block]byte)(src)
				*(*[block]byte)(dst[at+4:]) = value
			} else {
				copy(dst[at+4:], src[:n])
			}
		}
		at += 4 + n
	}
	to.Truncate(start + size)
	if v.Type.Kind != vector.String || simd.IsASCII(dst[:size]) {
		return nil
	}
	return checkText(v)
}

func checkText(v *vector.Vector) error {
	for i := range v.Len {
		if text := v.Bytes(i); !utf8.Valid(text) {
			return fmt.Errorf("%.60q is not UTF-8, which a Parquet string must be; cast the column to BYTES, or name the input's encoding", text)
		}
	}
	return nil
}
