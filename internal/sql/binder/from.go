package binder

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
)

func (b *Binder) from(e syntax.TableExpr, s *scope) table {
	b.at(e)
	if b.isExpansion(e) {
		return b.expand(e, b.unit(), false, s)
	}
	switch e := e.(type) {
	case *syntax.TableName:
		return b.namedTable(e, s).as(e.Path[len(e.Path)-1].Name)
	case *syntax.File:
		r, err := b.catalog.File(e)
		b.check(e, err)
		return b.tableOf(r)
	case *syntax.Derived:
		if e.Lateral {
			return b.query(e.Query, &scope{parent: s})
		}
		return b.query(e.Query, s.enclosing())
	case *syntax.Aliased:
		return b.nameColumns(b.from(e.Table, s), e.Alias, e.Columns)
	case *syntax.Join:
		return b.joinTables(e, s)
	case *syntax.TableFunc:
		return b.windowTable(e.Call, s.enclosing())
	case *syntax.Match:
		return b.matchRecognize(e, s)
	}
	b.failf(e, "expected a table here")
	return table{}
}

func (b *Binder) namedTable(name *syntax.TableName, s *scope) table {
	if name.AsOf != nil {
		b.failf(name, "FOR SYSTEM_TIME AS OF is allowed only on the right side of a join")
	}
	var candidates []string
	for ; s != nil && len(name.Path) == 1; s = s.parent {
		if t, found := s.ctes[name.Path[0].Name]; found {
			return t.withColumns(b.rename(t.rel, t.ids()))
		}
		candidates = append(candidates, slices.Sorted(maps.Keys(s.ctes))...)
	}
	r, found, err := b.catalog.Table(name)
	b.check(name, err)
	if !found {
		tables, _ := b.catalog.Names()
		b.failf(name, "there is no table %s%s", syntax.Quote(name.Path.String()), suggest(name.Path[len(name.Path)-1].Name, append(candidates, tables...)))
	}
	return b.tableOf(r)
}

// as returns the table under a name.
func (t table) as(name string) table {
	t.fields = visible(t.fields)
	for i := range t.fields {
		t.fields[i].table = name
	}
	return t
}

// nameColumns returns the table under an alias, with new names for its columns if any are given.
func (b *Binder) nameColumns(t table, alias syntax.Ident, columns []syntax.Ident) table {
	t = t.as(alias.Name)
	if len(columns) > 0 && len(columns) != len(t.fields) {
		b.failf(alias, "%s has %d columns, but %d names are given", syntax.Quote(alias.Name), len(t.fields), len(columns))
	}
	used := map[string]bool{}
	for i, c := range columns {
		if uniqueName(c.Name, used) != c.Name {
			b.failf(c, "the column name %s is given twice", syntax.Quote(c.Name))
		}
		t.fields[i].name = c.Name
	}
	return t
}

var joinKinds = map[syntax.JoinKind]spec.JoinKind{
	syntax.InnerJoin: spec.Inner, syntax.CrossJoin: spec.Inner,
	syntax.LeftJoin: spec.LeftOuter, syntax.RightJoin: spec.RightOuter, syntax.FullJoin: spec.FullOuter,
}

