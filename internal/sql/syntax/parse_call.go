package syntax

import (
	"strings"
)

// function reads a call from its opening parenthesis on.
func (p *parser) function(name Path) *Call {
	c := call(name[0].Pos, strings.ToUpper(name.String()))
	switch c.Name {
	case "AND", "OR", "NOT", "IN", "CASE", "LIKE", "BETWEEN", "ALL":
		p.fail(c.Pos, "%s is an operator, not a function", c.Name)
	case "CEILING":
		c.Name = "CEIL"
	}
	p.expect("(")
	if c.Args = p.keywordArgs(c); c.Args == nil && !p.is(")") {
		c.Distinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
		c.Args = list(p, p.argument)
		p.nullTreatment(c)
	}
	p.expect(")")
	p.nullTreatment(c)
	if p.accept("WITHIN GROUP") {
		p.expect("( ORDER BY")
		c.WithinGroup = list(p, p.orderItem)
		p.expect(")")
	}
	if p.accept("FILTER (") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("OVER") {
		if p.is("(") {
			c.Over = p.window()
		} else {
			c.Over = &Window{Pos: p.pos()}
			c.Over.Base = p.ident()
		}
	}
	return c
}

func (p *parser) nullTreatment(c *Call) {
	if treatment := p.acceptAny("IGNORE NULLS", "RESPECT NULLS"); treatment != "" {
		c.IgnoreNulls = treatment == "IGNORE NULLS"
	}
}

func (p *parser) argument() Expr {
	if p.peek(1).key != "=>" {
		return p.argumentValue()
	}
	name := p.anyIdent()
	p.advance()
	return &NamedArg{name.Pos, name, p.argumentValue()}
}

func (p *parser) argumentValue() Expr {
	pos := p.pos()
	var table TableExpr
	switch {
	case p.is("DEFAULT ,") || p.is("DEFAULT )"):
		return p.symbol("DEFAULT")
	case p.accept("TABLE"):
		if p.is("(") {
			table = p.tablePrimary()
		} else {
			table = p.tableName(p.path())
		}
	case queryStarts[p.token.key]:
		return p.subquery()
	default:
		e := p.exprOrStar()
		sub, ok := e.(*Subquery)
		if !ok || !p.is("PARTITION") && !p.is("ORDER") {
			return e
		}
		table = &Derived{Pos: pos, Query: sub.Query}
	}
	arg := &TableArg{Pos: pos, Table: table}
	if p.clause("PARTITION", "BY") {
		arg.PartitionBy = tableArgKeys(p, func() Expr { return p.operators(precSign) })
	}
	if p.clause("ORDER", "BY") {
		arg.OrderBy = tableArgKeys(p, p.orderItem)
	}
	arg.Text = p.textFrom(pos)
	return arg
}

// tableArgKeys reads keys in parentheses, or bare ones up to the next argument.
func tableArgKeys[T any](p *parser, key func() T) []T {
	if p.is("(") {
		return parenList(p, key)
	}
	keys := []T{key()}
	for p.is(",") && p.peek(1).isName() && p.peek(1).key != "INTERVAL" && p.peek(2).key != "(" && p.peek(2).key != "=>" {
		p.advance()
		keys = append(keys, key())
	}
	return keys
}

// keywordArgs reads the arguments of a function that has a syntax of its own.
// For any other it reads nothing and returns nil.
func (p *parser) keywordArgs(c *Call) []Expr {
	switch c.Name {
	case "CAST", "TRY_CAST":
		return []Expr{p.expr(), p.typeAfter("AS")}
	case "EXTRACT":
		return []Expr{p.timeUnit(), p.exprAfter("FROM")}
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		return []Expr{p.timeUnit(), p.exprAfter(","), p.exprAfter(",")}
	case "FLOOR", "CEIL":
		args := []Expr{p.expr()}
		if p.accept("TO") {
			args = append(args, p.timeUnit())
		}
		return args
	case "SUBSTRING":
		return p.optionalArg([]Expr{p.expr(), p.exprAfter("FROM", ",")}, "FOR", ",")
	case "POSITION":
		return p.optionalArg([]Expr{p.operators(precAdd), p.exprAfter("IN", ",")}, "FROM", ",")
	case "OVERLAY":
		return p.optionalArg([]Expr{p.expr(), p.exprAfter("PLACING", ","), p.exprAfter("FROM", ",")}, "FOR", ",")
	case "TRIM":
		side, space := p.symbol("BOTH", "LEADING", "TRAILING"), &Literal{c.Pos, StringLiteral, " "}
		if p.accept("FROM") {
			return []Expr{side, space, p.expr()}
		}
		first := p.expr()
		if p.accept("FROM") {
			return []Expr{side, first, p.expr()}
		}
		return []Expr{side, space, first}
	case "JSON_EXISTS":
		args := []Expr{p.expr(), p.exprAfter(",")}
		if p.is(")") {
			return append(args, &Symbol{c.Pos, "FALSE"})
		}
		args = append(args, &Symbol{p.pos(), p.expectAny("FALSE", "TRUE", "UNKNOWN", "ERROR")})
		p.expect("ON ERROR")
		return args
	case "JSON_VALUE", "JSON_QUERY":
		return p.jsonPathArgs(c)
	case "JSON_OBJECT", "JSON_OBJECTAGG", "JSON_ARRAY", "JSON_ARRAYAGG":
		return p.jsonConstructorArgs(c)
	}
	return nil
}

