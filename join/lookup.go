package join

import (
	"bytes"
	"unsafe"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/vector"
)

// unsure is the candidate of a key that needs a full search.
const unsure = swiss.Overflowed

// cachedSlots is the length up to which an array of slots needs no prefetching.
const cachedSlots = 1 << 16

// finder is one goroutine's scratch for looking keys up in an indexed table.
type finder struct {
	*keyReader
	ids, listed   []int32
	lefts, rights []int32
	lines         []uint64
}

// find lends, for each of the ascending rows, the first id of its key or a negative number. No key may be NULL.
func (f *finder) find(t *table, columns []*vector.Vector, rows []int32) []int32 {
	columns = f.flatten(columns, rows)
	ids := pages.Resize(f.account, &f.ids, len(rows))
	if t.slots != nil {
		t.findSlots(ids, f.integers(columns[0], len(ids)), len(t.layout.Fields) > 1)
		return ids
	}
	hashes := f.hasher.Hash(columns, nil, len(rows))
	t.index.Candidates(ids, hashes, unsafe.Pointer(&t.words[0]), 8*t.layout.Stride)
	for key, v := range columns {
		f.verify(t, &t.keys[key], v, ids)
	}
	listed := pages.Resize(f.account, &f.listed, len(ids))
	listed = listed[:simd.SelectConst(listed, ids, simd.Eq, unsure)]
	if !t.index.Cached() {
		following := pages.Resize(f.account, &f.lines, len(listed))
		for n, i := range listed {
			following[n] = hashes[i] + 1
		}
		t.index.Prefetch(following)
	}
	for _, i := range listed {
		ids[i] = t.search(columns, int(i), hashes[i])
	}
	return ids
}

// findSlots is find for a table whose key indexes an array. If fetch is set, it prefetches the rows.
func (t *table) findSlots(ids []int32, keys []int64, fetch bool) {
	slots, lowest := t.slots, t.lowest
	last := uint64(len(slots) - 1)
	for i, key := range keys[:len(ids)] {
		ids[i] = int32(min(uint64(key-lowest), last))
	}
	if len(slots) > cachedSlots {
		simd.PrefetchRows(unsafe.Pointer(&slots[0]), 4, ids)
	}
	for i, offset := range ids {
		ids[i] = slots[offset] - 1
	}
	if fetch {
		t.layout.Prefetch(t.rows(0, t.len()), ids)
	}
}

// hits lends the rows whose id is not negative, and those ids.
func (f *finder) hits(rows, ids []int32) (lefts, rights []int32) {
	listed := pages.Resize(f.account, &f.listed, len(ids))
	listed = listed[:simd.SelectConst(listed, ids, simd.Ge, 0)]
	if len(listed) == len(ids) {
		return rows, ids
	}
	lefts, rights = pages.Resize(f.account, &f.lefts, len(listed)), pages.Resize(f.account, &f.rights, len(listed))
	simd.Gather(lefts, rows, listed)
	simd.Gather(rights, ids, listed)
	return lefts, rights
}

// verify makes unsure each candidate whose field differs from the value in v.
func (f *finder) verify(t *table, field *rows.Field, v *vector.Vector, ids []int32) {
	cells, stride := unsafe.Add(unsafe.Pointer(&t.words[0]), field.Offset), 8*t.layout.Stride
	switch field.Width {
	case 1:
		verifyValues(ids, v.Data, cells, stride)
	case 2:
		verifyValues(ids, vector.Values[uint16](v), cells, stride)
	case 4:
		verifyValues(ids, vector.Values[uint32](v), cells, stride)
	case 8:
		verifyValues(ids, vector.Values[uint64](v), cells, stride)
	default:
		inline := int64(1) << 32
		if field.IsView() {
			inline = vector.MaxInline
		}
		verifyWide(ids, vector.Values[vector.View](v), cells, stride, inline)
		if len(v.Buffers) > 0 {
			f.verifyLong(t, v, ids, cells, stride)
		}
	}
}

// verifyValues reads row 0 for a key with no candidate, so that its only branch is rarely taken.
func verifyValues[T uint8 | uint16 | uint32 | uint64](ids []int32, values []T, cells unsafe.Pointer, stride int) {
	values = values[:len(ids)]
	for i, id := range ids {
		absent := int(id) >> 63
		if uint64(*(*T)(unsafe.Add(cells, (int(id)&^absent)*stride))^values[i])&^uint64(absent) != 0 {
			ids[i] = unsure
		}
	}
}

// verifyWide is verifyValues for two words. It skips the second if the low half of the first exceeds inline.
func verifyWide(ids []int32, values []vector.View, cells unsafe.Pointer, stride int, inline int64) {
	values = values[:len(ids)]
	for i, id := range ids {
		absent, value := int(id)>>63, &values[i]
		cell := (*vector.View)(unsafe.Add(cells, (int(id)&^absent)*stride))
		long := uint64((inline - int64(uint32(value[0]))) >> 63)
		if ((cell[0]^value[0])|(cell[1]^value[1])&^long)&^uint64(absent) != 0 {
			ids[i] = unsure
		}
	}
}

func (f *finder) verifyLong(t *table, v *vector.Vector, ids []int32, cells unsafe.Pointer, stride int) {
	const lineSize = 64
	views := vector.Values[vector.View](v)[:len(ids)]
	long, n := pages.Resize(f.account, &f.listed, len(ids)), 0
	for _, i := range long[:simd.LongViews(long, vector.Cast[simd.View](views))] {
		long[n] = i
		n += int(^uint32(ids[i]) >> 31)
	}
	stored := func(i int32) []byte { return (*vector.View)(unsafe.Add(cells, int(ids[i])*stride)).Bytes(t.pages) }
	if !t.index.Cached() {
		lines := pages.Resize(f.account, &f.lines, 2*n)
		for j, i := range long[:n] {
			value := stored(i)
			start := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(value))))
			lines[2*j], lines[2*j+1] = start/lineSize, (start+uint64(len(value))-1)/lineSize
		}
		simd.PrefetchBuckets(nil, lines, ^uint64(0))
	}
	for _, i := range long[:n] {
		if !bytes.Equal(stored(i), views[i].Bytes(v.Buffers)) {
			ids[i] = unsure
		}
	}
}

// search returns the first id of the key in a row of flat columns, or -1.
func (t *table) search(columns []*vector.Vector, row int, hash uint64) int32 {
	for at := t.index.Home(hash); ; at = t.index.Next(at) {
		b := t.index.Bucket(at)
		for s := b.Match(hash); s != 0; s &= s - 1 {
			if id := b.ID(s); t.hasKey(id, columns, row) {
				return id
			}
		}
		if !b.Overflowed() {
			return -1
		}
	}
}

func (t *table) hasKey(id int32, columns []*vector.Vector, row int) bool {
	for key, v := range columns {
		f := &t.keys[key]
		value := v.Data[row*f.Width:][:f.Width]
		if f.IsView() {
			value = v.Bytes(row)
		}
		if !bytes.Equal(value, t.cell(id, f)) {
			return false
		}
	}
	return true
}
