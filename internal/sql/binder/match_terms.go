package binder

import (
	"math"
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/operators/pattern"
	"github.com/millrace/millrace/vector"
)

// navigation collects what the expressions of one definition, or of the measures, read from a match.
type navigation struct {
	*matching
	defines bool
	terms   []boundTerm

	inside *syntax.Call  // the FIRST, LAST or aggregate whose arguments are being bound
	place  pattern.Place // where that reads
	steps  []int         // the variables that its arguments have named
}

// boundTerm is a term that reads ids of the input, and the ids of its own columns.
type boundTerm struct {
	pattern.Term
	ids []int
}

func newNavigation(g *matching, defines bool) *navigation {
	return &navigation{matching: g, defines: defines}
}

func (n *navigation) scope(clause string) *scope {
	return &scope{fields: n.rows.fields, clause: clause, match: n}
}

func (n *navigation) termOf(id int) boundTerm {
	return n.terms[slices.IndexFunc(n.terms, func(t boundTerm) bool { return slices.Contains(t.ids, id) })]
}

func (n *navigation) usedBy(exprs []*scalar.Expr) []boundTerm {
	ids := scalar.Columns(exprs...)
	used, _ := partition(n.terms, func(t boundTerm) bool { return overlap(t.ids, ids) })
	return used
}

// reads returns the columns of the input that expressions need.
func (n *navigation) reads(exprs ...*scalar.Expr) (ids []int) {
	for _, t := range n.usedBy(exprs) {
		if ids = append(ids, scalar.Columns(t.Args...)...); t.Kind == pattern.Cell {
			ids = append(ids, t.Column)
		}
	}
	return ids
}

// lower returns the terms that expressions need, and the expressions, with positions in place of ids.
func (n *navigation) lower(in lowered, exprs ...*scalar.Expr) (terms []pattern.Term, _ []*scalar.Expr) {
	var ids []int
	var schema vector.Schema
	for _, t := range n.usedBy(exprs) {
		t.Column, t.Args = in.position(t.Column), in.exprs(t.Args...)
		terms, ids, schema = append(terms, t.Term), append(ids, t.ids...), append(schema, t.Fields...)
	}
	return terms, positional(exprs, ids, schema)
}

// onCurrentRow returns e over the input's columns if it reads just the row being tested for a step, or else nil.
func (b *Binder) onCurrentRow(e *scalar.Expr, n *navigation, step int) *scalar.Expr {
	if slices.ContainsFunc(n.usedBy([]*scalar.Expr{e}), func(t boundTerm) bool {
		return t.Kind != pattern.Cell || t.Place != pattern.Place{Step: step} && t.Place != pattern.Place{Step: pattern.AnyStep}
	}) {
		return nil
	}
	return e.Remap(func(id int) int { return n.termOf(id).Column })
}

func (b *Binder) addTerm(n *navigation, t pattern.Term) []*scalar.Expr {
	ids := mapSlice(t.Fields, func(f vector.Field) int {
		return b.newColumn(&scalar.Expr{Name: f.Name, Type: f.Type, Nullable: f.Nullable})
	})
	n.terms = append(n.terms, boundTerm{t, ids})
	return b.refs(ids)
}

// term returns the value of a term that has one column.
func (b *Binder) term(n *navigation, t pattern.Term, name string, typ types.Type) functions.Value {
	t.Fields = vector.Schema{{Name: name, Type: typ.Vector(), Nullable: typ.Nullable}}
	return typedAs(b.addTerm(n, t)[0], typ)
}

func (b *Binder) cell(n *navigation, place pattern.Place, f field, nullable bool) functions.Value {
	for _, t := range n.terms {
		if t.Kind == pattern.Cell && t.Place == place && t.Column == f.id {
			return typedAs(b.ref(t.ids[0]), f.typ)
		}
	}
	return b.term(n, pattern.Term{Kind: pattern.Cell, Place: place, Column: f.id}, f.name, f.typ.WithNullable(nullable))
}

