// Package pages keeps typed slices on an account's pages.
//
// A slice given to these functions is nil or came from them, with the same
// account. Its elements hold no pointers, and their size is a power of two.
package pages

import (
	"unsafe"

	"github.com/millrace/millrace/memory"
)

// Resize gives *s the length n in working memory, and returns it. Its contents are then arbitrary.
func Resize[T any](account *memory.Account, s *[]T, n int) []T {
	if n > cap(*s) {
		*s = cast[T](account.Grow(cast[byte]((*s)[:0]), n*size[T]()))
	}
	*s = (*s)[:n]
	return *s
}

// Grow gives *s the length n and keeps its elements. The memory is elastic,
// and may be refused, unless force is set.
func Grow[T any](account *memory.Account, s *[]T, n int, force bool) bool {
	if n > cap(*s) {
		grown, ok := account.TryGrow(cast[byte](*s), n*size[T]())
		if !ok {
			if !force {
				return false
			}
			grown = account.Grow(grown, n*size[T]())
		}
		*s = cast[T](grown)
	}
	*s = (*s)[:n]
	return true
}

// Free returns the page of *s and sets it to nil.
func Free[T any](account *memory.Account, s *[]T) {
	account.Free(cast[byte](*s))
	*s = nil
}

func size[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// cast keeps the capacity, by which an account knows the size of a page.
func cast[To, From any](s []From) []To {
	all := unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*size[From]()/size[To]())
	return all[:len(s)*size[From]()/size[To]()]
}
