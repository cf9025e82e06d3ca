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

// makeViews builds the low and the high words of four views, then interleaves them.
func makeViews() {
	Kernel("makeViewsAVX2", "func(dst [][2]uint64, data []byte, buffer int32, bounds []int32) int",
		"works in fours and returns the count done. It stops at bad bounds or a start in the last 16 bytes, which data must have.")
	dst, data, bounds, end, i := Base("dst"), Base("data"), Base("bounds"), Len("dst"), Zero()
	ANDQ(I8(-4), end)
	size := Broadcast(VPBROADCASTD, Len("data"))
	limits := Y(VPSUBD, Splat(16), size)
	buffer, twelve := Y(VPSRLQ, U8(32), Broadcast(VPBROADCASTD, Arg("buffer"))), Splat(12)
	inlineBits, ones, prefixBits := Splat(96), Splat(1<<64-1), Splat(1<<64-1<<32)

	Loop("four", i, end, 4, func() {
		// Lanes hold views 0, 2, 1, 3, the order that the unpacking below undoes.
		pairs := Y(VPERMQ, U8(0b11_01_10_00), At(bounds, i, 8))
		offsets := Y(VPSLLQ, U8(32), pairs)
		changed := Y2(VPXOR, pairs, Y(VPMINUD, limits, Y(VPMAXUD, pairs, offsets)))
		VPTEST(changed, changed)
		JNE(LabelRef("four_done"))

		var heads [2]reg.VecVirtual
		for half := range heads {
			first, second, bytes := GP64(), GP64(), YMM()
			MOVL(At(bounds, i, 8).Offset(16*half), first.As32())
			MOVL(At(bounds, i, 8).Offset(16*half+8), second.As32())
			VMOVDQU(At(data, first, 1), bytes.AsX())
			VINSERTI128(U8(1), At(data, second, 1), bytes, bytes)
			heads[half] = bytes
		}
		prefixes, tails := Y(VSHUFPS, U8(0), heads[1], heads[0]), Y(VSHUFPS, U8(0b10_01_10_01), heads[1], heads[0])
		lengths := Y(VPSRLQ, U8(32), Y(VPSUBD, offsets, pairs))
		bits := Y(VPSLLQ, U8(3), lengths)

		// A shift by 64 or more gives zero: whole prefixes stay, and long views lose their tails.
		lo := YMM()
		VPBLENDD(U8(0b0101_0101), lengths, Y2(VPANDN, prefixes, Y(VPSLLVQ, bits, prefixBits)), lo)
		tails = Y2(VPAND, tails, Y(VPSRLVQ, Y(VPSUBQ, bits, inlineBits), ones))
		hi := Y2(VPOR, tails, Y2(VPAND, Y(VPCMPGTQ, twelve, lengths), Y2(VPOR, buffer, offsets)))
		VMOVDQU(Y(VPUNPCKLQDQ, hi, lo), Mem{Base: dst})
		VMOVDQU(Y(VPUNPCKHQDQ, hi, lo), Mem{Base: dst, Disp: 32})
		ADDQ(U8(64), dst)
	})
	Store(i, ReturnIndex(0))
	Finish()
}

func longViews() {
	Kernel("longViewsAVX2", "func(dst []int32, views [][2]uint64) int", "takes a multiple of 8 views.")
	views, twelve := Base("views"), Splat32(12)
	order := Y(VPMOVZXBD, Table("viewOrder", []byte{0, 4, 1, 5, 2, 6, 3, 7}))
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
