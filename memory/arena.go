package memory

import (
	"math/bits"
	"unsafe"
)

const (
	minPageSize    = 64
	minMappedSize  = 4 << 10 // smaller pages live on the Go heap
	hugePageSize   = 2 << 20
	maxCachedBytes = 64 << 20
	heapCost       = 2
	poisonByte     = 0xDB
)

// pageSize rounds n up to a power of two, or to whole huge pages.
func pageSize(n int) int {
	if n > hugePageSize {
		return (n + hugePageSize - 1) &^ (hugePageSize - 1)
	}
	return 1 << bits.Len(uint(max(n, minPageSize)-1))
}

func pageCost(size int) int64 {
	if size < minMappedSize {
		return heapCost * int64(size)
	}
	return int64(size)
}

func heapPage(size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(make([]uint64, size/8)))), size)
}

func newPage(size, node int) []byte {
	if size >= minMappedSize && !checked {
		return mapPage(size, node)
	}
	bytes := heapPage(size)
	poison(bytes)
	return bytes
}

// poison makes a use of freed or unwritten memory show in the results of checked builds.
func poison(bytes []byte) {
	if !checked {
		return
	}
	bytes[0] = poisonByte
	for n := 1; n < len(bytes); n *= 2 {
		copy(bytes[n:], bytes[:n])
	}
}

// arenas keeps freed pages for reuse, by NUMA node and size, which saves the
// system call and the page faults of a fresh mapping.
type arenas struct {
	free   map[pageClass][][]byte
	cached int64
}

type pageClass struct{ node, size int }

// take returns a cached page, or nil.
func (s *arenas) take(node, size int) []byte {
	class := pageClass{node, size}
	pages := s.free[class]
	if len(pages) == 0 {
		return nil
	}
	s.free[class] = pages[:len(pages)-1]
	s.cached -= int64(size)
	return pages[len(pages)-1]
}

func (s *arenas) give(node int, bytes []byte) {
	poison(bytes)
	switch {
	case len(bytes) < minMappedSize || checked:
	case len(bytes) > hugePageSize:
		unmapPage(bytes)
	default:
		if s.free == nil {
			s.free = map[pageClass][][]byte{}
		}
		class := pageClass{node, len(bytes)}
		s.free[class] = append(s.free[class], bytes)
		s.cached += int64(len(bytes))
	}
}

// trim returns pages to the system until at most keep bytes are cached.
func (s *arenas) trim(keep int64) {
	if s.cached <= max(keep, 0) {
		return
	}
	for class := range s.free {
		for s.cached > keep && len(s.free[class]) > 0 {
			unmapPage(s.take(class.node, class.size))
		}
	}
}
