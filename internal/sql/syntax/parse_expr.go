package syntax

import "cmp"

// Precedences, from loose to tight, as in Calcite.
const (
	precOr = iota + 1
	precAnd
	precNot
	precIs
	precCompare
	precBetween
	precAdd
	precMultiply
	precSign
)

var precedences = map[string]int{
	"OR": precOr, "AND": precAnd, "IS": precIs,
	"=": precCompare, "<>": precCompare, "!=": precCompare, "<": precCompare, "<=": precCompare,
	">": precCompare, ">=": precCompare, "OVERLAPS": precCompare,
	"BETWEEN": precBetween, "IN": precBetween, "LIKE": precBetween, "ILIKE": precBetween, "SIMILAR": precBetween,
	"+": precAdd, "-": precAdd, "*": precMultiply, "/": precMultiply, "%": precMultiply, "||": precMultiply,
}

var niladic = setOf("CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP")

var differenceUnits = setOf("YEAR MONTH DAY HOUR MINUTE SECOND")

func call(pos Pos, name string, args ...Expr) *Call { return &Call{Pos: pos, Name: name, Args: args} }

func asCall(e Expr, name string) (*Call, bool) {
	c, ok := e.(*Call)
	return c, ok && c.Name == name
}

func (p *parser) expr() Expr { return p.operators(precOr) }

// optionalExpr reads the expression after keyword, if that comes next.
func (p *parser) optionalExpr(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

func (p *parser) exprOrStar() Expr {
	pos := p.pos()
	if p.accept("*") {
		return &Star{Pos: pos}
	}
	e := p.expr()
	if name, ok := e.(*Name); ok && p.accept(". *") {
		return &Star{pos, name.Path}
	}
	return e
}

// operators reads an expression whose operators bind at least as tightly as lowest.
func (p *parser) operators(lowest int) Expr {
	defer p.leave(p.enter())
	left := p.prefix()
	for {
		pos, op := p.pos(), p.token.key
		prec, negated := precedences[op], false
		switch {
		case op == "NOT" && precedences[p.peek(1).key] == precBetween:
			op, prec, negated = p.peek(1).key, precBetween, true
		case op == "IS" && (p.is("IS DISTINCT") || p.is("IS NOT DISTINCT")):
			prec = precCompare
		}
		if prec < lowest {
			return left
		}
		if negated {
			p.advance()
		}
		p.advance()
		if prec <= precAnd {
			left = p.logical(pos, op, left)
			continue
		}
		if op == "IS" {
			negated = p.accept("NOT")
		}
		p.grow()
		if left = p.infix(pos, op, left); negated {
			p.grow()
			left = call(pos, "NOT", left)
		}
	}
}

func (p *parser) logical(pos Pos, op string, left Expr) Expr {
	chain, ok := asCall(left, op)
	if !ok {
		p.grow()
		chain = call(pos, op, left)
	}
	right := p.operators(precedences[op] + 1)
	if inner, ok := asCall(right, op); ok {
		chain.Args = append(chain.Args, inner.Args...)
	} else {
		chain.Args = append(chain.Args, right)
	}
	return chain
}

// infix reads what follows the operator op.
func (p *parser) infix(pos Pos, op string, left Expr) Expr {
	tighter := precedences[op] + 1
	switch op {
	case "IS":
		switch test := p.expectAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"); test {
		case "DISTINCT FROM":
			return call(pos, "IS "+test, left, p.operators(precCompare+1))
		case "JSON":
			return call(pos, "IS JSON", left, p.symbol("VALUE", "OBJECT", "ARRAY", "SCALAR"))
		default:
			return call(pos, "IS "+test, left)
		}
	case "BETWEEN":
		if p.acceptAny("SYMMETRIC", "ASYMMETRIC") == "SYMMETRIC" {
			op = "BETWEEN SYMMETRIC"
		}
		low := p.operators(tighter)
		p.expect("AND")
		return call(pos, op, left, low, p.operators(tighter))
	case "IN":
		return call(pos, op, append([]Expr{left}, p.queryOrList()...)...)
	case "LIKE", "ILIKE", "SIMILAR":
		if op == "SIMILAR" {
			p.expect("TO")
			op = "SIMILAR TO"
		}
		c := call(pos, op, left, p.operators(tighter))
		if p.accept("ESCAPE") {
			c.Args = append(c.Args, p.operators(tighter))
		}
		return c
	case "OVERLAPS":
		a, okA := asCall(left, "ROW")
		b, okB := asCall(p.operators(tighter), "ROW")
		if !okA || !okB || len(a.Args) != 2 || len(b.Args) != 2 {
			p.fail(pos, "OVERLAPS needs (start, end) on each side")
		}
		return call(pos, op, a.Args[0], a.Args[1], b.Args[0], b.Args[1])
	case "!=":
		p.fail(pos, "Flink SQL has no != operator; write <>")
	}
	if precedences[op] == precCompare && (p.is("SOME (") || p.is("ANY (") || p.is("ALL (")) {
		name := "SOME"
		if p.advance().key == "ALL" {
			name = "ALL"
		}
		return call(pos, name, append([]Expr{left, &Symbol{pos, op}}, p.queryOrList()...)...)
	}
	return call(pos, op, left, p.operators(tighter))
}

