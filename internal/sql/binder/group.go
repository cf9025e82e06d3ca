package binder

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// groups is a query's aggregation, which gains calls as its clauses are bound.
type groups struct {
	rows     *scope // of the keys and the calls' arguments
	keys     []groupKey
	compound bool    // some key is not a plain column
	sets     [][]int // indexes of keys
	set      int     // the column that has the index of each group's set, if there are several
	window   *groupWindow
	calls    []groupCall
	results  []int
	bound    map[string]field // results, by the text of their calls
}

type groupKey struct {
	field
	expr *scalar.Expr
	text string
}

func (g *groups) keyOf(e *scalar.Expr) int {
	return slices.IndexFunc(g.keys, func(key groupKey) bool { return key.expr.Same(e) })
}

// isAggregate reports whether e calls an aggregate function without OVER.
func (b *Binder) isAggregate(e syntax.Expr) bool {
	c, ok := e.(*syntax.Call)
	if !ok || c.Over != nil {
		return false
	}
	if f, found := b.catalog.Function(c.Name); found {
		return f.Func.Aggregate != nil
	}
	return functions.IsAggregate(c.Name)
}

// aggregating returns the scope whose rows an aggregate call reads: a grouped
// enclosing query's if it names only columns of that, and otherwise s.
func aggregating(c syntax.Expr, s *scope) *scope {
	var owners []*scope
	syntax.Walk(c, func(e syntax.Expr) bool {
		if name, ok := e.(*syntax.Name); ok {
			owners = append(owners, s.owner(name.Path))
		}
		return true
	})
	for owner := s; owner != nil; owner = owner.parent {
		if slices.Contains(owners, owner) {
			if owner.group != nil {
				return owner
			}
			break
		}
	}
	return s
}

func (b *Binder) isGrouped(sel *syntax.Select, orderBy []syntax.OrderItem, s *scope) bool {
	exprs := slices.Concat([]syntax.Expr{sel.Qualify}, mapSlice(sel.Items, func(item syntax.SelectItem) syntax.Expr { return item.Expr }), orderExprs(orderBy))
	for _, w := range sel.Windows {
		exprs = slices.Concat(exprs, w.Window.PartitionBy, orderExprs(w.Window.OrderBy))
	}
	return len(sel.GroupBy) > 0 || sel.Having != nil || slices.ContainsFunc(exprs, func(e syntax.Expr) bool {
		return contains(e, func(part syntax.Expr) bool { return b.isAggregate(part) && aggregating(part, s) == s })
	})
}

func orderExprs(items []syntax.OrderItem) []syntax.Expr {
	return mapSlice(items, func(item syntax.OrderItem) syntax.Expr { return item.Expr })
}

func (b *Binder) groupBy(sel *syntax.Select, s *scope) *groups {
	g := &groups{rows: s.in("GROUP BY"), sets: [][]int{nil}, bound: map[string]field{}}
	for _, e := range sel.GroupBy {
		if _, ok := asCall(e, windowKinds...); !ok {
			g.sets = b.crossSets(e, g.sets, b.groupingSets(e, g, sel.Items))
		}
	}
	for _, e := range sel.GroupBy {
		if c, ok := asCall(e, windowKinds...); ok {
			g.sets = b.crossSets(e, g.sets, [][]int{b.groupByWindow(c, g)})
		}
	}
	if sel.GroupDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	for i, key := range g.keys {
		if slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, i) }) {
			b.nullable(key.id)
		}
	}
	g.set = b.newColumn(&scalar.Expr{Name: "grouping_set", Type: vector.Int32.Type()})
	g.rows.clause = "the arguments of an aggregate function"
	return g
}

// groupingSets returns the sets that one item of GROUP BY stands for.
func (b *Binder) groupingSets(e syntax.Expr, g *groups, items []syntax.SelectItem) [][]int {
	c, ok := asCall(e, "ROW", "ROLLUP", "CUBE", "GROUPING SETS")
	if !ok {
		return [][]int{{b.addKey(selected(e, items, g.rows), g)}}
	}
	sets := [][]int{nil}
	if c.Name == "GROUPING SETS" {
		sets = nil
	}
	for _, arg := range c.Args {
		part := b.groupingSets(arg, g, items)
		switch c.Name {
		case "ROW":
			sets = b.crossSets(c, sets, part)
		case "ROLLUP":
			sets = append(b.crossSets(c, sets[:1], part), sets...)
		case "CUBE":
			sets = b.crossSets(c, sets, append(part, nil))
		default:
			sets = append(sets, part...)
		}
	}
	return sets
}

const maxGroupingSets = 4096

// crossSets returns the union of each set of one list with each of the other.
func (b *Binder) crossSets(at syntax.Node, left, right [][]int) (sets [][]int) {
	if len(left)*len(right) > maxGroupingSets {
		b.failf(at, "GROUP BY has more than %d grouping sets", maxGroupingSets)
	}
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Compact(slices.Sorted(slices.Values(slices.Concat(l, r)))))
		}
	}
	return sets
}

// selected returns the column that the select list renames to e, unless a column has that name.
// Flink groups by no alias at all, but query 15 of TPC-H needs this much.
func selected(e syntax.Expr, items []syntax.SelectItem, s *scope) syntax.Expr {
	if name, ok := e.(*syntax.Name); ok && len(name.Path) == 1 && s.owner(name.Path) == nil {
		for _, item := range items {
			if item.Alias.Name == name.Path[0].Name && isName(item.Expr) {
				return item.Expr
			}
		}
	}
	return e
}

