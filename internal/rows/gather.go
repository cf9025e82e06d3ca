package rows

import (
	"unsafe"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Gatherer turns rows into flat vectors. Each is lent until its field is next
// gathered, and its long strings stay on the pages that were given.
type Gatherer struct {
	layout   *Layout
	builders []*vector.Builder
	out      []*vector.Vector
}

// NewGatherer returns a gatherer for rows of the layout. The account may be nil.
func NewGatherer(account *memory.Account, l *Layout) *Gatherer {
	g := &Gatherer{layout: l, out: make([]*vector.Vector, len(l.Fields))}
	for _, f := range l.Fields {
		g.builders = append(g.builders, vector.NewBuilder(account, f.Type))
	}
	return g
}

// Gather prefetches the rows of words with these ids and returns all their
// fields. The id -1 stands for a row of NULLs.
func (g *Gatherer) Gather(words []uint64, pages [][]byte, ids []int32) []*vector.Vector {
	g.layout.Prefetch(words, ids)
	missing := g.layout.checkIDs(words, ids)
	for field := range g.out {
		g.out[field] = g.gather(field, words, pages, ids, missing)
	}
	return g.out
}

// All returns all fields of all the rows, in order.
func (g *Gatherer) All(words []uint64, pages [][]byte) []*vector.Vector {
	ids := vector.Sequence(len(words) / g.layout.Stride)
	for field := range g.out {
		g.out[field] = g.gather(field, words, pages, ids, false)
	}
	return g.out
}

// Field is Gather for one field, without prefetching.
func (g *Gatherer) Field(field int, words []uint64, pages [][]byte, ids []int32) *vector.Vector {
	return g.gather(field, words, pages, ids, g.layout.checkIDs(words, ids))
}

// Prefetch asks for the rows with these ids to be brought into the cache.
func (l *Layout) Prefetch(words []uint64, ids []int32) {
	base, size := unsafe.Pointer(unsafe.SliceData(words)), 8*l.Stride
	if 8*len(words) <= 256<<10 { // in the cache already
		return
	}
	for offset := 0; offset < min(size, 4*lineSize); offset += lineSize {
		simd.PrefetchRows(unsafe.Add(base, offset), size, ids)
	}
	if lineSize%size != 0 && size%lineSize != 0 {
		simd.PrefetchRows(unsafe.Add(base, size-1), size, ids)
	}
}

// checkIDs panics if an id lies beyond the rows, and reports whether any is -1.
func (l *Layout) checkIDs(words []uint64, ids []int32) (missing bool) {
	largest, signs := int32(-1), int32(0)
	for _, id := range ids {
		largest, signs = max(largest, id), signs|id
	}
	if (int(largest)+1)*l.Stride > len(words) {
		panic("rows: id out of range")
	}
	return signs < 0
}

func (g *Gatherer) gather(field int, words []uint64, pages [][]byte, ids []int32, missing bool) *vector.Vector {
	f, b := &g.layout.Fields[field], g.builders[field]
	b.Reset()
	var cells, flags strided
	if len(words) > 0 {
		cells, flags = g.layout.column(words, f.Offset), g.layout.column(words, f.NullByte)
	}
	switch {
	case f.Type.Kind.IsNested():
		for _, id := range ids {
			if id < 0 || *cell[byte](flags, int(id))&f.NullMask != 0 {
				b.AppendNull()
			} else {
				deserialize(b, cell[vector.View](cells, int(id)).Bytes(pages))
			}
		}
		return b.Vector()
	case f.Width == 1:
		gatherValues(vector.Extend[uint8](b, len(ids)), cells, ids, missing)
	case f.Width == 2:
		gatherValues(vector.Extend[uint16](b, len(ids)), cells, ids, missing)
	case f.Width == 4:
		gatherValues(vector.Extend[uint32](b, len(ids)), cells, ids, missing)
	case f.Width == 8:
		gatherValues(vector.Extend[uint64](b, len(ids)), cells, ids, missing)
	default:
		gatherValues(vector.Extend[vector.View](b, len(ids)), cells, ids, missing)
	}
	if mask := f.NullMask; missing || mask != 0 {
		for i, id := range ids {
			if id < 0 || *cell[byte](flags, int(id))&mask != 0 {
				b.SetNull(i)
			}
		}
	}
	v := b.Vector()
	if f.IsView() {
		v.Buffers = pages
	}
	return v
}

func gatherValues[T vector.Element](dst []T, cells strided, ids []int32, missing bool) {
	dst = dst[:len(ids)]
	if !missing {
		for i, id := range ids {
			dst[i] = *cell[T](cells, int(id))
		}
		return
	}
	clear(dst)
	for i, id := range ids {
		if id >= 0 {
			dst[i] = *cell[T](cells, int(id))
		}
	}
}
