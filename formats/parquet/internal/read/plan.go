package read

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Request says what to read of each file.
type Request struct {
	Schema        vector.Schema
	Scan          connector.Scan
	MissingAsNull bool
}

// Plan is a request matched to one file. It is safe for concurrent use.
type Plan struct {
	Request
	footer  *meta.Footer
	stored  vector.Schema
	outputs []output
}

// output is a column of the batches.
type output struct {
	field  vector.Field
	node   *meta.Node   // nil if every row is NULL
	cast   *scalar.Expr // nil if the node has the field's type
	strict bool         // the file may hold a NULL where the field may not
}

// NewPlan matches the columns in use to the file's.
func NewPlan(footer *meta.Footer, request Request) (*Plan, error) {
	p := &Plan{Request: request, footer: footer, stored: footer.Fields()}
	for _, column := range request.Scan.Columns {
		out, err := p.match(column)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", request.Schema[column].Name, err)
		}
		p.outputs = append(p.outputs, out)
	}
	return p, nil
}

// find returns the file's column for a field of the schema. Where both have the
// same names it goes by position, so that a repeated name is no obstacle.
func (p *Plan) find(column int) (*meta.Node, error) {
	if slices.EqualFunc(p.Schema, p.stored, func(f, g vector.Field) bool { return f.Name == g.Name }) {
		return p.footer.Columns[column], nil
	}
	i, err := p.stored.Find(p.Schema[column].Name)
	if err != nil {
		return nil, err
	}
	return p.footer.Columns[i], nil
}

func (p *Plan) match(column int) (output, error) {
	f := p.Schema[column]
	out := output{field: f}
	node, err := p.find(column)
	if err != nil {
		absent := !slices.ContainsFunc(p.stored, func(g vector.Field) bool {
			_, err := vector.Schema{g}.Find(f.Name)
			return err == nil
		})
		if absent && f.Nullable && !p.MissingAsNull {
			err = fmt.Errorf("%w; to read it as NULL, use the option MissingAsNull", err)
		} else if absent && f.Nullable {
			err = nil
		}
		return out, err
	}
	if node.Type.Kind == vector.Null {
		out.strict = !f.Nullable
		return out, nil
	}
	if out.node, err = align(node, f.Type); err != nil {
		return out, err
	}
	out.strict = stricter(f, out.node.Field)
	if !out.node.Type.Equal(f.Type) {
		out.cast, err = bindCast(out.node.Field, f.Type)
	}
	return out, err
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
