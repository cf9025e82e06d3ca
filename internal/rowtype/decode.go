package rowtype

import (
	"time"
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// Strings, slices and the targets of pointers are cut from garbage-collected
// chunks of this size. No part of a chunk is handed out twice.
const chunkSize = 32 << 10

type decoder struct {
	text  []byte // a chunk, as long as it is used
	slabs map[*codec]*slab
}

// slab is a chunk of one Go type.
type slab struct {
	span
	used int
}

// decode sets dst, which is not empty, to the rows of the flat vector v that start at from.
// For a NULL it leaves the value alone, so values that can be NULL must start as zero.
func (d *decoder) decode(c *codec, v *vector.Vector, from int, dst span) error {
	if v.Valid == nil {
		return d.decodeValid(c, v, from, dst)
	}
	for start := 0; start < dst.n; {
		end := start
		for end < dst.n && v.Valid.Get(from+end) {
			end++
		}
		if end < dst.n && !c.column.Nullable {
			return c.errNull()
		}
		if end > start {
			if err := d.decodeValid(c, v, from+start, dst.slice(start, end)); err != nil {
				return err
			}
		}
		start = end + 1
	}
	return nil
}

func (c *codec) errNull() error {
	return c.errorf("the type %s cannot hold a NULL; make it a pointer, *%[1]s", c.goType)
}

func (c *codec) errLength(n int) error {
	return c.errorf("a value of length %d does not fit %s; make it a slice", n, c.goType)
}

// decodeValid is decode for rows that are not NULL.
func (d *decoder) decodeValid(c *codec, v *vector.Vector, from int, dst span) error {
	switch c.form {
	case formPlain, formClock:
		decodePlain(v, from, dst, c.size)
	case formTime:
		decodeTimes(v, from, dst)
	case formDecimal:
		decodeDecimals(v, from, dst)
	case formString:
		d.decodeStrings(v, from, dst)
	case formBytes, formByteArray:
		return d.decodeBytes(c, v, from, dst)
	case formStruct:
		for i, field := range c.children {
			if err := d.decode(field, v.Children[i], from, dst.field(field.offset)); err != nil {
				return err
			}
		}
	case formNullable:
		for i := range dst.n {
			*c.isValid(dst.at(i)) = true
		}
		return d.decodeValid(c.children[0], v, from, dst)
	case formPointer:
		targets := d.allocate(c.children[0], dst.n)
		for i := range dst.n {
			*(*unsafe.Pointer)(dst.at(i)) = targets.at(i)
		}
		return d.decodeValid(c.children[0], v, from, targets)
	default:
		return d.decodeLists(c, v, from, dst)
	}
	return nil
}

func decodePlain(v *vector.Vector, from int, dst span, size uintptr) {
	switch size {
	case 1:
		scatter(dst, vector.Values[uint8](v)[from:])
	case 2:
		scatter(dst, vector.Values[uint16](v)[from:])
	case 4:
		scatter(dst, vector.Values[uint32](v)[from:])
	default:
		scatter(dst, vector.Values[uint64](v)[from:])
	}
}

func scatter[T vector.Element](dst span, src []T) {
	if src = src[:dst.n]; dst.stride == unsafe.Sizeof(src[0]) {
		copy(unsafe.Slice((*T)(dst.base), dst.n), src)
		return
	}
	for i, value := range src {
		*(*T)(dst.at(i)) = value
	}
}

func decodeTimes(v *vector.Vector, from int, dst span) {
	if v.Type.Kind == vector.Date {
		for i, n := range vector.Values[int32](v)[from : from+dst.n] {
			*(*time.Time)(dst.at(i)) = loadTime(int64(n), &v.Type)
		}
		return
	}
	for i, n := range vector.Values[int64](v)[from : from+dst.n] {
		*(*time.Time)(dst.at(i)) = loadTime(n, &v.Type)
	}
}

func decodeDecimals(v *vector.Vector, from int, dst span) {
	scale := int(v.Type.Scale)
	if v.Type.Width() == 8 {
		for i, n := range vector.Values[int64](v)[from : from+dst.n] {
			*(*vector.Dec)(dst.at(i)) = vector.Dec{Unscaled: vector.Widen(n), Scale: scale}
		}
		return
	}
	for i, n := range vector.Values[vector.Int128](v)[from : from+dst.n] {
		*(*vector.Dec)(dst.at(i)) = vector.Dec{Unscaled: n, Scale: scale}
	}
}

func (d *decoder) decodeStrings(v *vector.Vector, from int, dst span) {
	type inline = [vector.MaxInline]byte
	views := vector.Values[vector.View](v)[from : from+dst.n]
	chunk, used := d.text[:cap(d.text)], len(d.text)
	for i := range views {
		view, s := &views[i], (*string)(dst.at(i))
		if n := view.Len(); n <= vector.MaxInline && used+vector.MaxInline <= len(chunk) {
			// The padding lands on bytes that are not handed out yet.
			text := &chunk[used]
			*(*inline)(unsafe.Pointer(text)) = *(*inline)(unsafe.Add(unsafe.Pointer(view), 4))
			*s = unsafe.String(text, n)
			used += n
			continue
		}
		d.text = chunk[:used]
		text := d.clone(view.Bytes(v.Buffers))
		*s = unsafe.String(unsafe.SliceData(text), len(text))
		chunk, used = d.text[:cap(d.text)], len(d.text)
	}
	d.text = chunk[:used]
}

// clone returns a copy of value that is not nil and has no spare capacity.
func (d *decoder) clone(value []byte) []byte {
	n := len(value)
	if n == 0 || n > chunkSize/4 {
		return append([]byte{}, value...)[:n:n]
	}
	if n > cap(d.text)-len(d.text) {
		d.text = make([]byte, 0, chunkSize)
	}
	d.text = append(d.text, value...)
	end := len(d.text)
	return d.text[end-n : end : end]
}

func (d *decoder) decodeBytes(c *codec, v *vector.Vector, from int, dst span) error {
	views := vector.Values[vector.View](v)[from : from+dst.n]
	for i := range views {
		switch value := views[i].Bytes(v.Buffers); {
		case c.form == formBytes:
			*(*[]byte)(dst.at(i)) = d.clone(value)
		case len(value) != int(c.size):
			return c.errLength(len(value))
		default:
			copy(unsafe.Slice((*byte)(dst.at(i)), c.size), value)
		}
	}
	return nil
}

// allocate returns n zero values. Their base is not nil.
func (d *decoder) allocate(c *codec, n int) span {
	s := d.slabs[c]
	if s == nil {
		if d.slabs == nil {
			d.slabs = map[*codec]*slab{}
		}
		s = new(slab)
		d.slabs[c] = s
	}
	if s.used+max(n, 1) > s.n {
		*s = slab{span: c.allocate(max(n, 1, chunkSize/int(max(c.size, 1))))}
	}
	s.used += n
	return span{s.at(s.used - n), c.size, n}
}

// decodeLists is decodeValid for arrays, slices and maps.
func (d *decoder) decodeLists(c *codec, v *vector.Vector, from int, dst span) error {
	offsets, element := vector.Values[int32](v)[from:from+dst.n+1], c.children[0]
	for i := range dst.n {
		start, n := int(offsets[i]), int(offsets[i+1]-offsets[i])
		var elements span
		if c.form != formArray {
			elements = d.allocate(element, n)
		} else if elements = c.elements(dst.at(i)); elements.n != n {
			return c.errLength(n)
		}
		if n > 0 {
			if err := d.decode(element, v.Children[0], start, elements); err != nil {
				return err
			}
		}
		switch c.form {
		case formSlice:
			c.setElements(dst.at(i), elements)
		case formMap:
			c.setEntries(dst.at(i), elements)
		}
	}
	return nil
}
