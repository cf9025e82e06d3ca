package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

// setBits lists, in eight bytes for each byte value, the indexes of its set bits.
var setBits Mem

func declareSetBits() {
	data := make([]byte, 256*8)
	for value := range 256 {
		list := data[value*8:][:0]
		for i := range byte(8) {
			if value>>i&1 != 0 {
				list = append(list, i)
			}
		}
	}
	setBits = Table("setBits", data)
}

// indexWriter turns 8-bit masks into indexes in the parameter dst.
type indexWriter struct{ dst, n, table reg.Register }

func newIndexWriter() indexWriter {
	w := indexWriter{Base("dst"), Zero(), GP64()}
	LEAQ(setBits, w.table)
	return w
}

// write stores eight indexes and counts those that mask has. It destroys mask.
func (w indexWriter) write(mask reg.GPVirtual, base reg.VecVirtual) {
	VMOVDQU(Y(VPADDD, base, Y(VPMOVZXBD, At(w.table, mask, 8))), At(w.dst, w.n, 4))
	POPCNTL(mask.As32(), mask.As32())
	ADDQ(mask, w.n)
}

// selectRows writes the index of every row below end that test passes, eight
// rows at a time.
func (w indexWriter) selectRows(name string, end reg.Register, test func(i reg.Register) reg.GPVirtual) {
	i, base, eight := Zero(), Splat(0), Splat32(8)
	Loop(name, i, end, 8, func() {
		w.write(test(i), base)
		VPADDD(eight, base, base)
	})
	Store(w.n, ReturnIndex(0))
	Finish()
}

func bitKernels() {
	densePositions()
	sparsePositions()
	edges()
}

const positionsSignature = "func(dst []int32, bits []uint64) (words, n int)"

func positionsDoc(spare uint8) string {
	return fmt.Sprintf("stops at the first word that would leave under %d spare elements in dst.", spare)
}

// eachWord runs body for each word that dst has room for. end is n plus the
// word's count of set bits.
func eachWord(n reg.Register, spare uint8, body func(word Mem, end reg.Register)) {
	bits, limit, i := Base("bits"), Len("dst"), Zero()
	SUBQ(U8(spare), limit)
	Loop("word", i, Len("bits"), 1, func() {
		end := GP64()
		POPCNTQ(At(bits, i, 8), end)
		ADDQ(n, end)
		CMPQ(end, limit)
		JGT(LabelRef("word_done"))
		body(At(bits, i, 8), end)
	})
	Store(i, Return("words"))
	Store(n, Return("n"))
	Finish()
}

func densePositions() {
	Kernel("densePositionsAVX2", positionsSignature, positionsDoc(8))
	w, step := newIndexWriter(), Splat32(64)
	var bases [8]reg.VecVirtual
	for b := range bases {
		bases[b] = Splat32(uint32(8 * b))
	}
	eachWord(w.n, 8, func(word Mem, _ reg.Register) {
		for b, base := range bases {
			mask := GP64()
			MOVBLZX(word.Offset(b), mask.As32())
			w.write(mask, base)
			VPADDD(step, base, base)
		}
	})
}

func sparsePositions() {
	Kernel("sparsePositionsAVX2", positionsSignature, positionsDoc(8))
	dst, n, base := Base("dst"), Zero(), Zero()
	eachWord(n, 8, func(word Mem, end reg.Register) {
		rest := GP64()
		MOVQ(word, rest)
		Label("four")
		for k := range 4 {
			position := GP64()
			TZCNTQ(rest, position)
			BLSRQ(rest, rest)
			ADDL(base.As32(), position.As32())
			MOVL(position.As32(), At(dst, n, 4).Offset(4*k))
		}
		ADDQ(U8(4), n)
		CMPQ(n, end)
		JLT(LabelRef("four"))
		MOVQ(end, n)
		ADDQ(U8(64), base)
	})
}

func edges() {
	Kernel("edgesAVX2", "func(bits []uint64)", "takes a multiple of 4 words.")
	bits, i, previous := Base("bits"), Zero(), Splat(0)
	Loop("edges", i, Len("bits"), 4, func() {
		x := Y1(VMOVDQU, At(bits, i, 8))
		rotated := Y(VPERMQ, U8(0b10_01_00_11), Y(VPSRLQ, U8(63), x))
		carries := YMM()
		VPBLENDD(U8(0b11), previous, rotated, carries)
		VMOVDQA(rotated, previous)
		VMOVDQU(Y2(VPXOR, x, Y2(VPOR, carries, Y(VPSLLQ, U8(1), x))), At(bits, i, 8))
	})
	Finish()
}
