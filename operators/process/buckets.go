package process

import (
	"math/bits"
	"slices"

	"github.com/millrace/millrace/vector"
)

// A map splits a bucket when they hold more than mostPerBucket entries on average, and merges two below leastPerBucket.
const mostPerBucket, leastPerBucket = 8, 2

type bucket[K comparable, V any] struct {
	entries []entry[K, V]
	changed bool
}

// place is a bucket, other than the first, of a key in the batch.
type place struct {
	slot   int32
	number int
}

// bucketOf returns the bucket of a hash among n. Checkpoints depend on it.
func bucketOf(hash uint32, n int) int {
	mask := 1<<bits.Len(uint(n-1)) - 1
	if number := int(hash) & mask; number < n {
		return number
	}
	return int(hash) & (mask >> 1)
}

// parentOf returns the bucket from which another was split.
func parentOf(number int) int { return number &^ (1 << (bits.Len(uint(number)) - 1)) }

// resize notes a change in the number of the current map's entries, and fits its buckets to it.
func (m *Map[K, V]) resize(c *mapCell[K, V], change int) {
	c.count, c.head.changed = c.count+change, c.head.changed || change != 0
	for m.ranging == 0 && c.count > mostPerBucket*c.buckets {
		number, added := c.buckets, &bucket[K, V]{changed: true}
		parent := m.bucket(c, parentOf(number))
		c.buckets++
		parent.entries = slices.DeleteFunc(parent.entries, func(e entry[K, V]) bool {
			moves := bucketOf(e.Hash, c.buckets) == number
			if moves {
				added.entries = append(added.entries, e)
			}
			return moves
		})
		m.cached[place{m.r.slot, number}], parent.changed = added, true
	}
	for m.ranging == 0 && c.buckets > 1 && c.count < leastPerBucket*c.buckets {
		c.buckets--
		last, parent := m.bucket(c, c.buckets), m.bucket(c, parentOf(c.buckets))
		parent.entries, parent.changed = append(parent.entries, last.entries...), true
		*last = bucket[K, V]{changed: true}
	}
}

func (m *Map[K, V]) cachedBucket(c *mapCell[K, V], number int) *bucket[K, V] {
	if number == 0 {
		return &c.head
	}
	return m.cached[place{m.r.slot, number}]
}

func (m *Map[K, V]) bucket(c *mapCell[K, V], number int) *bucket[K, V] {
	b := m.cachedBucket(c, number)
	if b == nil {
		b = &bucket[K, V]{entries: m.loadTail(make([]entry[K, V], 0, 2*mostPerBucket), number)}
		m.cached[place{m.r.slot, number}] = b
	}
	return b
}

// tail looks up one bucket.
func (m *Map[K, V]) tail(find lookup, slot int32, number int) int32 {
	batch := &m.r.batch
	m.number.Len, vector.Values[int32](m.number)[0] = batch.len, int32(number)
	m.tailKey = append(append(m.tailKey[:0], batch.columns...), m.number)
	ids, err := find(0, m.tailKey, batch.rows[slot:slot+1], batch.len)
	m.check(err)
	return ids[0]
}

func (m *Map[K, V]) loadTail(dst []entry[K, V], number int) []entry[K, V] {
	if id := m.tail(m.tails.Find, m.r.slot, number); id >= 0 {
		return m.decode(dst, m.tails.Bytes(id))
	}
	return dst
}

func (m *Map[K, V]) storeTail(slot int32, number int, entries []entry[K, V]) {
	if len(entries) > 0 {
		m.tails.SetBytes(m.tail(m.tails.Upsert, slot, number), m.encode(entries))
	} else if id := m.tail(m.tails.Find, slot, number); id >= 0 {
		m.tails.Delete(id)
	}
}

func (m *Map[K, V]) decode(dst []entry[K, V], rows []byte) []entry[K, V] {
	for len(rows) > 0 {
		var err error
		dst = append(dst, entry[K, V]{})
		rows, err = m.codec.Decode(&dst[len(dst)-1], rows)
		m.check(err)
	}
	return dst
}

// encode lends the rows of entries.
func (m *Map[K, V]) encode(entries []entry[K, V]) []byte {
	m.other = m.other[:0]
	for i := range entries {
		var err error
		m.other, err = m.codec.Append(m.other, &entries[i])
		m.check(err)
	}
	return m.other
}
