package swiss

import (
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// Room returns how many more keys fit without another Reserve.
func (t *Table) Room() int { return t.room - t.Len() }

// Overdrawn reports that long strings took working memory, because elastic memory was refused.
func (t *Table) Overdrawn() bool { return t.heap.Overdrawn }

// Add is FindOrInsert for key i alone, for callers that grow a small table only as far as it needs.
func (t *Table) Add(k *Keys, i int) int32 {
	if id := t.search(k, i); id >= 0 {
		return id
	}
	id, width := t.Len(), t.layout.words
	t.rows, t.hashes = t.rows[:(id+1)*t.stride], append(t.hashes, k.Hashes[i])
	row := t.rows[id*t.stride:]
	clear(row[copy(row, k.Words[i*width:][:width]):])
	if k.long {
		t.storeLong(k, row)
	}
	t.index.Insert(k.Hashes[i], int32(id))
	return int32(id)
}

// Retain keeps the ids that keep accepts, which it asks in order, numbers them
// from 0 again, and gives back the memory of the others.
func (t *Table) Retain(keep func(id int) bool) {
	old, count := t.heap, 0
	t.heap = pages.Heap{Account: t.account}
	for id, hash := range t.hashes {
		if !keep(id) {
			continue
		}
		row := t.rows[count*t.stride:][:t.stride]
		copy(row, t.rows[id*t.stride:])
		for f := range t.layout.views {
			if view := (*vector.View)(row[2*f:]); view[0]&storedMark != 0 {
				stored, place := t.heap.Alloc(int(view[0] & (storedMark - 1)))
				copy(stored, old.From(view[1]))
				view[1] = place
			}
		}
		t.hashes[count] = hash
		count++
	}
	old.Free()
	t.heap.Overdrawn = false // a refusal while both heaps existed says nothing of what is free now
	t.index.Free(t.account)
	t.rows, t.hashes = t.rows[:count*t.stride], t.hashes[:count]
	pages.Shrink(t.account, &t.hashes)
	pages.Shrink(t.account, &t.rows)
	t.index.Init(t.account, count, true)
	t.index.InsertAll(t.hashes, 0)
	t.room = min(t.index.Cap(), cap(t.hashes), cap(t.rows)/t.stride)
}

// Footprint returns the bytes of the table's pages.
func (t *Table) Footprint() int {
	return 8*(cap(t.rows)+cap(t.hashes)) + 64*cap(t.index.buckets) + t.heap.Size
}
