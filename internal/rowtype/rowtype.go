// Package rowtype converts between slices of Go values and batches of columns.
//
// A Go type is inspected once, into a tree of field offsets. Each conversion
// is then one strided loop per field.
package rowtype

import (
	"reflect"
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Layout is the mapping of a Go type to columns. It is safe for concurrent use.
type Layout struct {
	root    *codec
	columns []*codec
	schema  vector.Schema
}

// LayoutOf returns the mapping of t, or an error that names the field that has none.
func LayoutOf(t reflect.Type) (*Layout, error) {
	root, err := codecOf(t)
	if err != nil {
		return nil, err
	}
	l := &Layout{root: root, columns: []*codec{root}}
	if l.IsStruct() {
		l.columns = root.children
	}
	l.schema = schemaOf(l.columns)
	return l, nil
}

// Schema returns a struct's fields, or one column named "value". It must not be changed.
func (l *Layout) Schema() vector.Schema { return l.schema }

// IsStruct reports whether the columns are the type's fields.
func (l *Layout) IsStruct() bool { return l.root.form == formStruct }

// HeapBytes estimates the memory that a record refers to, beyond its own size.
func (l *Layout) HeapBytes(record unsafe.Pointer) int { return l.root.heapBytes(record) }

// Converter converts between columns and an array of records, which is given by its address.
// The functions that it returns belong to one goroutine.
type Converter interface {
	// Encoder's function lends records as flat columns until its next call. The account may be nil.
	Encoder(account *memory.Account) func(records unsafe.Pointer, n int) (*vector.Batch, error)
	// Decoder's function sets a record for each selected row, of which there must be one.
	// The records must be zero, unless it overwrites. Nothing in them points into the batch.
	Decoder() (decode func(records unsafe.Pointer, b *vector.Batch) error, overwrites bool)
}

// Encoder implements Converter.
func (l *Layout) Encoder(account *memory.Account) func(unsafe.Pointer, int) (*vector.Batch, error) {
	e, builder := &encoder{account: account}, vector.NewBatchBuilder(account, l.schema)
	return func(records unsafe.Pointer, n int) (*vector.Batch, error) {
		builder.Reset()
		if n > 0 {
			for i, c := range l.columns {
				if err := e.encode(c, builder.Columns[i], span{records, l.root.size, n}.field(c.offset)); err != nil {
					return nil, err
				}
			}
		}
		batch := builder.Batch()
		batch.Len = n
		return batch, nil
	}
}

// Decoder implements Converter. Its memory is on the Go heap.
func (l *Layout) Decoder() (func(unsafe.Pointer, *vector.Batch) error, bool) {
	d, flat := &decoder{}, vector.NewBatchBuilder(nil, l.schema).Columns
	return func(records unsafe.Pointer, b *vector.Batch) error {
		for i, c := range l.columns {
			if err := d.decode(c, flat[i].Flatten(b.Columns[i], b.Sel), 0, span{records, l.root.size, b.Rows()}.field(c.offset)); err != nil {
				return err
			}
		}
		return nil
	}, l.root.overwrites()
}

// span is n Go values that lie stride bytes apart.
type span struct {
	base   unsafe.Pointer
	stride uintptr
	n      int
}

func (s span) at(i int) unsafe.Pointer { return unsafe.Add(s.base, uintptr(i)*s.stride) }

// field returns a field of each value. The span must not be empty.
func (s span) field(offset uintptr) span { return span{unsafe.Add(s.base, offset), s.stride, s.n} }

// slice returns the values from start to end, which must be at least one.
func (s span) slice(start, end int) span { return span{s.at(start), s.stride, end - start} }

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}
