package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

// These repeat package simd's constants; its tests hold the two equal.
const (
	seed             = 0x243f6a8885a308d3
	firstMultiplier  = 0x9e3779b97f4a7c15
	secondMultiplier = 0xd6e8feb86659fd93
)

type vec = reg.VecVirtual

// round returns the emitter of (x ^ x>>32) * multiplier. AVX2 multiplies only
// 32-bit halves, and the shift already yields the top one.
func round(multiplier uint64) func(x vec) vec {
	lo, hi := Splat(multiplier), Splat(multiplier>>32)
	return func(x vec) vec {
		top := Y(VPSRLQ, U8(32), x)
		x = Y2(VPXOR, top, x)
		cross := Y(VPADDQ, Y(VPMULUDQ, hi, x), Y(VPMULUDQ, lo, top))
		return Y(VPADDQ, Y(VPSLLQ, U8(32), cross), Y(VPMULUDQ, lo, x))
	}
}

func hashKernels() {
	hash("hash32AVX2", "int32", 16, func(h vec, values Mem, _ func(vec) vec) vec {
		return Y2(VPXOR, Y(VPMOVSXDQ, values), h)
	})
	hash("hash64AVX2", "uint64", 32, func(h vec, values Mem, _ func(vec) vec) vec {
		return Y2(VPXOR, values, h)
	})
	hash("hash128AVX2", "[2]uint64", 64, func(h vec, values Mem, second func(vec) vec) vec {
		a, b := Y1(VMOVDQU, values), Y1(VMOVDQU, values.Offset(32))
		inOrder := U8(0b11_01_10_00)
		lo, hi := Y(VPERMQ, inOrder, Y(VPUNPCKLQDQ, b, a)), Y(VPERMQ, inOrder, Y(VPUNPCKHQDQ, b, a))
		return Y2(VPXOR, hi, second(Y2(VPXOR, lo, h)))
	})
}

// hash emits a kernel in which absorb joins four values, of stride bytes in
// all, to their hashes, ahead of the final rounds.
func hash(name, element string, stride uint8, absorb func(h vec, values Mem, second func(vec) vec) vec) {
	Kernel(name, "func(hashes []uint64, values []"+element+", combine bool)", "takes a multiple of 4 values.")
	hashes, values, end, i := Base("hashes"), Base("values"), Len("values"), Zero()
	first, second, start := round(firstMultiplier), round(secondMultiplier), Splat(seed)
	loop := func(name string, previous func() vec) {
		Loop(name, i, end, 4, func() {
			x := second(first(absorb(previous(), Mem{Base: values}, second)))
			VMOVDQU(Y2(VPXOR, Y(VPSRLQ, U8(32), x), x), At(hashes, i, 8))
			ADDQ(U8(stride), values)
		})
		Finish()
	}
	combine := Load(Param("combine"), GP8())
	TESTB(combine, combine)
	JNE(LabelRef("combining"))
	loop("fresh", func() vec { return start })
	Label("combining")
	loop("combine", func() vec { return Y1(VMOVDQU, At(hashes, i, 8)) })
}
