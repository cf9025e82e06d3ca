package eval

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

const comparableUsage = "values that have a common type"

func init() {
	for name, op := range map[string]simd.Op{"=": simd.Eq, "<>": simd.Ne, "<": simd.Lt, "<=": simd.Le, ">": simd.Gt, ">=": simd.Ge} {
		register(name, function{usage: "two " + comparableUsage, bind: bindComparison,
			kernel: func(e *scalar.Expr) kernel { return comparisonKernel(op, e.Args[0].Type, e.Args[1].Type) }})
	}
	register("is_distinct_from", function{
		usage: "two " + comparableUsage,
		bind: func(e *scalar.Expr) error {
			e.Nullable = false
			return bindComparison(e)
		},
		kernel: func(e *scalar.Expr) kernel {
			k := orderedBy(simd.Ne, nullsFirst(comparatorOf(e.Args[0].Type, e.Args[1].Type)))
			k.seesNulls = true
			return k
		},
	})
}

// bindComparison casts both sides to one type. The exception is a pair of decimals
// that no type holds without rounding, which keep their scales.
func bindComparison(e *scalar.Expr) error {
	if len(e.Args) != 2 {
		return errUsage
	}
	common, ok := adaptAll(e.Args, adaptToCompare)
	switch {
	case !ok:
		return errUsage
	case rounds(common, e.Args):
		alignDecimals(e.Args)
	default:
		castAll(e.Args, common)
	}
	e.Type = boolType
	return nil
}

// rounds reports whether a cast to the common type would drop digits of a decimal.
func rounds(common vector.Type, args []*scalar.Expr) bool {
	return common.Kind == vector.Decimal && slices.ContainsFunc(args, func(arg *scalar.Expr) bool { return arg.Type.Scale > common.Scale })
}

var numberComparisons = byKind[func(simd.Op) kernel]{
	compareNumbers[int8], compareNumbers[int16], compareNumbers[int32], compareNumbers[int64],
	compareNumbers[uint8], compareNumbers[uint16], compareNumbers[uint32], compareNumbers[uint64],
	compareNumbers[float32], compareNumbers[float64],
}

func comparisonKernel(op simd.Op, a, b vector.Type) kernel {
	switch {
	case a.Kind.IsView() && (op == simd.Eq || op == simd.Ne):
		return equalTexts(op == simd.Eq)
	case a.Kind.IsView() || a.Kind.IsNested() || a.Scale != b.Scale:
		return orderedBy(op, comparatorOf(a, b))
	case isWide(a):
		k, lanes := orderedBy(op, comparatorOf(a, b)), compareNumbers[int64](op)
		k.lanes = &lanes
		return k
	}
	return numberComparisons.of(a)(op)
}

var mirrored = [...]simd.Op{simd.Eq: simd.Eq, simd.Ne: simd.Ne, simd.Lt: simd.Gt, simd.Le: simd.Ge, simd.Gt: simd.Lt, simd.Ge: simd.Le}

func compareNumbers[T number](op simd.Op) kernel {
	return kernel{test: func(f *frame, dst []int32) []int32 {
		a, b, op := f.args[0], f.args[1], op
		if a.Encoding == vector.Constant {
			a, b, op = b, a, mirrored[op]
		}
		x, y := operandOf[T](a), operandOf[T](b)
		if len(f.rows) == f.n && !hasNaN(dst, x, f.n) && !hasNaN(dst, y, f.n) {
			if b.Encoding == vector.Constant {
				return dst[:simd.SelectConst(dst, x.values[:f.n], op, y.values[0])]
			}
			return dst[:simd.SelectPair(dst, x.values[:f.n], y.values[:f.n], op)]
		}
		switch below := op == simd.Lt || op == simd.Ge; {
		case op == simd.Eq || op == simd.Ne:
			return whereEqual(dst, f.rows, x, y, bit(op == simd.Ne))
		case b.Encoding == vector.Constant && below:
			return whereBelow(dst, f.rows, x.values, y.values[0], bit(op == simd.Ge))
		case b.Encoding == vector.Constant:
			return whereAbove(dst, f.rows, x.values, y.values[0], bit(op == simd.Le))
		case below:
			return whereLess(dst, f.rows, x, y, bit(op == simd.Ge))
		}
		return whereLess(dst, f.rows, y, x, bit(op == simd.Le))
	}}
}

