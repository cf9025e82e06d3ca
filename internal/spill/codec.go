package spill

import (
	"encoding/binary"

	"github.com/millrace/millrace/vector"
)

// A block is a series of batches of flat vectors:
//
//	batch:  rows, kinds, vector...
//	vector: rows, validity, data, buffer count, buffer..., child vector...
//
// A number is a word. An array is its size and then its bytes, padded to whole
// words, so that vectors can point straight into the block. Blocks never leave
// the process and are checksummed on disk, so a decoder trusts them.
const word = 8

func padded(n int) int { return (n + word - 1) &^ (word - 1) }

func validity(v *vector.Vector) []byte {
	if v.Valid == nil {
		return nil
	}
	return vector.Cast[byte](v.Valid[:(v.Len+63)/64])
}

func encodedSize(b *vector.Batch) int { return 2*word + padded(len(b.Kinds)) + vectorsSize(b.Columns) }

func vectorsSize(vectors []*vector.Vector) int {
	size := 0
	for _, v := range vectors {
		size += 4*word + len(validity(v)) + padded(len(v.Data)) + vectorsSize(v.Children)
		for _, buffer := range v.Buffers {
			size += word + padded(len(buffer))
		}
	}
	return size
}

func appendBatch(block []byte, b *vector.Batch) []byte {
	return appendVectors(appendArray(appendNumber(block, b.Len), vector.Cast[byte](b.Kinds)), b.Columns)
}

func appendVectors(block []byte, vectors []*vector.Vector) []byte {
	for _, v := range vectors {
		block = appendNumber(block, v.Len)
		block = appendArray(block, validity(v))
		block = appendArray(block, v.Data)
		block = appendNumber(block, len(v.Buffers))
		for _, buffer := range v.Buffers {
			block = appendArray(block, buffer)
		}
		block = appendVectors(block, v.Children)
	}
	return block
}

func appendNumber(block []byte, n int) []byte {
	return binary.LittleEndian.AppendUint64(block, uint64(n))
}

func appendArray(block, array []byte) []byte {
	var zeros [word]byte
	block = append(appendNumber(block, len(array)), array...)
	return append(block, zeros[:padded(len(array))-len(array)]...)
}

// decoder is the part of a block that is still to be read.
type decoder []byte

func (d *decoder) number() int {
	n := binary.LittleEndian.Uint64(*d)
	*d = (*d)[word:]
	return int(n)
}

func (d *decoder) array() []byte {
	n := d.number()
	if n == 0 {
		return nil
	}
	array := (*d)[:n:n]
	*d = (*d)[padded(n):]
	return array
}

// batch points b, whose columns come from newVectors, at the next batch.
func (d *decoder) batch(b *vector.Batch) {
	b.Len = d.number()
	b.Kinds = vector.Cast[vector.RowKind](d.array())
	d.vectors(b.Columns)
}

func (d *decoder) vectors(vectors []*vector.Vector) {
	for _, v := range vectors {
		v.Len = d.number()
		v.Valid = vector.Cast[uint64](d.array())
		v.Data = d.array()
		v.Buffers = v.Buffers[:0]
		for range d.number() {
			v.Buffers = append(v.Buffers, d.array())
		}
		d.vectors(v.Children)
	}
}

func newVectors(schema vector.Schema) []*vector.Vector {
	var vectors []*vector.Vector
	for _, f := range schema {
		vectors = append(vectors, &vector.Vector{Type: f.Type, Children: newVectors(f.Type.Fields)})
	}
	return vectors
}
