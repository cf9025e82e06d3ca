package rowtype

import (
	"reflect"
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// Go is a type of records, T, for code that is compiled once for all types.
type Go struct {
	Type  reflect.Type
	slice reflect.Type
	lend  func(b *vector.Batch, records any)
	first func(b *vector.Batch) unsafe.Pointer
}

// For returns T.
//
//go:noinline
func For[T any]() *Go {
	return newGo((*[]T)(nil),
		func(b *vector.Batch, records any) { vector.SetRecords(b, records.(*[]T)) },
		func(b *vector.Batch) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(vector.Records[T](b))) })
}

//go:noinline
func newGo(pointerToSlice any, lend func(*vector.Batch, any), first func(*vector.Batch) unsafe.Pointer) *Go {
	slice := reflect.TypeOf(pointerToSlice).Elem()
	return &Go{slice.Elem(), slice, lend, first}
}

// First returns the address of the records in a batch of Go values.
func (g *Go) First(b *vector.Batch) unsafe.Pointer { return g.first(b) }

// Append returns a []T, or the zero Value for nil, with the records of a batch of Go values appended.
func (g *Go) Append(records reflect.Value, b *vector.Batch) reflect.Value {
	if !records.IsValid() {
		records = reflect.Zero(g.slice)
	}
	return reflect.AppendSlice(records, reflect.SliceAt(g.Type, g.first(b), b.Len))
}

// Slice is a variable of type []T. Its methods allocate only to grow it.
type Slice struct {
	of      *Go
	pointer any
	value   reflect.Value
	header  *sliceHeader
	part    reflect.Value // another variable, through which a part is cleared
}

// NewSlice returns an empty variable.
func (g *Go) NewSlice() *Slice { return g.SliceAt(reflect.New(g.slice).Interface()) }

// SliceAt returns the variable that a *[]T points to.
func (g *Go) SliceAt(pointer any) *Slice {
	p := reflect.ValueOf(pointer)
	return &Slice{g, pointer, p.Elem(), (*sliceHeader)(p.UnsafePointer()), reflect.New(g.slice).Elem()}
}

// Pointer returns the *[]T.
func (s *Slice) Pointer() any { return s.pointer }

// Len returns the number of records.
func (s *Slice) Len() int { return s.header.len }

// Reset sets the length to 0, and clears nothing.
func (s *Slice) Reset() { s.header.len = 0 }

// Lend makes b carry the records.
func (s *Slice) Lend(b *vector.Batch) { s.of.lend(b, s.pointer) }

// Clear zeroes the records from one index up to another, or up to the capacity if that is less.
func (s *Slice) Clear(from, to int) {
	if n := min(to, s.header.cap) - from; n > 0 {
		part := (*sliceHeader)(s.part.Addr().UnsafePointer())
		*part = sliceHeader{unsafe.Add(s.header.data, uintptr(from)*s.of.Type.Size()), n, n}
		s.part.Clear()
		*part = sliceHeader{}
	}
}

// Decoder returns a function that replaces the records with the selected rows of a batch. An error leaves none.
func (s *Slice) Decoder(c Converter) func(*vector.Batch) error {
	decode, overwrites := c.Decoder()
	return func(b *vector.Batch) error {
		n := b.Rows()
		if s.Reset(); n == 0 {
			return nil
		}
		if s.value.Grow(n); !overwrites {
			s.Clear(0, n)
		}
		err := decode(s.header.data, b)
		if err == nil {
			s.header.len = n
		}
		return err
	}
}
