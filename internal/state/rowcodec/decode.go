package rowcodec

import (
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// Decoder turns rows into columns, and finds where rows end. It belongs to one goroutine.
type Decoder struct {
	shapes    []shape
	positions []int
}

// NewDecoder returns a decoder of rows that have this schema.
func NewDecoder(schema vector.Schema) *Decoder { return &Decoder{shapes: shapesOf(schema)} }

// Decode appends the rows to one builder for each column. A nil row gives NULLs, a nil builder skips
// its column, and bytes after a row's end are ignored. After an error the builders must be reset.
func (d *Decoder) Decode(dst []*vector.Builder, rows [][]byte) error {
	d.positions = resize(d.positions, len(rows))
	clear(d.positions)
	for i := range d.shapes {
		if !d.shapes[i].readColumn(dst[i], rows, d.positions) {
			return ErrDamaged
		}
	}
	return nil
}

// IsTrue reports whether a column is TRUE, in a row that has only booleans before it.
func IsTrue(row []byte, column int) bool { return row[column] == tagZero+1 }

// Size returns the length of the first of any number of concatenated rows.
func (d *Decoder) Size(data []byte) (int, error) {
	end := 0
	if len(d.shapes) == 0 {
		_, end = number(data, 0)
	}
	if end = skipAll(d.shapes, data, end); end < 0 {
		return 0, ErrDamaged
	}
	return end, nil
}

// Split appends each of the concatenated rows in data to dst, without copying its bytes.
func (d *Decoder) Split(dst [][]byte, data []byte) ([][]byte, error) {
	for len(data) > 0 {
		size, err := d.Size(data)
		if err != nil {
			return dst, err
		}
		dst, data = append(dst, data[:size:size]), data[size:]
	}
	return dst, nil
}

// readColumn appends the value at each row's position, and moves that on.
func (s *shape) readColumn(b *vector.Builder, rows [][]byte, positions []int) bool {
	if b == nil {
		return s.skipColumn(rows, positions)
	}
	switch s.class {
	case classBytes:
		return readViews(b, rows, positions)
	case classInt8, classUint8:
		return readNumbers[uint8](s.class, b, rows, positions)
	case classInt16, classUint16:
		return readNumbers[uint16](s.class, b, rows, positions)
	case classInt32, classUint32, classFloat32:
		return readNumbers[uint32](s.class, b, rows, positions)
	case classInt64, classUint64, classFloat64:
		return readNumbers[uint64](s.class, b, rows, positions)
	}
	for i, row := range rows {
		if row == nil {
			b.AppendNull()
		} else if positions[i] = s.read(b, row, positions[i]); positions[i] < 0 {
			return false
		}
	}
	return true
}

func (s *shape) skipColumn(rows [][]byte, positions []int) bool {
	for i, row := range rows {
		if positions[i] = s.skip(row, positions[i]); positions[i] < 0 && row != nil {
			return false
		}
	}
	return true
}

func readNumbers[T uint8 | uint16 | uint32 | uint64](c class, b *vector.Builder, rows [][]byte, positions []int) bool {
	first := b.Len()
	values := vector.Extend[T](b, len(rows))
	for i, row := range rows {
		n, end := number(row, positions[i])
		switch {
		case end >= 0 && c == classInt64:
			values[i] = T(unzigzag(n))
		case end >= 0:
			c.store(unsafe.Pointer(&values[i]), n)
		case row == nil || isNull(row, positions[i]):
			values[i], end = 0, positions[i]+1
			b.SetNull(first + i)
		default:
			return false
		}
		positions[i] = end
	}
	return true
}

func readViews(b *vector.Builder, rows [][]byte, positions []int) bool {
	first := b.Len()
	views := vector.Extend[vector.View](b, len(rows))
	for i, row := range rows {
		switch n, at := length(row, positions[i]); {
		case at >= 0:
			views[i], positions[i] = b.Store(row[at:at+n]), at+n
		case row == nil || isNull(row, positions[i]):
			views[i] = vector.View{}
			positions[i]++
			b.SetNull(first + i)
		default:
			return false
		}
	}
	return true
}

// read appends the value at src[at], and returns its end, or -1 if it is damaged.
func (s *shape) read(b *vector.Builder, src []byte, at int) int {
	if isNull(src, at) {
		b.AppendNull()
		return at + 1
	}
	switch s.class {
	case classWide:
		low, at := number(src, at)
		high, at := number(src, at)
		vector.Append(b, vector.Int128{Lo: uint64(unzigzag(low)), Hi: unzigzag(high) ^ unzigzag(low)>>63})
		return at
	case classList:
		n, at := length(src, at)
		for ; n > 0 && at >= 0; n-- {
			at = s.children[0].read(b.Child(0), src, at)
		}
		b.EndRow()
		return at
	case classStruct:
		_, at = number(src, at)
		for i := 0; i < len(s.children) && at >= 0; i++ {
			at = s.children[i].read(b.Child(i), src, at)
		}
		b.EndRow()
		return at
	}
	rows, positions := [1][]byte{src}, [1]int{at}
	if !s.readColumn(b, rows[:], positions[:]) {
		return -1
	}
	return positions[0]
}

// skipAll returns the end of one value of each shape from src[at] on, or -1.
func skipAll(shapes []shape, src []byte, at int) int {
	for i := range shapes {
		if uint(at) >= uint(len(src)) {
			return -1
		}
		if s := &shapes[i]; s.class >= classWide {
			at = s.skip(src, at)
		} else {
			at += 1 + max(0, int(src[at])-(tagLong-1))
		}
	}
	if at > len(src) {
		return -1
	}
	return at
}

// skip returns the end of the value at src[at], or -1.
func (s *shape) skip(src []byte, at int) int {
	if isNull(src, at) {
		return at + 1
	}
	switch s.class {
	case classBytes:
		n, at := length(src, at)
		return at + n
	case classList:
		n, at := length(src, at)
		for ; n > 0 && at >= 0; n-- {
			at = skipAll(s.children, src, at)
		}
		return at
	case classWide:
		_, at = number(src, at)
	}
	_, at = number(src, at)
	return skipAll(s.children, src, at)
}
