package sort

import (
	"cmp"
	"context"
	"math"
	"math/bits"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// minRunBlocks is the size of a run below which a subtask takes memory without asking.
const minRunBlocks = 4

// blockSize returns the unit of spilling, which also scales all scratch: a
// power of two, small enough that each subtask can merge about a hundred runs.
func blockSize(ctx *flow.Context) int {
	size := min(max(ctx.Share/int64(256*ctx.Parallelism), 4<<10), 256<<10)
	return 1 << (bits.Len64(uint64(size)) - 1)
}

// subtask collects one subtask's input, in memory and in runs.
type subtask struct {
	flow.Bounded
	group *Global
	limit int64 // only so many first rows matter
	// atLimit, if set, borrows a row that so many do not come after.
	atLimit func(columns []*vector.Vector)

	ctx       *flow.Context
	out       flow.Output
	blockSize int

	// Other subtasks read these, so the group releases them.
	account *memory.Account
	buffer  *rows.Buffer
	entries []byte // room for an entry per row
	survey  *survey
	file    *spill.File
	runs    []*run

	body, heads             blockWriter
	gatherer                *rows.Gatherer
	hidden                  []*vector.Builder
	columns                 []*vector.Vector
	key                     []byte
	staged, scratch, counts []byte
}

func (s *subtask) Open(ctx *flow.Context, out flow.Output) error {
	o := s.group.order
	s.ctx, s.out, s.blockSize = ctx, out, cmp.Or(s.blockSize, blockSize(ctx))
	s.account = ctx.Memory.Child(ctx.Name)
	s.account.ClaimShare()
	s.buffer = rows.NewMember(s.account, o.layout, ctx.Subtask, ctx.Parallelism)
	s.survey, s.file, s.gatherer = newSurvey(o), spill.NewFile(ctx), rows.NewGatherer(ctx.Memory, o.layout)
	s.body = blockWriter{layout: o.layout, account: ctx.Memory, size: s.blockSize}
	s.heads = s.body
	for range o.nested {
		s.hidden = append(s.hidden, vector.NewBuilder(ctx.Memory, vector.Bytes.Type()))
	}
	s.group.join(s)
	return nil
}

func (s *subtask) release() error {
	s.account.Close()
	return s.file.Close()
}

func (s *subtask) Push(b *vector.Batch) error { return s.add(b, b.Selected()) }

func (s *subtask) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	return s.group.finish(s, s.emitter())
}

// add stores the listed rows, which ascend, and spills to make room.
func (s *subtask) add(b *vector.Batch, list []int32) error {
	layout, columns := s.group.order.layout, s.withHidden(b, list)
	for len(list) > 0 {
		n := min(len(list), max(1, s.blockSize/(8*layout.Stride)))
		heapBytes := layout.HeapBytes(columns, list[:n])
		for n > 1 && 8*layout.Stride*n+heapBytes > s.blockSize {
			n = max(1, min(n/2, s.blockSize/(8*layout.Stride+heapBytes/n)))
			heapBytes = layout.HeapBytes(columns, list[:n])
		}
		if err := s.makeRoom(n, heapBytes); err != nil {
			return err
		}
		s.survey.add(s.buffer.Append(columns, list[:n]), s.buffer.Pages())
		list = list[n:]
	}
	return nil
}

// withHidden returns the batch's columns and the encodings of its nested keys.
func (s *subtask) withHidden(b *vector.Batch, list []int32) []*vector.Vector {
	s.columns = append(s.columns[:0], b.Columns...)
	for i, column := range s.group.order.nested {
		v, encoded := b.Columns[column], s.hidden[i]
		encoded.Reset()
		for _, row := range list {
			clear(vector.Extend[vector.View](encoded, int(row)-encoded.Len()))
			if v.IsNull(int(row)) {
				encoded.AppendNull()
			} else {
				s.key = orderkey.AppendValue(s.key[:0], v, int(row))
				encoded.AppendBytes(s.key)
			}
		}
		s.columns = append(s.columns, encoded.Vector())
	}
	return s.columns
}

// gather lends the input's columns of the rows.
func (s *subtask) gather(words []uint64, pages [][]byte) []*vector.Vector {
	return s.gatherer.All(words, pages)[:len(s.group.order.Input)]
}

