package syntax

import "cmp"

var (
	typeNames = []string{
		"BOOLEAN", "TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "FLOAT", "REAL", "DOUBLE PRECISION", "DOUBLE",
		"DECIMAL", "DEC", "NUMERIC", "CHAR VARYING", "CHARACTER VARYING", "CHAR", "CHARACTER", "VARCHAR", "STRING",
		"BINARY VARYING", "BINARY", "VARBINARY", "BYTES", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ",
		"INTERVAL", "ARRAY", "MULTISET", "MAP", "ROW", "STRUCTURED", "RAW", "VARIANT", "NULL",
	}
	typeSynonyms = map[string]string{
		"INTEGER": "INT", "REAL": "FLOAT", "DOUBLE PRECISION": "DOUBLE", "DEC": "DECIMAL", "NUMERIC": "DECIMAL",
		"CHAR VARYING": "VARCHAR", "CHARACTER VARYING": "VARCHAR", "CHARACTER": "CHAR", "BINARY VARYING": "VARBINARY",
	}
)

func (p *parser) dataType() *Type {
	defer p.leave(p.enter())
	t := &Type{Pos: p.pos()}
	name := p.acceptAny(typeNames...)
	t.Name = cmp.Or(typeSynonyms[name], name)
	switch t.Name {
	case "":
		p.expected("a data type")
	case "CHAR", "VARCHAR", "BINARY", "VARBINARY", "DECIMAL", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ":
		p.typeParams(t)
	case "INTERVAL":
		t.Interval = p.intervalRange()
	case "ARRAY", "MULTISET", "MAP":
		p.expect("<")
		if t.Fields = []Field{{Type: p.dataType()}}; t.Name == "MAP" {
			p.expect(",")
			t.Fields = append(t.Fields, Field{Type: p.dataType()})
		}
		p.expect(">")
	case "ROW":
		switch p.expectAny("<", "(", "<>") {
		case "<":
			t.Fields = listUntil(p, ">", p.field)
		case "(":
			t.Fields = listUntil(p, ")", p.field)
		}
	case "RAW", "STRUCTURED":
		p.fail(t.Pos, "the type %s is not supported: it names a Java class", t.Name)
	}
	for {
		t.NotNull = p.acceptAny("NOT NULL", "NULL") == "NOT NULL"
		collection := p.acceptAny("ARRAY", "MULTISET")
		if collection == "" {
			return t
		}
		p.grow()
		t = &Type{Pos: t.Pos, Name: collection, Fields: []Field{{Type: t}}}
	}
}

// typeParams reads a length or precision, a scale and a time zone clause.
func (p *parser) typeParams(t *Type) {
	if p.accept("(") {
		if t.Params = []int{p.integer()}; t.Name == "DECIMAL" && p.accept(",") {
			t.Params = append(t.Params, p.integer())
		}
		p.expect(")")
	}
	if t.Name != "TIME" && t.Name != "TIMESTAMP" || p.clause("WITHOUT", "TIME ZONE") {
		return
	}
	if t.Name == "TIMESTAMP" && p.accept("WITH LOCAL TIME ZONE") {
		t.Name = "TIMESTAMP_LTZ"
	}
	p.refuse("WITH TIME ZONE", "WITH LOCAL TIME ZONE")
}

func (p *parser) field() Field {
	f := Field{Name: p.anyIdent(), Type: p.dataType()}
	if p.accept("COMMENT") || p.token.kind == stringToken {
		f.Comment = p.stringValue()
	}
	return f
}
