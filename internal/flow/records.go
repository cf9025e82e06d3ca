package flow

import (
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Codec converts between Go values and columns.
type Codec[T any] struct {
	// NewEncoder returns a function that lends records as columns until its next call.
	NewEncoder func(account *memory.Account) func(records []T) (*vector.Batch, error)
	// NewDecoder returns a function that appends a batch's selected rows to dst.
	// Nothing in them points into the batch.
	NewDecoder func() func(dst []T, batch *vector.Batch) ([]T, error)
	// Lengths are the offsets in a record of the lengths of its strings, if it
	// refers to nothing else. Otherwise HeapBytes estimates all that it refers to.
	Lengths   []uintptr
	HeapBytes func(record *T) int
}

// Size returns the bytes that a record takes, with what it refers to.
func (c *Codec[T]) Size(record *T) int {
	size := int(unsafe.Sizeof(*record))
	if c.HeapBytes != nil {
		return size + c.HeapBytes(record)
	}
	for _, offset := range c.Lengths {
		size += *(*int)(unsafe.Add(unsafe.Pointer(record), offset))
	}
	return size
}

// Fit returns how many leading records it takes to reach limit bytes, or all of them, and their size.
func (c *Codec[T]) Fit(records []T, limit int) (count, size int) {
	if c.HeapBytes == nil && c.Lengths == nil {
		each := max(int(unsafe.Sizeof(*new(T))), 1)
		count = min(len(records), (limit-1)/each+1)
		return count, count * each
	}
	for ; count < len(records) && size < limit; count++ {
		size += c.Size(&records[count])
	}
	return count, size
}

// Instance is one subtask's instance of a user's function F.
type Instance[F any] struct {
	Call  F
	Close func() error // may be nil
}

// Opener makes an Instance. It is called before the first record, or at the end if there is none.
type Opener[F any] func(ctx *Context) (Instance[F], error)
