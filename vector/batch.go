package vector

import (
	"reflect"
	"sync/atomic"
)

// RowKind is a row's meaning in a changelog.
type RowKind uint8

// Flink's four row kinds.
const (
	Insert RowKind = iota
	UpdateBefore
	UpdateAfter
	Delete
)

// Batch is a run of rows: either columns, or a slice of Go values (see [SetRecords]).
// It may have rows and no columns.
type Batch struct {
	Columns []*Vector
	Len     int       // physical rows, selected or not
	Sel     []int32   // the rows that count, ascending; nil means all
	Kinds   []RowKind // by physical row; nil means all are inserts
	Times   []int64   // by physical row, event time in milliseconds since 1970; nil if rows have none
	records any       // *[]T
}

// Rows returns the number of selected rows.
func (b *Batch) Rows() int {
	if b.Sel != nil {
		return len(b.Sel)
	}
	return b.Len
}

// Selected returns the indexes of the selected rows, which must not be changed.
func (b *Batch) Selected() []int32 {
	if b.Sel != nil {
		return b.Sel
	}
	return Sequence(b.Len)
}

// SetRecords makes b carry *records in place of columns. Such a batch has no selection.
// It clears Kinds and Times.
func SetRecords[T any](b *Batch, records *[]T) {
	*b = Batch{Len: len(*records), records: records}
}

// Records returns the values that [SetRecords] put in b.
func Records[T any](b *Batch) []T { return *b.records.(*[]T) }

// Slice returns the selected rows from one count up to another, which share b's memory.
func (b *Batch) Slice(from, to int) Batch {
	part := *b
	if b.records == nil {
		part.Sel = b.Selected()[from:to]
		return part
	}
	all := reflect.ValueOf(b.records).Elem()
	records := reflect.New(all.Type())
	records.Elem().Set(all.Slice(from, to))
	part.records, part.Len = records.Interface(), to-from
	if b.Kinds != nil {
		part.Kinds = b.Kinds[from:to]
	}
	if b.Times != nil {
		part.Times = b.Times[from:to]
	}
	return part
}

var sequence atomic.Pointer[[]int32]

// Sequence returns 0, 1, ... n-1 from shared memory, which must not be changed. It is never nil.
func Sequence(n int) []int32 {
	if s := sequence.Load(); s != nil && len(*s) >= n {
		return (*s)[:n:n]
	}
	const least, most = 1 << 12, 1 << 17
	s := make([]int32, max(n, min(2*n, most), least))
	for i := range s {
		s[i] = int32(i)
	}
	if len(s) <= most {
		sequence.Store(&s)
	}
	return s[:n:n]
}

// Fit returns how many leading rows of the list fit in limit bytes when copied,
// and their size. The first row always fits.
func (b *Batch) Fit(rows []int32, limit int) (count, size int) {
	for count = len(rows); ; {
		size = 0
		for _, v := range b.Columns {
			size += v.size(rows[:count])
		}
		if size <= limit || count <= 1 {
			return count, size
		}
		count = max(1, min(count*7/8, int(int64(count)*int64(limit)/int64(size))))
	}
}

// size returns the bytes that a copy of the rows takes.
func (v *Vector) size(rows []int32) int {
	size := len(rows) * v.Type.Width()
	switch {
	case v.Type.Kind.IsNested():
		nullSize := v.Type.nullSize()
		for _, row := range rows {
			if v.IsNull(int(row)) {
				size += nullSize
			} else {
				stored, i := v.Resolve(int(row))
				size += stored.rangeSize(i, i+1)
			}
		}
	case !v.Type.Kind.IsView():
	case v.Encoding == Dictionary && len(v.Dict.Buffers) == 0, v.Encoding != Dictionary && len(v.Buffers) == 0:
	case v.Encoding == Dictionary && v.Valid == nil:
		codes, views := Values[int32](v), Values[View](v.Dict)
		for _, row := range rows {
			size += outOfLine(views[codes[row]].Len())
		}
	case v.Encoding == Flat && v.Valid == nil:
		views := Values[View](v)
		for _, row := range rows {
			size += outOfLine(views[row].Len())
		}
	default:
		for _, row := range rows {
			if !v.IsNull(int(row)) {
				size += outOfLine(len(v.Bytes(int(row))))
			}
		}
	}
	return size
}

// nullSize returns the bytes that a NULL takes.
func (t Type) nullSize() int {
	if t.Kind == List || t.Kind == Map {
		return 4
	}
	size := t.Width()
	for _, f := range t.Fields {
		size += f.Type.nullSize()
	}
	return size
}

func outOfLine(length int) int {
	if length <= MaxInline {
		length = 0
	}
	return length
}

// rangeSize is size for a range of stored values.
func (v *Vector) rangeSize(from, to int) int {
	size := (to - from) * v.Type.Width()
	switch v.Type.Kind {
	case List, Map:
		offsets := Values[int32](v)
		size += 4*(to-from) + v.Children[0].rangeSize(int(offsets[from]), int(offsets[to]))
	case Struct:
		for _, child := range v.Children {
			size += child.rangeSize(from, to)
		}
	case String, Bytes:
		views := Values[View](v)
		for i := from; i < to; i++ {
			if !v.IsNull(i) {
				size += outOfLine(views[i].Len())
			}
		}
	}
	return size
}
