package vector

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/millrace/millrace/memory"
)

// Importer reads Arrow records as batches. Fixed-width values, string views
// and the bytes of strings are not copied. It belongs to one goroutine.
type Importer struct {
	schema  Schema
	matched *arrow.Schema
	columns []*importedColumn
	out     Batch
}

// NewImporter returns an importer of records that have this schema, in any of
// Arrow's layouts for it. The account may be nil.
func NewImporter(account *memory.Account, schema Schema) *Importer {
	m := &Importer{schema: schema, out: Batch{Columns: make([]*Vector, len(schema))}}
	for _, f := range schema {
		m.columns = append(m.columns, newImportedColumn(account, f.Type, f.Name))
	}
	return m
}

// Import lends the rows of record from one index up to another, until the next
// call or until the record is released. The record must be valid Arrow data.
func (m *Importer) Import(record arrow.RecordBatch, from, to int) (*Batch, error) {
	if from < 0 || from > to || int64(to) > record.NumRows() {
		return nil, fmt.Errorf("rows %d to %d are outside an Arrow record of %d rows", from, to, record.NumRows())
	}
	if err := m.match(record.Schema()); err != nil {
		return nil, err
	}
	for i, c := range m.columns {
		v, err := c.load(record.Column(i).Data(), from, to-from)
		if err == nil {
			err = c.checkNulls(&m.schema[i], v, 0, v.Len)
		}
		if err != nil {
			return nil, err
		}
		m.out.Columns[i] = v
	}
	m.out.Len = to - from
	return &m.out, nil
}

func (m *Importer) match(schema *arrow.Schema) error {
	if schema == m.matched {
		return nil
	}
	actual, err := FromArrowSchema(schema)
	if err != nil {
		return err
	}
	if !StructOf(actual...).storedAlike(StructOf(m.schema...)) {
		return fmt.Errorf("an Arrow record has the columns (%s), but (%s) are expected", actual, m.schema)
	}
	m.matched = schema
	return nil
}

// importedColumn holds what a column needs beyond the record's own memory.
type importedColumn struct {
	account  *memory.Account
	typ      Type
	path     string
	out      Vector
	children []*importedColumn
	vectors  []*Vector
	buffers  [][]byte

	data, valid, offsets []byte // pages
	builder              *Builder

	values     *importedColumn // of a dictionary or of runs
	dictionary importedDictionary
}

func newImportedColumn(account *memory.Account, t Type, path string) *importedColumn {
	c := &importedColumn{account: account, typ: t, path: path, builder: NewBuilder(account, t), vectors: make([]*Vector, len(t.Fields))}
	for _, f := range t.Fields {
		c.children = append(c.children, newImportedColumn(account, f.Type, path+"."+f.Name))
	}
	return c
}

func (c *importedColumn) errorf(format string, args ...any) error {
	return fmt.Errorf("column %q: %w", c.path, fmt.Errorf(format, args...))
}

// require checks the budget for n rows. Nested values and dictionaries may have any number.
func (c *importedColumn) require(n int) error {
	const small, widest = 1 << 12, 16
	if n <= small {
		return nil
	}
	if n > maxOffset {
		return c.errorf("%d values are more than a batch can hold", n)
	}
	if err := c.account.Require(max(n*widest-cap(c.data), 0)); err != nil {
		return c.errorf("%w", err)
	}
	return nil
}

// load returns n rows of data, starting at from.
func (c *importedColumn) load(data arrow.ArrayData, from, n int) (*Vector, error) {
	if n == 0 {
		c.builder.Reset()
		return c.builder.Vector(), nil
	}
	if err := c.require(n); err != nil {
		return nil, err
	}
	t := data.DataType()
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	from += data.Offset()
	c.out = Vector{Type: c.typ, Len: n}
	switch t.ID() {
	case arrow.NULL:
		c.out.Valid = scratch[uint64](c.account, &c.valid, (n+63)/64)
		clear(c.out.Valid)
		clear(output[byte](c))
		return &c.out, nil
	case arrow.RUN_END_ENCODED:
		return c.loadRuns(data, from)
	}
	if validity := data.Buffers()[0]; validity != nil && validity.Len() > 0 && data.NullN() != 0 && bitutil.CountSetBits(validity.Bytes(), from, n) < n {
		bitutil.CopyBitmap(validity.Bytes(), from, n, Cast[byte](c.bitmap()), 0)
	}
	var err error
	switch {
	case t.ID() == arrow.DICTIONARY:
		err = c.loadDictionary(t.(*arrow.DictionaryType), data, from)
	case c.typ.Kind.IsNested():
		err = c.loadNested(t, data, from)
	case c.typ.Kind.IsView():
		err = c.loadText(t, data, from)
	default:
		err = c.loadFixed(t, data, from)
	}
	return &c.out, err
}

