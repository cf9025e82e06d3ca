package text

import (
	"iter"
	"unicode/utf8"
)

// Runes yields what ranging over string(s) does, with no copy of s.
func Runes(s []byte) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for len(s) > 0 {
			r, size := utf8.DecodeRune(s)
			if !yield(r) {
				return
			}
			s = s[size:]
		}
	}
}
