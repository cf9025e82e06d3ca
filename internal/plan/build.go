package plan

import (
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// NewProject returns a projection of input, with columns named by names or else after their expressions.
func NewProject(input *Node, exprs []*scalar.Expr, names []string) *Node {
	schema := make(vector.Schema, len(exprs))
	for i, e := range exprs {
		schema[i] = vector.Field{Type: e.Type, Nullable: e.Nullable}
		if i < len(names) {
			schema[i].Name = names[i]
		} else {
			schema[i].Name = e.String()
		}
	}
	return &Node{Op: Project{exprs}, Inputs: []*Node{input}, Schema: schema, Site: input.Site}
}

// NewFilter returns a filter of input by all the conditions, or input itself if there is none.
func NewFilter(input *Node, conditions ...*scalar.Expr) *Node {
	if len(conditions) == 0 {
		return input
	}
	return &Node{Op: Filter{scalar.Conjoin(conditions)}, Inputs: []*Node{input}, Schema: input.Schema, Site: input.Site}
}

// ColumnsOf returns references to the listed columns.
func ColumnsOf(schema vector.Schema, columns []int) []*scalar.Expr {
	exprs := make([]*scalar.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = scalar.ColumnOf(schema, c)
	}
	return exprs
}

// IsIdentity reports whether exprs are exactly the columns of schema, in order.
func IsIdentity(exprs []*scalar.Expr, schema vector.Schema) bool {
	for i, e := range exprs {
		if e.Op != scalar.Column || e.Index != i {
			return false
		}
	}
	return len(exprs) == len(schema)
}

// Span returns the n indexes that start at first.
func Span(first, n int) []int {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = first + i
	}
	return indexes
}

// KeyColumns returns the column of each key.
func KeyColumns(keys []spec.SortKey) []int {
	columns := make([]int, len(keys))
	for i, key := range keys {
		columns[i] = key.Column
	}
	return columns
}
