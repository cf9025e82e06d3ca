package keyed

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/checkpoint/internal/disk"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
)

// Dropped namespaces are deleted from the disk together, once there are this many, or this many bytes.
const (
	maxDropped      = 1024
	maxDroppedBytes = 4 << 20
)

// diskFault is set by tests, to fail writes.
var diskFault func(path string) error

// onDisk is the backend's database, and what goes with it.
type onDisk struct {
	db           *disk.DB // nil until it is needed
	spaces       int      // how many have a part in it
	memory       *memory.Reservation
	filterWords  int
	dropped      []uint64
	droppedBytes int64
	bytes        atomic.Int64
	image        *image // of the last snapshot
	changed      bool   // since then

	ids        []int32
	key, value []byte
}

func (d *onDisk) drop(id uint64, bytes int64) {
	d.dropped, d.droppedBytes = append(d.dropped, id), d.droppedBytes+bytes
}

func (d *onDisk) close() error {
	db := d.db
	if d.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

const databaseFolder = "pebble"

func (b *Backend) openDisk() error {
	if b.disk.db != nil {
		return nil
	}
	dir, err := b.folder.path(b.runID + "-" + databaseFolder)
	if err != nil {
		return err
	}
	b.disk.db, err = disk.Open(dir, disk.Options{CacheBytes: b.diskCacheBytes(), Fault: diskFault})
	return err
}

func (b *Backend) diskCacheBytes() int64 { return min(max(b.config.Share/8, 32<<10), 64<<20) }

// measureDisk charges for the database's memory, and notes its size. After the
// first eviction, the charge takes the place of what that has freed.
func (b *Backend) measureDisk() {
	if b.disk.db != nil {
		b.disk.memory.Resize(b.diskCacheBytes() + disk.Overhead)
		b.disk.bytes.Store(b.disk.db.Size())
	}
}

func (b *Backend) writeDisk(fill func(w *disk.Writer)) error {
	if err := b.openDisk(); err != nil {
		return b.fail(err)
	}
	err := b.disk.db.Write(b.ctx, fill)
	b.measureDisk()
	return b.fail(err)
}

// evict frees caches, after writing to the disk what it lacks.
func (b *Backend) evict(victims []*space) error {
	var dirty []*space
	for _, s := range victims {
		if s.cache.top == clean || s.stored == nil && s.cache.live() == 0 {
			s.forgetCache()
			continue
		}
		if s.stored == nil {
			s.stored = &stored{id: b.newID()}
			b.disk.spaces++
		}
		dirty = append(dirty, s)
	}
	if len(dirty) == 0 {
		return nil
	}
	slices.SortFunc(dirty, func(x, y *space) int { return cmp.Compare(x.stored.id, y.stored.id) })
	b.disk.changed = true
	defer pages.Free(b.account, &b.disk.ids)
	return b.writeDisk(func(w *disk.Writer) {
		for _, s := range dirty {
			s.writeOut(w)
			s.forgetCache()
		}
	})
}

// forgetCache drops a cache that says nothing but what the disk does.
func (s *space) forgetCache() {
	if s.stored != nil {
		s.stored.uncached += int64(s.cache.live())
	}
	s.dropCache()
}

// writeOut writes the entries that the disk lacks. It leaves the cache fit only to be dropped.
func (s *space) writeOut(w *disk.Writer) {
	c, part, b := s.cache, s.stored, s.table.backend
	first := part.bytes == 0
	if first || len(part.filter.layers) > 0 { // a filter must know every key, or none
		b.growFilter(&part.filter, c.live())
	}
	for id, hash := range c.keys.Hashes() {
		switch mark := c.marks[id]; {
		case mark&levelMask == clean:
		case mark&deleted == 0:
			part.filter.add(hash)
		case first || !part.filter.mayHave(hash):
			c.marks[id] = deleted | clean
		}
	}
	c.keys.Seal() // which frees more than sorting takes
	ids := pages.Resize(b.account, &b.disk.ids, len(c.marks))[:0]
	for id, mark := range c.marks {
		if mark&levelMask != clean {
			ids = append(ids, int32(id))
		}
	}
	slices.SortFunc(ids, c.keys.CompareKeys)
	for _, id := range ids {
		key := s.diskKey(id)
		if c.marks[id]&deleted != 0 {
			w.Delete(key)
			continue
		}
		b.disk.value = c.appendValue(b.disk.value[:0], id, s.table.spec.Words)
		w.Set(key, b.disk.value)
		part.bytes += int64(len(key) + len(b.disk.value))
	}
}

// deleteDropped deletes the keys of dropped namespaces.
func (b *Backend) deleteDropped() error {
	dropped := b.disk.dropped
	if len(dropped) == 0 {
		return nil
	}
	slices.Sort(dropped)
	b.disk.dropped, b.disk.droppedBytes, b.disk.changed = dropped[:0], 0, true
	return b.writeDisk(func(w *disk.Writer) {
		for _, id := range dropped {
			keys := wholeStretch(id)
			w.DeleteRange(keys.from, keys.to)
		}
	})
}
