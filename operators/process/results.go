package process

import (
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// results keeps the results of recent keys as Go values, in front of their table, since decoding and
// encoding them for each batch would cost more than all else. It is emptied when it outgrows its limit.
type results[T any] struct {
	ctx     *flow.Context
	records flow.Codec[T]
	mapping *rowtype.Type[T]
	codec   *rowcodec.Go[T]
	// table has each key's result, and in a FinalOnly job a word that is its event time, or flow.MinTime for none.
	table state.Table

	keys     keyBatch // numbers all the keys that are cached
	unpacker *swiss.Unpacker
	cells    []result[T] // by slot
	times    []int64     // by slot, in a FinalOnly job
	changed  []int32     // slots
	bytes    int
	reserved *memory.Reservation
	stored   fetched
	encoded  []byte
}

type result[T any] struct {
	value            T
	present, changed bool
}

func (c *results[T]) open(ctx *flow.Context, key vector.Schema, records flow.Codec[T]) (err error) {
	c.ctx, c.records, c.keys, c.reserved = ctx, records, newKeyBatch(ctx.Memory, key), ctx.Memory.Reserve()
	if len(key) > 0 {
		c.unpacker = swiss.NewUnpacker(ctx.Memory, swiss.NewLayout(key))
	}
	if c.mapping, err = rowtype.Of[T](); err != nil {
		return err
	}
	if c.codec, err = rowcodec.NewGo[T](); err != nil {
		return err
	}
	spec := state.Spec{Name: "reduce", Key: key, Partition: len(key), Layout: "v1 value", Rows: c.codec.Schema()}
	if ctx.FinalOnly {
		spec.Words, spec.Layout = 1, "v1 value, time"
	}
	c.table, err = ctx.State.Table(spec)
	return err
}

// load lends the slot of each of a batch's keys, and reads those that were not cached.
func (c *results[T]) load(keys []*vector.Vector, sel []int32, n int) ([]int32, error) {
	slots := c.keys.extend(keys, sel, n, len(c.cells))
	if len(c.keys.rows) == 0 {
		return slots, nil
	}
	ids, err := c.table.Find(0, keys, c.keys.rows, n)
	if err != nil {
		return nil, err
	}
	c.stored.fetch(c.table, ids)
	for _, data := range c.stored.bytes {
		c.cells = append(c.cells, result[T]{present: len(data) > 0})
		cell := &c.cells[len(c.cells)-1]
		if cell.present {
			if _, err := c.codec.Decode(&cell.value, data); err != nil {
				return nil, err
			}
		}
		if c.bytes += c.records.Size(&cell.value); c.ctx.FinalOnly {
			c.times = append(c.times, flow.MinTime)
		}
	}
	return slots, nil
}

// set changes a result. A string that is new to it is copied, so that it keeps no decoder's chunk alive.
func (c *results[T]) set(slot int32, value *T) {
	cell := &c.cells[slot]
	if !cell.changed {
		cell.present, cell.changed, c.changed = true, true, append(c.changed, slot)
	}
	for _, length := range c.records.Lengths {
		type header struct {
			data   unsafe.Pointer
			length int
		}
		at := length - unsafe.Offsetof(header{}.length)
		if *(*header)(unsafe.Add(unsafe.Pointer(value), at)) != *(*header)(unsafe.Add(unsafe.Pointer(&cell.value), at)) && c.lasts() {
			c.mapping.Detach(value)
			c.bytes += c.records.Size(value) - c.records.Size(&cell.value)
			break
		}
	}
	cell.value = *value
}

// lasts reports whether results stay cached after their batch. Those with slices, maps or pointers are too costly to size.
func (c *results[T]) lasts() bool { return c.records.HeapBytes == nil }

// settle follows a batch, and empties the cache if it is too large.
func (c *results[T]) settle() error {
	const mostBytes, shares, perSlot = 256 << 20, 32, 16
	size := int64(c.bytes + perSlot*len(c.cells))
	if c.keys.table != nil {
		size += int64(c.keys.table.Size())
	}
	limit := min(mostBytes, c.ctx.Share/shares/int64(c.ctx.Parallelism))
	if c.lasts() && size <= limit && !c.ctx.Memory.Pressed() && c.reserved.TryResize(int64(c.bytes+perSlot*len(c.cells))) {
		return nil
	}
	return c.empty()
}

func (c *results[T]) empty() error {
	err := c.writeBack()
	clear(c.cells)
	c.cells, c.times, c.bytes = c.cells[:0], c.times[:0], 0
	c.reserved.Resize(0)
	if c.keys.table != nil {
		c.keys.table.Reset()
	}
	if cap(c.cells) > 2*c.ctx.BatchRows {
		if c.cells, c.times, c.changed = nil, nil, nil; c.keys.table != nil {
			c.keys.table.Free()
		}
	}
	return err
}

// writeBack stores the results that have changed.
func (c *results[T]) writeBack() error {
	for slots := range slices.Chunk(c.changed, c.ctx.BatchRows) {
		var keys []*vector.Vector
		if c.unpacker != nil {
			keys = c.unpacker.Unpack(c.keys.table, slots)
		}
		ids, err := c.table.Upsert(0, keys, nil, len(slots))
		if err != nil {
			return err
		}
		for i, slot := range slots {
			if c.encoded, err = c.codec.Append(c.encoded[:0], &c.cells[slot].value); err != nil {
				return err
			}
			c.table.SetBytes(ids[i], c.encoded)
			if c.cells[slot].changed = false; c.ctx.FinalOnly {
				words, stride := c.table.Words()
				words[int(ids[i])*stride] = uint64(c.times[slot])
			}
		}
	}
	c.changed = c.changed[:0]
	return nil
}
