package rows

import (
	"math"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Buffer is a growing set of contiguous rows and their heap. It grows in
// elastic memory through [Buffer.Reserve], and otherwise in working memory.
type Buffer struct {
	layout *Layout
	data   []byte
	heap   Heap
}

// NewBuffer returns an empty buffer. The account may be nil.
func NewBuffer(account *memory.Account, l *Layout) *Buffer { return NewMember(account, l, 0, 1) }

// NewMember returns the i-th of n buffers whose views use different page
// indexes, so that their rows can be mixed without rebasing: see [MemberPages].
func NewMember(account *memory.Account, l *Layout, i, n int) *Buffer {
	return &Buffer{layout: l, heap: Heap{account: account, current: i, first: i, step: n}}
}

// MemberPages returns the pages for the rows of all the members of a group.
func MemberPages(members []*Buffer) (pages [][]byte) {
	for _, b := range members {
		for i := b.heap.first; i < len(b.heap.pages); i += b.heap.step {
			pages = append(pages, make([][]byte, max(0, i+1-len(pages)))...)
			pages[i] = b.heap.pages[i]
		}
	}
	return pages
}

// Len returns the number of rows.
func (b *Buffer) Len() int { return len(b.data) / (8 * b.layout.Stride) }

// Size returns the bytes that the rows and what they refer to take.
func (b *Buffer) Size() int {
	size := len(b.data)
	for _, page := range b.heap.pages {
		size += len(page)
	}
	return size
}

// Words lends the rows until the buffer next grows.
func (b *Buffer) Words() []uint64 { return vector.Cast[uint64](b.data) }

// Pages lends the buffers of the rows' views until the buffer next grows.
func (b *Buffer) Pages() [][]byte { return b.heap.pages }

// Reserve makes room for more rows with that many heap bytes (see
// [Layout.HeapBytes]). False means spill; the rows are as they were, though
// they may have moved. It refuses to hold more rows than an int32 can number.
func (b *Buffer) Reserve(rows, heapBytes int) bool {
	if b.Len()+rows > math.MaxInt32 {
		return false
	}
	have := len(b.data)
	need := have + 8*b.layout.Stride*rows
	for spare := have / 4; need > cap(b.data); spare /= 8 {
		data, ok := b.heap.account.TryGrow(b.data, need+spare)
		if b.data = data[:have]; !ok && spare == 0 {
			return false
		}
	}
	return b.heap.Reserve(heapBytes)
}

// Extend adds n rows of arbitrary contents and lends them.
func (b *Buffer) Extend(n int) []uint64 {
	have := len(b.data)
	need := have + 8*b.layout.Stride*n
	if need > cap(b.data) {
		b.data = b.heap.account.Grow(b.data, max(need, have+have/4))
	}
	b.data = b.data[:need]
	return vector.Cast[uint64](b.data[have:])
}

// Append adds the listed physical rows of the columns, and lends them so that
// the caller can fill the reserved words.
func (b *Buffer) Append(columns []*vector.Vector, rows []int32) []uint64 {
	words := b.Extend(len(rows))
	b.layout.Scatter(words, &b.heap, columns, rows)
	return words
}

// AppendRows adds a copy of rows of the same layout, and of what they refer to
// (see [Layout.StoredBytes]), and lends them.
func (b *Buffer) AppendRows(words []uint64, pages [][]byte) []uint64 {
	added := b.Extend(len(words) / b.layout.Stride)
	copy(added, words)
	b.heap.adoptRows(b.layout, added, pages)
	return added
}

// Reset empties the buffer and keeps its memory.
func (b *Buffer) Reset() {
	b.data = b.data[:0]
	b.heap.Reset()
}

// FreeRows frees the rows but not the heap. To concatenate buffers, copy each
// one's Words, call [Layout.Rebase] on the copy, append its Pages to one list,
// and call FreeRows.
func (b *Buffer) FreeRows() {
	b.heap.account.Free(b.data)
	b.data = nil
}

// Free empties the buffer and frees its memory. It can be used again.
func (b *Buffer) Free() {
	b.FreeRows()
	b.heap.Free()
}
