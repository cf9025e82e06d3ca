package process

import (
	"bytes"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/vector"
)

// Map is a map for each key. It grows by linear hashing into buckets of a few entries, so
// a change rewrites one bucket. The first is in the key's head entry, with the counts.
type Map[K comparable, V any] struct {
	keyedBase
	heads, tails state.Table
	keyCodec     *rowcodec.Go[K]
	codec        *rowcodec.Go[entry[K, V]]
	expiry       *timers.TTL

	cells   []mapCell[K, V] // by slot
	cached  map[place]*bucket[K, V]
	absent  newEntries
	ranging int // calls of All that are running, during which entries must not move

	key            K
	encoded, other []byte
	tailKey        []*vector.Vector
	number         *vector.Vector
	alive          []int32 // rows of the keys of entries whose TTL starts again
	aliveKeys      *vector.BatchBuilder
}

type entry[K comparable, V any] struct {
	Hash  uint32
	Key   K
	Value V
}

type mapCell[K comparable, V any] struct {
	loaded         bool
	count, buckets int
	head           bucket[K, V]
}

// NewMap declares a Map.
func NewMap[K comparable, V any](r *Runtime, name string, ttl TTL) *Map[K, V] {
	m := &Map[K, V]{cached: map[place]*bucket[K, V]{}, number: vector.Value{Type: vector.Int32.Type(), Valid: true}.Repeat(1)}
	m.declare(r, name, ttl, m)
	m.keyCodec, m.codec = codecFor[K](&m.keyedBase), codecFor[entry[K, V]](&m.keyedBase)
	// A key's bytes decide its bucket, so its type cannot change as the value's can.
	head := m.tableSpec("v1 map of "+m.codec.Schema()[1].Type.String(), m.codec.Schema())
	tail := head
	head.Words, tail.Name, tail.Key = 2, name+suffixMark+"buckets", m.keyWith("bucket", vector.Int32)
	var err error
	m.heads, err = r.Context.State.Table(head)
	r.check(err) // it names the state
	m.tails, err = r.Context.State.Table(tail)
	if err == nil && m.ttl > 0 {
		key := m.keyWith("entry", vector.Bytes)
		m.aliveKeys = vector.NewBatchBuilder(r.Context.Memory, key)
		m.expiry, err = timers.OpenTTL(r.Context, name+suffixMark+"ttl", key, len(r.spec.Key), m.ttl)
	}
	r.check(err)
	return m
}

func (m *Map[K, V]) cell() *mapCell[K, V] {
	if m.epoch != m.r.epoch {
		m.resolve(m, m.heads.Find)
		m.cells = slices.Grow(m.cells[:0], len(m.ids))[:len(m.ids)]
	}
	c := &m.cells[m.r.slot]
	if !c.loaded {
		c.loaded, c.count, c.buckets = true, 0, 1
		if id := m.ids[m.r.slot]; id >= 0 {
			words, stride := m.heads.Words()
			c.count, c.buckets = int(words[int(id)*stride]), int(words[int(id)*stride+1])
			c.head.entries = m.decode(c.head.entries, m.heads.Bytes(id))
		}
	}
	return c
}

func (m *Map[K, V]) encodeKey(dst []byte, key K) []byte {
	m.key = key
	dst, err := m.keyCodec.Append(dst[:0], &m.key)
	m.check(err)
	return dst
}

// find returns the bucket of a key, and its index there or -1. Keys are equal if their stored forms are.
func (m *Map[K, V]) find(c *mapCell[K, V], key K) (b *bucket[K, V], index int, hash uint32) {
	m.encoded = m.encodeKey(m.encoded, key)
	hash = uint32(xxh3.Hash(m.encoded))
	b = m.bucket(c, bucketOf(hash, c.buckets))
	for i := range b.entries {
		if e := &b.entries[i]; e.Hash == hash {
			if m.other = m.encodeKey(m.other, e.Key); bytes.Equal(m.other, m.encoded) {
				return b, i, hash
			}
		}
	}
	return b, -1, hash
}

// keepAlive starts the TTL of the entry that was last looked for.
func (m *Map[K, V]) keepAlive() {
	m.alive = append(m.alive, m.r.batch.rows[m.r.slot])
	m.aliveKeys.Columns[len(m.r.spec.Key)].AppendBytes(m.encoded)
}

// Get returns a value of the current key's map.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	b, i, _ := m.find(m.cell(), key)
	if i < 0 {
		return value, false
	}
	if m.onRead {
		m.keepAlive()
	}
	return b.entries[i].Value, true
}

