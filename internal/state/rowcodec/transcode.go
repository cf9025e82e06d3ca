package rowcodec

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/vector"
)

// NewTranscoder returns a function that appends to dst the concatenated rows of src, moved from one
// schema to another; or nil, if their bytes are the same. Fields are matched by name at every depth.
// An added one is NULL if it can be, and otherwise zero; so is a NULL in a field that can no longer
// be. A change of type is an error that names the field. The function belongs to one goroutine.
func NewTranscoder(from, to vector.Schema) (func(dst, src []byte) ([]byte, error), error) {
	row, err := newFieldMover(from, to, "")
	if err != nil || row.same {
		return nil, err
	}
	return func(dst, src []byte) ([]byte, error) {
		for at := 0; at < len(src); {
			if len(from) == 0 {
				at++
			}
			if len(to) == 0 {
				dst = append(dst, tagZero)
			}
			if dst, at = row.moveFields(dst, src, at); at < 0 {
				return nil, ErrDamaged
			}
		}
		return dst, nil
	}, nil
}

// mover converts the values of one field.
type mover struct {
	same     bool    // the bytes do not change
	source   int     // the field's old index, or -1
	absent   []byte  // what stands for a NULL
	list     bool    // else a struct, unless it is a scalar and so has no children
	shapes   []shape // of the old children
	children []mover
	nested   bool
	starts   []int
}

func newFieldMover(from, to vector.Schema, path string) (mover, error) {
	m := mover{same: len(from) == len(to), nested: true, shapes: shapesOf(from), starts: make([]int, len(from)+1)}
	for i, f := range to {
		source := slices.IndexFunc(from, func(old vector.Field) bool { return old.Name == f.Name })
		if i < len(from) && from[i].Name == f.Name {
			source = i // names may repeat
		}
		child := mover{absent: appendAbsent(nil, f)}
		if source >= 0 {
			var err error
			if child, err = newMover(from[source], f, path+f.Name); err != nil {
				return m, err
			}
		}
		child.source = source
		m.same = m.same && child.same && source == i
		m.children = append(m.children, child)
	}
	return m, nil
}

func newMover(from, to vector.Field, path string) (m mover, err error) {
	switch old, t := from.Type, to.Type; {
	case old.Kind != t.Kind || !t.Kind.IsNested() && !old.Equal(t):
		return m, fmt.Errorf("the field %s was stored as %s and is now %s; change it back, or give it a new name to start it empty", path, old, t)
	case t.Kind == vector.Struct:
		m, err = newFieldMover(old.Fields, t.Fields, path+".")
	case t.Kind.IsNested():
		var element mover
		element, err = newMover(old.Fields[0], t.Fields[0], path+"[]")
		m = mover{same: element.same, nested: true, list: true, shapes: shapesOf(old.Fields), children: []mover{element}}
	default:
		m.same = true
	}
	m.absent = appendAbsent(nil, to)
	m.same = m.same && (to.Nullable || !from.Nullable)
	return m, err
}

func appendAbsent(dst []byte, f vector.Field) []byte {
	if f.Nullable || f.Type.Kind == vector.Null {
		return append(dst, tagNull)
	}
	dst = append(dst, tagZero)
	switch classOf(f.Type) {
	case classWide:
		dst = append(dst, tagZero)
	case classStruct:
		for _, child := range f.Type.Fields {
			dst = appendAbsent(dst, child)
		}
	}
	return dst
}

// moveFields converts the fields that start at src[at], and returns their end, or -1.
func (m *mover) moveFields(dst, src []byte, at int) ([]byte, int) {
	m.starts[0] = at
	for i := range m.shapes {
		if at = m.shapes[i].skip(src, at); at < 0 {
			return dst, -1
		}
		m.starts[i+1] = at
	}
	for i := range m.children {
		if child := &m.children[i]; child.source < 0 {
			dst = append(dst, child.absent...)
		} else {
			dst = child.move(dst, src[m.starts[child.source]:m.starts[child.source+1]])
		}
	}
	return dst, at
}

// move converts one value, which is known to be whole.
func (m *mover) move(dst, value []byte) []byte {
	switch {
	case value[0] == tagNull:
		return append(dst, m.absent...)
	case m.same || !m.nested:
		return append(dst, value...)
	}
	_, at := number(value, 0)
	dst = append(dst, value[:at]...)
	if !m.list {
		dst, _ = m.moveFields(dst, value, at)
		return dst
	}
	for at < len(value) {
		end := m.shapes[0].skip(value, at)
		dst, at = m.children[0].move(dst, value[at:end]), end
	}
	return dst
}
