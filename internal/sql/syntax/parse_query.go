package syntax

import "strings"

var (
	queryStarts    = setOf("SELECT WITH VALUES TABLE")
	queryContinues = setOf("UNION INTERSECT EXCEPT MINUS ORDER LIMIT OFFSET FETCH")
)

func (p *parser) query() *Query {
	defer p.leave(p.enter())
	q := &Query{Pos: p.pos()}
	if p.accept("WITH") {
		p.refuse("RECURSIVE")
		q.With = list(p, func() CTE {
			cte := CTE{Name: p.ident(), Columns: p.optionalColumns()}
			p.expect("AS")
			cte.Query = parenthesized(p, p.query)
			return cte
		})
	}
	return p.finishQuery(q, p.queryPrimary())
}

// queryAfter reads the rest of a query whose first operand has been read.
func (p *parser) queryAfter(first *Query) *Query {
	p.grow()
	return p.finishQuery(&Query{Pos: first.Pos}, unwrap(first))
}

// unwrap drops parentheses that hold no clause of their own.
func unwrap(q *Query) QueryBody {
	if q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil {
		return q.Body
	}
	return q
}

func (p *parser) finishQuery(q *Query, first QueryBody) *Query {
	q.Body = p.intersections(first)
	for p.is("UNION") || p.is("EXCEPT") || p.is("MINUS") {
		op := p.setOp(q.Body)
		op.Right = p.unionOperand()
		q.Body = op
	}
	q.OrderBy = p.orderBy()
	if p.accept("LIMIT") && !p.accept("ALL") {
		q.Limit = p.rowCount()
	}
	if p.accept("OFFSET") {
		q.Offset = p.rowCount()
		p.acceptAny("ROWS", "ROW")
	}
	if q.Limit == nil && p.accept("LIMIT") {
		q.Limit = p.rowCount()
	}
	if q.Limit == nil && p.accept("FETCH") {
		p.expectAny("FIRST", "NEXT")
		if q.Limit = (&Literal{p.pos(), IntegerLiteral, "1"}); !p.is("ROW") && !p.is("ROWS") {
			q.Limit = p.rowCount()
		}
		p.expectAny("ROWS", "ROW")
		p.refuse("WITH TIES")
		p.expect("ONLY")
	}
	return q
}

func (p *parser) rowCount() Expr {
	if !p.is("?") && (p.token.kind != numberToken || strings.ContainsAny(p.token.text, ".eE")) {
		p.expected("a number of rows")
	}
	return p.primary()
}

func (p *parser) setOp(left QueryBody) *SetOp {
	p.grow()
	t := p.advance()
	if t.key == "MINUS" {
		t.key = "EXCEPT"
	}
	return &SetOp{Pos: t.Start, Op: t.key, All: p.acceptAny("ALL", "DISTINCT") == "ALL", Left: left}
}

func (p *parser) unionOperand() QueryBody {
	defer p.leave(p.enter())
	return p.intersections(p.queryPrimary())
}

func (p *parser) intersections(left QueryBody) QueryBody {
	for p.is("INTERSECT") {
		op := p.setOp(left)
		op.Right = p.queryPrimary()
		left = op
	}
	return left
}

func (p *parser) queryPrimary() QueryBody {
	pos := p.pos()
	switch {
	case p.is("("):
		return unwrap(parenthesized(p, p.query))
	case p.accept("VALUES"):
		return &Values{pos, list(p, func() []Expr {
			e := p.expr()
			if row, ok := asCall(e, "ROW"); ok {
				return row.Args
			}
			return []Expr{e}
		})}
	case p.accept("TABLE"):
		return &Select{Pos: pos, Items: []SelectItem{{Expr: &Star{Pos: pos}}}, From: p.tableName(p.path())}
	}
	p.expect("SELECT")
	s := &Select{Pos: pos, Hints: p.hints(), Distinct: p.acceptAny("DISTINCT", "ALL") == "DISTINCT"}
	s.Items = list(p, p.selectItem)
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.Where = p.optionalExpr("WHERE")
	if p.clause("GROUP", "BY") {
		s.GroupDistinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
		s.GroupBy = list(p, p.groupItem)
	}
	s.Having = p.optionalExpr("HAVING")
	if p.accept("WINDOW") {
		s.Windows = list(p, func() NamedWindow {
			name := p.ident()
			p.expect("AS")
			return NamedWindow{name, p.window()}
		})
	}
	s.Qualify = p.optionalExpr("QUALIFY")
	return s
}

func (p *parser) selectItem() SelectItem {
	item := SelectItem{Expr: p.exprOrStar()}
	if _, star := item.Expr.(*Star); !star {
		item.Alias = p.optionalAlias()
	}
	return item
}

func (p *parser) groupItem() Expr {
	defer p.leave(p.enter())
	pos := p.pos()
	switch {
	case p.accept("( )"):
		return call(pos, "ROW")
	case p.accept("GROUPING SETS"):
		return call(pos, "GROUPING SETS", parenList(p, p.groupItem)...)
	}
	return p.expr()
}

// hints parses the hint comment before the current token, if there is one.
// Where this is not called, a hint is a plain comment.
func (p *parser) hints() []Hint {
	span := p.token.hint
	if span.End == 0 {
		return nil
	}
	h := &parser{lexer: lexer{p.lexer.source[:span.End], int(span.Start)}, start: span.Start}
	h.advance()
	var hints []Hint
	for h.token.kind != endToken {
		hints = append(hints, h.hint())
		h.accept(",")
	}
	return hints
}

func (p *parser) hint() Hint {
	name := p.anyIdent()
	hint := Hint{Pos: name.Pos, Name: strings.ToUpper(name.Name)}
	word := func() Ident {
		pos := p.pos()
		switch p.token.kind {
		case stringToken:
			return Ident{pos, p.stringValue()}
		case numberToken:
			return Ident{pos, p.advance().text}
		}
		return Ident{pos, p.path().String()}
	}
	if p.accept("(") {
		for more := !p.is(")"); more; more = p.accept(",") {
			if key := word(); p.accept("=") {
				hint.Options = append(hint.Options, Option{key.Pos, key.Name, word().Name})
			} else {
				hint.Args = append(hint.Args, key)
			}
		}
		p.expect(")")
	}
	return hint
}
