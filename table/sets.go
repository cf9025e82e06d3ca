package table

import (
	"errors"

	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
)

// Union gives the distinct rows of both tables. As in SQL, set operations match
// columns by position, widen their types, keep the names of t, and take NULLs as equal.
func (t *Table) Union(right *Table) *Table { return t.combine("UNION", right) }

// UnionAll gives the rows of both tables, duplicates included.
func (t *Table) UnionAll(right *Table) *Table { return t.combine("UNION ALL", right) }

// Intersect gives the distinct rows that both tables have.
func (t *Table) Intersect(right *Table) *Table { return t.combine("INTERSECT", right) }

// IntersectAll gives each row as many times as both tables have it.
func (t *Table) IntersectAll(right *Table) *Table { return t.combine("INTERSECT ALL", right) }

// Except gives the distinct rows of t that right lacks. Flink's Table API calls it minus.
func (t *Table) Except(right *Table) *Table { return t.combine("EXCEPT", right) }

// ExceptAll gives each row as many times more as t has it than right.
func (t *Table) ExceptAll(right *Table) *Table { return t.combine("EXCEPT ALL", right) }

// combine has the binder plan a set operation, so that it means what it does in SQL.
func (t *Table) combine(operator string, right *Table) *Table {
	if err := checkPair(t, right); err != nil {
		return t.broken(err)
	}
	source := "SELECT * FROM l " + operator + " SELECT * FROM r"
	statements, err := syntax.Parse(source)
	if err != nil {
		return t.failed(err)
	}
	catalog := operands{t.env.session.Catalog(source), map[string]binder.Relation{"l": t.relation, "r": right.relation}}
	ctx := functions.Context{Zone: t.env.session.Config().Zone}
	relation, err := binder.New(catalog, ctx, source, nil).Query(statements[0].Command.(*syntax.Query))
	if placed, ok := errors.AsType[*syntax.Error](err); ok {
		err = errors.New(placed.Message) // its place is in a text that the user never saw
	}
	if err != nil {
		return t.failed(err)
	}
	return &Table{env: t.env, relation: relation}
}

// operands is a catalog with only the given tables.
type operands struct {
	binder.Catalog
	tables map[string]binder.Relation
}

func (o operands) Table(name *syntax.TableName) (binder.Relation, bool, error) {
	relation, found := o.tables[name.Path[0].Name]
	return relation, found, nil
}