func isFloat[T number]() bool { return T(1)/2 != 0 }

// isNaN is 1 for a NaN. It compiles to nothing for integers.
func isNaN[T number](x T) uint8 { return bit(x != x) }

func hasNaN[T number](spare []int32, o operand[T], n int) bool {
	values := o.values[:int32(n-1)&o.mask+1]
	return isFloat[T]() && simd.SelectPair(spare, values, values, simd.Ne) > 0
}

func whereEqual[T number](dst, rows []int32, a, b operand[T], flip uint8) []int32 {
	n := 0
	for _, row := range rows {
		x, y := a.values[row&a.mask], b.values[row&b.mask]
		dst[n] = row
		n += int((bit(x == y) | isNaN(x)&isNaN(y)) ^ flip)
	}
	return dst[:n]
}

func whereLess[T number](dst, rows []int32, a, b operand[T], flip uint8) []int32 {
	n := 0
	for _, row := range rows {
		x, y := a.values[row&a.mask], b.values[row&b.mask]
		dst[n] = row
		n += int(less(x, y) ^ flip)
	}
	return dst[:n]
}

func less[T number](x, y T) uint8 { return bit(x < y) | bit(y != y)&^bit(x != x) }

func whereBelow[T number](dst, rows []int32, values []T, limit T, flip uint8) []int32 {
	n := 0
	for _, row := range rows {
		dst[n] = row
		n += int(less(values[row], limit) ^ flip)
	}
	return dst[:n]
}

func whereAbove[T number](dst, rows []int32, values []T, limit T, flip uint8) []int32 {
	n := 0
	for _, row := range rows {
		dst[n] = row
		n += int(less(limit, values[row]) ^ flip)
	}
	return dst[:n]
}

// equalTexts reads a string's bytes only if it is long and its length and first four bytes match.
//
//go:noinline
func equalTexts(want bool) kernel {
	flip := bit(!want)
	return kernel{test: func(f *frame, dst []int32) []int32 {
		a, b, n := textsOf(f.args[0]), textsOf(f.args[1]), 0
		if b.mask == 0 && b.values[0].Len() <= vector.MaxInline {
			return whereView(dst, f.rows, a.values, b.values[0], flip)
		}
		for _, row := range f.rows {
			x, y := &a.values[row&a.mask], &b.values[row&b.mask]
			equal := bit((x[0]^y[0])|(x[1]^y[1]) == 0)
			if bit(x[0] == y[0])&bit(x.Len() > vector.MaxInline) != 0 {
				equal = bit(bytes.Equal(x.Bytes(a.buffers), y.Bytes(b.buffers)))
			}
			dst[n] = row
			n += int(equal ^ flip)
		}
		return dst[:n]
	}}
}

func whereView(dst, rows []int32, views []vector.View, inlined vector.View, flip uint8) []int32 {
	n, first, second := 0, inlined[0], inlined[1]
	for _, row := range rows {
		view := &views[row]
		dst[n] = row
		n += int(bit((view[0]^first)|(view[1]^second) == 0) ^ flip)
	}
	return dst[:n]
}

// comparator orders two stored values that are not NULL. It returns -1, 0 or 1.
type comparator func(a *vector.Vector, i int, b *vector.Vector, j int) int

