package arrowipc

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/vector"
)

// window loads some rows of a batch as Arrow arrays. It checks every offset and
// view in them; the importer checks the indexes of dictionaries.
type window struct {
	*batch
	into         *pages
	dictionaries map[int64]*dictionary
}

// part is an array in the making.
type part struct {
	*node
	from, to int // the node's rows that the buffers hold
	valid    []byte
	values   [][]byte
	nested   []arrow.ArrayData
}

func (p *part) isNull(i int) bool { return p.valid != nil && !bitutil.BitIsSet(p.valid, i) }

var errOffsets = block.Corrupt("an offset is outside its values")

// load returns the rows of n from one index up to another.
func (w window) load(n *node, from, to int) (_ *array.Data, err error) {
	if from < 0 || from > to || to > n.rows {
		return nil, errOffsets
	}
	switch n.Type.ID() {
	case arrow.NULL:
		return array.NewData(n.Type, to-from, []*arrowmemory.Buffer{nil}, nil, to-from, 0), nil
	case arrow.RUN_END_ENCODED:
		return w.loadRuns(n, from, to)
	}
	// The buffers start at a whole byte of the bitmaps.
	p, nulls := &part{node: n, from: from &^ 7, to: to}, 0
	buffers := []*arrowmemory.Buffer{nil}
	if n.hasNulls && to > from {
		if p.valid, err = w.readBits(p, 0); err != nil {
			return nil, err
		}
		buffers[0], nulls = arrowmemory.NewBufferBytes(p.valid), to-from-bitutil.CountSetBits(p.valid, from-p.from, to-from)
	}
	if to == from {
		p.from = from
	}
	if err := w.loadValues(p); err != nil {
		return nil, err
	}
	for _, values := range p.values {
		buffers = append(buffers, arrowmemory.NewBufferBytes(values))
	}
	data := array.NewData(n.Type, to-from, buffers, p.nested, nulls, from-p.from)
	if n.values != nil {
		data.SetDictionary(w.dictionaries[n.dictionaryID].values)
	}
	return data, nil
}

// loadWhole loads all rows of n, once for the batch.
func (w window) loadWhole(n *node) (_ *array.Data, err error) {
	if n.whole == nil {
		w.into = &w.kept
		n.whole, err = w.load(n, 0, n.rows)
	}
	return n.whole, err
}

func (w window) readBits(p *part, buffer int) ([]byte, error) {
	return w.read(w.into, &p.buffers[buffer], p.from/8, (p.to+7)/8-p.from/8)
}

// add appends a range of a buffer to the part's values, and returns it.
func (w window) add(p *part, buffer, offset, size int) ([]byte, error) {
	values, err := w.read(w.into, &p.buffers[buffer], offset, size)
	p.values = append(p.values, values)
	return values, err
}

func (w window) addFixed(p *part, buffer, width int) ([]byte, error) {
	return w.add(p, buffer, p.from*width, (p.to-p.from)*width)
}

func (w window) addChild(p *part, child *node, from, to int) error {
	data, err := w.load(child, from, to)
	p.nested = append(p.nested, data)
	return err
}

func (w window) loadValues(p *part) (err error) {
	switch t := p.Type.(type) {
	case *arrow.BooleanType:
		p.values = make([][]byte, 1)
		p.values[0], err = w.readBits(p, 1)
	case *arrow.StructType:
		for _, child := range p.children {
			if err := w.addChild(p, child, p.from, p.to); err != nil {
				return err
			}
		}
	case *arrow.FixedSizeListType:
		return w.addChild(p, p.children[0], p.from*int(t.Len()), p.to*int(t.Len()))
	case *arrow.StringType, *arrow.BinaryType, *arrow.ListType, *arrow.MapType:
		return loadOffsets[int32](w, p, 4)
	case *arrow.LargeStringType, *arrow.LargeBinaryType, *arrow.LargeListType:
		return loadOffsets[int64](w, p, 8)
	case *arrow.ListViewType:
		return loadListViews[int32](w, p, 4)
	case *arrow.LargeListViewType:
		return loadListViews[int64](w, p, 8)
	case *arrow.StringViewType, *arrow.BinaryViewType:
		return w.loadViews(p)
	default:
		_, err = w.addFixed(p, 1, t.(arrow.FixedWidthDataType).BitWidth()/8)
	}
	return err
}

