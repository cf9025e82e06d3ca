package orderkey

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Keys holds one encoded key per row.
type Keys struct {
	data []byte
	ends []int64
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.ends) }

// At lends a key.
func (k *Keys) At(i int) []byte {
	start, end := int64(0), k.ends[i]
	if i > 0 {
		start = k.ends[i-1]
	}
	return k.data[start:end:end]
}

// Encoder encodes the keys of batches, a column at a time.
type Encoder struct {
	account *memory.Account
	columns []column
	fixed   int64 // bytes that every key has
	out     Keys
	ends    []byte // behind out.ends; each key's write position while encoding
	words   []byte
}

type column struct {
	spec.SortKey
	width   int // see fixedWidth
	scratch *vector.Builder
	flat    *vector.Vector
}

// NewEncoder returns an encoder for batches of the schema. The account may be nil.
func NewEncoder(account *memory.Account, schema vector.Schema, keys []spec.SortKey) *Encoder {
	e := &Encoder{account: account}
	for _, key := range keys {
		t := schema[key.Column].Type
		e.columns = append(e.columns, column{SortKey: key, width: fixedWidth(t), scratch: vector.NewBuilder(account, t)})
		e.fixed += int64(1 + fixedWidth(t))
	}
	return e
}

// Encode lends the keys of the selected rows until the next call.
func (e *Encoder) Encode(b *vector.Batch) *Keys {
	n := b.Rows()
	e.ends, e.words = e.account.Grow(e.ends[:0], 8*n), e.account.Grow(e.words[:0], 8*n)
	at := vector.Cast[int64](e.ends)
	for i := range at {
		at[i] = e.fixed
	}
	for i := range e.columns {
		c := &e.columns[i]
		if c.flat = c.scratch.Flatten(b.Columns[c.Column], b.Sel); c.width == 0 {
			addSizes(at, c.flat)
		}
	}
	total := int64(0)
	for i, size := range at {
		at[i], total = total, total+size
	}
	e.out = Keys{data: e.account.Grow(e.out.data[:0], int(total)), ends: at}
	for i := range e.columns {
		if c := &e.columns[i]; c.width == 0 || c.width == 16 {
			c.writeValues(e.out.data, at)
		} else {
			c.writeRanks(e.out.data, at, vector.Cast[uint64](e.words))
		}
	}
	return &e.out
}

// addSizes adds the bytes that follow each row's marker.
func addSizes(sizes []int64, v *vector.Vector) {
	for row := range sizes {
		sizes[row] += int64(encodedSize(v, row) - 1)
	}
}

// encodedSize returns the bytes that AppendValue writes for a row of a flat vector.
func encodedSize(v *vector.Vector, row int) int {
	size := 1
	switch kind := v.Type.Kind; {
	case v.IsNull(row) || kind < vector.List && !kind.IsView():
		size += fixedWidth(v.Type)
	case kind.IsView():
		value := vector.Values[vector.View](v)[row].Bytes(v.Buffers)
		size += len(value) + bytes.Count(value, []byte{0}) + 2
	case kind == vector.Struct:
		for _, child := range v.Children {
			size += encodedSize(child, row)
		}
	default:
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			size += encodedSize(v.Children[0], int(i))
		}
		size++
	}
	return size
}

func (c *column) nullMarker() byte {
	if c.NullsFirst {
		return nullFirst
	}
	return nullLast
}

func (c *column) writeValues(data []byte, at []int64) {
	for row, start := range at {
		key := AppendValue(data[start:start], c.flat, row)
		at[row] += int64(len(key))
		if key[0] != notNull {
			key[0] = c.nullMarker()
		} else if c.Descending {
			for i := 1; i < len(key); i++ {
				key[i] = ^key[i]
			}
		}
	}
}

func (c *column) writeRanks(data []byte, at []int64, words []uint64) {
	Leads(words, c.flat)
	flip, size := uint64(0), int64(1+c.width)
	if c.Descending {
		flip = ^flip
	}
	for row, word := range words[:len(at)] {
		key := data[at[row] : at[row]+size]
		at[row] += size
		key[0], word = notNull, word^flip
		switch len(key) {
		case 9:
			binary.BigEndian.PutUint64(key[1:], word)
		case 5:
			binary.BigEndian.PutUint32(key[1:], uint32(word>>32))
		case 3:
			binary.BigEndian.PutUint16(key[1:], uint16(word>>48))
		default:
			key[1] = byte(word >> 56)
		}
	}
	if valid := c.flat.Valid; valid != nil {
		for row, end := range at {
			if !valid.Get(row) {
				clear(data[end-size : end])
				data[end-size] = c.nullMarker()
			}
		}
	}
}
