package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/millrace/millrace/internal/simd/gen/emit"
)

// comparisons is in the order of simd.Op. Integers have only "equal" and
// "greater", so the others swap the operands or invert the result.
var comparisons = []struct {
	name                string
	equal, swap, invert bool
	floatPredicate      uint8
}{
	{name: "eq", equal: true, floatPredicate: 0x00},
	{name: "ne", equal: true, invert: true, floatPredicate: 0x04},
	{name: "lt", swap: true, floatPredicate: 0x11},
	{name: "le", invert: true, floatPredicate: 0x12},
	{name: "gt", floatPredicate: 0x1e},
	{name: "ge", swap: true, invert: true, floatPredicate: 0x1d},
}

type laneType struct {
	title, name               string
	size                      uint8
	broadcast, equal, greater func(...Op) // no equal or greater for floats
	signs                     func(y, r Op)
}

func selectKernels() {
	for _, t := range []laneType{
		{"Int32", "int32", 4, VPBROADCASTD, VPCMPEQD, VPCMPGTD, VMOVMSKPS},
		{"Int64", "int64", 8, VPBROADCASTQ, VPCMPEQQ, VPCMPGTQ, VMOVMSKPD},
		{"Float64", "float64", 8, VPBROADCASTQ, nil, nil, VMOVMSKPD},
	} {
		signature := "func(dst []int32, a []" + t.name + ", op uint8, b "
		const doc = "takes a multiple of 8 values."

		Kernel("selectConst"+t.title+"AVX2", signature+t.name+") int", doc)
		param, err := Param("b").Resolve()
		if err != nil {
			panic(err)
		}
		bits := GP64()
		if t.size == 4 {
			MOVL(param.Addr, bits.As32())
		} else {
			MOVQ(param.Addr, bits)
		}
		constant := Broadcast(t.broadcast, bits)
		t.compare(func(reg.Register, int) Op { return constant })

		Kernel("selectPair"+t.title+"AVX2", signature+"[]"+t.name+") int", doc)
		t.compare(t.loader("b"))
	}
}

// operand yields the vector at a byte offset from row i.
type operand func(i reg.Register, offset int) Op

func (t laneType) loader(param string) operand {
	base := Base(param)
	return func(i reg.Register, offset int) Op { return Y1(VMOVDQU, At(base, i, t.size).Offset(offset)) }
}

// compare emits one loop for each comparison, and the jump to the right one.
func (t laneType) compare(right operand) {
	left, end, op, w := t.loader("a"), Len("a"), Arg("op"), newIndexWriter()
	for code, c := range comparisons {
		CMPQ(op, U8(code))
		JEQ(LabelRef(c.name))
	}
	Store(w.n, ReturnIndex(0))
	Finish()
	for _, c := range comparisons {
		test := func(i reg.Register, offset int) reg.GPVirtual {
			a, b, mask := left(i, offset), right(i, offset), GP64()
			switch {
			case t.equal == nil:
				t.signs(Y(VCMPPD, U8(c.floatPredicate), b, a), mask.As32())
			case c.equal:
				t.signs(Y(t.equal, b, a), mask.As32())
			case c.swap:
				t.signs(Y(t.greater, a, b), mask.As32())
			default:
				t.signs(Y(t.greater, b, a), mask.As32())
			}
			return mask
		}
		Label(c.name)
		w.selectRows(c.name+"_loop", end, func(i reg.Register) reg.GPVirtual {
			mask := test(i, 0)
			if t.size == 8 {
				upper := test(i, 32)
				SHLL(U8(4), upper.As32())
				ORL(upper.As32(), mask.As32())
			}
			if c.invert && t.equal != nil {
				XORL(U32(0xff), mask.As32())
			}
			return mask
		})
	}
}
