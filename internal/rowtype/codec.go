package rowtype

import (
	"cmp"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// form is the way in which a Go type is laid out and converted.
type form uint8

const (
	formPlain form = iota // the same bits in Go and in a column
	formClock             // a time.Duration since midnight
	formTime
	formDecimal
	formString
	formBytes
	formByteArray
	formArray
	formSlice
	formMap
	formStruct
	formPointer
	formNullable // a Null type of database/sql
)

// codec maps the Go values at one place in a record to a column.
type codec struct {
	form     form
	goType   reflect.Type
	size     uintptr
	offset   uintptr // within the enclosing struct
	path     string  // for errors
	column   vector.Field
	children []*codec // a struct's columns; else the one element, map entry or value
	valid    uintptr  // the offset of a Null type's Valid field
	skips    bool     // a struct has fields that are no column
	refers   bool     // values may refer to other memory
}

var (
	codecs sync.Map // reflect.Type to *codec

	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	decType      = reflect.TypeFor[vector.Dec]()
)

func codecOf(t reflect.Type) (*codec, error) {
	if c, ok := codecs.Load(t); ok {
		return c.(*codec), nil
	}
	path := t.String()
	if t.Kind() == reflect.Struct && t.Name() == "" {
		path = "struct"
	}
	c, err := newCodec(t, path, "", nil)
	if err != nil {
		return nil, err
	}
	c.column.Name = "value"
	codecs.Store(t, c)
	return c, nil
}

func (c *codec) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c.path, fmt.Errorf(format, args...))
}

const skipRemedy = "or leave the field out with the tag `millrace:\"-\"`"

// newCodec maps t, which lies within the outer types. The option comes from its field's tag.
func newCodec(t reflect.Type, path, option string, outer []reflect.Type) (*codec, error) {
	c := &codec{form: formOf(t), goType: t, size: t.Size(), path: path}
	if slices.Contains(outer, t) {
		return nil, c.errorf("the type %s contains itself, which columns cannot; refer to other records by an id, %s", t, skipRemedy)
	}
	outer = append(outer, t)
	var err error
	switch c.form {
	case formPointer, formNullable, formArray, formSlice:
		err = c.mapElement(option, outer)
	case formMap:
		err = c.mapEntries(option, outer)
	case formStruct:
		if err = c.applyOption(option); err == nil {
			err = c.mapFields(t, 0, path, outer)
			c.column.Type = vector.StructOf(schemaOf(c.children)...)
		}
	default:
		if err = c.mapScalar(); err == nil {
			err = c.applyOption(option)
		}
	}
	switch c.form {
	case formBytes, formSlice, formMap, formPointer:
		c.column.Nullable, c.refers = true, true
	case formTime, formNullable:
		c.column.Nullable = true
	case formString:
		c.refers = true
	}
	c.refers = c.refers || slices.ContainsFunc(c.children, func(child *codec) bool { return child.refers })
	return c, err
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return formString
	case kind == reflect.Pointer:
		return formPointer
	case kind == reflect.Map:
		return formMap
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return formBytes
	case kind == reflect.Slice:
		return formSlice
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return formByteArray
	case kind == reflect.Array:
		return formArray
	case kind != reflect.Struct:
		return formPlain
	case t.ConvertibleTo(timeType):
		return formTime
	case t.ConvertibleTo(decType):
		return formDecimal
	case t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null"):
		return formNullable
	}
	return formStruct
}

func (c *codec) mapScalar() error {
	const defaultScale = 18
	t, widthRank := &c.column.Type, vector.Kind(bits.TrailingZeros(uint(c.size)))
	switch kind := c.goType.Kind(); {
	case c.form == formTime:
		*t = vector.Type{Kind: vector.Instant, Precision: 9}
	case c.form == formDecimal:
		*t = vector.DecimalOf(vector.MaxPrecision, defaultScale)
	case c.form == formString:
		t.Kind = vector.String
	case c.form != formPlain:
		t.Kind = vector.Bytes
	case c.goType == durationType:
		t.Kind = vector.Duration
	case kind == reflect.Bool:
		t.Kind = vector.Bool
	case reflect.Int <= kind && kind <= reflect.Int64:
		t.Kind = vector.Int8 + widthRank
	case reflect.Uint <= kind && kind <= reflect.Uintptr:
		t.Kind = vector.Uint8 + widthRank
	case kind == reflect.Float32:
		t.Kind = vector.Float32
	case kind == reflect.Float64:
		t.Kind = vector.Float64
	case kind == reflect.Interface:
		return c.errorf("no column can hold the interface type %s; use a concrete type, %s", c.goType, skipRemedy)
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		return c.errorf("no column can hold a %s; use a struct of two floats, %s", c.goType, skipRemedy)
	default:
		return c.errorf("no column can hold a %s; keep it outside the record, %s", c.goType, skipRemedy)
	}
	return nil
}

