package vector

import (
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
)

func (c *importedColumn) loadNested(t arrow.DataType, data arrow.ArrayData, from int) (err error) {
	n := c.out.Len
	c.out.Children = c.vectors
	switch t := t.(type) {
	case *arrow.StructType:
		for i, child := range c.children {
			if c.vectors[i], err = child.loadFlat(data.Children()[i], from, n); err != nil {
				return err
			}
		}
		return nil
	case *arrow.FixedSizeListType:
		return loadLists(c, c.evenOffsets(from, int(t.Len())), data.Children()[0])
	case *arrow.LargeListType:
		return loadLists(c, bufferValues[int64](data, from, n+1), data.Children()[0])
	case *arrow.ListViewType:
		return loadListViews[int32](c, data, from)
	case *arrow.LargeListViewType:
		return loadListViews[int64](c, data, from)
	}
	return loadLists(c, bufferValues[int32](data, from, n+1), data.Children()[0])
}

// loadLists imports only the elements of the rows, so its offsets start at zero.
func loadLists[T int32 | int64](c *importedColumn, offsets []T, elements arrow.ArrayData) (err error) {
	dst, first := scratch[int32](c.account, &c.data, len(offsets)), offsets[0]
	for i, offset := range offsets {
		dst[i] = int32(offset - first)
	}
	c.out.Data = c.data
	c.vectors[0], err = c.children[0].loadFlat(elements, int(first), int(offsets[len(offsets)-1]-first))
	return err
}

// loadListViews copies the lists, whose elements may overlap and lie in any order.
func loadListViews[T int32 | int64](c *importedColumn, data arrow.ArrayData, from int) error {
	b, sizes := c.builder, Cast[T](bufferBytes(data, 2))[from:]
	b.Reset()
	for i, offset := range bufferValues[T](data, from, c.out.Len) {
		if c.out.IsNull(i) {
			b.AppendNull()
			continue
		}
		elements, err := c.children[0].load(data.Children()[0], int(offset), int(sizes[i]))
		if err != nil {
			return err
		}
		rows := Sequence(elements.Len)
		if total := b.Child(0).Len() + len(rows); total > maxOffset {
			return c.require(total)
		}
		if err := c.account.Require(elements.size(rows)); err != nil {
			return c.errorf("%w", err)
		}
		b.Child(0).AppendRows(elements, rows)
		b.EndRow()
	}
	c.out = *b.Vector()
	return nil
}

// valuesColumn returns the importer of a dictionary's or the runs' values.
func (c *importedColumn) valuesColumn() *importedColumn {
	if c.values == nil {
		c.values = newImportedColumn(c.account, c.typ, c.path)
	}
	return c.values
}

func (c *importedColumn) loadRuns(data arrow.ArrayData, from int) (*Vector, error) {
	rows := output[int32](c)
	var first int
	switch ends := data.Children()[0]; ends.DataType().ID() {
	case arrow.INT16:
		first = findRuns[int16](rows, ends, from)
	case arrow.INT32:
		first = findRuns[int32](rows, ends, from)
	default:
		first = findRuns[int64](rows, ends, from)
	}
	c.dictionary.source = nil
	values, err := c.valuesColumn().load(data.Children()[1], first, int(rows[len(rows)-1])+1)
	if err != nil {
		return nil, err
	}
	return c.take(values, rows)
}

// findRuns sets each row to its run, counted from the first row's, which it returns.
func findRuns[T integer](rows []int32, data arrow.ArrayData, from int) int {
	ends := bufferValues[T](data, data.Offset(), data.Len())
	first := sort.Search(len(ends), func(i int) bool { return int(ends[i]) > from })
	run := first
	for i := range rows {
		for int(ends[run]) <= from+i {
			run++
		}
		rows[i] = int32(run - first)
	}
	return first
}

// importedDictionary is the last dictionary seen, which the next rows are likely to share.
type importedDictionary struct {
	source arrow.ArrayData // only compared
	id     uint64
	values Vector
	valid  Bitmap
	zeroed *Builder
}

func (c *importedColumn) loadDictionary(t *arrow.DictionaryType, data arrow.ArrayData, from int) error {
	d := &c.dictionary
	if source := data.Dictionary(); source != d.source {
		d.source = nil
		values, err := c.valuesColumn().loadFlat(source, 0, source.Len())
		if err != nil {
			return err
		}
		if values.Valid != nil {
			// Operators read every entry, so those that are NULL must hold zeros.
			if d.zeroed == nil {
				d.zeroed = NewBuilder(c.account, c.typ)
			}
			values = d.zeroed.Take(values, Sequence(values.Len))
		}
		d.source, d.id, d.values, d.valid = source, NewDictID(), *values, values.Valid
		d.values.Valid = nil
	}
	c.out.Encoding, c.out.Dict, c.out.DictID = Dictionary, &d.values, d.id
	switch t.IndexType.ID() {
	case arrow.INT8:
		return loadCodes[int8](c, data, from)
	case arrow.UINT8:
		return loadCodes[uint8](c, data, from)
	case arrow.INT16:
		return loadCodes[int16](c, data, from)
	case arrow.UINT16:
		return loadCodes[uint16](c, data, from)
	case arrow.INT32, arrow.UINT32:
		return loadCodes[int32](c, data, from)
	}
	return loadCodes[int64](c, data, from)
}

func loadCodes[T integer](c *importedColumn, data arrow.ArrayData, from int) error {
	src, entries, valid := bufferValues[T](data, from, c.out.Len), uint64(c.out.Dict.Len), c.dictionary.valid
	for i, code := range src {
		if uint64(code) >= entries {
			if !c.out.IsNull(i) {
				return c.errorf("the index %d is outside a dictionary of %d entries", code, entries)
			}
		} else if valid != nil && !valid.Get(int(code)) {
			c.bitmap().Clear(i)
		}
	}
	if _, same := any(T(0)).(int32); same {
		c.share(data, from, 4)
	} else {
		convert(output[int32](c), src)
	}
	return nil
}
