package read

import (
	"fmt"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// castFunc lends a vector in another type.
type castFunc func(*vector.Vector) (*vector.Vector, error)

func bindCast(from vector.Field, to vector.Type) (*scalar.Expr, error) {
	schema := vector.Schema{from}
	cast, err := eval.Bind(&scalar.Expr{Op: scalar.Cast, Name: "cast", Type: to, Args: []*scalar.Expr{scalar.ColumnOf(schema, 0)}}, schema)
	if err != nil {
		return nil, fmt.Errorf("it is %s in the file and %s in the schema: %w", from.Type, to, err)
	}
	return cast, nil
}

// newCast returns nil for a nil cast.
func newCast(account *memory.Account, cast *scalar.Expr) castFunc {
	if cast == nil {
		return nil
	}
	projection, batch := eval.NewProjection(account, []*scalar.Expr{cast}), vector.Batch{Columns: make([]*vector.Vector, 1)}
	return func(v *vector.Vector) (*vector.Vector, error) {
		batch.Columns[0], batch.Len = v, v.Len
		out, err := projection.Eval(&batch)
		if err != nil {
			return nil, err
		}
		return out[0], nil
	}
}
