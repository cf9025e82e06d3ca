package streamjoin

import (
	"bytes"
	"container/list"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
)

// cache keeps a lookup's results, and drops the least recently used first. A nil one keeps nothing.
type cache struct {
	Cache
	ctx         *flow.Context
	entries     map[string]*list.Element
	byUse       list.List // of *cached, the most recent first
	rows, bytes int64
	reservation *memory.Reservation
	now         int64
}

type cached struct {
	key           string
	payloads      []byte
	rows          int64
	written, used int64
}

func (e *cached) size() int64 {
	const overhead = 176
	return int64(overhead + len(e.key) + len(e.payloads))
}

func newCache(ctx *flow.Context, limits Cache) *cache {
	return &cache{Cache: limits, ctx: ctx, entries: map[string]*list.Element{}, reservation: ctx.Memory.Reserve()}
}

// tick precedes a batch. It reads the clock, and gives memory back.
func (c *cache) tick() {
	if c == nil {
		return
	}
	c.now = c.ctx.Stream.Now()
	limit := c.bytes
	if c.ctx.Memory.Pressed() {
		limit /= 2
	}
	for last := c.byUse.Back(); last != nil && (c.bytes > limit || c.hasExpired(last.Value.(*cached))); last = c.byUse.Back() {
		c.remove(last)
	}
	c.reservation.TryResize(c.bytes)
}

func (c *cache) hasExpired(e *cached) bool {
	return c.ExpireAfterWrite > 0 && c.now-e.written >= c.ExpireAfterWrite || c.ExpireAfterAccess > 0 && c.now-e.used >= c.ExpireAfterAccess
}

func (c *cache) get(key []byte) (payloads []byte, found bool) {
	if c == nil {
		return nil, false
	}
	element := c.entries[string(key)]
	if element == nil {
		return nil, false
	}
	e := element.Value.(*cached)
	if c.hasExpired(e) {
		c.remove(element)
		return nil, false
	}
	e.used = c.now
	c.byUse.MoveToFront(element)
	return e.payloads, true
}

// put copies the result of a key that get did not find.
func (c *cache) put(r result) {
	if c == nil || r.rows == 0 && !c.Misses || c.MaxRows > 0 && r.rows > c.MaxRows {
		return
	}
	e := &cached{key: string(r.key), payloads: bytes.Clone(r.payloads), rows: max(r.rows, 1), written: c.now, used: c.now}
	c.entries[e.key] = c.byUse.PushFront(e)
	c.rows, c.bytes = c.rows+e.rows, c.bytes+e.size()
	// The heap counts twice, so all subtasks' caches together take at most a quarter of the job's share.
	most := c.ctx.Share / 8 / int64(c.ctx.Parallelism)
	for c.byUse.Len() > 0 && (c.MaxRows > 0 && c.rows > c.MaxRows || c.bytes > most || !c.reservation.TryResize(c.bytes)) {
		c.remove(c.byUse.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	e := c.byUse.Remove(element).(*cached)
	delete(c.entries, e.key)
	c.rows, c.bytes = c.rows-e.rows, c.bytes-e.size()
}
