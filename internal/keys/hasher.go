package keys

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// nullWord is what a NULL of any type mixes into the hash.
const nullWord = 0xb7e151628aed2a6a

// Hasher hashes rows a column at a time. It belongs to one goroutine.
type Hasher struct {
	account *memory.Account
	flat    [5]*vector.Builder // by log2 of the width
	hashes  []uint64
	words   []uint64 // a column's values, widened or made canonical
	rows    []int32  // the NULL and long rows, which the bulk kernels get wrong
	patches []uint64 // their hashes
	entries []uint64 // the hashes of the dictionary dictID
	dictID  uint64
}

// NewHasher returns a hasher whose scratch is the account's working memory.
func NewHasher(account *memory.Account) *Hasher {
	h := &Hasher{account: account}
	for i, kind := range []vector.Kind{vector.Uint8, vector.Uint16, vector.Uint32, vector.Uint64, vector.Bytes} {
		h.flat[i] = vector.NewBuilder(account, kind.Type())
	}
	return h
}

// Hash lends one hash for each row in sel or, if sel is nil, for each of the
// columns' n rows. Equal values of one type hash alike, whatever their encoding.
func (h *Hasher) Hash(columns []*vector.Vector, sel []int32, n int) []uint64 {
	if sel != nil {
		n = len(sel)
	}
	hashes := pages.Resize(h.account, &h.hashes, n)
	if len(columns) == 0 || columns[0].Type.Kind.IsNested() {
		for i := range hashes {
			hashes[i] = simd.Seed
		}
	}
	for c, v := range columns {
		switch {
		case v.Type.Kind.IsNested():
			for i, row := range selected(sel, n) {
				hashes[i] = mixValue(hashes[i], v, int(row))
			}
		case c == 0 && v.Encoding == vector.Dictionary && h.hashEntries(v, n):
			h.lookUpEntries(hashes, v, selected(sel, n))
		case sel == nil && v.Encoding == vector.Flat:
			h.hashFlat(hashes, v.Type, v, c > 0)
		default:
			flat := h.flat[bits.TrailingZeros(uint(v.Type.Width()))].Take(v, selected(sel, n))
			h.hashFlat(hashes, v.Type, flat, c > 0)
		}
	}
	return hashes
}

func selected(sel []int32, n int) []int32 {
	if sel == nil {
		return vector.Sequence(n)
	}
	return sel
}

// hashEntries makes entries the hashes of v's dictionary, unless hashing n rows is less work.
func (h *Hasher) hashEntries(v *vector.Vector, n int) bool {
	if v.DictID != 0 && v.DictID == h.dictID {
		return true
	}
	if v.Dict.Len > n {
		return false
	}
	h.hashFlat(pages.Resize(h.account, &h.entries, v.Dict.Len), v.Type, v.Dict, false)
	h.dictID = v.DictID
	return true
}

func (h *Hasher) lookUpEntries(hashes []uint64, v *vector.Vector, rows []int32) {
	codes, entries := vector.Values[int32](v), h.entries
	hashes = hashes[:len(rows)]
	if v.Valid == nil {
		for i, row := range rows {
			hashes[i] = entries[codes[row]]
		}
		return
	}
	for i, row := range rows {
		hashes[i] = simd.Mix(simd.Seed, nullWord)
		if v.Valid.Get(int(row)) {
			hashes[i] = entries[codes[row]]
		}
	}
}

