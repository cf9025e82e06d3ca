package join

import (
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// isPlainKey reports that values of the type are equal exactly when their bytes are.
func isPlainKey(t vector.Type) bool { return !t.Kind.IsFloat() && !t.Kind.IsNested() }

// keyType returns the type as which a key is hashed and compared: the canonical
// bits of a float, and the order key of a nested value.
func keyType(t vector.Type) vector.Type {
	switch {
	case t.Kind.IsFloat():
		return vector.Uint64.Type()
	case t.Kind.IsNested():
		return vector.Bytes.Type()
	}
	return t
}

// isIntegral reports that values of the type order as the int64s that [keyReader.integers] gives.
func isIntegral(t vector.Type) bool {
	return isPlainKey(t) && t.Width() <= 8 && t.Kind != vector.Uint64 && t.Kind != vector.Null
}

// narrower applies a narrowing to batches.
type narrower struct {
	*narrowing
	converted, floats []*vector.Builder // by key; nil for a plain one
	encoded           []byte
	out               vector.Batch
}

func newNarrower(account *memory.Account, n *narrowing) *narrower {
	w := &narrower{narrowing: n, converted: make([]*vector.Builder, n.keys), floats: make([]*vector.Builder, n.keys)}
	w.out.Columns = make([]*vector.Vector, len(n.columns))
	for i, c := range n.columns[:n.keys] {
		if t := n.input[c].Type; !isPlainKey(t) {
			w.converted[i], w.floats[i] = vector.NewBuilder(account, keyType(t)), vector.NewBuilder(account, t)
		}
	}
	return w
}

// narrow lends the kept columns, with the batch's selection.
func (w *narrower) narrow(b *vector.Batch) *vector.Batch {
	w.out.Len, w.out.Sel = b.Len, b.Sel
	for i, c := range w.columns {
		v := b.Columns[c]
		if i < w.keys && w.converted[i] != nil {
			to := w.converted[i]
			if to.Reset(); v.Type.Kind.IsNested() {
				w.encodeNested(to, v, b)
			} else {
				canonicalize(to, w.floats[i].Flatten(v, b.Sel), b)
			}
			v = to.Vector()
		}
		w.out.Columns[i] = v
	}
	return &w.out
}

func (w *narrower) encodeNested(to *vector.Builder, v *vector.Vector, b *vector.Batch) {
	views := vector.Extend[vector.View](to, b.Len)
	for _, row := range b.Selected() {
		if v.IsNull(int(row)) {
			to.SetNull(int(row))
			continue
		}
		w.encoded = orderkey.AppendValue(w.encoded[:0], v, int(row))
		views[row] = to.Store(w.encoded)
	}
}

// canonicalize puts the bits of the dense floats at the selected rows of b.
func canonicalize(to *vector.Builder, floats *vector.Vector, b *vector.Batch) {
	bits, rows := vector.Extend[uint64](to, b.Len), b.Selected()
	if floats.Type.Kind == vector.Float32 {
		for i, f := range vector.Values[float32](floats)[:len(rows)] {
			bits[rows[i]] = uint64(keys.Float32Bits(f))
		}
	} else {
		for i, f := range vector.Values[float64](floats)[:len(rows)] {
			bits[rows[i]] = keys.Float64Bits(f)
		}
	}
	for i := 0; floats.Valid != nil && i < len(rows); i++ {
		if !floats.Valid.Get(i) {
			to.SetNull(int(rows[i]))
		}
	}
}

// keyReader holds the scratch for reading the key columns of batches.
type keyReader struct {
	account  *memory.Account
	hasher   *keys.Hasher
	builders []*vector.Builder
	flat     []*vector.Vector
	rows     []int32
	wide     []int64
}

func newKeyReader(account *memory.Account) *keyReader {
	return &keyReader{account: account, hasher: keys.NewHasher(account)}
}

// present lends those of the rows in which none of the columns is NULL.
func (k *keyReader) present(columns []*vector.Vector, rows []int32) []int32 {
	for _, v := range columns {
		switch {
		case v.Valid == nil:
		case v.Encoding == vector.Constant:
			if v.IsNull(0) {
				return rows[:0]
			}
		default:
			kept, valid, n := pages.Resize(k.account, &k.rows, len(rows)), v.Valid, 0
			for _, row := range rows {
				kept[n] = row
				n += int(valid[row>>6] >> (row & 63) & 1)
			}
			rows = kept[:n]
		}
	}
	return rows
}

// flatten lends the ascending rows of the columns as flat, dense vectors.
func (k *keyReader) flatten(columns []*vector.Vector, rows []int32) []*vector.Vector {
	k.flat = k.flat[:0]
	for i, v := range columns {
		if i == len(k.builders) {
			k.builders = append(k.builders, vector.NewBuilder(k.account, v.Type))
		}
		if v.Encoding != vector.Flat || !isPrefix(rows) {
			v = k.builders[i].Take(v, rows)
		}
		k.flat = append(k.flat, v)
	}
	return k.flat
}

// isPrefix reports that strictly ascending rows count up from 0.
func isPrefix(rows []int32) bool { return len(rows) == 0 || int(rows[len(rows)-1]) == len(rows)-1 }

// integers lends the first n values of a flat vector of an integral type.
func (k *keyReader) integers(v *vector.Vector, n int) []int64 {
	width, unsigned := v.Type.Width(), v.Type.Kind.IsUnsigned()
	if width == 8 {
		return vector.Values[int64](v)[:n]
	}
	wide := pages.Resize(k.account, &k.wide, n)
	switch {
	case width == 4 && unsigned:
		widen[uint32](wide, v)
	case width == 4:
		widen[int32](wide, v)
	case width == 2 && unsigned:
		widen[uint16](wide, v)
	case width == 2:
		widen[int16](wide, v)
	case unsigned:
		widen[uint8](wide, v)
	default:
		widen[int8](wide, v)
	}
	return wide
}

func widen[T int8 | int16 | int32 | uint8 | uint16 | uint32](wide []int64, v *vector.Vector) {
	for i, value := range vector.Values[T](v)[:len(wide)] {
		wide[i] = int64(value)
	}
}

// pick sets *dst to the listed columns of a batch, and returns it.
func pick(dst *[]*vector.Vector, b *vector.Batch, columns []int) []*vector.Vector {
	*dst = (*dst)[:0]
	for _, c := range columns {
		*dst = append(*dst, b.Columns[c])
	}
	return *dst
}
