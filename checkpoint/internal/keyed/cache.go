package keyed

import (
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
)

// An entry's mark is its level, and perhaps the flag deleted. Levels between
// clean and changed number the file of the log that has the entry, from 1.
const (
	clean     = 0    // the disk says the same
	changed   = 0x7f // since the last snapshot
	levelMask = 0x7f
	deleted   = 0x80
)

// minGarbage is the dead bytes that are not worth a compaction.
const minGarbage = 4 << 10

// blob is where an entry's bytes are in the heap.
type blob struct {
	place      uint64
	size, room uint32
}

// cache is the entries of one namespace that are in memory.
type cache struct {
	account *memory.Account
	keys    *swiss.Table
	marks   []uint8
	blobs   []blob // by id; ids past the end have no bytes
	heap    pages.Heap
	vacant  *vacancies // or nil

	dead      int   // entries marked as deleted
	blobBytes int   // the size of all entries' bytes
	blobRoom  int   // the part of the heap that entries own
	top       uint8 // no entry has a higher level
	// logID tags the cache's blocks in the log, or is 0 if it has none. Forgetting it voids them.
	logID uint64
	// fresh is set if some entry that is not deleted may be missing from the disk.
	fresh bool
	// refused is set when the cache took working memory for want of elastic memory.
	refused bool
	cursor  int // where the next scan starts
}

func (c *cache) live() int { return len(c.marks) - c.dead }

func (c *cache) footprint() int {
	return c.keys.Footprint() + cap(c.marks) + 16*cap(c.blobs) + c.heap.Size
}

func (c *cache) overdrawn() bool { return c.refused || c.heap.Overdrawn || c.keys.Overdrawn() }

// reserve makes room for n more entries, unless elastic memory is refused and force is not set.
func (c *cache) reserve(n int, force bool) bool {
	if n <= c.room() {
		return true
	}
	ok := c.keys.Reserve(n, force)
	if ok {
		ok = growCap(c.account, &c.marks, c.keys.Len()+c.keys.Room(), force) &&
			(c.blobs == nil || growCap(c.account, &c.blobs, c.keys.Len()+c.keys.Room(), force))
	}
	return ok
}

func (c *cache) mustReserve(n int) {
	if !c.reserve(n, false) {
		c.refused = true
		c.reserve(n, true)
	}
}

func (c *cache) room() int { return min(c.keys.Room(), cap(c.marks)-len(c.marks)) }

func growCap[T any](account *memory.Account, s *[]T, n int, force bool) bool {
	used := len(*s)
	ok := pages.Grow(account, s, max(n, used), force)
	*s = (*s)[:used]
	return ok
}

// insert returns the id of each key. It adds the absent ones with the given mark.
func (c *cache) insert(k *swiss.Keys, mark uint8) (ids []int32) {
	if c.room() >= len(k.Hashes) {
		ids = c.keys.FindOrInsert(k)
		c.extend(mark)
		return ids
	}
	// A batch often has few distinct keys, and a small namespace must stay small.
	ids = c.keys.Find(k)
	for i, id := range ids {
		if id < 0 {
			if c.room() == 0 {
				c.mustReserve(min(len(ids)-i, max(len(c.marks), 4)))
			}
			ids[i] = c.keys.Add(k, i)
			c.extend(mark)
		}
	}
	return ids
}

func (c *cache) extend(mark uint8) {
	from := len(c.marks)
	c.marks = c.marks[:c.keys.Len()]
	added := c.marks[from:]
	for i := range added {
		added[i] = mark
	}
	if mark&deleted != 0 {
		c.dead += len(added)
	}
}

// touch marks entries as changed, and brings the deleted ones back. It skips -1.
func (c *cache) touch(ids []int32) {
	marks, revived := c.marks, 0
	c.top = changed
	if c.dead == 0 {
		for _, id := range ids {
			if uint(id) < uint(len(marks)) {
				marks[id] = changed
			}
		}
		return
	}
	for _, id := range ids {
		if uint(id) < uint(len(marks)) {
			revived += int(marks[id] / deleted)
			marks[id] = changed
		}
	}
	c.dead -= revived
	c.fresh = c.fresh || revived > 0
}

