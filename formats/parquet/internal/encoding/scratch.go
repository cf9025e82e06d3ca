package encoding

import (
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Scratch is a reusable page of values in working memory.
type Scratch[T vector.Element] struct{ page []byte }

// Values returns the contents.
func (s *Scratch[T]) Values() []T { return vector.Cast[T](s.page) }

// Len returns the number of values.
func (s *Scratch[T]) Len() int { return len(s.page) / int(unsafe.Sizeof(*new(T))) }

// Truncate keeps the first n values.
func (s *Scratch[T]) Truncate(n int) { s.page = s.page[:n*int(unsafe.Sizeof(*new(T)))] }

// Extend adds n arbitrary values and returns them.
func (s *Scratch[T]) Extend(account *memory.Account, n int) []T {
	start := len(s.page)
	s.page = account.Grow(s.page, start+n*int(unsafe.Sizeof(*new(T))))
	return vector.Cast[T](s.page[start:])
}

// Resize replaces the contents with n arbitrary values.
func (s *Scratch[T]) Resize(account *memory.Account, n int) []T {
	s.page = s.page[:0]
	return s.Extend(account, n)
}

// Require is Resize for a number that the input decides. It fails if the budget has no room.
func (s *Scratch[T]) Require(account *memory.Account, n int) ([]T, error) {
	if size := n * int(unsafe.Sizeof(*new(T))); size > cap(s.page) {
		account.Free(s.page)
		s.page = nil
		if err := account.Require(size); err != nil {
			return nil, err
		}
	}
	return s.Resize(account, n), nil
}
