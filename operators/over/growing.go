package over

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

// growing is the stage for frames from the start of the partition to the current row, its last peer or
// the partition's end. Rows that share a frame are a segment. Functions see each row once, as it
// arrives, so the rows of an unfinished segment only wait for their results, on disk if they are many.
type growing struct {
	*evaluation
	end            spec.BoundKind
	position       int64 // of the next row
	partitionStart int64
	picks, scratch []int32

	waiting *vector.BatchBuilder
	file    *spill.File
	spilled *spill.Writer // has the waiting rows before those in memory; nil if there is none
}

func newGrowing(e *evaluation, end spec.BoundKind, file *spill.File) *growing {
	return &growing{evaluation: e, end: end, waiting: vector.NewBatchBuilder(e.ctx.Memory, e.input), file: file}
}

func (g *growing) Push(b *vector.Batch) error {
	rows, cut := view{b, g.position}, newPartition
	if g.end == spec.Peer {
		cut = newPeers
	}
	g.frames = g.frames[:0]
	for _, mark := range g.marksOf(b) {
		if g.end != spec.RowOffset && mark >= cut && g.position > 0 {
			g.frames = append(g.frames, frame{g.partitionStart, g.position})
		}
		if mark == newPartition {
			g.partitionStart = g.position
		}
		if g.position++; g.end == spec.RowOffset {
			g.frames = append(g.frames, frame{g.partitionStart, g.position})
		}
	}
	if g.end == spec.RowOffset {
		return g.emitEach(rows, 0, g.frames)
	}
	emitted, err := g.emitSegments(rows, g.frames)
	if err != nil {
		return err
	}
	for _, f := range g.functions {
		if err := f.move(rows, frame{g.partitionStart, g.position}); err != nil {
			return err
		}
	}
	return g.hold(b, emitted)
}

// emitSegments emits the waiting rows and those of a batch up to the end of the last frame, and counts the latter.
func (g *growing) emitSegments(rows view, frames []frame) (emitted int, _ error) {
	for len(frames) > 0 {
		results, err := g.evaluate(rows, frames)
		if err != nil {
			return 0, err
		}
		if err := g.release(results); err != nil {
			return 0, err
		}
		picks := pages.Resize(g.ctx.Memory, &g.picks, rows.Len)[:0]
		for i, f := range frames[:results.Len] {
			for int64(emitted+len(picks)) < f.to-rows.base {
				picks = append(picks, int32(i))
			}
		}
		if err := g.emit(rows.Batch, emitted, results, picks); err != nil {
			return 0, err
		}
		emitted, frames = emitted+len(picks), frames[results.Len:]
	}
	return emitted, nil
}

// hold makes the rows of b from an index on wait.
func (g *growing) hold(b *vector.Batch, from int) error {
	const budgetShare, most = 64, 256 << 20
	account := g.ctx.Memory
	g.waiting.AppendRows(b, span(account, &g.scratch, from, b.Len-from))
	if g.spilled == nil {
		size := int64(g.waiting.Size())
		pressed := size > int64(g.ctx.BatchBytes) && account.Pressed()
		if !pressed && size < min(g.ctx.Budget.Limit()/budgetShare/int64(g.ctx.Parallelism), most) {
			return nil
		}
		g.spilled = spill.NewWriter(g.file, account, g.input, g.ctx.BatchBytes)
		defer g.waiting.Free()
	}
	defer g.waiting.Reset()
	held := g.waiting.Batch()
	return inChunks(account, &g.scratch, 0, held.Len, func(rows []int32) error { return g.spilled.Append(held, rows) })
}

// release emits the waiting rows with the first row of results.
func (g *growing) release(results *vector.Batch) error {
	emit := func(b *vector.Batch) error {
		for from := 0; from < b.Len; from += g.ctx.BatchRows {
			picks := pages.Resize(g.ctx.Memory, &g.picks, min(g.ctx.BatchRows, b.Len-from))
			clear(picks)
			if err := g.emit(b, from, results, picks); err != nil {
				return err
			}
		}
		return g.ctx.Err()
	}
	if g.spilled == nil {
		defer g.waiting.Reset()
		return emit(g.waiting.Batch())
	}
	run, err := g.spilled.Finish()
	if g.spilled = nil; err != nil {
		return err
	}
	defer run.Release()
	reader := run.Open(g.ctx.Memory)
	defer reader.Close()
	return flow.Drain(reader, flow.OutputFunc(emit))
}

func (g *growing) finish() error {
	if g.spilled == nil && g.waiting.Len() == 0 {
		return nil
	}
	defer g.waiting.Free()
	_, err := g.emitSegments(view{&vector.Batch{}, g.position}, []frame{{g.partitionStart, g.position}})
	return err
}
