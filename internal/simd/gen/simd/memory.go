package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

func memoryKernels() {
	gather("gather4AVX2", 4, func(src, index reg.Register, to Mem) {
		value := GP32()
		MOVL(At(src, index, 4), value)
		MOVL(value, to)
	})
	gather("gather8AVX2", 8, func(src, index reg.Register, to Mem) {
		value := GP64()
		MOVQ(At(src, index, 8), value)
		MOVQ(value, to)
	})
	gather("gather16AVX2", 16, func(src, index reg.Register, to Mem) {
		value := XMM()
		ADDQ(index, index)
		VMOVDQU(At(src, index, 8), value)
		VMOVDQU(value, to)
	})

	Kernel("prefetchRows", "func(base *byte, stride int, ids []int32)", "needs no processor feature.")
	ids, stride := Base("ids"), Arg("stride")
	prefetch(Len("ids"), func(i, offset reg.Register) {
		MOVLQSX(At(ids, i, 4), offset)
		IMULQ(stride, offset)
	})
	Kernel("prefetchBuckets", "func(base *byte, hashes []uint64, mask uint64)", "needs no processor feature.")
	hashes, mask := Base("hashes"), Arg("mask")
	prefetch(Len("hashes"), func(i, offset reg.Register) {
		MOVQ(At(hashes, i, 8), offset)
		ANDQ(mask, offset)
		SHLQ(U8(6), offset)
	})
}

// gather checks eight indexes at once and moves the values with plain loads,
// which beat VPGATHER on AMD and on Intel with the Downfall mitigation.
func gather(name string, size int, move func(src, index reg.Register, to Mem)) {
	Kernel(name, "func(dst, src *byte, last int32, indexes []int32) int",
		"works in eights and returns the count done. It stops at an index outside [0, last].")
	dst, src, indexes, end, i := Arg("dst"), Arg("src"), Base("indexes"), Len("indexes"), Zero()
	ANDQ(I8(-8), end)
	last := Broadcast(VPBROADCASTD, Arg("last"))
	Loop("eight", i, end, 8, func() {
		beyond := Y2(VPXOR, last, Y(VPMAXUD, At(indexes, i, 4), last))
		VPTEST(beyond, beyond)
		JNE(LabelRef("eight_done"))
		for k := 0; k < 8; k += 2 {
			first, second := GP64(), GP64()
			MOVQ(At(indexes, i, 4).Offset(4*k), second)
			MOVL(second.As32(), first.As32())
			SHRQ(U8(32), second)
			move(src, first, Mem{Base: dst, Disp: size * k})
			move(src, second, Mem{Base: dst, Disp: size * (k + 1)})
		}
		ADDQ(U32(8*size), dst)
	})
	Store(i, ReturnIndex(0))
	Finish()
}

func prefetch(end reg.Register, locate func(i, offset reg.Register)) {
	base, i := Arg("base"), Zero()
	Loop("line", i, end, 1, func() {
		offset := GP64()
		locate(i, offset)
		PREFETCHT0(At(base, offset, 1))
	})
	RET()
}