func (c *codec) mapElement(option string, outer []reflect.Type) error {
	var inner reflect.Type
	if c.form == formNullable {
		inner, c.valid = c.goType.Field(0).Type, c.goType.Field(1).Offset
	} else {
		inner = c.goType.Elem()
	}
	isList, path := c.form == formArray || c.form == formSlice, c.path
	if isList {
		path += "[]"
	}
	element, err := newCodec(inner, path, option, outer)
	if err != nil {
		return err
	}
	c.children, c.column.Type = []*codec{element}, element.column.Type
	if isList {
		c.column.Type = vector.ListOf(element.column.Type)
	}
	return nil
}

// mapEntries treats a map as a list of struct{Key; Value}.
func (c *codec) mapEntries(option string, outer []reflect.Type) error {
	key, err := newCodec(c.goType.Key(), c.path+"[key]", "", outer)
	if err != nil {
		return err
	}
	if key.column.Nullable && key.form != formTime {
		return key.errorf("a map's key cannot be NULL, as a %s can; use the plain type", key.goType)
	}
	value, err := newCodec(c.goType.Elem(), c.path+"[]", option, outer)
	if err != nil {
		return err
	}
	entry := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: key.goType}, {Name: "Value", Type: value.goType}})
	value.offset = entry.Field(1).Offset
	c.children = []*codec{{
		form: formStruct, goType: entry, size: entry.Size(), path: c.path,
		children: []*codec{key, value}, refers: key.refers || value.refers,
	}}
	c.column.Type = vector.MapOf(key.column.Type, value.column.Type)
	return nil
}

// mapFields adds the fields of t, which is c's type or is embedded in it at offset.
func (c *codec) mapFields(t reflect.Type, offset uintptr, path string, outer []reflect.Type) error {
	for f := range t.Fields() {
		tag, fieldPath := f.Tag.Get("millrace"), path+"."+f.Name
		name, option, _ := strings.Cut(tag, ",")
		name = cmp.Or(name, jsonName(f.Tag))
		switch {
		case isLeftOut(f.Tag) || f.Name == "_":
			c.skips = true
			continue
		case f.Anonymous && tag == "" && name == "" && formOf(f.Type) == formStruct:
			if err := c.mapFields(f.Type, offset+f.Offset, fieldPath, outer); err != nil {
				return err
			}
			continue
		}
		name = cmp.Or(name, f.Name)
		field, err := newCodec(f.Type, fieldPath, option, outer)
		if err != nil {
			return err
		}
		for _, other := range c.children {
			if other.column.Name == name {
				return field.errorf("%s is also the column %q; rename one with the tag `millrace:\"name\"`", other.path, name)
			}
		}
		field.column.Name, field.offset = name, offset+f.Offset
		c.children = append(c.children, field)
	}
	return nil
}

func schemaOf(columns []*codec) vector.Schema {
	schema := make(vector.Schema, len(columns))
	for i, c := range columns {
		schema[i] = c.column
	}
	return schema
}

// overwrites reports that decoding sets all of a value, which so need not start as zero.
func (c *codec) overwrites() bool {
	if c.form == formStruct {
		return !c.skips && !slices.ContainsFunc(c.children, func(field *codec) bool { return !field.overwrites() })
	}
	return !c.column.Nullable && c.form != formArray
}

// value returns the Go value at p. It can be set, even if it is an unexported field.
func (c *codec) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(c.goType, p).Elem() }

// allocate returns n zero values on the Go heap.
func (c *codec) allocate(n int) span {
	return span{reflect.MakeSlice(reflect.SliceOf(c.goType), n, n).UnsafePointer(), c.size, n}
}

// elements returns the values in the array, slice or pointer at p. The base is nil for nil.
func (c *codec) elements(p unsafe.Pointer) span {
	size := c.children[0].size
	switch {
	case c.form == formArray:
		return span{p, size, c.goType.Len()}
	case c.form == formSlice:
		return span{(*sliceHeader)(p).data, size, (*sliceHeader)(p).len}
	case *(*unsafe.Pointer)(p) == nil:
		return span{}
	}
	return span{*(*unsafe.Pointer)(p), size, 1}
}

// setElements points the slice or pointer at p to the values.
func (c *codec) setElements(p unsafe.Pointer, values span) {
	if c.form == formSlice {
		*(*sliceHeader)(p) = sliceHeader{values.base, values.n, values.n}
	} else {
		*(*unsafe.Pointer)(p) = values.base
	}
}

// setEntries makes the map at p a new one with these entries.
func (c *codec) setEntries(p unsafe.Pointer, entries span) {
	m := reflect.MakeMapWithSize(c.goType, entries.n)
	for i := range entries.n {
		entry := c.children[0].value(entries.at(i))
		m.SetMapIndex(entry.Field(0), entry.Field(1))
	}
	c.value(p).Set(m)
}

// isValid returns the Valid field of the Null type at p.
func (c *codec) isValid(p unsafe.Pointer) *bool { return (*bool)(unsafe.Add(p, c.valid)) }
