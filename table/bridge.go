package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// rowSet is what the fluent API builds on, so that expressions mean what they do in package dataset.
type rowSet = dataset.DataSet[dataset.Row]

var errTwoEnvs = errors.New("the tables belong to different environments; make them from one table.Env")

// located adds the user's call to a mistake.
func located(err error) error {
	function, site := plan.Caller()
	return fmt.Errorf("%s at %s: %w", function, site, err)
}

// failed returns a table with the first mistake of t, or else with this one.
func (t *Table) failed(err error) *Table { return t.broken(cmp.Or(t.Err(), located(err))) }

// broken keeps the environment, so that a sink on the table can report the mistake to it.
func (t *Table) broken(err error) *Table {
	if t == nil {
		return &Table{err: err}
	}
	return &Table{env: t.env, err: err}
}

func newNode(op plan.Op, schema vector.Schema, inputs ...*plan.Node) *plan.Node {
	_, site := plan.Caller()
	return &plan.Node{Op: op, Schema: schema, Inputs: inputs, Site: site}
}

// rowsIn returns t as a data set whose jobs the program runs.
func (t *Table) rowsIn(program *plan.Program) rowSet {
	if err := t.Err(); err != nil {
		return rowSet(typed.FromNode(program, nil, err).Set())
	}
	node, names := t.relation.Node, t.Schema().Names()
	if !slices.Equal(node.Schema.Names(), names) {
		node = plan.NewProject(node, plan.ColumnsOf(node.Schema, plan.Span(0, len(names))), names)
	}
	return rowSet(typed.FromNode(program, node, nil).Set())
}

func (t *Table) rows() rowSet { return t.rowsIn(nil) }

// planOf returns the node of a data set's fields, or its mistake.
func planOf(d rowSet) (*plan.Node, error) { return typed.Set(d).Relation().Plan() }

// derived returns the table of a data set that was built on the rows of t.
func (t *Table) derived(d rowSet) *Table {
	node, err := planOf(d)
	if err != nil {
		return t.broken(err)
	}
	return t.over(node)
}

// over returns the table of a node that was built on t. A column that only
// passes through keeps what its SQL type has beyond its vector's, such as a length.
func (t *Table) over(node *plan.Node) *Table {
	columns := types.Columns(node.Schema)
	for i := range columns {
		if from := origin(node, i, t.relation.Node); from >= 0 {
			columns[i].Type = t.relation.Columns[from].Type.WithNullable(node.Schema[i].Nullable)
		}
	}
	return &Table{env: t.env, relation: binder.Relation{Node: node, Columns: columns}}
}

// origin returns the column of input whose values a column of node has, or -1.
func origin(node *plan.Node, column int, input *plan.Node) int {
	for ; node != input; node = node.Inputs[0] {
		switch op := node.Op.(type) {
		case plan.Filter, plan.Sort, plan.First:
		case plan.Project:
			if op.Exprs[column].Op != scalar.Column {
				return -1
			}
			column = op.Exprs[column].Index
		case plan.Aggregate:
			column = at(op.Keys, column)
		case plan.Explode:
			column = at(op.Keep, column)
		default:
			return -1
		}
		if column < 0 {
			break
		}
	}
	return column
}

func at(columns []int, i int) int {
	if i < len(columns) {
		return columns[i]
	}
	return -1
}
