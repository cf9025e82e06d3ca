package jsonio

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var (
	// errSample ends the error of a record that only inference made wrong. No policy applies to one.
	errSample   = errors.New("raise the option SampleBytes, or declare the schema")
	errNewField = fmt.Errorf("the field is not among those inferred; %w", errSample)
	errNotNull  = errors.New("the field is null or missing, but its column cannot be NULL; give the column the key's name (in Go with a json or millrace tag), or let it be NULL (in Go, a pointer)")
)

// column is a field at any depth: where its values are in the text, and then their vector.
type column struct {
	vector.Field
	path  string
	spans []span
	kinds []token // missing beyond the rows in use

	// Of a struct.
	fields  []*column // nil where a field is skipped
	members *members
	closed  bool // other fields are faults

	element *column // of a list or map
	keys    keyIndex

	// The last value that came under a key spelled otherwise. If the column is
	// contested, replacing such a value loses a field and is a fault.
	lastFolded span
	foldedKey  string
	contested  bool

	parse  convert.ParseFunc // of the plainest spelling
	parser *infer.Parser
	valid  []uint64
	out    vector.Vector
}

func (d *Decoder) newColumn(f vector.Field, path string) *column {
	c := &column{Field: f, path: path, out: vector.Vector{Type: f.Type}}
	switch inferred := d.config.inferred != nil; f.Type.Kind {
	case vector.Struct:
		c.members, c.closed = newMembers(), inferred
		for _, field := range f.Type.Fields {
			child := d.newColumn(field, joinPath(path, field.Name))
			c.fields, c.out.Children = append(c.fields, child), append(c.out.Children, &child.out)
		}
	case vector.List, vector.Map:
		c.element = d.newColumn(f.Type.Fields[0], path)
		c.out.Children = []*vector.Vector{&c.element.out}
	case vector.String, vector.Bytes:
		c.out.Buffers = d.buffers[:]
	default:
		c.parse = convert.Parser(f.Type)
		c.parser = infer.NewParser(f.Type, infer.Spelling{Mark: '.', Order: cmp.Or(d.config.dateOrders[path], d.config.DateOrder)}, inferred)
	}
	return c
}

// rowBytes returns the memory that a row takes, its elements and long strings aside.
func (c *column) rowBytes() int {
	size := int(unsafe.Sizeof(span{})) + 1 + c.Type.Width()
	for _, field := range c.fields {
		if field != nil {
			size += field.rowBytes()
		}
	}
	return size
}

// grow returns a page with n values, of which the first are those of old.
func grow[T span | uint8](account *memory.Account, old []T, n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	page := account.Grow(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(old))), cap(old)*size)[:len(old)*size], n*size)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(page))), cap(page)/size)[:n]
}

func (c *column) grow(account *memory.Account, n int) {
	old := len(c.kinds)
	c.spans, c.kinds = grow(account, c.spans, n), grow(account, c.kinds, n)
	clear(c.kinds[old:])
	for _, field := range c.fields {
		if field != nil {
			field.grow(account, n)
		}
	}
}

// forget makes rows missing, in the fields too.
func (c *column) forget(from, to int) {
	clear(c.kinds[from:to])
	c.lastFolded = span{}
	for _, field := range c.fields {
		if field != nil {
			field.forget(from, to)
		}
	}
}

// convert makes the vector of the first n rows.
func (d *Decoder) convert(c *column, n int) {
	c.out.Len, c.out.Valid = n, nil
	if c.Type.Kind.IsNested() {
		d.convertNested(c, n)
		return
	}
	c.out.Data = textio.Resize(d.account, c.out.Data, n*c.Type.Width())
	d.convertScalars(c, c.spans[:n], c.kinds[:n])
}

func (d *Decoder) convertFields(c *column, n int) {
	for _, field := range c.fields {
		if field == nil {
			continue
		}
		if d.convert(field, n); field.Nullable || field.out.Valid == nil {
			continue
		}
		for row, kind := range field.kinds[:n] {
			if kind <= null && c.kinds[row] == object {
				d.report(c.spans[row], field.path, errNotNull, true)
			}
		}
	}
}

func (d *Decoder) setNull(c *column, row int) {
	if c.out.Valid == nil {
		c.valid = textio.Resize(d.account, c.valid, (c.out.Len+63)/64)
		for i := range c.valid {
			c.valid[i] = ^uint64(0)
		}
		c.out.Valid = c.valid
	}
	c.out.Valid.Clear(row)
	width := c.Type.Width()
	clear(c.out.Data[row*width : (row+1)*width])
}

// rejectValue reports a value that its column cannot take, and makes it NULL.
func (d *Decoder) rejectValue(c *column, row int, cause error) {
	var err error
	switch {
	case errors.Is(cause, infer.ErrAmbiguousDate):
		err = errDateOrder
	case d.config.inferred != nil:
		err = fmt.Errorf("the inferred type %s cannot hold this %s (%w); %w", c.Type, tokenNames[c.kinds[row]], cause, errSample)
	default:
		err = fmt.Errorf("cannot read this %s as %s: %w", tokenNames[c.kinds[row]], c.Type, cause)
	}
	d.report(c.spans[row], c.path, err, !c.Nullable)
	d.setNull(c, row)
}

var tokenNames = [...]string{plainString: "string", escapedString: "string", integer: "number", fraction: "number",
	boolean: "boolean", object: "object", array: "array"}
