package vector

import (
	"github.com/millrace/millrace/memory"
)

const (
	minChunkSize = 1 << 10
	maxChunkSize = 1 << 20
)

// Builder assembles a flat vector in working memory, which it reuses after
// Reset. The memory is its account's, and goes when that closes.
type Builder struct {
	account  *memory.Account
	width    int
	len      int
	data     []byte // values or offsets
	valid    []byte // all ones but for NULL rows; may be shorter than len
	hasNulls bool
	chunks   [][]byte // bytes of long strings, each as long as it is filled
	spare    []byte   // a chunk kept by Reset
	bytes    int      // in chunks
	children []*Builder
	indexes  []byte // scratch of int32
	out      Vector
}

// NewBuilder returns an empty builder. The account may be nil.
func NewBuilder(account *memory.Account, t Type) *Builder {
	b := &Builder{account: account, width: t.Width(), out: Vector{Type: t}}
	for _, f := range t.Fields {
		child := NewBuilder(account, f.Type)
		b.children = append(b.children, child)
		b.out.Children = append(b.out.Children, &child.out)
	}
	return b
}

// Type returns the type of the vector.
func (b *Builder) Type() Type { return b.out.Type }

// Len returns the number of rows.
func (b *Builder) Len() int { return b.len }

// Size returns the bytes that the rows take.
func (b *Builder) Size() int {
	size := len(b.data) + b.bytes
	for _, child := range b.children {
		size += child.Size()
	}
	return size
}

// Child returns the builder of a struct's field, or of a list's or map's elements (0).
func (b *Builder) Child(i int) *Builder { return b.children[i] }

// Reset empties the builder, which ends the loan of its vector.
func (b *Builder) Reset() {
	b.len, b.hasNulls = 0, false
	b.data, b.valid = b.data[:0], b.valid[:0]
	if len(b.chunks) > 0 {
		// One chunk that holds as much as these did will serve the next batch.
		keep := len(b.chunks) == 1 && cap(b.chunks[0]) <= 2*maxChunkSize
		if keep {
			b.spare = b.chunks[0][:0]
		} else {
			for _, chunk := range b.chunks {
				b.account.Free(chunk)
			}
			if b.bytes <= 2*maxChunkSize {
				b.spare = b.account.Alloc(b.bytes)[:0]
			}
		}
		b.chunks, b.bytes = b.chunks[:0], 0
	}
	for _, child := range b.children {
		child.Reset()
	}
}

// Vector lends the rows until the builder next changes.
func (b *Builder) Vector() *Vector {
	out := &b.out
	out.Encoding, out.Len, out.Buffers, out.Valid = Flat, b.len, b.chunks, nil
	if b.hasNulls {
		out.Valid = b.bitmap(b.len)
	}
	if kind := out.Type.Kind; kind == List || kind == Map {
		b.startOffsets()
	}
	out.Data = b.data
	for _, child := range b.children {
		child.Vector()
	}
	return out
}

// extend adds n bytes to data and returns them.
func (b *Builder) extend(n int) []byte {
	start := len(b.data)
	if start+n > cap(b.data) {
		b.data = b.account.Grow(b.data, max(start+n, start+start/2))
	}
	b.data = b.data[:start+n]
	return b.data[start:]
}

// bitmap returns the validity bits, covering at least n rows.
func (b *Builder) bitmap(n int) Bitmap {
	if have, need := len(b.valid), (n+63)/64*8; have < need {
		b.valid = b.account.Grow(b.valid, need)
		for i := have; i < need; i++ {
			b.valid[i] = 0xFF
		}
	}
	return Cast[uint64](b.valid)
}

// Extend adds n rows to a builder of a type that is not nested, and returns
// their values for the caller to fill. T must be as wide as the type.
func Extend[T Element](b *Builder, n int) []T {
	b.len += n
	return Cast[T](b.extend(n * b.width))
}

// Append adds one value. T must be as wide as the builder's type.
func Append[T Element](b *Builder, value T) { Extend[T](b, 1)[0] = value }

// SetNull makes a row that was added NULL.
func (b *Builder) SetNull(row int) {
	b.hasNulls = true
	b.bitmap(b.len).Clear(row)
}

