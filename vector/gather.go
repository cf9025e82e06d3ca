package vector

import (
	"slices"

	"github.com/millrace/millrace/internal/simd"
)

// AppendRows copies the listed rows of v, which has the builder's type and any
// encoding. Rows may repeat and come in any order; -1 stands for NULL.
func (b *Builder) AppendRows(v *Vector, rows []int32) {
	start := b.len
	stored := b.gather(v, rows)
	if !v.Type.Kind.IsView() || len(stored.Buffers) == 0 {
		return
	}
	for views := Cast[View](b.data)[start:]; len(views) > 0; {
		if views = b.storeInLastChunk(views, stored.Buffers); len(views) > 0 {
			views[0], views = b.Store(views[0].Bytes(stored.Buffers)), views[1:]
		}
	}
}

// storeInLastChunk is Store for each of the views, in place, until one does not fit. It returns those that are left.
func (b *Builder) storeInLastChunk(views []View, buffers [][]byte) []View {
	var chunk []byte
	last := len(b.chunks) - 1
	if last >= 0 {
		chunk = b.chunks[last]
	}
	used, done := len(chunk), 0
	for chunk = chunk[:cap(chunk)]; done < len(views); done++ {
		view := &views[done]
		n := view.Len()
		if n <= MaxInline {
			continue
		}
		if n > len(chunk)-used {
			break
		}
		to, from := chunk[used:used+n], buffers[uint32(view[1])][view[1]>>32:][:n]
		switch { // two moves that overlap are quicker than a call
		case n <= 16:
			*(*[8]byte)(to), *(*[8]byte)(to[n-8:]) = [8]byte(from), [8]byte(from[n-8:])
		case n <= 32:
			*(*[16]byte)(to), *(*[16]byte)(to[n-16:]) = [16]byte(from), [16]byte(from[n-16:])
		default:
			copy(to, from)
		}
		view[1] = uint64(last) | uint64(used)<<32
		used += n
	}
	if last >= 0 {
		b.bytes += used - len(b.chunks[last])
		b.chunks[last] = chunk[:used]
	}
	return views[done:]
}

// Take is Reset, AppendRows and Vector, except that long strings stay where
// they are: the result is valid only as long as v is. Reset before adding more rows.
func (b *Builder) Take(v *Vector, rows []int32) *Vector {
	b.Reset()
	stored := b.gather(v, rows)
	out := b.Vector()
	out.Buffers = stored.Buffers
	return out
}

// Flatten returns the rows of v in sel (nil for all) as a flat vector: v itself
// if that is one already, and otherwise what Take gives.
func (b *Builder) Flatten(v *Vector, sel []int32) *Vector {
	if sel == nil {
		if v.Encoding == Flat {
			return v
		}
		sel = Sequence(v.Len)
	}
	return b.Take(v, sel)
}

// gather appends the rows, with zeros for the values of NULLs. It returns the
// vector whose buffers the appended views refer to.
func (b *Builder) gather(v *Vector, rows []int32) *Vector {
	stored, indexes, missing := b.resolve(v, rows)
	start := b.len
	switch {
	case v.Type.Kind == Struct:
		for i, child := range b.children {
			child.AppendRows(stored.Children[i], indexes)
		}
		b.len += len(rows)
	case b.width == 0:
		b.gatherLists(stored, indexes)
	case b.width == 1:
		gatherValues(Extend[uint8](b, len(rows)), stored, indexes, missing)
	case b.width == 2:
		gatherValues(Extend[uint16](b, len(rows)), stored, indexes, missing)
	case b.width == 4:
		gatherValues(Extend[uint32](b, len(rows)), stored, indexes, missing)
	case b.width == 8:
		gatherValues(Extend[uint64](b, len(rows)), stored, indexes, missing)
	default:
		gatherValues(Extend[View](b, len(rows)), stored, indexes, missing)
	}
	if missing {
		b.hasNulls = true
		valid := b.bitmap(b.len)
		for i, index := range indexes {
			row := uint(start + i)
			valid[row>>6] &^= uint64(uint32(index)>>31) << (row & 63)
		}
	}
	return stored
}

// resolve maps rows to indexes of the vector that stores their values, with -1
// for NULL, and reports whether there is any.
func (b *Builder) resolve(v *Vector, rows []int32) (stored *Vector, indexes []int32, missing bool) {
	stored, indexes = v, rows
	if v.Encoding == Flat && v.Valid == nil {
		return stored, indexes, anyNegative(rows)
	}
	b.indexes = b.account.Grow(b.indexes[:0], 4*len(rows))
	indexes = Cast[int32](b.indexes)
	switch {
	case v.Encoding == Constant:
		null := int32(0)
		if v.IsNull(0) {
			null = -1
		}
		for i, row := range rows {
			indexes[i] = row>>31 | null
		}
		return stored, indexes, anyNegative(indexes)
	case v.Valid != nil:
		for i, row := range rows {
			if row >= 0 {
				row |= int32(v.Valid[row>>6]>>(uint(row)&63)&1) - 1
			}
			indexes[i] = row
		}
		rows = indexes
	}
	if v.Encoding == Dictionary {
		stored = v.Dict
		codes := Values[int32](v)
		for i, row := range rows {
			if row >= 0 {
				row = codes[row]
			}
			indexes[i] = row
		}
	}
	return stored, indexes, anyNegative(indexes)
}

func anyNegative(rows []int32) bool {
	var all int32
	for ; len(rows) >= 8; rows = rows[8:] {
		all |= rows[0] | rows[1] | rows[2] | rows[3] | rows[4] | rows[5] | rows[6] | rows[7]
	}
	return all < 0 || slices.ContainsFunc(rows, func(row int32) bool { return row < 0 })
}

// asRange reports whether rows is a part of what Sequence returns, and so needs no gather.
func asRange(rows []int32) (start int, ok bool) {
	s := sequence.Load()
	if s == nil || len(rows) == 0 {
		return 0, false
	}
	start = int(rows[0])
	return start, uint(start) < uint(len(*s)) && &(*s)[start] == &rows[0]
}

func gatherValues[T Element](dst []T, stored *Vector, indexes []int32, missing bool) {
	src := Values[T](stored)
	if start, ok := asRange(indexes); ok {
		copy(dst, src[start:start+len(indexes)])
		return
	}
	if !missing {
		simd.Gather(dst, src, indexes)
		return
	}
	var zero T
	for i, index := range indexes {
		if index < 0 {
			dst[i] = zero
		} else {
			dst[i] = src[index]
		}
	}
}

func (b *Builder) gatherLists(stored *Vector, indexes []int32) {
	offsets, child := Values[int32](stored), b.children[0]
	var elements [256]int32
	pending := 0
	for _, index := range indexes {
		if index >= 0 {
			for e := offsets[index]; e < offsets[index+1]; e++ {
				if pending == len(elements) {
					child.AppendRows(stored.Children[0], elements[:])
					pending = 0
				}
				elements[pending] = e
				pending++
			}
		}
		b.appendOffset(child.len + pending)
		b.len++
	}
	child.AppendRows(stored.Children[0], elements[:pending])
}
