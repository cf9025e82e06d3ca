package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/sql/syntax"
)

func (s *scope) alter(c *syntax.Alter) error {
	name, o, err := s.lookup(c.Name)
	switch {
	case err != nil && c.IfExists:
		return nil
	case err != nil:
		return err
	case o.kind() != kindName(c.View):
		return s.errorf(c.Name[0], "%s is a %s, not a %s", c.Name, o.kind(), kindName(c.View))
	case name.temporary:
		return s.errorf(c.Name[0], "%s is temporary, so it cannot be altered; drop it and create it again", c.Name)
	}
	newName, changed := name, *o
	if c.NewName != nil {
		newName.name = c.NewName[len(c.NewName)-1].Name
	} else if changed.table, err = s.altered(*o.table, c); err != nil {
		return s.at(c.Name[0], err)
	}
	return s.at(c.Name[0], s.session.update(func(next *state) error {
		if next.objects[name] != o {
			return fmt.Errorf("another statement has just changed %s; run this one again", c.Name)
		}
		delete(next.objects, name)
		_, err := next.add(newName, &changed, false)
		return err
	}))
}

// altered returns a changed copy of a table, checked as a new one is.
func (s *scope) altered(t table, c *syntax.Alter) (_ *table, err error) {
	if t.inferred != nil {
		return nil, errors.New("a table with inferred columns can only be renamed; drop it and create it again")
	}
	t.columns, t.options = slices.Clone(t.columns), maps.Clone(t.options)
	switch c.Action {
	case "SET":
		t.options = withOptions(t.options, c.Options)
	case "RESET":
		for _, option := range c.Options {
			delete(t.options, option.Key)
		}
	case "RENAME":
		err = s.renameColumn(&t, c.Columns[0], c.Columns[1])
	case "DROP":
		err = s.dropElements(&t, c)
	default:
		err = s.mergeElements(&t, c)
	}
	if err != nil {
		return nil, err
	}
	return &t, s.complete(&t, &syntax.CreateTable{Name: c.Name})
}

func (s *scope) columnIndex(t *table, name syntax.Ident) (int, error) {
	if i := t.index(name.Name); i >= 0 {
		return i, nil
	}
	return 0, s.errorf(name, "the table has no column %s%s", name.Name, suggest(name.Name, namesOf(t.all()), ""))
}

func (s *scope) renameColumn(t *table, from, to syntax.Ident) error {
	i, err := s.columnIndex(t, from)
	if err != nil {
		return err
	}
	if t.index(to.Name) >= 0 {
		return s.errorf(to, "the column %s already exists", to.Name)
	}
	t.columns[i].Name = to.Name
	if key := slices.Index(t.primaryKey, from.Name); key >= 0 {
		t.primaryKey = slices.Clone(t.primaryKey)
		t.primaryKey[key] = to.Name
	}
	return nil
}

func (s *scope) dropElements(t *table, c *syntax.Alter) error {
	for _, name := range c.Columns {
		i, err := s.columnIndex(t, name)
		if err != nil {
			return err
		}
		t.columns = slices.Delete(t.columns, i, i+1)
	}
	switch watermark, key := c.Elements.Watermark != nil, c.Elements.PrimaryKey != nil; {
	case len(t.columns) == 0:
		return errors.New("a table cannot lose all its columns; write DROP TABLE")
	case watermark && t.watermark == nil, key && t.primaryKey == nil:
		return errors.New("the table has none to drop")
	case watermark:
		t.watermark = nil
	case key:
		t.primaryKey = nil
	}
	return nil
}

// mergeElements does ADD, whose elements must be new, and MODIFY, whose elements must exist.
func (s *scope) mergeElements(t *table, c *syntax.Alter) error {
	var given table
	if err := s.define(&given, &c.Elements); err != nil {
		return err
	}
	misfit := func(what string) error {
		if c.Action == "ADD" {
			return fmt.Errorf("the table already has a %s; write MODIFY", what)
		}
		return fmt.Errorf("the table has no %s; write ADD", what)
	}
	switch add := c.Action == "ADD"; {
	case given.watermark != nil && add != (t.watermark == nil):
		return misfit("watermark")
	case given.primaryKey != nil && add != (t.primaryKey == nil):
		return misfit("primary key")
	case given.primaryKey != nil:
		t.primaryKey = given.primaryKey
	}
	t.watermark = cmp.Or(given.watermark, t.watermark)
	for _, declared := range given.columns {
		at := t.index(declared.Name)
		switch {
		case at < 0 != (c.Action == "ADD"):
			return misfit("column " + declared.Name)
		case at < 0:
			at = len(t.columns)
		default:
			t.columns = slices.Delete(t.columns, at, at+1)
		}
		if after, placed := c.Places[declared.Name]; after.Name != "" {
			i, err := s.columnIndex(t, after)
			if err != nil {
				return err
			}
			at = i + 1
		} else if placed {
			at = 0
		}
		t.columns = slices.Insert(t.columns, at, declared)
	}
	return nil
}