func (s *subtask) makeRoom(n, heapBytes int) error {
	if size := 8*s.group.order.layout.Stride*n + heapBytes; size > max(s.blockSize, cap(s.body.block)-trailerSize) {
		// What spilling so large a row takes is set aside before rows fill the budget.
		if err := s.account.Require(2 * size); err != nil {
			return err
		}
		if s.body.reserve(size); s.ctx.Parallelism > 1 {
			s.heads.reserve(size)
		}
	}
	fillsRun := s.buffer.Size() >= minRunBlocks*s.blockSize
	if fillsRun && s.scratch == nil { // set aside likewise
		s.growScratch(math.MaxInt)
		s.growStaged(s.group.order.layout.Stride)
	}
	if !s.account.Pressed() && s.reserve(n, heapBytes) {
		return nil
	}
	if fillsRun {
		if err := s.spill(); err != nil {
			return err
		}
		if !s.account.Pressed() && s.reserve(n, heapBytes) {
			return nil
		}
		if s.free(); s.reserve(n, heapBytes) {
			return nil
		}
	}
	return s.account.Require(heapBytes)
}

func (s *subtask) reserve(n, heapBytes int) (ok bool) {
	if !s.buffer.Reserve(n, heapBytes) {
		return false
	}
	need := entrySize * (s.buffer.Len() + n)
	if need <= cap(s.entries) {
		return true
	}
	if s.entries, ok = s.account.TryGrow(s.entries[:0], need+need/8); !ok {
		s.entries, ok = s.account.TryGrow(s.entries, need)
	}
	return ok
}

func (s *subtask) free() {
	s.buffer.Free()
	s.account.Free(s.entries)
	s.entries = nil
}

// spill turns the rows in memory into a run.
func (s *subtask) spill() error {
	if s.buffer.Len() == 0 {
		return nil
	}
	r, err := s.writeRun(s.sortBuffer)
	s.runs = append(s.runs, r)
	s.buffer.Reset()
	return err
}

// sortBuffer hands this subtask's own rows to a sink.
func (s *subtask) sortBuffer(out sink) error {
	layout, p := s.group.order.layout, s.survey.plan()
	t := &table{stride: layout.Stride, sources: [][]uint64{s.buffer.Words()}, pages: s.buffer.Pages()}
	entries, err := s.makeEntries(&p, t, 0)
	if err != nil {
		return err
	}
	left := s.limit
	return s.sortSegments(&p, t, [][]entry{entries}, func(words []uint64, pages [][]byte) error {
		if left -= int64(len(words) / layout.Stride); left == 0 && s.atLimit != nil {
			s.atLimit(s.gather(words[len(words)-layout.Stride:], pages))
		}
		return out(words, pages)
	})
}

// makeEntries returns entries, with their first words, for the rows in memory, which are a source of t.
func (s *subtask) makeEntries(p *plan, t *table, source int) ([]entry, error) {
	const step = 16 * chunkRows
	s.entries = s.account.Grow(s.entries[:0], entrySize*s.buffer.Len())
	entries := cast[entry](s.entries)
	for start := 0; start < len(entries) && s.ctx.Err() == nil; start += step {
		chunk := entries[start:min(start+step, len(entries))]
		for i := range chunk {
			chunk[i] = refer(source, start+i)
		}
		p.fill(t, chunk, position{})
	}
	return entries, context.Cause(s.ctx)
}

func (s *subtask) sortSegments(p *plan, t *table, segments [][]entry, out sink) error {
	n := 0
	for _, segment := range segments {
		n += len(segment)
	}
	n = s.growScratch(n)
	scratch := cast[entry](s.scratch)
	sorter := sorter{s.newStage(t, out), p, radix{scratch[n:], vector.Cast[uint32](s.counts)}, scratch[:n]}
	return sorter.finish(sorter.sort(segments, position{}))
}

// growScratch makes room to sort n entries, and returns how many of them are sorted at once.
func (s *subtask) growScratch(n int) int {
	n = min(n, s.blockSize/4)
	s.scratch = s.ctx.Memory.Grow(s.scratch[:0], 2*n*entrySize)
	s.counts = s.ctx.Memory.Grow(s.counts[:0], 4*maxDigits<<digitBits(n))
	return n
}

// growStaged makes room for a stage, and returns its size in words.
func (s *subtask) growStaged(stride int) int {
	n := max(1, min(max(s.ctx.BatchRows, chunkRows), s.ctx.BatchBytes/(8*stride))) * stride
	s.staged = s.ctx.Memory.Grow(s.staged[:0], 8*n)
	return n
}

func (s *subtask) newStage(t *table, out sink) *stage {
	n := s.growStaged(t.stride)
	return &stage{s.ctx, s.group.order.layout, t, out, s.limit, vector.Cast[uint64](s.staged)[:0:n]}
}
