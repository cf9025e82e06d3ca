package sort

import (
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// chapterBlocks is how many blocks one piece of a block list's index covers.
	chapterBlocks = 32
	// trailerSize is the most that a block takes beyond its rows and their heap bytes.
	trailerSize = 16
)

// run is sorted rows on disk.
type run struct {
	rows blockList
	// heads holds the first row of each block, by which a range finds its
	// blocks. It is empty when there is only one range.
	heads blockList
}

// largestBlock returns the room that reading any of the run's blocks needs.
func (r *run) largestBlock() int { return max(r.rows.largest, r.heads.largest) }

// blockList is a series of blocks. A block is the bytes of long views, padded to
// whole words, then rows that refer to those as page 0, then the number of rows.
// The extents of the blocks are on disk too, in chapters, so that memory does
// not fill with them.
type blockList struct {
	file     *spill.File
	chapters []spill.Extent
	blocks   int
	largest  int
}

// rowsOf returns the rows of a block.
func rowsOf(block []byte, stride int) []uint64 {
	words := vector.Cast[uint64](block)
	last := len(words) - 1
	return words[last-int(words[last])*stride : last]
}

// blockWriter fills a block list.
type blockWriter struct {
	list    *blockList
	layout  *rows.Layout
	account *memory.Account
	size    int
	onBlock sink // borrows each block's first row
	block   []byte
	pending []byte // the rows that will follow block
	chapter []spill.Extent
}

// reserve makes room for a block that holds at least so many bytes.
func (w *blockWriter) reserve(n int) {
	w.block = w.account.Grow(w.block, max(w.size, n+trailerSize))[:len(w.block)]
}

func (w *blockWriter) add(words []uint64, pages [][]byte) error {
	for len(words) > 0 {
		room := w.size - trailerSize - len(w.block) - len(w.pending)
		n, heapBytes := w.layout.Fit(words, room)
		rowBytes := 8 * n * w.layout.Stride
		if len(w.pending) > 0 && rowBytes+heapBytes > room {
			if err := w.flush(); err != nil {
				return err
			}
			continue
		}
		w.reserve(rowBytes + heapBytes)
		have := len(w.pending)
		w.pending = w.account.Grow(w.pending, have+rowBytes)
		added := vector.Cast[uint64](w.pending[have:])
		words = words[copy(added, words):]
		w.block = w.layout.Pack(w.block, added, pages)
	}
	return nil
}

func (w *blockWriter) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	words := vector.Cast[uint64](w.pending)
	if w.onBlock != nil {
		if err := w.onBlock(words[:w.layout.Stride], [][]byte{w.block}); err != nil {
			return err
		}
	}
	block := append(append(w.block, make([]byte, -len(w.block)&7)...), w.pending...)
	block = binary.NativeEndian.AppendUint64(block, uint64(len(words)/w.layout.Stride))
	w.block, w.pending = w.block[:0], w.pending[:0]
	extent, err := w.list.file.Write(block)
	w.list.blocks, w.list.largest = w.list.blocks+1, max(w.list.largest, len(block))
	if w.chapter = append(w.chapter, extent); err != nil || len(w.chapter) < chapterBlocks {
		return err
	}
	return w.endChapter()
}

func (w *blockWriter) endChapter() error {
	extent, err := w.list.file.Write(cast[byte](w.chapter))
	w.list.chapters, w.chapter = append(w.list.chapters, extent), w.chapter[:0]
	return err
}

func (w *blockWriter) finish() error {
	if err := w.flush(); err != nil || len(w.chapter) == 0 {
		return err
	}
	return w.endChapter()
}

// writeRun returns a run of the rows that produce hands to its sink.
func (s *subtask) writeRun(produce func(sink) error) (*run, error) {
	o := s.group.order
	r := &run{rows: blockList{file: s.file}, heads: blockList{file: s.file}}
	body, heads := &s.body, &s.heads
	body.list, heads.list = &r.rows, &r.heads
	if s.ctx.Parallelism > 1 {
		head := make([]uint64, o.layout.Stride)
		body.onBlock = func(first []uint64, pages [][]byte) error {
			copy(head, first)
			o.clearPayload(head)
			return heads.add(head, pages)
		}
	}
	if err := produce(body.add); err != nil {
		return r, err
	}
	if err := body.finish(); err != nil {
		return r, err
	}
	return r, heads.finish()
}

// clearPayload empties the views of a row that are not part of its key.
func (o *order) clearPayload(words []uint64) {
	for _, f := range o.layout.Fields {
		if f.IsView() && !slices.ContainsFunc(o.parts, func(p part) bool { return p.offset == f.Offset }) {
			clear(words[f.Offset/8:][:2])
		}
	}
}
