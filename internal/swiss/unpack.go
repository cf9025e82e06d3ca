package swiss

import (
	"unsafe"

	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Unpacker turns a table's keys back into columns. It belongs to one goroutine.
type Unpacker struct {
	builders []*vector.Builder
	columns  []*vector.Vector
}

// NewUnpacker returns an unpacker whose vectors are the account's working memory.
func NewUnpacker(account *memory.Account, layout *Layout) *Unpacker {
	u := &Unpacker{columns: make([]*vector.Vector, len(layout.fields))}
	for _, f := range layout.fields {
		u.builders = append(u.builders, vector.NewBuilder(account, f.typ))
	}
	return u
}

// Unpack lends the keys of ids, of which there is at least one, until its next call or the table's Reset.
func (u *Unpacker) Unpack(t *Table, ids []int32) []*vector.Vector {
	for c, b := range u.builders {
		b.Reset()
		f := &t.layout.fields[c]
		if f.typ.Kind.IsNested() {
			t.unpackNested(b, f, ids)
		} else {
			t.unpackValues(b, f, ids)
		}
		u.columns[c] = b.Vector()
		if f.typ.Kind.IsView() {
			u.columns[c].Buffers = t.heap.Chunks
		}
	}
	return u.columns
}

func (t *Table) isNull(f *field, id int32) bool {
	return f.nullBit >= 0 && vector.Bitmap(t.rows[int(id)*t.stride:]).Get(f.nullBit)
}

func (t *Table) unpackValues(b *vector.Builder, f *field, ids []int32) {
	first, stride := unsafe.Add(unsafe.Pointer(&t.rows[0]), f.offset), 8*t.stride
	switch f.width {
	case 1:
		gather[uint8](b, first, stride, ids)
	case 2:
		gather[uint16](b, first, stride, ids)
	case 4:
		gather[uint32](b, first, stride, ids)
	case 8:
		gather[uint64](b, first, stride, ids)
	default:
		if views := gather[vector.View](b, first, stride, ids); f.isView() && t.heap.Size > 0 {
			for i := range views {
				views[i][0] &^= storedMark
			}
		}
	}
	if f.nullBit >= 0 {
		for i, id := range ids {
			if t.isNull(f, id) {
				b.SetNull(i)
			}
		}
	}
}

func gather[T vector.Element](b *vector.Builder, first unsafe.Pointer, stride int, ids []int32) []T {
	values := vector.Extend[T](b, len(ids))[:len(ids)]
	for i, id := range ids {
		values[i] = *(*T)(unsafe.Add(first, int(id)*stride))
	}
	return values
}

func (t *Table) unpackNested(b *vector.Builder, f *field, ids []int32) {
	var view vector.View
	for _, id := range ids {
		if t.isNull(f, id) {
			b.AppendNull()
			continue
		}
		view = vector.View(t.rows[int(id)*t.stride+f.offset/8:])
		view[0] &^= storedMark
		orderkey.DecodeValue(b, view.Bytes(t.heap.Chunks))
	}
}
