package spill

import (
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Writer writes one run. It belongs to one goroutine. One that is abandoned
// needs no clean-up: its memory goes with the account, its blocks with the file.
type Writer struct {
	run        *Run
	account    *memory.Account
	keeper     *memory.Account // keeps blocks in elastic memory while it can; may be nil
	blockBytes int
	batchRows  int
	batchBytes int

	pending *vector.BatchBuilder
	kinds   *vector.Builder // of the pending rows; shorter when the rest are inserts
	block   []byte
	kept    bool // block is the keeper's
	evicted int  // the run's blocks before this one are all on disk
}

// NewWriter returns a writer of blocks of about blockBytes, best a power of
// two. It holds up to three times that in working memory.
func NewWriter(file *File, account *memory.Account, schema vector.Schema, blockBytes int) *Writer {
	return &Writer{
		run: &Run{file: file, schema: schema}, account: account, blockBytes: blockBytes,
		batchRows: file.job.BatchRows,
		// The sixteenth leaves room for headers and validity bits, so that a block fits its page.
		batchBytes: min(blockBytes, file.job.BatchBytes) * 15 / 16,
		pending:    vector.NewBatchBuilder(account, schema),
		kinds:      vector.NewBuilder(account, vector.Uint8.Type()),
	}
}

// Append copies the listed physical rows of b, in the list's order, whatever
// b.Sel is. A nil list is empty: pass b.Selected() for the whole batch.
func (w *Writer) Append(b *vector.Batch, rows []int32) error {
	if w.pending.Len() == 0 && w.storesAsIs(b, rows) {
		return w.encode(b)
	}
	for len(rows) > 0 {
		held := w.pending.Len()
		room := w.batchBytes - w.pending.Size()
		count, size := b.Fit(rows[:min(len(rows), w.batchRows-held)], max(room, 0))
		if size > w.batchBytes {
			if err := w.account.Require(2 * size); err != nil {
				return err
			}
		}
		if size <= room || held == 0 {
			w.pending.AppendRows(b, rows[:count])
			w.appendKinds(b.Kinds, rows[:count])
			rows = rows[count:]
		}
		if len(rows) > 0 || size >= room || w.pending.Len() == w.batchRows {
			if err := w.encodePending(); err != nil {
				return err
			}
		}
	}
	return nil
}

// storesAsIs reports that the rows are a whole, well filled batch with nothing to compact.
func (w *Writer) storesAsIs(b *vector.Batch, rows []int32) bool {
	if len(rows) != b.Len || b.Len > w.batchRows || 2*b.Len < w.batchRows || &rows[0] != &vector.Sequence(b.Len)[0] {
		return false
	}
	for _, v := range b.Columns {
		if v.Encoding != vector.Flat || v.Len != b.Len || len(v.Buffers) > 0 || len(v.Children) > 0 {
			return false
		}
	}
	return encodedSize(b) <= w.batchBytes
}

// appendKinds records the kinds of the rows that pending has just gained.
func (w *Writer) appendKinds(kinds []vector.RowKind, rows []int32) {
	if kinds == nil && w.kinds.Len() == 0 {
		return
	}
	added := vector.Extend[vector.RowKind](w.kinds, w.pending.Len()-w.kinds.Len())
	clear(added)
	if kinds != nil {
		added = added[len(added)-len(rows):]
		for i, row := range rows {
			added[i] = kinds[row]
		}
	}
}

func (w *Writer) encodePending() error {
	if w.pending.Len() == 0 {
		return nil
	}
	batch := *w.pending.Batch()
	if w.kinds.Len() > 0 {
		batch.Kinds = vector.Values[vector.RowKind](w.kinds.Vector())
	}
	err := w.encode(&batch)
	if w.pending.Size() > 2*w.blockBytes {
		w.pending.Free() // one outsized row must not hold its memory for the rest of the run
	}
	w.pending.Reset()
	w.kinds.Reset()
	return err
}

func (w *Writer) encode(b *vector.Batch) error {
	size := encodedSize(b)
	if len(w.block)+size > cap(w.block) {
		if err := w.endBlock(); err != nil {
			return err
		}
		w.startBlock(size)
	}
	w.block = appendBatch(w.block, b)
	w.run.rows += int64(b.Len)
	w.run.bytes += int64(size)
	if len(w.block)+size > cap(w.block) { // the next batch is unlikely to fit
		return w.endBlock()
	}
	return nil
}

func (w *Writer) startBlock(size int) {
	if w.keeper != nil {
		// Blocks start small, so that a small data set takes little of the budget.
		w.block, w.kept = w.keeper.TryAlloc(max(size, int(min(w.run.bytes/2, int64(w.blockBytes)))))
	}
	if !w.kept {
		w.block = w.account.Alloc(max(size, w.blockBytes))
	}
	w.block = w.block[:0]
}

func (w *Writer) endBlock() error {
	data, kept := w.block, w.kept
	w.block, w.kept = nil, false
	switch {
	case data == nil:
		return nil
	case kept:
		w.run.blocks = append(w.run.blocks, block{kept: data})
	default:
		extent, err := w.run.file.Write(data)
		w.account.Free(data)
		if err != nil {
			return err
		}
		w.run.blocks = append(w.run.blocks, block{extent: extent})
	}
	return w.evict()
}

// evict moves kept blocks to disk while the budget is overdrawn.
func (w *Writer) evict() error {
	for ; w.evicted < len(w.run.blocks) && w.keeper.Pressed(); w.evicted++ {
		if b := &w.run.blocks[w.evicted]; b.kept != nil {
			extent, err := w.run.file.Write(b.kept)
			if err != nil {
				return err
			}
			w.keeper.Free(b.kept)
			*b = block{extent: extent}
		}
	}
	return nil
}

// Finish writes the last rows, frees the writer's memory and returns the run.
func (w *Writer) Finish() (*Run, error) {
	err := w.encodePending()
	w.pending.Free()
	w.kinds.Free()
	if err == nil {
		err = w.endBlock()
	}
	if err != nil {
		return nil, err
	}
	return w.run, nil
}
