package syntax

func (p *parser) alter() Command {
	a := &Alter{Pos: p.advance().Start, View: p.advance().key == "VIEW", IfExists: p.accept("IF EXISTS"), Name: p.path(), Places: map[string]Ident{}}
	if a.View {
		p.refuse("AS")
		a.Action = p.expectAny("RENAME TO")
	} else {
		a.Action = p.expectAny("RENAME TO", "RENAME", "SET", "RESET", "ADD", "MODIFY", "DROP")
	}
	p.refuse("PARTITION", "DISTRIBUTION")
	switch a.Action {
	case "RENAME TO":
		a.NewName = p.path()
	case "RENAME":
		old := p.ident()
		p.expect("TO")
		a.Columns = []Ident{old, p.ident()}
	case "SET":
		a.Options = parenList(p, p.option)
	case "RESET":
		a.Options = parenList(p, func() Option { return Option{Pos: p.pos(), Key: p.stringValue()} })
	case "DROP":
		p.dropped(a)
	default:
		several := p.accept("(")
		for more := true; more; more = several && p.accept(",") {
			p.placedElement(a)
		}
		if several {
			p.expect(")")
		}
	}
	return a
}

func (p *parser) dropped(a *Alter) {
	p.refuse("CONSTRAINT")
	switch {
	case p.accept("WATERMARK"):
		a.Elements.Watermark = &Watermark{}
	case p.accept("PRIMARY KEY"):
		a.Elements.PrimaryKey = &PrimaryKey{}
	case p.is("("):
		a.Columns = parenList(p, p.ident)
	default:
		a.Columns = []Ident{p.ident()}
	}
}

func (p *parser) placedElement(a *Alter) {
	before := len(a.Elements.Columns)
	if p.tableElement(&a.Elements); len(a.Elements.Columns) == before {
		return
	}
	switch c := a.Elements.Columns[before]; {
	case c.Type == nil && c.Expr == nil:
		p.fail(c.Name.Pos, "the column %s needs a data type", c.Name.Name)
	case p.accept("FIRST"):
		a.Places[c.Name.Name] = Ident{}
	case p.accept("AFTER"):
		a.Places[c.Name.Name] = p.ident()
	}
}
