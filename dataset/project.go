package dataset

import (
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
)

// Where keeps the records for which the condition is true.
func (d DataSet[T]) Where(condition expr.Expr) DataSet[T] {
	return DataSet[T](d.relation().Where(condition).Set())
}

// Project computes a U from each record. Each output fills the field of its
// name, given by As, and the other fields of U come from the input's fields of
// the same names. A U that is not a struct takes one output, and a [Row] takes
// the outputs as they are. With [expr.Explode] in an output, Project is a flat map.
func Project[U, T any](d DataSet[T], outputs ...expr.Expr) DataSet[U] {
	return DataSet[U](d.relation().Project(rowtype.For[U](), outputs).Set())
}

// Func makes an expression of a Go function of the record, to use as a key or
// anywhere else. T is the record's type, or a struct with some of its fields.
func Func[T, K any](f func(T) K) expr.Expr { return typed.Func(f) }
