package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
)

var errNoColumn = errors.New("a table needs at least one column")

// Select computes a column from each expression, named by [expr.Expr.As]. With
// aggregates such as [expr.Sum] it gives one row, and with [expr.Explode] a row for each element.
func (t *Table) Select(columns ...expr.Expr) *Table {
	if len(columns) == 0 || slices.ContainsFunc(columns, hasAggregate) {
		return t.GroupBy().Select(columns...)
	}
	return t.derived(dataset.Project[dataset.Row](t.rows(), columns...))
}

func hasAggregate(e expr.Expr) bool {
	tree, _ := scalar.Handle(e).Unwrap()
	return tree != nil && tree.Has(scalar.Aggregate)
}

// AddColumns adds columns after those of t. Their names must be new.
func (t *Table) AddColumns(columns ...expr.Expr) *Table {
	return t.derived(dataset.Project[dataset.Row](t.rows(), append(named(t.Schema().Names()), columns...)...))
}

// named refers to columns by their whole names, which may hold dots.
func named(names []string) []expr.Expr {
	columns := make([]expr.Expr, len(names))
	for i, name := range names {
		columns[i] = expr.Col(name).As(name)
	}
	return columns
}

// DropColumns leaves out the named columns.
func (t *Table) DropColumns(names ...string) *Table {
	schema := t.Schema()
	kept := schema.Names()
	for _, name := range names {
		i, err := schema.Find(name)
		if err != nil {
			return t.failed(err)
		}
		kept = slices.DeleteFunc(kept, func(name string) bool { return name == schema[i].Name })
	}
	return t.Select(named(kept)...)
}

// RenameColumns renames some columns in place, each given as expr.Col("old").As("new").
func (t *Table) RenameColumns(renames ...expr.Expr) *Table {
	schema := t.Schema()
	names := schema.Names()
	for _, rename := range renames {
		tree, name := scalar.Handle(rename).Unwrap()
		if tree == nil || tree.Op != scalar.Field || name == "" {
			return t.failed(fmt.Errorf(`%s does not rename a column; write expr.Col("old").As("new")`, rename))
		}
		i, err := schema.Find(tree.Name)
		if err != nil {
			return t.failed(err)
		}
		names[i] = name
	}
	return t.As(names...)
}

// As renames the first columns, in order.
func (t *Table) As(names ...string) *Table {
	columns := named(t.Schema().Names())
	if len(names) > len(columns) {
		return t.failed(fmt.Errorf("there are %d names for %d columns", len(names), len(columns)))
	}
	for i, name := range names {
		columns[i] = columns[i].As(name)
	}
	return t.Select(columns...)
}

// Where keeps the rows for which the condition is true.
func (t *Table) Where(condition expr.Expr) *Table { return t.derived(t.rows().Where(condition)) }

// Grouped is a table with keys, waiting for [Grouped.Select].
type Grouped struct {
	table *Table
	keys  []expr.Expr
}

// GroupBy groups the rows whose keys are equal, NULL included. With no keys all rows are one group.
func (t *Table) GroupBy(keys ...expr.Expr) Grouped { return Grouped{t, slices.Clone(keys)} }

// Select gives a row for each group. Its columns are exactly these expressions of keys and aggregates.
func (g Grouped) Select(columns ...expr.Expr) *Table {
	if len(columns) == 0 {
		return g.table.failed(errNoColumn)
	}
	// An aggregation adds the keys that no output gives, whose names could clash with the columns'.
	outputs := make([]expr.Expr, len(g.keys))
	for i, key := range g.keys {
		outputs[i] = key.As(fmt.Sprint("$key", i))
	}
	keysFirst := g.table.derived(dataset.Aggregate[dataset.Row](g.table.rows().GroupByExpr(g.keys...), append(outputs, columns...)...))
	names := keysFirst.Schema().Names()
	if len(names) <= len(columns) {
		return keysFirst
	}
	return keysFirst.Select(named(names[len(names)-len(columns):])...)
}

// Distinct keeps one of each set of equal rows.
func (t *Table) Distinct() *Table {
	columns := named(t.Schema().Names())
	return t.GroupBy(columns...).Select(columns...)
}

// OrderBy sorts the rows. The order lasts through Where, Offset, First, and
// what selects, adds, drops or renames columns without aggregating.
func (t *Table) OrderBy(orders ...expr.Order) *Table { return t.derived(t.rows().OrderBy(orders...)) }

// Offset skips the first n rows of a sorted table, or else any n.
func (t *Table) Offset(n int) *Table {
	if err := cmp.Or(t.Err(), checkCount(n)); err != nil {
		return t.failed(err)
	}
	return t.with(first(t.relation.Node, math.MaxInt64, int64(n)))
}

// First keeps the first n rows of a sorted table, or else any n.
func (t *Table) First(n int) *Table {
	if err := cmp.Or(t.Err(), checkCount(n)); err != nil {
		return t.failed(err)
	}
	node, limit := t.relation.Node, int64(n)
	if skip, ok := node.Op.(plan.First); ok && skip.N == math.MaxInt64 && skip.Offset > 0 {
		// Next to the sort, the limit makes it a top-N.
		limited := first(node.Inputs[0], limit+min(skip.Offset, math.MaxInt64-limit), 0)
		return t.with(first(limited, math.MaxInt64, skip.Offset))
	}
	return t.with(first(node, limit, 0))
}

func first(input *plan.Node, n, offset int64) *plan.Node {
	return newNode(plan.First{N: n, Offset: offset}, input.Schema, input)
}

// with returns a table with the columns of t and another plan.
func (t *Table) with(node *plan.Node) *Table {
	changed := *t
	changed.relation.Node = node
	return &changed
}

func checkCount(n int) error {
	if n < 0 {
		return fmt.Errorf("the number of rows is %d; it cannot be negative", n)
	}
	return nil
}
