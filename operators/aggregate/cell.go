package aggregate

import (
	"encoding/binary"
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/vector"
)

// cell holds one value of any type in each group's row. A string, or a nested
// value's bytes, is a view and then the place of the group's space in the heap.
// That space is reused, and at least doubles when it must move, so a group
// never takes more than four times its longest value.
type cell struct {
	heap    *pages.Heap
	at      int
	out     *vector.Builder
	encoded []byte
}

// A space in the heap follows its size.
const spaceHeader = 4

func cellWords(t vector.Type) int {
	if t.Kind.IsView() || t.Kind.IsNested() {
		return 3
	}
	return (t.Width() + 7) / 8
}

// store keeps a row of v that is not NULL.
func (c *cell) store(g groups, id int32, v *vector.Vector, row int) {
	words := g.row(id, c.at)
	switch kind := v.Type.Kind; {
	case kind.IsView():
		c.storeBytes(words, v.Bytes(row))
	case kind.IsNested():
		c.encoded = rows.AppendValue(c.encoded[:0], v, row)
		c.storeBytes(words, c.encoded)
	default:
		v, row = v.Resolve(row)
		if width := v.Type.Width(); width == 8 {
			words[0] = vector.Values[uint64](v)[row]
		} else {
			copy(vector.Cast[byte](words), v.Data[row*width:][:width])
		}
	}
}

func (c *cell) storeBytes(words []uint64, value []byte) {
	const header = spaceHeader << 32
	if len(value) > vector.MaxInline {
		size := 0
		if words[2] != 0 {
			size = int(binary.LittleEndian.Uint32(c.heap.From(words[2] - header)))
		}
		if size < len(value) {
			size = max(len(value), min(2*size, math.MaxInt32))
			space, place := c.heap.Alloc(spaceHeader + size)
			binary.LittleEndian.PutUint32(space, uint32(size))
			words[2] = place + header
		}
		copy(c.heap.From(words[2]), value)
	}
	*(*vector.View)(words) = vector.MakeView(value, int(uint32(words[2])), int(words[2]>>32))
}

func (c *cell) bytes(words []uint64) []byte { return (*vector.View)(words).Bytes(c.heap.Chunks) }

// load lends the groups' values. One is NULL unless the bitmap at word flags has the bit flag set.
func (c *cell) load(g groups, flags, flag int) *vector.Vector {
	b, t, n := c.out, c.out.Type(), len(g.ids)
	b.Reset()
	switch t.Width() {
	case 1:
		gather(vector.Extend[uint8](b, n), g, c.at)
	case 2:
		gather(vector.Extend[uint16](b, n), g, c.at)
	case 4:
		gather(vector.Extend[uint32](b, n), g, c.at)
	case 8:
		gather(vector.Extend[uint64](b, n), g, c.at)
	case 16:
		gather(vector.Extend[vector.View](b, n), g, c.at)
	}
	for i, id := range g.ids {
		switch valid := vector.Bitmap(g.row(id, flags)).Get(flag); {
		case t.Kind.IsNested() && valid:
			rows.DecodeValue(b, c.bytes(g.row(id, c.at)))
		case t.Kind.IsNested():
			b.AppendNull()
		case !valid:
			b.SetNull(i)
		}
	}
	v := b.Vector()
	if t.Kind.IsView() {
		v.Buffers = c.heap.Chunks
	}
	return v
}
