package pages

import (
	"github.com/millrace/millrace/memory"
)

const (
	firstChunkSize = 128 // keyed state has a heap for each of many tiny namespaces
	minChunkSize   = 4 << 10
	maxChunkSize   = 2 << 20
)

// Heap holds byte strings that never move, in elastic memory. So that a batch
// need not stop halfway, it takes working memory when refused, and says so.
type Heap struct {
	Account *memory.Account
	// Chunks serve as the Buffers of views.
	Chunks [][]byte
	// Size is the bytes handed out.
	Size int
	// Overdrawn reports a refusal: the owner should spill.
	Overdrawn bool
}

// Alloc returns n bytes and their place, as the second word of a view gives it.
func (h *Heap) Alloc(n int) (bytes []byte, place uint64) {
	last := len(h.Chunks) - 1
	if last < 0 || cap(h.Chunks[last])-len(h.Chunks[last]) < n {
		chunk, ok := h.Account.TryAlloc(max(n, min(max(h.Size/2, min(h.Size, minChunkSize), firstChunkSize), maxChunkSize)))
		if !ok {
			chunk, h.Overdrawn = h.Account.Alloc(max(n, minChunkSize)), true
		}
		h.Chunks = append(h.Chunks, chunk[:0])
		last++
	}
	offset := len(h.Chunks[last])
	h.Chunks[last] = h.Chunks[last][:offset+n]
	h.Size += n
	return h.Chunks[last][offset:], uint64(last) | uint64(offset)<<32
}

// From returns the bytes from a place to the end of its chunk.
func (h *Heap) From(place uint64) []byte { return h.Chunks[uint32(place)][place>>32:] }

// Free empties the heap, which can be used again.
func (h *Heap) Free() {
	for _, chunk := range h.Chunks {
		h.Account.Free(chunk)
	}
	clear(h.Chunks)
	h.Chunks, h.Size, h.Overdrawn = h.Chunks[:0], 0, false
}
