package binder

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// field is a column that SQL can name.
type field struct {
	table, name string
	id          int
	typ         types.Type
	merged      bool // by USING, so that only its table's name reaches it
}

// table is a relation and the columns of it that SQL sees.
type table struct {
	rel    *rel
	fields []field
}

func (t table) ids() []int { return mapSlice(t.fields, func(f field) int { return f.id }) }

func (b *Binder) tableOf(r Relation) table {
	t := table{rel: b.leaf(r.Node)}
	for i, c := range r.Columns {
		t.fields = append(t.fields, field{name: c.Name, id: t.rel.columns[i], typ: c.Type})
	}
	return t
}

// output is a named value.
type output struct {
	name string
	functions.Value
}

func exprsOf(values []functions.Value) []*scalar.Expr {
	return mapSlice(values, func(v functions.Value) *scalar.Expr { return v.Expr })
}

// newFields returns a new column for each output, and the expressions that compute them.
func (b *Binder) newFields(outputs []output) (t table, exprs []*scalar.Expr) {
	for _, o := range outputs {
		id := b.newColumn(&scalar.Expr{Name: o.name, Type: o.Expr.Type, Nullable: o.Expr.Nullable})
		t.fields, exprs = append(t.fields, field{name: o.name, id: id, typ: o.Type}), append(exprs, o.Expr)
	}
	return t, exprs
}

// selectFrom returns the table of the outputs.
func (b *Binder) selectFrom(input *rel, outputs []output) table {
	t, exprs := b.newFields(outputs)
	t.rel = b.project(input, t.ids(), exprs)
	return t
}

// extend returns the table of the outputs, whose relation also has the columns of input.
func (b *Binder) extend(input *rel, outputs ...output) table {
	t, exprs := b.newFields(outputs)
	t.rel = b.define(input, t.ids(), exprs)
	return t
}

func (b *Binder) valueOf(f field) functions.Value { return typedAs(b.ref(f.id), f.typ) }

func (b *Binder) outputOf(f field) output { return output{f.name, b.valueOf(f)} }

func typedAs(e *scalar.Expr, t types.Type) functions.Value {
	return functions.Value{Expr: e, Type: t.WithNullable(e.Nullable)}
}

// uniqueName returns name, or else name with the least number that is not used, and marks it used.
func uniqueName(name string, used map[string]bool) string {
	unique := name
	for i := 0; used[unique]; i++ {
		unique = name + strconv.Itoa(i)
	}
	used[unique] = true
	return unique
}

func generatedName(position int) string { return "EXPR$" + strconv.Itoa(position) }

// scope is what an expression can name and do. Each clause has its own copy.
type scope struct {
	parent  *scope
	fields  []field
	sibling bool // the fields are of a join's left side, which only a lateral table sees
	ctes    map[string]table
	aliases []output // of the select list, which hide fields

	clause  string     // for errors
	steps   *steps     // nil where subqueries are not allowed
	group   *groups    // set if expressions are computed once for each group
	windows *windowing // nil where OVER is not allowed

	match *navigation // set in MEASURES and DEFINE
}

// steps add to a relation the columns that bound expressions need: the results of subqueries and windows.
type steps []func(*rel) *rel

func (s *steps) add(step func(*rel) *rel) { *s = append(*s, step) }

// apply runs the steps that were added since it last did.
func (s *steps) apply(r *rel) *rel {
	for _, step := range *s {
		r = step(r)
	}
	*s = nil
	return r
}

// in returns the scope of a clause that has the same names.
func (s *scope) in(clause string) *scope {
	copied := *s
	copied.clause, copied.steps, copied.windows = clause, new(steps), nil
	return &copied
}

// enclosing returns the scope as a table that is not lateral sees it.
func (s *scope) enclosing() *scope {
	for s != nil && s.sibling {
		s = s.parent
	}
	return s
}

func (s *scope) fieldsOf(table string) []field {
	fields, _ := partition(s.fields, func(f field) bool { return f.table == table })
	return fields
}

func named(fields []field, name string) []field {
	var matches []field
	for _, f := range fields {
		if f.name == name {
			matches = append(matches, f)
		}
	}
	return matches
}

func visible(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.merged })
}

func fieldNames(fields []field) []string {
	return mapSlice(fields, func(f field) string { return f.name })
}

// maxQualifiers is the length of catalog.database.table.
const maxQualifiers = 3

// find returns the fields of s alone that the start of a path may mean, and the rest of the path.
func (s *scope) find(path syntax.Path) ([]field, syntax.Path) {
	for n := 1; n <= maxQualifiers; n++ {
		if n < len(path) {
			if matches, _ := partition(named(s.fields, path[n].Name), func(f field) bool { return f.table == path[n-1].Name }); matches != nil {
				return matches, path[n+1:]
			}
		}
		if matches := visible(named(s.fields, path[0].Name)); len(matches) > 0 {
			return matches, path[1:]
		}
	}
	return nil, nil
}

