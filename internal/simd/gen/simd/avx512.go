package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

// avx512Kernels are those that gain from mask registers: they turn bytes into bits, or bits into indexes.
func avx512Kernels() {
	Kernel("classifyByteAVX512", "func(bits []uint64, src []byte, c byte)", "takes a multiple of 64 bytes.")
	c := z(VPBROADCASTB, Arg("c").As32())
	classify512(func(bytes Mem, matches reg.Register) { VPCMPEQB(bytes, c, matches) })

	classifyWords512()
	densePositions512()
}

// z emits a vector instruction whose destination is a fresh 512-bit register.
func z(instruction func(...Op), sources ...Op) reg.VecVirtual {
	dst := ZMM()
	instruction(append(sources, dst)...)
	return dst
}

func classify512(test func(bytes Mem, matches reg.Register)) {
	bits, src, i, matches := Base("bits"), Base("src"), Zero(), K()
	Loop("classify", i, Len("src"), 64, func() {
		test(At(src, i, 1), matches)
		KMOVQ(matches, Mem{Base: bits})
		ADDQ(U8(8), bits)
	})
	Finish()
}

// classifyWords512 looks up the low seven bits of each byte, and then drops the bytes that have the eighth.
func classifyWords512() {
	Kernel("classifyWordsAVX512", "func(bits []uint64, src []byte)", "takes a multiple of 64 bytes.")
	var isWord [128]byte
	for _, c := range []byte(wordBytes) {
		isWord[c] = 0x80
	}
	table := Table("isWord", isWord[:])
	low, high := z(VMOVDQU64, table), z(VMOVDQU64, table.Offset(64))
	classify512(func(bytes Mem, matches reg.Register) {
		x := z(VMOVDQU64, bytes)
		found := z(VMOVDQA64, x)
		VPERMI2B(high, low, found)
		VPMOVB2M(z(VPANDNQ, found, x), matches)
	})
}

// densePositions512 packs the indexes of a word's bits as bytes, and widens them 32 at a time.
func densePositions512() {
	const spare = 32
	Kernel("densePositionsAVX512", positionsSignature, positionsDoc(spare))
	var ascending [64]byte
	for i := range ascending {
		ascending[i] = byte(i)
	}
	indexes, sixtyFour := z(VMOVDQU64, Table("byteIndexes", ascending[:])), GP32()
	MOVL(U32(64), sixtyFour)
	dst, n, step := Base("dst"), Zero(), z(VPBROADCASTD, sixtyFour)
	base := z(VPXORD, step, step)
	eachWord(n, spare, func(word Mem, end reg.Register) {
		set := K()
		KMOVQ(word, set)
		packed := ZMM()
		VPCOMPRESSB_Z(indexes, set, packed)
		write := func(quarter int) {
			bytes := packed.AsX()
			if quarter > 0 {
				bytes = XMM()
				VEXTRACTI32X4(U8(quarter), packed, bytes)
			}
			VMOVDQU32(z(VPADDD, base, z(VPMOVZXBD, bytes)), At(dst, n, 4).Offset(64*quarter))
		}
		write(0)
		write(1)
		half := GP64()
		LEAQ(Mem{Base: n, Disp: 32}, half)
		CMPQ(end, half)
		JLE(LabelRef("written"))
		write(2)
		write(3)
		Label("written")
		MOVQ(end, n)
		VPADDD(step, base, base)
	})
}
