package meta

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/vector"
)

// maxDepth limits the nesting of a file's schema, in which a list or map takes
// two levels. It keeps definition and repetition levels within a byte.
const maxDepth = 100

var errTooDeep = fmt.Errorf("the schema is nested more than %d levels deep", maxDepth)

// Schema is a file's columns, as vector types with their levels.
type Schema struct {
	Columns []*Node
	Leaves  []*Node // in the order of a row group's chunks
	root    *element
}

// Node is a column, or a part of a nested one. Its children are those of its vector.
//
// An entry of a leaf below the node starts a row of the node's vector when its
// repetition level is at most Rep and its definition level is at least Slot.
// That row is NULL when the definition level is below Def.
type Node struct {
	vector.Field
	Rep, Slot, Def int
	Children       []*Node
	// Unsupported is why the node, or one below it, cannot be read.
	Unsupported error

	// The rest is set for leaves.
	Index      int // in Schema.Leaves
	Path       []string
	Physical   Physical
	Width      int // of a stored value; 1 for booleans, 0 for byte arrays
	Annotation Annotation
	Digits     int  // after the second, in a stored time or timestamp
	Ordered    bool // the order of statistics is that of Type
}

// Label names a leaf in errors.
func (n *Node) Label() string { return strings.Join(n.Path, ".") }

// Fields returns the columns' names and types.
func (s *Schema) Fields() vector.Schema { return fieldsOf(s.Columns) }

func fieldsOf(nodes []*Node) vector.Schema {
	fields := make(vector.Schema, len(nodes))
	for i, n := range nodes {
		fields[i] = n.Field
	}
	return fields
}

// place is a position in the schema, with the levels that lead to it.
type place struct {
	rep, slot, def int
	path           []string
}

func (p place) below(name string) place {
	p.path = append(slices.Clip(p.path), name)
	return p
}

func (p place) repeat() place {
	return place{rep: p.rep + 1, slot: p.def + 1, def: p.def + 1, path: p.path}
}

// resolver turns elements into nodes.
type resolver struct {
	leaves []*Node
	hints  []string // the types that this package's writer was given, by leaf
}

func newSchema(root *element, hints []string) *Schema {
	r := resolver{hints: hints}
	columns := r.fields(root, place{})
	return &Schema{Columns: columns, Leaves: r.leaves, root: root}
}

func (r *resolver) fields(group *element, at place) []*Node {
	nodes := make([]*Node, len(group.children))
	for i, e := range group.children {
		nodes[i] = r.field(e, at)
	}
	return nodes
}

func (r *resolver) field(e *element, at place) *Node {
	at = at.below(e.name)
	switch e.repetition {
	case repeated:
		return nested(vector.List, e.name, at, named("element", r.value(e, at.repeat())))
	case optional:
		at.def++
	}
	n := r.value(e, at)
	n.Nullable = n.Nullable || e.repetition == optional
	return n
}

// value resolves an element whose repetition has been counted in at.
func (r *resolver) value(e *element, at place) *Node {
	if !e.group {
		return r.leaf(e, at)
	}
	if len(e.children) != 1 || e.children[0].repetition != repeated || e.annotation != asList && e.annotation != asMap {
		return nested(vector.Struct, e.name, at, r.fields(e, at)...)
	}
	inner := e.children[0]
	inside := at.below(inner.name).repeat()
	if e.annotation == asMap && len(inner.children) == 2 {
		pair := r.fields(inner, inside)
		return nested(vector.Map, e.name, at, nested(vector.Struct, "entries", inside, named("key", pair[0]), named("value", pair[1])))
	}
	// In the legacy forms the repeated element is itself the list's element.
	if len(inner.children) != 1 || inner.children[0].repetition == repeated || inner.name == "array" || inner.name == e.name+"_tuple" {
		return nested(vector.List, e.name, at, named("element", r.value(inner, inside)))
	}
	return nested(vector.List, e.name, at, named("element", r.field(inner.children[0], inside)))
}

func named(name string, n *Node) *Node {
	n.Name = name
	return n
}

func nested(kind vector.Kind, name string, at place, children ...*Node) *Node {
	n := &Node{Rep: at.rep, Slot: at.slot, Def: at.def, Children: children}
	n.Field = vector.Field{Name: name, Type: vector.Type{Kind: kind, Fields: fieldsOf(children)}}
	for _, child := range children {
		n.Unsupported = cmp.Or(n.Unsupported, child.Unsupported)
	}
	if len(children) == 0 {
		n.Unsupported = fmt.Errorf("%s is a group with no fields", strings.Join(at.path, "."))
	}
	return n
}

func (r *resolver) leaf(e *element, at place) *Node {
	n := &Node{
		Rep: at.rep, Slot: at.slot, Def: at.def, Index: len(r.leaves), Path: at.path,
		Physical: e.physical, Width: e.width(), Annotation: e.annotation, Digits: e.precision,
	}
	r.leaves = append(r.leaves, n)
	n.Name = e.name
	t, annotated := e.annotatedType()
	if !annotated {
		t, n.Annotation = physicalKinds[e.physical].Type(), unannotated
	}
	if n.Index < len(r.hints) {
		t = refine(t, r.hints[n.Index])
	}
	n.Type, n.Nullable = t, t.Kind == vector.Null
	n.Ordered = (annotated || e.annotation == unannotated) && e.physical != Int96 && t.Kind != vector.Null
	switch {
	case e.physical == FixedLenByteArray && (e.length <= 0 || e.length > maxFixedLength):
		n.Unsupported = fmt.Errorf("%s has values of %d bytes", n.Label(), e.length)
	case e.annotation == asDecimal && !annotated:
		n.Unsupported = fmt.Errorf("%s is DECIMAL(%d,%d), and decimals have 1 to %d digits", n.Label(), e.precision, e.scale, vector.MaxPrecision)
	}
	return n
}