func (p *parser) typeAfter(keyword string) Expr {
	p.expect(keyword)
	return p.dataType()
}

func (p *parser) exprAfter(separators ...string) Expr {
	p.expectAny(separators...)
	return p.expr()
}

func (p *parser) optionalArg(args []Expr, separators ...string) []Expr {
	if p.acceptAny(separators...) == "" {
		return args
	}
	return append(args, p.expr())
}

func (p *parser) jsonPathArgs(c *Call) []Expr {
	args := []Expr{p.expr(), p.exprAfter(","), &Type{Pos: c.Pos, Name: "STRING"}}
	if p.accept("RETURNING") {
		args[2] = p.dataType()
	}
	if c.Name == "JSON_QUERY" {
		wrapper := &Symbol{p.pos(), "WITHOUT"}
		if word := p.acceptAny("WITHOUT", "WITH"); word != "" {
			if word == "WITH" {
				wrapper = p.symbol("UNCONDITIONAL", "CONDITIONAL")
			}
			p.accept("ARRAY")
			p.expect("WRAPPER")
		}
		args = append(args, wrapper)
	}
	var onEmpty, onError Expr = &Symbol{c.Pos, "NULL"}, &Symbol{c.Pos, "NULL"}
	for !p.is(")") {
		var behavior Expr
		if pos := p.pos(); c.Name == "JSON_QUERY" {
			behavior = &Symbol{pos, p.expectAny("NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT")}
		} else if word := p.expectAny("NULL", "ERROR", "DEFAULT"); word != "DEFAULT" {
			behavior = &Symbol{pos, word}
		} else {
			behavior = p.expr()
		}
		if p.expectAny("ON EMPTY", "ON ERROR") == "ON EMPTY" {
			onEmpty = behavior
		} else {
			onError = behavior
		}
	}
	return append(args, onEmpty, onError)
}

func (p *parser) jsonConstructorArgs(c *Call) []Expr {
	object := strings.HasPrefix(c.Name, "JSON_OBJECT")
	onNull := &Symbol{c.Pos, "ABSENT"}
	if object {
		onNull.Name = "NULL"
	}
	args := []Expr{onNull}
	for more := !p.is(")") && !p.is("NULL ON") && !p.is("ABSENT ON"); more; more = p.accept(",") {
		// Before a separator, KEY is the name of a column.
		if object && p.is("KEY") && !p.is("KEY :") && !p.is("KEY ,") && !p.is("KEY VALUE") {
			p.advance()
		}
		if args = append(args, p.expr()); object {
			args = append(args, p.exprAfter("VALUE", ":", ","))
		}
		p.refuse("FORMAT JSON", "ORDER BY")
	}
	if word := p.acceptAny("NULL", "ABSENT"); word != "" {
		onNull.Name = word
		p.expect("ON NULL")
	}
	return args
}

func (p *parser) orderItem() OrderItem {
	item := OrderItem{Expr: p.expr(), Descending: p.acceptAny("ASC", "DESC") == "DESC"}
	if p.accept("NULLS") {
		item.Nulls = p.expectAny("FIRST", "LAST")
	}
	return item
}

func (p *parser) orderBy() []OrderItem {
	if !p.clause("ORDER", "BY") {
		return nil
	}
	return list(p, p.orderItem)
}

func (p *parser) partitionBy() []Expr {
	if !p.clause("PARTITION", "BY") {
		return nil
	}
	return list(p, p.expr)
}

func (p *parser) window() *Window {
	w := &Window{Pos: p.pos()}
	p.expect("(")
	if p.token.isName() && !p.is("PARTITION") && !p.is("ROWS") && !p.is("RANGE") && p.peek(1).key != "BY" {
		w.Base = p.ident()
	}
	w.PartitionBy, w.OrderBy = p.partitionBy(), p.orderBy()
	p.refuse("GROUPS")
	pos := p.pos()
	if unit := p.acceptAny("ROWS", "RANGE"); unit != "" {
		between := p.accept("BETWEEN")
		f := &Frame{pos, unit == "ROWS", p.bound(), Bound{Kind: CurrentRow}}
		if between {
			p.expect("AND")
			f.End = p.bound()
		}
		if f.Start.Kind > f.End.Kind || f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding {
			p.fail(pos, "this frame ends before it starts")
		}
		w.Frame = f
	}
	p.accept("EXCLUDE NO OTHERS")
	p.refuse("EXCLUDE")
	p.expect(")")
	return w
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT ROW") {
		return Bound{Kind: CurrentRow}
	}
	before, after := Bound{Kind: UnboundedPreceding}, Bound{Kind: UnboundedFollowing}
	if !p.accept("UNBOUNDED") {
		offset := p.operators(precAdd)
		before, after = Bound{Preceding, offset}, Bound{Following, offset}
	}
	if p.expectAny("PRECEDING", "FOLLOWING") == "PRECEDING" {
		return before
	}
	return after
}