// Put sets a value in the current key's map.
func (m *Map[K, V]) Put(key K, value V) {
	c := m.cell()
	b, i, hash := m.find(c, key)
	if b.changed = true; m.ttl > 0 {
		m.keepAlive()
	}
	if i >= 0 {
		b.entries[i].Value = value
		return
	}
	b.entries = append(b.entries, entry[K, V]{hash, key, value})
	m.resize(c, 1)
}

// Remove removes a key from the current key's map.
func (m *Map[K, V]) Remove(key K) {
	c := m.cell()
	if b, i, _ := m.find(c, key); i >= 0 {
		b.entries, b.changed = slices.Delete(b.entries, i, i+1), true
		m.resize(c, -1)
	}
}

// Len returns the size of the current key's map.
func (m *Map[K, V]) Len() int { return m.cell().count }

// Clear empties the current key's map.
func (m *Map[K, V]) Clear() {
	c := m.cell()
	for number := 1; number < c.buckets; number++ {
		m.storeTail(m.r.slot, number, nil)
		delete(m.cached, place{m.r.slot, number})
	}
	clear(c.head.entries)
	c.count, c.buckets, c.head = 0, 1, bucket[K, V]{c.head.entries[:0], true}
}

// All yields the entries of the current key's map, in no order. yield may change the map.
func (m *Map[K, V]) All(yield func(K, V) bool) {
	m.all(func(key K, value V) bool {
		if m.onRead {
			m.encoded = m.encodeKey(m.encoded, key)
			m.keepAlive()
		}
		return yield(key, value)
	})
}

func (m *Map[K, V]) all(yield func(K, V) bool) {
	c := m.cell()
	var entries []entry[K, V]
	m.ranging++
	for number, more := 0, true; more && number < c.buckets; number++ {
		if b := m.cachedBucket(c, number); b != nil {
			entries = append(entries[:0], b.entries...)
		} else { // a large map must not fill the cache
			entries = m.loadTail(entries[:0], number)
		}
		for i := 0; more && i < len(entries); i++ {
			e := entries[i]
			if b := m.cachedBucket(c, number); b != nil && b.changed {
				b, at, _ := m.find(c, e.Key)
				if at < 0 {
					continue
				}
				e = b.entries[at]
			}
			more = yield(e.Key, e.Value)
		}
	}
	m.ranging--
	m.resize(c, 0)
}

func (m *Map[K, V]) writeBack() {
	for at, b := range m.cached {
		if b.changed {
			m.storeTail(at.slot, at.number, b.entries)
		}
	}
	for slot, id := range m.ids {
		switch c := &m.cells[slot]; {
		case !c.head.changed:
		case c.count > 0 && id >= 0:
			m.write(slot, id)
		case c.count > 0:
			m.absent.add(&m.keyedBase, slot)
		case id >= 0:
			m.heads.Delete(id)
		}
	}
	m.absent.insert(&m.keyedBase, m.heads.Upsert, m.write)
	for i := range m.cells {
		clear(m.cells[i].head.entries)
		m.cells[i] = mapCell[K, V]{head: bucket[K, V]{entries: m.cells[i].head.entries[:0]}}
	}
	if clear(m.cached); len(m.alive) == 0 {
		return
	}
	for i, column := range m.r.batch.columns {
		m.aliveKeys.Columns[i].AppendRows(column, m.alive)
	}
	m.check(m.expiry.Touch(m.aliveKeys.Batch().Columns, nil, len(m.alive), m.r.now))
	m.alive = m.alive[:0]
	m.aliveKeys.Reset()
}

func (m *Map[K, V]) write(slot int, id int32) {
	c := &m.cells[slot]
	m.heads.SetBytes(id, m.encode(c.head.entries))
	words, stride := m.heads.Words()
	words[int(id)*stride], words[int(id)*stride+1] = uint64(c.count), uint64(c.buckets)
}

func (m *Map[K, V]) nextExpiry() int64 { return m.expiry.Next() }

func (m *Map[K, V]) expire() {
	keys, rows, err := m.expiry.Expire(m.r.now, m.r.Context.BatchRows)
	if m.check(err); len(rows) == 0 {
		return
	}
	width := len(m.r.spec.Key)
	for i, slot := range m.r.begin(keys[:width], rows, keys[width].Len) {
		_, err := m.keyCodec.Decode(&m.key, keys[width].Bytes(int(rows[i])))
		m.check(err)
		m.r.slot = slot
		m.Remove(m.key)
	}
	m.r.end()
}

func (m *Map[K, V]) query() (vector.Value, bool, error) {
	entries := maps.Collect(m.all)
	value, err := rowtype.ValueOf(entries)
	return value, len(entries) > 0, err
}

func (m *Map[K, V]) close() error { return m.expiry.Close() }
