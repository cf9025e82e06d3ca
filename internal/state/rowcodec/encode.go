package rowcodec

import (
	"slices"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Encoder turns columns into rows. It belongs to one goroutine.
type Encoder struct {
	account *memory.Account
	shapes  []shape
	buffer  []byte
	starts  []int
	ends    []int
	rows    [][]byte
}

// NewEncoder returns an encoder whose buffer is the account's working memory. The account may be nil.
func NewEncoder(account *memory.Account, schema vector.Schema) *Encoder {
	return &Encoder{account: account, shapes: shapesOf(schema)}
}

// Encode lends, until its next call, the bytes of each of the columns' rows in sel or, if sel is nil,
// of their n rows. The rows in sel may repeat and come in any order.
func (e *Encoder) Encode(columns []*vector.Vector, sel []int32, n int) [][]byte {
	if sel == nil {
		sel = vector.Sequence(n)
	}
	e.makeRoom(columns, sel)
	for i := range e.shapes {
		e.putColumn(&e.shapes[i], columns[i], sel)
	}
	e.rows = resize(e.rows, len(sel))
	for i, start := range e.starts {
		end := e.ends[i]
		if len(e.shapes) == 0 {
			end = putNumber(e.buffer, end, 0)
		}
		e.rows[i] = e.buffer[start:end:end]
	}
	return e.rows
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// makeRoom gives each row a place for the most that it can take.
func (e *Encoder) makeRoom(columns []*vector.Vector, sel []int32) {
	e.starts, e.ends = resize(e.starts, len(sel)), resize(e.ends, len(sel))
	sizes, fixed := e.ends, 1
	clear(sizes)
	for c := range e.shapes {
		switch s, v := &e.shapes[c], columns[c]; {
		case s.class < classWide:
			fixed += maxNumberSize
		case s.class == classBytes && isDense(v):
			fixed += maxNumberSize
			views := vector.Values[vector.View](v)
			for i, row := range sel {
				sizes[i] += views[row].Len()
			}
		default:
			for i, row := range sel {
				sizes[i] += s.bound(v, int(row))
			}
		}
	}
	total := 0
	for i, size := range sizes {
		e.starts[i], e.ends[i] = total, total
		total += fixed + size
	}
	if total > cap(e.buffer) {
		e.buffer = e.account.Grow(e.buffer[:0], total+total/4)
	}
	e.buffer = e.buffer[:total]
}

func isDense(v *vector.Vector) bool { return v.Encoding == vector.Flat && v.Valid == nil }

func (e *Encoder) putColumn(s *shape, v *vector.Vector, sel []int32) {
	dst, ends := e.buffer, e.ends[:len(sel)]
	switch dense := isDense(v); {
	case dense && s.class == classInt64:
		putSigned(dst, ends, vector.Values[int64](v), sel)
	case dense && s.class == classInt32:
		putSigned(dst, ends, vector.Values[int32](v), sel)
	case dense && s.class < classWide:
		for i, row := range sel {
			ends[i] = putNumber(dst, ends[i], s.class.load(s.class.at(v.Data, int(row))))
		}
	case dense && s.class == classBytes:
		views := vector.Values[vector.View](v)
		for i, row := range sel {
			ends[i] = putBytes(dst, ends[i], views[row].Bytes(v.Buffers))
		}
	default:
		for i, row := range sel {
			ends[i] = s.put(dst, ends[i], v, int(row))
		}
	}
}

func putSigned[T int32 | int64](dst []byte, ends []int, values []T, sel []int32) {
	for i, row := range sel {
		ends[i] = putNumber(dst, ends[i], zigzag(int64(values[row])))
	}
}

func putBytes(dst []byte, at int, value []byte) int {
	at = putNumber(dst, at, uint64(len(value)))
	return at + copy(dst[at:], value)
}

// bound returns the room that put needs.
func (s *shape) bound(v *vector.Vector, row int) int {
	size := maxNumberSize
	if s.class < classWide || v.IsNull(row) {
		return size
	}
	switch v, row = v.Resolve(row); s.class {
	case classWide:
		size += maxNumberSize
	case classBytes:
		size += vector.Values[vector.View](v)[row].Len()
	case classList:
		offsets := vector.Values[int32](v)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			size += s.children[0].bound(v.Children[0], int(i))
		}
	default:
		for i := range s.children {
			size += s.children[i].bound(v.Children[i], row)
		}
	}
	return size
}

// put writes one value at dst[at], and returns its end.
func (s *shape) put(dst []byte, at int, v *vector.Vector, row int) int {
	if v.IsNull(row) {
		dst[at] = tagNull
		return at + 1
	}
	switch v, row = v.Resolve(row); s.class {
	case classWide:
		n := vector.Values[vector.Int128](v)[row]
		at = putNumber(dst, at, zigzag(int64(n.Lo)))
		return putNumber(dst, at, zigzag(n.Hi^int64(n.Lo)>>63))
	case classBytes:
		return putBytes(dst, at, v.Bytes(row))
	case classList:
		offsets := vector.Values[int32](v)
		at = putNumber(dst, at, uint64(offsets[row+1]-offsets[row]))
		for i := offsets[row]; i < offsets[row+1]; i++ {
			at = s.children[0].put(dst, at, v.Children[0], int(i))
		}
		return at
	case classStruct:
		at = putNumber(dst, at, 0)
		for i := range s.children {
			at = s.children[i].put(dst, at, v.Children[i], row)
		}
		return at
	}
	return putNumber(dst, at, s.class.load(s.class.at(v.Data, row)))
}