// addKey returns the index of a key, which it adds if it is new.
func (b *Binder) addKey(e syntax.Expr, g *groups) int {
	v := b.value(e, g.rows)
	if key := g.keyOf(v.Expr); key >= 0 {
		return key
	}
	g.compound = g.compound || v.Expr.Op != scalar.Column || isSubquery(e)
	return b.newKey(v, syntax.String(e), g)
}

func (b *Binder) newKey(v functions.Value, text string, g *groups) int {
	g.keys = append(g.keys, groupKey{field{id: b.newColumn(v.Expr), typ: v.Type}, v.Expr, text})
	return len(g.keys) - 1
}

// matchKey returns the index of the key that computes e, or -1. It may miss a plain column, which read finds.
func (b *Binder) matchKey(e syntax.Expr, s *scope) int {
	if !s.group.compound || !contains(e, func(part syntax.Expr) bool { return isSubquery(part) || isName(part) }) ||
		contains(e, func(part syntax.Expr) bool { return isAlias(part, s) }) {
		return -1
	}
	return b.findKey(e, s.group)
}

func (b *Binder) findKey(e syntax.Expr, g *groups) int {
	if contains(e, isSubquery) {
		text := syntax.String(e)
		return slices.IndexFunc(g.keys, func(key groupKey) bool { return key.text == text })
	}
	var v functions.Value
	if contains(e, b.isAggregate) || contains(e, hasOver) || b.try(func() { v = b.value(e, g.rows) }) != nil {
		return -1
	}
	return g.keyOf(v.Expr)
}

func isName(e syntax.Expr) bool {
	_, ok := e.(*syntax.Name)
	return ok
}

func (b *Binder) aggregateCall(c *syntax.Call, s *scope) functions.Value {
	g := aggregating(c, s).group
	if g == nil {
		b.failf(c, "the aggregate function %s is not allowed in %s", c.Name, s.clause)
	}
	text := syntax.String(c)
	result, known := g.bound[text]
	if !known {
		bound := b.groupCall(c, g.rows)
		result = b.resultOf(bound)
		g.calls, g.results, g.bound[text] = append(g.calls, bound), append(g.results, result.id), result
	}
	return b.valueOf(result)
}

// groupCall binds the arguments and clauses of an aggregate or window function, except OVER.
func (b *Binder) groupCall(c *syntax.Call, s *scope) groupCall {
	if c.WithinGroup != nil {
		b.failf(c, "WITHIN GROUP is not supported")
	}
	bound := groupCall{at: c, name: c.Name, options: functions.AggregateOptions{Distinct: c.Distinct, IgnoreNulls: c.IgnoreNulls}}
	if f, found := b.catalog.Function(c.Name); found {
		bound.options.Custom, _ = f.Func.Aggregate.(*spec.Custom)
	}
	if c.Filter != nil {
		bound.options.Filter = new(typedAs(b.condition(c.Filter, s), types.Boolean.Type()))
	}
	if c.Name == countName && len(c.Args) == 1 && !c.Distinct {
		if star, ok := c.Args[0].(*syntax.Star); ok && star.Qualifier == nil {
			return bound
		}
	}
	bound.args = b.arguments(c.Args, s)
	return bound
}

// groupingCall binds GROUPING and GROUPING_ID, which have a bit for each argument that a
// group's set lacks, and GROUP_ID, which counts the equal sets before it.
func (b *Binder) groupingCall(c *syntax.Call, s *scope) functions.Value {
	const maxBits = 63
	g := s.group
	if g == nil {
		b.failf(c, "%s is allowed only after GROUP BY, and not in %s", c.Name, s.clause)
	}
	if (c.Name == "GROUP_ID") != (len(c.Args) == 0) || len(c.Args) > maxBits {
		b.failf(c, "GROUPING and GROUPING_ID take 1 to %d keys, and GROUP_ID takes none", maxBits)
	}
	keys := mapSlice(c.Args, func(arg syntax.Expr) int {
		key := b.findKey(arg, g)
		if key < 0 {
			b.failf(arg, "the arguments of %s must be keys of GROUP BY", c.Name)
		}
		return key
	})
	var cases []*scalar.Expr
	for i, set := range g.sets {
		var n int64
		for _, key := range keys {
			if n <<= 1; !slices.Contains(set, key) {
				n++
			}
		}
		for _, earlier := range g.sets[:i] {
			if len(keys) == 0 && slices.Equal(earlier, set) {
				n++
			}
		}
		if n != 0 {
			cases = append(cases, call(scalar.Equal, b.ref(g.set), bigint(int64(i))), bigint(n))
		}
	}
	if cases == nil {
		return typedAs(bigint(0), types.BigInt.Type())
	}
	return typedAs(choose(append(cases, bigint(0))...), types.BigInt.Type())
}

// groupRows aggregates rows, once all calls are known.
func (b *Binder) groupRows(g *groups, rows *rel, ttl *time.Duration) *rel {
	op := aggregateOp{calls: g.calls, ttl: ttl}
	columns := mapSlice(g.keys, func(key groupKey) int { return key.id })
	rows, op.keys = b.compute(g.rows.steps.apply(rows), mapSlice(g.keys, func(key groupKey) *scalar.Expr { return key.expr })...)
	if len(g.sets) > 1 {
		op.sets, columns = g.sets, append(columns, g.set)
	}
	if op.isTotal() && len(op.calls) == 0 {
		return b.unit()
	}
	return b.aggregate(rows, op, append(columns, g.results...))
}
