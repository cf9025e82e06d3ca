package typed

import (
	"errors"
	"reflect"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// Type is how the values of a Go type are columns.
type Type[T any] struct {
	flow.Codec[T]
	Schema   vector.Schema
	IsStruct bool
}

// Mapping returns T's mapping to columns, which a Row, or what contains one, does not have.
func Mapping[T any]() (*rowtype.Type[T], error) {
	t, err := rowtype.Of[T]()
	if err != nil && strings.Contains(reflect.TypeFor[T]().String(), "dataset.Row") {
		return nil, errors.New("the fields of a Row are not known here; use a struct type, which Project can make from rows")
	}
	return t, err
}

// TypeOf returns the type of records that a function makes.
func TypeOf[T any]() (*Type[T], error) {
	t, err := Mapping[T]()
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
	return &Type[T]{codec, t.Schema(), t.IsStruct()}, nil
}

// TypeIn returns the type of the records that r holds.
func TypeIn[T any](r *Relation) (*Type[T], error) {
	if IsRow[T]() {
		return &Type[T]{rowCodec[T](r.Fields()), r.Fields(), true}, nil
	}
	return TypeOf[T]()
}

func (t *Type[T]) Records() *plan.Records {
	return &plan.Records{
		Type:        reflect.TypeFor[T](),
		ToColumns:   func() flow.Operator { return closure.NewToColumns(t.Codec) },
		FromColumns: func() flow.Operator { return closure.NewFromColumns(t.Codec) },
		Size:        func(batch *vector.Batch, row int) int { return t.Codec.Size(&vector.Records[T](batch)[row]) },
	}
}

// Whole returns the record as one value: a struct of its fields, or its only field.
func (t *Type[T]) Whole() vector.Field {
	if t.IsStruct {
		return vector.Field{Type: vector.StructOf(t.Schema...)}
	}
	return t.Schema[0]
}

// IsStruct reports whether the columns of T are its fields.
func IsStruct[T any]() bool {
	t, err := Mapping[T]()
	return err != nil || t.IsStruct()
}
