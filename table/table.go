package table

import (
	"errors"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Table is a query that has not run. It is immutable, and each reading of it runs a job.
type Table struct {
	env      *Env
	relation binder.Relation
	err      error
}

// Column describes a column of a table or a result.
type Column struct {
	Name string
	// Type is Flink's spelling, such as DECIMAL(10, 2) or ARRAY<STRING>, with no NOT NULL at its end.
	Type     string
	Nullable bool
}

var errZeroTable = errors.New("a table.Table must come from a table.Env")

// Err returns the first mistake in building the table, if there is one.
func (t *Table) Err() error {
	if t == nil || t.err == nil && t.env == nil {
		return errZeroTable
	}
	return t.err
}

// Columns returns the table's columns, or nil if it has a mistake.
func (t *Table) Columns() (columns []Column) {
	if t.Err() != nil {
		return nil
	}
	for _, c := range t.relation.Columns {
		columns = append(columns, Column{c.Name, c.Type.Name(), c.Type.Nullable})
	}
	return columns
}

// Schema returns the columns as batches hold them, or nil if the table has a mistake.
func (t *Table) Schema() vector.Schema {
	if t.Err() != nil {
		return nil
	}
	return types.Schema(t.relation.Columns)
}

// Explain returns the plans of the job that reads the table.
func (t *Table) Explain(format engine.PlanFormat) (string, error) {
	if err := t.Err(); err != nil {
		return "", err
	}
	return t.env.explain(t.env.session.Config(), format, session.Unread(t.relation))
}