// loadOffsets loads strings or lists, with offsets that start at zero.
func loadOffsets[T int32 | int64](w window, p *part, width int) (err error) {
	raw := make([]byte, 8)[:width]
	if p.to == p.from { // the buffer of an empty array may have no offset
		p.values = append(p.values, raw)
	} else if raw, err = w.add(p, 1, p.from*width, (p.to-p.from+1)*width); err != nil {
		return err
	}
	offsets := vector.Cast[T](raw)
	first, last, negative := offsets[0], offsets[0], offsets[0]
	for i, offset := range offsets {
		negative |= offset | (offset - last)
		offsets[i], last = offset-first, offset
	}
	switch {
	case negative < 0:
		return errOffsets
	case len(p.children) > 0:
		return w.addChild(p, p.children[0], int(first), int(last))
	}
	_, err = w.add(p, 2, int(first), int(last-first))
	return err
}

func loadListViews[T int32 | int64](w window, p *part, width int) error {
	for buffer := 1; buffer <= 2; buffer++ {
		if _, err := w.addFixed(p, buffer, width); err != nil {
			return err
		}
	}
	sizes := vector.Cast[T](p.values[1])
	for i, offset := range vector.Cast[T](p.values[0]) {
		if !p.isNull(i) && (offset < 0 || sizes[i] < 0 || int(sizes[i]) > p.children[0].rows-int(offset)) {
			return errOffsets
		}
	}
	elements, err := w.loadWhole(p.children[0])
	p.nested = append(p.nested, elements)
	return err
}

func (w window) loadRuns(n *node, from, to int) (*array.Data, error) {
	checked := n.children[0].whole != nil
	ends, err := w.loadWhole(n.children[0])
	if err != nil {
		return nil, err
	}
	values, err := w.loadWhole(n.children[1])
	if err != nil {
		return nil, err
	}
	if !checked {
		var last int
		switch raw := ends.Buffers()[1].Bytes(); ends.DataType().ID() {
		case arrow.INT16:
			last = lastRunEnd(vector.Cast[int16](raw))
		case arrow.INT32:
			last = lastRunEnd(vector.Cast[int32](raw))
		default:
			last = lastRunEnd(vector.Cast[int64](raw))
		}
		if last < n.rows || values.Len() < ends.Len() {
			return nil, block.Corrupt("the runs of an array do not cover it in order")
		}
	}
	return array.NewData(n.Type, to-from, []*arrowmemory.Buffer{nil}, []arrow.ArrayData{ends, values}, 0, from), nil
}

// lastRunEnd returns -1 unless the ends ascend.
func lastRunEnd[T int16 | int32 | int64](ends []T) (last int) {
	for _, end := range ends {
		if int(end) <= last {
			return -1
		}
		last = int(end)
	}
	return last
}

// loadViews loads string views and the parts of the buffers that they refer to.
// It makes each view anew, as comparisons rely on its padding and prefix.
func (w window) loadViews(p *part) error {
	raw, err := w.addFixed(p, 1, 16)
	if err != nil {
		return err
	}
	type use struct{ start, end, bytes, index int }
	views, uses := vector.Cast[vector.View](raw), make([]use, len(p.buffers)-2)
	for i := range views {
		view := &views[i]
		buffer, offset, n := int(uint32(view[1])), int(view[1]>>32), view.Len()
		switch {
		case p.isNull(i):
			*view = vector.View{}
		case n <= vector.MaxInline:
			*view = vector.MakeView(view.Bytes(nil), 0, 0)
		case buffer >= len(uses) || max(offset, n) > math.MaxInt32:
			return errOffsets
		case uses[buffer].bytes == 0:
			uses[buffer] = use{start: offset, end: offset + n, bytes: n}
		default:
			u := &uses[buffer]
			u.start, u.end, u.bytes = min(u.start, offset), max(u.end, offset+n), u.bytes+n
		}
	}
	for i := range uses {
		const sparse = 8
		u, buffer := &uses[i], &p.buffers[2+i]
		switch u.index = len(p.values) - 1; {
		case u.bytes == 0:
		case u.end-u.start > sparse*u.bytes && w.into != &w.kept:
			// Later windows are likely to refer to the same bytes.
			if err = w.batch.load(buffer); err == nil && u.end > len(buffer.data) {
				err = errOffsets
			}
			u.start, p.values = 0, append(p.values, buffer.data)
		default:
			_, err = w.add(p, 2+i, u.start, u.end-u.start)
		}
		if err != nil {
			return err
		}
	}
	for i := range views {
		if view := &views[i]; view.Len() > vector.MaxInline {
			u := &uses[uint32(view[1])]
			offset := int(view[1]>>32) - u.start
			*view = vector.MakeView(p.values[1+u.index][offset:][:view.Len()], u.index, offset)
		}
	}
	return nil
}
