package keyed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/checkpoint/internal/disk"
	"github.com/millrace/millrace/internal/pages"
)

// prefixSize is the length of the id that leads a namespace's keys on disk.
const prefixSize = 8

// stored is the part of a namespace that is on disk.
type stored struct {
	id       uint64
	uncached int64 // entries of which the cache knows nothing
	bytes    int64 // written so far
	filter   filter
	cursor   []byte // where the next scan starts
}

func appendPrefix(dst []byte, id uint64) []byte { return binary.BigEndian.AppendUint64(dst, id) }

// partlyCached reports that some entries are only on disk.
func (s *space) partlyCached() bool { return s.stored != nil && s.stored.uncached > 0 }

// small reports that all of the namespace can be brought into memory at any time.
func (s *space) small() bool { return s.stored.bytes <= s.table.backend.minEviction()/4 }

// dropStored forgets the part on disk. Its id is never used again, so deleting its keys can wait.
func (s *space) dropStored() {
	if s.stored == nil {
		return
	}
	b := s.table.backend
	b.freeFilter(&s.stored.filter)
	b.disk.drop(s.stored.id, s.stored.bytes)
	b.disk.spaces--
	s.stored = nil
}

// detach drops the part on disk of a namespace whose cache has all its entries.
func (s *space) detach() {
	s.dropStored()
	if c := s.cache; c != nil {
		for id, mark := range c.marks {
			if mark == clean {
				c.setMark(int32(id), changed)
			}
		}
	}
}

// load asks the disk for the keys that the cache has gained, from the id first on.
func (s *space) load(first int) error {
	c, b := s.cache, s.table.backend
	ids := pages.Resize(b.account, &b.disk.ids, len(c.marks)-first)[:0]
	for i, hash := range c.keys.Hashes()[first:] {
		if s.stored.filter.mayHave(hash) {
			ids = append(ids, int32(first+i))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.SortFunc(ids, c.keys.CompareKeys)
	return b.disk.db.Get(len(ids), s.stored.filter.reliable(),
		func(i int) []byte { return s.diskKey(ids[i]) },
		func(i int, value []byte) error { return s.loaded(ids[i], value) })
}

// diskKey lends an entry's key on disk until the backend's next.
func (s *space) diskKey(id int32) []byte {
	d := &s.table.backend.disk
	d.key = s.cache.keys.AppendKey(appendPrefix(d.key[:0], s.stored.id), id)
	return d.key
}

// loaded gives a new entry of the cache its value from the disk.
func (s *space) loaded(id int32, value []byte) error {
	if len(value) < 8*s.table.spec.Words {
		return errDamaged
	}
	s.cache.setMark(id, clean)
	s.cache.setValue(id, s.table.spec.Words, value)
	s.stored.uncached--
	return nil
}

// stretch is the keys on disk that are still to be read: from one up to another.
type stretch struct{ from, to []byte }

func wholeStretch(id uint64) stretch { return stretch{appendPrefix(nil, id), appendPrefix(nil, id+1)} }

// read replaces batch with at most limit entries, which leave the stretch, and reports whether there was any.
func (r *stretch) read(db *disk.DB, batch *records, limit int) (bool, error) {
	batch.reset()
	if bytes.Compare(r.from, r.to) >= 0 {
		return false, nil
	}
	next := r.to
	err := db.Range(r.from, r.to, func(key, value []byte) (bool, error) {
		if len(batch.spans) == limit || batch.full() {
			next = slices.Clone(key)
			return false, nil
		}
		return true, batch.add(key[prefixSize:], value)
	})
	r.from = next
	return len(batch.spans) > 0 && err == nil, err
}

// receive puts the incoming entries in the cache, but for those that it overrides, and returns their ids.
func (s *space) receive() ([]int32, error) {
	c, batch := s.open(), s.table.incoming
	known := int32(len(c.marks))
	ids := c.insert(s.table.packer.Pack(batch.keys.Columns(), nil, len(batch.spans)), deleted|clean)
	for i, id := range ids {
		if id >= known {
			if err := s.loaded(id, batch.value(i)); err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

// recall moves a small namespace back into memory.
func (t *table) recall(s *space) error {
	for rest := wholeStretch(s.stored.id); ; {
		more, err := rest.read(t.backend.disk.db, t.incoming, batchRecords)
		if err != nil {
			return err
		}
		if !more {
			s.detach()
			return nil
		}
		if _, err := s.receive(); err != nil {
			return err
		}
	}
}

// scanStored is Scan in the order of the disk, to which it first writes any new keys.
func (t *table) scanStored(s *space, limit int, visit func(ids []int32) error) error {
	b, part := t.backend, s.stored
	if s.cache != nil && s.cache.fresh {
		if err := b.evict([]*space{s}); err != nil {
			return err
		}
	}
	t.busy = true
	defer func() { t.busy = false }()
	whole := wholeStretch(part.id)
	if part.cursor == nil {
		part.cursor = whole.from
	}
	for _, rest := range []stretch{{part.cursor, whole.to}, {whole.from, part.cursor}} {
		for s.stored == part && s.entries() > 0 {
			start := rest.from
			ids, more, err := t.nextStored(s, &rest, limit)
			if err != nil {
				return b.fail(err)
			}
			if !more {
				break
			}
			if part.cursor = start; len(ids) > 0 {
				if err := visit(ids); err != nil {
					return err
				}
			}
		}
	}
	part.cursor = nil
	return nil
}

// nextStored is one step of scanStored. It may give no id, and yet there may be more.
func (t *table) nextStored(s *space, rest *stretch, limit int) (ids []int32, more bool, err error) {
	if err := t.begin(); err != nil {
		return nil, false, err
	}
	// Room is made first: an eviction after reading would lose the deletions that override what was read.
	c, err := t.admit(s, min(limit, batchRecords))
	if err != nil {
		return nil, false, err
	}
	if more, err = rest.read(t.backend.disk.db, t.incoming, limit); !more {
		return nil, false, err
	}
	ids, err = s.receive()
	return slices.DeleteFunc(ids, func(id int32) bool { return c.marks[id]&deleted != 0 }), true, err
}
