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
	lookahead  = 32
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
		p.prefetchRow(p.candidate(0))
	})
	RET()

	for width := 1; width <= 4; width++ {
		guess(width)
	}
	Generate()
}

// guess emits a kernel that finds and compares candidates. To hide cache misses
// its loop works on three rows at once, each lookahead rows after the next.
func guess(width int) {
	Kernel(fmt.Sprintf("guess%dAVX2", width), "func("+params+", rows *byte, stride int, words *uint64, differs *byte, prefetch bool)",
		fmt.Sprintf("is Candidates and compare for keys of %d bytes. There must be at least 2*lookahead.", 8*width))
	p := newProbe()
	p.loadRows()
	key, differs, end := Arg("words"), Arg("differs"), GP64()
	compare := func(id reg.GPVirtual) {
		diff, word := p.toOffset(id), GP64()
		for w := range width {
			MOVQ(At(p.rows, id, 1).Offset(8*w), word)
			XORQ(Mem{Base: key, Disp: 8 * w}, word)
			ORQ(word, diff)
		}
		SETNE(At(differs, p.i, 1))
		ADDQ(U8(8*width), key)
	}
	prefetch := Load(Param("prefetch"), GP8())
	TESTB(prefetch, prefetch)
	JNE(LabelRef("pipeline"))
	Load(Param("ids").Len(), end)
	Loop("cached", p.i, end, 1, func() { compare(p.candidate(0)) })
	RET()

	Label("pipeline")
	first := func() { p.prefetchBucket(2 * lookahead) }
	second := func() { p.prefetchRow(p.candidate(lookahead)) }
	third := func() {
		id := GP64()
		MOVL(At(p.ids, p.i, 4), id.As32())
		compare(id)
	}
	MOVQ(I32(-2*lookahead), p.i)
	MOVQ(I32(-lookahead), end)
	Loop("start", p.i, end, 1, first)
	XORQ(end, end)
	Loop("fill", p.i, end, 1, func() { first(); second() })
	Load(Param("ids").Len(), end)
	SUBQ(U8(2*lookahead), end)
	Loop("full", p.i, end, 1, func() { first(); second(); third() })
	ADDQ(U8(lookahead), end)
	Loop("drain", p.i, end, 1, func() { second(); third() })
	ADDQ(U8(lookahead), end)
	Loop("last", p.i, end, 1, third)
	RET()
}

type probe struct {
	ids, hashes, buckets, mask, rows, stride reg.Register
	i                                        reg.GPVirtual
}

func newProbe() *probe {
	return &probe{ids: Base("ids"), hashes: Base("hashes"), buckets: Arg("buckets"), mask: Arg("mask"), i: Zero()}
}

func (p *probe) loadRows() { p.rows, p.stride = Arg("rows"), Arg("stride") }

// home returns the byte offset of the home bucket of hashes[i+ahead].
func (p *probe) home(ahead int) reg.Register {
	offset := GP64()
	MOVQ(At(p.hashes, p.i, 8).Offset(8*ahead), offset)
	ANDQ(p.mask, offset)
	SHLQ(U8(6), offset)
	return offset
}

func (p *probe) prefetchBucket(ahead int) { PREFETCHT0(At(p.buckets, p.home(ahead), 1)) }

// candidate stores ids[i+ahead] and returns it.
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

// toOffset turns id into the offset of its row, or of row 0 if it is negative,
// and returns a register that is not zero in that case.
func (p *probe) toOffset(id reg.GPVirtual) reg.GPVirtual {
	sign := GP64()
	MOVL(id.As32(), sign.As32())
	SARL(U8(31), sign.As32())
	ANDNL(id.As32(), sign.As32(), id.As32())
	IMULQ(p.stride, id)
	return sign
}

func (p *probe) prefetchRow(id reg.GPVirtual) {
	p.toOffset(id)
	ADDQ(p.rows, id)
	PREFETCHT0(Mem{Base: id})
	PREFETCHT0(At(id, p.stride, 1).Offset(-1))
}
