package codec

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"

	"github.com/millrace/millrace/internal/simd"
)

//go:generate go run -C ../../../../internal/simd/gen ./snappy -out ../../../formats/parquet/internal/codec/snappy_amd64.s -stubs ../../../formats/parquet/internal/codec/snappy_amd64.go -pkg codec

// decodeSnappy has its own kernel because pages of numbers are tiny literals
// and copies in no predictable order, on which s2 mostly mispredicts branches.
func decodeSnappy(dst, src []byte) error {
	size, s := binary.Uvarint(src)
	if s <= 0 || size != uint64(len(dst)) {
		return errLength
	}
	if !simd.AVX2() {
		_, err := s2.Decode(dst, src)
		return err
	}
	d := 0
	for s < len(src) {
		d, s = decodeElementsAVX2(dst, src, d, s)
		written, read := decodeElement(dst, src[s:], d)
		if read == 0 {
			return s2.ErrCorrupt
		}
		d, s = d+written, s+read
	}
	return exactly(len(dst), d, nil)
}

// decodeElement decodes the element that starts src to dst[d:]. It reads nothing if that is invalid.
func decodeElement(dst, src []byte, d int) (written, read int) {
	var head [5]byte
	copy(head[:], src)
	tag, next := int(head[0]), int(binary.LittleEndian.Uint32(head[1:]))
	length := tag>>2 + 1
	var offset int
	switch tag & 3 {
	case 0:
		if read = 1; length > 60 {
			read += length - 60
			length = next&(1<<(8*(length-60))-1) + 1
		}
		if read+length > len(src) || d+length > len(dst) {
			return 0, 0
		}
		return copy(dst[d:], src[read:read+length]), read + length
	case 1:
		read, length, offset = 2, tag>>2&7+4, tag>>5<<8|next&0xFF
	case 2:
		read, offset = 3, next&0xFFFF
	default:
		read, offset = 5, next
	}
	if read > len(src) || offset == 0 || offset > d || d+length > len(dst) {
		return 0, 0
	}
	for i := d; i < d+length; i++ {
		dst[i] = dst[i-offset]
	}
	return length, read
}
