package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

func (s *scope) createTable(c *syntax.CreateTable, o *Outcome) error {
	name, err := s.nameOf(c.Name, c.Temporary)
	if err != nil || c.IfNotExists && s.state.objects[name] != nil {
		return err
	}
	t := &table{}
	var rows binder.Relation
	switch {
	case c.Distribution != nil:
		err = s.errorf(c.Distribution, "DISTRIBUTED is not supported: no connector has buckets")
	case c.As != nil:
		if rows, err = s.binder().Query(c.As); err == nil {
			err = s.defineAs(t, c, rows)
		}
	case c.Like != nil:
		err = s.defineLike(t, c)
	default:
		err = s.define(t, c)
	}
	if err == nil {
		err = s.complete(t, c)
	}
	if err != nil {
		return err
	}
	register := func(next *state) error {
		if existing := next.objects[name]; c.Replace && existing != nil && existing.table != nil {
			delete(next.objects, name)
		} else if !c.Create {
			return fmt.Errorf("there is no table %s to replace; write CREATE OR REPLACE TABLE", c.Name)
		}
		_, err := next.add(name, &object{table: t}, c.IfNotExists)
		return err
	}
	o.Succeeded = func() error { return s.at(c.Name[0], s.session.update(register)) }
	if c.As == nil {
		return o.Succeeded()
	}
	// A name that cannot be had fails before the job writes anything.
	if err := register(s.state.clone()); err != nil {
		return s.at(c.Name[0], err)
	}
	sink, err := s.sink(name.name, t, insertion{rows: rows, columns: namesOf(rows.Columns)})
	o.Sinks = []*plan.Node{sink}
	return s.at(c.Name[0], err)
}

// define sets what the statement itself declares.
func (s *scope) define(t *table, c *syntax.CreateTable) error {
	for _, written := range c.Columns {
		if t.index(written.Name.Name) >= 0 {
			return s.errorf(written.Name, "the column %s is declared twice", written.Name.Name)
		}
		declared := column{Column: types.Column{Name: written.Name.Name}, metadata: written.Metadata, virtual: written.Virtual, comment: written.Comment}
		if written.Expr != nil {
			declared.computed = &expression{s.origin, written.Expr, written.ExprSpan.Text(s.source)}
		} else if written.Type != nil {
			var err error
			if declared.Type, err = types.FromSyntax(written.Type); err != nil {
				return s.at(written.Type, err)
			}
		}
		t.columns = append(t.columns, declared)
	}
	if w := c.Watermark; w != nil {
		t.watermark = &watermark{w.Column.Name, expression{s.origin, w.Expr, w.ExprSpan.Text(s.source)}}
	}
	if key := c.PrimaryKey; key != nil {
		if t.primaryKey = identNames(key.Columns); !key.NotEnforced {
			return s.errorf(key, "keys are not checked, so a PRIMARY KEY must be NOT ENFORCED")
		}
	}
	t.partitionKeys, t.comment, t.options = identNames(c.PartitionedBy), c.Comment, withOptions(nil, c.Options)
	return nil
}

func identNames(idents []syntax.Ident) (names []string) {
	for _, ident := range idents {
		names = append(names, ident.Name)
	}
	return names
}

// defineAs puts new columns before those of the query. Names with no types give the order of the query's.
func (s *scope) defineAs(t *table, c *syntax.CreateTable, rows binder.Relation) error {
	if err := s.define(t, c); err != nil {
		return err
	}
	queried := namesOf(rows.Columns)
	if repeated, ok := firstRepeat(queried); ok {
		return s.errorf(c.As, "the query has two columns named %s", repeated)
	}
	var columns []column
	placed := map[string]bool{}
	for i, declared := range t.columns {
		at := slices.Index(queried, declared.Name)
		switch bare := c.Columns[i].Type == nil && declared.computed == nil; {
		case bare && at < 0:
			return s.errorf(c.Columns[i].Name, "the query has no column %s%s", declared.Name, suggest(declared.Name, queried, ""))
		case bare:
			declared.Type, placed[declared.Name] = rows.Columns[at].Type, true
		case at >= 0:
			continue
		}
		columns = append(columns, declared)
	}
	for _, from := range rows.Columns {
		if i := t.index(from.Name); i < 0 {
			columns = append(columns, column{Column: from})
		} else if !placed[from.Name] {
			columns = append(columns, t.columns[i])
		}
	}
	t.columns = columns
	return nil
}

