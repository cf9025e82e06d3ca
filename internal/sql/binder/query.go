package binder

import (
	"slices"
	"strconv"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// query binds a query inside the scope of the enclosing one, if any.
func (b *Binder) query(q *syntax.Query, outer *scope) table {
	if len(q.With) > 0 {
		outer = &scope{parent: outer, ctes: map[string]table{}}
	}
	for _, cte := range q.With {
		if _, taken := outer.ctes[cte.Name.Name]; taken {
			b.failf(cte.Name, "WITH defines %s twice", syntax.Quote(cte.Name.Name))
		}
		outer.ctes[cte.Name.Name] = b.nameColumns(b.query(cte.Query, outer), cte.Name, cte.Columns)
	}

	var t table
	var keys []spec.SortKey
	if sel, ok := q.Body.(*syntax.Select); ok {
		t, keys = b.selectBlock(sel, q.OrderBy, outer)
	} else {
		t = b.body(q.Body, outer)
		s := (&scope{parent: outer, fields: t.fields}).in("ORDER BY")
		values := b.orderValues(q.OrderBy, mapSlice(t.fields, b.outputOf), s)
		var ids []int
		t.rel, ids = b.compute(s.steps.apply(t.rel), exprsOf(values)...)
		keys = sortKeys(q.OrderBy, ids)
	}
	b.at(q)
	t.rel = b.order(t.rel, orderOp{keys, b.count(q.Offset, "OFFSET", 0), b.count(q.Limit, "LIMIT", noLimit)})
	return t
}

func (b *Binder) body(body syntax.QueryBody, outer *scope) table {
	switch body := body.(type) {
	case *syntax.Query:
		return b.query(body, outer)
	case *syntax.Values:
		return b.valuesTable(body, outer)
	case *syntax.SetOp:
		return b.setOperation(body, outer)
	}
	sel, _ := body.(*syntax.Select)
	t, _ := b.selectBlock(sel, nil, outer)
	return t
}

// count returns the number after LIMIT or OFFSET.
func (b *Binder) count(e syntax.Expr, clause string, absent int64) int64 {
	if e == nil {
		return absent
	}
	v := b.value(e, &scope{clause: clause})
	n, ok := v.Constant()
	if !ok || !n.Valid || !v.Type.Kind.IsExact() || v.Type.Scale != 0 || !n.Int.IsInt64() || n.Int.Hi < 0 {
		b.failf(e, "%s takes a BIGINT that is not negative", clause)
	}
	return int64(n.Int.Lo)
}

// selectBlock binds a SELECT, and returns it with the keys that it is to be sorted by.
func (b *Binder) selectBlock(sel *syntax.Select, orderBy []syntax.OrderItem, outer *scope) (table, []spec.SortKey) {
	b.at(sel)
	hinted := b.withHints(sel)
	var from table
	if sel.From == nil {
		from.rel = b.unit()
	} else {
		from = b.from(sel.From, outer)
	}
	s := &scope{parent: outer, fields: from.fields}
	rows := b.where(sel.Where, s.in("WHERE"))(from.rel)
	if b.isGrouped(sel, orderBy, s) {
		s.group = b.groupBy(sel, s)
	}
	having := b.where(sel.Having, s.in("HAVING"))

	s = s.in("the select list")
	s.windows = b.newWindowing(sel.Windows)
	outputs := b.selectItems(sel.Items, s)
	s.aliases, _ = partition(outputs, func(o output) bool { return renames(sel.Items, o.name) || len(visible(named(s.fields, o.name))) != 1 })
	var qualify []*scalar.Expr
	if s.clause = "QUALIFY"; sel.Qualify != nil {
		if qualify = append(qualify, b.condition(sel.Qualify, s)); len(s.windows.bound) == 0 {
			b.failf(sel.Qualify, "QUALIFY needs a function with OVER, in it or in the select list; use WHERE or HAVING")
		}
	}
	s.clause = "ORDER BY"
	width := len(outputs)
	var positions []int
	for i, v := range b.orderValues(orderBy, outputs, s) {
		if kind := v.Type.Kind; kind == types.Map || kind == types.Multiset {
			b.failf(orderBy[i].Expr, "%s has no order; sort by one of its values", v.Type.Name())
		}
		position := slices.IndexFunc(outputs, func(o output) bool { return o.Expr.Same(v.Expr) })
		if position < 0 {
			if sel.Distinct && !derivesFrom(v.Expr, outputs) {
				b.failf(orderBy[i].Expr, "SELECT DISTINCT can be ordered only by what it selects")
			}
			position, outputs = len(outputs), append(outputs, output{displayName(v.Expr), v})
		}
		positions = append(positions, position)
	}

	if s.group != nil {
		b.at(sel)
		rows = b.groupRows(s.group, rows, b.ttlOf(sel.From))
	}
	rows = s.steps.apply(having(rows))
	b.at(sel)
	t := b.selectFrom(b.filter(rows, qualify...), outputs)
	if sel.Distinct {
		t = t.withColumns(b.aggregate(t.rel, aggregateOp{keys: t.ids(), ttl: b.ttlOf(sel.From)}, b.copies(t.ids())))
	}
	hinted()
	keys := sortKeys(orderBy, mapSlice(positions, func(i int) int { return t.fields[i].id }))
	t.fields = t.fields[:width]
	return t, keys
}

// derivesFrom reports whether e reads columns only through the outputs.
func derivesFrom(e *scalar.Expr, outputs []output) bool {
	return slices.ContainsFunc(outputs, func(o output) bool { return o.Expr.Same(e) }) ||
		e.Op != scalar.Column && !slices.ContainsFunc(e.Args, func(arg *scalar.Expr) bool { return !derivesFrom(arg, outputs) })
}

// renames reports whether a select item has that alias.
func renames(items []syntax.SelectItem, name string) bool {
	return slices.ContainsFunc(items, func(item syntax.SelectItem) bool { return item.Alias.Name == name })
}

func (b *Binder) distinct(t table) table {
	return t.withColumns(b.distinctValues(t.rel, t.ids()))
}

// withColumns returns the table whose fields are the leading columns of r, with the names and types of t's.
func (t table) withColumns(r *rel) table {
	fields := slices.Clone(t.fields)
	for i := range fields {
		fields[i].id = r.columns[i]
	}
	return table{r, fields}
}

func (b *Binder) selectItems(items []syntax.SelectItem, s *scope) []output {
	var outputs []output
	used := map[string]bool{}
	for _, item := range items {
		if len(outputs) >= maxColumns {
			b.failf(item.Expr, "a select list can have at most %d columns", maxColumns)
		}
		if star, ok := item.Expr.(*syntax.Star); ok {
			for _, o := range b.star(star, s) {
				outputs = append(outputs, output{uniqueName(o.name, used), o.Value})
			}
			continue
		}
		name := item.Alias.Name
		if column, ok := item.Expr.(*syntax.Name); ok && name == "" {
			name = column.Path[len(column.Path)-1].Name
		} else if name == "" {
			name = generatedName(len(outputs))
		}
		used[name] = true
		outputs = append(outputs, output{name, b.value(item.Expr, s)})
	}
	return outputs
}

func (b *Binder) star(star *syntax.Star, s *scope) []output {
	fields, owner := visible(s.fields), s
	if path := star.Qualifier; len(path) > 0 {
		for fields = nil; owner != nil; owner = owner.parent {
			if fields = owner.fieldsOf(path[len(path)-1].Name); fields != nil {
				break
			}
		}
		if fields == nil {
			row := b.value(&syntax.Name{Pos: star.Pos, Path: path}, s)
			if row.Type.Kind != types.Row {
				b.failf(star, "%s is %s, but .* takes a table or a row", path, row.Type.Name())
			}
			return b.spread(star, row)
		}
	}
	if len(fields) == 0 {
		b.failf(star, "SELECT * needs a FROM clause")
	}
	return mapSlice(fields, func(f field) output { return output{f.name, b.read(star, f, owner)} })
}

// orderValues binds the items of ORDER BY, in which a number is the position of an output.
func (b *Binder) orderValues(items []syntax.OrderItem, outputs []output, s *scope) []functions.Value {
	return mapSlice(items, func(item syntax.OrderItem) functions.Value {
		switch e := item.Expr.(type) {
		case *syntax.Literal:
			if e.Kind == syntax.IntegerLiteral {
				n, err := strconv.Atoi(e.Text)
				if err != nil || n < 1 || n > len(outputs) {
					b.failf(e, "ORDER BY %s is out of range; the columns are numbered 1 to %d", e.Text, len(outputs))
				}
				return outputs[n-1].Value
			}
		case *syntax.Name:
			if len(e.Path) == 1 {
				if i, found := b.alias(e.Path[0], outputs); found {
					return outputs[i].Value
				}
			}
		}
		return b.value(item.Expr, s)
	})
}

// sortKeys returns the order of the items, whose values are in columns. Unless told otherwise, NULL is the least value.
func sortKeys(items []syntax.OrderItem, columns []int) []spec.SortKey {
	keys := make([]spec.SortKey, len(items))
	for i, item := range items {
		keys[i] = sortKey(item, columns[i])
	}
	return keys
}

func sortKey(item syntax.OrderItem, column int) spec.SortKey {
	return spec.SortKey{Column: column, Descending: item.Descending, NullsFirst: item.Nulls == "FIRST" || item.Nulls == "" && !item.Descending}
}
