package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/syntax"
)

// Catalog returns the catalog as it is now, for trees parsed from source.
func (s *Session) Catalog(source string) binder.Catalog { return s.begin(source, nil) }

// pathOf reads a name as SQL does or, failing that, as one identifier.
func pathOf(name string) syntax.Path {
	if e, err := syntax.ParseExpr(name); err == nil {
		if n, ok := e.(*syntax.Name); ok {
			return n.Path
		}
	}
	return syntax.Path{{Name: name}}
}

// Table returns the rows of a table or view, whose name may be qualified and quoted.
func (s *Session) Table(name string) (binder.Relation, error) {
	scope, path := s.begin("", nil), pathOf(name)
	if _, _, err := scope.lookup(path); err != nil {
		return binder.Relation{}, err
	}
	return inEitherMode(scope, func() (binder.Relation, error) {
		r, _, err := scope.Table(&syntax.TableName{Path: path})
		return r, err
	})
}

// CreateView adds a temporary view of a fixed relation, or replaces one that it added.
func (s *Session) CreateView(name string, r binder.Relation) error {
	if name == "" {
		return errors.New("a view needs a name")
	}
	key, err := s.begin("", nil).nameOf(pathOf(name), true)
	if err != nil {
		return err
	}
	return s.update(func(next *state) error {
		if o := next.objects[key]; o != nil && (o.view == nil || o.view.query != nil) {
			return fmt.Errorf("the temporary %s %s already exists; drop it first", o.kind(), name)
		}
		next.objects[key] = &object{view: &view{relation: r}}
		return nil
	})
}

// CreateFunction adds or replaces a user's function.
func (s *Session) CreateFunction(name string, f binder.Function) error {
	return s.update(func(next *state) error {
		if next.functions[strings.ToUpper(name)] = f; name == "" {
			return errors.New("a function needs a name")
		}
		return nil
	})
}

// Insert returns the sink of INSERT INTO, or INSERT OVERWRITE, of a relation.
func (s *Session) Insert(table string, rows binder.Relation, overwrite bool) (*plan.Node, error) {
	scope := s.begin("", nil)
	scope.streaming = scope.state.config.Streams(rows.Node)
	return scope.insert(&syntax.Insert{Table: pathOf(table), Overwrite: overwrite}, rows)
}
