package process

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// TTL says how long state lasts after it was last written, or with OnRead also read. Unless it is Set, that is for ever.
type TTL struct {
	Duration    time.Duration
	Set, OnRead bool
}

// keyedState is a state of any type.
type keyedState interface {
	// writeBack stores the batch's changes, and empties the cache.
	writeBack()
	// nextExpiry returns a time before which nothing expires.
	nextExpiry() int64
	// expire drops a batch of what has expired by Runtime.now. No batch may be open.
	expire()
	// query returns the current key's state, without keeping it alive.
	query() (vector.Value, bool, error)
	close() error
}

// keyedBase is what the kinds of keyed state share.
type keyedBase struct {
	r      *Runtime
	name   string
	ttl    int64 // in milliseconds
	onRead bool
	epoch  uint64  // of the batch that is cached
	ids    []int32 // by slot, or -1
}

func (b *keyedBase) declare(r *Runtime, name string, ttl TTL, self keyedState) {
	b.r, b.name, b.ttl, b.onRead = r, name, ttl.Duration.Milliseconds(), ttl.OnRead
	r.declare(name)
	if !r.spec.Inputs[0].Keyed {
		r.requireKey(b.String())
	}
	if ttl != (TTL{}) && b.ttl < 1 {
		b.check(fmt.Errorf("the TTL is %s; give it one of at least 1ms", ttl.Duration))
	}
	if r.keyed[name] = self; b.ttl > 0 {
		r.expiring = append(r.expiring, self)
	}
}

func (b *keyedBase) String() string { return fmt.Sprintf("state %q", b.name) }

func (b *keyedBase) check(err error) {
	if err != nil {
		b.r.Fail(fmt.Errorf("%s: %w", b, err))
	}
}

func (b *keyedBase) tableSpec(layout string, rows vector.Schema) state.Spec {
	return state.Spec{Name: b.name, Key: b.r.spec.Key, Partition: len(b.r.spec.Key), Layout: layout, Rows: rows}
}

// keyWith returns the key's schema with one more column.
func (b *keyedBase) keyWith(name string, kind vector.Kind) vector.Schema {
	return append(slices.Clip(b.r.spec.Key), vector.Field{Name: suffixMark + name, Type: kind.Type()})
}

// lookup is the Find or Upsert of a table or of lists.
type lookup func(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error)

// resolve finds the entries of the batch's keys, at the state's first use in it.
func (b *keyedBase) resolve(self keyedState, find lookup) {
	r := b.r
	if len(r.batch.rows) == 0 {
		r.requireKey(b.String())
	}
	b.ids, b.epoch, r.used = b.look(find, r.batch.rows), r.epoch, append(r.used, self)
}

// look looks up some rows of the batch's keys.
func (b *keyedBase) look(find lookup, rows []int32) []int32 {
	ids, err := find(0, b.r.batch.columns, rows, b.r.batch.len)
	b.check(err)
	return ids
}

// newEntries are the slots of a batch that need an entry, which adding takes the ids of the others away.
type newEntries struct{ slots, rows []int32 }

func (n *newEntries) add(b *keyedBase, slot int) {
	n.slots, n.rows = append(n.slots, int32(slot)), append(n.rows, b.r.batch.rows[slot])
}

// insert adds the entries, and has write fill each.
func (n *newEntries) insert(b *keyedBase, upsert lookup, write func(slot int, id int32)) {
	if len(n.slots) > 0 {
		for i, id := range b.look(upsert, n.rows) {
			write(int(n.slots[i]), id)
		}
	}
	n.slots, n.rows = n.slots[:0], n.rows[:0]
}

func codecFor[T any](b *keyedBase) *rowcodec.Go[T] {
	codec, err := rowcodec.NewGo[T]()
	b.check(err)
	return codec
}

// fetched is the bytes of some entries, which hold until those are written.
type fetched struct {
	bytes [][]byte
	sum   byte // only keeps the loads from being optimized away
}

// fetch brings the entries into the processor's cache, in short loops whose misses overlap. It skips -1.
func (f *fetched) fetch(table state.Table, ids []int32) {
	f.bytes = cleared(f.bytes, len(ids))
	for i, id := range ids {
		if id >= 0 {
			f.bytes[i] = table.Bytes(id)
		}
	}
	var sum byte
	for _, data := range f.bytes {
		if len(data) > 0 {
			sum += data[0] + data[len(data)-1]
		}
	}
	f.sum = sum
}
