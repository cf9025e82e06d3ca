package orderkey

import (
	"math/bits"

	"github.com/millrace/millrace/vector"
)

const (
	signBit    = 1 << 63
	infinity32 = 0x7F80_0000 << 32
	infinity64 = 0x7FF0 << 48
)

// Rank replaces values of a fixed-width kind, each in the top width bytes of a
// word that is otherwise zero, by words of that form that order as the values do.
func Rank(words []uint64, kind vector.Kind, width int) {
	switch {
	case kind.IsFloat():
		infinity, used := uint64(infinity64), ^uint64(0)<<(64-8*width)
		if kind == vector.Float32 {
			infinity = infinity32
		}
		for i, word := range words {
			magnitude := word &^ signBit
			if magnitude == 0 {
				word = 0
			}
			if magnitude > infinity {
				word = infinity | infinity>>1 // the quiet NaN
			}
			words[i] = (word ^ (uint64(int64(word)>>63) | signBit)) & used
		}
	case isSigned(kind):
		for i := range words {
			words[i] ^= signBit
		}
	}
}

// unrank undoes Rank for one word, but for the bytes below the value.
func unrank(word uint64, kind vector.Kind) uint64 {
	switch {
	case kind.IsFloat() && word&signBit == 0:
		return ^word
	case isSigned(kind):
		return word ^ signBit
	}
	return word
}

func isSigned(kind vector.Kind) bool { return kind > vector.Bool && !kind.IsUnsigned() }

// Leads sets words[i] to a word that ascends with row i of a flat vector that
// is not nested: the rank of the value or of its high half, or the first 4
// bytes of a string. Words of NULL rows are arbitrary.
func Leads(words []uint64, v *vector.Vector) {
	width := v.Type.Width()
	switch {
	case v.Type.Kind.IsView():
		views := vector.Values[vector.View](v)[:len(words)]
		for i := range words {
			words[i] = bits.ReverseBytes64(views[i][0] >> 32)
		}
		return
	case width == 1:
		raise(words, vector.Values[uint8](v), 56)
	case width == 2:
		raise(words, vector.Values[uint16](v), 48)
	case width == 4:
		raise(words, vector.Values[uint32](v), 32)
	case width == 8:
		copy(words, vector.Values[uint64](v))
	default:
		for i, value := range vector.Values[vector.Int128](v)[:len(words)] {
			words[i] = uint64(value.Hi)
		}
	}
	Rank(words, v.Type.Kind, min(width, 8))
}

func raise[T uint8 | uint16 | uint32](words []uint64, values []T, shift uint) {
	for i, value := range values[:len(words)] {
		words[i] = uint64(value) << (shift & 63)
	}
}
