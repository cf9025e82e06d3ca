package datagen

import (
	"math/rand/v2"
	"slices"

	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

type number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

func numbers[To, From number](next func(*rand.Rand, int64) From) fill {
	return func(b *vector.Builder, random *rand.Rand, first int64, n int) {
		values := vector.Extend[To](b, n)
		for i := range values {
			values[i] = To(next(random, first+int64(i)))
		}
	}
}

// integers serves every type that is stored as an integer of up to 64 bits.
func integers(t types.Type, next func(*rand.Rand, int64) int64) fill {
	switch t.Vector().Width() {
	case 1:
		return numbers[int8](next)
	case 2:
		return numbers[int16](next)
	case 4:
		return numbers[int32](next)
	}
	return numbers[int64](next)
}

func floats(t types.Type, next func(*rand.Rand, int64) float64) fill {
	if t.Kind == types.Float {
		return numbers[float32](next)
	}
	return numbers[float64](next)
}

func decimals(t types.Type, next func(*rand.Rand, int64) vector.Int128) fill {
	if t.Vector().Width() == 8 {
		return numbers[int64](func(random *rand.Rand, row int64) int64 { return int64(next(random, row).Lo) })
	}
	return func(b *vector.Builder, random *rand.Rand, first int64, n int) {
		for i := range int64(n) {
			vector.Append(b, next(random, first+i))
		}
	}
}

func texts(next func(empty []byte, random *rand.Rand, row int64) []byte) fill {
	return func(b *vector.Builder, random *rand.Rand, first int64, n int) {
		var text []byte
		for i := range int64(n) {
			text = next(text[:0], random, first+i)
			b.AppendBytes(text)
		}
	}
}

func withNulls(values fill, rate float64) fill {
	return func(b *vector.Builder, random *rand.Rand, first int64, n int) {
		values(b, random, first, n)
		for row := b.Len() - n; row < b.Len(); row++ {
			if random.Float64() < rate {
				b.SetNull(row)
			}
		}
	}
}

// children makes arrays, or rows, whose every child has count values.
func children(parts []fill, count int) fill {
	return func(b *vector.Builder, random *rand.Rand, _ int64, n int) {
		for range n {
			for i, part := range parts {
				part(b.Child(i), random, 0, count)
			}
			b.EndRow()
		}
	}
}

// entries makes maps from count keys, of which some may be equal. With no values, it makes multisets.
func entries(keys, values fill, count int) fill {
	return func(b *vector.Builder, random *rand.Rand, _ int64, n int) {
		entry := b.Child(0)
		drawn := vector.NewBuilder(nil, entry.Child(0).Type())
		var sorted []vector.Value
		for range n {
			drawn.Reset()
			keys(drawn, random, 0, count)
			sorted = sorted[:0]
			for i := range count {
				sorted = append(sorted, drawn.Vector().Value(i))
			}
			slices.SortFunc(sorted, vector.Value.Compare)
			for start, end := 0, 1; start < count; end++ {
				if end < count && sorted[end].Compare(sorted[start]) == 0 {
					continue
				}
				if entry.Child(0).AppendValue(sorted[start]); values == nil {
					vector.Append(entry.Child(1), int32(end-start))
				} else {
					values(entry.Child(1), random, 0, 1)
				}
				entry.EndRow()
				start = end
			}
			b.EndRow()
		}
	}
}
