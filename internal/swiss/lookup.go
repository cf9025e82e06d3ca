package swiss

import (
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
	// Misses are flagged first and listed later, so that no store's address waits for a comparison.
	differs := pages.Resize(p.account, &p.differs, n)
	if width := t.layout.words; width > 0 && width <= len(guessKernels) && n >= 2*lookahead && simd.AVX2() {
		x, rows, scratch := &t.index, (*byte)(unsafe.Pointer(&t.rows[0])), pages.Resize(p.account, &p.lines, n)
		guessKernels[width-1](ids, k.Hashes, &x.buckets[0].ids[0], x.mask, rows, 8*t.stride, &k.Words[0], &scratch[0], &differs[0], !x.Cached())
	} else {
		t.guessInPasses(k, ids, differs)
	}
	bitmap := pages.Resize(p.account, &p.bitmap, (n+63)/64)
	simd.ClassifyByte(bitmap, differs, 1)
	n = simd.Positions(misses, bitmap)
	if k.long && t.heap.Size > 0 {
		n = t.compareLong(k, misses[:n], ids)
	}
	return ids, misses[:n]
}

// guessKernels do what guessInPasses does in one pass, for keys of 1 to 4 words.
var guessKernels = [...]func([]int32, []uint64, *int32, uint64, *byte, int, *uint64, *uint64, *byte, bool){guess1AVX2, guess2AVX2, guess3AVX2, guess4AVX2}

func (t *Table) guessInPasses(k *Keys, ids []int32, differs []byte) {
	rows, stride := unsafe.Pointer(&t.rows[0]), 8*t.stride
	t.index.Candidates(ids, k.Hashes, rows, stride)
	switch t.layout.words {
	case 1:
		compare[[1]uint64](differs, ids, k.Words, rows, stride)
	case 2:
		compare[[2]uint64](differs, ids, k.Words, rows, stride)
	case 3:
		compare[[3]uint64](differs, ids, k.Words, rows, stride)
	case 4:
		compare[[4]uint64](differs, ids, k.Words, rows, stride)
	default:
		t.compareWide(differs, ids, k.Words)
	}
}

// compare flags the keys whose candidate has other words. A negative candidate
// stands for row 0, which cannot match: that key is first in its home bucket, and so always a candidate.
// Each K is compiled apart, and keeps only the terms it needs.
func compare[K [1]uint64 | [2]uint64 | [3]uint64 | [4]uint64](differs []byte, ids []int32, words []uint64, rows unsafe.Pointer, stride int) {
	const word = 8
	size, keys := unsafe.Sizeof(*new(K)), unsafe.Pointer(unsafe.SliceData(words))
	differs = differs[:len(ids)]
	for i, id := range ids {
		key, row := unsafe.Add(keys, uintptr(i)*size), unsafe.Add(rows, int(id&^(id>>31))*stride)
		diff := xorAt(key, row, 0)
		if size > word {
			diff |= xorAt(key, row, word)
		}
		if size > 2*word {
			diff |= xorAt(key, row, 2*word)
		}
		if size > 3*word {
			diff |= xorAt(key, row, 3*word)
		}
		differs[i] = nonZero(diff)
	}
}

func xorAt(a, b unsafe.Pointer, offset int) uint64 {
	return *(*uint64)(unsafe.Add(a, offset)) ^ *(*uint64)(unsafe.Add(b, offset))
}

// nonZero compiles to a flag move, not a branch.
func nonZero(x uint64) byte {
	if x != 0 {
		return 1
	}
	return 0
}

func (t *Table) compareWide(differs []byte, ids []int32, words []uint64) {
	width := t.layout.words
	for i, id := range ids {
		diff, row := uint64(0), t.rows[int(id&^(id>>31))*t.stride:][:width]
		for w, word := range words[i*width:][:width] {
			diff |= word ^ row[w]
		}
		differs[i] = nonZero(diff)
	}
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
			if view := (*vector.View)(t.rows[int(max(ids[i], 0))*t.stride+2*f:]); view[0]&storedMark != 0 {
				start := uint64(uintptr(locate(t.heap.Chunks, view)))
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
	key := unsafe.Add(unsafe.Pointer(unsafe.SliceData(k.Words)), 8*i*width)
	row := unsafe.Add(unsafe.Pointer(unsafe.SliceData(t.rows)), 8*int(id)*t.stride)
	var diff uint64
	for f := range k.buffers {
		given, stored := (*vector.View)(unsafe.Add(key, 16*f)), (*vector.View)(unsafe.Add(row, 16*f))
		if given[0]^stored[0] != storedMark {
			diff |= given[0] ^ stored[0] | (given[1] ^ stored[1])
			continue
		}
		// Both are long, and have one length and prefix. Up to 36 bytes, overlapping words cover the rest.
		a, b, n := locate(k.buffers[f], given), locate(t.heap.Chunks, stored), given.Len()
		switch {
		case n <= 20:
			diff |= xorAt(a, b, 4) | xorAt(a, b, n-8)
		case n <= 36:
			diff |= xorAt(a, b, 4) | xorAt(a, b, 12) | xorAt(a, b, n-16) | xorAt(a, b, n-8)
		case unsafe.String((*byte)(a), n) != unsafe.String((*byte)(b), n):
			return false
		}
	}
	for w := 2 * len(k.buffers); w < width; w++ {
		diff |= xorAt(key, row, 8*w)
	}
	return diff == 0
}

// locate returns the first byte of a long view.
func locate(buffers [][]byte, view *vector.View) unsafe.Pointer {
	return unsafe.Pointer(&buffers[uint32(view[1])][view[1]>>32])
}
