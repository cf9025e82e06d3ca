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
	// HeapBytes estimates what a record refers to.
	HeapBytes func(record *T) int
}

// RecordSize estimates the bytes that each of some records takes, from a few of them.
func (c Codec[T]) RecordSize(records []T) int {
	const samples = 8
	total, count := 0, 0
	for i := len(records) - 1; i >= 0; i -= len(records)/samples + 1 {
		total += c.HeapBytes(&records[i])
		count++
	}
	return 1 + int(unsafe.Sizeof(*new(T))) + total/max(count, 1)
}

// Instance is one subtask's instance of a user's function F.
type Instance[F any] struct {
	Call  F
	Close func() error // may be nil
}

// Opener makes an Instance. It is called before the first record, or at the end if there is none.
type Opener[F any] func(ctx *Context) (Instance[F], error)
