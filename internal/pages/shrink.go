package pages

import "github.com/millrace/millrace/memory"

// Shrink moves *s to a smaller page if it fills at most half of its own, and elastic memory allows.
func Shrink[T any](account *memory.Account, s *[]T) {
	var smaller []T
	if 2*len(*s) <= cap(*s) && Grow(account, &smaller, len(*s), false) {
		copy(smaller, *s)
		Free(account, s)
		*s = smaller
	}
}
