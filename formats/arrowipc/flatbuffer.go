package arrowipc

import (
	"encoding/binary"
	"iter"
)

// flatbuffer is metadata that is not trusted. A read outside it gives zeros and sets bad.
type flatbuffer struct {
	data []byte
	bad  bool
}

func (f *flatbuffer) bytes(at, n int) []byte {
	if at < 0 || n < 0 || at > len(f.data) || n > len(f.data)-at {
		f.bad = true
		return nil
	}
	return f.data[at : at+n]
}

// int reads a signed integer of size bytes.
func (f *flatbuffer) int(at, size int) int64 {
	var word [8]byte
	copy(word[8-size:], f.bytes(at, size))
	return int64(binary.LittleEndian.Uint64(word[:])) >> (64 - 8*size)
}

func (f *flatbuffer) follow(at int) int { return at + int(uint32(f.int(at, 4))) }

func (f *flatbuffer) root() table { return table{f, f.follow(0)} }

// table is an object in a flatbuffer. One at 0 is absent, and has only defaults.
type table struct {
	*flatbuffer
	at int
}

// field returns where a field is, or 0.
func (t table) field(slot int) int {
	if t.at == 0 {
		return 0
	}
	vtable, entry := t.at-int(t.int(t.at, 4)), 4+2*slot
	if entry >= int(uint16(t.int(vtable, 2))) {
		return 0
	}
	if offset := int(uint16(t.int(vtable+entry, 2))); offset != 0 {
		return t.at + offset
	}
	return 0
}

func (t table) number(slot, size int, absent int64) int64 {
	if at := t.field(slot); at != 0 {
		return t.int(at, size)
	}
	return absent
}

func (t table) child(slot int) table {
	if at := t.field(slot); at != 0 {
		return table{t.flatbuffer, t.follow(at)}
	}
	return table{t.flatbuffer, 0}
}

// vector returns the bytes of a string, or of a vector of items of that size.
func (t table) vector(slot, size int) []byte {
	at := t.child(slot).at
	if at == 0 {
		return nil
	}
	return t.bytes(at+4, int(t.int(at, 4))*size)
}

// tables visits a vector of tables.
func (t table) tables(slot int) iter.Seq[table] {
	return func(yield func(table) bool) {
		first, n := t.child(slot).at+4, len(t.vector(slot, 4))/4
		for i := 0; i < n && yield(table{t.flatbuffer, t.follow(first + 4*i)}); {
			i++
		}
	}
}

// word returns the i-th 64-bit integer of a vector of structs.
func word(items []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(items[8*i:])) }
