package typed

import (
	"reflect"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Row is the underlying type of dataset.Row.
type Row struct{ value vector.Value }

// Value returns the struct of the row's fields.
func (r Row) Value() vector.Value { return r.value }

// IsRow reports whether T is dataset.Row.
func IsRow[T any]() bool { return reflect.TypeFor[T]().ConvertibleTo(reflect.TypeFor[Row]()) }

func asRow[T any](record *T) *Row { return (*Row)(unsafe.Pointer(record)) }

// rowCodec is for a T of which IsRow is true.
func rowCodec[T any](schema vector.Schema) flow.Codec[T] {
	decode := func(dst []T, batch *vector.Batch) ([]T, error) {
		whole := vector.Vector{Type: vector.StructOf(schema...), Children: batch.Columns}
		for _, row := range batch.Selected() {
			dst = append(dst, *new(T))
			asRow(&dst[len(dst)-1]).value = whole.Value(int(row))
		}
		return dst, nil
	}
	return flow.Codec[T]{
		NewDecoder: func() func([]T, *vector.Batch) ([]T, error) { return decode },
		NewEncoder: func(account *memory.Account) func([]T) (*vector.Batch, error) {
			builder := vector.NewBatchBuilder(account, schema)
			return func(rows []T) (*vector.Batch, error) {
				builder.Reset()
				for i := range rows {
					for c, value := range asRow(&rows[i]).value.Items {
						builder.Columns[c].AppendValue(value)
					}
				}
				return builder.Batch(), nil
			}
		},
		HeapBytes: func(row *T) int { return valueBytes(asRow(row).value) },
	}
}

func valueBytes(value vector.Value) int {
	size := len(value.Text)
	for _, item := range value.Items {
		size += int(unsafe.Sizeof(item)) + valueBytes(item)
	}
	return size
}
