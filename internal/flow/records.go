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

// RecordBuffer gathers records into a batch. It measures every few of them, so
// that large records make short batches.
type RecordBuffer[T any] struct {
	Records           []T
	codec             Codec[T]
	maxRows, maxBytes int
	measured, bytes   int // the records up to measured take about bytes
	due               int
	last              int // the length of the batch before
}

// NewRecordBuffer returns an empty buffer for batches within these limits.
func NewRecordBuffer[T any](codec Codec[T], maxRows, maxBytes int) RecordBuffer[T] {
	return RecordBuffer[T]{codec: codec, maxRows: maxRows, maxBytes: maxBytes}
}

// Due reports, after an append to Records, that Full must be asked.
func (b *RecordBuffer[T]) Due() bool { return len(b.Records) >= b.due }

// Full reports that the batch should end here.
func (b *RecordBuffer[T]) Full() bool {
	const longestStride = 32
	n := len(b.Records)
	size := b.codec.RecordSize(b.Records[n-1:])
	b.measured, b.bytes = n, b.bytes+size*(n-b.measured)
	b.due = min(n+min(longestStride, (b.maxBytes-b.bytes)/size+1), b.maxRows)
	return n >= b.maxRows || b.bytes >= b.maxBytes
}

// Bytes estimates the size of the records.
func (b *RecordBuffer[T]) Bytes() int {
	rest := b.Records[b.measured:]
	return b.bytes + len(rest)*b.codec.RecordSize(rest)
}

// Reset starts the next batch. Records left from a longer one are dropped, as they may be large.
func (b *RecordBuffer[T]) Reset() {
	n := len(b.Records)
	clear(b.Records[n:max(n, b.last)])
	b.Records, b.last, b.measured, b.bytes, b.due = b.Records[:0], n, 0, 0, 0
}

// Instance is one subtask's instance of a user's function F.
type Instance[F any] struct {
	Call  F
	Close func() error // may be nil
}

// Opener makes an Instance. It is called before the first record, or at the end if there is none.
type Opener[F any] func(ctx *Context) (Instance[F], error)