//go:noinline
func orderedBy(op simd.Op, compare comparator) kernel {
	holds := [...][3]bool{
		simd.Eq: {false, true, false}, simd.Ne: {true, false, true}, simd.Lt: {true, false, false},
		simd.Le: {true, true, false}, simd.Gt: {false, false, true}, simd.Ge: {false, true, true},
	}[op]
	return testRows(func(f *frame, row int32) bool {
		a, b := f.args[0], f.args[1]
		return holds[1+compare(a, int(row&maskOf(a)), b, int(row&maskOf(b)))]
	})
}

// nullsFirst extends a comparator to rows of any encoding, NULL or not.
//
//go:noinline
func nullsFirst(compare comparator) comparator {
	return func(a *vector.Vector, i int, b *vector.Vector, j int) int {
		if x, y := a.IsNull(i), b.IsNull(j); x || y {
			return int(bit(y)) - int(bit(x))
		}
		a, i = a.Resolve(i)
		b, j = b.Resolve(j)
		return compare(a, i, b, j)
	}
}

var numberComparators = byKind[comparator]{
	orderNumbers[int8], orderNumbers[int16], orderNumbers[int32], orderNumbers[int64],
	orderNumbers[uint8], orderNumbers[uint16], orderNumbers[uint32], orderNumbers[uint64],
	orderNumbers[float32], orderNumbers[float64],
}

func comparatorOf(a, b vector.Type) comparator {
	var fields []comparator
	for _, f := range a.Fields {
		fields = append(fields, nullsFirst(comparatorOf(f.Type, f.Type)))
	}
	switch a.Kind {
	case vector.String, vector.Bytes:
		return orderTexts
	case vector.Decimal:
		return orderDecimals(int(b.Scale) - int(a.Scale))
	case vector.Struct:
		return func(a *vector.Vector, i int, b *vector.Vector, j int) (order int) {
			for k := 0; k < len(fields) && order == 0; k++ {
				order = fields[k](a.Children[k], i, b.Children[k], j)
			}
			return order
		}
	case vector.List, vector.Map:
		return func(a *vector.Vector, i int, b *vector.Vector, j int) int {
			x, y := vector.Values[int32](a)[i:], vector.Values[int32](b)[j:]
			for k := range min(x[1]-x[0], y[1]-y[0]) {
				if order := fields[0](a.Children[0], int(x[0]+k), b.Children[0], int(y[0]+k)); order != 0 {
					return order
				}
			}
			return cmp.Compare(x[1]-x[0], y[1]-y[0])
		}
	}
	return numberComparators.of(a)
}

func orderNumbers[T number](a *vector.Vector, i int, b *vector.Vector, j int) int {
	x, y := vector.Values[T](a)[i], vector.Values[T](b)[j]
	return int(bit(x > y)|isNaN(x)) - int(bit(x < y)|isNaN(y))
}

func orderTexts(a *vector.Vector, i int, b *vector.Vector, j int) int {
	x, y := &vector.Values[vector.View](a)[i], &vector.Values[vector.View](b)[j]
	if p, q := uint32(x[0]>>32), uint32(y[0]>>32); p != q {
		return cmp.Compare(bits.ReverseBytes32(p), bits.ReverseBytes32(q))
	}
	return bytes.Compare(x.Bytes(a.Buffers), y.Bytes(b.Buffers))
}

// orderDecimals compares decimals of which the second has that many more digits after the point.
//
//go:noinline
func orderDecimals(digits int) comparator {
	return func(a *vector.Vector, i int, b *vector.Vector, j int) int {
		x, y, sign := decimalAt(a, i), decimalAt(b, j), 1
		if digits == 0 {
			return x.Compare(y)
		}
		if digits < 0 {
			x, y, sign = y, x, -1
		}
		if scaled, fits := convert.Rescale(x, sign*digits); fits {
			return sign * scaled.Compare(y)
		}
		return sign * x.Compare(vector.Int128{})
	}
}

func decimalAt(v *vector.Vector, i int) vector.Int128 {
	if v.Type.Precision > laneDigits {
		return vector.Values[vector.Int128](v)[i]
	}
	return vector.Widen(vector.Values[int64](v)[i])
}
