package join

import (
	"bytes"
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

const (
	endOfChain = -1
	nullKey    = -2 // in place of the next id of a row that is not indexed

	// A key indexes an array if its range is at most slotsPerRow times the rows plus spareSlots.
	slotsPerRow = 6
	spareSlots  = 1 << 10

	// insertRows is how many buckets are prefetched before as many insertions.
	insertRows = 128
)

// reserveIndex makes room to index n rows by their hashes.
func (t *table) reserveIndex(n int) bool {
	t.next, t.hashes = t.next[:0], t.hashes[:0]
	return t.obtain(func(force bool) bool {
		return pages.Grow(t.account, &t.next, n, force) && pages.Grow(t.account, &t.hashes, n, force) &&
			(n <= t.index.Cap() && n > 0 || t.index.Init(t.account, n, force))
	})
}

// reserveSlots makes room to index the rows by their one key, if its bounds are close enough.
func (t *table) reserveSlots(b bounds) bool {
	span := uint64(b.high) - uint64(b.low)
	if !b.known() || span > uint64(min(slotsPerRow*t.len()+spareSlots, maxTableRows)) ||
		!pages.Grow(t.account, &t.next, t.len(), false) || !pages.Grow(t.account, &t.slots, int(span)+2, false) {
		return false
	}
	t.lowest = b.low
	return true
}

// indexer is one goroutine's part in indexing a sealed table that has reserved
// an index or slots. All do each step before any does the next: prepare, insert,
// and then, one at a time, insertLate.
type indexer struct {
	*table
	ctx         *flow.Context
	reader      *keyReader
	stored      *rowSide
	part, parts int
	columns     []*vector.Vector
	offsets     []int32
	late        []int32 // the rows whose walk left this part's buckets: the first of each key
}

func newIndexer(ctx *flow.Context, t *table, part, parts int) *indexer {
	return &indexer{table: t, ctx: ctx, reader: newKeyReader(ctx.Memory), stored: newRowSide(ctx.Memory, t.layout), part: part, parts: parts}
}

func (x *indexer) share(n int) (from, to int) {
	return n * x.part / x.parts, n * (x.part + 1) / x.parts
}

// eachKeys calls f with the flat keys of this part's rows, a batch at a time.
func (x *indexer) eachKeys(f func(first, n int, columns []*vector.Vector)) error {
	step := max(x.ctx.BatchBytes/128, 1)
	for from, to := x.share(x.len()); from < to; from += step {
		if x.ctx.Err() != nil {
			return context.Cause(x.ctx)
		}
		n := min(step, to-from)
		x.stored.words, x.stored.pages, x.columns = x.rows(from, from+n), x.pages, x.columns[:0]
		for key := range x.keys {
			x.columns = append(x.columns, x.stored.column(key, vector.Sequence(n)))
		}
		f(from, n, x.columns)
	}
	return nil
}

// prepare hashes this part's rows, also into the filter if that is not nil, or clears its slots.
func (x *indexer) prepare(filter bloom) error {
	from, to := x.share(len(x.slots))
	clear(x.slots[from:to])
	if x.slots != nil && filter == nil {
		return nil
	}
	return x.eachKeys(func(first, n int, columns []*vector.Vector) {
		hashes := x.reader.hasher.Hash(columns, nil, n)
		filter.add(hashes)
		if x.slots != nil {
			return
		}
		copy(x.hashes[first:], hashes)
		next := x.next[first : first+n]
		for i := range next {
			next[i] = nullKey
		}
		for _, row := range x.reader.present(columns, vector.Sequence(n)) {
			next[row] = endOfChain
		}
	})
}

func (x *indexer) insert() error {
	if x.slots != nil {
		return x.eachKeys(x.insertSlots)
	}
	from, to := x.index.Range(x.part, x.parts)
	all, mask := x.hashes[:x.len()], uint64(x.index.Home(^uint64(0)))
	var ids [insertRows]int32
	var hashes [insertRows]uint64
	for id := 0; id < len(all); {
		if x.ctx.Err() != nil {
			return context.Cause(x.ctx)
		}
		n := 0
		for ; id < len(all) && n < insertRows; id++ {
			ids[n], hashes[n] = int32(id), all[id]
			n += below(all[id]&mask-uint64(from), uint64(to-from))
		}
		x.index.Prefetch(hashes[:n])
		for i, id := range ids[:n] {
			if x.next[id] != nullKey && !x.link(id, hashes[i], to) {
				x.setAside(id)
			}
		}
	}
	return nil
}

// below compiles to a flag move, not a branch.
func below(a, b uint64) int {
	if a < b {
		return 1
	}
	return 0
}

// setAside keeps a row for insertLate. Its key is not in the index, and so it starts a chain or joins one here.
func (x *indexer) setAside(id int32) {
	for i, other := range x.late {
		if x.hashes[id] == x.hashes[other] && x.sameKey(id, other) {
			x.next[id], x.late[i] = other, id
			x.noteDuplicate()
			return
		}
	}
	x.late = append(x.late, id)
}

func (x *indexer) insertLate() {
	for _, id := range x.late {
		x.index.Insert(x.hashes[id], id)
	}
	x.late = x.late[:0]
}

// link indexes a row, or chains it to one with its key, unless its walk reaches the bucket end.
func (x *indexer) link(id int32, hash uint64, end int) bool {
	for at := x.index.Home(hash); ; at = x.index.Next(at) {
		b := x.index.Bucket(at)
		for s := b.Match(hash); s != 0; s &= s - 1 {
			if other := b.ID(s); x.sameKey(id, other) {
				x.next[id] = other
				b.SetID(s, id)
				x.noteDuplicate()
				return true
			}
		}
		if b.Add(hash, id) {
			return true
		}
		if at+1 == end {
			return false
		}
	}
}

func (t *table) noteDuplicate() {
	if !t.duplicates.Load() {
		t.duplicates.Store(true)
	}
}

func (x *indexer) insertSlots(first, n int, columns []*vector.Vector) {
	present := x.reader.present(columns, vector.Sequence(n))
	values, offsets := x.reader.integers(columns[0], n), pages.Resize(x.ctx.Memory, &x.offsets, len(present))
	for i, row := range present {
		offsets[i] = int32(values[row] - x.lowest)
	}
	slots, next, seen := x.slots, x.next, int32(0)
	simd.PrefetchRows(unsafe.Pointer(&slots[0]), 4, offsets)
	for i, row := range present {
		id := int32(first) + row
		other := atomic.SwapInt32(&slots[offsets[i]], id+1)
		next[id] = other - 1
		seen |= other
	}
	if seen != 0 {
		x.noteDuplicate()
	}
}

// trim frees what a table that is indexed for good no longer needs.
func (t *table) trim() {
	pages.Free(t.account, &t.hashes)
	if !t.duplicates.Load() {
		pages.Free(t.account, &t.next)
	}
}

// cell lends the bytes of a key of a row.
func (t *table) cell(id int32, f *rows.Field) []byte {
	row := t.words[int(id)*t.layout.Stride:]
	if f.IsView() {
		return (*vector.View)(row[f.Offset/8:]).Bytes(t.pages)
	}
	return vector.Cast[byte](row)[f.Offset:][:f.Width]
}

func (t *table) sameKey(a, b int32) bool {
	for i := range t.keys {
		if f := &t.keys[i]; !bytes.Equal(t.cell(a, f), t.cell(b, f)) {
			return false
		}
	}
	return true
}
