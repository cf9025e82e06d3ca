package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/vector"
)

const (
	maxDepth = 64
	maxNodes = 100_000 // with every use of a named type counted
)

// kind is how a value is encoded.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes // strings too
	kindFixed
	kindEnum
	kindRecord
	kindArray // a map is an array of records of a key and a value
	kindUnion
)

// node is a type in a file's schema. Every use of a named type is the same node.
type node struct {
	kind     kind
	children []*node // a record's fields, an array's element or a union's branches
	symbols  [][]byte
	size     int   // of a fixed
	factor   int64 // from a time's unit to its column's
	typ      vector.Type
	nullable bool

	unsupported error // such a value can only be skipped
	empty       bool  // values take no bytes
	open        bool  // a record whose fields are being parsed
	depth       int
	nodes       int
	width       int // the bytes that a value takes in columns, apart from elements and the file's text
}

var primitives = map[string]struct {
	kind   kind
	column vector.Kind
}{
	"null": {kindNull, vector.Null}, "boolean": {kindBoolean, vector.Bool}, "int": {kindInt, vector.Int32}, "long": {kindLong, vector.Int64},
	"float": {kindFloat, vector.Float32}, "double": {kindDouble, vector.Float64}, "bytes": {kindBytes, vector.Bytes}, "string": {kindBytes, vector.String},
}

// temporal is a logical type of dates and times.
type temporal struct {
	name, base string
	typ        vector.Type
	factor     int64
}

// temporals ascend in precision within each kind.
var temporals = []temporal{
	{"date", "int", vector.Date.Type(), 1},
	{"time-millis", "int", vector.Type{Kind: vector.Time, Precision: 3}, 1e6},
	{"time-micros", "long", vector.Type{Kind: vector.Time, Precision: 6}, 1e3},
	{"timestamp-millis", "long", vector.Type{Kind: vector.Instant, Precision: 3}, 1e3},
	{"timestamp-micros", "long", vector.Type{Kind: vector.Instant, Precision: 6}, 1},
	{"timestamp-nanos", "long", vector.Type{Kind: vector.Instant, Precision: 9}, 1},
	{"local-timestamp-millis", "long", vector.Type{Kind: vector.Timestamp, Precision: 3}, 1e3},
	{"local-timestamp-micros", "long", vector.Type{Kind: vector.Timestamp, Precision: 6}, 1},
	{"local-timestamp-nanos", "long", vector.Type{Kind: vector.Timestamp, Precision: 9}, 1},
	{"duration-nanos", "long", vector.Duration.Type(), 1},
}

type (
	object = map[string]any
	// schemaParser holds the named types by their full names.
	schemaParser map[string]*node
)

var errSchemaLimits = fmt.Errorf("the schema exceeds the limits of %d levels and %d types", maxDepth, maxNodes)

func badSchema(format string, args ...any) error {
	return block.Corrupt("the schema is not valid: "+format, args...)
}

func parseSchema(text []byte) (*node, error) {
	var schema any
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, badSchema("%v", err)
	}
	return schemaParser{}.parse(schema, "")
}

func (p schemaParser) parse(schema any, namespace string) (*node, error) {
	switch schema := schema.(type) {
	case string:
		return p.parseObject(object{"type": schema}, namespace)
	case object:
		return p.parseObject(schema, namespace)
	case []any:
		return p.parseUnion(schema, namespace)
	}
	return nil, badSchema("%v is not a type", schema)
}

