package aggregate

import (
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// maxPause is the most batches that pass before a grid that did not fit is tried again.
const maxPause = 255

// grid gives every combination of a few dictionary codes and small integers a slot in one array.
type grid struct {
	account *memory.Account
	axes    []axis
	array   []int32
	slots   []int32

	paused, pause int // batches to skip now, and after the last failure
}

// axis is one key column. Its positions are its codes, or its values from base, and then NULL.
type axis struct {
	integer bool
	dictID  uint64 // whose codes it holds; 0 if values, or codes that last one batch
	coded   bool
	base    uint64
	size    uint64 // without NULL

	// The current batch's column, as codes or values.
	column      *vector.Vector
	values      []uint64
	flat, codes *vector.Builder
	codeView    vector.Vector
	wide        []uint64
}

func newGrid(account *memory.Account, keys vector.Schema) grid {
	g := grid{account: account, axes: make([]axis, len(keys))}
	for i, key := range keys {
		g.axes[i] = axis{
			integer: isInteger(key.Type),
			flat:    vector.NewBuilder(account, key.Type), codes: vector.NewBuilder(account, vector.Int32.Type()),
		}
	}
	return g
}

func isInteger(t vector.Type) bool { return fitsWord(t) && !t.Kind.IsFloat() }

func (g *grid) forget() {
	pages.Free(g.account, &g.array)
	for i := range g.axes {
		g.axes[i].size = 0
	}
}

// place returns the slot of each selected row, or nil if the keys have too many combinations for so many groups.
func (g *grid) place(keys columns, b *vector.Batch, groups int) []int32 {
	for i, v := range keys {
		if v.Encoding != vector.Dictionary && !g.axes[i].integer {
			return nil
		}
	}
	if g.paused > 0 {
		g.paused--
		return nil
	}
	if !g.cover(keys, b, groups) {
		g.forget()
		g.pause = min(2*g.pause+1, maxPause)
		g.paused = g.pause
		return nil
	}
	g.pause = 0
	if first := &g.axes[0]; len(g.axes) == 1 && first.coded && first.column.Valid == nil {
		return vector.Values[int32](first.column)[:b.Rows()]
	}
	slots := pages.Resize(g.account, &g.slots, b.Rows())
	clear(slots)
	for i := range g.axes {
		g.axes[i].addTo(slots)
	}
	return slots
}

// cover makes the array cover a batch's keys, unless that is more work than it saves.
func (g *grid) cover(keys columns, b *vector.Batch, groups int) bool {
	// A dictionary with an id is likely to serve more batches.
	const slotsPerRow = 128
	n, fresh := b.Rows(), len(g.array) == 0
	total, limit := uint64(1), uint64(maxSlots)
	for i, v := range keys {
		a := &g.axes[i]
		switch {
		case v.Encoding != vector.Dictionary:
			fresh = a.takeValues(g.account, v, b) || fresh
		case v.DictID == 0:
			a.takeCodes(v, b)
			fresh, limit = true, min(limit, uint64(n/2+1))
		default:
			fresh = a.takeCodes(v, b) || fresh
			limit = min(limit, uint64(slotsPerRow*n/len(keys)))
		}
		if total *= min(a.size, maxSlots) + 1; total > maxSlots {
			return false
		}
	}
	if !fresh {
		return true
	}
	if limit == maxSlots {
		limit = uint64(freeSlots + slotsPerGroup*groups)
	}
	if g.array = g.array[:0]; total > limit || !pages.Grow(g.account, &g.array, int(total), false) {
		return false
	}
	fill(g.array, unknownID)
	return true
}

// takeCodes reads a dictionary column, and reports whether the axis changed.
func (a *axis) takeCodes(v *vector.Vector, b *vector.Batch) (changed bool) {
	a.codeView = vector.Vector{Type: vector.Int32.Type(), Len: v.Len, Valid: v.Valid, Data: v.Data}
	a.column, changed = a.codes.Flatten(&a.codeView, b.Sel), a.dictID != v.DictID
	a.coded, a.dictID, a.size = true, v.DictID, uint64(v.Dict.Len)
	return changed
}

// takeValues is takeCodes for a column of integers. The axis widens to hold them.
func (a *axis) takeValues(account *memory.Account, v *vector.Vector, b *vector.Batch) (changed bool) {
	if a.coded {
		a.coded, a.dictID, a.size, changed = false, 0, 0, true
	}
	a.column = a.flat.Flatten(v, b.Sel)
	a.values = widen(account, &a.wide, a.column, b.Rows())
	low, high := bounds(a.values, a.column.Valid)
	if covers(a.base, a.size, low, high) {
		return changed
	}
	slack := uint64(0)
	if a.size > 0 {
		low, high = min(low, int64(a.base)), max(high, int64(a.base+a.size-1))
		slack = min(uint64(high-low), maxSlots) / 8
	}
	a.base, a.size = uint64(low)-slack, min(uint64(high-low), maxSlots)+1+2*slack
	return true
}

// bounds returns the least and greatest of the values that are not NULL. With none, low is above high.
func bounds(values []uint64, valid vector.Bitmap) (low, high int64) {
	low, high = math.MaxInt64, math.MinInt64
	for i, value := range values {
		if valid == nil || valid.Get(i) {
			low, high = min(low, int64(value)), max(high, int64(value))
		}
	}
	return low, high
}

// covers reports whether size values from base include all from low to high.
func covers(base, size uint64, low, high int64) bool {
	return low > high || uint64(high-low) < size && uint64(low)-base < size-uint64(high-low)
}

// addTo makes each slot that of its row's position on one more axis.
func (a *axis) addTo(slots []int32) {
	size := int32(a.size)
	switch valid := a.column.Valid; {
	case valid != nil:
		for i := range slots {
			position := size
			if valid.Get(i) && a.coded {
				position = vector.Values[int32](a.column)[i]
			} else if valid.Get(i) {
				position = int32(a.values[i] - a.base)
			}
			slots[i] = slots[i]*(size+1) + position
		}
	case a.coded:
		for i, code := range vector.Values[int32](a.column)[:len(slots)] {
			slots[i] = slots[i]*(size+1) + code
		}
	default:
		base := a.base
		for i, value := range a.values[:len(slots)] {
			slots[i] = slots[i]*(size+1) + int32(value-base)
		}
	}
}
