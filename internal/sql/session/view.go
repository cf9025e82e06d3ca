package session

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// view is a query that is bound again at each use, or a fixed relation from a Go program.
type view struct {
	origin
	query   *syntax.Query // nil for a fixed relation
	text    string
	comment string
	// relation has a query's columns as they were when it was created.
	relation binder.Relation
}

func (s *scope) createView(c *syntax.CreateView) error {
	name, err := s.nameOf(c.Name, c.Temporary)
	if err != nil || c.IfNotExists && s.state.objects[name] != nil {
		return err
	}
	r, err := s.binder().Query(c.Query)
	if err != nil {
		return err
	}
	if len(c.Columns) > 0 && len(c.Columns) != len(r.Columns) {
		return s.errorf(c.Columns[0], "the view names %d columns, and its query has %d", len(c.Columns), len(r.Columns))
	}
	columns := slices.Clone(r.Columns)
	for i, column := range c.Columns {
		columns[i].Name = column.Name
	}
	names := namesOf(columns)
	if sel, ok := c.Query.Body.(*syntax.Select); ok && len(c.Columns) == 0 {
		names = writtenNames(sel.Items)
	}
	if repeated, ok := firstRepeat(names); ok {
		return s.errorf(c.Name[0], "the view has two columns named %s", repeated)
	}
	v := &view{origin: s.origin, query: c.Query, text: c.QuerySpan.Text(s.source), comment: c.Comment, relation: binder.Relation{Columns: columns}}
	return s.at(c.Name[0], s.session.update(func(next *state) error {
		_, err := next.add(name, &object{view: v}, c.IfNotExists)
		return err
	}))
}

// writtenNames returns the names in a select list as they are before the binder makes them unique.
func writtenNames(items []syntax.SelectItem) (names []string) {
	for _, item := range items {
		if item.Alias.Name != "" {
			names = append(names, item.Alias.Name)
		} else if column, ok := item.Expr.(*syntax.Name); ok {
			names = append(names, column.Path[len(column.Path)-1].Name)
		}
	}
	return names
}

// expand returns the relation of a view.
func (s *scope) expand(name objectName, v *view) (binder.Relation, error) {
	const maxDepth, maxUses = 100, 10_000
	switch *s.viewUses++; {
	case v.query == nil && s.askStreaming != nil && s.state.config.Streams(v.relation.Node):
		return binder.Relation{}, s.context().RequireStreaming("the view " + name.name)
	case v.query == nil:
		return v.relation, nil
	case slices.Contains(s.views, v):
		return binder.Relation{}, fmt.Errorf("the view %s reads itself", name.name)
	case len(s.views) >= maxDepth || *s.viewUses > maxUses:
		return binder.Relation{}, fmt.Errorf("a statement can nest views %d deep and use them %d times", maxDepth, maxUses)
	}
	inner := s.within(v.origin)
	inner.views = append(slices.Clip(s.views), v)
	r, err := inner.binder().Query(v.query)
	if err != nil {
		return r, fmt.Errorf("in the view %s: %w", name.name, err)
	}
	if len(r.Columns) != len(v.relation.Columns) {
		return r, fmt.Errorf("the view %s had %d columns, and its query now has %d; drop it and create it again", name.name, len(v.relation.Columns), len(r.Columns))
	}
	names, columns := namesOf(v.relation.Columns), slices.Clone(r.Columns)
	for i, name := range names {
		columns[i].Name = name
	}
	return binder.Relation{Node: plan.NewProject(r.Node, plan.ColumnsOf(r.Node.Schema, plan.Span(0, len(names))), names), Columns: columns}, nil
}

func namesOf(columns []types.Column) []string { return types.Schema(columns).Names() }

func firstRepeat(names []string) (string, bool) {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
