package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/typed"
)

// Join gives each pair of rows for which the condition is true. As in Flink, no
// column name may be in both tables, in this or any other join.
func (t *Table) Join(right *Table, on expr.Expr) *Table { return t.join(spec.Inner, right, on) }

// LeftJoin is Join, and also each row of t that matches none, padded with NULLs.
func (t *Table) LeftJoin(right *Table, on expr.Expr) *Table { return t.join(spec.LeftOuter, right, on) }

// RightJoin is Join, and also each right row that matches none.
func (t *Table) RightJoin(right *Table, on expr.Expr) *Table {
	return t.join(spec.RightOuter, right, on)
}

// FullJoin is Join, and also each row of either side that matches none.
func (t *Table) FullJoin(right *Table, on expr.Expr) *Table { return t.join(spec.FullOuter, right, on) }

// SemiJoin keeps the rows of t that match some right row, as EXISTS does.
func (t *Table) SemiJoin(right *Table, on expr.Expr) *Table { return t.join(spec.LeftSemi, right, on) }

// AntiJoin keeps the rows of t that match no right row, as NOT EXISTS does.
func (t *Table) AntiJoin(right *Table, on expr.Expr) *Table { return t.join(spec.LeftAnti, right, on) }

// CrossJoin gives every pair of rows.
func (t *Table) CrossJoin(right *Table) *Table { return t.Join(right, expr.Lit(true)) }

// checkPair returns what keeps two tables from being combined.
func checkPair(left, right *Table) error {
	if err := cmp.Or(left.Err(), right.Err()); err != nil || left.env == right.env {
		return err
	}
	return located(errTwoEnvs)
}

// join leaves finding keys in the condition to the optimizer.
func (t *Table) join(kind spec.JoinKind, right *Table, on expr.Expr) *Table {
	if err := checkPair(t, right); err != nil {
		return t.broken(err)
	}
	leftNames := t.Schema().Names()
	for _, c := range right.relation.Columns {
		if slices.Contains(leftNames, c.Name) {
			return t.failed(fmt.Errorf("both tables have a column %q; rename one with RenameColumns", c.Name))
		}
	}
	l, r := t.relation.Node, right.relation.Node
	schema, columns := slices.Concat(l.Schema, r.Schema), slices.Concat(t.relation.Columns, right.relation.Columns)
	for i, c := range columns {
		schema[i].Name = c.Name
	}
	pairs := rowSet(typed.FromNode(nil, &plan.Node{Schema: slices.Clone(schema)}, nil).Set()) // only to bind the condition
	filter, err := planOf(pairs.Where(on))
	if err != nil {
		return t.broken(err)
	}
	if kind == spec.LeftSemi || kind == spec.LeftAnti {
		schema, columns = schema[:len(l.Schema)], columns[:len(l.Schema)]
	}
	for i := range columns {
		if isLeft := i < len(l.Schema); kind == spec.FullOuter || kind == spec.LeftOuter && !isLeft || kind == spec.RightOuter && isLeft {
			schema[i].Nullable, columns[i].Type.Nullable = true, true
		}
	}
	join := spec.Join{Kind: kind, Left: l.Schema, Right: r.Schema, Condition: filter.Op.(plan.Filter).Condition, Output: plan.Span(0, len(schema))}
	return &Table{env: t.env, relation: binder.Relation{Node: newNode(plan.Join{Join: join}, schema, l, r), Columns: columns}}
}
