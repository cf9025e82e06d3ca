package table

import (
	"context"

	"github.com/millrace/millrace/internal/sql/session"
)

// From returns a table or view of the catalog. The name is written as in SQL, so it may be qualified and quoted.
func (e *Env) From(name string) *Table {
	relation, err := e.session.Table(name)
	if err != nil {
		err = located(err)
	}
	return &Table{env: e, relation: relation, err: err}
}

// CreateView lets SQL read a table, as a temporary view. It replaces a view that it made before.
func (e *Env) CreateView(name string, t *Table) error {
	if err := checkPair(t, &Table{env: e}); err != nil {
		return err
	}
	return e.session.CreateView(name, t.relation)
}

// CreateFunction lets SQL call a function, by its name in any letter case. It
// replaces one that it made before, and hides a built-in function of that name.
func (e *Env) CreateFunction(name string, f Function) error {
	if err := f.check(); err != nil {
		return err
	}
	return e.session.CreateFunction(name, f.function)
}

// InsertInto runs a job that adds the rows to a table of the catalog, as INSERT INTO does: columns match by position.
func (t *Table) InsertInto(ctx context.Context, name string) (*Result, error) {
	return t.insert(ctx, name, false)
}

// InsertOverwrite is InsertInto, but replaces the table's rows as INSERT OVERWRITE does.
func (t *Table) InsertOverwrite(ctx context.Context, name string) (*Result, error) {
	return t.insert(ctx, name, true)
}

func (t *Table) insert(ctx context.Context, name string, overwrite bool) (*Result, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	sink, err := t.env.session.Insert(name, t.relation, overwrite)
	if err != nil {
		return nil, located(err)
	}
	outcome := session.Outcome{Config: t.env.session.Config()}
	outcome.Sinks = append(outcome.Sinks, sink)
	return t.env.complete(ctx, &outcome)
}