// complete infers or types the columns, and checks what refers to them.
func (s *scope) complete(t *table, c *syntax.CreateTable) error {
	name := c.Name[len(c.Name)-1]
	if len(t.columns) == 0 {
		_, node, err := s.openSource(name.Name, t)
		if err != nil {
			return s.at(name, fmt.Errorf("inferring the columns of %s: %w", name.Name, err))
		}
		t.inferred = node.Op.(plan.Source).Source
		for _, inferred := range types.Columns(node.Schema) {
			t.columns = append(t.columns, column{Column: inferred})
		}
	}
	if err := t.checkKeys(); err != nil {
		return s.at(name, err)
	}
	stored := t.where(func(c column) bool { return c.computed == nil })
	for i, declared := range t.columns {
		if declared.computed != nil {
			value, err := s.bind(declared.computed, stored)
			if err != nil {
				return err
			}
			t.columns[i].Type = value.Type
		}
		if t.columns[i].Type.Kind == types.Null && t.inferred == nil {
			return s.errorf(name, "the column %s has the type NULL; cast it to another", declared.Name)
		}
	}
	return s.at(name, s.checkWatermark(t))
}

// checkKeys also makes the columns of the primary key NOT NULL.
func (t *table) checkKeys() error {
	physical := namesOf(t.where(column.isPhysical))
	if len(physical) == 0 {
		return errors.New("a table needs a column that is neither computed nor metadata")
	}
	for i, keys := range [][]string{t.primaryKey, t.partitionKeys} {
		clause := []string{"PRIMARY KEY", "PARTITIONED BY"}[i]
		if repeated, ok := firstRepeat(keys); ok {
			return fmt.Errorf("%s names %s twice", clause, repeated)
		}
		for _, key := range keys {
			if !slices.Contains(physical, key) {
				return fmt.Errorf("%s: the table has no physical column %s%s", clause, key, suggest(key, physical, ""))
			}
		}
	}
	var metadata []string
	for i, c := range t.columns {
		if slices.Contains(t.primaryKey, c.Name) && t.inferred == nil {
			t.columns[i].Type.Nullable = false
		}
		if c.metadata != "" {
			metadata = append(metadata, c.metadata)
		}
	}
	if repeated, ok := firstRepeat(metadata); ok {
		return fmt.Errorf("two columns have the metadata '%s'; compute one from the other", repeated)
	}
	return nil
}

func (s *scope) checkWatermark(t *table) error {
	if t.watermark == nil {
		return nil
	}
	name := t.watermark.column
	i := t.index(name)
	if i < 0 {
		return fmt.Errorf("WATERMARK: the table has no column %s%s", name, suggest(name, namesOf(t.all()), ""))
	}
	isTime := func(t types.Type) bool { return t.Kind.IsTimestamp() && t.Precision <= 3 }
	if !isTime(t.columns[i].Type) {
		return fmt.Errorf("WATERMARK: the column %s is %s; it must be a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3", name, t.columns[i].Type.Name())
	}
	if t.watermark.isFromSource() {
		return nil
	}
	value, err := s.bind(&t.watermark.expression, t.all())
	if err == nil && (!isTime(value.Type) || value.Type.Kind != t.columns[i].Type.Kind) {
		err = fmt.Errorf("WATERMARK: the expression is %s, and the column %s is %s", value.Type.Name(), name, t.columns[i].Type.Name())
	}
	return err
}
