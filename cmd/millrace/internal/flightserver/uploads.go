package flightserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/dataset"
	sqlsession "github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

// maxParts bounds the open files of a session.
const maxParts = 1024

type tableName struct{ database, name string }

// String is the name in SQL.
func (n tableName) String() string { return quote(n.database) + "." + quote(n.name) }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// catalogOf lists the databases, tables and views of env. Unlike SHOW, it runs no job.
func catalogOf(env *table.Env) sqlsession.Listing { return sqlsession.Of(env).List() }

func findEntry(catalog sqlsession.Listing, name tableName) (sqlsession.Entry, bool) {
	i := slices.IndexFunc(catalog.Entries, func(e sqlsession.Entry) bool { return tableName{e.Database, e.Name} == name })
	if i < 0 {
		return sqlsession.Entry{}, false
	}
	return catalog.Entries[i], true
}

// upload is the rows behind a temporary view. It never changes.
type upload struct {
	schema vector.Schema
	parts  []*part
	rows   int64
}

// uploads keeps each part while a view has it, or a statement that began when one had.
type uploads struct {
	mu     sync.Mutex
	views  map[tableName]upload
	parts  map[*part]bool
	closed bool
}

// retain needs the lock, as does release.
func (u *uploads) retain(parts []*part) {
	if u.parts == nil {
		u.parts, u.views = map[*part]bool{}, map[tableName]upload{}
	}
	for _, p := range parts {
		u.parts[p] = true
		p.holders++
	}
}

func (u *uploads) release(parts []*part) {
	for _, p := range parts {
		if p.holders--; p.holders == 0 && u.parts[p] {
			delete(u.parts, p)
			p.discard()
		}
	}
}

// holding needs the lock, which its result takes.
func (u *uploads) holding(parts []*part) (release func()) {
	u.retain(parts)
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.release(parts)
	}
}

// hold keeps the parts of all the views.
func (u *uploads) hold() (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	var parts []*part
	for _, view := range u.views {
		parts = append(parts, view.parts...)
	}
	return u.holding(parts)
}

func (u *uploads) newPart(dir string) (_ *part, release func(), err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.closed:
		return nil, nil, errNoSession
	case len(u.parts) >= maxParts:
		return nil, nil, status.Errorf(codes.ResourceExhausted, "the session holds %d uploads, which is its limit; drop some, or send more rows at a time", maxParts)
	}
	p, err := newPart(dir)
	if err != nil {
		return nil, nil, fmt.Errorf("the server cannot store the table: %w", err)
	}
	return p, u.holding([]*part{p}), nil
}

// prune lets go of the views that SQL has dropped.
func (u *uploads) prune(env *table.Env) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.views) == 0 {
		return
	}
	catalog := catalogOf(env)
	maps.DeleteFunc(u.views, func(name tableName, view upload) bool {
		entry, _ := findEntry(catalog, name)
		if !entry.Fixed {
			u.release(view.parts)
		}
		return !entry.Fixed
	})
}

// close discards all parts. The jobs that read them have been cancelled.
func (u *uploads) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for p := range u.parts {
		p.discard()
	}
	u.parts, u.views, u.closed = nil, nil, true
}

// publish makes a view of new rows. They replace any that it has, or with appends they follow those.
func (s *session) publish(name tableName, rows upload, appends bool) error {
	u := &s.uploads
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return errNoSession
	}
	old, exists := u.views[name]
	if exists && appends {
		schema, fits := appended(old.schema, rows.schema)
		if !fits {
			return fmt.Errorf("%s has the columns %s, and the new rows have %s; cast them, or replace the table", name.name, old.schema, rows.schema)
		}
		rows = upload{schema, slices.Concat(old.parts, rows.parts), old.rows + rows.rows}
	}
	source := arrowSource{schema: rows.schema, rows: rows.rows}
	for _, p := range rows.parts {
		source.files = append(source.files, p)
	}
	if err := s.createView(s.env, name.String(), source); err != nil {
		return err
	}
	u.retain(rows.parts)
	u.release(old.parts)
	u.views[name] = rows
	return nil
}

// appended matches columns by name. One of the type NULL, which is what pandas makes of a column of None, fits any other.
func appended(old, more vector.Schema) (schema vector.Schema, fits bool) {
	for _, column := range old {
		i := slices.IndexFunc(more, func(f vector.Field) bool { return f.Name == column.Name })
		switch {
		case i < 0:
			return nil, false
		case column.Type.Kind == vector.Null:
			column.Type = more[i].Type
		case more[i].Type.Kind != vector.Null && !more[i].Type.Equal(column.Type):
			return nil, false
		}
		column.Nullable = column.Nullable || more[i].Nullable
		schema = append(schema, column)
	}
	return schema, len(old) == len(more)
}

func (s *session) createView(env *table.Env, name string, source connector.Source) error {
	return env.CreateView(name, table.FromDataSet(env, dataset.Read[dataset.Row](s.all.config.Engine, source)))
}