// setMark gives one entry a mark.
func (c *cache) setMark(id int32, mark uint8) {
	c.dead += int(mark/deleted) - int(c.marks[id]/deleted)
	c.marks[id], c.top = mark, max(c.top, mark&levelMask)
}

// remove empties an entry, and marks it as deleted at a level.
func (c *cache) remove(id int32, words int, level uint8) {
	c.setMark(id, deleted|level)
	c.write(id, 0, nil)
	clear(c.words(id, words))
}

func (c *cache) words(id int32, n int) []uint64 {
	words, stride := c.keys.State()
	return words[int(id)*stride:][:n]
}

func (c *cache) bytes(id int32) []byte {
	if int(id) >= len(c.blobs) || c.blobs[id].size == 0 {
		return nil
	}
	b := c.blobs[id]
	return c.heap.From(b.place)[:b.size:b.size]
}

// write replaces an entry's bytes from the offset keep on with data, which may be a part of them.
func (c *cache) write(id int32, keep int, data []byte) {
	size := keep + len(data)
	if int(id) >= len(c.blobs) {
		if size == 0 {
			return
		}
		c.extendBlobs()
	}
	b := &c.blobs[id]
	c.blobBytes += size - int(b.size)
	switch room := int(b.room); {
	case size == 0:
		c.vacate(*b)
		*b = blob{}
	case size <= room && size >= room/4:
		copy(c.heap.From(b.place)[keep:], data)
		b.size = uint32(size)
	default:
		next := c.occupy(size, room > 0)
		moved := c.heap.From(next.place)
		copy(moved, c.bytes(id)[:keep])
		copy(moved[keep:], data)
		c.vacate(*b)
		*b = next
	}
}

func (c *cache) extendBlobs() {
	from := len(c.blobs)
	if !pages.Grow(c.account, &c.blobs, len(c.marks), false) {
		c.refused = true
		pages.Grow(c.account, &c.blobs, len(c.marks), true)
	}
	clear(c.blobs[from:])
}

// deadRows and deadBytes report that about half of the entries, or of the heap, is garbage.
func (c *cache) deadRows() bool {
	return 2*c.dead > len(c.marks) && (c.keys.Size()/len(c.marks)*c.dead > minGarbage || c.live() == 0)
}

func (c *cache) deadBytes() bool {
	garbage := c.heap.Size - c.blobRoom
	return garbage > max(c.blobRoom, minGarbage, 4*len(c.blobs))
}

// dropDeleted renumbers the entries without the deleted ones. The log then
// cannot learn of those, so the next snapshot writes the cache anew.
func (c *cache) dropDeleted() {
	count, withBytes := 0, 0
	c.keys.Retain(func(id int) bool {
		if c.marks[id]&deleted != 0 {
			return false
		}
		if id < len(c.blobs) {
			c.blobs[count], withBytes = c.blobs[id], count+1
		}
		c.marks[count] = c.marks[id]
		count++
		return true
	})
	c.marks, c.blobs = c.marks[:count], c.blobs[:withBytes]
	pages.Shrink(c.account, &c.marks)
	pages.Shrink(c.account, &c.blobs)
	c.dead, c.cursor, c.logID, c.top = 0, 0, 0, changed
}

// packBytes moves the entries' bytes to a new heap.
func (c *cache) packBytes() {
	packed := pages.Heap{Account: c.account}
	for id, b := range c.blobs {
		if b.room > 0 {
			moved, place := packed.Alloc(int(b.room))
			copy(moved, c.bytes(int32(id)))
			c.blobs[id].place = place
		}
	}
	c.heap.Free()
	// The old heap was twice as large, so a refusal meanwhile says nothing of what is free now.
	c.heap, c.heap.Overdrawn, c.vacant = packed, false, nil
}

// reset empties the cache, and keeps the pages of its rows.
func (c *cache) reset() {
	c.keys.Reset()
	c.heap.Free()
	*c = cache{account: c.account, keys: c.keys, marks: c.marks[:0], blobs: c.blobs[:0], heap: c.heap}
}

func (c *cache) free() {
	c.keys.Free()
	c.heap.Free()
	pages.Free(c.account, &c.marks)
	pages.Free(c.account, &c.blobs)
}