// symbol reads one of the phrases. The first is the default.
func (p *parser) symbol(phrases ...string) *Symbol {
	name := cmp.Or(p.acceptAny(phrases...), phrases[0])
	return &Symbol{p.previous.Start, name}
}

func (p *parser) prefix() Expr {
	pos := p.pos()
	switch {
	case p.accept("NOT"):
		return call(pos, "NOT", p.operators(precNot))
	case p.accept("+"):
		return p.operators(precSign)
	case p.accept("-"):
		if p.token.kind == numberToken {
			return p.number(pos, "-")
		}
		return call(pos, "NEGATE", p.operators(precSign))
	case p.inMatch && (p.is("RUNNING") || p.is("FINAL")) && p.peek(1).isName() && p.peek(2).key == "(":
		return call(pos, p.advance().key, p.operators(precSign))
	}
	e := p.primary()
	for {
		pos := p.pos()
		switch {
		case p.accept("["):
			p.grow()
			e = call(pos, "ITEM", e, p.expr())
			p.expect("]")
		case p.is(".") && p.peek(1).key != "*":
			p.advance()
			p.grow()
			field := p.anyIdent()
			e = call(pos, "FIELD", e, &Literal{field.Pos, StringLiteral, field.Name})
		default:
			return e
		}
	}
}

func (p *parser) primary() Expr {
	if e := p.literal(); e != nil {
		return e
	}
	pos, key := p.pos(), p.token.key
	switch {
	case p.accept("?"):
		p.params++
		return &Param{pos, p.params - 1}
	case p.is("( )"):
		p.fail(pos, "expected an expression between the parentheses")
	case key == "(" || p.is("PERIOD ("):
		p.accept("PERIOD")
		items := p.queryOrList()
		if len(items) > 1 {
			return call(pos, "ROW", items...)
		}
		if minus, ok := asCall(items[0], "-"); ok && differenceUnits[p.token.key] {
			return call(pos, "TIME DIFFERENCE", &Symbol{p.pos(), p.intervalRange().From}, minus.Args[0], minus.Args[1])
		}
		return items[0]
	case p.accept("CASE"):
		return p.caseExpr(pos)
	case p.accept("ARRAY [") || p.accept("MAP ["):
		return call(pos, key, listUntil(p, "]", p.expr)...)
	case p.is("EXISTS ("):
		p.advance()
		return call(pos, key, parenthesized(p, p.subquery))
	case (key == "ARRAY" || key == "MAP" || key == "MULTISET") && p.peek(1).key == "(" && queryStarts[p.peek(2).key]:
		p.advance()
		return call(pos, key+" QUERY", parenthesized(p, p.subquery))
	case niladic[key] && p.peek(1).key != "(":
		p.advance()
		return call(pos, key)
	case !p.token.isName():
		p.expected("an expression")
	}
	path := p.path()
	if p.is("(") {
		return p.function(path)
	}
	return &Name{pos, path}
}

func (p *parser) subquery() Expr {
	pos := p.pos()
	return &Subquery{pos, p.query(), p.textFrom(pos)}
}

// queryOrList reads a query or expressions in parentheses. A query that itself
// starts with a parenthesis is read as an expression until it proves longer.
func (p *parser) queryOrList() []Expr {
	return parenthesized(p, func() []Expr {
		if queryStarts[p.token.key] {
			return []Expr{p.subquery()}
		}
		pos := p.pos()
		items := list(p, p.expr)
		if first, ok := items[0].(*Subquery); ok && len(items) == 1 && queryContinues[p.token.key] {
			items[0] = &Subquery{pos, p.queryAfter(first.Query), p.textFrom(pos)}
		}
		return items
	})
}

func (p *parser) caseExpr(pos Pos) Expr {
	c := call(pos, "CASE")
	simple := !p.is("WHEN")
	if simple {
		c = call(pos, "SIMPLE CASE", p.expr())
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		tests := []Expr{p.expr()}
		for simple && p.accept(",") {
			tests = append(tests, p.expr())
		}
		p.expect("THEN")
		start, before := p.pos(), p.repeated
		result := p.expr()
		// Sharing the result multiplies what a walk visits, so it counts as repeated text.
		p.repeated += (len(tests) - 1) * (int(p.pos()-start) + p.repeated - before)
		if p.repeated > MaxStatementBytes {
			p.fail(pos, "this CASE repeats its results past the limit of %d MiB; use WHEN x IN (...)", MaxStatementBytes>>20)
		}
		for _, test := range tests {
			c.Args = append(c.Args, test, result)
		}
	}
	c.Args = append(c.Args, cmp.Or(p.optionalExpr("ELSE"), Expr(&Literal{pos, NullLiteral, "NULL"})))
	p.expect("END")
	return c
}
