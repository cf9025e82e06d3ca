package spill

import (
	"errors"
	"math"
	"slices"

	"github.com/millrace/millrace/vector"
)

// WireSize returns how many bytes AppendWire adds.
func WireSize(b *vector.Batch) int { return encodedSize(b) + word + word*len(b.Times) }

// AppendWire appends a batch of flat vectors with no selection for another process: as in a block, and then its times.
func AppendWire(dst []byte, b *vector.Batch) []byte {
	return appendArray(appendBatch(dst, b), vector.Cast[byte](b.Times))
}

// NewWireBatch returns a batch for ReadWire.
func NewWireBatch(schema vector.Schema) *vector.Batch {
	return &vector.Batch{Columns: newVectors(schema)}
}

var errWire = errors.New("its batch does not fit the schema")

// ReadWire points b into data, which is aligned to a word. It trusts nothing: if it returns nil, every row of b can be read.
func ReadWire(b *vector.Batch, data []byte, mostRows int) error {
	d := checker{decoder: data}
	b.Len = d.number(mostRows)
	b.Kinds = vector.Cast[vector.RowKind](d.optional(b.Len))
	for _, v := range b.Columns {
		d.vector(v)
		d.require(v.Len == b.Len)
	}
	b.Times = vector.Cast[int64](d.optional(word * b.Len))
	if d.failed || len(d.decoder) > 0 || b.Len == 0 || slices.ContainsFunc(b.Kinds, func(k vector.RowKind) bool { return k > vector.Delete }) {
		return errWire
	}
	return nil
}

// checker is a decoder that yields nothing after the first fault.
type checker struct {
	decoder
	failed bool
}

func (d *checker) require(condition bool) bool {
	d.failed = d.failed || !condition
	return !d.failed
}

func (d *checker) number(most int) int {
	if !d.require(len(d.decoder) >= word) {
		return 0
	}
	if n := d.decoder.number(); d.require(n >= 0 && n <= most) {
		return n
	}
	return 0
}

func (d *checker) array() []byte {
	start := d.decoder
	if n := d.number(len(start)); !d.require(padded(n) <= len(d.decoder)) {
		return nil
	}
	d.decoder = start
	return d.decoder.array()
}

// optional reads an array that is empty or has that size.
func (d *checker) optional(size int) []byte {
	if array := d.array(); d.require(array == nil || len(array) == size) {
		return array
	}
	return nil
}

func (d *checker) vector(v *vector.Vector) {
	v.Len = d.number(math.MaxInt32 / 16)
	v.Valid = vector.Cast[uint64](d.optional((v.Len + 63) / 64 * word))
	v.Data, v.Buffers = d.array(), v.Buffers[:0]
	for range d.number(len(d.decoder) / word) {
		v.Buffers = append(v.Buffers, d.array())
	}
	for _, child := range v.Children {
		d.vector(child)
		d.require(v.Type.Kind != vector.Struct || child.Len == v.Len)
	}
	switch kind := v.Type.Kind; {
	case d.failed:
	case kind == vector.List || kind == vector.Map:
		offsets := vector.Values[int32](v)
		d.require(len(v.Data) == 4*(v.Len+1) && offsets[0] >= 0 && slices.IsSorted(offsets) && int(offsets[v.Len]) <= v.Children[0].Len)
	case !d.require(len(v.Data) == v.Len*v.Type.Width()):
	case kind.IsView():
		d.require(viewsFit(v))
	case kind == vector.Bool:
		for row, value := range v.Data {
			d.require(value <= 1 || v.IsNull(row))
		}
	}
}

func viewsFit(v *vector.Vector) bool {
	for row, view := range vector.Values[vector.View](v) {
		if length := uint64(uint32(view[0])); length > vector.MaxInline && !v.IsNull(row) {
			buffer := uint64(uint32(view[1]))
			if buffer >= uint64(len(v.Buffers)) || view[1]>>32+length > uint64(len(v.Buffers[buffer])) {
				return false
			}
		}
	}
	return true
}
