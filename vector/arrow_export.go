package vector

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace/millrace/memory"
)

// Exporter presents the selected rows of batches as Arrow records, which need
// not be released. It belongs to one goroutine.
type Exporter struct {
	lent, copied *arrow.Schema
	columns      []*exportedColumn
}

// NewExporter returns an exporter of batches that have this schema. The account may be nil.
func NewExporter(account *memory.Account, schema Schema) *Exporter {
	return &Exporter{schema.Arrow(true), schema.Arrow(false), newExportedColumns(account, schema)}
}

// Lend returns a record with string views that shares the memory of flat
// columns with no selection. It is valid until the next call, and while b is.
func (e *Exporter) Lend(b *Batch) arrow.RecordBatch {
	columns := make([]arrow.Array, len(e.columns))
	for i, c := range e.columns {
		v := c.builder.Flatten(b.Columns[i], b.Sel)
		columns[i] = array.MakeFromData(c.lend(e.lent.Field(i).Type, v, b.Rows(), v != b.Columns[i]))
	}
	return array.NewRecordBatch(e.lent, columns, int64(b.Rows()))
}

// Copy returns a record with plain strings that owns its memory, on the Go
// heap. It fails if the strings of a column exceed Arrow's limit of 2 GiB.
func (e *Exporter) Copy(b *Batch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(e.columns))
	for i, c := range e.columns {
		v, field := c.builder.Flatten(b.Columns[i], b.Sel), e.copied.Field(i)
		data, err := c.copy(field.Type, v, b.Rows(), v != b.Columns[i])
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(e.copied, columns, int64(b.Rows())), nil
}

type exportedColumn struct {
	account  *memory.Account
	builder  *Builder
	data     []byte // a page
	children []*exportedColumn
}

func newExportedColumns(account *memory.Account, schema Schema) []*exportedColumn {
	columns := make([]*exportedColumn, len(schema))
	for i, f := range schema {
		columns[i] = &exportedColumn{account: account, builder: NewBuilder(account, f.Type), children: newExportedColumns(account, f.Type.Fields)}
	}
	return columns
}

// lend wraps the first n rows of the flat vector v. Arrow's users may follow the
// view of a NULL, so those are zeroed, unless v is clean: a builder gathered it.
func (c *exportedColumn) lend(t arrow.DataType, v *Vector, n int, clean bool) *array.Data {
	kind := v.Type.Kind
	if !clean && v.Valid != nil && (kind.IsView() || kind.IsNested()) {
		v, clean = c.builder.Take(v, Sequence(n)), true
	}
	var children []arrow.ArrayData
	for i, child := range c.children {
		children = append(children, child.lend(t.(arrow.NestedType).Fields()[i].Type, v.Children[i], childRows(v, n), clean))
	}
	values := valueBytes(v, n, func(size int) []byte { return scratch[byte](c.account, &c.data, size) })
	if kind.IsView() {
		return newArrowData(t, n, validBytes(v, n), children, append([][]byte{values}, v.Buffers...)...)
	}
	return newArrowData(t, n, validBytes(v, n), children, values)
}

// copy is lend into memory of the record's own.
func (c *exportedColumn) copy(t arrow.DataType, v *Vector, n int, clean bool) (*array.Data, error) {
	kind := v.Type.Kind
	if !clean && (v.Valid != nil && kind.IsNested() || (kind == List || kind == Map) && Values[int32](v)[0] != 0) {
		v, clean = c.builder.Take(v, Sequence(n)), true
	}
	valid := slices.Clone(validBytes(v, n))
	if kind.IsView() {
		offsets, text, err := joinViews(v, n)
		return newArrowData(t, n, valid, nil, Cast[byte](offsets), text), err
	}
	var children []arrow.ArrayData
	for i, child := range c.children {
		data, err := child.copy(t.(arrow.NestedType).Fields()[i].Type, v.Children[i], childRows(v, n), clean)
		if err != nil {
			return nil, err
		}
		children = append(children, data)
	}
	owned := false
	values := valueBytes(v, n, func(size int) []byte { owned = true; return make([]byte, size) })
	if !owned {
		values = slices.Clone(values)
	}
	return newArrowData(t, n, valid, children, values), nil
}

func childRows(v *Vector, n int) int {
	if v.Type.Kind == Struct {
		return n
	}
	return int(Values[int32](v)[n])
}

func validBytes(v *Vector, n int) []byte {
	if v.Valid == nil {
		return nil
	}
	return Cast[byte](v.Valid)[:(n+7)/8]
}

// valueBytes returns Arrow's buffer of values or offsets: v's own, or one from allocate where the layouts differ.
func valueBytes(v *Vector, n int, allocate func(size int) []byte) []byte {
	switch kind := v.Type.Kind; {
	case kind == Bool:
		bits := allocate((n + 7) / 8)
		packBools(bits, v.Data[:n])
		return bits
	case kind == Decimal && v.Type.Width() == 8:
		wide := Cast[Int128](allocate(16 * n))
		for i, value := range Values[int64](v)[:n] {
			wide[i] = Widen(value)
		}
		return Cast[byte](wide)
	case kind == List || kind == Map:
		return v.Data[:4*(n+1)]
	}
	return v.Data[:n*v.Type.Width()]
}

func packBools(bits, bools []byte) {
	const lowBits, gatherLowBits = 0x0101010101010101, 0x0102040810204080
	whole := Cast[uint64](bools)
	for i, eight := range whole {
		bits[i] = byte(eight & lowBits * gatherLowBits >> 56)
	}
	clear(bits[len(whole):])
	for i, b := range bools[8*len(whole):] {
		bits[len(whole)] |= b & 1 << i
	}
}

// joinViews returns the first n strings of v in Arrow's plain layout.
func joinViews(v *Vector, n int) (offsets []int32, text []byte, err error) {
	type inline = [MaxInline]byte
	views, offsets, size := Values[View](v)[:n], make([]int32, n+1), int64(0)
	for i := range views {
		if v.Valid == nil || v.Valid.Get(i) {
			size += int64(views[i].Len())
		}
		offsets[i+1] = int32(size)
	}
	if size > maxOffset {
		return nil, nil, fmt.Errorf("%d bytes of strings exceed the 2 GiB that an Arrow array holds; export fewer rows at once", size)
	}
	text = make([]byte, size+MaxInline)
	for i := range views {
		if start := offsets[i]; offsets[i+1]-start <= MaxInline {
			// The next string overwrites the excess.
			to := (*inline)(text[start:])
			binary.LittleEndian.PutUint32(to[:], uint32(views[i][0]>>32))
			binary.LittleEndian.PutUint64(to[4:], views[i][1])
		} else {
			copy(text[start:], views[i].Bytes(v.Buffers))
		}
	}
	clear(text[size:])
	return offsets, text[:size], nil
}

func newArrowData(t arrow.DataType, n int, valid []byte, children []arrow.ArrayData, values ...[]byte) *array.Data {
	buffers, nulls := make([]*arrowmemory.Buffer, 1, 1+len(values)), 0
	switch {
	case t.ID() == arrow.NULL:
		return array.NewData(t, n, buffers, nil, n, 0)
	case valid != nil:
		buffers[0], nulls = arrowmemory.NewBufferBytes(valid), n-bitutil.CountSetBits(valid, 0, n)
	}
	if t.ID() != arrow.STRUCT {
		for _, bytes := range values {
			buffers = append(buffers, arrowmemory.NewBufferBytes(bytes))
		}
	}
	return array.NewData(t, n, buffers, children, nulls, 0)
}
