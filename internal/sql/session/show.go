package session

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func (s *scope) show(c *syntax.Show, o *Outcome) (err error) {
	var names []string
	switch c.What {
	case "COLUMNS":
		o.Rows, err = s.describe(c.Name, nil, matcher(c))
		return err
	case "CREATE TABLE", "CREATE VIEW":
		o.Text, err = s.showCreate(c)
		return err
	case "CATALOGS", "CURRENT CATALOG":
		names = []string{defaultCatalog}
	case "CURRENT DATABASE":
		names = []string{s.database}
	case "DATABASES":
		if names = slices.Sorted(maps.Keys(s.state.databases)); len(c.Name) > 0 {
			err = s.at(c.Name[0], checkCatalog(c.Name.String()))
		}
	default:
		names, err = s.namesIn(c)
	}
	heading := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(c.What), "s"), "user ") + " name"
	matches := matcher(c)
	o.Rows = list(heading, slices.DeleteFunc(names, func(name string) bool { return !matches(name) }))
	return err
}

// namesIn lists a database's tables, views or functions.
func (s *scope) namesIn(c *syntax.Show) ([]string, error) {
	database, err := s.databaseOf(c.Name)
	switch {
	case err != nil:
		return nil, err
	case !s.state.databases[database]:
		return nil, s.at(c, s.state.noDatabase(database))
	case c.What == "TABLES" || c.What == "VIEWS":
		return s.state.names(database, c.What == "VIEWS"), nil
	}
	var names []string
	for name := range s.state.functions {
		names = append(names, strings.ToLower(name))
	}
	if c.What == "FUNCTIONS" {
		names = append(names, functions.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// matcher returns the test of a statement's LIKE or ILIKE.
func matcher(c *syntax.Show) func(string) bool {
	if c.Filter == "" {
		return func(string) bool { return true }
	}
	flags := "(?s)"
	if c.Filter == "ILIKE" {
		flags = "(?is)"
	}
	translated := strings.NewReplacer(`\\%`, "%", `\\_`, "_", "%", ".*", "_", ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(c.Pattern, "?")))
	pattern := regexp.MustCompile(flags + "^" + translated + "$")
	return func(name string) bool { return pattern.MatchString(name) != c.Not }
}

// schema presents a view's columns as a table's.
func (o *object) schema() *table {
	if o.table != nil {
		return o.table
	}
	t := &table{}
	for _, c := range o.view.relation.Columns {
		t.columns = append(t.columns, column{Column: c})
	}
	return t
}

// described returns the object at a path, or else a view of the file.
func (s *scope) described(path syntax.Path, file *syntax.File) (*object, error) {
	if file == nil {
		_, o, err := s.lookup(path)
		return o, err
	}
	r, err := s.File(file)
	return &object{view: &view{relation: r}}, s.at(file, err)
}

func (s *scope) describe(path syntax.Path, file *syntax.File, matches func(string) bool) (binder.Relation, error) {
	o, err := s.described(path, file)
	if err != nil {
		return binder.Relation{}, err
	}
	t := o.schema()
	columns := textColumns("name", "type", "null", "key", "extras", "watermark")
	columns[2].Type = types.Boolean.Type()
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.comment != "" }) {
		columns = append(columns, textColumns("comment")...)
	}
	var rows [][]vector.Value
	for _, c := range t.columns {
		var key, watermark string
		if slices.Contains(t.primaryKey, c.Name) {
			key = "PRI(" + strings.Join(t.primaryKey, ", ") + ")"
		}
		typeName := c.Type.Name()
		if t.watermark != nil && t.watermark.column == c.Name {
			if watermark = t.watermark.text; s.streaming {
				typeName += " *ROWTIME*"
			}
		}
		nullable := vector.Value{Type: vector.Bool.Type(), Valid: true}
		if c.Type.Nullable {
			nullable.Int = vector.Widen(1)
		}
		if matches(c.Name) {
			rows = append(rows, []vector.Value{text(c.Name), text(typeName), nullable, textOrNull(key), textOrNull(c.extras()), textOrNull(watermark), textOrNull(c.comment)})
		}
	}
	return constantRows(columns, rows), nil
}

func (c column) extras() string {
	switch {
	case c.computed != nil:
		return "AS " + c.computed.text
	case c.metadata == "":
		return ""
	}
	extras := "METADATA"
	if c.metadata != c.Name {
		extras += " FROM " + literal(c.metadata)
	}
	if c.virtual {
		extras += " VIRTUAL"
	}
	return extras
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = syntax.Quote(name)
	}
	return quoted
}

func block(lines []string) string { return "(\n  " + strings.Join(lines, ",\n  ") + "\n)\n" }

func commentLine(comment string) string {
	if comment == "" {
		return ""
	}
	return "COMMENT " + literal(comment) + "\n"
}

// showCreate returns a statement that creates the same table or view.
func (s *scope) showCreate(c *syntax.Show) (string, error) {
	name, o, err := s.lookup(c.Name)
	if err != nil {
		return "", err
	}
	kind := strings.ToUpper(o.kind())
	if c.What != "CREATE "+kind {
		return "", s.errorf(c.Name[0], "%s is a %s; write SHOW CREATE %s", c.Name, o.kind(), kind)
	}
	if name.temporary {
		kind = "TEMPORARY " + kind
	}
	head := fmt.Sprintf("CREATE %s %s ", kind, name.quoted())
	switch {
	case o.table != nil:
		return head + o.table.definition(), nil
	case o.view.query == nil:
		return "", s.errorf(c.Name[0], "the view %s was made by a Go program, and has no SQL", c.Name)
	}
	return head + block(quoteAll(namesOf(o.view.relation.Columns))) + commentLine(o.view.comment) + "AS " + o.view.text + "\n", nil
}

func (t *table) definition() (definition string) {
	var parts, options []string
	for _, c := range t.columns {
		words := []string{syntax.Quote(c.Name), c.Type.String(), c.extras(), strings.TrimSuffix(commentLine(c.comment), "\n")}
		if c.computed != nil {
			words[1] = ""
		}
		parts = append(parts, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	if t.inferred != nil {
		parts = nil
	}
	if t.watermark != nil {
		parts = append(parts, "WATERMARK FOR "+syntax.Quote(t.watermark.column)+" AS "+t.watermark.text)
	}
	if t.primaryKey != nil {
		parts = append(parts, "CONSTRAINT "+syntax.Quote("PK_"+strings.Join(t.primaryKey, "_"))+" PRIMARY KEY ("+strings.Join(quoteAll(t.primaryKey), ", ")+") NOT ENFORCED")
	}
	if parts != nil {
		definition = block(parts)
	}
	if definition += commentLine(t.comment); t.partitionKeys != nil {
		definition += "PARTITIONED BY (" + strings.Join(quoteAll(t.partitionKeys), ", ") + ")\n"
	}
	for _, key := range slices.Sorted(maps.Keys(t.options)) {
		options = append(options, literal(key)+" = "+literal(connector.Masked(key, t.options[key])))
	}
	if options != nil {
		definition += "WITH " + block(options)
	}
	return definition
}