// hashFlat hashes the leading rows of a flat vector, whose values have type t.
func (h *Hasher) hashFlat(hashes []uint64, t vector.Type, v *vector.Vector, combine bool) {
	n := len(hashes)
	h.rows, h.patches = h.rows[:0], h.patches[:0]
	if long := t.Kind.IsView() && len(v.Buffers) > 0; long || v.Valid != nil {
		h.findPatches(hashes, v, long, combine)
	}
	switch width := t.Width(); {
	case t.Kind == vector.Float64:
		words := pages.Resize(h.account, &h.words, n)
		for i, f := range vector.Values[float64](v)[:n] {
			words[i] = Float64Bits(f)
		}
		simd.Hash64(hashes, words, combine)
	case t.Kind == vector.Float32:
		words := pages.Resize(h.account, &h.words, n)
		for i, f := range vector.Values[float32](v)[:n] {
			words[i] = uint64(Float32Bits(f))
		}
		simd.Hash64(hashes, words, combine)
	case width == 1:
		simd.Hash64(hashes, widen(h, v.Data[:n]), combine)
	case width == 2:
		simd.Hash64(hashes, widen(h, vector.Values[uint16](v)[:n]), combine)
	case width == 4:
		simd.Hash32(hashes, vector.Values[int32](v)[:n], combine)
	case width == 8:
		simd.Hash64(hashes, vector.Values[uint64](v)[:n], combine)
	default:
		simd.Hash128(hashes, vector.Values[[2]uint64](v)[:n], combine)
	}
	for i, row := range h.rows {
		hashes[row] = h.patches[i]
	}
}

func widen[T uint8 | uint16](h *Hasher, values []T) []uint64 {
	words := pages.Resize(h.account, &h.words, len(values))
	for i, value := range values {
		words[i] = uint64(value)
	}
	return words
}

// findPatches computes the hashes of the long and the NULL rows, while hashes still holds those of the earlier columns.
func (h *Hasher) findPatches(hashes []uint64, v *vector.Vector, long, combine bool) {
	n := len(hashes)
	rows, patches := pages.Resize(h.account, &h.rows, n), pages.Resize(h.account, &h.patches, n)
	before := func(row int32) uint64 {
		if combine {
			return hashes[row]
		}
		return simd.Seed
	}
	count := 0
	if long {
		views := vector.Values[vector.View](v)[:n]
		for _, row := range rows[:simd.LongViews(rows, vector.Cast[[2]uint64](views))] {
			if v.Valid == nil || v.Valid.Get(int(row)) {
				rows[count], patches[count] = row, simd.Mix(before(row), xxh3.Hash(views[row].Bytes(v.Buffers)))
				count++
			}
		}
	}
	for w := 0; v.Valid != nil && 64*w < n; w++ {
		for nulls := ^v.Valid[w]; nulls != 0; nulls &= nulls - 1 {
			row := int32(64*w + bits.TrailingZeros64(nulls))
			if int(row) >= n {
				break
			}
			rows[count], patches[count] = row, simd.Mix(before(row), nullWord)
			count++
		}
	}
	h.rows = rows[:count]
}

// mixValue folds one value into hash. It serves nested types and all that they contain.
func mixValue(hash uint64, v *vector.Vector, row int) uint64 {
	if v.IsNull(row) {
		return simd.Mix(hash, nullWord)
	}
	v, row = v.Resolve(row)
	switch kind := v.Type.Kind; {
	case kind == vector.Struct:
		hash = simd.Mix(hash, uint64(len(v.Children)))
		for _, child := range v.Children {
			hash = mixValue(hash, child, row)
		}
		return hash
	case kind.IsNested():
		offsets := vector.Values[int32](v)
		hash = simd.Mix(hash, uint64(offsets[row+1]-offsets[row]))
		for i := offsets[row]; i < offsets[row+1]; i++ {
			hash = mixValue(hash, v.Children[0], int(i))
		}
		return hash
	case kind.IsView():
		return simd.Mix(hash, xxh3.Hash(v.Bytes(row)))
	case kind == vector.Float64:
		return simd.Mix(hash, Float64Bits(vector.Values[float64](v)[row]))
	case kind == vector.Float32:
		return simd.Mix(hash, uint64(Float32Bits(vector.Values[float32](v)[row])))
	}
	width := v.Type.Width()
	return simd.Mix(hash, xxh3.Hash(v.Data[row*width:][:width]))
}
