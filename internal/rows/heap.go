package rows

import (
	"math"
	"unsafe"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	lineSize    = 64
	minPageSize = 1 << 10
	maxPageSize = 64 << 20
)

// Heap holds the bytes of long views, on pages that never move. What
// [Heap.Reserve] did not provide for becomes working memory.
type Heap struct {
	account     *memory.Account
	pages       [][]byte // each as long as it is filled
	current     int      // the page being filled; later ones are empty
	first, step int      // the indexes that are this heap's
	capacity    int
}

// Pages lends the buffers of the heap's views, until the heap next changes.
func (h *Heap) Pages() [][]byte { return h.pages }

// Reserve makes room for n more bytes in elastic memory; false means spill.
func (h *Heap) Reserve(n int) bool {
	if n == 0 || h.seek(n) {
		return true
	}
	for size := h.nextPageSize(n); size <= math.MaxInt32; size = max(n, size/4) {
		if page, ok := h.account.TryAlloc(size); ok {
			h.add(page)
			return true
		}
		if size == n {
			break
		}
	}
	return false
}

func (h *Heap) nextPageSize(n int) int {
	return max(n, min(max(h.capacity/2, 4*n, minPageSize), maxPageSize))
}

// seek moves on to a page that has room for n bytes, if there is one.
func (h *Heap) seek(n int) bool {
	for i := h.current; i < len(h.pages); i += h.step {
		if cap(h.pages[i])-len(h.pages[i]) >= n {
			h.current = i
			return true
		}
	}
	return false
}

func (h *Heap) add(page []byte) {
	for len(h.pages)%h.step != h.first {
		h.pages = append(h.pages, nil)
	}
	h.current = len(h.pages)
	h.pages = append(h.pages, page[:0])
	h.capacity += cap(page)
}

// extend returns n contiguous bytes, and the second word of a view of their start.
func (h *Heap) extend(n int) (space []byte, location uint64) {
	if !h.seek(n) {
		h.add(h.account.Alloc(max(n, min(h.capacity/4, maxPageSize), minPageSize)))
	}
	page := h.pages[h.current]
	h.pages[h.current] = page[:len(page)+n]
	return page[len(page) : len(page)+n], uint64(h.current) | uint64(len(page))<<32
}

// Reset empties the heap and keeps its pages.
func (h *Heap) Reset() {
	for i, page := range h.pages {
		h.pages[i] = page[:0]
	}
	h.current = h.first
}

// Free empties the heap and frees its pages.
func (h *Heap) Free() {
	for _, page := range h.pages {
		h.account.Free(page)
	}
	h.pages, h.current, h.capacity = nil, h.first, 0
}

// chunkRows is how many rows are listed at a time on the stack.
const chunkRows = 256

// longViews lists those of the rows [from, to) whose view is long. It does not
// branch on lengths, which are hard to predict.
func longViews(list *[chunkRows]int32, views strided, from, to int) []int32 {
	n := 0
	for row := from; row < to; row++ {
		list[n%chunkRows] = int32(row)
		n += int(longMask(*cell[uint64](views, row)) & 1)
	}
	return list[:n]
}

// adopt copies to the heap the bytes of the long views among n, which refer to pages.
func (h *Heap) adopt(views strided, n int, pages [][]byte) {
	var list [chunkRows]int32
	for from := 0; from < n; from += chunkRows {
		for _, row := range longViews(&list, views, from, min(n, from+chunkRows)) {
			view := cell[vector.View](views, int(row))
			value := pages[uint32(view[1])][view[1]>>32 : view[1]>>32+uint64(view.Len())]
			if i := h.current; i < len(h.pages) && cap(h.pages[i])-len(h.pages[i]) >= len(value) {
				page := &h.pages[i]
				at := len(*page)
				*page = (*page)[:at+len(value)]
				copy((*page)[at:], value)
				view[1] = uint64(i) | uint64(at)<<32
				continue
			}
			space, location := h.extend(len(value))
			copy(space, value)
			view[1] = location
		}
	}
}

// Pack appends to page what the rows refer to, and makes them refer to it, as
// page 0. Its capacity must suffice: see [Layout.StoredBytes].
func (l *Layout) Pack(page []byte, words []uint64, pages [][]byte) []byte {
	h := Heap{pages: [][]byte{page}, step: 1}
	h.adoptRows(l, words, pages)
	return h.pages[0]
}

func (h *Heap) adoptRows(l *Layout, words []uint64, pages [][]byte) {
	if len(words) == 0 {
		return
	}
	for _, view := range l.views {
		h.adopt(l.column(words, 8*view), len(words)/l.Stride, pages)
	}
}

// PrefetchStored asks for the start and end of what the rows refer to to be brought into the cache.
func (l *Layout) PrefetchStored(words []uint64, pages [][]byte) {
	if len(l.views) == 0 || len(pages) == 0 {
		return
	}
	var list [chunkRows]int32
	var lines [2 * chunkRows]uint64
	n := len(words) / l.Stride
	for from := 0; from < n; from += chunkRows {
		for _, offset := range l.views {
			views := l.column(words, 8*offset)
			long := longViews(&list, views, from, min(n, from+chunkRows))
			for i, row := range long {
				view := cell[vector.View](views, int(row))
				start := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(pages[uint32(view[1])])))) + view[1]>>32
				lines[2*i], lines[2*i+1] = start/lineSize, (start+uint64(view.Len())-1)/lineSize
			}
			simd.PrefetchBuckets(nil, lines[:2*len(long)], math.MaxUint64)
		}
	}
}
