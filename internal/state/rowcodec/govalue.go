package rowcodec

import (
	"time"
	"unsafe"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/vector"
)

// Go converts between Go values and the rows that their columns would give. It belongs to one goroutine.
type Go[T any] struct {
	schema vector.Schema
	leaves []leaf // nil if values must go by way of columns

	one      [1]T
	toColumn *rowtype.Encoder[T]
	toValue  *rowtype.Decoder[T]
	encoder  *Encoder
	decoder  *Decoder
	columns  *vector.BatchBuilder
}

type leaf struct {
	offset uintptr
	kind   vector.Kind
	class  class
}

// NewGo returns the codec of T, or an error that names the field that no column can hold.
func NewGo[T any]() (*Go[T], error) {
	t, err := rowtype.Of[T]()
	if err != nil {
		return nil, err
	}
	schema := t.Schema()
	g := &Go[T]{
		schema: schema, toColumn: t.NewEncoder(nil), toValue: t.NewDecoder(),
		encoder: NewEncoder(nil, schema), decoder: NewDecoder(schema), columns: vector.NewBatchBuilder(nil, schema),
	}
	leaves, _ := t.Leaves()
	for _, l := range leaves {
		g.leaves = append(g.leaves, leaf{l.Offset, l.Type.Kind, classOf(l.Type)})
	}
	return g, nil
}

// Schema returns the columns of T. It must not be changed.
func (g *Go[T]) Schema() vector.Schema { return g.schema }

// Append appends the row of a value to dst. It fails if a column cannot hold its field's value.
func (g *Go[T]) Append(dst []byte, value *T) ([]byte, error) {
	if g.leaves != nil {
		if out, ok := appendLeaves(dst, g.leaves, unsafe.Pointer(value)); ok {
			return out, nil
		}
	}
	g.one[0] = *value
	batch, err := g.toColumn.Encode(g.one[:])
	clear(g.one[:])
	if err != nil {
		return dst, err
	}
	return append(dst, g.encoder.Encode(batch.Columns, nil, 1)[0]...), nil
}

// Decode sets a value to the first row in src, and returns the bytes after that. Nothing in the value points into src.
func (g *Go[T]) Decode(value *T, src []byte) (rest []byte, err error) {
	if g.leaves != nil {
		var zero T
		*value = zero
		if end := readLeaves(unsafe.Pointer(value), g.leaves, src); end >= 0 {
			return src[end:], nil
		}
	}
	size, err := g.decoder.Size(src)
	if err != nil {
		return nil, err
	}
	g.columns.Reset()
	if err := g.decoder.Decode(g.columns.Columns, [][]byte{src}); err != nil {
		return nil, err
	}
	batch := g.columns.Batch()
	batch.Len = 1
	_, err = g.toValue.Decode(g.one[:0], batch)
	*value = g.one[0]
	clear(g.one[:])
	return src[size:], err
}

// appendLeaves reports false for a value that is out of range, which the way through columns then explains.
func appendLeaves(dst []byte, leaves []leaf, record unsafe.Pointer) ([]byte, bool) {
	for _, l := range leaves {
		switch p := unsafe.Add(record, l.offset); l.kind {
		case vector.String:
			text := *(*string)(p)
			dst = append(appendNumber(dst, uint64(len(text))), text...)
		case vector.Bytes:
			if data := *(*[]byte)(p); data == nil {
				dst = append(dst, tagNull)
			} else {
				dst = append(appendNumber(dst, uint64(len(data))), data...)
			}
		case vector.Instant:
			switch at := (*time.Time)(p); {
			case at.IsZero():
				dst = append(dst, tagNull)
			case time.Unix(0, at.UnixNano()).Unix() != at.Unix():
				return nil, false
			default:
				dst = appendNumber(dst, zigzag(at.UnixNano()))
			}
		case vector.Struct:
			dst = append(dst, tagZero)
		default:
			dst = appendNumber(dst, l.class.load(p))
		}
	}
	return dst, true
}

// readLeaves fills a zero record, and returns the row's end: -1 for damage or a NULL that has no place.
func readLeaves(record unsafe.Pointer, leaves []leaf, src []byte) (at int) {
	for _, l := range leaves {
		n, end := number(src, at)
		switch p := unsafe.Add(record, l.offset); {
		case end < 0:
			if !isNull(src, at) || l.kind != vector.Bytes && l.kind != vector.Instant {
				return -1
			}
			end = at + 1
		case l.kind == vector.Instant:
			*(*time.Time)(p) = time.Unix(0, unzigzag(n)).UTC()
		case l.class < classWide:
			l.class.store(p, n)
		case n > uint64(len(src)-end):
			return -1
		case l.kind == vector.String:
			*(*string)(p) = string(src[end : end+int(n)])
			end += int(n)
		case l.kind == vector.Bytes:
			*(*[]byte)(p) = append([]byte{}, src[end:end+int(n)]...)
			end += int(n)
		}
		at = end
	}
	return at
}
