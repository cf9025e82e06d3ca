package typed

import (
	"reflect"
	"unsafe"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Row is the underlying type of dataset.Row.
type Row struct{ value vector.Value }

// Value returns the struct of the row's fields.
func (r Row) Value() vector.Value { return r.value }

// IsRow reports whether a type is dataset.Row.
func IsRow(of *rowtype.Go) bool { return of.Type.ConvertibleTo(reflect.TypeFor[Row]()) }

// rowConverter is the rowtype.Converter of rows with these fields.
type rowConverter vector.Schema

func (c rowConverter) Decoder() (func(unsafe.Pointer, *vector.Batch) error, bool) {
	return func(records unsafe.Pointer, batch *vector.Batch) error {
		whole := vector.Vector{Type: vector.StructOf(c...), Children: batch.Columns}
		rows := unsafe.Slice((*Row)(records), batch.Rows())
		for i, row := range batch.Selected() {
			rows[i].value = whole.Value(int(row))
		}
		return nil
	}, true
}

func (c rowConverter) Encoder(account *memory.Account) func(unsafe.Pointer, int) (*vector.Batch, error) {
	builder := vector.NewBatchBuilder(account, vector.Schema(c))
	return func(records unsafe.Pointer, n int) (*vector.Batch, error) {
		builder.Reset()
		for _, row := range unsafe.Slice((*Row)(records), n) {
			for i, value := range row.value.Items {
				builder.Columns[i].AppendValue(value)
			}
		}
		return builder.Batch(), nil
	}
}

func rowBytes(row unsafe.Pointer) int { return valueBytes((*Row)(row).value) }

func valueBytes(value vector.Value) int {
	size := len(value.Text)
	for _, item := range value.Items {
		size += int(unsafe.Sizeof(item)) + valueBytes(item)
	}
	return size
}
