package aggregate

import (
	"math/bits"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

// addConstant, like the other loops, returns false on overflow.
func addConstant(s slots, ids []int32, c int64) bool {
	negative := c < 0
	for _, id := range ids {
		total := (*int64)(s.of(id))
		old := *total
		if *total = old + c; old+c < old != negative {
			return false
		}
	}
	return true
}

func addInts(s slots, g groups, values []int64) bool {
	if g.same {
		lo, hi := simd.SumInt64(values)
		total := (*int64)(s.of(g.ids[0]))
		exact := vector.Widen(*total).Add(vector.Int128{Lo: lo, Hi: hi})
		*total = int64(exact.Lo)
		return exact.IsInt64()
	}
	var wrapped int64
	values = values[:len(g.ids)]
	for i, id := range g.ids {
		total, value := (*int64)(s.of(id)), values[i]
		next := *total + value
		wrapped |= (next ^ *total) & (next ^ value)
		*total = next
	}
	return wrapped >= 0
}

// tally is a total and the number of values in it.
type tally[T int64 | float64] struct {
	total T
	count uint64
}

func addAndCountInts(s slots, ids []int32, values []int64) bool {
	var wrapped int64
	values = values[:len(ids)]
	for i, id := range ids {
		t, value := (*tally[int64])(s.of(id)), values[i]
		next := t.total + value
		wrapped |= (next ^ t.total) & (next ^ value)
		t.total, t.count = next, t.count+1
	}
	return wrapped >= 0
}

func addAndCountFloats(s slots, ids []int32, values []float64) {
	values = values[:len(ids)]
	for i, id := range ids {
		t := (*tally[float64])(s.of(id))
		t.total, t.count = t.total+values[i], t.count+1
	}
}

func addUints(s slots, ids []int32, values []uint64) bool {
	values = values[:len(ids)]
	for i, id := range ids {
		total := (*uint64)(s.of(id))
		if *total += values[i]; *total < values[i] {
			return false
		}
	}
	return true
}

func addFloats(s slots, g groups, values []float64) {
	if g.same {
		*(*float64)(s.of(g.ids[0])) += simd.SumFloat64(values)
		return
	}
	values = values[:len(g.ids)]
	for i, id := range g.ids {
		*(*float64)(s.of(id)) += values[i]
	}
}

// addToWide adds widened values of type t to 128-bit totals. No number of rows
// that a job can read makes 64-bit values overflow those.
func addToWide(s slots, g groups, words []uint64, t vector.Type) bool {
	switch {
	case t.Width() == 16:
		var wrapped int64
		values := vector.Cast[vector.Int128](words)[:len(g.ids)]
		for i, id := range g.ids {
			total, value := (*vector.Int128)(s.of(id)), values[i]
			next := total.Add(value)
			wrapped |= (next.Hi ^ total.Hi) & (next.Hi ^ value.Hi)
			*total = next
		}
		return wrapped >= 0
	case g.same && !t.Kind.IsUnsigned():
		lo, hi := simd.SumInt64(vector.Cast[int64](words))
		total := (*vector.Int128)(s.of(g.ids[0]))
		*total = total.Add(vector.Int128{Lo: lo, Hi: hi})
	default:
		sign := signMask(t)
		words = words[:len(g.ids)]
		for i, id := range g.ids {
			total := (*[2]uint64)(s.of(id))
			lo, carry := bits.Add64(total[0], words[i], 0)
			total[0], total[1] = lo, total[1]+carry+uint64(int64(words[i])>>63&sign)
		}
	}
	return true
}

// signMask is all ones if the top bit of a widened value of type t is a sign.
func signMask(t vector.Type) int64 { return int64(bit(t.Kind.IsUnsigned())) - 1 }
