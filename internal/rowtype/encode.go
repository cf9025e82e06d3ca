package rowtype

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

type encoder struct {
	account *memory.Account
	maps    map[*codec]*mapSorter
}

// encode appends the values in src, of which there is at least one, to b.
func (e *encoder) encode(c *codec, b *vector.Builder, src span) error {
	switch c.form {
	case formPlain:
		encodePlain(b, src, c.size)
	case formString:
		return encodeStrings(c, b, src)
	case formTime:
		return encodeTimes(c, b, src)
	case formDecimal:
		return encodeDecimals(c, b, src)
	case formStruct:
		for i, field := range c.children {
			if err := e.encode(field, b.Child(i), src.field(field.offset)); err != nil {
				return err
			}
		}
		for range src.n {
			b.EndRow()
		}
	default:
		for i := range src.n {
			if err := e.encodeOne(c, b, src.at(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) encodeOne(c *codec, b *vector.Builder, p unsafe.Pointer) error {
	switch c.form {
	case formClock:
		d := *(*time.Duration)(p)
		if d < 0 || d >= secondsPerDay*time.Second {
			return c.errorf("%s is not a time of day; drop the tag option time to keep a duration", d)
		}
		vector.Append(b, d)
		return nil
	case formByteArray:
		return appendBytes(c, b, unsafe.Slice((*byte)(p), c.size))
	case formBytes:
		if value := *(*[]byte)(p); value != nil {
			return appendBytes(c, b, value)
		}
	case formNullable:
		if *c.isValid(p) {
			return e.encode(c.children[0], b, span{p, 0, 1})
		}
	case formPointer:
		if target := *(*unsafe.Pointer)(p); target != nil {
			return e.encode(c.children[0], b, span{target, 0, 1})
		}
	case formMap:
		if m := c.value(p); !m.IsNil() {
			return e.encodeMap(c, b, m)
		}
	default:
		if elements := c.elements(p); elements.base != nil {
			return e.encodeList(c, b, elements)
		}
	}
	b.AppendNull()
	return nil
}

func encodePlain(b *vector.Builder, src span, size uintptr) {
	switch size {
	case 1:
		gather(vector.Extend[uint8](b, src.n), src)
	case 2:
		gather(vector.Extend[uint16](b, src.n), src)
	case 4:
		gather(vector.Extend[uint32](b, src.n), src)
	default:
		gather(vector.Extend[uint64](b, src.n), src)
	}
}

func gather[T vector.Element](dst []T, src span) {
	if src.stride == unsafe.Sizeof(dst[0]) {
		copy(dst, unsafe.Slice((*T)(src.base), src.n))
		return
	}
	for ; len(dst) > 4; dst = dst[4:] {
		dst[0], dst[1], dst[2], dst[3] = *(*T)(src.base), *(*T)(src.at(1)), *(*T)(src.at(2)), *(*T)(src.at(3))
		src.base = src.at(4)
	}
	for i := range dst {
		dst[i] = *(*T)(src.at(i))
	}
}

func encodeStrings(c *codec, b *vector.Builder, src span) error {
	views := vector.Extend[vector.View](b, src.n)
	for i := 0; i < len(views); i++ {
		if i += inlineStrings(views[i:], src.at(i), src.stride); i == len(views) {
			break
		}
		s := *(*string)(src.at(i))
		if len(s) > math.MaxInt32 {
			return c.errTooLong(len(s))
		}
		views[i] = b.Store(unsafe.Slice(unsafe.StringData(s), len(s)))
	}
	return nil
}

// inlineMasks[n] keeps the first n bytes of a view's text.
var inlineMasks = func() (masks [vector.MaxInline + 1]vector.View) {
	for n := range masks {
		masks[n] = vector.MakeView(bytes.Repeat([]byte{0xFF}, n), 0, 0)
	}
	return masks
}()

// inlineStrings makes views until it meets a string that is empty, long, or at
// the end of a page, and returns how many. To have no branch on the length it
// loads 12 bytes and masks the excess, which is in the string's own page and
// never used, but which the pointer and race checks would report.
//
//go:nocheckptr
//go:norace
//go:noinline
func inlineStrings(views []vector.View, base unsafe.Pointer, stride uintptr) int {
	const pageSize = 4096
	masks, offset := &inlineMasks, uintptr(0)
	for i := range views {
		s := *(*string)(unsafe.Add(base, offset))
		text, n := unsafe.Pointer(unsafe.StringData(s)), uint(len(s))
		if n == 0 || n > vector.MaxInline || uintptr(text)%pageSize > pageSize-vector.MaxInline {
			return i
		}
		raw, mask, view := (*[vector.MaxInline]byte)(text), &masks[n], &views[i]
		view[0] = (uint64(binary.LittleEndian.Uint32(raw[:]))<<32 | uint64(n)) & mask[0]
		view[1] = binary.LittleEndian.Uint64(raw[4:]) & mask[1]
		offset += stride
	}
	return len(views)
}

func appendBytes(c *codec, b *vector.Builder, value []byte) error {
	if len(value) > math.MaxInt32 {
		return c.errTooLong(len(value))
	}
	b.AppendBytes(value)
	return nil
}

func (c *codec) errTooLong(n int) error {
	return c.errorf("a length of %d is more than a column can hold; split the value over several records", n)
}

func encodeTimes(c *codec, b *vector.Builder, src span) error {
	t := &c.column.Type
	for i := range src.n {
		at := (*time.Time)(src.at(i))
		switch n, fits := storeTime(at, t); {
		case at.IsZero():
			b.AppendNull()
		case !fits && t.Precision > 6:
			return c.errorf("%s is outside the years 1678 to 2261 that %s holds; tag the field `millrace:\",%s(6)\"` to keep microseconds",
				at, t, strings.ToLower(t.Kind.String()))
		case !fits:
			return c.errorf("%s is outside the range of %s", at, t)
		case t.Kind == vector.Date:
			vector.Append(b, int32(n))
		default:
			vector.Append(b, n)
		}
	}
	return nil
}

func encodeDecimals(c *codec, b *vector.Builder, src span) error {
	t := c.column.Type
	narrow := t.Width() == 8
	for i := range src.n {
		d := *(*vector.Dec)(src.at(i))
		switch n, fits := rescale(d, t); {
		case !fits:
			return c.errorf("%s overflows %s; leave more digits before the point with the tag `millrace:\",decimal(p,s)\"`", d, t)
		case narrow:
			vector.Append(b, n.Lo)
		default:
			vector.Append(b, n)
		}
	}
	return nil
}

func (e *encoder) encodeList(c *codec, b *vector.Builder, elements span) error {
	if total := b.Child(0).Len() + elements.n; total > math.MaxInt32 {
		return c.errTooLong(total)
	}
	if elements.n > 0 {
		if err := e.encode(c.children[0], b.Child(0), elements); err != nil {
			return err
		}
	}
	b.EndRow()
	return nil
}

// mapSorter is the scratch for putting one map's entries in the order of their keys.
type mapSorter struct {
	iterator reflect.MapIter
	entry    span
	entries  *vector.Builder
	order    []int32
}

func (e *encoder) encodeMap(c *codec, b *vector.Builder, m reflect.Value) error {
	s := e.maps[c]
	if s == nil {
		if e.maps == nil {
			e.maps = map[*codec]*mapSorter{}
		}
		s = &mapSorter{entry: c.children[0].allocate(1), entries: vector.NewBuilder(e.account, b.Child(0).Type())}
		e.maps[c] = s
	}
	s.entries.Reset()
	entry := c.children[0].value(s.entry.base)
	for s.iterator.Reset(m); s.iterator.Next(); {
		entry.Field(0).SetIterKey(&s.iterator)
		entry.Field(1).SetIterValue(&s.iterator)
		if err := e.encode(c.children[0], s.entries, s.entry); err != nil {
			return err
		}
	}
	entries := s.entries.Vector()
	if entries.Children[0].Valid != nil {
		return c.errorf("a map's key cannot be the zero time, which is NULL")
	}
	s.order = append(s.order[:0], vector.Sequence(entries.Len)...)
	slices.SortFunc(s.order, func(i, j int32) int {
		return compareRows(entries, int(i), int(j)) // values part keys that tie, such as NaNs
	})
	b.Child(0).AppendRows(entries, s.order)
	b.EndRow()
	return nil
}

// compareRows is Value.Compare for two rows of a flat vector, without copying strings and structs.
func compareRows(v *vector.Vector, i, j int) int {
	switch {
	case v.IsNull(i) || v.IsNull(j):
	case v.Type.Kind.IsView():
		return bytes.Compare(v.Bytes(i), v.Bytes(j))
	case v.Type.Kind == vector.Struct:
		for _, field := range v.Children {
			if order := compareRows(field, i, j); order != 0 {
				return order
			}
		}
		return 0
	}
	return v.Value(i).Compare(v.Value(j))
}
