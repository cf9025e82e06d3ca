package meta

import (
	"encoding/binary"
	"errors"
)

// wire is a type tag of Thrift's compact protocol.
type wire uint8

const (
	wireStop wire = iota
	wireTrue
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

const maxThriftDepth = 32

// ErrShort means that the bytes end inside a structure.
var ErrShort = errors.New("the metadata ends early")

var errMalformed = errors.New("the metadata is malformed")

// decoder reads Thrift's compact protocol without allocating. After an error
// it returns zeros. A field of an unexpected type is skipped and reads as zero.
type decoder struct {
	data []byte
	err  error
}

type field struct {
	id   int
	wire wire
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.data = nil
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)) {
		d.fail(ErrShort)
		return nil
	}
	taken := d.data[:n:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	n, size := binary.Uvarint(d.data)
	switch {
	case size == 0:
		d.fail(ErrShort)
	case size < 0:
		d.fail(errMalformed)
	default:
		d.data = d.data[size:]
	}
	return n
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// next moves f, which starts as zero, to the next field of a struct.
func (d *decoder) next(f *field) bool {
	head := d.byte()
	if f.wire = wire(head & 15); f.wire == wireStop {
		return false
	}
	if f.id += int(head >> 4); head>>4 == 0 {
		f.id = int(d.varint())
	}
	return d.err == nil
}

// is reports whether f has that type, and skips it otherwise.
func (d *decoder) is(f field, w wire) bool {
	if f.wire != w {
		d.skip(f)
	}
	return f.wire == w
}

func (d *decoder) int(f field) int64 {
	switch f.wire {
	case wireByte:
		return int64(int8(d.byte()))
	case wireI16, wireI32, wireI64:
		return d.varint()
	}
	d.skip(f)
	return 0
}

// size reads an i32 that cannot be negative.
func (d *decoder) size(f field) int {
	n := d.int(f)
	if n < 0 || n != int64(int32(n)) {
		d.fail(errMalformed)
		return 0
	}
	return int(n)
}

func (d *decoder) bytes(f field) []byte {
	if !d.is(f, wireBinary) {
		return nil
	}
	return d.take(d.uvarint())
}

func (d *decoder) listHeader() (uint64, wire) {
	head := d.byte()
	if head>>4 == 15 {
		return d.uvarint(), wire(head & 15)
	}
	return uint64(head >> 4), wire(head & 15)
}

// structs calls read at the start of each struct in a list.
func (d *decoder) structs(f field, read func()) {
	if !d.is(f, wireList) {
		return
	}
	n, element := d.listHeader()
	if n > 0 && element != wireStruct {
		d.fail(errMalformed)
	}
	for ; n > 0 && d.err == nil; n-- {
		read()
	}
}

// member reads a union and returns the id of its member, whose contents it skips.
func (d *decoder) member() (id int) {
	for f := (field{}); d.next(&f); d.skip(f) {
		id = f.id
	}
	return id
}

func (d *decoder) skip(f field) { d.skipField(f.wire, 0) }

func (d *decoder) skipField(w wire, depth int) {
	if w != wireTrue && w != wireFalse {
		d.skipValue(w, depth)
	}
}

func (d *decoder) skipValue(w wire, depth int) {
	if depth > maxThriftDepth {
		d.fail(errMalformed)
		return
	}
	switch w {
	case wireTrue, wireFalse, wireByte:
		d.take(1)
	case wireI16, wireI32, wireI64:
		d.uvarint()
	case wireDouble:
		d.take(8)
	case wireUUID:
		d.take(16)
	case wireBinary:
		d.take(d.uvarint())
	case wireList, wireSet:
		for n, element := d.listHeader(); n > 0 && d.err == nil; n-- {
			d.skipValue(element, depth+1)
		}
	case wireMap:
		if n := d.uvarint(); n > 0 {
			for types := d.byte(); n > 0 && d.err == nil; n-- {
				d.skipValue(wire(types>>4), depth+1)
				d.skipValue(wire(types&15), depth+1)
			}
		}
	case wireStruct:
		for f := (field{}); d.next(&f); {
			d.skipField(f.wire, depth+1)
		}
	default:
		d.fail(errMalformed)
	}
}

// encoder appends Thrift's compact protocol. Fields must come in ascending order.
type encoder struct {
	data []byte
	last int // the id of the current struct's last field
}

func (e *encoder) field(id int, w wire) {
	if delta := id - e.last; delta <= 15 {
		e.data = append(e.data, byte(delta<<4)|byte(w))
	} else {
		e.data = binary.AppendVarint(append(e.data, byte(w)), int64(id))
	}
	e.last = id
}

func (e *encoder) i32(id, n int) {
	e.field(id, wireI32)
	e.data = binary.AppendVarint(e.data, int64(int32(n)))
}

func (e *encoder) i64(id int, n int64) {
	e.field(id, wireI64)
	e.data = binary.AppendVarint(e.data, n)
}

func (e *encoder) bool(id int, b bool) {
	if b {
		e.field(id, wireTrue)
	} else {
		e.field(id, wireFalse)
	}
}

func (e *encoder) text(id int, s string) {
	e.field(id, wireBinary)
	e.textValue(s)
}

func (e *encoder) textValue(s string) {
	e.data = append(binary.AppendUvarint(e.data, uint64(len(s))), s...)
}

// list starts a list, whose n values must follow.
func (e *encoder) list(id int, element wire, n int) {
	e.field(id, wireList)
	e.data = append(e.data, byte(min(n, 15)<<4)|byte(element))
	if n >= 15 {
		e.data = binary.AppendUvarint(e.data, uint64(n))
	}
}

func (e *encoder) structure(id int, fields func()) {
	e.field(id, wireStruct)
	e.structValue(fields)
}

func (e *encoder) structValue(fields func()) {
	outer := e.last
	e.last = 0
	fields()
	e.data, e.last = append(e.data, byte(wireStop)), outer
}

func noFields() {}
