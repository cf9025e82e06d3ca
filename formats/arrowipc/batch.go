package arrowipc

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/pierrec/lz4/v4"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
)

// The codecs of a body.
const (
	uncompressed = iota - 1
	codecLZ4
	codecZstd
)

// batch is a record batch whose buffers are read when they are needed.
type batch struct {
	rows    int
	columns []*node
	body    body
	codec   int64
	kept    pages // what outlasts a window of rows
	lz4     *lz4.Reader
}

// node is the part of a batch that holds one field.
type node struct {
	*field
	rows     int
	hasNulls bool
	buffers  []buffer
	children []*node
	whole    *array.Data // all rows, once loaded
}

type buffer struct {
	offset, size int64
	data         []byte // all of it, decompressed, once loaded
}

// pages is memory that is freed together.
type pages struct {
	account *memory.Account
	held    [][]byte
}

func (p *pages) alloc(n int) ([]byte, error) {
	page, err := block.Grow(p.account, nil, n)
	p.held = append(p.held, page)
	return page, err
}

func (p *pages) free() {
	for _, page := range p.held {
		p.account.Free(page)
	}
	p.held = p.held[:0]
}

// batchParser deals a batch's flat lists of nodes and buffers out to the fields.
type batchParser struct {
	nodes, buffers, variadic []byte
	message
}

// parseBatch reads the RecordBatch table t of a message.
func parseBatch(account *memory.Account, m message, t table, fields []*field) (*batch, error) {
	rows := t.number(0, 8, 0)
	b := &batch{rows: int(rows), body: m.body, codec: uncompressed, kept: pages{account: account}}
	ok := 0 <= rows && rows <= math.MaxInt32
	if compression := t.child(3); compression.at != 0 {
		b.codec = compression.number(0, 1, codecLZ4)
		ok = ok && (b.codec == codecLZ4 || b.codec == codecZstd) && compression.number(1, 1, 0) == 0
	}
	p := batchParser{t.vector(1, 16), t.vector(2, 16), t.vector(4, 8), m}
	for _, f := range fields {
		column := p.parse(f)
		ok = ok && column != nil && column.rows == b.rows
		b.columns = append(b.columns, column)
	}
	if !ok || t.bad || len(p.nodes)+len(p.buffers) > 0 {
		return nil, block.Corrupt("a record batch does not agree with the schema, or has more than 2,147,483,647 values in an array")
	}
	return b, nil
}

// parse returns nil for metadata that is malformed.
func (p *batchParser) parse(f *field) *node {
	if len(p.nodes) == 0 || uint64(word(p.nodes, 0)) > math.MaxInt32 {
		return nil
	}
	n := &node{field: f, rows: int(word(p.nodes, 0)), hasNulls: word(p.nodes, 1) != 0}
	p.nodes = p.nodes[16:]
	count := int64(2)
	switch f.Type.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
		count = 0
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST, arrow.SPARSE_UNION:
		count = 1
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		count = 3
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		if len(p.variadic) == 0 || uint64(word(p.variadic, 0)) > math.MaxInt32 {
			return nil
		}
		count, p.variadic = count+word(p.variadic, 0), p.variadic[8:]
	}
	if arrow.IsUnion(f.Type.ID()) && p.version == version4 {
		count++ // validity bits
	}
	for ; count > 0; count-- {
		if len(p.buffers) == 0 {
			return nil
		}
		b := buffer{offset: word(p.buffers, 0), size: word(p.buffers, 1)}
		if b.size != 0 && (b.offset < 0 || b.size < 0 || b.size > p.body.size-b.offset) {
			return nil
		}
		n.buffers, p.buffers = append(n.buffers, b), p.buffers[16:]
	}
	for _, f := range f.children {
		child := p.parse(f)
		if child == nil {
			return nil
		}
		n.children = append(n.children, child)
	}
	return n
}

// size returns the bytes of a node's buffers. It decompresses them to know.
func (b *batch) size(n *node) (total int, err error) {
	for i := range n.buffers {
		buffer := &n.buffers[i]
		if b.codec != uncompressed {
			if err := b.load(buffer); err != nil {
				return 0, err
			}
		}
		total += int(buffer.size)
	}
	for _, child := range n.children {
		size, err := b.size(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

// read returns a copy of a part of a buffer, which is so aligned and free to change.
func (b *batch) read(into *pages, buffer *buffer, offset, size int) ([]byte, error) {
	if b.codec != uncompressed {
		if err := b.load(buffer); err != nil {
			return nil, err
		}
	}
	if offset < 0 || size < 0 || int64(size) > buffer.size-int64(offset) {
		return nil, block.Corrupt("a buffer is too short for its values")
	}
	dst, err := into.alloc(size)
	switch {
	case err != nil || size == 0:
	case buffer.data != nil:
		copy(dst, buffer.data[offset:])
	default:
		err = b.body.read(dst, buffer.offset+int64(offset))
	}
	return dst, err
}

func (b body) read(dst []byte, offset int64) error {
	if b.file != nil {
		return readFull(b.file, dst, b.offset+offset)
	}
	copy(dst, b.data[offset:])
	return nil
}

// load brings a whole buffer into memory, and makes its size that of the contents.
func (b *batch) load(buffer *buffer) error {
	if buffer.data != nil || buffer.size == 0 {
		return nil
	}
	stored := &b.kept
	if b.codec != uncompressed {
		stored = &pages{account: b.kept.account}
		defer stored.free()
	}
	data, err := stored.alloc(int(buffer.size))
	if err == nil {
		err = b.body.read(data, buffer.offset)
	}
	if err == nil && b.codec != uncompressed {
		data, err = b.decompress(data)
	}
	buffer.data, buffer.size = data, int64(len(data))
	return err
}

func (b *batch) decompress(src []byte) ([]byte, error) {
	const prefix, leftAsItIs, maxLZ4Ratio, maxZstdRatio = 8, -1, 256, 1 << 15
	if len(src) < prefix {
		return nil, block.Corrupt("a compressed buffer has no length")
	}
	size, src, ratio := int(word(src, 0)), src[prefix:], maxLZ4Ratio
	if size == leftAsItIs {
		dst, err := b.kept.alloc(len(src))
		copy(dst, src)
		return dst, err
	}
	if b.codec == codecZstd {
		ratio = maxZstdRatio
	}
	if size < 0 || size > ratio*len(src) {
		return nil, block.Corrupt("a buffer of %d bytes cannot decompress to %d", len(src), size)
	}
	dst, err := b.kept.alloc(size)
	if err != nil || size == 0 {
		return nil, err
	}
	if b.codec == codecZstd {
		dst, err = block.Unzstd(b.kept.account, dst, src, size)
		b.kept.held[len(b.kept.held)-1] = dst
		if err == nil && len(dst) != size {
			err = block.Corrupt("a buffer decompresses to %d bytes in place of %d", len(dst), size)
		}
		return dst, err
	}
	if b.lz4 == nil {
		b.lz4 = lz4.NewReader(nil)
	}
	b.lz4.Reset(bytes.NewReader(src))
	if _, err := io.ReadFull(b.lz4, dst); err != nil {
		return nil, block.Corrupt("lz4: %v", err)
	}
	// Reading to the end checks the frame's checksum, if it has one.
	if n, err := b.lz4.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return nil, block.Corrupt("an lz4 frame does not end as it should")
	}
	return dst, nil
}