func (b *Binder) joinTables(j *syntax.Join, s *scope) table {
	kind, left := joinKinds[j.Kind], b.from(j.Left, s)
	beside := &scope{parent: s, fields: left.fields, sibling: true}
	hasCondition := j.On != nil || j.Natural || j.Using != nil
	if j.Kind == syntax.CrossJoin && hasCondition {
		b.failf(j, "CROSS JOIN takes no condition; use JOIN")
	} else if j.Kind != syntax.CrossJoin && !hasCondition {
		b.failf(j, "%s JOIN needs ON, USING or NATURAL; use CROSS JOIN for every pair of rows", j.Kind)
	}

	// An expansion makes its rows in the left's stream, with no join.
	literal, _ := j.On.(*syntax.Literal)
	streams := b.isExpansion(j.Right) && (kind == spec.Inner || kind == spec.LeftOuter && literal != nil && literal.Text == "TRUE")
	written, asOf := withoutAsOf(j.Right)
	var right table
	if streams {
		right = b.expand(j.Right, left.rel, kind == spec.LeftOuter, beside)
	} else {
		right = b.from(written, beside)
	}
	for _, f := range right.fields {
		if f.table != "" && slices.ContainsFunc(left.fields, func(l field) bool { return l.table == f.table }) {
			b.failf(j.Right, "the table name %s is used twice; give one an alias", syntax.Quote(f.table))
		}
	}

	t := table{fields: slices.Concat(left.fields, right.fields)}
	on := (&scope{parent: s.enclosing(), fields: t.fields}).in("ON")
	pairs := b.usingPairs(j, left, right)
	conditions := mapSlice(pairs, func(p [2]field) *scalar.Expr { return b.apply(j, "=", b.valueOf(p[0]), b.valueOf(p[1])).Expr })
	b.at(j)
	switch {
	case asOf != nil:
		if j.On != nil {
			conditions = append(conditions, b.condition(j.On, &scope{parent: on.parent, fields: on.fields, clause: "the condition of a temporal join"}))
		}
		t.rel = b.temporalJoin(j, left, right.rel, asOf, conditions)
	case streams:
		t.rel = b.where(j.On, on)(b.filter(right.rel, conditions...))
	case kind == spec.Inner && contains(j.On, isSubquery):
		t.rel = b.lateral(kind, left.rel, right.rel)
		b.hintJoin(j, t.rel)
		t.rel = b.where(j.On, on)(t.rel)
	default:
		if j.On != nil {
			conditions = append(conditions, b.condition(j.On, on))
		}
		t.rel = b.joinOn(j, left.rel, right.rel, conditions, *on.steps)
		b.hintJoin(j, t.rel)
	}
	if kind == spec.LeftOuter || kind == spec.FullOuter {
		b.nullable(right.ids()...)
	}
	if kind == spec.RightOuter || kind == spec.FullOuter {
		b.nullable(left.ids()...)
	}
	return b.mergePairs(j, t, pairs)
}

// joinOn joins by conditions whose subqueries are still to be computed. Each goes to
// a side that has all that it reads, or else to the side that the join does not preserve.
func (b *Binder) joinOn(j *syntax.Join, left, right *rel, conditions []*scalar.Expr, subqueries steps) *rel {
	kind := joinKinds[j.Kind]
	if (kind == spec.RightOuter || kind == spec.FullOuter) && right.dependsOn(left.columns) {
		b.failf(j, "the right side of a %s JOIN cannot read the left", j.Kind)
	}
	if kind == spec.RightOuter {
		kind, left, right = spec.LeftOuter, right, left
	}
	for _, step := range subqueries {
		if extended := step(left); !extended.dependsOn(right.columns) {
			left = extended
		} else {
			right = step(right)
		}
	}
	b.at(j)
	if kind != spec.FullOuter {
		return b.lateral(kind, left, right, conditions...)
	}
	if right.dependsOn(left.columns) {
		b.failf(j, "a subquery in the condition of a FULL JOIN that reads both sides is not supported")
	}
	return b.join(kind, left, right, conditions...)
}

// usingPairs returns the columns that USING or NATURAL compares.
func (b *Binder) usingPairs(j *syntax.Join, left, right table) [][2]field {
	names, sides := j.Using, [2][]field{visible(left.fields), visible(right.fields)}
	if j.Natural {
		for _, f := range sides[0] {
			if named(sides[1], f.name) != nil {
				names = append(names, syntax.Ident{Pos: j.Pos, Name: f.name})
			}
		}
	}
	return mapSlice(names, func(name syntax.Ident) (pair [2]field) {
		for i, side := range []string{"left", "right"} {
			matches := named(sides[i], name.Name)
			if len(matches) == 0 {
				b.failf(name, "the %s side of the join has no column %s%s", side, syntax.Quote(name.Name), suggest(name.Name, fieldNames(sides[i])))
			} else if len(matches) > 1 {
				b.failf(name, "column %s is ambiguous on the %s side of the join; use ON", syntax.Quote(name.Name), side)
			}
			pair[i] = matches[0]
		}
		return pair
	})
}

// mergePairs puts one column for each pair before the others.
func (b *Binder) mergePairs(j *syntax.Join, t table, pairs [][2]field) table {
	var merged []field
	for _, pair := range pairs {
		sides := []functions.Value{b.valueOf(pair[0]), b.valueOf(pair[1])}
		b.unify(j, "column "+syntax.Quote(pair[0].name), sides)
		v := sides[0]
		switch j.Kind {
		case syntax.RightJoin:
			v = sides[1]
		case syntax.FullJoin:
			v = b.apply(j, "COALESCE", sides...)
		}
		var ids []int
		t.rel, ids = b.compute(t.rel, v.Expr)
		merged = append(merged, field{name: pair[0].name, id: ids[0], typ: v.Type})
		for i, f := range t.fields {
			t.fields[i].merged = f.merged || f.name == pair[0].name
		}
	}
	t.fields = append(merged, t.fields...)
	return t
}
