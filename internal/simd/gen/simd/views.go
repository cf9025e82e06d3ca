package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

func viewKernels() {
	makeViews()
	longViews()
}

// lanes32 returns a vector of eight small 32-bit constants.
func lanes32(name string, values ...byte) reg.VecVirtual {
	return Y(VPMOVZXBD, Table(name, values))
}

func blend32(mask uint8, set, unset Op) reg.VecVirtual {
	y := YMM()
	VPBLENDD(U8(mask), set, unset, y)
	return y
}

// makeViews builds two views in each vector, in both forms, and picks by length.
func makeViews() {
	Kernel("makeViewsAVX2", "func(dst [][2]uint64, data []byte, buffer int32, bounds []int32) int",
		"works in fours and returns the count done. It stops at bad bounds or a start in the last 16 bytes, which data must have.")
	dst, data, bounds, end, i := Base("dst"), Base("data"), Base("bounds"), Len("dst"), Zero()
	ANDQ(I8(-4), end)
	size := Broadcast(VPBROADCASTD, Len("data"))
	limits := Y(VPSUBD, Splat(16), size)
	buffer, twelve := Broadcast(VPBROADCASTD, Arg("buffer")), Splat32(12)
	// A byte of a view is kept when the length exceeds its entry here.
	needs := BothHalves("viewByteNeeds", [16]byte{0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
	longAbove := blend32(0b1100_1100, twelve, Splat32(1<<31-1))
	firstByte := Splat(0)

	Loop("four", i, end, 4, func() {
		pairs := Y1(VMOVDQU, At(bounds, i, 8))
		clamped := Y(VPMINUD, limits, Y(VPMAXUD, pairs, Y(VPSLLQ, U8(32), pairs)))
		changed := Y2(VPXOR, pairs, clamped)
		VPTEST(changed, changed)
		JNE(LabelRef("four_done"))
		for half, spread := range []uint8{0b01_01_00_00, 0b11_11_10_10} {
			two := Y(VPERMQ, U8(spread), pairs)
			starts := Y(VPSHUFD, U8(0), two)
			lengths := Y(VPSUBD, starts, Y(VPSHUFD, U8(0x55), two))

			first, second, bytes := GP64(), GP64(), YMM()
			MOVL(At(bounds, i, 8).Offset(16*half), first.As32())
			MOVL(At(bounds, i, 8).Offset(16*half+8), second.As32())
			VMOVDQU(At(data, first, 1), bytes.AsX())
			VINSERTI128(U8(1), At(data, second, 1), bytes, bytes)

			keep := Y(VPCMPGTB, needs, Y(VPSHUFB, firstByte, Y(VPMINUD, twelve, lengths)))
			view := blend32(0b0001_0001, lengths, Y2(VPAND, keep, Y2(VPSLLDQ, U8(4), bytes)))
			VPBLENDVB(Y(VPCMPGTD, longAbove, lengths), blend32(0b0100_0100, buffer, starts), view, view)
			VMOVDQU(view, Mem{Base: dst, Disp: 32 * half})
		}
		ADDQ(U8(64), dst)
	})
	Store(i, ReturnIndex(0))
	Finish()
}

func longViews() {
	Kernel("longViewsAVX2", "func(dst []int32, views [][2]uint64) int", "takes a multiple of 8 views.")
	views, twelve := Base("views"), Splat32(12)
	order := lanes32("viewOrder", 0, 4, 1, 5, 2, 6, 3, 7)
	newIndexWriter().selectRows("eight", Len("views"), func(reg.Register) reg.GPVirtual {
		lengths := func(at int) Op {
			return Y(VSHUFPS, U8(0), Mem{Base: views, Disp: at + 32}, Y1(VMOVDQU, Mem{Base: views, Disp: at}))
		}
		all := Y(VPERMD, Y(VSHUFPS, U8(0x88), lengths(64), lengths(0)), order)
		ADDQ(U32(128), views)
		mask := GP64()
		VMOVMSKPS(Y(VPCMPGTD, twelve, all), mask.As32())
		return mask
	})
}
