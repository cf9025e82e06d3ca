package syntax

import "strings"

var (
	unsupportedVerbs   = setOf("ADD ALTER ANALYZE CALL COMPILE DELETE LOAD MERGE REMOVE STOP TRUNCATE UNLOAD UPDATE UPSERT")
	unsupportedObjects = setOf(`CATALOG CONNECTION DATABASE FUNCTION JAR JARS JOB JOBS MATERIALIZED MODEL MODELS MODULE MODULES
		PARTITIONS PLAN PROCEDURES SYSTEM FULL`)
)

func (p *parser) script() (statements []Statement) {
	for p.token.kind != endToken {
		if p.start = p.pos(); p.accept(";") {
			continue
		}
		p.params, p.peak, p.repeated = 0, 0, 0
		command := p.command()
		statements = append(statements, Statement{p.spanFrom(p.start), command, p.params})
		if !p.atStatementEnd() {
			p.expected("the end of the statement")
		}
	}
	return statements
}

func (p *parser) atStatementEnd() bool { return p.is(";") || p.token.kind == endToken }

// refuseObject fails if the statement is about a kind of object that has no support.
func (p *parser) refuseObject(start Pos) {
	if !unsupportedObjects[p.token.key] {
		return
	}
	if word := p.advance().key; word == "MATERIALIZED" || word == "SYSTEM" || word == "FULL" {
		p.advance()
	}
	p.unsupported(start)
}

func (p *parser) unsupported(start Pos) {
	p.fail(start, "%s statements are not supported", strings.ToUpper(strings.Join(strings.Fields(p.textFrom(start)), " ")))
}

func (p *parser) command() Command {
	pos := p.pos()
	switch {
	case p.is("ALTER TABLE") || p.is("ALTER VIEW"):
		return p.alter()
	case unsupportedVerbs[p.token.key]:
		p.advance()
		p.refuseObject(pos)
		p.acceptAny("TABLE", "VIEW")
		p.unsupported(pos)
	case p.accept("CREATE DATABASE"):
		return &CreateDatabase{Pos: pos, IfNotExists: p.clause("IF", "NOT EXISTS"), Name: p.path(), Comment: p.comment(), Options: p.options()}
	case p.accept("DROP DATABASE"):
		return &DropDatabase{Pos: pos, IfExists: p.accept("IF EXISTS"), Name: p.path(), Cascade: p.acceptAny("RESTRICT", "CASCADE") == "CASCADE"}
	case p.is("CREATE") || p.is("REPLACE"):
		return p.create()
	case p.accept("DROP"):
		d := &Drop{Pos: pos, Temporary: p.accept("TEMPORARY")}
		p.refuseObject(pos)
		d.View, d.IfExists, d.Name = p.expectAny("TABLE", "VIEW") == "VIEW", p.accept("IF EXISTS"), p.path()
		return d
	case p.accept("SHOW"):
		return p.show(pos)
	case p.accept("DESCRIBE") || p.accept("DESC"):
		if at := p.pos(); p.token.kind == stringToken {
			return &Describe{Pos: pos, File: &File{at, p.stringValue(), p.hints()}}
		}
		if p.peek(1).isName() || p.peek(1).kind == stringToken || p.is("MATERIALIZED TABLE") {
			p.refuseObject(pos)
		}
		p.accept("TABLE")
		return &Describe{Pos: pos, Extended: p.peek(1).isName() && p.accept("EXTENDED"), Name: p.path()}
	case p.accept("SET"):
		s := &Set{Pos: pos}
		if !p.atStatementEnd() {
			s.Key = p.settingKey()
			p.expect("=")
			s.Value = p.setting(";")
		}
		return s
	case p.accept("RESET"):
		if p.atStatementEnd() {
			return &Reset{Pos: pos}
		}
		return &Reset{pos, p.settingKey()}
	case p.accept("USE"):
		if p.accept("MODULES") {
			p.unsupported(pos)
		}
		return &Use{pos, p.accept("CATALOG"), p.path()}
	case p.clause("BEGIN", "STATEMENT SET ;"):
		return p.statementSet(pos)
	case p.accept("EXPLAIN"):
		return p.explain(pos)
	}
	return p.executable()
}

