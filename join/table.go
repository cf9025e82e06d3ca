package join

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const maxTableRows = math.MaxInt32 / 2

// table holds narrowed right rows and finds them by key. Goroutines append to
// it at once, then index it together, and then only read it.
type table struct {
	account *memory.Account
	layout  *rows.Layout
	keys    []rows.Field
	minimal int64 // bytes that it takes even when refused

	// Appending holds mu for reading, and moving the rows holds it for writing.
	mu      sync.RWMutex
	count   atomic.Int64
	words   []uint64       // as long as its page
	members []*rows.Buffer // only their heaps are used
	sealed  bool
	pages   [][]byte

	index      swiss.Index
	hashes     []uint64 // by id, while indexing
	slots      []int32  // in place of index: one more than the id of each key from lowest on, and then a zero
	lowest     int64
	next       []int32 // by id: another row with the same key, or a negative number
	duplicates atomic.Bool
}

func newTable(job *flow.Job, account *memory.Account, layout *rows.Layout, keys int) *table {
	return &table{account: account, layout: layout, keys: layout.Fields[:keys], minimal: 2 * int64(job.BatchBytes)}
}

func (t *table) len() int { return int(t.count.Load()) }

// rows lends the words of the rows [from, to).
func (t *table) rows(from, to int) []uint64 {
	return t.words[from*t.layout.Stride : to*t.layout.Stride]
}

// newHeap returns the heap of the i-th of n goroutines that append.
func (t *table) newHeap(i, n int) *rows.Heap {
	t.mu.Lock()
	defer t.mu.Unlock()
	member := rows.NewMember(t.account, t.layout, i, n)
	t.members = append(t.members, member)
	return member.Heap()
}

// obtain runs try in elastic memory and, if that fails while the table holds next to nothing, by force.
func (t *table) obtain(try func(force bool) bool) bool {
	return !t.account.Pressed() && try(false) || (t.len() == 0 || t.account.Used() < t.minimal) && try(true)
}

// append adds rows of a batch. False means spill: memory was refused, or the table is sealed.
func (t *table) append(heap *rows.Heap, b *vector.Batch, list []int32) bool {
	heapBytes, n := t.layout.HeapBytes(b.Columns, list), int64(len(list))
	return t.obtain(func(force bool) bool {
		t.mu.RLock()
		defer t.mu.RUnlock()
		for !t.sealed && (heap.Reserve(heapBytes) || force) {
			if at := t.count.Load(); int(at+n)*t.layout.Stride > len(t.words) {
				t.mu.RUnlock()
				grown := t.grow(len(list), force)
				t.mu.RLock()
				if !grown {
					break
				}
			} else if t.count.CompareAndSwap(at, at+n) {
				t.layout.Scatter(t.rows(int(at), int(at+n)), heap, b.Columns, list)
				return true
			}
		}
		return false
	})
}

func (t *table) grow(n int, force bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	need := (t.len() + n) * t.layout.Stride
	if t.sealed || t.len()+n > maxTableRows {
		return false
	}
	grown := need <= len(t.words) || pages.Grow(t.account, &t.words, need+need/4, false) || pages.Grow(t.account, &t.words, need, force)
	t.words = t.words[:cap(t.words)]
	return grown
}

// seal ends appending.
func (t *table) seal() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sealed, t.pages = true, rows.MemberPages(t.members)
}

// show makes the rows of a sealed table those of s.
func (t *table) show(s *rowSide) { s.words, s.pages = t.rows(0, t.len()), t.pages }

// reset empties the table and keeps its memory.
func (t *table) reset() {
	t.count.Store(0)
	t.duplicates.Store(false)
	t.sealed = false
	for _, member := range t.members {
		member.Reset()
	}
}

// free empties the table and returns its memory.
func (t *table) free() {
	t.reset()
	for _, member := range t.members {
		member.Free()
	}
	t.index.Free(t.account)
	pages.Free(t.account, &t.words)
	pages.Free(t.account, &t.hashes)
	pages.Free(t.account, &t.next)
}
