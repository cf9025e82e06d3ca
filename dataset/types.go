package dataset

import (
	"fmt"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// Row is a record whose fields are known only when the program runs: those of a
// file with an inferred schema, or of a list of expressions. Functions can read
// rows but not make them. A struct is many times faster.
type Row typed.Row

// Schema returns the row's fields.
func (r Row) Schema() vector.Schema { return typed.Row(r).Value().Type.Fields }

// Values returns the value of each field.
func (r Row) Values() []vector.Value { return typed.Row(r).Value().Items }

// String returns the values in parentheses.
func (r Row) String() string { return typed.Row(r).Value().String() }

// Field returns a row's field as a T, which must be a pointer if the field can be NULL.
func Field[T any](r Row, name string) (value T, err error) {
	i, err := r.Schema().Find(name)
	if err != nil {
		return value, err
	}
	if value, err = rowtype.As[T](typed.Row(r).Value().Items[i]); err != nil {
		return value, fmt.Errorf("field %q: %w", name, err)
	}
	return value, nil
}
