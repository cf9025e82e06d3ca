// Package emit holds the instruction patterns that assembly generators share.
package emit

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Kernel starts a leaf function that keeps none of its arguments.
func Kernel(name, signature, doc string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	Doc(name + " " + doc)
}

// Finish returns, clearing the upper vector halves that would slow SSE code.
func Finish() {
	VZEROUPPER()
	RET()
}

// Base loads the address of a slice parameter's elements.
func Base(param string) reg.Register { return Load(Param(param).Base(), GP64()) }

// Len loads the length of a slice parameter.
func Len(param string) reg.Register { return Load(Param(param).Len(), GP64()) }

// Arg loads an integer or pointer parameter, extended to 64 bits.
func Arg(param string) reg.GPVirtual {
	r := GP64()
	Load(Param(param), r)
	return r
}

// Zero returns a register that holds zero.
func Zero() reg.GPVirtual {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

// At addresses base + index*scale.
func At(base, index reg.Register, scale uint8) Mem {
	return Mem{Base: base, Index: index, Scale: scale}
}

// Loop runs body while i is below end, adding step to i each time. body may
// leave the loop by jumping to the label name+"_done".
func Loop(name string, i, end reg.Register, step int, body func()) {
	CMPQ(i, end)
	JGE(LabelRef(name + "_done"))
	Label(name)
	body()
	ADDQ(U32(step), i)
	CMPQ(i, end)
	JLT(LabelRef(name))
	Label(name + "_done")
}

// Y emits a vector instruction whose destination is a fresh 256-bit register.
func Y(instruction func(...Op), sources ...Op) reg.VecVirtual {
	y := YMM()
	instruction(append(sources, y)...)
	return y
}

// Y1 is Y for instructions that have exactly one source.
func Y1(instruction func(a, dst Op), a Op) reg.VecVirtual {
	y := YMM()
	instruction(a, y)
	return y
}

// Y2 is Y for instructions that have exactly two sources.
func Y2(instruction func(a, b, dst Op), a, b Op) reg.VecVirtual {
	y := YMM()
	instruction(a, b, y)
	return y
}

// Broadcast fills a vector from r, with one of the VPBROADCAST instructions.
func Broadcast(instruction func(...Op), r reg.Register) reg.VecVirtual {
	x := XMM()
	VMOVQ(r, x)
	return Y(instruction, x)
}

// Splat returns a vector with v in each 64-bit lane.
func Splat(v uint64) reg.VecVirtual {
	r := GP64()
	MOVQ(U64(v), r)
	return Broadcast(VPBROADCASTQ, r)
}

// SplatByte returns a vector with v in each byte.
func SplatByte(v byte) reg.VecVirtual { return Splat(uint64(v) * 0x0101010101010101) }

// Splat32 returns a vector with v in each 32-bit lane.
func Splat32(v uint32) reg.VecVirtual { return Splat(uint64(v)<<32 | uint64(v)) }

// Table declares read-only data, whose length must be a multiple of eight.
func Table(name string, data []byte) Mem {
	table := GLOBL(name, RODATA|NOPTR)
	for at := 0; at < len(data); at += 8 {
		var word uint64
		for i, b := range data[at : at+8] {
			word |= uint64(b) << (8 * i)
		}
		DATA(at, U64(word))
	}
	return table
}

// BothHalves returns a vector with the same 16 bytes in each half.
func BothHalves(name string, data [16]byte) reg.VecVirtual {
	return Y1(VBROADCASTI128, Table(name, data[:]))
}
