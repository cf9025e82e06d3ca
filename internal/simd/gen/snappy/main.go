// Command snappy generates the amd64 assembly of Parquet's Snappy decoder.
package main

import (
	"encoding/binary"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

const (
	// The parts of the table: three by tag, and two by an offset below 16.
	lengths  = 0
	masks    = lengths + 256*4
	highs    = masks + 256*4
	shuffles = highs + 256*4
	steps    = shuffles + 16*16

	// rare is the length of the elements that are left to Go.
	rare = 255
	// margin is more than one element reads or writes.
	margin = 96
)

// table describes each tag. An element's offset is its next bytes & mask | high.
// A literal's is its length, which passes the checks for a copy.
func table() []byte {
	data := make([]byte, steps+16)
	for tag := range uint32(256) {
		length, mask, high := tag>>2+1, uint32(0), uint32(0)
		switch tag & 3 {
		case 0:
			if high = length; length > 60 {
				length = rare
			}
		case 1:
			length, mask, high = tag>>2&7+4, 0xFF, tag>>5<<8
		case 2:
			mask = 0xFFFF
		default:
			length = rare
		}
		binary.LittleEndian.PutUint32(data[lengths+4*tag:], length)
		binary.LittleEndian.PutUint32(data[masks+4*tag:], mask)
		binary.LittleEndian.PutUint32(data[highs+4*tag:], high)
	}
	for offset := 1; offset < 16; offset++ {
		for i := range 16 {
			data[shuffles+16*offset+i] = byte(i % offset)
		}
		data[steps+offset] = byte(16 / offset * offset)
	}
	return data
}

func main() {
	tableData := Table("snappyTable", table())
	Kernel("decodeElementsAVX2", "func(dst, src []byte, d, s int) (dEnd, sEnd int)",
		"decodes from src[s] to dst[d], and stops near either end or before a rare or invalid element.")
	base, in, out, inEnd, outEnd, tables := Base("dst"), Arg("s"), Arg("d"), Len("src"), Len("dst"), GP64()
	src := Base("src")
	ADDQ(src, in)
	ADDQ(base, out)
	LEAQ(At(src, inEnd, 1).Offset(-margin), inEnd)
	LEAQ(At(base, outEnd, 1).Offset(-margin), outEnd)
	LEAQ(tableData, tables)
	tag, length, offset, from, scratch, x := GP64(), GP64(), GP64(), GP64(), GP64(), XMM()
	CMPQ(in, inEnd)
	JGE(LabelRef("done"))
	MOVBLZX(Mem{Base: in}, tag.As32())

	// Whether an element is a literal or a copy cannot be predicted, so no branch depends on it.
	Label("element")
	CMPQ(out, outEnd)
	JGE(LabelRef("done"))
	MOVL(At(tables, tag, 4).Offset(lengths), length.As32())
	MOVL(Mem{Base: in, Disp: 1}, offset.As32())
	ANDL(At(tables, tag, 4).Offset(masks), offset.As32())
	ORL(At(tables, tag, 4).Offset(highs), offset.As32())
	MOVQ(out, from)
	SUBQ(offset, from)
	CMPQ(from, base)
	JLT(LabelRef("done"))
	LEAQ(Mem{Base: in, Disp: 1}, scratch)
	TESTB(U8(3), tag.As8())
	CMOVQEQ(scratch, from)
	CMPL(length.As32(), U8(16))
	JA(LabelRef("long"))
	CMPL(offset.As32(), length.As32())
	JB(LabelRef("pattern"))
	VMOVDQU(Mem{Base: from}, x)
	VMOVDQU(x, Mem{Base: out})

	// Both candidates for the next tag load before the choice between them.
	Label("advance")
	ADDQ(length, out)
	literal, afterLiteral := GP64(), GP64()
	MOVL(tag.As32(), literal.As32())
	SHRL(U8(2), literal.As32())
	MOVL(tag.As32(), scratch.As32())
	ANDL(U8(3), scratch.As32())
	MOVBLZX(At(in, literal, 1).Offset(2), afterLiteral.As32())
	MOVBLZX(At(in, scratch, 1).Offset(1), tag.As32())
	LEAQ(At(in, literal, 1).Offset(2), literal)
	LEAQ(At(in, scratch, 1).Offset(1), in)
	CMOVQEQ(afterLiteral, tag)
	CMOVQEQ(literal, in)
	CMPQ(in, inEnd)
	JLT(LabelRef("element"))

	Label("done")
	SUBQ(base, out)
	SUBQ(Base("src"), in)
	Store(out, ReturnIndex(0))
	Store(in, ReturnIndex(1))
	RET()

	Label("long")
	CMPL(length.As32(), U32(rare))
	JEQ(LabelRef("done"))
	CMPL(offset.As32(), U8(16))
	JB(LabelRef("pattern"))
	for at := 0; at < 64; at += 16 {
		VMOVDQU(Mem{Base: from, Disp: at}, x)
		VMOVDQU(x, Mem{Base: out, Disp: at})
	}
	JMP(LabelRef("advance"))

	// The copy overlaps its own output, and so repeats fewer than 16 bytes.
	Label("pattern")
	TESTL(offset.As32(), offset.As32())
	JEQ(LabelRef("done"))
	VMOVDQU(Mem{Base: from}, x)
	MOVBLZX(At(tables, offset, 1).Offset(steps), from.As32())
	SHLL(U8(4), offset.As32())
	VPSHUFB(At(tables, offset, 1).Offset(shuffles), x, x)
	XORL(scratch.As32(), scratch.As32())
	Label("repeat")
	for range 2 {
		VMOVDQU(x, At(out, scratch, 1))
		ADDQ(from, scratch)
	}
	CMPQ(scratch, length)
	JLT(LabelRef("repeat"))
	JMP(LabelRef("advance"))
	Generate()
}
