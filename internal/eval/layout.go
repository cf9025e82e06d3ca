package eval

import (
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// scratch is a reusable page of values.
type scratch[T vector.Element] struct{ page []byte }

// get returns n values. They are zero or left from earlier batches, so that
// rows that do not count seldom push a kernel off its fast path.
func (s *scratch[T]) get(account *memory.Account, n int) []T {
	size := n * int(unsafe.Sizeof(*new(T)))
	if size > cap(s.page) {
		s.page = account.Grow(s.page[:0], size)
		clear(s.page[:cap(s.page)])
	}
	return vector.Cast[T](s.page[:size])
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// operand reads a flat or constant vector by row, with no branch.
type operand[T vector.Element] struct {
	values []T
	mask   int32
}

func operandOf[T vector.Element](v *vector.Vector) operand[T] {
	return operand[T]{vector.Values[T](v), maskOf(v)}
}

func (o operand[T]) at(row int32) T { return o.values[row&o.mask] }

// maskOf returns what a row is ANDed with to index the values of a flat or constant vector.
func maskOf(v *vector.Vector) int32 { return int32(bit(v.Encoding == vector.Constant)) - 1 }

// texts is operand for strings and bytes.
type texts struct {
	operand[vector.View]
	buffers [][]byte
}

func textsOf(v *vector.Vector) texts { return texts{operandOf[vector.View](v), v.Buffers} }

func (t *texts) bytes(row int32) []byte { return t.values[row&t.mask].Bytes(t.buffers) }

// whereBit writes to dst, which may be rows, the rows whose bit is as wanted.
func whereBit(dst, rows []int32, bits vector.Bitmap, want bool) []int32 {
	n, flip := 0, uint64(bit(!want))
	dst = dst[:len(rows)]
	for _, row := range rows {
		dst[n] = row
		n += int(bits[row>>6]>>(uint(row)&63)&1 ^ flip)
	}
	return dst[:n]
}

// whereNull returns the rows of v that are NULL, or that are not. It may write them to dst.
func whereNull(dst, rows []int32, v *vector.Vector, null bool) []int32 {
	switch {
	case v.Valid != nil && v.Encoding != vector.Constant:
		return whereBit(dst, rows, v.Valid, !null)
	case v.IsNull(0) == null:
		return rows
	}
	return nil
}

// without writes to dst, which may be rows, the rows that are not in a subset of them.
func without(dst, rows, subset []int32) []int32 {
	dst = dst[:len(rows)]
	i, j := 0, 0
	for ; j < len(subset); i++ {
		dst[i-j] = rows[i]
		j += int(bit(rows[i] == subset[j]))
	}
	return dst[:i-j+copy(dst[i-j:], rows[i:])]
}

func allSet(bits []uint64) vector.Bitmap {
	for i := range bits {
		bits[i] = ^uint64(0)
	}
	return bits
}

func words(rows int) int { return (rows + 63) / 64 }

// layout changes how one operand is stored, for the listed rows.
type layout struct {
	account          *memory.Account
	decoded, changed scratch[uint8]
	indexes          scratch[int32]
	builder          *vector.Builder
	flat, out        vector.Vector
}

// plain returns v as a flat or constant vector.
func (l *layout) plain(v *vector.Vector, rows []int32) *vector.Vector {
	if v.Encoding != vector.Dictionary {
		return v
	}
	width := v.Type.Width()
	if width == 0 {
		indexes := noRows(l.indexes.get(l.account, v.Len))
		for _, row := range rows {
			indexes[row] = row
		}
		return l.builderOf(v.Type).Take(v, indexes)
	}
	l.flat = vector.Vector{Type: v.Type, Len: v.Len, Valid: v.Valid, Data: l.decoded.get(l.account, width*v.Len), Buffers: v.Dict.Buffers}
	switch width {
	case 1:
		decode[uint8](&l.flat, v, rows)
	case 2:
		decode[uint16](&l.flat, v, rows)
	case 4:
		decode[uint32](&l.flat, v, rows)
	case 8:
		decode[uint64](&l.flat, v, rows)
	default:
		decode[vector.View](&l.flat, v, rows)
	}
	return &l.flat
}

func (l *layout) builderOf(t vector.Type) *vector.Builder {
	if l.builder == nil {
		l.builder = vector.NewBuilder(l.account, t)
	}
	return l.builder
}

// noRows fills indexes with the -1 for which Builder.Take gives NULL.
func noRows(indexes []int32) []int32 {
	for i := range indexes {
		indexes[i] = -1
	}
	return indexes
}

func decode[T vector.Element](dst, v *vector.Vector, rows []int32) {
	out, entries, codes := vector.Values[T](dst), vector.Values[T](v.Dict), vector.Values[int32](v)
	for _, row := range rows {
		// The code of a NULL is arbitrary.
		if code := uint(codes[row]); code < uint(len(entries)) {
			out[row] = entries[code]
		}
	}
}

// resize returns a flat or constant vector with its decimals in width bytes, and whether they all fit.
func (l *layout) resize(v *vector.Vector, width int, rows []int32) (*vector.Vector, bool) {
	if v.Type.Kind != vector.Decimal || v.Type.Width() == width {
		return v, true
	}
	stored := v.Len
	if v.Encoding == vector.Constant {
		stored, rows = 1, vector.Sequence(1)
	}
	l.out = *v
	l.out.Type, l.out.Data = resized(v.Type, width), l.changed.get(l.account, width*stored)
	if width == 16 {
		from, to := vector.Values[int64](v), vector.Values[vector.Int128](&l.out)
		for _, row := range rows {
			to[row] = vector.Widen(from[row])
		}
		return &l.out, true
	}
	from, to := vector.Values[vector.Int128](v), vector.Values[int64](&l.out)
	var lost int64
	for _, row := range rows {
		value := from[row]
		to[row] = int64(value.Lo)
		lost |= value.Hi ^ int64(value.Lo)>>63
	}
	return &l.out, lost == 0
}

// declared returns a node's result as the rest of the engine expects a vector of type t.
func (l *layout) declared(v *vector.Vector, t vector.Type, rows []int32) *vector.Vector {
	if t.Kind != vector.Decimal || v.Type.Precision == t.Precision {
		return v
	}
	v, _ = l.resize(l.plain(v, rows), t.Width(), rows)
	l.out = *v
	l.out.Type = t
	return &l.out
}
