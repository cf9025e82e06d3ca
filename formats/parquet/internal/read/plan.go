package read

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/vector"
)

// Plan is a scan matched to one file. It is safe for concurrent use.
type Plan struct {
	footer  *meta.Footer
	schema  vector.Schema
	ranges  func() []connector.Range
	conform *conform.Plan
	inputs  []planned // one for each of conform.Columns
}

// planned is a column of the file that is decoded.
type planned struct {
	node *meta.Node
	// strict is the schema's field, if it forbids a NULL that the file allows.
	strict *vector.Field
}

// NewPlan matches the columns in use to the file's.
func NewPlan(footer *meta.Footer, schema vector.Schema, scan connector.Scan) (*Plan, error) {
	stored := footer.Fields()
	names, err := conform.Match(stored, schema, nil)
	if err != nil {
		return nil, err
	}
	inputs := make([]planned, len(stored))
	for _, column := range scan.Columns {
		f, source := &schema[column], names.Sources[column]
		if source < 0 {
			continue
		}
		node, err := align(footer.Columns[source], f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
		stored[source], inputs[source] = node.Field, planned{node: node}
		if stricter(*f, node.Field) {
			inputs[source].strict = f
		}
	}
	p := &Plan{footer: footer, schema: schema, ranges: scan.Ranges}
	if p.conform, err = conform.Match(stored, schema, scan.Columns); err != nil {
		return nil, err
	}
	for _, source := range p.conform.Columns {
		p.inputs = append(p.inputs, inputs[source])
	}
	return p, nil
}

// align returns a node that is as near to type t as decoding alone can bring
// it. Its structs have t's fields, matched by name, and no others are read.
func align(node *meta.Node, t vector.Type) (*meta.Node, error) {
	aligned := *node
	kind := node.Type.Kind
	if kind.IsView() && t.Kind.IsView() && node.Annotation != meta.AsUUID ||
		node.Physical == meta.Int96 && kind == vector.Timestamp && (t.Kind == kind || t.Kind == vector.Instant) && t.Precision >= 6 {
		aligned.Type = t
	}
	if kind != t.Kind || len(node.Children) == 0 {
		return &aligned, node.Unsupported
	}
	aligned.Children, aligned.Type.Fields = nil, nil
	for i, f := range t.Fields {
		if t.Kind == vector.Struct && !slices.Equal(t.Fields.Names(), node.Type.Fields.Names()) {
			var err error
			if i, err = node.Type.Fields.Find(f.Name); err != nil {
				return nil, err
			}
		}
		child, err := align(node.Children[i], f.Type)
		if err != nil {
			return nil, err
		}
		child.Name = f.Name
		aligned.Children, aligned.Type.Fields = append(aligned.Children, child), append(aligned.Type.Fields, child.Field)
	}
	return &aligned, nil
}

// stricter reports whether want forbids a NULL that an aligned field allows.
func stricter(want, have vector.Field) bool {
	strict := have.Nullable && !want.Nullable
	if want.Type.Kind == have.Type.Kind {
		for i, f := range want.Type.Fields {
			strict = strict || stricter(f, have.Type.Fields[i])
		}
	}
	return strict
}

// checkNulls fails if v has a NULL that f forbids, in a row where its struct, if any, has none.
func checkNulls(v *vector.Vector, f vector.Field, parent *vector.Vector) error {
	for row := 0; !f.Nullable && v.Valid != nil && row < v.Len; row++ {
		if v.IsNull(row) && (parent == nil || !parent.IsNull(row)) {
			return fmt.Errorf("the file has a NULL, and %s is NOT NULL in the schema; declare it nullable", f.Name)
		}
	}
	if parent = nil; v.Type.Kind == vector.Struct {
		parent = v
	}
	for i := 0; v.Type.Kind == f.Type.Kind && i < len(v.Children); i++ {
		if err := checkNulls(v.Children[i], f.Type.Fields[i], parent); err != nil {
			return err
		}
	}
	return nil
}
