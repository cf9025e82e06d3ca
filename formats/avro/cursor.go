package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/millrace/millrace/formats/internal/block"
)

var (
	errShortBlock = block.Corrupt("a value runs past the end of its block")
	errDeepValue  = fmt.Errorf("a value of a recursive type exceeds the limit of %d levels", maxSkipDepth)
)

const maxSkipDepth = 10_000

// cursor reads the values in a block. After an error it is at the end, and gives zeros.
type cursor struct {
	data []byte
	at   int
	err  error
}

func (c *cursor) fail(err error) {
	if c.at = len(c.data); c.err == nil {
		c.err = err
	}
}

func (c *cursor) long() int64 {
	if at := c.at; uint(at) < uint(len(c.data)) {
		if b := int64(c.data[at]); b < 0x80 {
			c.at++
			return b>>1 ^ -(b & 1)
		}
	}
	return c.wideLong()
}

// wideLong reads up to eight bytes with no branch on their number.
func (c *cursor) wideLong() int64 {
	const continues = 0x8080808080808080
	rest := c.data[c.at:]
	if len(rest) >= 8 {
		word := binary.LittleEndian.Uint64(rest)
		if stops := ^word & continues; stops != 0 {
			c.at += bits.TrailingZeros64(stops)/8 + 1
			word &= (stops ^ (stops - 1)) &^ continues
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return int64(word>>1) ^ -int64(word&1)
		}
	}
	n, size := binary.Varint(rest)
	if size <= 0 {
		c.fail(errShortBlock)
		return 0
	}
	c.at += size
	return n
}

// take returns the next n bytes, or nil.
func (c *cursor) take(n int64) []byte {
	if uint64(n) > uint64(len(c.data)-c.at) {
		c.fail(errShortBlock)
		return nil
	}
	c.at += int(n)
	return c.data[c.at-int(n) : c.at]
}

// index reads the choice of one of n branches or symbols, or returns -1.
func (c *cursor) index(n int) int {
	i := c.long()
	if uint64(i) >= uint64(n) {
		c.fail(block.Corrupt("a union or enum of %d choices has the index %d", n, i))
		return -1
	}
	return int(i)
}

// run reads the start of a run of an array's elements: their count, which is 0
// at the end, and their size, which is -1 unless the writer gave it.
func (c *cursor) run(element *node) (count int, size int64) {
	n, size := c.long(), int64(-1)
	if n < 0 {
		n, size = -n, c.long()
	}
	if uint64(n) > math.MaxInt32 || !element.empty && n > int64(len(c.data)-c.at) {
		c.fail(errShortBlock)
		return 0, -1
	}
	return int(n), size
}

func (c *cursor) skip(n *node, depth int) {
	switch n.kind {
	case kindBoolean:
		c.take(1)
	case kindInt, kindLong, kindEnum:
		c.long()
	case kindFloat:
		c.take(4)
	case kindDouble:
		c.take(8)
	case kindBytes:
		c.take(c.long())
	case kindFixed:
		c.take(int64(n.size))
	case kindUnion:
		if i := c.index(len(n.children)); i >= 0 && c.err == nil {
			c.skip(n.children[i], depth+1)
		}
	case kindRecord:
		if depth > maxSkipDepth {
			c.fail(errDeepValue)
		}
		for i := 0; i < len(n.children) && !n.empty && c.err == nil; i++ {
			c.skip(n.children[i], depth+1)
		}
	case kindArray:
		element := n.children[0]
		for count, size := c.run(element); count > 0; count, size = c.run(element) {
			if size >= 0 {
				c.take(size)
				continue
			}
			for ; count > 0 && !element.empty && c.err == nil; count-- {
				c.skip(element, depth+1)
			}
		}
	}
}
