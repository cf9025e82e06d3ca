package rowtype

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Type is the [Layout] of T.
type Type[T any] struct{ layout *Layout }

// Of returns the mapping of T, or an error that names the field that has none.
func Of[T any]() (*Type[T], error) {
	layout, err := LayoutOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Type[T]{layout}, nil
}

// Schema is [Layout.Schema].
func (t *Type[T]) Schema() vector.Schema { return t.layout.schema }

// IsStruct is [Layout.IsStruct].
func (t *Type[T]) IsStruct() bool { return t.layout.IsStruct() }

// Leaves returns the columns in order, depth first, and whether they are all leaves.
func (t *Type[T]) Leaves() ([]Leaf, bool) { return appendLeaves(nil, t.layout.columns, 0) }

// HeapBytes is [Layout.HeapBytes].
func (t *Type[T]) HeapBytes(record *T) int { return t.layout.HeapBytes(unsafe.Pointer(record)) }

// Detach gives a record its own copy of all that its columns refer to, so that
// keeping it keeps no chunk of a decoder. What it referred to is not changed.
func (t *Type[T]) Detach(record *T) { t.layout.root.detach(unsafe.Pointer(record)) }

// NewEncoder returns an encoder whose memory is the account's, which may be nil.
func (t *Type[T]) NewEncoder(account *memory.Account) *Encoder[T] {
	return EncoderOf[T](t.layout, account)
}

// NewDecoder returns a decoder. Its memory is on the Go heap.
func (t *Type[T]) NewDecoder() *Decoder[T] { return DecoderOf[T](t.layout) }

// Encoder turns records into columns. It belongs to one goroutine.
type Encoder[T any] struct {
	encode func(unsafe.Pointer, int) (*vector.Batch, error)
}

// EncoderOf takes a converter of T.
//
//go:noinline
func EncoderOf[T any](c Converter, account *memory.Account) *Encoder[T] {
	return &Encoder[T]{c.Encoder(account)}
}

// Encode lends the records as flat columns until the next call.
func (e *Encoder[T]) Encode(records []T) (*vector.Batch, error) {
	return e.encode(unsafe.Pointer(unsafe.SliceData(records)), len(records))
}

// Decoder turns columns into records. It belongs to one goroutine.
type Decoder[T any] struct {
	decode     func(unsafe.Pointer, *vector.Batch) error
	overwrites bool
}

// DecoderOf takes a converter of T.
//
//go:noinline
func DecoderOf[T any](c Converter) *Decoder[T] {
	decode, overwrites := c.Decoder()
	return &Decoder[T]{decode, overwrites}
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
	if err := d.decode(unsafe.Pointer(&added[0]), b); err != nil {
		return dst, err
	}
	return all, nil
}
