// Package database holds what the connectors of SQL databases share: the description of a
// table, values as text, and connections to PostgreSQL.
package database

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/vector"
)

// Table is a table or view, as its server describes it.
type Table struct {
	// Namespace is PostgreSQL's schema, or MySQL's database.
	Namespace, Name string
	Columns         []*Column
	PrimaryKey      []*Column
	// Unique lists the sets of columns that an upsert can go by, the primary key among them.
	Unique [][]*Column
	// NoRollback is set for a table of MySQL whose engine has no transactions.
	NoRollback bool
	// The rest is PostgreSQL's.
	OID         string
	Partitioned bool
	// NoCopy is set for a view, and for a table with rules or row security, which only INSERT follows.
	NoCopy bool
	// ReadOnly is set if the user may not insert.
	ReadOnly bool
}

// Column is a column of a [Table]. Its Field is what inference gives.
type Column struct {
	vector.Field
	// SQLType is for messages. Base is the type with no length or domain, as the server's SQL spells it.
	SQLType, Base string
	// Rounded is set for a decimal that may have more digits than its Field.
	Rounded bool
	// Required is set if an insert must give a value, and Generated if it cannot.
	Required, Generated bool
	OID                 uint32 // of the type, in PostgreSQL
	Charset, Collation  string // MySQL's
}

// Binding is a column, with the field that a job has for it.
type Binding struct {
	vector.Field
	Column *Column
}

func (t *Table) String() string { return t.Namespace + "." + t.Name }

// Schema returns the inferred fields.
func (t *Table) Schema() vector.Schema {
	schema := make(vector.Schema, len(t.Columns))
	for i, c := range t.Columns {
		schema[i] = c.Field
	}
	return schema
}

// Find returns a column by name, as vector.Schema.Find does.
func (t *Table) Find(name string) (*Column, error) {
	i, err := t.Schema().Find(name)
	if err != nil {
		return nil, fmt.Errorf("the table %s: %w", t, err)
	}
	return t.Columns[i], nil
}

// addUnique notes a unique index. One on anything but plain columns is left out.
func (t *Table) addUnique(names []string, primary bool) {
	key := make([]*Column, len(names))
	for i, name := range names {
		found := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Name == name })
		if found < 0 {
			return
		}
		key[i] = t.Columns[found]
	}
	if t.Unique = append(t.Unique, key); primary {
		t.PrimaryKey = key
	}
}

// Bind finds the column of each field, and checks that it can be read as that or, if writing, written from it.
func (t *Table) Bind(schema vector.Schema, writing bool) ([]Binding, error) {
	bindings := make([]Binding, len(schema))
	for i, field := range schema {
		c, err := t.Find(field.Name)
		if err != nil {
			return nil, err
		}
		from, to := c.Type, field.Type
		if writing {
			from, to = to, from
		}
		flagAsNumber := c.Base == "tinyint" && (IsInteger(field.Type) || field.Type.Kind == vector.Bool)
		wideAsText := c.Rounded && field.Type.Kind == vector.String
		if !converts(from, to) && !flagAsNumber && !wideAsText {
			return nil, fmt.Errorf("the column %s of %s is %s, which does not match %s; make it %s", c.Name, t, c.SQLType, field.Type, c.Type)
		}
		bindings[i] = Binding{field, c}
	}
	return bindings, nil
}

// IsInteger reports a signed or unsigned integer type.
func IsInteger(t vector.Type) bool { return t.Kind.IsSigned() || t.Kind.IsUnsigned() }

// IsTimestamp reports a timestamp with or without a zone.
func IsTimestamp(t vector.Type) bool { return t.Kind == vector.Timestamp || t.Kind == vector.Instant }

func converts(from, to vector.Type) bool {
	fractional := to.Kind == vector.Decimal || to.Kind.IsFloat()
	switch {
	case IsInteger(from):
		return fractional || IsInteger(to)
	case from.Kind == vector.Decimal:
		return fractional || IsInteger(to) && from.Scale == 0
	case from.Kind.IsFloat():
		return fractional
	case IsTimestamp(from):
		return IsTimestamp(to)
	case from.Kind == vector.List:
		return to.Kind == vector.List && converts(from.Fields[0].Type, to.Fields[0].Type)
	}
	return from.Kind == to.Kind
}

// DecimalType returns the type of a decimal column, and whether that may round. A precision of 0 means any.
func DecimalType(precision, scale int) (t vector.Type, rounded bool) {
	const usualScale = 18
	if precision < 1 || precision > vector.MaxPrecision || scale < 0 || scale > precision {
		if precision < 1 || scale > usualScale {
			scale = usualScale
		}
		return vector.DecimalOf(vector.MaxPrecision, max(scale, 0)), true
	}
	return vector.DecimalOf(precision, scale), false
}

// SameColumns reports whether two keys have the same columns, in any order.
func SameColumns(a, b []*Column) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(c *Column) bool { return !slices.Contains(b, c) })
}

// Pick returns the listed bindings.
func Pick(bindings []Binding, indexes []int) []Binding {
	picked := make([]Binding, len(indexes))
	for i, index := range indexes {
		picked[i] = bindings[index]
	}
	return picked
}
