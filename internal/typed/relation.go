// Package typed holds what the typed APIs share: a plan's node seen as the fields of a Go
// type, the binding of users' expressions to those, and errors that carry a user's file and line.
//
// Go compiles every method of DataSet[T] and DataStream[T], and all the generic code that those reach,
// again for each T in each package that names it. So the methods are one-line wrappers of code that
// takes T as a *rowtype.Go, and that is marked go:noinline, since inlining would copy it and its closures back in.
package typed

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Relation is a data set or a stream without its Go type: a node, and a view that gives
// each field from the node's columns. The view lets a node carry columns that
// the type lacks, such as computed keys, and keeps the two sides of a Pair in
// flat columns until something needs them as structs.
type Relation struct {
	Program   *plan.Program
	Node      *plan.Node
	Operation *plan.Node // what Name and SetParallelism apply to
	// View holds only columns, and structs packed from them.
	View     []*scalar.Expr
	Names    []string
	IsStruct bool // else the one field is the whole record
	// Timed is set if the rows are a stream's, and have event times and watermarks.
	Timed bool
	// Sides is set if Operation has side outputs.
	Sides *Sides
	Err   error
}

// Of returns the relation of all the columns of a node.
func (r *Relation) Of(node *plan.Node, isStruct bool) *Relation {
	return &Relation{
		Program: r.Program, Node: node, Operation: node, IsStruct: isStruct, Timed: r.Timed,
		View: ColumnsOf(node.Schema), Names: node.Schema.Names(),
	}
}

// Through returns r after a node that keeps its columns in place.
func (r *Relation) Through(node *plan.Node) *Relation {
	after := *r
	after.Node, after.Operation, after.Sides = node, node, nil
	return &after
}

// Leading returns r after a node whose first columns are its fields.
func (r *Relation) Leading(node *plan.Node) *Relation {
	after := r.Of(node, r.IsStruct)
	after.View, after.Names = after.View[:len(r.View)], r.Names
	return after
}

// ColumnsOf returns a reference to each column.
func ColumnsOf(schema vector.Schema) []*scalar.Expr {
	return plan.ColumnsOf(schema, plan.Span(0, len(schema)))
}

// FieldsOf returns the schema of named expressions.
func FieldsOf(exprs []*scalar.Expr, names []string) vector.Schema {
	schema := make(vector.Schema, len(exprs))
	for i, e := range exprs {
		schema[i] = vector.Field{Name: names[i], Type: e.Type, Nullable: e.Nullable}
	}
	return schema
}

// Fields returns the schema of the records.
//
//go:noinline
func (r *Relation) Fields() vector.Schema { return FieldsOf(r.View, r.Names) }

// Rows returns a node whose columns are exactly the fields.
func (r *Relation) Rows() *plan.Node {
	if plan.IsIdentity(r.View, r.Node.Schema) && slices.Equal(r.Names, r.Node.Schema.Names()) {
		return r.Node
	}
	return plan.NewProject(r.Node, r.View, r.Names)
}

// WithColumns returns a node whose columns are base and then those of extra
// that base lacks, and the position there of each of extra.
func (r *Relation) WithColumns(base, extra []*scalar.Expr, at Call) (*plan.Node, []int) {
	all, positions := slices.Clone(base), make([]int, len(extra))
	for i, e := range extra {
		if positions[i] = slices.IndexFunc(all, e.Same); positions[i] < 0 {
			positions[i], all = len(all), append(all, e)
		}
	}
	if plan.IsIdentity(all, r.Node.Schema) {
		return r.Node, positions
	}
	node := plan.NewProject(r.Node, all, nil)
	node.Site = at.Site
	return node, positions
}

// Extended is withColumns over the node's own columns, so that the view stays valid.
func (r *Relation) Extended(extra []*scalar.Expr, at Call) (*plan.Node, []int) {
	return r.WithColumns(ColumnsOf(r.Node.Schema), extra, at)
}

// AllNullable returns the schema with every column nullable, for rows that come from where nothing promises otherwise.
func AllNullable(schema vector.Schema) vector.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Nullable = true
	}
	return schema
}

// SameFields checks what the compiler cannot check for a Row.
func SameFields(a, b vector.Schema) error {
	if !vector.StructOf(a...).Equal(vector.StructOf(b...)) {
		return fmt.Errorf("the fields (%s) differ from (%s); make them alike with Project", a, b)
	}
	return nil
}

// EitherNullable returns a, with each field nullable that is in either schema.
func EitherNullable(a, b vector.Schema) vector.Schema {
	a = slices.Clone(a)
	for i := range a {
		a[i].Nullable = a[i].Nullable || b[i].Nullable
		a[i].Type.Fields = EitherNullable(a[i].Type.Fields, b[i].Type.Fields)
	}
	return a
}
