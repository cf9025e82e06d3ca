// Package plan holds the logical plan: what a program computes, as a graph
// that the user APIs build and that is walked back from its sinks.
package plan

import (
	"reflect"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// MaxParallelism is the most subtasks that an operator can have.
const MaxParallelism = 4096

// Node is one operation and its inputs. Ops refer to input columns by position.
type Node struct {
	Op          Op
	Inputs      []*Node
	Schema      vector.Schema
	Name        string // the user's, if any
	Site        string // the user's file and line
	Parallelism int    // 0 leaves it to the optimizer

	// UID is the user's name for the node's state in checkpoints.
	UID string
	// Unchained starts a new chain at the node.
	Unchained bool
}

// Op is what a node or a step does. Ops are immutable values.
type Op interface {
	// Describe returns a title, and the particulars given the schemas of the inputs.
	Describe(inputs []vector.Schema) (title, detail string)
}

// Records is a Go type whose slices an edge can carry in place of columns.
type Records struct {
	Type                   reflect.Type
	ToColumns, FromColumns func() flow.Operator
	// Size returns the bytes of one record of a batch, with what it refers to.
	Size func(batch *vector.Batch, row int) int
}

// InputSchemas returns the schema of each input.
func (n *Node) InputSchemas() []vector.Schema {
	schemas := make([]vector.Schema, len(n.Inputs))
	for i, input := range n.Inputs {
		schemas[i] = input.Schema
	}
	return schemas
}

// Walk returns the nodes that the roots depend on and the roots, each once and after its inputs.
func Walk(roots ...*Node) []*Node {
	return PostOrder(roots, func(n *Node) []*Node { return n.Inputs })
}

// PostOrder returns what can be reached from the roots of an acyclic graph,
// each once and after all that it leads to.
func PostOrder[T comparable](roots []T, next func(T) []T) []T {
	var order []T
	seen := map[T]bool{}
	var visit func([]T)
	visit = func(items []T) {
		for _, item := range items {
			if !seen[item] {
				seen[item] = true
				visit(next(item))
				order = append(order, item)
			}
		}
	}
	visit(roots)
	return order
}