// matchValue binds the names and calls that have their own meaning in MEASURES and DEFINE.
func (b *Binder) matchValue(e syntax.Expr, s *scope) (functions.Value, bool) {
	if name, ok := e.(*syntax.Name); ok {
		return b.matchColumn(name.Path, s.match), true
	}
	c, ok := e.(*syntax.Call)
	if !ok || c.Over != nil {
		return functions.Value{}, false
	}
	switch n := s.match; {
	case b.isAggregate(c):
		return b.matchAggregate(c, s), true
	case slices.Contains([]string{"FIRST", "LAST", "PREV", "NEXT"}, c.Name):
		return b.navigate(c, s), true
	case c.Name == "FINAL" && !n.defines && len(c.Args) == 1:
		return b.value(c.Args[0], s), true
	case c.Name == "FINAL" || c.Name == "RUNNING":
		b.failf(c, "%s is not supported in %s; leave it out", c.Name, s.clause)
	case !slices.Contains([]string{"CLASSIFIER", "MATCH_ROWTIME", "MATCH_PROCTIME"}, c.Name):
	case n.inside != nil && b.isAggregate(n.inside):
		b.failf(c, "%s is not supported inside an aggregate function", c.Name)
	case c.Name != "CLASSIFIER":
		return b.matchTime(c, n), true
	case len(c.Args) > 0:
		b.failf(c, "CLASSIFIER takes no arguments")
	default:
		return b.term(n, pattern.Term{Kind: pattern.Classifier, Place: n.placeOf(pattern.AnyStep)}, c.Name, types.Varchar.Type()), true
	}
	return functions.Value{}, false
}

// placeOf notes that a variable is named, and returns the row that this means here.
func (n *navigation) placeOf(step int) pattern.Place {
	if !slices.Contains(n.steps, step) {
		n.steps = append(n.steps, step)
	}
	return pattern.Place{Step: step, First: n.place.First, Offset: n.place.Offset}
}

func (b *Binder) matchColumn(path syntax.Path, n *navigation) functions.Value {
	v := b.column(path, n.rows) // which explains any mistake
	matches, rest := n.rows.find(path)
	if len(matches) == 0 {
		return v
	}
	step := pattern.AnyStep
	if len(path)-len(rest) > 1 {
		step = n.pattern.Index(matches[0].table) // which for the input's own name is AnyStep
	}
	place := n.placeOf(step)
	if n.inside != nil && b.isAggregate(n.inside) {
		return v
	}
	return b.access(b.cell(n, place, matches[0], true), rest)
}

// within runs bind for the arguments of a call, and returns the one variable that they name.
func (b *Binder) within(c *syntax.Call, n *navigation, place pattern.Place, bind func()) int {
	if n.inside != nil {
		b.failf(c, "%s cannot be nested in %s", c.Name, n.inside.Name)
	}
	n.inside, n.place, n.steps = c, place, nil
	bind()
	n.inside, n.place = nil, pattern.Place{}
	switch {
	case len(n.steps) == 1:
		return n.steps[0]
	case len(n.steps) > 1 || !contains(c, isStar):
		b.failf(c, "the arguments of %s must read columns of exactly one pattern variable", c.Name)
	}
	return pattern.AnyStep
}

func isStar(e syntax.Expr) bool {
	_, ok := e.(*syntax.Star)
	return ok
}

func (b *Binder) navigate(c *syntax.Call, s *scope) (v functions.Value) {
	if len(c.Args) == 0 || len(c.Args) > 2 || c.Distinct || c.Filter != nil || c.WithinGroup != nil || c.IgnoreNulls {
		b.failf(c, "%s takes a value and an optional offset", c.Name)
	}
	offset := int64(-1)
	if len(c.Args) == 2 {
		offset = min(b.count(c.Args[1], "the offset of "+c.Name, 0), math.MaxInt32)
	}
	if c.Name == "PREV" || c.Name == "NEXT" {
		if offset != 0 {
			b.failf(c, "%s with an offset other than 0 is not supported; use LAST(variable.column, n) for an earlier row of the match", c.Name)
		}
		return b.value(c.Args[0], s)
	}
	b.within(c, s.match, pattern.Place{First: c.Name == "FIRST", Offset: int(max(offset, 0))}, func() { v = b.value(c.Args[0], s) })
	return v
}

func (b *Binder) matchAggregate(c *syntax.Call, s *scope) functions.Value {
	if c.Distinct {
		b.failf(c, "DISTINCT is not supported in %s", matchClause)
	}
	var call groupCall
	step := b.within(c, s.match, pattern.Place{}, func() { call = b.groupCall(c, s) })
	l, err := functions.Aggregate(b.ctx, call.name, call.args, call.options)
	b.check(c, err)
	var results []*scalar.Expr
	for _, part := range l.Calls {
		fields, err := aggregate.ResultFields(pattern.SchemaOf(l.Args), part, false)
		b.check(c, err)
		results = append(results, b.addTerm(s.match, pattern.Term{Kind: pattern.Aggregate, Place: pattern.Place{Step: step}, Args: l.Args, Call: part, Fields: fields})...)
	}
	v, err := l.Result(results)
	b.check(c, err)
	return v
}
