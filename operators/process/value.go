package process

import (
	"slices"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/vector"
)

// Value is a value for each key.
type Value[V any] struct {
	keyedBase
	table  state.Table
	codec  *rowcodec.Go[V]
	expiry *timers.TTL

	cells   []valueCell[V] // by slot
	stored  fetched
	absent  newEntries
	alive   []int32 // rows of the keys whose TTL starts again
	scratch []byte
}

type valueCell[V any] struct {
	value                          V
	loaded, present, changed, used bool
}

// NewValue declares a Value.
func NewValue[V any](r *Runtime, name string, ttl TTL) *Value[V] {
	v := &Value[V]{}
	v.declare(r, name, ttl, v)
	v.codec = codecFor[V](&v.keyedBase)
	var err error
	v.table, err = r.Context.State.Table(v.tableSpec("v1 value", v.codec.Schema()))
	if err == nil && v.ttl > 0 {
		v.expiry, err = timers.OpenTTL(r.Context, name+suffixMark+"ttl", r.spec.Key, len(r.spec.Key), v.ttl)
	}
	r.check(err) // it names the state
	return v
}

func (v *Value[V]) cell() *valueCell[V] {
	if v.epoch != v.r.epoch {
		v.resolve(v, v.table.Find)
		v.stored.fetch(v.table, v.ids)
		v.cells = slices.Grow(v.cells[:0], len(v.ids))[:len(v.ids)]
	}
	return &v.cells[v.r.slot]
}

func (v *Value[V]) loaded() *valueCell[V] {
	c := v.cell()
	if !c.loaded {
		if c.loaded, c.present = true, v.ids[v.r.slot] >= 0; c.present {
			_, err := v.codec.Decode(&c.value, v.stored.bytes[v.r.slot])
			v.check(err)
		}
	}
	return c
}

// Get returns the current key's value, if it has one.
func (v *Value[V]) Get() (V, bool) {
	c := v.loaded()
	c.used = c.used || v.onRead
	return c.value, c.present
}

// Set sets the current key's value.
func (v *Value[V]) Set(value V) {
	*v.cell() = valueCell[V]{value: value, loaded: true, present: true, changed: true, used: true}
}

// Clear removes the current key's value.
func (v *Value[V]) Clear() { *v.cell() = valueCell[V]{loaded: true, changed: true} }

func (v *Value[V]) writeBack() {
	batch := &v.r.batch
	for slot, id := range v.ids {
		c := &v.cells[slot]
		switch {
		case !c.changed:
		case c.present && id >= 0:
			v.write(slot, id)
		case c.present:
			v.absent.add(&v.keyedBase, slot)
		case id >= 0:
			v.table.Delete(id)
		}
		if v.expiry != nil && c.used && c.present {
			v.alive = append(v.alive, batch.rows[slot])
		}
	}
	v.absent.insert(&v.keyedBase, v.table.Upsert, v.write)
	if len(v.alive) > 0 {
		v.check(v.expiry.Touch(batch.columns, v.alive, batch.len, v.r.now))
	}
	v.alive = v.alive[:0]
	clear(v.cells)
}

func (v *Value[V]) write(slot int, id int32) {
	var err error
	v.scratch, err = v.codec.Append(v.scratch[:0], &v.cells[slot].value)
	v.check(err)
	v.table.SetBytes(id, v.scratch)
}

func (v *Value[V]) nextExpiry() int64 { return v.expiry.Next() }

func (v *Value[V]) expire() {
	keys, rows, err := v.expiry.Expire(v.r.now, v.r.Context.BatchRows)
	if v.check(err); len(rows) == 0 {
		return
	}
	ids, err := v.table.Find(0, keys, rows, int(rows[len(rows)-1])+1)
	v.check(err)
	for _, id := range ids {
		if id >= 0 {
			v.table.Delete(id)
		}
	}
}

func (v *Value[V]) query() (vector.Value, bool, error) {
	c := v.loaded()
	value, err := rowtype.ValueOf(c.value)
	return value, c.present, err
}

func (v *Value[V]) close() error { return v.expiry.Close() }
