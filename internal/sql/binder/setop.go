package binder

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
)

func (b *Binder) setOperation(op *syntax.SetOp, outer *scope) table {
	tables := mapSlice(setOperands(op), func(body syntax.QueryBody) table { return b.body(body, outer) })
	b.at(op)
	tables = b.align(op, op.Op, tables)
	if op.Op == "UNION" {
		if op.All {
			return b.unionAll(tables)
		}
		return b.distinct(b.unionAll(tables))
	}

	// With ALL, numbering the copies of each row makes them distinct.
	kind, left, right := spec.LeftSemi, tables[0], tables[1]
	if op.Op == "EXCEPT" {
		kind = spec.LeftAnti
	}
	conditions := b.allSame(left.ids(), right.ids())
	if op.All {
		var l, r int
		left.rel, l = b.numberRows(left.rel, left.ids(), nil)
		right.rel, r = b.numberRows(right.rel, right.ids(), nil)
		conditions = append(conditions, same(b.ref(l), b.ref(r)))
	}
	if left.rel = b.join(kind, left.rel, right.rel, conditions...); op.All {
		return left
	}
	return b.distinct(left)
}

// setOperands returns the two queries of an operation, or all those of a chain of unions.
func setOperands(op *syntax.SetOp) []syntax.QueryBody {
	if left, ok := op.Left.(*syntax.SetOp); ok && op.Op == "UNION" && left.Op == op.Op && (left.All || !op.All) {
		return append(setOperands(left), op.Right)
	}
	return []syntax.QueryBody{op.Left, op.Right}
}

// align converts the columns of tables to common types, with the names of the first's.
func (b *Binder) align(at syntax.Node, what string, tables []table) []table {
	first := tables[0].fields
	rows := mapSlice(tables, func(t table) []functions.Value { return mapSlice(t.fields, b.valueOf) })
	b.unifyRows(at, what, rows)
	aligned := make([]table, len(tables))
	for i, row := range rows {
		outputs := make([]output, len(row))
		for c, v := range row {
			outputs[c] = output{first[c].name, v}
		}
		aligned[i] = b.selectFrom(tables[i].rel, outputs)
	}
	return aligned
}

// unifyRows converts the values of each column in place to their common type.
func (b *Binder) unifyRows(at syntax.Node, what string, rows [][]functions.Value) {
	width := len(rows[0])
	if i := slices.IndexFunc(rows, func(row []functions.Value) bool { return len(row) != width }); i >= 0 {
		b.failf(at, "the parts of %s must have the same number of columns, but have %d and %d", what, width, len(rows[i]))
	}
	for c := range width {
		column := mapSlice(rows, func(row []functions.Value) functions.Value { return row[c] })
		b.unify(at, fmt.Sprintf("column %d of %s", c+1, what), column)
		for i, v := range column {
			rows[i][c] = v
		}
	}
}

// unionAll takes tables whose columns have equal types.
func (b *Binder) unionAll(tables []table) table {
	if len(tables) == 1 {
		return tables[0]
	}
	columns := b.copies(tables[0].ids())
	for _, t := range tables {
		for c, f := range t.fields {
			if b.ref(f.id).Nullable {
				b.nullable(columns[c])
			}
		}
	}
	return tables[0].withColumns(b.union(mapSlice(tables, func(t table) *rel { return t.rel }), mapSlice(tables, table.ids), columns))
}
