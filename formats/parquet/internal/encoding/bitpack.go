// Package encoding holds Parquet's integer encodings: bit packing, its hybrid
// with run lengths, and deltas.
package encoding

import (
	"encoding/binary"
	"errors"

	"github.com/millrace/millrace/internal/simd"
)

//go:generate go run -C ../../../../internal/simd/gen ./parquetruns -out ../../../formats/parquet/internal/encoding/kernels_amd64.s -stubs ../../../formats/parquet/internal/encoding/kernels_amd64.go -pkg encoding

// ErrCorrupt means that encoded values are malformed or end early.
var ErrCorrupt = errors.New("a page's values are corrupt or end early")

// unpackReach is the most that unpacking eight values reads.
const unpackReach = 40

// unpack fills dst, a multiple of eight values, from width bits each, at most
// 32. Bits past the end of src are zeros.
func unpack(dst []int32, src []byte, width int) {
	if width == 0 {
		clear(dst)
		return
	}
	if len(src) >= unpackReach {
		groups := min(len(dst)/8, (len(src)-unpackReach)/width+1)
		unpackGroups(dst[:8*groups], src, width)
		dst, src = dst[8*groups:], src[groups*width:]
	}
	for ; len(dst) > 0; dst = dst[8:] {
		var padded [unpackReach]byte
		copy(padded[:], src)
		unpackGroups(dst[:8], padded[:], width)
		src = src[min(width, len(src)):]
	}
}

// layouts holds, by width, the four bytes that have each of eight values and
// its shift in them. The last four values count bytes from width/2.
var layouts = func() (layouts [26][2][32]byte) {
	for width := range layouts {
		for lane := range 8 {
			bit := lane*width - lane/4*(width/2*8)
			binary.LittleEndian.PutUint32(layouts[width][0][4*lane:], uint32(bit/8)*0x01010101+0x03020100)
			layouts[width][1][4*lane] = byte(bit % 8)
		}
	}
	return layouts
}()

// unpackGroups needs unpackReach bytes at the start of each group.
func unpackGroups(dst []int32, src []byte, width int) {
	if width < len(layouts) && simd.AVX2() {
		unpackAVX2(dst, &src[0], width, &layouts[width])
		return
	}
	w, mask := uint(width)&63, uint64(1)<<width-1
	for ; len(dst) >= 8; dst, src = dst[8:], src[width:] {
		out, in := (*[8]int32)(dst), (*[unpackReach]byte)(src)
		if w <= 8 {
			word := binary.LittleEndian.Uint64(in[:])
			spread4((*[4]int32)(out[:4]), word, w, mask)
			spread4((*[4]int32)(out[4:]), word>>(4*w&63), w, mask)
			continue
		}
		if w <= 16 {
			spread4((*[4]int32)(out[:4]), binary.LittleEndian.Uint64(in[:]), w, mask)
			spread4((*[4]int32)(out[4:]), binary.LittleEndian.Uint64(in[w/2:])>>(4*w&7), w, mask)
			continue
		}
		for i := range out {
			bit := uint(i) * w
			out[i] = int32(binary.LittleEndian.Uint64(in[bit>>3&31:]) >> (bit & 7) & mask)
		}
	}
}

func spread4(out *[4]int32, word uint64, w uint, mask uint64) {
	out[0] = int32(word & mask)
	word >>= w & 63
	out[1] = int32(word & mask)
	word >>= w & 63
	out[2] = int32(word & mask)
	word >>= w & 63
	out[3] = int32(word & mask)
}

// bitsAt returns the width bits, at most 64, that start at a bit of src.
func bitsAt(src []byte, bit, width int) uint64 {
	var padded [16]byte
	copy(padded[:], src[min(bit>>3, len(src)):])
	shift := uint(bit & 7)
	return (binary.LittleEndian.Uint64(padded[:])>>shift | uint64(padded[8])<<(64-shift)) & (1<<width - 1)
}

// Small is a type in which a writer keeps levels, booleans or dictionary indexes.
type Small interface{ uint8 | int32 }

// AppendPacked adds values of width bits each, padded with zeros to a multiple of eight.
func AppendPacked[T Small](dst []byte, values []T, width int) []byte {
	end := len(dst) + (len(values)+7)/8*width
	var word uint64
	var filled uint
	for _, value := range values {
		word |= uint64(uint32(value)) << (filled & 63)
		if filled += uint(width); filled >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(word))
			word, filled = word>>32, filled-32
		}
	}
	for ; len(dst) < end; word >>= 8 {
		dst = append(dst, byte(word))
	}
	return dst
}
