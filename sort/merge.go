package sort

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

// cursorState is the part of a cursor that lives in the merge's arena, before its block.
type cursorState struct {
	entries [64]entry
	chapter [chapterBlocks]spill.Extent
}

const cursorStateSize = int(unsafe.Sizeof(cursorState{}))

// cursor reads some blocks of a list.
type cursor struct {
	*cursorState
	list       *blockList
	room       []byte
	chapterAt  int // the chapter that is loaded, or -1
	block, end int // the next block, and the one to stop at
	row, rows  int // the next row of the block to make an entry of, and the one to stop at
	ahead      []entry
}

// noBound is the bound of a range that is open on that side.
const noBound = -1

// exhausted is the index in the entry that stands for a cursor's end.
const exhausted = math.MaxUint32

// merger merges block lists with a loser tree. Cursor i's block is source i of
// its table, and the last source holds the bounds of ranges.
type merger struct {
	*stage
	plan         *plan
	cursors      []cursor
	pageBase     int  // the page of the first cursor's block
	lower, upper int  // rows of the last source, or noBound
	consume      bool // blocks are released once read
	tree         []entry
	merged       []entry
}

// load reads a cursor's next block into the table.
func (m *merger) load(i int) error {
	c := &m.cursors[i]
	if chapter := c.block / chapterBlocks; chapter != c.chapterAt {
		c.chapterAt = chapter
		if err := m.read(c, c.list.chapters[chapter], cast[byte](c.chapter[:])); err != nil {
			return err
		}
	}
	extent := c.chapter[c.block%chapterBlocks]
	block := c.room[:extent.Size]
	if err := m.read(c, extent, block); err != nil {
		return err
	}
	words := rowsOf(block, m.table.stride)
	m.layout.Rebase(words, m.pageBase+i)
	m.table.sources[i], m.table.pages[m.pageBase+i] = words, block
	c.block++
	c.row, c.rows = 0, len(words)/m.table.stride
	return nil
}

func (m *merger) read(c *cursor, extent spill.Extent, to []byte) error {
	err := c.list.file.Read(extent, to)
	if m.consume {
		c.list.file.Release(extent)
	}
	return err
}

// countBelow returns how many rows of a cursor's block are below a bound.
func (m *merger) countBelow(i, bound int) int {
	return firstNot(m.cursors[i].rows, func(row int) bool {
		return m.plan.compare(m.table, refer(i, row), refer(len(m.cursors), bound), 0) < 0
	})
}

// narrow points a cursor at those blocks of a run that can hold rows of the range.
func (m *merger) narrow(i int, r *run) error {
	c := &m.cursors[i]
	first, end := 0, r.rows.blocks
	if m.upper != noBound {
		end = 0
	}
	for c.open(&r.heads, 0, r.heads.blocks); c.block < c.end; {
		if err := m.load(i); err != nil {
			return err
		}
		if m.lower != noBound {
			first += m.countBelow(i, m.lower)
		}
		if m.upper != noBound {
			end += m.countBelow(i, m.upper)
		}
	}
	c.open(&r.rows, max(first-1, 0), end)
	return nil
}

func (c *cursor) open(list *blockList, first, end int) {
	c.list, c.chapterAt, c.block, c.end, c.row, c.rows = list, -1, first, end, 0, 0
}

// refill makes more entries for a cursor that has none ahead.
func (m *merger) refill(i int) error {
	c := &m.cursors[i]
	for c.row >= c.rows {
		if c.block >= c.end {
			c.entries[0] = entry{math.MaxUint64, refer(i, exhausted).ref}
			c.ahead = c.entries[:1]
			return nil
		}
		// Rows that were merged still lie in the block that is about to go.
		if err := m.drain(); err != nil {
			return err
		}
		if err := m.flush(); err != nil {
			return err
		}
		isFirst := c.chapterAt < 0
		if err := m.load(i); err != nil {
			return err
		}
		if isFirst && m.lower != noBound {
			c.row = m.countBelow(i, m.lower)
		}
		if c.block == c.end && m.upper != noBound {
			c.rows = m.countBelow(i, m.upper)
		}
	}
	c.ahead = c.entries[:min(len(c.entries), c.rows-c.row)]
	for j := range c.ahead {
		c.ahead[j] = refer(i, c.row+j)
	}
	c.row += len(c.ahead)
	m.plan.fill(m.table, c.ahead, position{})
	if next := min(len(c.entries), c.rows-c.row); next > 0 { // the processor cannot follow so many streams
		simd.PrefetchRows(m.table.row(refer(i, c.row)).start, 8*m.table.stride, vector.Sequence(next))
	}
	return nil
}

func (m *merger) drain() error {
	merged := m.merged
	m.merged = merged[:0]
	return m.add(merged)
}

// before orders two entries with equal first words.
func (m *merger) before(a, b entry) bool {
	if uint32(a.ref) == exhausted || uint32(b.ref) == exhausted {
		return uint32(a.ref) != exhausted
	}
	return !m.plan.exact && m.plan.compare(m.table, a, b, 0) < 0
}

// build plays the subtree under a node, keeps its losers and returns its winner.
func (m *merger) build(node int) entry {
	if node >= len(m.cursors) {
		return m.cursors[node-len(m.cursors)].ahead[0]
	}
	winner, loser := m.build(2*node), m.build(2*node+1)
	if loser.key < winner.key || loser.key == winner.key && m.before(loser, winner) {
		winner, loser = loser, winner
	}
	m.tree[node] = loser
	return winner
}

// merge hands the rows of all cursors, of which there is at least one, to the stage's sink.
func (m *merger) merge() error {
	m.tree, m.merged = make([]entry, len(m.cursors)), make([]entry, 0, chunkRows)
	for i := range m.cursors {
		if err := m.refill(i); err != nil {
			return err
		}
	}
	return m.finish(m.play(m.build(1)))
}

func (m *merger) play(winner entry) error {
	tree := m.tree
	for uint32(winner.ref) != exhausted {
		if m.merged = append(m.merged, winner); len(m.merged) == chunkRows {
			if err := m.drain(); err != nil {
				return err
			}
		}
		i := winner.source()
		c := &m.cursors[i]
		if len(c.ahead) > 1 {
			c.ahead = c.ahead[1:]
		} else if err := m.refill(i); err != nil {
			return err
		}
		winner = m.replay(c.ahead[0], uint(len(tree)+i)/2)
	}
	return m.drain()
}

// replay takes an entry from a node to the root, and returns the new winner.
// It swaps without branching, as which of two keys is lower cannot be predicted.
func (m *merger) replay(e entry, node uint) entry {
	for tree := m.tree; node > 0; node /= 2 {
		other := &tree[node]
		if other.key == e.key {
			return m.replayTies(e, node)
		}
		_, lower := bits.Sub64(other.key, e.key, 0)
		keys, refs := (other.key^e.key)&-lower, (other.ref^e.ref)&-lower
		*other, e = entry{other.key ^ keys, other.ref ^ refs}, entry{e.key ^ keys, e.ref ^ refs}
	}
	return e
}

func (m *merger) replayTies(e entry, node uint) entry {
	for ; node > 0; node /= 2 {
		if other := &m.tree[node]; other.key < e.key || other.key == e.key && m.before(*other, e) {
			*other, e = e, *other
		}
	}
	return e
}
