package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/syntax"
)

const (
	defaultCatalog  = "default_catalog"
	defaultDatabase = "default_database"
)

// state is never changed once published, nor is anything that it refers to.
type state struct {
	databases map[string]bool
	database  string // the current one
	objects   map[objectName]*object
	functions map[string]binder.Function // by upper-case name
	settings  map[string]string
	config    Config
}

// objectName identifies an object. A temporary one hides the other of its name.
type objectName struct {
	database, name string
	temporary      bool
}

func (n objectName) quoted() string {
	return syntax.Quote(defaultCatalog) + "." + syntax.Quote(n.database) + "." + syntax.Quote(n.name)
}

// object is a table or a view.
type object struct {
	table *table
	view  *view
}

func (o *object) kind() string { return kindName(o.view != nil) }

func kindName(view bool) string {
	if view {
		return "view"
	}
	return "table"
}

func newState() *state {
	return &state{
		databases: map[string]bool{defaultDatabase: true}, database: defaultDatabase, objects: map[objectName]*object{},
		functions: map[string]binder.Function{}, settings: map[string]string{}, config: defaultConfig(),
	}
}

func (s *state) clone() *state {
	c := *s
	c.databases, c.objects, c.functions, c.settings = maps.Clone(s.databases), maps.Clone(s.objects), maps.Clone(s.functions), maps.Clone(s.settings)
	return &c
}

// find returns the object that a name means, or nil.
func (s *state) find(name objectName) (objectName, *object) {
	if name.temporary = true; s.objects[name] == nil {
		name.temporary = false
	}
	return name, s.objects[name]
}

// names returns the sorted names of a database's views, or of its tables and views.
func (s *state) names(database string, onlyViews bool) (names []string) {
	for name, o := range s.objects {
		if name.database == database && (o.view != nil || !onlyViews) {
			names = append(names, name.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// add reports false, and no error, if the name is taken and that is to be ignored.
func (s *state) add(name objectName, o *object, ifNotExists bool) (bool, error) {
	if !s.databases[name.database] && !name.temporary {
		return false, s.noDatabase(name.database)
	}
	switch existing := s.objects[name]; {
	case existing == nil:
		s.objects[name] = o
		return true, nil
	case !ifNotExists:
		return false, fmt.Errorf("the %s %s already exists; drop it, or write IF NOT EXISTS", existing.kind(), name.name)
	}
	return false, nil
}

func (s *state) noDatabase(name string) error {
	return fmt.Errorf("there is no database %s%s", name, suggest(name, slices.Sorted(maps.Keys(s.databases)), ""))
}

// suggest returns the end of a message that offers the nearest candidate, if one is near.
func suggest(name string, candidates []string, quote string) string {
	if nearest := syntax.Nearest(name, candidates); nearest != "" {
		return "; did you mean " + quote + nearest + quote + "?"
	}
	return ""
}

func checkCatalog(name string) error {
	if name != defaultCatalog {
		return fmt.Errorf("there is no catalog %s; the only one is %s", name, defaultCatalog)
	}
	return nil
}

// databaseOf reads [catalog.]database. An empty path is the current database.
func (s *scope) databaseOf(path syntax.Path) (string, error) {
	switch len(path) {
	case 0:
		return s.database, nil
	case 1:
		return path[0].Name, nil
	case 2:
		return path[1].Name, s.at(path[0], checkCatalog(path[0].Name))
	}
	return "", s.errorf(path[0], "%s has too many parts for a catalog and a database", path)
}

// nameOf reads [[catalog.]database.]name.
func (s *scope) nameOf(path syntax.Path, temporary bool) (objectName, error) {
	database, err := s.databaseOf(path[:len(path)-1])
	return objectName{database, path[len(path)-1].Name, temporary}, err
}

// lookup returns an object that must exist.
func (s *scope) lookup(path syntax.Path) (objectName, *object, error) {
	name, err := s.nameOf(path, false)
	if err != nil {
		return name, nil, err
	}
	name, o := s.state.find(name)
	switch {
	case o != nil:
		return name, o, nil
	case !s.state.databases[name.database]:
		return name, nil, s.at(path[0], s.state.noDatabase(name.database))
	}
	return name, nil, s.errorf(path[0], "there is no table or view %s%s", path, suggest(name.name, s.state.names(name.database, false), ""))
}

func (s *scope) drop(c *syntax.Drop) error {
	name, err := s.nameOf(c.Name, c.Temporary)
	if err != nil {
		return err
	}
	kind := kindName(c.View)
	return s.at(c.Name[0], s.session.update(func(next *state) error {
		visible, _ := next.find(name)
		switch o := next.objects[name]; {
		case visible.temporary && !c.Temporary:
			return fmt.Errorf("%s is temporary; write DROP TEMPORARY %s", c.Name, strings.ToUpper(next.objects[visible].kind()))
		case o != nil && o.kind() == kind:
			delete(next.objects, name)
		case c.IfExists:
		case o != nil:
			return fmt.Errorf("%s is a %s, not a %s", c.Name, o.kind(), kind)
		case c.Temporary:
			return fmt.Errorf("there is no temporary %s %s", kind, c.Name)
		default:
			return fmt.Errorf("there is no %s %s%s", kind, c.Name, suggest(name.name, next.names(name.database, c.View), ""))
		}
		return nil
	}))
}

// changeDatabase updates the state, given the name of a database and whether that exists.
func (s *scope) changeDatabase(path syntax.Path, change func(next *state, name string, exists bool) error) error {
	name, err := s.databaseOf(path)
	if err != nil {
		return err
	}
	return s.at(path[0], s.session.update(func(next *state) error { return change(next, name, next.databases[name]) }))
}

func (s *scope) createDatabase(c *syntax.CreateDatabase) error {
	return s.changeDatabase(c.Name, func(next *state, name string, exists bool) error {
		if exists && !c.IfNotExists {
			return fmt.Errorf("the database %s already exists", name)
		}
		next.databases[name] = true
		return nil
	})
}

func (s *scope) dropDatabase(c *syntax.DropDatabase) error {
	return s.changeDatabase(c.Name, func(next *state, name string, exists bool) error {
		before := len(next.objects)
		maps.DeleteFunc(next.objects, func(o objectName, _ *object) bool { return o.database == name && !o.temporary })
		delete(next.databases, name)
		switch {
		case !exists && !c.IfExists:
			return next.noDatabase(name)
		case name == next.database:
			return fmt.Errorf("the database %s is the current one; USE another first", name)
		case len(next.objects) < before && !c.Cascade:
			return fmt.Errorf("the database %s is not empty; drop its tables and views, or write CASCADE", name)
		}
		return nil
	})
}

func (s *scope) use(c *syntax.Use) error {
	path := c.Name
	if c.Catalog {
		if err := checkCatalog(path.String()); err != nil {
			return s.at(path[0], err)
		}
		path = syntax.Path{{Pos: path[0].Pos, Name: defaultDatabase}}
	}
	return s.changeDatabase(path, func(next *state, name string, exists bool) error {
		if next.database = name; !exists {
			return next.noDatabase(name)
		}
		return nil
	})
}
