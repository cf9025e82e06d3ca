package rows

import (
	"github.com/millrace/millrace/vector"
)

// HeapBytes returns the heap bytes that [Layout.Scatter] needs for these rows.
func (l *Layout) HeapBytes(columns []*vector.Vector, rows []int32) int {
	size := 0
	for i := range l.Fields {
		switch v := columns[i]; {
		case v.Type.Kind.IsNested():
			for _, row := range rows {
				if !v.IsNull(int(row)) {
					size += outOfLine(serializedSize(v.Resolve(int(row))))
				}
			}
		case !v.Type.Kind.IsView():
		case v.Encoding == vector.Flat && v.Valid == nil:
			views := vector.Values[vector.View](v)
			for _, row := range rows {
				size += outOfLine(views[row].Len())
			}
		default:
			for _, row := range rows {
				if !v.IsNull(int(row)) {
					size += outOfLine(len(v.Bytes(int(row))))
				}
			}
		}
	}
	return size
}

func outOfLine(length int) int { return length & int(longMask(uint64(length))) }

// Scatter writes the listed physical rows of the columns, which may have any
// encoding, to the start of words. The reserved words become zero.
func (l *Layout) Scatter(words []uint64, heap *Heap, columns []*vector.Vector, rows []int32) {
	if len(rows) == 0 {
		return
	}
	if words = words[:len(rows)*l.Stride]; l.padded {
		clear(words)
	}
	for i := range l.Fields {
		f, v := &l.Fields[i], columns[i]
		cells := l.column(words, f.Offset)
		switch {
		case f.Type.Kind.IsNested():
			scatterNested(cells, heap, v, rows)
		case f.Width == 1:
			scatterValues[uint8](cells, v, rows)
		case f.Width == 2:
			scatterValues[uint16](cells, v, rows)
		case f.Width == 4:
			scatterValues[uint32](cells, v, rows)
		case f.Width == 8:
			scatterValues[uint64](cells, v, rows)
		default:
			scatterValues[vector.View](cells, v, rows)
		}
		if f.Type.Kind.IsView() {
			if v.Encoding == vector.Dictionary {
				heap.adopt(cells, len(rows), v.Dict.Buffers)
			} else if len(v.Buffers) > 0 {
				heap.adopt(cells, len(rows), v.Buffers)
			}
		}
		if f.NullMask != 0 && v.Valid != nil {
			scatterNulls(l.column(words, f.NullByte), f.NullMask, v, rows)
		}
	}
}

func scatterValues[T vector.Element](cells strided, v *vector.Vector, rows []int32) {
	var zero T
	switch {
	case v.Encoding == vector.Constant:
		value := zero
		if !v.IsNull(0) {
			value = vector.Values[T](v)[0]
		}
		for i := range rows {
			*cell[T](cells, i) = value
		}
	case v.Encoding == vector.Dictionary:
		values, codes, valid := vector.Values[T](v.Dict), vector.Values[int32](v), v.Valid
		for i, row := range rows {
			if valid == nil || valid.Get(int(row)) {
				*cell[T](cells, i) = values[codes[row]]
			} else {
				*cell[T](cells, i) = zero
			}
		}
	case v.Valid == nil:
		values := vector.Values[T](v)
		for i, row := range rows {
			*cell[T](cells, i) = values[row]
		}
	default:
		values, valid := vector.Values[T](v), v.Valid
		for i, row := range rows {
			value := values[row]
			if !valid.Get(int(row)) {
				value = zero
			}
			*cell[T](cells, i) = value
		}
	}
}

func scatterNulls(flags strided, mask byte, v *vector.Vector, rows []int32) {
	valid, varies := v.Valid, int32(-1)
	if v.Encoding == vector.Constant {
		varies = 0
	}
	for i, row := range rows {
		row &= varies
		*cell[byte](flags, i) |= mask & (byte(valid[row>>6]>>(row&63)&1) - 1)
	}
}

func scatterNested(cells strided, heap *Heap, v *vector.Vector, rows []int32) {
	var short [vector.MaxInline]byte
	for i, row := range rows {
		var view vector.View
		if !v.IsNull(int(row)) {
			stored, index := v.Resolve(int(row))
			space, location := short[:], uint64(0)
			if size := serializedSize(stored, index); size > vector.MaxInline {
				space, location = heap.extend(size)
			}
			view = vector.MakeView(serialize(space[:0], stored, index), int(uint32(location)), int(location>>32))
		}
		*cell[vector.View](cells, i) = view
	}
}
