package over

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/moments"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/vector"
)

func counter(args []int) monoid[int64] {
	return monoid[int64]{
		add: func(n int64, b *vector.Batch, from, to int) int64 {
			if len(args) == 0 || b.Columns[args[0]].Valid == nil {
				return n + int64(to-from)
			}
			for row := from; row < to; row++ {
				if b.Columns[args[0]].Valid.Get(row) {
					n++
				}
			}
			return n
		},
		combine: func(a, b int64) int64 { return a + b },
		emit: func(n int64, out *vector.Builder) error {
			vector.Append(out, n)
			return nil
		},
	}
}

// optional is a value, or NULL.
type optional[T any] struct {
	value T
	valid bool
}

// skippingNulls returns the monoid that merges the values of a column that are not NULL.
func skippingNulls[T any](column int, read func(v *numbers, row int) T, merge func(a, b T) T, emit func(T, *vector.Builder) error) monoid[optional[T]] {
	var values numbers
	return monoid[optional[T]]{
		add: func(s optional[T], b *vector.Batch, from, to int) optional[T] {
			if v := b.Columns[column]; v != values.Vector {
				values = numbersOf(v)
			}
			for row := from; row < to; row++ {
				switch {
				case values.Valid != nil && !values.Valid.Get(row):
				case s.valid:
					s.value = merge(s.value, read(&values, row))
				default:
					s = optional[T]{read(&values, row), true}
				}
			}
			return s
		},
		combine: func(a, b optional[T]) optional[T] {
			if !a.valid {
				return b
			}
			if b.valid {
				a.value = merge(a.value, b.value)
			}
			return a
		},
		emit: func(s optional[T], out *vector.Builder) error {
			if s.valid {
				return emit(s.value, out)
			}
			out.AppendNull()
			return nil
		},
	}
}

func floatSum(column int) monoid[optional[float64]] {
	return skippingNulls(column, (*numbers).floatAt, func(a, b float64) float64 { return a + b },
		func(sum float64, out *vector.Builder) error {
			vector.Append(out, sum)
			return nil
		})
}

// total is a sum, and how often it has passed the ends of 128 bits: upward less downward.
type total struct {
	sum   vector.Int128
	turns int
}

func exactSum(column int, wraps bool) monoid[optional[total]] {
	read := func(v *numbers, row int) total { return total{sum: v.at(row)} }
	merge := func(a, b total) total {
		sum, overflows := add(a.sum, b.sum)
		if overflows {
			a.turns += sign(sum.Hi < 0)
		}
		return total{sum, a.turns + b.turns}
	}
	return skippingNulls(column, read, merge, func(t total, out *vector.Builder) error {
		fits := t.sum.IsInt64()
		switch out.Type().Kind {
		case vector.Decimal:
			fits = t.turns == 0 && convert.Fits(t.sum, vector.MaxPrecision)
		case vector.Uint64:
			fits = t.sum.Hi == 0
		case vector.Int64:
			fits = fits || wraps
		}
		if !fits {
			return fmt.Errorf("the sum over a window overflows %s; cast it to a type with more room, such as DOUBLE", out.Type())
		}
		appendNumber(out, t.sum)
		return nil
	})
}

// chooser returns the function that min, max, first or last applies to an earlier and a later value.
func chooser[T any](name string, compare func(a, b T) int) func(a, b T) T {
	wins, last := map[string]int{"min": -1, "max": 1}[name], name == "last"
	return func(a, b T) T {
		if last || wins != 0 && compare(b, a) == wins {
			return b
		}
		return a
	}
}

func numberChoice(name string, column int) monoid[optional[vector.Int128]] {
	return skippingNulls(column, (*numbers).at, chooser(name, vector.Int128.Compare), func(n vector.Int128, out *vector.Builder) error {
		appendNumber(out, n)
		return nil
	})
}

// encodedChoice compares strings or nested values by their order keys.
func encodedChoice(name string, column int) monoid[optional[string]] {
	var key []byte
	read := func(v *numbers, row int) string {
		key = orderkey.AppendValue(key[:0], v.Vector, row)
		return string(key)
	}
	return skippingNulls(column, read, chooser(name, strings.Compare), func(value string, out *vector.Builder) error {
		key = append(key[:0], value...)
		orderkey.DecodeValue(out, key)
		return nil
	})
}

func statistic(s moments.Statistic, args []int) monoid[moments.Pairs] {
	return monoid[moments.Pairs]{
		add: func(p moments.Pairs, b *vector.Batch, from, to int) moments.Pairs {
			x, y := b.Columns[args[0]], b.Columns[args[len(args)-1]]
			for row := from; row < to; row++ {
				if !x.IsNull(row) && !y.IsNull(row) {
					p.Add(vector.Values[float64](x)[row], vector.Values[float64](y)[row])
				}
			}
			return p
		},
		combine: moments.Merge,
		emit: func(p moments.Pairs, out *vector.Builder) error {
			if value, ok := s.Of(p); ok {
				vector.Append(out, value)
			} else {
				out.AppendNull()
			}
			return nil
		},
	}
}
