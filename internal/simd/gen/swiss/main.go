// Command swiss generates the amd64 assembly of package swiss.
package main

import (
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

func main() {
	const params = "ids []int32, hashes []uint64, buckets *int32, mask uint64"

	Kernel("candidatesAVX2", "func("+params+")", "fills ids.")
	p := newProbe()
	Loop("row", p.i, Len("ids"), 1, func() { p.candidate() })
	RET()

	Kernel("candidatesAheadAVX2", "func("+params+", rows *byte, stride int)",
		"also prefetches later buckets and the candidates' rows. hashes must be longer than ids by lookahead.")
	p = newProbe()
	rows, stride, last := Arg("rows"), Arg("stride"), GP64()
	LEAQ(At(rows, stride, 1).Offset(-1), last)
	Loop("row", p.i, Len("ids"), 1, func() {
		PREFETCHT0(At(p.buckets, p.home(lookahead), 1))
		id, sign := p.candidate(), GP64()
		MOVL(id.As32(), sign.As32())
		SARL(U8(31), sign.As32())
		ANDNL(id.As32(), sign.As32(), id.As32())
		IMULQ(stride, id)
		PREFETCHT0(At(rows, id, 1))
		PREFETCHT0(At(last, id, 1))
	})
	RET()
	Generate()
}

type probe struct{ ids, hashes, buckets, mask, i reg.Register }

func newProbe() probe {
	return probe{Base("ids"), Base("hashes"), Arg("buckets"), Arg("mask"), Zero()}
}

// home returns the byte offset of the home bucket of hashes[i+ahead].
func (p probe) home(ahead int) reg.Register {
	offset := GP64()
	MOVQ(At(p.hashes, p.i, 8).Offset(8*ahead), offset)
	ANDQ(p.mask, offset)
	SHLQ(U8(6), offset)
	return offset
}

// candidate stores ids[i] and returns it.
func (p probe) candidate() reg.GPVirtual {
	bucket, tags, id := p.home(0), XMM(), GP64()
	ADDQ(p.buckets, bucket)
	VPBROADCASTB(At(p.hashes, p.i, 8).Offset(4), tags)
	VPCMPEQB(Mem{Base: bucket, Disp: tagsOffset}, tags, tags)
	VPMOVMSKB(tags, id.As32())
	ANDL(U32(slotBits), id.As32())
	ORL(U32(fillBit), id.As32())
	TZCNTL(id.As32(), id.As32())
	MOVL(At(bucket, id, 4), id.As32())
	DECL(id.As32())
	MOVL(id.As32(), At(p.ids, p.i, 4))
	return id
}
