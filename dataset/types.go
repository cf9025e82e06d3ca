package dataset

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// Row is a record whose fields are known only when the program runs: those of a
// file with an inferred schema, or of a list of expressions. Functions can read
// rows but not make them. A struct is many times faster.
type Row struct{ value vector.Value }

// Schema returns the row's fields.
func (r Row) Schema() vector.Schema { return r.value.Type.Fields }

// Values returns the value of each field.
func (r Row) Values() []vector.Value { return r.value.Items }

// String returns the values in parentheses.
func (r Row) String() string { return r.value.String() }

// Field returns a row's field as a T, which must be a pointer if the field can be NULL.
func Field[T any](r Row, name string) (value T, err error) {
	i, err := r.Schema().Find(name)
	if err != nil {
		return value, err
	}
	if value, err = rowtype.As[T](r.value.Items[i]); err != nil {
		return value, fmt.Errorf("field %q: %w", name, err)
	}
	return value, nil
}

// recordType is how the values of a Go type are columns.
type recordType[T any] struct {
	flow.Codec[T]
	schema   vector.Schema
	isStruct bool
}

func isRow[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[Row]() }

// mapping returns T's mapping to columns, which a Row, or what contains one, does not have.
func mapping[T any]() (*rowtype.Type[T], error) {
	t, err := rowtype.Of[T]()
	if name := reflect.TypeFor[Row]().String(); err != nil && strings.Contains(reflect.TypeFor[T]().String(), name) {
		return nil, errors.New("the fields of a Row are not known here; use a struct type, which Project can make from rows")
	}
	return t, err
}

// typeOf returns the type of records that a function makes.
func typeOf[T any]() (*recordType[T], error) {
	t, err := mapping[T]()
	if err != nil {
		return nil, err
	}
	codec := flow.Codec[T]{
		NewEncoder: func(account *memory.Account) func([]T) (*vector.Batch, error) { return t.NewEncoder(account).Encode },
		NewDecoder: func() func([]T, *vector.Batch) ([]T, error) { return t.NewDecoder().Decode },
	}
	var onlyStrings bool
	if codec.Lengths, onlyStrings = t.Lengths(); !onlyStrings {
		codec.HeapBytes = t.HeapBytes
	}
	return &recordType[T]{codec, t.Schema(), t.IsStruct()}, nil
}

// typeIn returns the type of the records that r holds.
func typeIn[T any](r *relation) (*recordType[T], error) {
	if isRow[T]() {
		return any(&recordType[Row]{rowCodec(r.fields()), r.fields(), true}).(*recordType[T]), nil
	}
	return typeOf[T]()
}

func (t *recordType[T]) records() *plan.Records {
	return &plan.Records{
		Type:        reflect.TypeFor[T](),
		ToColumns:   func() flow.Operator { return closure.NewToColumns(t.Codec) },
		FromColumns: func() flow.Operator { return closure.NewFromColumns(t.Codec) },
	}
}

// whole returns the record as one value: a struct of its fields, or its only field.
func (t *recordType[T]) whole() vector.Field {
	if t.isStruct {
		return vector.Field{Type: vector.StructOf(t.schema...)}
	}
	return t.schema[0]
}

func rowCodec(schema vector.Schema) flow.Codec[Row] {
	decode := func(dst []Row, batch *vector.Batch) ([]Row, error) {
		whole := vector.Vector{Type: vector.StructOf(schema...), Children: batch.Columns}
		for _, row := range batch.Selected() {
			dst = append(dst, Row{whole.Value(int(row))})
		}
		return dst, nil
	}
	return flow.Codec[Row]{
		NewDecoder: func() func([]Row, *vector.Batch) ([]Row, error) { return decode },
		NewEncoder: func(account *memory.Account) func([]Row) (*vector.Batch, error) {
			builder := vector.NewBatchBuilder(account, schema)
			return func(rows []Row) (*vector.Batch, error) {
				builder.Reset()
				for _, row := range rows {
					for c, value := range row.value.Items {
						builder.Columns[c].AppendValue(value)
					}
				}
				return builder.Batch(), nil
			}
		},
		HeapBytes: func(row *Row) int { return valueBytes(row.value) },
	}
}

func valueBytes(value vector.Value) int {
	size := len(value.Text)
	for _, item := range value.Items {
		size += int(unsafe.Sizeof(item)) + valueBytes(item)
	}
	return size
}
