package read

import (
	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/vector"
)

// flatColumn reads a column that is not nested. A batch never spans pages, so
// its values stay where they were decompressed.
type flatColumn struct {
	chunk
	indexes encoding.Scratch[int32]
	valid   encoding.Scratch[uint64]
	data    encoding.Scratch[byte]
	out     vector.Vector
}

func (c *flatColumn) prepare(rows, _ int) (available, rowBytes int, err error) {
	err = c.fill()
	return min(rows, c.left), c.entryBytes, err
}

func (c *flatColumn) read(n int) (*vector.Vector, error) {
	account := c.pager.account
	c.left -= n
	if c.leaf.Type.Kind == vector.Null {
		return c.allNull(n), nil
	}
	if c.leaf.Def == 0 || c.defs.SkipRun(n, 1) {
		return c.values.next(n)
	}
	indexes := c.indexes.Resize(account, n)
	if err := readLevels(&c.defs, indexes, 1); err != nil {
		return nil, err
	}
	valid := c.valid.Resize(account, (n+63)/64)
	count := numberValues(indexes, valid)
	if count == 0 {
		return c.allNull(n), nil
	}
	dense, err := c.values.next(count)
	if err != nil || count == n {
		return dense, err
	}
	// The NULLs at the end point past the last value.
	for i := n - 1; indexes[i] == int32(count); i-- {
		indexes[i] = 0
	}
	width := len(dense.Data) / count
	c.out = *dense
	c.out.Len, c.out.Valid, c.out.Data = n, valid, c.data.Resize(account, n*width)
	gather(c.out.Data, dense.Data, indexes, width)
	return &c.out, nil
}

// numberValues packs levels of 0 and 1 into valid, replaces each with the sum
// of those before it, and returns the sum of all.
func numberValues(levels []int32, valid []uint64) int {
	var count int32
	for w := range valid {
		var word uint64
		part := levels[64*w : min(64*w+64, len(levels))]
		for i, level := range part {
			word |= uint64(level) << (uint(i) & 63)
			part[i] = count
			count += level
		}
		valid[w] = word
	}
	return int(count)
}

func (c *flatColumn) allNull(n int) *vector.Vector {
	account, t := c.pager.account, c.leaf.Type
	c.out = vector.Vector{Type: t, Encoding: vector.Constant, Len: n, Valid: c.valid.Resize(account, 1), Data: c.data.Resize(account, t.Width())}
	clear(c.out.Valid)
	clear(c.out.Data)
	return &c.out
}
