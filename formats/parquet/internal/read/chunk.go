package read

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

var errLevels = errors.New("the levels contradict the schema or each other; the file is corrupt")

// chunk reads one leaf of a row group, a page at a time. An entry is a pair of
// levels, with a value unless it stands for a NULL or an empty list.
type chunk struct {
	pager      pager
	leaf       *meta.Node
	unread     int64 // entries in later pages
	left       int   // entries in this page
	entryBytes int   // about what one of them takes in a batch
	reps, defs encoding.Hybrid
	values     values

	page, dictPage encoding.Scratch[byte]
	dictValues     values
	dictBytes      int // the mean length of the dictionary's values
}

func newChunk(in *input, leaf *meta.Node, stored *meta.Chunk) chunk {
	decoder := values{converter: converter{leaf: leaf, account: in.account}}
	return chunk{pager: newPager(in, stored), leaf: leaf, unread: stored.Values, values: decoder, dictValues: decoder}
}

func (c *chunk) done() bool { return c.left == 0 && c.unread == 0 }

// fill moves to a page that has entries left, which ends the loan of earlier values.
func (c *chunk) fill() error {
	for c.left == 0 {
		if c.unread == 0 {
			return errPagesEnd
		}
		h, err := c.pager.header()
		if err != nil {
			return err
		}
		switch h.Type {
		case meta.DictionaryPage:
			err = c.readDictionary(&h)
		case meta.DataPage, meta.DataPageV2:
			err = c.readData(&h)
		default:
			_, err = c.pager.fetch(&h, &c.page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isLong(v vector.View) bool { return v.Len() > vector.MaxInline }

func (c *chunk) readDictionary(h *meta.PageHeader) error {
	if h.Encoding != meta.Plain && h.Encoding != meta.PlainDictionary {
		return fmt.Errorf("encoding %d is not supported for a dictionary", h.Encoding)
	}
	page, err := c.pager.body(h, &c.dictPage)
	if err != nil {
		return err
	}
	if c.values.dict != nil || h.Values/8 > len(page) {
		return encoding.ErrCorrupt
	}
	c.dictValues.reset(meta.Plain, page)
	c.values.dict, err = c.dictValues.next(h.Values)
	if err == nil && c.values.dict.Type.Kind.IsView() && !slices.ContainsFunc(vector.Values[vector.View](c.values.dict), isLong) {
		c.values.dict.Buffers = nil // so that nobody has to look for long values in each batch
	}
	c.values.dictID, c.dictBytes = vector.NewDictID(), len(page)/max(h.Values, 1)
	return err
}

func (c *chunk) readData(h *meta.PageHeader) error {
	if int64(h.Values) > c.unread {
		return errors.New("the pages hold more values than the footer says; the file is corrupt")
	}
	page, err := c.pager.body(h, &c.page)
	if err != nil {
		return err
	}
	if h.Type == meta.DataPageV2 {
		if h.RepBytes+h.DefBytes > len(page) {
			return encoding.ErrCorrupt
		}
		c.reps = encoding.NewHybrid(page[:h.RepBytes], encoding.Width(c.leaf.Rep))
		c.defs = encoding.NewHybrid(page[h.RepBytes:][:h.DefBytes], encoding.Width(c.leaf.Def))
		page = page[h.RepBytes+h.DefBytes:]
	} else {
		if c.reps, page, err = cutLevels(page, h.RepEncoding, c.leaf.Rep, h.Values); err != nil {
			return err
		}
		if c.defs, page, err = cutLevels(page, h.DefEncoding, c.leaf.Def, h.Values); err != nil {
			return err
		}
	}
	c.values.reset(h.Encoding, page)
	c.left, c.unread = h.Values, c.unread-int64(h.Values)
	c.entryBytes = c.leaf.Type.Width()
	if c.leaf.Type.Kind.IsView() {
		length := c.dictBytes
		if c.values.encoding != meta.RLEDictionary {
			length = c.values.textBytes(h.Values) / max(h.Values, 1)
		}
		if length > vector.MaxInline {
			c.entryBytes += length
		}
	}
	return nil
}

// cutLevels splits n levels, up to largest, off a version 1 page.
func cutLevels(page []byte, e meta.Encoding, largest, n int) (levels encoding.Hybrid, rest []byte, err error) {
	width := encoding.Width(largest)
	switch {
	case largest == 0:
		return levels, page, nil
	case e == meta.RLE:
		runs, rest, err := cutPrefixed(page)
		return encoding.NewHybrid(runs, width), rest, err
	case e == meta.BitPacked:
		size := min((n*width+7)/8, len(page))
		return encoding.NewBitPacked(page[:size], width), page[size:], nil
	}
	return levels, nil, fmt.Errorf("encoding %d is not supported for levels", e)
}

// readLevels fills dst with levels up to largest.
func readLevels(levels *encoding.Hybrid, dst []int32, largest int) error {
	if largest == 0 {
		clear(dst)
		return nil
	}
	if err := levels.Read(dst); err != nil {
		return err
	}
	if !encoding.Below(dst, largest+1) {
		return errLevels
	}
	return nil
}
