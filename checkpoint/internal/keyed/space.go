package keyed

import (
	"slices"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/swiss"
)

// Dropped caches are kept for the next namespaces: at most maxSpares of a table, of at most maxSpareBytes.
const (
	maxSpares     = 4
	maxSpareBytes = 256 << 10
)

// space is a namespace of a table. Its cache overrides its part on disk, and either may be nil.
type space struct {
	table     *table
	namespace int64
	cache     *cache
	stored    *stored
	used      uint64 // the backend's clock at the last use
	queued    bool   // it is in the backend's list to tidy
}

func (s *space) entries() (n int64) {
	if s.cache != nil {
		n = int64(s.cache.live())
	}
	if s.stored != nil {
		n += s.stored.uncached
	}
	return n
}

// pinned reports that ids of the space may still hold.
func (s *space) pinned() bool { return s.table.current == s }

// space returns a namespace, which it creates if need be.
func (t *table) space(namespace int64) *space {
	s := t.spaces[namespace]
	if s == nil {
		s = &space{table: t, namespace: namespace}
		t.spaces[namespace] = s
		t.names.add(namespace)
		t.backend.spaces++
	}
	return s
}

// open returns the cache, which it creates if need be.
func (s *space) open() *cache {
	if s.cache != nil {
		return s.cache
	}
	t, account := s.table, s.table.backend.account
	if last := len(t.spares) - 1; last >= 0 {
		s.cache, t.spares = t.spares[last], t.spares[:last]
	} else {
		s.cache = &cache{account: account, keys: swiss.NewTable(account, t.layout, t.spec.Words), heap: pages.Heap{Account: account}}
	}
	s.cache.keys.Expect(t.expected)
	t.backend.caches++
	return s.cache
}

// dropCache forgets the entries in memory.
func (s *space) dropCache() {
	c, t := s.cache, s.table
	if c == nil {
		return
	}
	s.cache = nil
	t.backend.caches--
	spare := len(t.spares) < maxSpares && !c.overdrawn()
	if c.reset(); spare && c.footprint() <= maxSpareBytes {
		t.spares = append(t.spares, c)
	} else {
		c.free()
	}
}

func (t *table) freeSpares() {
	for _, c := range t.spares {
		c.free()
	}
	t.spares = nil
}

// names is an ascending list of namespaces. What it has lent never changes, so callers may drop as they go.
type names struct {
	list []int64
	lent bool
}

func (n *names) add(name int64) {
	at, _ := slices.BinarySearch(n.list, name)
	if at < len(n.list) {
		n.own()
	}
	n.list = slices.Insert(n.list, at, name)
}

func (n *names) remove(name int64) {
	at, _ := slices.BinarySearch(n.list, name)
	if at == 0 {
		n.list = n.list[1:]
		return
	}
	n.own()
	n.list = slices.Delete(n.list, at, at+1)
}

func (n *names) own() {
	if n.lent {
		n.list, n.lent = slices.Clone(n.list), false
	}
}