// AppendNull adds a NULL.
func (b *Builder) AppendNull() {
	if b.out.Type.Kind == Struct {
		for _, child := range b.children {
			child.AppendNull()
		}
	}
	if b.width == 0 {
		b.EndRow()
	} else {
		clear(b.extend(b.width))
		b.len++
	}
	b.SetNull(b.len - 1)
}

// EndRow adds a nested row, made of what the children gained since the last:
// any number of elements for a list or map, and one value per field for a struct.
func (b *Builder) EndRow() {
	if b.out.Type.Kind != Struct {
		b.appendOffset(b.children[0].len)
	}
	b.len++
}

func (b *Builder) startOffsets() {
	if len(b.data) == 0 {
		clear(b.extend(4))
	}
}

func (b *Builder) appendOffset(offset int) {
	b.startOffsets()
	Cast[int32](b.extend(4))[0] = int32(offset)
}

// AppendBytes adds a copy of value to a String or Bytes builder.
func (b *Builder) AppendBytes(value []byte) { Append(b, b.Store(value)) }

// AppendString is AppendBytes for a string.
func (b *Builder) AppendString(value string) { b.AppendBytes(bytesOf(value)) }

// Store copies value, if it is long, and returns its view for a row from [Extend].
func (b *Builder) Store(value []byte) View {
	if len(value) <= MaxInline {
		return MakeView(value, 0, 0)
	}
	last := len(b.chunks) - 1
	if last < 0 || cap(b.chunks[last])-len(b.chunks[last]) < len(value) {
		b.addChunk(len(value))
		last++
	}
	offset := len(b.chunks[last])
	b.chunks[last] = append(b.chunks[last], value...)
	b.bytes += len(value)
	return MakeView(value, last, offset)
}

func (b *Builder) addChunk(n int) {
	chunk := b.spare
	if cap(chunk) < n {
		b.account.Free(chunk)
		chunk = b.account.Alloc(max(n, min(max(b.bytes, minChunkSize), maxChunkSize)))[:0]
	}
	b.chunks, b.spare = append(b.chunks, chunk), nil
}

// Truncate drops the rows from n on, and whatever the children hold beyond the rows that stay.
func (b *Builder) Truncate(n int) {
	if b.hasNulls {
		valid := b.bitmap(b.len)
		for row := n; row < b.len; row++ {
			valid.Set(row)
		}
	}
	b.len = n
	switch b.out.Type.Kind {
	case List, Map:
		elements := 0
		if len(b.data) > 0 {
			b.data = b.data[:4*(n+1)]
			elements = int(Cast[int32](b.data)[n])
		}
		b.children[0].Truncate(elements)
	case Struct:
		for _, child := range b.children {
			child.Truncate(n)
		}
	default:
		b.data = b.data[:n*b.width]
	}
}

// BatchBuilder assembles a batch, with a [Builder] per column.
type BatchBuilder struct {
	Columns []*Builder
	len     int // of a batch with no columns
	out     Batch
}

// NewBatchBuilder returns an empty builder. The account may be nil.
func NewBatchBuilder(account *memory.Account, schema Schema) *BatchBuilder {
	b := &BatchBuilder{Columns: make([]*Builder, len(schema)), out: Batch{Columns: make([]*Vector, len(schema))}}
	for i, f := range schema {
		b.Columns[i] = NewBuilder(account, f.Type)
	}
	return b
}

// Len returns the number of rows.
func (b *BatchBuilder) Len() int {
	if len(b.Columns) > 0 {
		return b.Columns[0].len
	}
	return b.len
}

// Size returns the bytes that the rows take.
func (b *BatchBuilder) Size() int {
	size := 0
	for _, column := range b.Columns {
		size += column.Size()
	}
	return size
}

// AppendRows copies the listed physical rows of from, as [Builder.AppendRows] does.
func (b *BatchBuilder) AppendRows(from *Batch, rows []int32) {
	for i, column := range b.Columns {
		column.AppendRows(from.Columns[i], rows)
	}
	b.len += len(rows)
}

// Reset empties the builder, which ends the loan of its batch.
func (b *BatchBuilder) Reset() {
	for _, column := range b.Columns {
		column.Reset()
	}
	b.len = 0
}

// Batch lends the rows until the builder next changes.
func (b *BatchBuilder) Batch() *Batch {
	for i, column := range b.Columns {
		b.out.Columns[i] = column.Vector()
	}
	b.out.Len = b.Len()
	return &b.out
}
