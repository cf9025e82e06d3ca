package read

import (
	"errors"
	"math"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// levelStep is how many entries are decoded at a time.
	levelStep = 512
	// levelBytes is what an entry's levels and offsets take.
	levelBytes = 8
)

// nestedLeaf reads whole rows of a leaf of a nested column. They may span
// pages, so it copies their values.
type nestedLeaf struct {
	chunk
	builder              *vector.Builder
	repLevels, defLevels encoding.Scratch[byte] // of the batch's entries
	ahead                []int32                // repetition levels of this page, decoded and not yet used
	window, indexes      encoding.Scratch[int32]
}

// prepare looks at repetition levels to see how many rows fit in maxBytes.
func (l *nestedLeaf) prepare(rows, maxBytes int) (available, rowBytes int, err error) {
	if err := l.fill(); err != nil {
		return 0, 0, err
	}
	entryBytes := l.entryBytes + levelBytes
	if l.leaf.Rep == 0 {
		return min(rows, l.left), entryBytes, nil
	}
	limit := min(l.left, max(maxBytes/entryBytes, 1))
	decoder, levels, seen := l.reps, l.ahead, 0
	for available <= rows && seen < limit {
		if len(levels) == 0 {
			levels = l.indexes.Resize(l.pager.account, min(levelStep, limit-seen))
			if err := decoder.Read(levels); err != nil {
				return 0, 0, err
			}
		}
		levels = levels[:min(len(levels), limit-seen)]
		for _, level := range levels {
			available += bit(level == 0)
		}
		seen, levels = seen+len(levels), nil
	}
	rowBytes = seen * entryBytes / max(available, 1)
	if seen < l.left {
		available-- // the last row goes on for an unknown length
	}
	return min(max(available, 1), rows), rowBytes, nil
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// read puts the values of n rows in the builder, and keeps their levels.
func (l *nestedLeaf) read(n int) error {
	l.builder.Reset()
	l.repLevels.Truncate(0)
	l.defLevels.Truncate(0)
	for !l.done() && (n > 0 || l.leaf.Rep > 0) {
		if len(l.ahead) == 0 {
			if err := l.fill(); err != nil {
				return err
			}
			l.ahead = l.window.Resize(l.pager.account, min(levelStep, l.left))
			if err := readLevels(&l.reps, l.ahead, l.leaf.Rep); err != nil {
				return err
			}
		}
		count := 0
		for _, level := range l.ahead {
			starts := bit(level == 0)
			if starts > n {
				break
			}
			count, n = count+1, n-starts
		}
		if count == 0 {
			break
		}
		if err := l.take(count); err != nil {
			return err
		}
	}
	if n > 0 || l.repLevels.Values()[0] != 0 {
		return errLevels
	}
	return nil
}

// take uses the next count entries of the page.
func (l *nestedLeaf) take(count int) error {
	account := l.pager.account
	// Runs let a small file describe a row of any size. Pages grow by doubling.
	if entries := l.repLevels.Len(); entries > 16*levelStep || l.entryBytes > levelStep {
		if entries+count > math.MaxInt32 {
			return errors.New("a row has more than 2^31 values")
		}
		if err := account.Require(2*l.builder.Size() + levelBytes*entries + count*l.entryBytes); err != nil {
			return err
		}
	}
	indexes := l.indexes.Resize(account, count)
	if err := readLevels(&l.defs, indexes, l.leaf.Def); err != nil {
		return err
	}
	reps, defs := l.repLevels.Extend(account, count), l.defLevels.Extend(account, count)
	slot, def := int32(l.leaf.Slot), int32(l.leaf.Def)
	if l.leaf.Type.Kind == vector.Null {
		def++
	}
	slots, present := 0, 0
	for i, level := range indexes {
		reps[i], defs[i] = byte(l.ahead[i]), byte(level)
		has := bit(level == def)
		indexes[slots] = int32(present | (has - 1))
		slots, present = slots+bit(level >= slot), present+has
	}
	l.ahead, l.left = l.ahead[count:], l.left-count
	values, err := l.values.next(present)
	if err != nil {
		return err
	}
	rows := indexes[:slots]
	if present == slots {
		rows = vector.Sequence(slots)
	}
	l.builder.AppendRows(values, rows)
	return nil
}

// nestedColumn assembles a list, map or struct from the levels of its first
// leaf and the vectors of its children.
type nestedColumn struct {
	node     *meta.Node
	account  *memory.Account
	leaves   []*nestedLeaf // all that are below
	children []*nestedColumn
	offsets  encoding.Scratch[int32]
	valid    encoding.Scratch[uint64]
	out      vector.Vector
}

func newNestedColumn(in *input, node *meta.Node, group *meta.RowGroup) *nestedColumn {
	c := &nestedColumn{node: node, account: in.account}
	c.out = vector.Vector{Type: node.Type, Children: make([]*vector.Vector, len(node.Children))}
	if len(node.Children) == 0 {
		c.leaves = []*nestedLeaf{{chunk: newChunk(in, node, &group.Chunks[node.Index]), builder: vector.NewBuilder(in.account, node.Type)}}
	}
	for _, n := range node.Children {
		child := newNestedColumn(in, n, group)
		c.children, c.leaves = append(c.children, child), append(c.leaves, child.leaves...)
	}
	return c
}

func (c *nestedColumn) prepare(rows, maxBytes int) (available, rowBytes int, err error) {
	for _, leaf := range c.leaves {
		var size int
		if rows, size, err = leaf.prepare(rows, maxBytes); err != nil {
			return 0, 0, err
		}
		rowBytes += size
	}
	return rows, rowBytes, nil
}

func (c *nestedColumn) done() bool {
	for _, leaf := range c.leaves {
		if !leaf.done() {
			return false
		}
	}
	return true
}

func (c *nestedColumn) read(n int) (*vector.Vector, error) {
	leaf := c.leaves[0]
	if len(c.children) == 0 {
		if err := leaf.read(n); err != nil {
			return nil, err
		}
		return leaf.builder.Vector(), nil
	}
	for i, child := range c.children {
		var err error
		if c.out.Children[i], err = child.read(n); err != nil {
			return nil, err
		}
	}
	elements := c.assemble(leaf.repLevels.Values(), leaf.defLevels.Values())
	for _, child := range c.out.Children {
		if child.Len != elements {
			return nil, errLevels
		}
	}
	if c.node.Rep == 0 && c.out.Len != n {
		return nil, errLevels
	}
	return &c.out, nil
}

// assemble sets the vector's length, validity and offsets, and returns the
// length that its children must have, or -1 if the levels make no sense.
func (c *nestedColumn) assemble(reps, defs []byte) (elements int) {
	node, child := c.node, c.node.Children[0]
	offsets, valid := c.offsets.Resize(c.account, len(reps)+1), vector.Bitmap(c.valid.Resize(c.account, len(reps)/64+1))
	clear(valid)
	rows, present := 0, 0
	for i, level := range reps {
		rep, def := int(level), int(defs[i])
		starts := bit(rep <= node.Rep) & bit(def >= node.Slot)
		has := starts & bit(def >= node.Def)
		offsets[rows] = int32(elements)
		valid[rows>>6] |= uint64(has) << (rows & 63)
		rows, present = rows+starts, present+has
		elements += bit(rep <= child.Rep) & bit(def >= child.Slot)
	}
	offsets[rows] = int32(elements)
	if offsets[0] != 0 {
		return -1
	}
	c.out.Len, c.out.Valid = rows, nil
	if present < rows {
		c.out.Valid = valid[:(rows+63)/64]
	}
	if node.Type.Kind != vector.Struct {
		c.out.Data = vector.Cast[byte](offsets[:rows+1])
	}
	return elements
}
