package typed

import (
	"errors"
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

// Layout is how the values of a Go type are columns.
type Layout struct {
	Schema   vector.Schema
	IsStruct bool

	of        *rowtype.Go
	converter rowtype.Converter
	lengths   []uintptr // these two are as in flow.Codec
	heapBytes func(record unsafe.Pointer) int
}

// explained gives a better reason why a type that is or contains a Row has no mapping.
func explained(t reflect.Type, err error) error {
	if err != nil && strings.Contains(t.String(), "dataset.Row") {
		return errors.New("the fields of a Row are not known here; use a struct type, which Project can make from rows")
	}
	return err
}

// Mapping returns T's mapping to columns, which a Row, or what contains one, does not have.
func Mapping[T any]() (*rowtype.Type[T], error) {
	t, err := rowtype.Of[T]()
	return t, explained(reflect.TypeFor[T](), err)
}

// LayoutOf returns the layout of records that a function makes.
func LayoutOf(of *rowtype.Go) (*Layout, error) {
	mapping, err := rowtype.LayoutOf(of.Type)
	if err != nil {
		return nil, explained(of.Type, err)
	}
	l := &Layout{Schema: mapping.Schema(), IsStruct: mapping.IsStruct(), of: of, converter: mapping}
	var onlyStrings bool
	if l.lengths, onlyStrings = mapping.Lengths(); !onlyStrings {
		l.heapBytes = mapping.HeapBytes
	}
	return l, nil
}

// LayoutIn returns the layout of the records that r holds.
func LayoutIn(of *rowtype.Go, r *Relation) (*Layout, error) {
	if IsRow(of) {
		return &Layout{Schema: r.Fields(), IsStruct: true, of: of, converter: rowConverter(r.Fields()), heapBytes: rowBytes}, nil
	}
	return LayoutOf(of)
}

// IsStruct reports whether the columns of a type are its fields.
func IsStruct(of *rowtype.Go) bool {
	mapping, err := rowtype.LayoutOf(of.Type)
	return err != nil || mapping.IsStruct()
}

// Records returns the type for an edge of a plan.
//
//go:noinline
func (l *Layout) Records() *plan.Records {
	return &plan.Records{
		Type:        l.of.Type,
		ToColumns:   func() flow.Operator { return closure.NewToColumns(l.of, l.converter) },
		FromColumns: func() flow.Operator { return closure.NewFromColumns(l.of, l.converter) },
		Size:        l.size,
	}
}

// size is flow.Codec's Size for one record of a batch of Go values.
func (l *Layout) size(batch *vector.Batch, row int) int {
	size := int(l.of.Type.Size())
	record := unsafe.Add(l.of.First(batch), row*size)
	if l.heapBytes != nil {
		return size + l.heapBytes(record)
	}
	for _, offset := range l.lengths {
		size += *(*int)(unsafe.Add(record, offset))
	}
	return size
}

// Whole returns the record as one value: a struct of its fields, or its only field.
//
//go:noinline
func (l *Layout) Whole() vector.Field {
	if l.IsStruct {
		return vector.Field{Type: vector.StructOf(l.Schema...)}
	}
	return l.Schema[0]
}

// NewReader returns a *[]T, and a function that sets it to the selected rows of a batch.
func NewReader(l *Layout) (records any, read func(*vector.Batch) error) {
	slice := l.of.NewSlice()
	return slice.Pointer(), slice.Decoder(l.converter)
}

// CodecOf takes a layout of T.
//
//go:noinline
func CodecOf[T any](l *Layout) flow.Codec[T] {
	codec := flow.Codec[T]{
		NewEncoder: func(account *memory.Account) func([]T) (*vector.Batch, error) {
			return rowtype.EncoderOf[T](l.converter, account).Encode
		},
		NewDecoder: func() func([]T, *vector.Batch) ([]T, error) { return rowtype.DecoderOf[T](l.converter).Decode },
		Lengths:    l.lengths,
	}
	if l.heapBytes != nil {
		codec.HeapBytes = func(record *T) int { return l.heapBytes(unsafe.Pointer(record)) }
	}
	return codec
}

// Type is the layout of T, with its codec.
type Type[T any] struct {
	flow.Codec[T]
	Layout
}

// TypeOf is [LayoutOf] for generic code.
func TypeOf[T any]() (*Type[T], error) {
	l, err := LayoutOf(rowtype.For[T]())
	if err != nil {
		return nil, err
	}
	return &Type[T]{CodecOf[T](l), *l}, nil
}
