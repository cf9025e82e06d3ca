package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

func byteKernels() {
	isASCII()
	flipCase()
	classifyWords()

	Kernel("classifyNonASCIIVector", "func(bits []uint64, src []byte)", "takes a multiple of 64 bytes.")
	classify(func(bytes Mem) reg.VecVirtual { return Y1(VMOVDQU, bytes) })

	Kernel("classifyByteVector", "func(bits []uint64, src []byte, c byte)", "takes a multiple of 64 bytes.")
	c := Broadcast(VPBROADCASTB, Arg("c"))
	classify(func(bytes Mem) reg.VecVirtual { return Y(VPCMPEQB, bytes, c) })
}

func isASCII() {
	Kernel("isASCIIVector", "func(src []byte) bool", "takes a multiple of 32 bytes.")
	src, i, tops := Base("src"), Zero(), Zero()
	Loop("scan", i, Len("src"), 32, func() {
		VPMOVMSKB(Y1(VMOVDQU, At(src, i, 1)), tops.As32())
		TESTL(tops.As32(), tops.As32())
		JNE(LabelRef("scan_done"))
	})
	returnIsZero(tops)
}

func returnIsZero(r reg.GPVirtual) {
	zero := GP8()
	TESTL(r.As32(), r.As32())
	SETEQ(zero)
	Store(zero, ReturnIndex(0))
	Finish()
}

func flipCase() {
	Kernel("flipCaseVector", "func(dst, src []byte, first byte) bool", "takes a multiple of 32 bytes.")
	dst, src, i := Base("dst"), Base("src"), Zero()
	// The shift moves the 26 letters to the bottom of the signed range.
	shift := Y(VPSUBB, Broadcast(VPBROADCASTB, Arg("first")), SplatByte(0x80))
	limit, caseBit, seen := SplatByte(0x80+26), SplatByte(0x20), Splat(0)
	Loop("flip", i, Len("src"), 32, func() {
		x := Y1(VMOVDQU, At(src, i, 1))
		VPOR(x, seen, seen)
		letters := Y(VPCMPGTB, Y(VPADDB, shift, x), limit)
		VMOVDQU(Y2(VPXOR, Y2(VPAND, caseBit, letters), x), At(dst, i, 1))
	})
	tops := GP64()
	VPMOVMSKB(seen, tops.As32())
	returnIsZero(tops)
}

const wordBytes = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// classifyWords looks up both nibbles. Each high nibble that has word bytes
// owns a bit, which is set in the entries of the low nibbles that it accepts.
func classifyWords() {
	Kernel("classifyWordsVector", "func(bits []uint64, src []byte)", "takes a multiple of 64 bytes.")
	var byLow, byHigh [16]byte
	for _, c := range []byte(wordBytes) {
		byHigh[c>>4] = 1 << (c>>4 - 3)
		byLow[c&15] |= byHigh[c>>4]
	}
	low, high := BothHalves("wordLowNibbles", byLow), BothHalves("wordHighNibbles", byHigh)
	nibble, zero := SplatByte(15), Splat(0)
	classify(func(bytes Mem) reg.VecVirtual {
		x := Y1(VMOVDQU, bytes)
		highNibbles := Y2(VPAND, nibble, Y(VPSRLW, U8(4), x))
		return Y(VPCMPGTB, zero, Y2(VPAND, Y(VPSHUFB, x, low), Y(VPSHUFB, highNibbles, high)))
	})
}

// classify stores one bit for each byte of src: the top bit of what test returns.
func classify(test func(bytes Mem) reg.VecVirtual) {
	bits, src, i := Base("bits"), Base("src"), Zero()
	Loop("classify", i, Len("src"), 64, func() {
		lo, hi := GP64(), GP64()
		VPMOVMSKB(test(At(src, i, 1)), lo.As32())
		VPMOVMSKB(test(At(src, i, 1).Offset(32)), hi.As32())
		SHLQ(U8(32), hi)
		ORQ(hi, lo)
		MOVQ(lo, Mem{Base: bits})
		ADDQ(U8(8), bits)
	})
	Finish()
}
