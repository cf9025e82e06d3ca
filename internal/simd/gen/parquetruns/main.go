// Command parquetruns generates the amd64 assembly that decodes Parquet's bit-packed and repeated runs.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

func main() {
	unpack()
	shortRuns()
	largest()
	Generate()
}

func unpack() {
	Kernel("unpackAVX2", "func(dst []int32, src *byte, width int, layout *[2][32]byte)",
		"unpacks eights of up to 25 bits, by a byte shuffle and a shift for each lane.")
	dst, end, src, width, layout, i := Base("dst"), Len("dst"), Arg("src"), Arg("width"), Arg("layout"), Zero()
	shuffle, shifts := Y1(VMOVDQU, Mem{Base: layout}), Y1(VMOVDQU, Mem{Base: layout, Disp: 32})
	ones, half := GP64(), GP64()
	MOVQ(I32(-1), ones)
	BZHIQ(width, ones, ones)
	mask := Broadcast(VPBROADCASTD, ones)
	MOVQ(width, half)
	SHRQ(U8(1), half)
	Loop("eight", i, end, 8, func() {
		y := YMM()
		VMOVDQU(Mem{Base: src}, y.AsX())
		VINSERTI128(U8(1), At(src, half, 1), y, y)
		VPSHUFB(shuffle, y, y)
		VPSRLVD(shifts, y, y)
		VPAND(mask, y, y)
		VMOVDQU(y, At(dst, i, 4))
		ADDQ(width, src)
	})
	Finish()
}

func shortRuns() {
	Kernel("shortRunsAVX2", "func(dst []int32, src []byte) (written, read int)",
		"expands runs with a one-byte header and value, while dst has room for 64 more values.")
	dst, last, src, end, n, at := Base("dst"), Len("dst"), Base("src"), Len("src"), Zero(), Zero()
	SUBQ(U8(64), last)
	DECQ(end)
	Loop("run", at, end, 2, func() {
		count, y := GP64(), YMM()
		CMPQ(n, last)
		JGT(LabelRef("run_done"))
		MOVBLZX(At(src, at, 1), count.As32())
		TESTB(U8(0x81), count.As8())
		JNE(LabelRef("run_done"))
		SHRL(U8(1), count.As32())
		VPBROADCASTB(At(src, at, 1).Offset(1), y)
		VPSRLD(U8(24), y, y)
		VMOVDQU(y, At(dst, n, 4))
		CMPL(count.As32(), U8(8))
		JBE(LabelRef("written"))
		for k := 1; k < 8; k++ {
			VMOVDQU(y, At(dst, n, 4).Offset(32*k))
		}
		Label("written")
		ADDQ(count, n)
	})
	Store(n, ReturnIndex(0))
	Store(at, ReturnIndex(1))
	Finish()
}

func largest() {
	Kernel("largestAVX2", "func(values []int32, lanes *[8]uint32)", "sets each lane's unsigned maximum over a multiple of eight values.")
	values, end, i, most := Base("values"), Len("values"), Zero(), YMM()
	VPXOR(most, most, most)
	Loop("eight", i, end, 8, func() { VPMAXUD(At(values, i, 4), most, most) })
	VMOVDQU(most, Mem{Base: Arg("lanes")})
	Finish()
}