// executable reads a query, an INSERT or a statement set.
func (p *parser) executable() Command {
	pos := p.pos()
	if p.accept("EXECUTE") {
		p.refuseObject(pos)
	}
	switch {
	case p.clause("STATEMENT", "SET BEGIN"):
		return p.statementSet(pos)
	case p.is("INSERT"):
		return p.insert()
	case !p.is("SELECT") && !p.is("WITH") && !p.is("VALUES") && !p.is("TABLE") && !p.is("("):
		p.expected("a statement")
	}
	return p.query()
}

func (p *parser) settingKey() string {
	pos, key := p.pos(), p.setting("=")
	if key == "" {
		p.fail(pos, "the name of a setting cannot be empty")
	}
	return key
}

// setting reads a string, or unquoted text on one line up to stop.
func (p *parser) setting(stop string) string {
	if p.token.kind == stringToken || p.is(stop) || p.atStatementEnd() {
		return p.stringValue()
	}
	start := p.advance().Start
	for !p.is(stop) && !p.atStatementEnd() && !strings.Contains(p.lexer.source[p.previous.End:p.pos()], "\n") {
		p.advance()
	}
	return p.textFrom(start)
}

func (p *parser) show(pos Pos) Command {
	p.refuseObject(pos)
	s := &Show{Pos: pos, What: p.expectAny("TABLES", "VIEWS", "COLUMNS", "FUNCTIONS", "USER FUNCTIONS",
		"CATALOGS", "DATABASES", "CURRENT CATALOG", "CURRENT DATABASE", "CREATE")}
	switch {
	case s.What == "CREATE":
		p.refuseObject(pos)
		s.What, s.Name = "CREATE "+p.expectAny("TABLE", "VIEW"), p.path()
		return s
	case strings.HasPrefix(s.What, "CURRENT"):
		return s
	case s.What == "COLUMNS" || p.is("FROM") || p.is("IN"):
		p.expectAny("FROM", "IN")
		s.Name = p.path()
	}
	if s.Not = p.accept("NOT"); s.Not || p.is("LIKE") || p.is("ILIKE") {
		s.Filter, s.Pattern = p.expectAny("LIKE", "ILIKE"), p.stringValue()
	}
	return s
}

func (p *parser) explain(pos Pos) Command {
	e := &Explain{Pos: pos, Analyze: p.accept("ANALYZE")}
	if !p.clause("PLAN", "FOR") {
		details := []string{"ESTIMATED_COST", "CHANGELOG_MODE", "JSON_EXECUTION_PLAN", "PLAN_ADVICE"}
		if first := p.acceptAny(details...); first != "" {
			for e.Details = []string{first}; p.accept(","); {
				e.Details = append(e.Details, p.expectAny(details...))
			}
		}
	}
	if !p.is("CREATE") && !p.is("REPLACE") {
		e.Command = p.executable()
		return e
	}
	e.Command = p.create()
	if table, ok := e.Command.(*CreateTable); !ok || table.As == nil {
		p.fail(e.Command.Position(), "only a CREATE TABLE with AS and a query can be explained")
	}
	return e
}

func (p *parser) statementSet(pos Pos) Command {
	set := &StatementSet{Pos: pos}
	for more := true; more; more = !p.accept("END") {
		set.Inserts = append(set.Inserts, p.insert())
		p.expect(";")
	}
	return set
}

func (p *parser) insert() *Insert {
	in := &Insert{Pos: p.pos()}
	p.expect("INSERT")
	in.Overwrite = p.expectAny("INTO", "OVERWRITE") == "OVERWRITE"
	p.accept("TABLE")
	in.Table, in.Hints = p.path(), p.hints()
	columns := func() {
		if in.Columns == nil && p.is("(") && p.peek(1).isName() {
			in.Columns = parenList(p, p.ident)
		}
	}
	if columns(); p.accept("PARTITION") {
		in.Partition = parenList(p, func() SelectItem { return SelectItem{Alias: p.ident(), Expr: p.optionalExpr("=")} })
		columns()
	}
	in.Query = p.query()
	return in
}
