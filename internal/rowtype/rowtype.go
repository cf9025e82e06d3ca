// Package rowtype converts between slices of Go values and batches of columns.
//
// A Go type is inspected once, into a tree of field offsets. Each conversion
// is then one strided loop per field.
package rowtype

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Type is the mapping of T to columns. It is safe for concurrent use.
type Type[T any] struct {
	root    *codec
	columns []*codec
	schema  vector.Schema
}

// Of returns the mapping of T, or an error that names the field that has none.
func Of[T any]() (*Type[T], error) {
	root, err := codecOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	t := &Type[T]{root: root, columns: []*codec{root}}
	if t.IsStruct() {
		t.columns = root.children
	}
	t.schema = schemaOf(t.columns)
	return t, nil
}

// Schema returns a struct's fields, or one column named "value". It must not be changed.
func (t *Type[T]) Schema() vector.Schema { return t.schema }

// IsStruct reports whether the columns are the fields of T.
func (t *Type[T]) IsStruct() bool { return t.root.form == formStruct }

// HeapBytes estimates the memory that a record refers to, beyond its own size.
func (t *Type[T]) HeapBytes(record *T) int { return t.root.heapBytes(unsafe.Pointer(record)) }

// Detach gives a record its own copy of all that its columns refer to, so that
// keeping it keeps no chunk of a decoder. What it referred to is not changed.
func (t *Type[T]) Detach(record *T) { t.root.detach(unsafe.Pointer(record)) }

// Encoder turns records into columns. It belongs to one goroutine.
type Encoder[T any] struct {
	encoder
	columns []*codec
	builder *vector.BatchBuilder
}

// NewEncoder returns an encoder whose memory is the account's, which may be nil.
func (t *Type[T]) NewEncoder(account *memory.Account) *Encoder[T] {
	return &Encoder[T]{encoder{account: account}, t.columns, vector.NewBatchBuilder(account, t.schema)}
}

// Encode lends the records as flat columns until the next call.
func (e *Encoder[T]) Encode(records []T) (*vector.Batch, error) {
	e.builder.Reset()
	if len(records) > 0 {
		for i, c := range e.columns {
			if err := e.encode(c, e.builder.Columns[i], spanOf(records).field(c.offset)); err != nil {
				return nil, err
			}
		}
	}
	batch := e.builder.Batch()
	batch.Len = len(records)
	return batch, nil
}

// Decoder turns columns into records. It belongs to one goroutine.
type Decoder[T any] struct {
	decoder
	columns    []*codec
	flat       []*vector.Builder
	overwrites bool
}

// NewDecoder returns a decoder. Its memory is on the Go heap.
func (t *Type[T]) NewDecoder() *Decoder[T] {
	return &Decoder[T]{columns: t.columns, flat: vector.NewBatchBuilder(nil, t.schema).Columns, overwrites: t.root.overwrites()}
}

// Decode appends the selected rows of b, whose types are the schema's, to dst.
// Nothing in them points into the batch. On an error it returns dst as it was.
func (d *Decoder[T]) Decode(dst []T, b *vector.Batch) ([]T, error) {
	n := b.Rows()
	if n == 0 {
		return dst, nil
	}
	all := slices.Grow(dst, n)[:len(dst)+n]
	added := all[len(dst):]
	if !d.overwrites {
		clear(added)
	}
	for i, c := range d.columns {
		if err := d.decode(c, d.flat[i].Flatten(b.Columns[i], b.Sel), 0, spanOf(added).field(c.offset)); err != nil {
			return dst, err
		}
	}
	return all, nil
}

// span is n Go values that lie stride bytes apart.
type span struct {
	base   unsafe.Pointer
	stride uintptr
	n      int
}

func spanOf[T any](values []T) span {
	return span{unsafe.Pointer(unsafe.SliceData(values)), unsafe.Sizeof(values[0]), len(values)}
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
