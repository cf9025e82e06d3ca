// Command swiss generates the amd64 assembly of package swiss.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

// These repeat package swiss's layout; its tests hold the two equal.
const (
	tagsOffset = 48
	slotBits   = 1<<12 - 1
	fillBit    = 1 << 15 // the fill word is the sixteenth of a bucket
	lookahead  = 128
)

const params = "ids []int32, hashes []uint64, buckets *int32, mask uint64"

func main() {
	Kernel("candidatesAVX2", "func("+params+")", "fills ids.")
	p := newProbe()
	Loop("row", p.i, Len("ids"), 1, func() { p.candidate(0) })
	RET()

	Kernel("candidatesAheadAVX2", "func("+params+", rows *byte, stride int)",
		"also prefetches later buckets and the candidates' rows. hashes must be longer than ids by lookahead.")
	p = newProbe()
	p.loadRows()
	Loop("row", p.i, Len("ids"), 1, func() {
		p.prefetchBucket(lookahead)
		p.prefetchRow(p.row(0))
	})
	RET()

	for width := 1; width <= 4; width++ {
		guess(width)
	}
	Generate()
}

// guess emits a kernel that finds and compares candidates. To hide latency its
// loop works on three rows at once, each lookahead rows after the next.
func guess(width int) {
	Kernel(fmt.Sprintf("guess%dAVX2", width), "func("+params+", rows *byte, stride int, words, scratch *uint64, differs *byte, prefetch bool)",
		fmt.Sprintf("is guessInPasses for keys of %d bytes. There must be at least 2*lookahead, and a word of scratch for each.", 8*width))
	p := newProbe()
	p.loadRows()
	key, places, differs, end := Arg("words"), Arg("scratch"), Arg("differs"), GP64()
	compare := func() {
		row := GP64()
		MOVQ(At(places, p.i, 8), row)
		testEqual(width, Mem{Base: key}, Mem{Base: row})
		SETNE(At(differs, p.i, 1))
		ADDQ(U8(8*width), key)
	}
	locate := func() reg.Register {
		row := p.row(lookahead)
		MOVQ(row, At(places, p.i, 8).Offset(8*lookahead))
		return row
	}
	// run emits a loop that ends at row last or, if fromEnd, that far past the last row.
	run := func(name string, last int32, fromEnd bool, stages ...func()) {
		XORL(end.As32(), end.As32())
		if fromEnd {
			Load(Param("ids").Len(), end)
		}
		ADDQ(I32(last), end)
		Loop(name, p.i, end, 1, func() {
			for _, stage := range stages {
				stage()
			}
		})
	}

	prefetch := Load(Param("prefetch"), GP8())
	TESTB(prefetch, prefetch)
	JNE(LabelRef("prefetching"))
	MOVQ(I32(-lookahead), p.i)
	run("cached_fill", 0, false, func() { locate() })
	run("cached", -lookahead, true, func() { locate() }, compare)
	JMP(LabelRef("ending"))

	Label("prefetching")
	first, second := func() { p.prefetchBucket(2 * lookahead) }, func() { p.prefetchRow(locate()) }
	MOVQ(I32(-2*lookahead), p.i)
	run("start", -lookahead, false, first)
	run("fill", 0, false, first, second)
	run("full", -2*lookahead, true, first, second, compare)
	run("drain", -lookahead, true, second, compare)
	Label("ending")
	run("last", 0, true, compare)
	Finish()
}

// testEqual sets the zero flag if the width words at a and b are equal.
func testEqual(width int, a, b Mem) {
	switch width {
	case 1:
		word := GP64()
		MOVQ(a, word)
		CMPQ(word, b)
	case 4:
		diff := Y2(VPXOR, b, Y1(VMOVDQU, a))
		VPTEST(diff, diff)
	default:
		diff := XMM()
		VMOVDQU(a, diff)
		VPXOR(b, diff, diff)
		if width == 3 {
			rest := XMM()
			VMOVDQU(a.Offset(8), rest)
			VPXOR(b.Offset(8), rest, rest)
			VPOR(rest, diff, diff)
		}
		VPTEST(diff, diff)
	}
}

type probe struct {
	ids, hashes, buckets, notMask reg.Register
	rows, stride                  reg.Register
	i                             reg.GPVirtual
	zero                          Mem // no register is left for it
}

func newProbe() *probe {
	p := &probe{ids: Base("ids"), hashes: Base("hashes"), buckets: Arg("buckets"), notMask: Arg("mask"), i: Zero()}
	NOTQ(p.notMask)
	return p
}

func (p *probe) loadRows() {
	p.rows, p.stride, p.zero = Arg("rows"), Arg("stride"), AllocLocal(8)
	MOVQ(U32(0), p.zero)
}

// home returns the byte offset of the home bucket of hashes[i+ahead].
func (p *probe) home(ahead int) reg.Register {
	offset := GP64()
	ANDNQ(At(p.hashes, p.i, 8).Offset(8*ahead), p.notMask, offset)
	SHLQ(U8(6), offset)
	return offset
}

func (p *probe) prefetchBucket(ahead int) { PREFETCHT0(At(p.buckets, p.home(ahead), 1)) }

// candidate stores ids[i+ahead] and returns it, with the sign flag set if it is negative.
func (p *probe) candidate(ahead int) reg.GPVirtual {
	bucket, tags, id := p.home(ahead), XMM(), GP64()
	ADDQ(p.buckets, bucket)
	VPBROADCASTB(At(p.hashes, p.i, 8).Offset(8*ahead+4), tags)
	VPCMPEQB(Mem{Base: bucket, Disp: tagsOffset}, tags, tags)
	VPMOVMSKB(tags, id.As32())
	ANDL(U32(slotBits), id.As32())
	ORL(U32(fillBit), id.As32())
	TZCNTL(id.As32(), id.As32())
	MOVL(At(bucket, id, 4), id.As32())
	DECL(id.As32())
	MOVL(id.As32(), At(p.ids, p.i, 4).Offset(4*ahead))
	return id
}

// row stores ids[i+ahead] and returns the address of its row, or of row 0 if it is negative.
func (p *probe) row(ahead int) reg.Register {
	id := p.candidate(ahead)
	CMOVQMI(p.zero, id)
	IMULQ(p.stride, id)
	ADDQ(p.rows, id)
	return id
}

func (p *probe) prefetchRow(row reg.Register) {
	PREFETCHT0(Mem{Base: row})
	PREFETCHT0(At(row, p.stride, 1).Offset(-1))
}
