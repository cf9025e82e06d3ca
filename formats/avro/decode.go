package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// column decodes one place in the schema into its builder. Room for a run of
// values is reserved at once, and each value is then stored by its index in the run.
type column struct {
	node           // never a union
	union    *node // around it, or nil
	builder  *vector.Builder
	children []*column
	limit    int64 // of a time, before it is scaled

	first int // the builder's row where the run starts
	bytes []byte
	ints  []int32
	longs []int64
	views []vector.View
}

func newColumn(n *node, builder *vector.Builder) *column {
	c := &column{node: *n, builder: builder}
	if n.kind == kindUnion {
		c.union, c.node = n, *n.children[0]
		for _, branch := range n.children {
			if branch.kind != kindNull {
				c.node = *branch
			}
		}
	}
	c.limit = math.MaxInt64 / max(c.factor, 1)
	for i, child := range c.node.children {
		c.children = append(c.children, newColumn(child, builder.Child(i)))
	}
	return c
}

// reserve starts a run of n values.
func (c *column) reserve(n int) {
	switch c.first = c.builder.Len(); {
	case c.kind == kindRecord:
		for _, field := range c.children {
			field.reserve(n)
		}
	case c.kind == kindArray:
	case c.typ.Width() == 1:
		c.bytes = vector.Extend[byte](c.builder, n)
	case c.typ.Width() == 4:
		c.ints = vector.Extend[int32](c.builder, n)
	case c.typ.Width() == 8:
		c.longs = vector.Extend[int64](c.builder, n)
	default:
		c.views = vector.Extend[vector.View](c.builder, n)
	}
}

func (c *column) setNull(i int) {
	switch {
	case c.bytes != nil:
		c.bytes[i] = 0
	case c.ints != nil:
		c.ints[i] = 0
	case c.longs != nil:
		c.longs[i] = 0
	case c.views != nil:
		c.views[i] = vector.View{}
	case c.kind == kindRecord:
		for _, field := range c.children {
			field.setNull(i)
		}
		fallthrough
	default:
		c.builder.EndRow()
	}
	c.builder.SetNull(c.first + i)
}

type decoder struct {
	cursor
	account *memory.Account
	claimed int // since the budget was last asked
}

// claim checks the budget for n more values, as a few bytes can stand for many NULLs.
func (d *decoder) claim(n, width int) bool {
	const step = 256 << 10
	if d.claimed += n * width; d.claimed > step {
		if err := d.account.Require(d.claimed); err != nil {
			d.fail(err)
		}
		d.claimed = 0
	}
	return d.err == nil
}

// decode reads the i-th value of c's run.
func (d *decoder) decode(c *column, i int) {
	if c.union != nil {
		if branch := d.index(len(c.union.children)); branch < 0 || c.union.children[branch].kind == kindNull {
			c.setNull(i)
			return
		}
	}
	switch c.kind {
	case kindNull:
		c.setNull(i)
	case kindBoolean:
		if b := d.take(1); len(b) == 1 {
			if c.bytes[i] = b[0]; b[0] > 1 {
				d.fail(block.Corrupt("a boolean is %d", b[0]))
			}
		}
	case kindInt:
		n := d.long()
		if n != int64(int32(n)) {
			d.fail(block.Corrupt("an int is %d", n))
		} else if c.factor == 1 {
			c.ints[i] = int32(n)
		} else {
			c.longs[i] = n * c.factor
		}
	case kindLong:
		n := d.long()
		if c.longs[i] = n * c.factor; c.factor > 1 && (n > c.limit || n < -c.limit) {
			d.fail(fmt.Errorf("the value %d is outside the range of %s", n, c.typ))
		}
	case kindFloat:
		if b := d.take(4); len(b) == 4 {
			c.ints[i] = int32(binary.LittleEndian.Uint32(b))
		}
	case kindDouble:
		if b := d.take(8); len(b) == 8 {
			c.longs[i] = int64(binary.LittleEndian.Uint64(b))
		}
	case kindBytes:
		if b := d.take(d.long()); c.typ.Kind == vector.Decimal {
			d.storeDecimal(c, i, b)
		} else {
			c.views[i] = c.builder.Store(b)
		}
	case kindFixed:
		d.storeFixed(c, i, d.take(int64(c.size)))
	case kindEnum:
		if symbol := d.index(len(c.symbols)); symbol >= 0 {
			c.views[i] = c.builder.Store(c.symbols[symbol])
		}
	case kindRecord:
		for _, field := range c.children {
			d.decode(field, i)
		}
		c.builder.EndRow()
	case kindArray:
		d.decodeArray(c)
	}
}

func (d *decoder) decodeArray(c *column) {
	element, schema := c.children[0], c.node.children[0]
	for count, _ := d.run(schema); count > 0 && d.claim(count, schema.width); count, _ = d.run(schema) {
		if element.builder.Len()+count > math.MaxInt32 {
			d.fail(errors.New("the arrays of a batch have more than 2,147,483,647 elements"))
			break
		}
		element.reserve(count)
		for i := 0; i < count && d.err == nil; i++ {
			d.decode(element, i)
		}
	}
	c.builder.EndRow()
}

func (d *decoder) storeFixed(c *column, i int, b []byte) {
	switch {
	case d.err != nil:
	case c.typ.Kind == vector.Decimal:
		d.storeDecimal(c, i, b)
	case c.typ.Kind == vector.String:
		var uuid [36]byte
		text := hex.AppendEncode(uuid[:0], b[:4])
		for _, group := range [...][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
			text = hex.AppendEncode(append(text, '-'), group)
		}
		c.views[i] = c.builder.Store(text)
	default:
		c.views[i] = c.builder.Store(b)
	}
}

// storeDecimal reads a big-endian two's-complement integer of any length.
func (d *decoder) storeDecimal(c *column, i int, b []byte) {
	var n vector.Int128
	if len(b) > 0 {
		n = vector.Widen(int64(int8(b[0]) >> 7))
	}
	fits := true
	for _, digit := range b {
		fits = fits && n.Hi<<8>>8 == n.Hi
		n = vector.Int128{Lo: n.Lo<<8 | uint64(digit), Hi: n.Hi<<8 | int64(n.Lo>>56)}
	}
	switch {
	case !fits || !convert.Fits(n, int(c.typ.Precision)):
		d.fail(fmt.Errorf("a value has more digits than %s", c.typ))
	case c.longs != nil:
		c.longs[i] = int64(n.Lo)
	default:
		c.views[i] = vector.View{n.Lo, uint64(n.Hi)}
	}
}
