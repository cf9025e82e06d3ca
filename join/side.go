package join

import (
	"sync/atomic"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// side is rows of one narrowed input, which the emitter fetches by number.
type side interface {
	// column lends the listed rows until it is next asked for that column. Long strings are not copied.
	column(c int, ids []int32) *vector.Vector
	// fit returns how many leading rows, at least one, have nested values of at most limit bytes.
	fit(ids []int32, limit int) int
}

// batchSide is the physical rows of a batch.
type batchSide struct {
	batch    *vector.Batch
	builders []*vector.Builder
	nested   []int
	measured vector.Batch
}

func newBatchSide(account *memory.Account, schema vector.Schema) *batchSide {
	s := &batchSide{builders: vector.NewBatchBuilder(account, schema).Columns}
	for c, f := range schema {
		if f.Type.Kind.IsNested() {
			s.nested = append(s.nested, c)
		}
	}
	return s
}

func (s *batchSide) column(c int, ids []int32) *vector.Vector {
	return s.builders[c].Take(s.batch.Columns[c], ids)
}

func (s *batchSide) fit(ids []int32, limit int) int {
	pick(&s.measured.Columns, s.batch, s.nested)
	count, _ := s.measured.Fit(ids, limit)
	return count
}

// rowSide is stored rows.
type rowSide struct {
	layout   *rows.Layout
	gatherer *rows.Gatherer
	fields   []int // by column; nil if each is its own
	words    []uint64
	pages    [][]byte
}

func newRowSide(account *memory.Account, layout *rows.Layout) *rowSide {
	return &rowSide{layout: layout, gatherer: rows.NewGatherer(account, layout)}
}

func (s *rowSide) column(c int, ids []int32) *vector.Vector {
	if s.fields != nil {
		c = s.fields[c]
	}
	return s.gatherer.Field(c, s.words, s.pages, ids)
}

func (s *rowSide) fit(ids []int32, limit int) int {
	for i := range s.layout.Fields {
		f := &s.layout.Fields[i]
		if !f.Type.Kind.IsNested() {
			continue
		}
		size := 0
		for n, id := range ids {
			if size += int(uint32(s.words[int(id)*s.layout.Stride+f.Offset/8])); size > limit && n > 0 {
				ids = ids[:n]
				break
			}
		}
	}
	return len(ids)
}

// rowCursor reads stored rows in order.
type rowCursor struct {
	*rowSide
	batchRows, batchBytes int
	batch                 vector.Batch
}

// Next implements flow.Cursor.
func (c *rowCursor) Next() (*vector.Batch, error) {
	if len(c.words) == 0 {
		return nil, nil
	}
	stride := c.layout.Stride
	n, _ := c.layout.Fit(c.words[:min(len(c.words), c.batchRows*stride)], c.batchBytes)
	c.batch.Columns, c.batch.Len = c.gatherer.All(c.words[:n*stride], c.pages), n
	c.words = c.words[n*stride:]
	return &c.batch, nil
}

// clearMarks makes *marks n clear bits.
func clearMarks(account *memory.Account, marks *[]uint64, n int) vector.Bitmap {
	clear(pages.Resize(account, marks, (n+63)/64))
	return *marks
}

// markShared sets a bit that other goroutines may set too, and reports whether it was clear.
func markShared(marks vector.Bitmap, id int32) bool {
	word, bit := &marks[id>>6], uint64(1)<<(id&63)
	if atomic.LoadUint64(word)&bit != 0 {
		return false
	}
	atomic.OrUint64(word, bit)
	return true
}

// history remembers which rows have matched, over scans that give them in the same order.
type history struct {
	account *memory.Account
	bits    []uint64
	at      int // how many rows the current scan has given
}

// merge takes the marks of the scan's next rows, and adds to them those of earlier scans.
func (h *history) merge(rows []int32, marks vector.Bitmap) {
	if have, need := len(h.bits), (h.at+len(rows)+63)/64; need > have {
		pages.Grow(h.account, &h.bits, need, true)
		clear(h.bits[have:])
	}
	bits := vector.Bitmap(h.bits)
	for i, row := range rows {
		if marks.Get(int(row)) {
			bits.Set(h.at + i)
		} else if bits.Get(h.at + i) {
			marks.Set(int(row))
		}
	}
	h.at += len(rows)
}

func (h *history) rewind() { h.at = 0 }

func (h *history) forget() { h.bits, h.at = h.bits[:0], 0 }
