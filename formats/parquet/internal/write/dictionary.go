package write

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// trialValues is how many values a dictionary sees before its worth is judged.
	trialValues = 8 << 10
	hashFactor  = 0x9E3779B97F4A7C15
)

// dictionary numbers the distinct values of a chunk, in elastic memory. Floats are told apart by their bits.
type dictionary struct {
	account  *memory.Account
	typ      vector.Type
	flat     *vector.Builder
	maxBytes int

	slots   []int32 // an open-addressed table of codes, with -1 where free
	values  []byte  // by code
	text    []byte  // of the long strings
	buffers [1][]byte
	seen    int

	// The codes of the entries of the last input dictionary, or -1 until one is used.
	inputID               uint64
	remap                 []int32
	taken, unknown, found encoding.Scratch[int32]
}

// seal frees what only adding values needs.
func (d *dictionary) seal() {
	pages.Free(d.account, &d.slots)
	pages.Free(d.account, &d.remap)
}

func (d *dictionary) reset() {
	d.seal()
	pages.Free(d.account, &d.values)
	pages.Free(d.account, &d.text)
	d.seen, d.inputID = 0, 0
}

func (d *dictionary) len() int { return len(d.values) / d.typ.Width() }

// vector lends the values in the order of their codes.
func (d *dictionary) vector() vector.Vector {
	d.buffers[0] = d.text
	return vector.Vector{Type: d.typ, Len: d.len(), Data: d.values, Buffers: d.buffers[:]}
}

// pays reports whether the values repeat enough, and are few enough, to go on.
func (d *dictionary) pays() bool {
	return len(d.values)+len(d.text) < d.maxBytes && (d.seen < trialValues || d.len() < d.seen/10*9)
}

// encode sets the codes of rows of v, none NULL. It returns false, having added nothing, if memory is refused.
func (d *dictionary) encode(codes []int32, v *vector.Vector, rows []int32) bool {
	d.seen += len(rows)
	if v.Encoding == vector.Dictionary && (v.DictID != 0 || v.Dict.Len <= len(rows)) {
		return d.translate(codes, v, rows)
	}
	values := dense(d.flat, v, rows)
	return d.lookUp(codes, &values)
}

// translate looks up each entry of the input's dictionary once, when it is first used.
func (d *dictionary) translate(codes []int32, v *vector.Vector, rows []int32) bool {
	if v.DictID == 0 || v.DictID != d.inputID {
		if !pages.Grow(d.account, &d.remap, v.Dict.Len, false) {
			return false
		}
		d.inputID = v.DictID
		encoding.Fill(d.remap, -1)
	}
	entries := d.taken.Resize(d.account, len(rows))
	simd.Gather(entries, vector.Values[int32](v), rows)
	simd.Gather(codes, d.remap, entries)
	if encoding.Below(codes, d.len()) {
		return true
	}
	const pending = -2
	unknown := d.unknown.Resize(d.account, len(rows))[:0]
	for _, entry := range entries {
		if d.remap[entry] == -1 {
			d.remap[entry], unknown = pending, append(unknown, entry)
		}
	}
	found := d.found.Resize(d.account, len(unknown))
	if !d.lookUp(found, d.flat.Take(v.Dict, unknown)) {
		return false
	}
	for i, entry := range unknown {
		d.remap[entry] = found[i]
	}
	simd.Gather(codes, d.remap, entries)
	return true
}

// lookUp sets the codes of a flat vector's values, adding those that are new.
func (d *dictionary) lookUp(codes []int32, v *vector.Vector) bool {
	if !d.reserve(v) {
		return false
	}
	d.insert(codes, v, d.len())
	return true
}

// reserve makes room for every value of v to be new.
func (d *dictionary) reserve(v *vector.Vector) bool {
	text := 0
	if d.typ.Kind.IsView() {
		for _, view := range vector.Values[vector.View](v) {
			text += view.Len()
		}
	}
	if !reserve(d.account, &d.values, len(v.Data)) || !reserve(d.account, &d.text, text) {
		return false
	}
	need := 2 * (d.len() + v.Len)
	if need <= len(d.slots) {
		return true
	}
	if !pages.Grow(d.account, &d.slots, 1<<bits.Len(uint(need)), false) {
		return false
	}
	encoding.Fill(d.slots, -1)
	// Each old value lands where it is, and so gets its code again.
	old := d.vector()
	d.text = d.text[:0]
	d.insert(nil, &old, 0)
	return true
}

func reserve(account *memory.Account, s *[]byte, extra int) bool {
	n := len(*s)
	ok := pages.Grow(account, s, n+extra, false)
	*s = (*s)[:n]
	return ok
}

// insert finds or adds the values of v in a table of count values, and sets their codes unless that is nil.
func (d *dictionary) insert(codes []int32, v *vector.Vector, count int) {
	room := d.values[:cap(d.values)]
	switch d.typ.Width() {
	case 1:
		count = insertFixed(codes, v.Data, d.slots, room, count)
	case 2:
		count = insertFixed(codes, vector.Values[uint16](v), d.slots, vector.Cast[uint16](room), count)
	case 4:
		count = insertFixed(codes, vector.Values[uint32](v), d.slots, vector.Cast[uint32](room), count)
	case 8:
		count = insertFixed(codes, vector.Values[uint64](v), d.slots, vector.Cast[uint64](room), count)
	default:
		count = d.insertViews(codes, v, vector.Cast[vector.View](room), count)
	}
	d.values = room[:count*d.typ.Width()]
}

func insertFixed[T uint8 | uint16 | uint32 | uint64](codes []int32, values []T, slots []int32, known []T, count int) int {
	mask, shift := uint64(len(slots)-1), uint(bits.LeadingZeros64(uint64(len(slots)-1)))&63
	for i, value := range values {
		at := (uint64(value) ^ uint64(value)>>32) * hashFactor >> shift
		code := slots[at]
		for code >= 0 && known[code] != value {
			at = (at + 1) & mask
			code = slots[at]
		}
		if code < 0 {
			code, slots[at], known[count] = int32(count), int32(count), value
			count++
		}
		if i < len(codes) {
			codes[i] = code
		}
	}
	return count
}

func (d *dictionary) insertViews(codes []int32, v *vector.Vector, known []vector.View, count int) int {
	slots, mask := d.slots, uint64(len(d.slots)-1)
	for i, view := range vector.Values[vector.View](v) {
		var long []byte
		var at uint64
		if view.Len() > vector.MaxInline {
			long = v.Buffers[uint32(view[1])][view[1]>>32:][:view.Len()]
			at = xxh3.Hash(long) & mask
		} else {
			at = simd.Mix128(simd.Seed, view[0], view[1]) & mask
		}
		code := slots[at]
		for ; code >= 0; code = slots[at] {
			if other := known[code]; other[0] == view[0] &&
				(long == nil && other[1] == view[1] || long != nil && bytes.Equal(d.text[other[1]>>32:][:len(long)], long)) {
				break
			}
			at = (at + 1) & mask
		}
		if code < 0 {
			if long != nil {
				view, d.text = vector.MakeView(long, 0, len(d.text)), append(d.text, long...)
			}
			code, slots[at], known[count] = int32(count), int32(count), view
			count++
		}
		if i < len(codes) {
			codes[i] = code
		}
	}
	return count
}
