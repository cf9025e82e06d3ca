package aggregate

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/vector"
)

// listItems are each a length plus one, or 0 for NULL, and then a value.
type listItems struct{ value, item []byte }

func defineList(args vector.Schema) (definition, error) {
	if len(args) == 0 || len(args) > 2 || len(args) == 2 && args[1].Type.Kind != vector.Bool {
		return definition{}, fmt.Errorf("list takes a value and optionally a condition, not (%s)", args)
	}
	return defineBag("list", args, args[0].Type, false, func() bagItems { return &listItems{} }), nil
}

func isTrue(v *vector.Vector, row int) bool { return !v.IsNull(row) && v.Data[row] != 0 }

func (l *listItems) encode(args columns, row int) []byte {
	switch null := args[0].IsNull(row); {
	case len(args) == 1 && null, len(args) == 2 && !isTrue(args[1], row):
		return nil
	case null:
		l.item = append(l.item[:0], 0)
	default:
		l.value = rows.AppendValue(l.value[:0], args[0], row)
		l.item = append(binary.AppendUvarint(l.item[:0], uint64(len(l.value))+1), l.value...)
	}
	return l.item
}

func (*listItems) decode(out *vector.Builder, items []byte) {
	for elements := out.Child(0); len(items) > 0; {
		size, n := binary.Uvarint(items)
		if items = items[n:]; size == 0 {
			elements.AppendNull()
		} else {
			rows.DecodeValue(elements, items[:size-1])
			items = items[size-1:]
		}
	}
}

// percentileItems are floats or, if weighted, pairs of a float and its frequency.
type percentileItems struct {
	fractions []float64
	weighted  bool
	item      [2]uint64
}

func definePercentile(args vector.Schema, fractions []float64) (definition, error) {
	weighted := len(args) == 2 && args[1].Type.Kind == vector.Int64
	if len(args) != 1 && !weighted || args[0].Type.Kind != vector.Float64 {
		return definition{}, fmt.Errorf("percentile takes a FLOAT64 and optionally an INT64, not (%s)", args)
	}
	return defineBag("percentile", args, args[0].Type, !weighted, func() bagItems {
		return &percentileItems{fractions: fractions, weighted: weighted}
	}), nil
}

func (p *percentileItems) encode(args columns, row int) []byte {
	for i, v := range args {
		if v.IsNull(row) {
			return nil
		}
		p.item[i] = vector.Values[uint64](v)[row]
	}
	if p.weighted && int64(p.item[1]) <= 0 {
		return nil
	}
	return vector.Cast[byte](p.item[:len(args)])
}

func (p *percentileItems) decode(out *vector.Builder, items []byte) {
	words := vector.Cast[uint64](items)
	count, neighbors := float64(len(words)), func(k float64) (low, high uint64) { return selectPair(words, int(k)) }
	if p.weighted {
		count, neighbors = weigh(vector.Cast[[2]uint64](words))
	} else {
		rankFloats(words, words)
	}
	for _, fraction := range p.fractions {
		k, part := math.Modf(fraction * (count - 1))
		low, high := neighbors(k)
		value := math.Float64frombits(unrankFloat(low))
		if part > 0 && low != high {
			value = (1-part)*value + part*math.Float64frombits(unrankFloat(high))
		}
		vector.Append(out.Child(0), value)
	}
}

// weigh sorts pairs of a float and its frequency. It returns their total, and the ranks of the values at k and after it.
func weigh(pairs [][2]uint64) (count float64, neighbors func(k float64) (low, high uint64)) {
	for i := range pairs {
		rankFloats(pairs[i][:1], pairs[i][:1])
	}
	slices.SortFunc(pairs, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	for i := range pairs {
		count += float64(pairs[i][1])
		pairs[i][1] = math.Float64bits(count)
	}
	at := func(k float64) uint64 {
		i, _ := slices.BinarySearchFunc(pairs, k+1, func(pair [2]uint64, n float64) int { return cmp.Compare(math.Float64frombits(pair[1]), n) })
		return pairs[min(i, len(pairs)-1)][0]
	}
	return count, func(k float64) (low, high uint64) { return at(k), at(k + 1) }
}

// selectPair reorders words, and returns the one that sorts to index k and the one after it, if there is one.
func selectPair(words []uint64, k int) (low, high uint64) {
	const sortedUpTo = 12
	high = math.MaxUint64
	for seed := uint64(len(words)); len(words) > sortedUpTo; {
		var sample [3]uint64
		for i := range sample {
			seed = seed*6364136223846793005 + 1
			sample[i] = words[seed>>32*uint64(len(words))>>32]
		}
		pivot := max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))
		less := partition(words, pivot)
		if k < less {
			words, high = words[:less], pivot
			continue
		}
		// Few lesser words suggest many equal ones, which must go too. The rank of NaN leaves room to add 1.
		if less <= len(words)/8 {
			if less += partition(words[less:], pivot+1); k+1 < less {
				return pivot, pivot
			} else if k < less {
				return pivot, min(high, leastOf(words[less:]))
			}
		}
		words, k = words[less:], k-less
	}
	slices.Sort(words)
	return words[k], min(high, leastOf(words[k+1:]))
}

func leastOf(words []uint64) uint64 {
	if len(words) == 0 {
		return math.MaxUint64
	}
	return slices.Min(words)
}

// partition moves the words below pivot to the front, with no branch on their values, and counts them.
func partition(words []uint64, pivot uint64) int {
	less := 0
	for i, word := range words {
		words[i], words[less] = words[less], word
		less += bit(word < pivot)
	}
	return less
}
