package swiss

import (
	"bytes"
	"unsafe"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

// guess returns the candidate of each key, and which of them are not its id.
func (t *Table) guess(k *Keys) (ids, misses []int32) {
	p, n := k.packer, len(k.Hashes)
	ids, misses = pages.Resize(p.account, &p.ids, n), pages.Resize(p.account, &p.misses, n)
	if t.Len() == 0 {
		for i := range ids {
			ids[i], misses[i] = -1, int32(i)
		}
		return ids, misses
	}
	rows, stride := unsafe.Pointer(&t.rows[0]), 8*t.stride
	t.index.Candidates(ids, k.Hashes, rows, stride)
	switch width := t.layout.words; width {
	case 1:
		n = compare[[1]uint64](misses, ids, k.Words, rows, stride)
	case 2:
		n = compare[[2]uint64](misses, ids, k.Words, rows, stride)
	case 3:
		n = compare[[3]uint64](misses, ids, k.Words, rows, stride)
	case 4:
		n = compare[[4]uint64](misses, ids, k.Words, rows, stride)
	default:
		n = t.compareWide(misses, ids, k.Words)
	}
	if k.long && t.heap.Size > 0 {
		n = t.compareLong(k, misses[:n], ids)
	}
	return ids, misses[:n]
}

// compare lists the keys whose candidate is negative or has other words, and
// returns their number. Each K is compiled apart, and keeps only the terms it needs.
func compare[K [1]uint64 | [2]uint64 | [3]uint64 | [4]uint64](misses, ids []int32, words []uint64, rows unsafe.Pointer, stride int) int {
	const word = 8
	size, n := unsafe.Sizeof(*new(K)), 0
	keys, out := unsafe.Pointer(unsafe.SliceData(words)), unsafe.Pointer(unsafe.SliceData(misses))
	for i, id := range ids {
		absent := int(id) >> 63
		key, row := unsafe.Add(keys, uintptr(i)*size), unsafe.Add(rows, (int(id)&^absent)*stride)
		diff := uint64(absent) | xorAt(key, row, 0)
		if size > word {
			diff |= xorAt(key, row, word)
		}
		if size > 2*word {
			diff |= xorAt(key, row, 2*word)
		}
		if size > 3*word {
			diff |= xorAt(key, row, 3*word)
		}
		*(*int32)(unsafe.Add(out, 4*n)) = int32(i)
		n += nonZero(diff)
	}
	return n
}

func xorAt(a, b unsafe.Pointer, offset int) uint64 {
	return *(*uint64)(unsafe.Add(a, offset)) ^ *(*uint64)(unsafe.Add(b, offset))
}

// nonZero compiles to a flag move, not a branch.
func nonZero(x uint64) int {
	if x != 0 {
		return 1
	}
	return 0
}

func (t *Table) compareWide(misses, ids []int32, words []uint64) int {
	width, n := t.layout.words, 0
	for i, id := range ids {
		absent := int(id) >> 63
		diff, row := uint64(absent), t.rows[(int(id)&^absent)*t.stride:][:width]
		for w, word := range words[i*width:][:width] {
			diff |= word ^ row[w]
		}
		misses[n] = int32(i)
		n += nonZero(diff)
	}
	return n
}

// compareLong drops the misses whose candidate is right once long strings are
// compared by their bytes, and returns how many stay.
func (t *Table) compareLong(k *Keys, misses, ids []int32) int {
	if !t.index.Cached() {
		t.prefetchLong(k.packer, misses, ids)
	}
	n := 0
	for _, i := range misses {
		if ids[i] < 0 || !t.equal(k, int(i), ids[i]) {
			misses[n] = i
			n++
		}
	}
	return n
}

func (t *Table) prefetchLong(p *Packer, misses, ids []int32) {
	const lineSize = 64
	for f := range t.layout.views {
		lines := pages.Resize(p.account, &p.lines, 2*len(misses))[:0]
		for _, i := range misses {
			if view := t.rows[int(max(ids[i], 0))*t.stride+2*f:][:2]; view[0]&storedMark != 0 {
				start := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(t.heap.From(view[1])))))
				lines = append(lines, start/lineSize, (start+view[0]&(storedMark-1)-1)/lineSize)
			}
		}
		simd.PrefetchBuckets(nil, lines, ^uint64(0))
	}
}

// search returns the id of key i, or -1.
func (t *Table) search(k *Keys, i int) int32 {
	hash := k.Hashes[i]
	for at := t.index.Home(hash); ; at = t.index.Next(at) {
		b := t.index.Bucket(at)
		for s := b.Match(hash); s != 0; s &= s - 1 {
			if id := b.ID(s); t.equal(k, i, id) {
				return id
			}
		}
		if !b.Overflowed() {
			return -1
		}
	}
}

// equal reports whether key i is that of id.
func (t *Table) equal(k *Keys, i int, id int32) bool {
	width := t.layout.words
	key, row := k.Words[i*width:][:width], t.rows[int(id)*t.stride:][:width]
	for w := 0; w < len(key); w++ {
		if key[w] == row[w] {
			continue
		}
		if key[w]^row[w] != storedMark || w%2 != 0 || w/2 >= len(k.buffers) {
			return false
		}
		value := (*vector.View)(key[w:]).Bytes(k.buffers[w/2])
		w++
		if !bytes.Equal(value, t.heap.From(row[w])[:len(value)]) {
			return false
		}
	}
	return true
}
