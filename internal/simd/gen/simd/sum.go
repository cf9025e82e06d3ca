package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

func sumKernels() {
	sumInt64()
	sumFloat64()
}

// total adds up the 64-bit lanes of the vectors.
func total(sums ...vec) reg.Register {
	for _, other := range sums[1:] {
		VPADDQ(other, sums[0], sums[0])
	}
	halves := Y(VPADDQ, Y(VPERMQ, U8(0b01_00_11_10), sums[0]), sums[0])
	r := GP64()
	VMOVQ(Y(VPADDQ, Y(VPSHUFD, U8(0b01_00_11_10), halves), halves).AsX(), r)
	return r
}

func sumInt64() {
	Kernel("sumInt64AVX2", "func(values []int64) (wrapped uint64, tops int64)",
		"takes a multiple of 8 values. Each top half is added with a bias of 2^31.")
	values, i, sign := Base("values"), Zero(), Splat(1<<63)
	wrapped, tops := []vec{Splat(0), Splat(0)}, []vec{Splat(0), Splat(0)}
	Loop("add", i, Len("values"), 8, func() {
		for k := range wrapped {
			x := Y1(VMOVDQU, At(values, i, 8).Offset(32*k))
			VPADDQ(x, wrapped[k], wrapped[k])
			VPADDQ(Y(VPSRLQ, U8(32), Y2(VPXOR, sign, x)), tops[k], tops[k])
		}
	})
	Store(total(wrapped...), Return("wrapped"))
	Store(total(tops...), Return("tops"))
	Finish()
}

func sumFloat64() {
	Kernel("sumFloat64AVX2", "func(lanes *[8]float64, values []float64)", "takes a multiple of 8 values.")
	values, lanes, i := Base("values"), Arg("lanes"), Zero()
	sums := []vec{Splat(0), Splat(0)}
	Loop("add", i, Len("values"), 8, func() {
		for k, sum := range sums {
			VADDPD(At(values, i, 8).Offset(32*k), sum, sum)
		}
	})
	for k, sum := range sums {
		VMOVDQU(sum, Mem{Base: lanes, Disp: 32 * k})
	}
	Finish()
}
