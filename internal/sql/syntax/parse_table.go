package syntax

import "cmp"

func (p *parser) from() TableExpr {
	defer p.leave(p.enter())
	left := p.tableRef()
	for {
		j := &Join{Pos: p.pos(), Left: left, Kind: CrossJoin}
		if apply := p.acceptAny("CROSS APPLY", "OUTER APPLY"); apply != "" {
			p.grow()
			j.Right = p.tableRef()
			makeLateral(j.Right)
			if apply == "OUTER APPLY" {
				j.Kind, j.On = LeftJoin, &Literal{j.Pos, BooleanLiteral, "TRUE"}
			}
		} else if p.accept(",") || p.clause("CROSS", "JOIN") {
			p.grow()
			j.Right = p.tableRef()
		} else if !p.qualifiedJoin(j) {
			return left
		}
		left = j
	}
}

// qualifiedJoin fills in j if a join that can have a condition comes next.
func (p *parser) qualifiedJoin(j *Join) bool {
	j.Natural = p.accept("NATURAL")
	kind := p.acceptAny("INNER", "LEFT", "RIGHT", "FULL")
	if kind == "" && !j.Natural && !p.is("JOIN") {
		return false
	}
	if j.Kind = cmp.Or(JoinKind(kind), InnerJoin); j.Kind != InnerJoin {
		p.accept("OUTER")
	}
	p.refuse("SEMI JOIN", "ANTI JOIN", "ASOF JOIN")
	p.expect("JOIN")
	p.grow()
	if j.Right = p.tableRef(); j.Natural {
		return true
	}
	if j.On = p.optionalExpr("ON"); j.On == nil && p.accept("USING") {
		j.Using = parenList(p, p.ident)
	}
	return true
}

func makeLateral(table TableExpr) {
	switch t := table.(type) {
	case *Aliased:
		makeLateral(t.Table)
	case *Derived:
		t.Lateral = true
	case *TableFunc:
		t.Lateral = true
	}
}

func (p *parser) tableRef() TableExpr {
	table := p.aliased(p.tablePrimary())
	if p.is("MATCH_RECOGNIZE") {
		table = p.aliased(p.match(table))
	}
	p.refuse("TABLESAMPLE")
	return table
}

func (p *parser) aliased(table TableExpr) TableExpr {
	// Taken for aliases, these words would silently turn the join into an inner one.
	p.refuse("SEMI JOIN", "ANTI JOIN", "ASOF JOIN")
	if p.is("PIVOT (") || p.is("UNPIVOT (") {
		p.refuse("PIVOT", "UNPIVOT")
	}
	alias := p.optionalAlias()
	if alias.Name == "" {
		return table
	}
	return &Aliased{table.Position(), table, alias, p.optionalColumns()}
}

func (p *parser) tablePrimary() TableExpr {
	defer p.leave(p.enter())
	pos := p.pos()
	switch {
	case p.accept("LATERAL"):
		table := p.tablePrimary()
		makeLateral(table)
		return table
	case p.token.kind == stringToken:
		return &File{pos, p.stringValue(), p.hints()}
	case p.accept("UNNEST ("):
		args := list(p, p.expr)
		p.expect(")")
		return &Unnest{pos, args, p.clause("WITH", "ORDINALITY")}
	case p.clause("TABLE", "("):
		c := p.function(p.path())
		p.expect(")")
		return &TableFunc{Pos: pos, Call: c}
	case p.is("("):
		return parenthesized(p, p.nestedTable)
	case p.is("VALUES"):
		return &Derived{Pos: pos, Query: &Query{Pos: pos, Body: p.queryPrimary()}}
	}
	path := p.path()
	if p.is("(") {
		return &TableFunc{Pos: pos, Call: p.function(path)}
	}
	return p.tableName(path)
}

// nestedTable reads a query or a join inside parentheses.
func (p *parser) nestedTable() TableExpr {
	pos := p.pos()
	if queryStarts[p.token.key] && !p.is("TABLE (") {
		return &Derived{Pos: pos, Query: p.query()}
	}
	table := p.from()
	if first, ok := table.(*Derived); ok && queryContinues[p.token.key] {
		first.Query = p.queryAfter(first.Query)
	}
	return table
}

