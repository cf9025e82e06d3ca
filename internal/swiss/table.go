package swiss

import (
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// storedMark is set in the length of a long view in a table. No input has it,
// so comparing words never accepts a long string for its place alone.
const storedMark = 1 << 31

// maxLen keeps ids, and the sum of one and a batch's length, within an int32.
const maxLen = math.MaxInt32 / 2

// Table gives each distinct key a dense id, in order of first appearance, and a
// row of words: the key's, and then state that is the caller's and starts as zeros.
// Its memory is elastic.
type Table struct {
	account  *memory.Account
	layout   *Layout
	stride   int
	index    Index
	rows     []uint64
	hashes   []uint64 // by id; read only to grow and to spill
	heap     pages.Heap
	room     int // how many keys fit without growing
	expected int
}

// NewTable returns an empty table, which holds no memory yet.
func NewTable(account *memory.Account, layout *Layout, stateWords int) *Table {
	return &Table{account: account, layout: layout, stride: max(layout.words+stateWords, 1), heap: pages.Heap{Account: account}}
}

// Len returns the number of keys.
func (t *Table) Len() int { return len(t.hashes) }

// Size returns about how many bytes the keys in the table need.
func (t *Table) Size() int { return t.Len()*8*(t.stride+2) + t.heap.Size }

// Hashes lends the hash of each id until the table next changes.
func (t *Table) Hashes() []uint64 { return t.hashes }

// State lends the state until the next Reserve: word w of an id is at id*stride + w.
// The table must not be empty.
func (t *Table) State() (words []uint64, stride int) { return t.rows[t.layout.words:], t.stride }

// Expect gives a guess of the final number of keys, toward which the index
// grows in fewer steps. A wrong guess costs at most one doubling too many.
func (t *Table) Expect(keys int) { t.expected = keys }

// Reserve makes room for n more keys. If elastic memory is refused, now or for
// an earlier batch's long strings, it returns false and the keys stay as they
// are; when force is set it takes working memory instead.
func (t *Table) Reserve(n int, force bool) bool {
	need := t.Len() + n
	if t.heap.Overdrawn && !force || need > maxLen {
		return false
	}
	if need <= t.room {
		return true
	}
	if !t.growRows(need+need/4, false) && !t.growRows(need, force) {
		return false
	}
	if need > t.index.Cap() {
		leap := 4 * t.index.Cap()
		leapt := need <= leap && leap/2 < t.expected && t.index.Init(t.account, leap, false)
		if !leapt && !t.index.Init(t.account, need, force) {
			return false
		}
		t.index.InsertAll(t.hashes, 0)
	}
	t.room = min(t.index.Cap(), cap(t.hashes), cap(t.rows)/t.stride)
	return true
}

func (t *Table) growRows(n int, force bool) bool {
	used := t.Len()
	ok := pages.Grow(t.account, &t.rows, n*t.stride, force) && pages.Grow(t.account, &t.hashes, n, force)
	t.rows, t.hashes = t.rows[:used*t.stride], t.hashes[:used]
	return ok
}

// Reset empties the table, and keeps the pages of its rows and index.
func (t *Table) Reset() {
	t.rows, t.hashes, t.index.buckets, t.room = t.rows[:0], t.hashes[:0], t.index.buckets[:0], 0
	t.heap.Free()
}

// Seal returns the memory that only searching and growing need. Until the
// next Reset, Len is 0 and the table serves only to read the rows of its ids.
func (t *Table) Seal() {
	pages.Free(t.account, &t.hashes)
	t.index.Free(t.account)
}

// Free empties the table and returns its memory. It can be used again.
func (t *Table) Free() {
	t.Reset()
	t.Seal()
	pages.Free(t.account, &t.rows)
}

// Find returns the id of each key, or -1, lent by the keys' packer until its
// next use. Goroutines with packers of their own may call it at once.
func (t *Table) Find(k *Keys) []int32 {
	ids, misses := t.guess(k)
	for _, i := range misses {
		if ids[i] >= 0 || ids[i] == Overflowed {
			ids[i] = t.search(k, int(i))
		} else {
			ids[i] = -1
		}
	}
	return ids
}

// FindOrInsert is Find, but adds the keys that are absent. Reserve must have made room for all of k.
func (t *Table) FindOrInsert(k *Keys) []int32 {
	ids, misses := t.guess(k)
	if len(misses) == 0 {
		return ids
	}
	count, width, stride := t.Len(), t.layout.words, t.stride
	t.rows = t.rows[:(count+len(misses))*stride]
	rows, hashes, words := t.rows, t.hashes[:count+len(misses)], k.Words
	clear(rows[count*stride:])
	for _, i := range misses {
		hash := k.Hashes[i]
		// A key that was absent still is, if its bucket has gained nothing since.
		home := &t.index.buckets[hash&t.index.mask]
		if ids[i] != home.fill-1 || home.Overflowed() {
			if ids[i] = t.search(k, int(i)); ids[i] >= 0 {
				continue
			}
		}
		if !home.Add(hash, int32(count)) {
			t.index.Insert(hash, int32(count))
		}
		from, to := int(i)*width, count*stride
		for w := range width {
			rows[to+w] = words[from+w]
		}
		if k.long {
			t.storeLong(k, rows[to:])
		}
		ids[i], hashes[count] = int32(count), hash
		count++
	}
	t.rows, t.hashes = rows[:count*stride], hashes[:count]
	return ids
}

// storeLong moves the long strings of a new row from k's buffers to the heap.
func (t *Table) storeLong(k *Keys, row []uint64) {
	for f, buffers := range k.buffers {
		if view := (*vector.View)(row[2*f:]); view.Len() > vector.MaxInline {
			stored, place := t.heap.Alloc(view.Len())
			copy(stored, view.Bytes(buffers))
			view[0], view[1] = view[0]|storedMark, place
		}
	}
}
