package keyed

import (
	"fmt"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// maxBlob is the most bytes that one entry can have.
const maxBlob = 1 << 30

// table implements state.Table.
type table struct {
	backend  *Backend
	spec     state.Spec
	layout   *swiss.Layout
	packer   *swiss.Packer
	unpacker *swiss.Unpacker
	spaces   map[int64]*space
	names    names
	spares   []*cache
	expected int    // the size of the last namespace dropped, which the next will likely reach
	current  *space // the one whose ids hold, or nil
	// busy is set while a scan or a restore needs the parts on disk to stay.
	busy     bool
	ids      []int32
	incoming *records // entries on their way from the disk
}

func newTable(b *Backend, spec state.Spec) *table {
	layout := swiss.NewLayout(spec.Key)
	t := &table{
		backend: b, spec: spec, layout: layout, spaces: map[int64]*space{},
		packer: swiss.NewPacker(b.account, layout), unpacker: swiss.NewUnpacker(b.account, layout),
	}
	t.incoming = newRecords(t)
	return t
}

// release ends the table's ids, and notes what their use has left to do.
func (t *table) release() {
	s, b := t.current, t.backend
	if s == nil {
		return
	}
	t.current = nil
	if c := s.cache; c != nil {
		c.vacant.settle(&c.heap)
		b.short = b.short || c.overdrawn()
		if !s.queued && (c.deadRows() || c.deadBytes()) {
			s.queued, b.untidy = true, append(b.untidy, s)
		}
	}
}

// begin starts a call that gives ids.
func (t *table) begin() error {
	t.release()
	return t.backend.maintain()
}

func (t *table) use(s *space) {
	t.backend.clock++
	t.current, s.used = s, t.backend.clock
}

// admit makes s current, with a cache that can take n more entries.
func (t *table) admit(s *space, n int) (*cache, error) {
	// Only a large cache reserves ahead. A small one grows as it inserts, and a refusal is dealt with afterwards.
	if c := s.cache; c != nil && 2*len(c.marks) >= n && !c.reserve(n, false) {
		if err := t.backend.makeRoom(s, n); err != nil {
			return nil, err
		}
	}
	t.use(s)
	return s.open(), nil
}

func count(sel []int32, n int) int {
	if sel != nil {
		return len(sel)
	}
	return n
}

func (t *table) Find(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error) {
	if err := t.begin(); err != nil {
		return nil, err
	}
	s := t.spaces[namespace]
	if s == nil || s.entries() == 0 || count(sel, n) == 0 {
		ids := pages.Resize(t.backend.account, &t.ids, count(sel, n))
		for i := range ids {
			ids[i] = -1
		}
		return ids, nil
	}
	var ids []int32
	if k := t.packer.Pack(keys, sel, n); s.partlyCached() {
		var err error
		if ids, err = t.fetch(s, k); err != nil {
			return nil, err
		}
	} else {
		t.use(s)
		ids = s.cache.keys.Find(k)
	}
	if c := s.cache; c.dead > 0 {
		for i, id := range ids {
			if id >= 0 {
				ids[i] = id | int32(int8(c.marks[id]))>>7
			}
		}
	}
	return ids, nil
}

func (t *table) Upsert(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error) {
	if err := t.begin(); err != nil || count(sel, n) == 0 {
		return nil, err
	}
	s := t.space(namespace)
	ids, err := t.fetch(s, t.packer.Pack(keys, sel, n))
	if err == nil {
		s.cache.touch(ids)
	}
	return ids, err
}

// fetch gives every key an id, and reads from the disk those that the cache lacked. Absent keys are marked as deleted.
func (t *table) fetch(s *space, k *swiss.Keys) ([]int32, error) {
	c, err := t.admit(s, len(k.Hashes))
	if err != nil {
		return nil, err
	}
	known := len(c.marks)
	ids := c.insert(k, deleted|clean)
	if known < len(c.marks) && s.partlyCached() {
		err = t.backend.fail(s.load(known))
	}
	return ids, err
}

func (t *table) Scan(namespace int64, limit int, visit func(ids []int32) error) error {
	if err := t.begin(); err != nil {
		return err
	}
	s, limit := t.spaces[namespace], max(limit, 1)
	if s == nil || s.entries() == 0 {
		return nil
	}
	if s.partlyCached() {
		if !s.small() {
			return t.scanStored(s, limit, visit)
		}
		if err := t.backend.fail(t.recall(s)); err != nil {
			return err
		}
	}
	t.use(s)
	// Starting where the last scan broke off spares passing again over what that one deleted.
	c := s.cache
	at, left := c.cursor, len(c.marks)
	for left > 0 && s.cache == c {
		c.cursor = at
		ids := pages.Resize(t.backend.account, &t.ids, min(limit, left))[:0]
		for ; left > 0 && len(ids) < limit; left-- {
			if c.marks[at]&deleted == 0 {
				ids = append(ids, int32(at))
			}
			if at++; at == len(c.marks) {
				at = 0
			}
		}
		if len(ids) > 0 {
			c.cursor = int(ids[0])
			if err := visit(ids); err != nil {
				return err
			}
		}
	}
	c.cursor = 0
	return nil
}

func (t *table) Drop(namespace int64) error {
	if s := t.spaces[namespace]; s != nil {
		if s.pinned() {
			t.release()
		}
		if s.cache != nil {
			t.expected = s.cache.live()
		}
		s.dropCache()
		s.dropStored()
		delete(t.spaces, namespace)
		t.names.remove(namespace)
		t.backend.spaces--
	}
	return t.backend.err
}

func (t *table) Namespaces() []int64 {
	t.names.lent = true
	return t.names.list[:len(t.names.list):len(t.names.list)]
}

func (t *table) Words() (words []uint64, stride int) {
	if t.current == nil || len(t.current.cache.marks) == 0 {
		return nil, max(t.layout.Words()+t.spec.Words, 1)
	}
	return t.current.cache.keys.State()
}

func (t *table) Touch(ids []int32) {
	if t.current != nil {
		t.current.cache.touch(ids)
	}
}

func (t *table) Keys(ids []int32) []*vector.Vector {
	return t.unpacker.Unpack(t.current.cache.keys, ids)
}

func (t *table) Bytes(id int32) []byte { return t.current.cache.bytes(id) }

func (t *table) SetBytes(id int32, data []byte) { t.write(id, 0, data) }

func (t *table) AppendBytes(id int32, data []byte) { t.write(id, len(t.Bytes(id)), data) }

func (t *table) write(id int32, keep int, data []byte) {
	if keep+len(data) > maxBlob {
		_ = t.backend.fail(fmt.Errorf("one key has more than %s in state %q; spread its data over more keys, or let it expire", memory.FormatSize(maxBlob), t.spec.Name))
		return
	}
	c := t.current.cache
	c.fresh = c.fresh || c.marks[id]&deleted != 0
	c.setMark(id, changed)
	c.write(id, keep, data)
}

func (t *table) Delete(id int32) { t.current.cache.remove(id, t.spec.Words, changed) }