func (p schemaParser) parseObject(o object, namespace string) (*node, error) {
	name, ok := o["type"].(string)
	if !ok {
		return p.parse(o["type"], namespace)
	}
	if primitive, ok := primitives[name]; ok {
		n := &node{kind: primitive.kind, typ: primitive.column.Type(), nullable: primitive.kind == kindNull, factor: 1}
		n.applyLogicalType(name, o)
		return n, n.finish()
	}
	switch name {
	case "array", "map":
		return p.parseCollection(name, o, namespace)
	case "record", "error", "enum", "fixed":
		return p.parseNamed(name, o, namespace)
	}
	if n := cmp.Or(p[fullName(name, namespace)], p[name]); n != nil {
		return n, nil
	}
	return nil, badSchema("the type %q is not defined", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (p schemaParser) parseNamed(form string, o object, namespace string) (*node, error) {
	if own, ok := o["namespace"].(string); ok {
		namespace = own
	}
	name, _ := o["name"].(string)
	name = fullName(name, namespace)
	n := &node{kind: kindRecord}
	p[name] = n
	switch form {
	case "fixed":
		size, ok := wholeNumber(o["size"])
		if !ok {
			return nil, badSchema("the fixed %q has no size", name)
		}
		n.kind, n.size, n.typ = kindFixed, size, vector.Bytes.Type()
		n.applyLogicalType(form, o)
	case "enum":
		n.kind, n.typ = kindEnum, vector.String.Type()
		symbols, _ := o["symbols"].([]any)
		for _, symbol := range symbols {
			text, ok := symbol.(string)
			if !ok {
				return nil, badSchema("the enum %q has the symbol %v", name, symbol)
			}
			n.symbols, n.width = append(n.symbols, []byte(text)), max(n.width, len(text))
		}
	default:
		if err := p.parseFields(n, name, o); err != nil {
			return nil, err
		}
	}
	return n, n.finish()
}

func (p schemaParser) parseFields(n *node, name string, o object) error {
	fields, ok := o["fields"].([]any)
	if !ok {
		return badSchema("the record %q has no fields", name)
	}
	// A type that uses the record while it is open inherits this.
	n.open, n.unsupported = true, fmt.Errorf("the recursive Avro type %q is not supported", name)
	var columns vector.Schema
	for _, f := range fields {
		f, _ := f.(object)
		fieldName, ok := f["name"].(string)
		if !ok {
			return badSchema("a field of %q has no name", name)
		}
		child, err := p.parse(f["type"], name[:max(strings.LastIndexByte(name, '.'), 0)])
		if err != nil {
			return err
		}
		if child.open {
			return badSchema("the record %q always contains itself", name)
		}
		n.children, columns = append(n.children, child), append(columns, vector.Field{Name: fieldName, Type: child.typ, Nullable: child.nullable})
	}
	n.open, n.unsupported, n.typ = false, nil, vector.StructOf(columns...)
	return nil
}

func (p schemaParser) parseCollection(form string, o object, namespace string) (*node, error) {
	inner := o["items"]
	if form == "map" {
		inner = o["values"]
	}
	element, err := p.parse(inner, namespace)
	if err != nil {
		return nil, err
	}
	n := &node{kind: kindArray, typ: vector.ListOf(element.typ), children: []*node{element}}
	if form == "map" {
		key := &node{kind: kindBytes, typ: vector.String.Type()}
		n.typ = vector.MapOf(key.typ, element.typ)
		n.children[0] = &node{kind: kindRecord, typ: n.typ.Fields[0].Type, children: []*node{key, element}}
		if err := cmp.Or(key.finish(), n.children[0].finish()); err != nil {
			return nil, err
		}
	}
	return n, n.finish()
}

func (p schemaParser) parseUnion(branches []any, namespace string) (*node, error) {
	n, values := &node{kind: kindUnion}, 0
	for _, schema := range branches {
		branch, err := p.parse(schema, namespace)
		switch {
		case err != nil:
			return nil, err
		case branch.kind == kindUnion:
			return nil, badSchema("a union is a branch of a union")
		case branch.kind == kindNull:
			n.nullable = true
		default:
			n.typ = branch.typ
			values++
		}
		n.children = append(n.children, branch)
	}
	if values > 1 || len(branches) == 0 {
		n.unsupported = errors.New("an Avro union is supported only of null and one other type")
	}
	return n, n.finish()
}

func wholeNumber(value any) (int, bool) {
	f, ok := value.(float64)
	return int(f), ok && 0 <= f && f <= math.MaxInt32 && f == math.Trunc(f)
}

// applyLogicalType leaves the base type where the logical one is unknown or invalid, as Avro prescribes.
func (n *node) applyLogicalType(base string, o object) {
	logical, _ := o["logicalType"].(string)
	switch {
	case logical == "uuid" && base == "fixed" && n.size == 16:
		n.typ = vector.String.Type()
	case logical == "decimal" && (base == "fixed" || base == "bytes"):
		precision, hasPrecision := wholeNumber(o["precision"])
		scale, hasScale := wholeNumber(o["scale"])
		switch {
		case !hasPrecision || precision == 0 || !hasScale && o["scale"] != nil || scale > precision:
		case precision > vector.MaxPrecision:
			n.unsupported = fmt.Errorf("a decimal of %d digits is not supported, as the limit is %d", precision, vector.MaxPrecision)
		default:
			n.typ = vector.DecimalOf(precision, scale)
		}
	}
	for _, t := range temporals {
		if t.name == logical && t.base == base {
			n.typ, n.factor = t.typ, t.factor
		}
	}
}

// finish derives a node's measures from its children's.
func (n *node) finish() error {
	n.empty = n.kind == kindNull || n.kind == kindRecord || n.kind == kindFixed && n.size == 0
	n.nodes, n.depth = 1, 1
	n.width += max(n.typ.Width(), 1)
	for _, child := range n.children {
		n.unsupported, n.empty = cmp.Or(n.unsupported, child.unsupported), n.empty && child.empty
		n.nodes, n.depth = n.nodes+child.nodes, max(n.depth, child.depth+1)
		if n.kind != kindArray {
			n.width += child.width
		}
	}
	if n.nodes > maxNodes || n.depth > maxDepth {
		return errSchemaLimits
	}
	return nil
}
