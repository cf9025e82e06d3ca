package sort

import (
	"context"
	"errors"
	"math"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

// entry stands for a row while it is sorted.
type entry struct {
	key uint64 // one word of its key
	ref uint64 // its source in a table, and in the low half its index there
}

const entrySize = int(unsafe.Sizeof(entry{}))

func refer(source, index int) entry { return entry{ref: uint64(source)<<32 | uint64(index)} }

func (e entry) source() int { return int(e.ref >> 32) }

// cast returns the memory of a slice as values of another type. Neither may hold pointers.
func cast[To, From any](from []From) []To {
	size := uintptr(len(from)) * unsafe.Sizeof(*new(From))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size/unsafe.Sizeof(*new(To)))
}

// table is the rows that entries refer to: those of each subtask, or the current block of each run.
type table struct {
	stride  int
	sources [][]uint64
	pages   [][]byte
}

func (t *table) row(e entry) row {
	return row{unsafe.Pointer(&t.sources[e.ref>>32][int(uint32(e.ref))*t.stride])}
}

// prefetch asks for the first and last cache lines of up to chunkRows rows.
func (t *table) prefetch(of []row) {
	const lineSize = 64
	var lines [chunkRows]uint64
	for _, offset := range [2]int{0, 8*t.stride - 1} {
		for i, r := range of {
			lines[i] = (uint64(uintptr(r.start)) + uint64(offset)) / lineSize
		}
		if simd.PrefetchBuckets(nil, lines[:len(of)], math.MaxUint64); lineSize%(8*t.stride) == 0 {
			return
		}
	}
}

// locate sets the addresses of up to chunkRows entries, and prefetches their rows.
func (t *table) locate(addresses *[chunkRows]row, entries []entry) []row {
	located := addresses[:len(entries)]
	for i, e := range entries {
		located[i] = t.row(e)
	}
	t.prefetch(located)
	return located
}

// sink borrows rows, in order.
type sink func(words []uint64, pages [][]byte) error

// errEnough ends a sort whose limit is reached.
var errEnough = errors.New("enough rows")

// stage copies the rows of sorted entries next to each other, and hands them to a sink.
type stage struct {
	ctx    *flow.Context
	layout *rows.Layout
	table  *table
	out    sink
	left   int64 // rows until the limit
	words  []uint64
}

// add takes the rows that come next. What they refer to must stay until flush.
func (s *stage) add(entries []entry) error {
	var addresses [chunkRows]row
	stride := s.layout.Stride
	for len(entries) > 0 {
		have := len(s.words)
		n := int(min(s.left, int64(min(len(entries), chunkRows, (cap(s.words)-have)/stride))))
		s.words = s.words[:have+n*stride]
		copyRows(s.words[have:], s.table.locate(&addresses, entries[:n]), stride)
		entries, s.left = entries[n:], s.left-int64(n)
		if s.left == 0 {
			return errEnough
		}
		if len(s.words) == cap(s.words) {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stage) flush() error {
	words := s.words
	s.words = words[:0]
	if err := context.Cause(s.ctx); err != nil || len(words) == 0 {
		return err
	}
	s.layout.PrefetchStored(words, s.table.pages)
	return s.out(words, s.table.pages)
}

// finish flushes, unless adding ended in a failure.
func (s *stage) finish(err error) error {
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return s.flush()
}

func copyRows(words []uint64, from []row, stride int) {
	switch stride {
	case 1:
		copyAs(words[:len(from)], from)
	case 2:
		copyAs(vector.Cast[[2]uint64](words), from)
	case 3:
		copyAs(cast[[3]uint64](words), from)
	case 4:
		copyAs(cast[[4]uint64](words), from)
	default:
		for i, r := range from {
			copy(words[i*stride:], unsafe.Slice(field[uint64](r, 0), stride))
		}
	}
}

func copyAs[T any](to []T, from []row) {
	for i, r := range from[:len(to)] {
		to[i] = *field[T](r, 0)
	}
}
