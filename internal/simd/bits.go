package simd

import mathbits "math/bits"

// PositionsSlack is the spare room that lets Positions run at full speed to
// the end of its input.
const PositionsSlack = 32

// Positions writes the indexes of the set bits to dst in ascending order and
// returns their count. dst must have room for all of them. Up to
// PositionsSlack further elements, where dst has them, are overwritten.
func Positions(dst []int32, bits []uint64) int {
	var word, n int
	switch {
	case !AVX2():
	case !isDense(bits):
		word, n = sparsePositionsAVX2(dst, bits)
	case avx512():
		word, n = densePositionsAVX512(dst, bits)
	default:
		word, n = densePositionsAVX2(dst, bits)
	}
	for ; word < len(bits); word++ {
		w, base := bits[word], int32(word*64)
		end := n + mathbits.OnesCount64(w)
		if end+8 > len(dst) {
			for ; w != 0; w &= w - 1 {
				dst[n] = base + int32(mathbits.TrailingZeros64(w))
				n++
			}
			continue
		}
		// Overshooting in groups of eight keeps the loop's exit predictable.
		for ; n < end; n += 8 {
			out := (*[8]int32)(dst[n : n+8])
			out[0], w = popLowest(w, base)
			out[1], w = popLowest(w, base)
			out[2], w = popLowest(w, base)
			out[3], w = popLowest(w, base)
			out[4], w = popLowest(w, base)
			out[5], w = popLowest(w, base)
			out[6], w = popLowest(w, base)
			out[7], w = popLowest(w, base)
		}
		n = end
	}
	return n
}

func popLowest(w uint64, base int32) (position int32, rest uint64) {
	return base + int32(mathbits.TrailingZeros64(w|1<<63)), w & (w - 1)
}

// isDense guesses from a sample whether many words have over four bits set,
// where a table look-up per byte beats a step per bit.
func isDense(bits []uint64) bool {
	sample := bits[len(bits)/2:]
	sample = sample[:min(len(sample), 16)]
	set := 0
	for _, w := range sample {
		set += mathbits.OnesCount64(w)
	}
	return set > 2*len(sample)
}

// Edges replaces bit i by bit i XOR bit i-1, so that Positions gives the start
// and end of each run of ones. A run that reaches the very last bit has no end.
func Edges(bits []uint64) {
	var carry uint64
	if n := len(bits) &^ 3; n > 0 && AVX2() {
		carry = bits[n-1] >> 63
		edgesAVX2(bits[:n])
		bits = bits[n:]
	}
	for i, w := range bits {
		bits[i] = w ^ (w<<1 | carry)
		carry = w >> 63
	}
}
