package syntax

func (p *parser) create() Command {
	t := &CreateTable{Pos: p.pos(), Create: p.accept("CREATE")}
	t.Replace = !t.Create && p.accept("REPLACE") || p.accept("OR REPLACE")
	if p.accept("OR ALTER") {
		p.refuseObject(t.Pos)
		p.unsupported(t.Pos)
	}
	t.Temporary = p.accept("TEMPORARY")
	p.refuseObject(t.Pos)
	view := p.expectAny("TABLE", "VIEW") == "VIEW"
	if view && t.Replace {
		p.unsupported(t.Pos)
	}
	t.IfNotExists, t.Name = p.clause("IF", "NOT EXISTS"), p.path()
	if view {
		v := &CreateView{Pos: t.Pos, Name: t.Name, Temporary: t.Temporary, IfNotExists: t.IfNotExists}
		v.Columns, v.Comment = p.optionalColumns(), p.comment()
		p.expect("AS")
		start := p.pos()
		v.Query, v.QuerySpan = p.query(), p.spanFrom(start)
		return v
	}
	if p.accept("(") {
		for more := true; more; more = p.accept(",") {
			p.tableElement(t)
		}
		p.expect(")")
	}
	t.Comment, t.Distribution = p.comment(), p.distribution()
	if p.clause("PARTITIONED", "BY") {
		t.PartitionedBy = parenList(p, p.ident)
	}
	t.Options = p.options()
	if t.Replace || p.is("AS") {
		p.expect("AS")
		t.As = p.query()
		return t
	}
	if p.is("LIKE") {
		t.Like = p.like()
	}
	for _, c := range t.Columns {
		if c.Type == nil && c.Expr == nil {
			p.fail(c.Name.Pos, "the column %s needs a data type", c.Name.Name)
		}
	}
	return t
}

func (p *parser) comment() string {
	if !p.accept("COMMENT") {
		return ""
	}
	return p.stringValue()
}

func (p *parser) options() []Option {
	if !p.clause("WITH", "(") {
		return nil
	}
	return listUntil(p, ")", p.option)
}

func (p *parser) option() Option {
	pos := p.pos()
	key := p.stringValue()
	p.expect("=")
	return Option{pos, key, p.stringValue()}
}

func (p *parser) tableElement(t *CreateTable) {
	pos := p.pos()
	if p.accept("WATERMARK FOR") {
		if t.Watermark != nil {
			p.fail(pos, "a table can have only one watermark")
		}
		t.Watermark = &Watermark{Pos: pos, Column: p.ident()}
		p.expect("AS")
		t.Watermark.Expr, t.Watermark.ExprSpan = p.spannedExpr()
		return
	}
	if p.is("CONSTRAINT") || p.is("PRIMARY KEY") || p.is("UNIQUE (") {
		p.primaryKey(t, nil)
		return
	}
	c := Column{Name: p.ident()}
	if p.accept("AS") {
		c.Expr, c.ExprSpan = p.spannedExpr()
	} else if !p.is(",") && !p.is(")") {
		if c.Type = p.dataType(); p.accept("METADATA") {
			if c.Metadata = c.Name.Name; p.accept("FROM") {
				c.Metadata = p.stringValue()
			}
			if c.Metadata == "" {
				p.fail(p.previous.Start, "a metadata key cannot be empty")
			}
			c.Virtual = p.accept("VIRTUAL")
		} else if p.is("CONSTRAINT") || p.is("PRIMARY") || p.is("UNIQUE") {
			p.primaryKey(t, []Ident{c.Name})
		}
	}
	c.Comment = p.comment()
	t.Columns = append(t.Columns, c)
}

func (p *parser) spannedExpr() (Expr, Span) {
	start := p.pos()
	e := p.expr()
	return e, p.spanFrom(start)
}

// primaryKey reads a constraint on columns, or with nil one that lists its own.
func (p *parser) primaryKey(t *CreateTable, columns []Ident) {
	key := &PrimaryKey{Pos: p.pos(), Columns: columns}
	if p.accept("CONSTRAINT") {
		key.Name = p.ident()
	}
	p.refuse("UNIQUE")
	if p.expect("PRIMARY KEY"); t.PrimaryKey != nil {
		p.fail(key.Pos, "a table can have only one primary key")
	}
	if columns == nil {
		key.Columns = parenList(p, p.ident)
	}
	key.NotEnforced = !p.accept("ENFORCED") && p.clause("NOT", "ENFORCED")
	t.PrimaryKey = key
}

func (p *parser) distribution() *Distribution {
	d := &Distribution{Pos: p.pos()}
	if !p.accept("DISTRIBUTED") {
		return nil
	}
	if p.accept("BY") {
		d.Kind, d.Columns = p.acceptAny("HASH", "RANGE"), parenList(p, p.ident)
	}
	if d.Columns == nil || p.is("INTO") {
		p.expect("INTO")
		if d.Buckets = p.integer(); d.Buckets == 0 {
			p.fail(p.previous.Start, "the number of buckets must be positive")
		}
		p.expect("BUCKETS")
	}
	return d
}

func (p *parser) like() *Like {
	like := &Like{Pos: p.advance().Start, Table: p.path()}
	if !p.accept("(") {
		return like
	}
	for !p.accept(")") {
		pos := p.pos()
		like.Options = append(like.Options, LikeOption{
			pos,
			p.expectAny("INCLUDING", "EXCLUDING", "OVERWRITING"),
			p.expectAny("ALL", "CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA", "OPTIONS", "PARTITIONS", "WATERMARKS"),
		})
		p.accept(",")
	}
	return like
}
