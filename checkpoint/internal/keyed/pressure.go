package keyed

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
)

const (
	// What a namespace and a cache take on the Go heap, about.
	spaceOverhead = 96
	cacheOverhead = 384
	// maxPebbleCache bounds the caches of state.Pebble, and so what a restore must read before the first row.
	maxPebbleCache = 96 << 20
	// checkEvery is the number of calls between two looks at the budget, which take its lock.
	checkEvery = 8
)

// minEviction is the memory that is not worth a file on disk.
func (b *Backend) minEviction() int64 { return min(max(b.config.Share/16, 16<<10), 4<<20) }

// maintain frees garbage and, if memory is short, caches. It leaves alone those whose ids hold.
func (b *Backend) maintain() error {
	if b.disk.db != nil {
		_ = b.fail(b.disk.db.Err())
	}
	if b.err != nil {
		return b.err
	}
	if err := b.tidy(); err != nil {
		return err
	}
	if len(b.disk.dropped) >= maxDropped || b.disk.droppedBytes >= maxDroppedBytes {
		if err := b.deleteDropped(); err != nil {
			return err
		}
	}
	if b.calls++; b.calls%checkEvery == 0 {
		b.checkBudget()
	}
	switch {
	case b.config.Kind != state.Memory && (b.short || b.account.Pressed()):
		return b.relieve()
	case b.short:
		return b.outOfMemory()
	}
	return nil
}

func (b *Backend) checkBudget() {
	const step = 4 << 10
	if overhead := int64(b.spaces*spaceOverhead+b.caches*cacheOverhead) &^ (step - 1); !b.overhead.TryResize(overhead) {
		b.overhead.Resize(overhead)
		b.short = true
	}
	if b.config.Kind == state.Pebble && b.account.Used()-b.fixed > min(b.config.Share, maxPebbleCache) {
		b.short = true
	}
}

func (b *Backend) outOfMemory() error {
	return b.fail(fmt.Errorf("%w: keyed state has outgrown it at %s, and its backend keeps it all in memory; raise the budget, let state expire, or choose the pebble or auto backend",
		memory.ErrBudget, memory.FormatSize(b.account.Used())))
}

// tidy compacts the caches that are half garbage.
func (b *Backend) tidy() error {
	var victims []*space
	for _, s := range b.untidy {
		if s.queued = false; s.cache != nil && !s.pinned() && !s.compact() {
			victims = append(victims, s)
		}
	}
	clear(b.untidy)
	b.untidy = b.untidy[:0]
	return b.evict(victims)
}

// compact frees a cache's garbage, or returns false if only evicting it can.
func (s *space) compact() bool {
	c, b := s.cache, s.table.backend
	if c.deadRows() {
		if !s.partlyCached() && !s.table.busy {
			s.detach()
		}
		switch {
		case s.stored != nil: // the deleted entries hide those on disk
			if int64(c.keys.Size()) >= 4*b.minEviction() {
				return false
			}
		case c.live() == 0:
			s.dropCache()
			return true
		default:
			c.dropDeleted()
		}
	}
	if c.deadBytes() {
		if b.config.Kind != state.Memory && !b.available(c.blobRoom) {
			return false
		}
		c.packBytes()
	}
	return true
}

// available reports whether n bytes of elastic memory can be had.
func (b *Backend) available(n int) bool {
	trial := b.account.Reserve()
	defer trial.TryResize(0)
	return trial.TryResize(int64(n / 2)) // a reservation is charged twice
}

// relieve evicts about half of what the caches hold, the least recently used first.
func (b *Backend) relieve() error {
	b.short = false
	used := b.account.Used()
	if b.fixed = min(b.fixed, used); used-b.fixed < b.minEviction() {
		return nil
	}
	for _, t := range b.tables {
		t.freeSpares()
	}
	var victims []*space
	var free, kept int64
	for s := range b.cached {
		if s.pinned() {
			kept += s.cache.cost()
		} else {
			victims, free = append(victims, s), free+s.cache.cost()
		}
	}
	if free < b.minEviction() {
		victims, kept = nil, kept+free
	}
	slices.SortFunc(victims, func(x, y *space) int { return cmp.Compare(x.used, y.used) })
	due := (free + kept) / 2
	victims = slices.DeleteFunc(victims, func(s *space) bool {
		if due <= 0 && !s.cache.overdrawn() {
			kept += s.cache.cost()
			return true
		}
		due -= s.cache.cost()
		return false
	})
	err := b.evict(victims)
	b.overhead.TryResize(int64(b.spaces*spaceOverhead + b.caches*cacheOverhead))
	b.fixed = b.account.Used() - kept
	return err
}

func (c *cache) cost() int64 { return int64(c.footprint()) + 2*cacheOverhead }

// makeRoom follows a refusal of memory for n more entries in the cache of s, which it may evict.
func (b *Backend) makeRoom(s *space, n int) error {
	c := s.cache
	if b.config.Kind == state.Memory {
		for _, t := range b.tables {
			t.freeSpares()
		}
		if 8*c.dead > len(c.marks) {
			c.dropDeleted()
		}
		if !c.reserve(n, false) {
			return b.outOfMemory()
		}
		return nil
	}
	if err := b.relieve(); err != nil || s.cache == nil || c.reserve(n, false) || c.cost() < b.minEviction() {
		return err
	}
	return b.evict([]*space{s})
}
