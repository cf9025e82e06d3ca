package rowtype

import (
	"bytes"
	"reflect"
	"strings"
	"unsafe"
)

// heapBytes estimates the memory that the value at p refers to.
func (c *codec) heapBytes(p unsafe.Pointer) (size int) {
	const mapHeader, mapLeastSlots = 48, 8
	if !c.refers {
		return 0
	}
	var elements span
	switch c.form {
	case formString:
		return len(*(*string)(p))
	case formBytes:
		return len(*(*[]byte)(p))
	case formStruct, formNullable:
		for _, field := range c.children {
			if field.refers {
				size += field.heapBytes(unsafe.Add(p, field.offset))
			}
		}
		return size
	case formArray:
		elements = c.elements(p)
	case formMap:
		m := c.value(p)
		if m.IsNil() {
			return 0
		}
		size = mapHeader + max(m.Len()*3/2, mapLeastSlots)*(int(c.children[0].size)+1)
		if c.children[0].refers {
			elements = c.entries(m)
		}
	default:
		elements = c.elements(p)
		size = elements.n * int(elements.stride)
	}
	if element := c.children[0]; element.refers {
		for i := range elements.n {
			size += element.heapBytes(elements.at(i))
		}
	}
	return size
}

// detach replaces all that the value at p refers to with copies.
func (c *codec) detach(p unsafe.Pointer) {
	if !c.refers {
		return
	}
	switch c.form {
	case formString:
		*(*string)(p) = strings.Clone(*(*string)(p))
	case formBytes:
		*(*[]byte)(p) = bytes.Clone(*(*[]byte)(p))
	case formStruct, formNullable:
		for _, field := range c.children {
			field.detach(unsafe.Add(p, field.offset))
		}
	case formArray:
		c.children[0].detachAll(c.elements(p))
	case formMap:
		if m := c.value(p); !m.IsNil() {
			entries := c.entries(m)
			c.children[0].detachAll(entries)
			c.setEntries(p, entries)
		}
	default:
		if old, element := c.elements(p), c.children[0]; old.base != nil {
			copies := element.allocate(old.n)
			reflect.Copy(reflect.SliceAt(element.goType, copies.base, old.n), reflect.SliceAt(element.goType, old.base, old.n))
			element.detachAll(copies)
			c.setElements(p, copies)
		}
	}
}

func (c *codec) detachAll(values span) {
	for i := 0; c.refers && i < values.n; i++ {
		c.detach(values.at(i))
	}
}

// entries returns a copy of the entries of m.
func (c *codec) entries(m reflect.Value) span {
	entries := c.children[0].allocate(m.Len())
	for i, iterator := 0, m.MapRange(); i < entries.n && iterator.Next(); i++ {
		entry := c.children[0].value(entries.at(i))
		entry.Field(0).SetIterKey(iterator)
		entry.Field(1).SetIterValue(iterator)
	}
	return entries
}

// Lengths returns the offsets in a record of the lengths of its strings and
// byte slices, and whether it refers to nothing else.
func (l *Layout) Lengths() (offsets []uintptr, all bool) {
	all = true
	var visit func(c *codec, at uintptr)
	visit = func(c *codec, at uintptr) {
		switch {
		case !c.refers:
		case c.form == formString || c.form == formBytes:
			offsets = append(offsets, at+unsafe.Sizeof(at)) // the word after the pointer
		case c.form == formStruct || c.form == formNullable:
			for _, field := range c.children {
				visit(field, at+field.offset)
			}
		default:
			all = false
		}
	}
	visit(l.root, 0)
	return offsets, all
}
