package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Entry describes a table or a view. A Fixed view came from [Session.CreateView].
type Entry struct {
	Database, Name string
	View, Fixed    bool
	Schema         vector.Schema
	PrimaryKey     []string
}

// Listing is the catalog at one moment, in sorted order.
type Listing struct {
	// Name is the catalog's own, and Current that of the database which USE has chosen.
	Name, Current string
	Databases     []string
	Entries       []Entry
}

// List leaves out what a temporary object hides.
func (s *Session) List() Listing {
	state := s.state.Load()
	l := Listing{Name: defaultCatalog, Current: state.database, Databases: slices.Sorted(maps.Keys(state.databases))}
	for name, o := range state.objects {
		if visible, _ := state.find(name); visible == name {
			t := o.schema()
			l.Entries = append(l.Entries, Entry{name.database, name.name, o.view != nil, o.view != nil && o.view.query == nil, types.Schema(t.all()), slices.Clone(t.primaryKey)})
		}
	}
	slices.SortFunc(l.Entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Name, b.Name)) })
	return l
}
