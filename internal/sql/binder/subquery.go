package binder

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// where binds a condition, which may be nil, and returns the function that filters
// by it. The parts with no subquery come first, so that subqueries see fewer rows.
func (b *Binder) where(e syntax.Expr, s *scope) func(*rel) *rel {
	if e == nil {
		return s.steps.apply
	}
	nested, plain := partition(operands(e, "AND"), func(part syntax.Expr) bool { return contains(part, isSubquery) })
	keep := func(at syntax.Expr, parts ...syntax.Expr) {
		conditions := mapSlice(parts, func(part syntax.Expr) *scalar.Expr { return b.condition(part, s) })
		b.addStep(at, s, func(r *rel) *rel { return b.filter(r, conditions...) })
	}
	keep(e, plain...)
	for _, part := range nested {
		if test, ok := asSubqueryTest(part); ok && test.comparison == "=" {
			b.semiJoin(test, s)
		} else {
			keep(part, part)
		}
	}
	return s.steps.apply
}

func (b *Binder) addStep(at syntax.Node, s *scope, step func(*rel) *rel) {
	if s.windows != nil {
		s.windows.open = nil
	}
	s.steps.add(func(r *rel) *rel {
		b.at(at)
		return step(r)
	})
}

// subqueryTest is [NOT] (operand comparison SOME query), which IN and ALL are forms of. EXISTS has no operand.
type subqueryTest struct {
	syntax.Pos
	operand    syntax.Expr
	comparison string
	query      *syntax.Subquery
	negated    bool
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

func asSubqueryTest(e syntax.Expr) (test subqueryTest, ok bool) {
	c, ok := asCall(e, "NOT", "EXISTS", "IN", "SOME", "ALL")
	if !ok || len(c.Args) == 0 {
		return test, false
	}
	if c.Name == "NOT" {
		test, ok = asSubqueryTest(c.Args[0])
		test.negated = !test.negated
		return test, ok
	}
	test = subqueryTest{Pos: c.Pos, comparison: "=", negated: c.Name == "ALL"}
	rest := c.Args
	if c.Name != "EXISTS" {
		test.operand, rest = rest[0], rest[1:]
	}
	if len(rest) > 0 {
		if symbol, ok := rest[0].(*syntax.Symbol); ok {
			if test.comparison, rest = symbol.Name, rest[1:]; test.negated {
				test.comparison = opposites[symbol.Name]
			}
		}
	}
	if len(rest) == 1 {
		test.query, _ = rest[0].(*syntax.Subquery)
	}
	return test, test.query != nil
}

func (b *Binder) subquery(q *syntax.Subquery, s *scope) table {
	if s.steps == nil {
		b.failf(q, "a subquery is not allowed in %s", s.clause)
	}
	t := b.query(q.Query, s)
	if op, ok := t.rel.op.(orderOp); ok && op.keepsAll() {
		t.rel = t.rel.inputs[0]
	}
	b.at(q)
	return t
}

// bindTest returns a test's subquery, its operands, and the comparison of each with its column.
func (b *Binder) bindTest(test subqueryTest, s *scope) (t table, left []functions.Value, comparisons []*scalar.Expr) {
	t = b.subquery(test.query, s)
	if test.operand == nil {
		return t, nil, nil
	}
	if row, ok := asCall(test.operand, "ROW"); ok && len(t.fields) > 1 {
		left = b.values(row.Args, s)
	} else if left = append(left, b.value(test.operand, s)); len(t.fields) > 1 && left[0].Type.Kind == types.Row {
		left = mapSlice(b.spread(test, left[0]), func(o output) functions.Value { return o.Value })
	}
	if len(left) != len(t.fields) {
		b.failf(test.query, "the subquery has %d columns, but is compared with %d", len(t.fields), len(left))
	}
	if len(left) > 1 && test.comparison != "=" {
		b.failf(test, "SOME and ALL compare rows only as IN and NOT IN do")
	}
	for i, f := range t.fields {
		comparisons = append(comparisons, b.apply(test, test.comparison, left[i], b.valueOf(f)).Expr)
	}
	return t, left, comparisons
}

// semiJoin keeps the rows that pass EXISTS or IN, or their negations.
func (b *Binder) semiJoin(test subqueryTest, s *scope) {
	t, _, conditions := b.bindTest(test, s)
	kind := spec.LeftSemi
	if test.negated {
		kind, conditions = spec.LeftAnti, mapSlice(conditions, notFalse)
	}
	b.addStep(test, s, func(r *rel) *rel { return b.lateral(kind, r, t.rel, conditions...) })
}

// totals makes the results of calls over all the rows of a subquery available to a scope's expressions.
func (b *Binder) totals(at syntax.Node, rows *rel, s *scope, calls ...groupCall) []*scalar.Expr {
	results := mapSlice(calls, func(c groupCall) int { return b.resultOf(c).id })
	row := b.aggregate(rows, aggregateOp{calls: calls}, results)
	b.addStep(at, s, func(r *rel) *rel {
		if b.ctx.Streaming && !row.dependsOn(r.columns) {
			return b.joinTotals(r, row, calls, nil)
		}
		return b.attach(r, row)
	})
	return b.refs(results)
}

func (b *Binder) total(name string, args ...field) groupCall {
	return groupCall{at: b.pos, name: name, args: mapSlice(args, b.valueOf)}
}

// exists returns whether a subquery has a row.
func (b *Binder) exists(at syntax.Node, rows *rel, s *scope) *scalar.Expr {
	if len(rows.free) == 0 && !b.ctx.Streaming {
		rows = b.order(rows, orderOp{limit: 1})
	}
	return call(scalar.Greater, b.totals(at, rows, s, b.total(countName))[0], bigint(0))
}

func (b *Binder) scalarSubquery(q *syntax.Subquery, s *scope) functions.Value {
	t := b.subquery(q, s)
	if len(t.fields) != 1 {
		b.failf(q, "a subquery that is used as a value must have one column, not %d", len(t.fields))
	}
	f := t.fields[0]
	if hasOneRow(t.rel) {
		if b.ctx.Streaming {
			b.nullable(f.id)
		}
		b.addStep(q, s, func(r *rel) *rel { return b.attach(r, t.rel) })
		return b.valueOf(f)
	}
	totals := b.totals(q, t.rel, s, b.total(countName), b.total("FIRST_VALUE", f))
	rows, value := totals[0], totals[1]
	tooMany := raise("single_value", rows, value.Type, "the subquery at "+b.site+" is used as a value, but has more than one row; add an aggregate or LIMIT 1")
	return typedAs(choose(call(scalar.Greater, rows, bigint(1)), tooMany, value), f.typ)
}

// subqueryTest binds a test anywhere in an expression, where unknown differs from false.
func (b *Binder) subqueryTest(test subqueryTest, s *scope) functions.Value {
	t, left, comparisons := b.bindTest(test, s)
	var result *scalar.Expr
	if test.comparison == "=" {
		result = b.exists(test, b.filter(t.rel, comparisons...), s)
	} else {
		result = b.comparesWithExtremes(test, t, left[0], s)
	}
	if slices.ContainsFunc(comparisons, func(e *scalar.Expr) bool { return e.Nullable }) {
		var unknown *scalar.Expr
		if len(left) == 1 {
			counts := b.totals(test, t.rel, s, b.total(countName), b.total(countName, t.fields...))
			unknown = choose(isNull(left[0].Expr), call(scalar.Greater, counts[0], bigint(0)), call(scalar.Greater, counts[0], counts[1]))
		} else {
			unknown = b.exists(test, b.filter(t.rel, mapSlice(comparisons, notFalse)...), s)
		}
		result = choose(result, boolean(true), unknown, null(result.Type), boolean(false))
	}
	if test.negated {
		result = not(result)
	}
	return typedAs(result, types.Boolean.Type())
}

// comparesWithExtremes returns whether an inequality is true of some row, as it then is of the least or the greatest.
func (b *Binder) comparesWithExtremes(test subqueryTest, t table, left functions.Value, s *scope) *scalar.Expr {
	extremes := b.totals(test, t.rel, s, b.total("MIN", t.fields...), b.total("MAX", t.fields...))
	holds := mapSlice(extremes, func(e *scalar.Expr) *scalar.Expr {
		return b.apply(test, test.comparison, left, typedAs(e, t.fields[0].typ)).Expr
	})
	return call(coalesceName, call(scalar.Or, holds...), boolean(false))
}