func (p *parser) tableName(path Path) *TableName {
	t := &TableName{Pos: path[0].Pos, Path: path, Hints: p.hints()}
	if p.clause("FOR", "SYSTEM_TIME AS OF") {
		t.AsOf = p.operators(precAdd)
	}
	return t
}

func (p *parser) match(input TableExpr) TableExpr {
	m := &Match{Pos: p.pos(), Input: input, Skip: "TO NEXT ROW"}
	p.expect("MATCH_RECOGNIZE (")
	p.grow()
	defer func(outer bool) { p.inMatch = outer }(p.inMatch)
	p.inMatch = true
	m.PartitionBy, m.OrderBy = p.partitionBy(), p.orderBy()
	if p.accept("MEASURES") {
		m.Measures = list(p, func() SelectItem {
			e := p.expr()
			p.expect("AS")
			return SelectItem{e, p.ident()}
		})
	}
	m.AllRows = !p.clause("ONE", "ROW PER MATCH") && p.clause("ALL", "ROWS PER MATCH")
	if p.clause("AFTER", "MATCH SKIP") {
		if m.Skip = p.expectAny("PAST LAST ROW", "TO NEXT ROW", "TO FIRST", "TO LAST", "TO"); m.Skip == "TO" {
			m.Skip = "TO LAST"
		}
		if m.Skip == "TO FIRST" || m.Skip == "TO LAST" {
			m.SkipTo = p.ident()
		}
	}
	p.expect("PATTERN")
	m.Pattern = parenthesized(p, p.pattern)
	m.Within = p.optionalExpr("WITHIN")
	if p.accept("SUBSET") {
		m.Subsets = list(p, func() Subset {
			name := p.ident()
			p.expect("=")
			return Subset{name, parenList(p, p.ident)}
		})
	}
	p.expect("DEFINE")
	m.Define = list(p, func() SelectItem { return SelectItem{Alias: p.ident(), Expr: p.exprAfter("AS")} })
	p.expect(")")
	return m
}

func (p *parser) pattern() *Pattern {
	defer p.leave(p.enter())
	var choices []*Pattern
	for more := true; more; more = p.accept("|") {
		steps := []*Pattern{p.quantified(p.patternPrimary())}
		for p.token.isName() || p.is("(") || p.is("{ -") || p.is("^") {
			steps = append(steps, p.quantified(p.patternPrimary()))
		}
		choices = append(choices, combine(PatternSequence, steps))
	}
	return combine(PatternAlternation, choices)
}

func combine(kind PatternKind, parts []*Pattern) *Pattern {
	if len(parts) == 1 {
		return parts[0]
	}
	return &Pattern{Pos: parts[0].Pos, Kind: kind, Parts: parts}
}

func (p *parser) patternPrimary() *Pattern {
	pos := p.pos()
	switch {
	case p.is("^") || p.is("$"):
		p.fail(pos, "the pattern anchor %s is not supported", p.token.text)
	case p.is("("):
		return parenthesized(p, p.pattern)
	case p.accept("PERMUTE ("):
		parts := list(p, p.pattern)
		p.expect(")")
		return &Pattern{Pos: pos, Kind: PatternPermute, Parts: parts}
	case p.accept("{ -"):
		parts := []*Pattern{p.pattern()}
		p.expect("- }")
		return &Pattern{Pos: pos, Kind: PatternExclude, Parts: parts}
	}
	return &Pattern{Pos: pos, Variable: p.ident()}
}

func (p *parser) quantified(part *Pattern) *Pattern {
	r := &Pattern{Pos: p.pos(), Kind: PatternRepeat, Parts: []*Pattern{part}, Max: -1}
	switch {
	case p.accept("*"):
	case p.accept("+"):
		r.Min = 1
	case p.accept("?"):
		r.Max = 1
	case !p.is("{ -") && p.accept("{"):
		if !p.is(",") {
			r.Min = p.integer()
		}
		if !p.accept(",") {
			r.Max = r.Min
		} else if !p.is("}") {
			r.Max = p.integer()
		}
		if p.expect("}"); r.Max >= 0 && r.Max < r.Min {
			p.fail(r.Pos, "this quantifier's minimum is above its maximum")
		}
	default:
		return part
	}
	r.Reluctant = p.accept("?")
	return r
}
