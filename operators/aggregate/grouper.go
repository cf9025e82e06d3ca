package aggregate

import (
	"unsafe"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// An array of ids may have freeSlots, and slotsPerGroup more for each group, up to maxSlots.
	freeSlots     = 1 << 12
	slotsPerGroup = 16
	maxSlots      = 1 << 22

	// cachedSlots is the length up to which the array needs no prefetching.
	cachedSlots = 1 << 16

	unknownID = -1
	// The slot of a batch's n-th new value holds firstPending-n until the table gives its id.
	firstPending = -2
)

// grouper finds the group of each row. The table has every key. For a single
// integer column, an array in front of it remembers the id of each value, and
// of NULL in its last slot. A grid does that for dictionaries and several columns.
type grouper struct {
	account *memory.Account
	table   *swiss.Table
	packer  *swiss.Packer
	grid    grid
	integer bool // the key is one column of integers

	array   []int32
	base    uint64 // the value of slot 0
	retryAt int    // the number of groups from which the array is worth a new try

	flat      *vector.Builder
	wide      []uint64
	ids, rows []int32
	slots     []int32
	unknown   []int32
}

func newGrouper(account *memory.Account, keys vector.Schema, layout *swiss.Layout, table *swiss.Table) *grouper {
	g := &grouper{account: account, table: table, packer: swiss.NewPacker(account, layout), grid: newGrid(account, keys)}
	if g.integer = len(keys) == 1 && isInteger(keys[0].Type); g.integer {
		g.flat = vector.NewBuilder(account, keys[0].Type)
	}
	return g
}

// forget must follow the emptying of the table.
func (g *grouper) forget() {
	pages.Free(g.account, &g.array)
	g.grid.forget()
	g.retryAt = 0
}

// resolve returns the groups of the selected rows, adding those that are new.
// If the table is refused memory it adds none and returns no ids, and must be emptied.
func (g *grouper) resolve(keys columns, b *vector.Batch, force bool) (ids []int32, same bool) {
	n, constant := b.Rows(), true
	for _, v := range keys {
		constant = constant && v.Encoding == vector.Constant
	}
	switch {
	case constant:
		if ids = g.lookUp(keys, vector.Sequence(1), 1, force); ids == nil {
			return nil, true
		}
		return fill(pages.Resize(g.account, &g.ids, n), ids[0]), true
	case !g.integer || keys[0].Encoding == vector.Dictionary:
		if slots := g.grid.place(keys, b, g.table.Len()); slots != nil {
			return g.learn(keys, b, g.grid.array, slots, force), false
		}
	case g.table.Len() >= g.retryAt:
		v := g.flat.Flatten(keys[0], b.Sel)
		values := widen(g.account, &g.wide, v, n)
		if ids = g.readArray(values, v.Valid); ids != nil {
			return ids, false
		}
		if g.coverValues(values, v.Valid) {
			slots := pages.Resize(g.account, &g.slots, n)
			for i := range slots {
				slots[i] = int32(g.slot(values, v.Valid, i))
			}
			return g.learn(keys, b, g.array, slots, force), false
		}
		pages.Free(g.account, &g.array)
		g.retryAt = 2*g.table.Len() + n
	}
	return g.lookUp(keys, b.Sel, b.Len, force), false
}

func (g *grouper) lookUp(keys columns, sel []int32, n int, force bool) []int32 {
	packed := g.packer.Pack(keys, sel, n)
	if !g.table.Reserve(len(packed.Hashes), force) {
		return nil
	}
	return g.table.FindOrInsert(packed)
}

func fill(ids []int32, id int32) []int32 {
	ids[0] = id
	for done := 1; done < len(ids); done *= 2 {
		copy(ids[done:], ids[:done])
	}
	return ids
}

// coverValues makes the array cover the values too, unless it would be too sparse or memory is refused.
func (g *grouper) coverValues(values []uint64, valid vector.Bitmap) bool {
	low, high := bounds(values, valid)
	if size := uint64(len(g.array) - 1); len(g.array) > 0 {
		if covers(g.base, size, low, high) {
			return true
		}
		low, high = min(low, int64(g.base)), max(high, int64(g.base+size-1))
	}
	span := uint64(high - low)
	if low > high || span > uint64(min(freeSlots+slotsPerGroup*g.table.Len(), maxSlots)) {
		return false
	}
	// The slack makes a range that keeps widening start again only a few times.
	slack := span/4 + 1
	g.array, g.base = g.array[:0], uint64(low)-slack
	if !pages.Grow(g.account, &g.array, int(span+2*slack)+1, false) {
		return false
	}
	fill(g.array, unknownID)
	return true
}

// readArray returns the ids of the values, or nil if the array lacks any.
func (g *grouper) readArray(values []uint64, valid vector.Bitmap) []int32 {
	if len(g.array) == 0 {
		return nil
	}
	ids, base, known := pages.Resize(g.account, &g.ids, len(values))[:len(values)], g.base, g.array[:len(g.array)-1]
	if valid != nil {
		for i := range values {
			slot := g.slot(values, valid, i)
			if slot < 0 || g.array[slot] < 0 {
				return nil
			}
			ids[i] = g.array[slot]
		}
		return ids
	}
	for i, value := range values {
		slot := value - base
		if slot >= uint64(len(known)) || known[slot] < 0 {
			return nil
		}
		ids[i] = known[slot]
	}
	return ids
}

// slot returns the place of row i in the array, or -1.
func (g *grouper) slot(values []uint64, valid vector.Bitmap, i int) int {
	if valid != nil && !valid.Get(i) {
		return len(g.array) - 1
	}
	if slot := values[i] - g.base; slot < uint64(len(g.array)-1) {
		return int(slot)
	}
	return -1
}

// learn returns the ids in some slots of an array. It asks the table, once, for each that is unknown.
// It reads the array in a pass of its own, so that no store waits for a cache miss.
func (g *grouper) learn(keys columns, b *vector.Batch, array, slots []int32, force bool) []int32 {
	ids := pages.Resize(g.account, &g.ids, len(slots))
	if len(array) > cachedSlots {
		simd.PrefetchRows(unsafe.Pointer(&array[0]), 4, slots)
	}
	simd.Gather(ids, array, slots)
	unknown := pages.Resize(g.account, &g.unknown, len(ids))
	unknown = unknown[:simd.SelectConst(unknown, ids, simd.Eq, unknownID)]
	if len(unknown) == 0 {
		return ids
	}

	rows, selected, n := pages.Resize(g.account, &g.rows, len(unknown)), b.Selected(), int32(0)
	for _, i := range unknown {
		if slot := &array[slots[i]]; *slot == unknownID {
			*slot, rows[n] = firstPending-n, selected[i]
			n++
		}
		ids[i] = array[slots[i]]
	}
	found := g.lookUp(keys, rows[:n], int(n), force)
	if found == nil {
		return nil
	}
	for _, i := range unknown {
		ids[i] = found[firstPending-ids[i]]
		array[slots[i]] = ids[i]
	}
	return ids
}
