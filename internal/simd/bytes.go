package simd

import "encoding/binary"

// The portable kernels treat a uint64 as eight byte lanes.
const (
	laneOnes = 0x0101010101010101
	laneTops = 0x8080808080808080
)

// lanesBetween sets the top bit of each lane that lies in the ASCII range [lo, hi].
func lanesBetween(x, lo, hi uint64) uint64 {
	low7 := x &^ laneTops
	return (low7 + (0x80-lo)*laneOnes) &^ (low7 + (0x7f-hi)*laneOnes) &^ x & laneTops
}

// lanesEqual sets the top bit of each lane that equals c.
func lanesEqual(x uint64, c byte) uint64 {
	x ^= uint64(c) * laneOnes
	return ^((x&^laneTops + 0x7f*laneOnes) | x) & laneTops
}

// packTops moves the top bit of lane i to bit i.
func packTops(tops uint64) uint64 { return tops * 0x0002040810204081 >> 56 }

// IsASCII reports whether every byte of src is below 0x80.
func IsASCII(src []byte) bool {
	if n := len(src) &^ 31; n > 0 && Vectors() {
		if !isASCIIVector(src[:n]) {
			return false
		}
		src = src[n:]
	}
	var seen uint64
	for ; len(src) >= 16 && seen&laneTops == 0; src = src[16:] {
		seen |= binary.LittleEndian.Uint64(src) | binary.LittleEndian.Uint64(src[8:])
	}
	if seen&laneTops != 0 {
		return false
	}
	for _, c := range src {
		seen |= uint64(c)
	}
	return seen&laneTops == 0
}

// LowerASCII copies src to dst with A-Z lower-cased and reports whether src
// is all ASCII. dst may be src, but must not overlap it otherwise.
func LowerASCII(dst, src []byte) (ascii bool) { return flipCase(dst, src, 'A') }

// UpperASCII is LowerASCII in the other direction.
func UpperASCII(dst, src []byte) (ascii bool) { return flipCase(dst, src, 'a') }

// flipCase changes the case of the 26 letters that start at first.
func flipCase(dst, src []byte, first byte) bool {
	dst = room(dst, len(src))
	ascii := true
	if n := len(src) &^ 31; n > 0 && Vectors() {
		ascii = flipCaseVector(dst, src[:n], first)
		dst, src = dst[n:], src[n:]
	}
	var seen uint64
	i := 0
	for ; i+8 <= len(src); i += 8 {
		x := binary.LittleEndian.Uint64(src[i : i+8])
		seen |= x
		binary.LittleEndian.PutUint64(dst[i:i+8], x^lanesBetween(x, uint64(first), uint64(first)+25)>>2)
	}
	for ; i < len(src); i++ {
		c := src[i]
		seen |= uint64(c)
		dst[i] = c ^ byte(bit(c-first < 26)<<5)
	}
	return ascii && seen&laneTops == 0
}

// ClassifyWords sets bit i of bits when src[i] is one of [A-Za-z0-9_]. It
// writes (len(src)+63)/64 words; the bits past len(src) are zero.
func ClassifyWords(bits []uint64, src []byte) {
	bits = room(bits, (len(src)+63)/64)
	whole := len(src) &^ 63
	classifyWordBlocks(bits, src[:whole])
	if whole < len(src) {
		var block [64]byte
		copy(block[:], src[whole:])
		classifyWordBlocks(bits[whole/64:], block[:])
	}
}

func classifyWordBlocks(bits []uint64, src []byte) {
	if avx512() {
		classifyWordsAVX512(bits, src)
		return
	}
	if Vectors() {
		classifyWordsVector(bits, src)
		return
	}
	for i := range len(src) / 64 {
		block := (*[64]byte)(src[i*64:])
		var word uint64
		for at := 0; at <= 56; at += 8 {
			x := binary.LittleEndian.Uint64(block[at:])
			tops := lanesBetween(x|0x20*laneOnes, 'a', 'z') | lanesBetween(x, '0', '9') | lanesBetween(x, '_', '_')
			word = word>>8 | packTops(tops)<<56
		}
		bits[i] = word
	}
}

// ClassifyByte sets bit i of bits when src[i] is c. It writes
// (len(src)+63)/64 words; the bits past len(src) are zero.
func ClassifyByte(bits []uint64, src []byte, c byte) {
	bits = room(bits, (len(src)+63)/64)
	whole := len(src) &^ 63
	classifyByteBlocks(bits, src[:whole], c)
	if whole < len(src) {
		var block [64]byte
		n := copy(block[:], src[whole:])
		classifyByteBlocks(bits[whole/64:], block[:], c)
		bits[whole/64] &= 1<<n - 1
	}
}

func classifyByteBlocks(bits []uint64, src []byte, c byte) {
	if avx512() {
		classifyByteAVX512(bits, src, c)
		return
	}
	if Vectors() {
		classifyByteVector(bits, src, c)
		return
	}
	for i := range len(src) / 64 {
		block := (*[64]byte)(src[i*64:])
		var word uint64
		for at := 0; at <= 56; at += 8 {
			word = word>>8 | packTops(lanesEqual(binary.LittleEndian.Uint64(block[at:]), c))<<56
		}
		bits[i] = word
	}
}

// ClassifyNonASCII is ClassifyByte for the bytes from 0x80 up.
func ClassifyNonASCII(bits []uint64, src []byte) {
	bits = room(bits, (len(src)+63)/64)
	i := 0
	if Vectors() {
		i = len(src) &^ 63
		classifyNonASCIIVector(bits, src[:i])
	}
	clear(bits[i/64:])
	for ; i+8 <= len(src); i += 8 {
		bits[i>>6] |= packTops(binary.LittleEndian.Uint64(src[i:i+8])&laneTops) << (i & 63)
	}
	for ; i < len(src); i++ {
		bits[i>>6] |= uint64(src[i]>>7) << (i & 63)
	}
}
