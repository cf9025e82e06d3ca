package dataset

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// relation is a data set without its Go type: a node, and a view that gives
// each field from the node's columns. The view lets a node carry columns that
// the type lacks, such as computed keys, and keeps the two sides of a Pair in
// flat columns until something needs them as structs.
type relation struct {
	program   *plan.Program
	node      *plan.Node
	operation *plan.Node // what Name and SetParallelism apply to
	// view holds only columns, and structs packed from them.
	view     []*scalar.Expr
	names    []string
	isStruct bool // else the one field is the whole record
	err      error
}

// of returns the relation of all the columns of a node.
func (r *relation) of(node *plan.Node, isStruct bool) *relation {
	return &relation{
		program: r.program, node: node, operation: node, isStruct: isStruct,
		view: columnsOf(node.Schema), names: node.Schema.Names(),
	}
}

// through returns r after a node that keeps its columns in place.
func (r *relation) through(node *plan.Node) *relation {
	after := *r
	after.node, after.operation = node, node
	return &after
}

func columnsOf(schema vector.Schema) []*scalar.Expr {
	return plan.ColumnsOf(schema, plan.Span(0, len(schema)))
}

func fieldsOf(exprs []*scalar.Expr, names []string) vector.Schema {
	schema := make(vector.Schema, len(exprs))
	for i, e := range exprs {
		schema[i] = vector.Field{Name: names[i], Type: e.Type, Nullable: e.Nullable}
	}
	return schema
}

func (r *relation) fields() vector.Schema { return fieldsOf(r.view, r.names) }

// rows returns a node whose columns are exactly the fields.
func (r *relation) rows() *plan.Node {
	if plan.IsIdentity(r.view, r.node.Schema) && slices.Equal(r.names, r.node.Schema.Names()) {
		return r.node
	}
	return plan.NewProject(r.node, r.view, r.names)
}

// withColumns returns a node whose columns are base and then those of extra
// that base lacks, and the position there of each of extra.
func (r *relation) withColumns(base, extra []*scalar.Expr, at call) (*plan.Node, []int) {
	all, positions := slices.Clone(base), make([]int, len(extra))
	for i, e := range extra {
		if positions[i] = slices.IndexFunc(all, e.Same); positions[i] < 0 {
			positions[i], all = len(all), append(all, e)
		}
	}
	if plan.IsIdentity(all, r.node.Schema) {
		return r.node, positions
	}
	node := plan.NewProject(r.node, all, nil)
	node.Site = at.site
	return node, positions
}

// extended is withColumns over the node's own columns, so that the view stays valid.
func (r *relation) extended(extra []*scalar.Expr, at call) (*plan.Node, []int) {
	return r.withColumns(columnsOf(r.node.Schema), extra, at)
}

// allNullable returns the schema with every column nullable, for rows that come from where nothing promises otherwise.
func allNullable(schema vector.Schema) vector.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Nullable = true
	}
	return schema
}
