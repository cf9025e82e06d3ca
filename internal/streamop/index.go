package streamop

import (
	"math"
)

// Index numbers the distinct values that it is given, from 0. It is for the work of one batch. Its zero value is empty.
type Index struct {
	cells []cell
	epoch uint32 // one less than that of the cells in use
	count int32
}

type cell struct {
	value  uint64
	epoch  uint32
	number int32
}

// Reset forgets all values.
func (x *Index) Reset() {
	x.count = 0
	if x.epoch++; x.epoch == math.MaxUint32 {
		x.epoch = 0
		clear(x.cells)
	}
}

// Number returns the number of a value, and whether it is new.
func (x *Index) Number(value uint64) (number int32, fresh bool) {
	if int(x.count)*2 >= len(x.cells) {
		x.grow()
	}
	c := x.find(value)
	if fresh = c.epoch != x.epoch+1; fresh {
		*c = cell{value, x.epoch + 1, x.count}
		x.count++
	}
	return c.number, fresh
}

func (x *Index) find(value uint64) *cell {
	for at := (value ^ value>>32) * 0x9e3779b97f4a7c15 >> 32; ; at++ {
		if c := &x.cells[at&uint64(len(x.cells)-1)]; c.epoch != x.epoch+1 || c.value == value {
			return c
		}
	}
}

func (x *Index) grow() {
	old := x.cells
	x.cells = make([]cell, max(2*len(old), 64))
	for _, c := range old {
		if c.epoch == x.epoch+1 {
			*x.find(c.value) = c
		}
	}
}

// Groups gathers the items of a list that have equal values. Its zero value is ready.
type Groups struct {
	index                Index
	numbers, ends, items []int32
}

// Group makes a group of the items, which ascend, for each distinct valueOf(item). It returns how many there are.
func (g *Groups) Group(items []int32, valueOf func(item int32) int64) int {
	g.index.Reset()
	g.numbers, g.items, g.ends = Resize(g.numbers, len(items)), Resize(g.items, len(items)), g.ends[:0]
	var last int64
	var number int32
	for i, item := range items {
		if value := valueOf(item); i == 0 || value != last {
			var fresh bool
			if number, fresh = g.index.Number(uint64(value)); fresh {
				g.ends = append(g.ends, 0)
			}
			last = value
		}
		g.numbers[i] = number
		g.ends[number]++
	}
	total := int32(0)
	for i, size := range g.ends {
		g.ends[i], total = total, total+size
	}
	for i, number := range g.numbers {
		g.items[g.ends[number]] = items[i]
		g.ends[number]++
	}
	return len(g.ends)
}

// At lends the items of a group, in their order. Groups are in the order of their first items.
func (g *Groups) At(group int) []int32 {
	if group == 0 {
		return g.items[:g.ends[0]]
	}
	return g.items[g.ends[group-1]:g.ends[group]]
}