// loadFlat is load for a place that takes no dictionary.
func (c *importedColumn) loadFlat(data arrow.ArrayData, from, n int) (*Vector, error) {
	v, err := c.load(data, from, n)
	if err != nil || v.Encoding == Flat {
		return v, err
	}
	return c.take(v, Sequence(n))
}

// take is Builder.Take within the budget: repeating a nested value copies it.
func (c *importedColumn) take(v *Vector, rows []int32) (*Vector, error) {
	if v.Type.Kind.IsNested() {
		if err := c.account.Require(v.size(rows)); err != nil {
			return nil, c.errorf("%w", err)
		}
	}
	return c.builder.Take(v, rows), nil
}

// bitmap returns the output's validity, which it starts with no NULL if there is none yet.
func (c *importedColumn) bitmap() Bitmap {
	if c.out.Valid == nil {
		c.out.Valid = scratch[uint64](c.account, &c.valid, (c.out.Len+63)/64)
		for i := range c.out.Valid {
			c.out.Valid[i] = ^uint64(0)
		}
	}
	return c.out.Valid
}

// checkNulls looks for a NULL in a field that has none. What lies within a NULL does not count.
func (c *importedColumn) checkNulls(f *Field, v *Vector, from, to int) error {
	if f.Nullable && !hasRequiredField(f.Type) || f.Type.Kind == Null {
		return nil
	}
	for from < to {
		end := to
		if v.Valid != nil {
			for end = from; end < to && v.Valid.Get(end); {
				end++
			}
		}
		if end < to && !f.Nullable {
			return c.errorf("a NULL is in a field that is NOT NULL; mark the field Nullable")
		}
		if err := c.checkChildren(v, from, end); err != nil {
			return err
		}
		from = end + 1
	}
	return nil
}

func (c *importedColumn) checkChildren(v *Vector, from, to int) error {
	if v.Encoding == Dictionary && len(c.children) > 0 {
		for _, code := range Values[int32](v)[from:to] {
			if err := c.checkChildren(v.Dict, int(code), int(code)+1); err != nil {
				return err
			}
		}
		return nil
	}
	if c.typ.Kind == List || c.typ.Kind == Map {
		from, to = int(Values[int32](v)[from]), int(Values[int32](v)[to])
	}
	for i, child := range c.children {
		if err := child.checkNulls(&c.typ.Fields[i], v.Children[i], from, to); err != nil {
			return err
		}
	}
	return nil
}

func hasRequiredField(t Type) bool {
	for _, f := range t.Fields {
		if !f.Nullable || hasRequiredField(f.Type) {
			return true
		}
	}
	return false
}

// scratch returns n values of arbitrary content in a page, which it grows if it must.
func scratch[T Element](account *memory.Account, page *[]byte, n int) []T {
	*page = account.Grow((*page)[:0], n*int(unsafe.Sizeof(*new(T))))
	return Cast[T](*page)
}

// output gives the output its own values, for the caller to fill.
func output[T Element](c *importedColumn) []T {
	values := scratch[T](c.account, &c.data, c.out.Len)
	c.out.Data = c.data
	return values
}

func bufferBytes(data arrow.ArrayData, i int) []byte {
	if buffer := data.Buffers()[i]; buffer != nil {
		return buffer.Bytes()
	}
	return nil
}

// bufferValues returns n values of the buffer that follows the validity bits.
func bufferValues[T Element](data arrow.ArrayData, from, n int) []T {
	return Cast[T](bufferBytes(data, 1))[from : from+n]
}
