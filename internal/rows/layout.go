// Package rows stores columns as contiguous fixed-width rows of 64-bit words,
// for operators that keep rows and later fetch them in another order.
//
// A [Layout] says where each field lies. Strings are 16-byte views into the
// pages of a [Heap]; nested values are serialized and stored as strings are. A
// NULL's bytes, and padding, are zero. A [Buffer] is a growing set of rows with
// its heap, and a [Gatherer] turns rows back into columns.
package rows

import (
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// Field says where a column lies in a row.
type Field struct {
	Type     vector.Type
	Offset   int  // in bytes from the start of the row; a multiple of Width or of 8
	Width    int  // in bytes
	NullByte int  // the offset of the byte that holds NullMask
	NullMask byte // set for NULL; 0 if the field cannot be NULL
}

// IsView reports whether the field is stored as a view.
func (f *Field) IsView() bool { return f.Type.Kind.IsView() || f.Type.Kind.IsNested() }

// Layout is the shape of the rows of one schema. It never changes, so goroutines may share it.
type Layout struct {
	Fields []Field
	Stride int   // words per row; at least 1
	views  []int // the word at which each view starts
	padded bool  // the values leave some bytes of a row unwritten
}

// NewLayout returns the layout of a schema, after reserved words that are the caller's.
func NewLayout(schema vector.Schema, reserved int) *Layout {
	l := &Layout{Fields: make([]Field, len(schema))}
	for i, f := range schema {
		field := &l.Fields[i]
		if field.Type, field.Width = f.Type, f.Type.Width(); field.IsView() {
			field.Width = 16
		}
	}
	size := 8 * reserved
	for width := 16; width > 0; width /= 2 {
		for i := range l.Fields {
			if f := &l.Fields[i]; f.Width == width {
				if f.Offset = size; f.IsView() {
					l.views = append(l.views, size/8)
				}
				size += width
			}
		}
	}
	nullable := 0
	for i, f := range schema {
		if f.Nullable || f.Type.Kind == vector.Null {
			l.Fields[i].NullByte, l.Fields[i].NullMask = size+nullable/8, 1<<(nullable%8)
			nullable++
		}
	}
	l.Stride = max(1, (size+(nullable+7)/8+7)/8)
	l.padded = reserved > 0 || size < 8*l.Stride
	return l
}

// Rebase adds to the page index of every long view in the rows, for when their
// pages follow others in one list.
func (l *Layout) Rebase(words []uint64, pagesBefore int) {
	for _, view := range l.views {
		for at := view; at < len(words); at += l.Stride {
			words[at+1] += uint64(pagesBefore) & longMask(words[at])
		}
	}
}

// StoredBytes returns the heap bytes that the rows refer to.
func (l *Layout) StoredBytes(words []uint64) int {
	size := uint64(0)
	for _, view := range l.views {
		for at := view; at < len(words); at += l.Stride {
			size += uint64(uint32(words[at])) & longMask(words[at])
		}
	}
	return int(size)
}

// Fit returns how many leading rows fit in limit bytes together with what they
// refer to, and the heap bytes among those. The first row always fits.
func (l *Layout) Fit(words []uint64, limit int) (count, heapBytes int) {
	count = min(len(words)/l.Stride, max(1, limit/(8*l.Stride)))
	if heapBytes = l.StoredBytes(words[:count*l.Stride]); 8*l.Stride*count+heapBytes <= limit {
		return count, heapBytes
	}
	for count, heapBytes = 0, 0; count*l.Stride < len(words); count++ {
		size := l.StoredBytes(words[count*l.Stride:][:l.Stride])
		if count > 0 && 8*l.Stride*(count+1)+heapBytes+size > limit {
			break
		}
		heapBytes += size
	}
	return count, heapBytes
}

// longMask returns all ones if the view that starts with this word is not inlined.
func longMask(first uint64) uint64 { return uint64((vector.MaxInline - int64(uint32(first))) >> 63) }

// strided addresses one field of consecutive rows.
type strided struct {
	base unsafe.Pointer
	step int
}

// column returns the bytes at an offset of each row. There must be a row.
func (l *Layout) column(words []uint64, offset int) strided {
	return strided{unsafe.Add(unsafe.Pointer(&words[0]), offset), 8 * l.Stride}
}

func cell[T any](s strided, row int) *T { return (*T)(unsafe.Add(s.base, row*s.step)) }