// owner returns the innermost scope that has a path's column or table, or nil.
func (s *scope) owner(path syntax.Path) *scope {
	for ; s != nil; s = s.parent {
		if matches, _ := s.find(path); matches != nil || len(path) > 1 && s.fieldsOf(path[0].Name) != nil {
			return s
		}
	}
	return nil
}

// alias returns the select item that a name means.
func (b *Binder) alias(name syntax.Ident, outputs []output) (position int, found bool) {
	position = slices.IndexFunc(outputs, func(o output) bool { return o.name == name.Name })
	if position < 0 {
		return 0, false
	}
	if slices.ContainsFunc(outputs[position:], func(o output) bool { return o.name == name.Name && !o.Expr.Same(outputs[position].Expr) }) {
		b.failf(name, "column %s is ambiguous: several select items have that name", syntax.Quote(name.Name))
	}
	return position, true
}

// isAlias reports whether e is the alias of a select item.
func isAlias(e syntax.Expr, s *scope) bool {
	name, ok := e.(*syntax.Name)
	if !ok || len(name.Path) > 1 {
		return false
	}
	return slices.ContainsFunc(s.aliases, func(o output) bool { return o.name == name.Path[0].Name })
}

// column binds a name.
func (b *Binder) column(path syntax.Path, s *scope) functions.Value {
	owner := s.owner(path)
	if len(path) == 1 || owner == nil {
		if i, found := b.alias(path[0], s.aliases); found {
			return b.access(s.aliases[i].Value, path[1:])
		}
	}
	if owner == nil {
		if len(path) == 1 && strings.EqualFold(path[0].Name, "PI") {
			return b.apply(path[0], "PI")
		}
		b.failUnknown(path, s)
	}
	matches, rest := owner.find(path)
	if len(matches) == 0 {
		b.failf(path[1], "table %s has no column %s%s", syntax.Quote(path[0].Name), syntax.Quote(path[1].Name),
			suggest(path[1].Name, fieldNames(owner.fieldsOf(path[0].Name))))
	}
	if f := matches[0]; len(matches) > 1 {
		remedy := "give the columns different names"
		if other := matches[1]; f.table != other.table && f.table != "" && other.table != "" {
			remedy = "write " + f.table + "." + f.name + " or " + other.table + "." + f.name
		}
		b.failf(path[0], "column %s is ambiguous; %s", syntax.Quote(f.name), remedy)
	}
	return b.access(b.read(path[0], matches[0], owner), rest)
}

// read returns a field of a scope, which must be a key if the scope is grouped.
func (b *Binder) read(at syntax.Node, f field, s *scope) functions.Value {
	v := b.valueOf(f)
	if s.group == nil {
		return v
	}
	key := s.group.keyOf(v.Expr)
	if key < 0 {
		b.failf(at, "column %s is not being grouped; add it to GROUP BY, or use it in an aggregate function", syntax.Quote(f.name))
	}
	return b.valueOf(s.group.keys[key].field)
}

// access returns a field of a row, to any depth.
func (b *Binder) access(v functions.Value, path syntax.Path) functions.Value {
	for _, name := range path {
		names := mapSlice(v.Type.Fields, func(c types.Column) string { return c.Name })
		if v.Type.Kind != types.Row || !slices.Contains(names, name.Name) {
			b.failf(name, "%s has no field %s%s", v.Type.Name(), syntax.Quote(name.Name), suggest(name.Name, names))
		}
		v = b.apply(name, "FIELD", v, functions.Parameter(vector.Value{Type: vector.String.Type(), Valid: true, Text: name.Name}))
	}
	return v
}

// spread returns the fields of a row.
func (b *Binder) spread(at syntax.Node, row functions.Value) []output {
	return mapSlice(row.Type.Fields, func(c types.Column) output {
		return output{c.Name, b.access(row, syntax.Path{{Pos: at.Position(), Name: c.Name}})}
	})
}

func (b *Binder) failUnknown(path syntax.Path, s *scope) {
	what, candidates := "column", mapSlice(s.aliases, func(o output) string { return o.name })
	for ; s != nil; s = s.parent {
		for _, f := range s.fields {
			if len(path) == 1 || f.typ.Kind == types.Row {
				candidates = append(candidates, f.name)
			}
			if len(path) > 1 && f.table != "" {
				candidates = append(candidates, f.table)
			}
		}
	}
	if len(path) > 1 {
		what = "table or column"
	}
	b.failf(path[0], "there is no %s %s%s", what, syntax.Quote(path[0].Name), suggest(path[0].Name, candidates))
}
