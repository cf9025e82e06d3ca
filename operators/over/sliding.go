package over

import (
	"math"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// sliding is the stage for any frame. It keeps in memory the rows that a frame may
// still need, and emits each row as soon as both ends of its frame are known.
type sliding struct {
	*evaluation
	start, end    spec.Bound
	buffer, spare *vector.BatchBuilder
	scratch       []int32

	rows  view
	marks []uint8
	key   numbers // the order's column, if a bound is a ValueOffset

	current   int64 // the position of the next row to emit
	partition frame // that row's, as far as it has arrived
	closed    bool  // it has all arrived
	search    frame // where the search for each end of the frame goes on
	last      frame // of the last row emitted
}

func newSliding(e *evaluation) *sliding {
	f, account := e.calls[0].Frame, e.ctx.Memory
	return &sliding{
		evaluation: e, start: f.Start, end: f.End,
		buffer: vector.NewBatchBuilder(account, e.input), spare: vector.NewBatchBuilder(account, e.input),
	}
}

func (s *sliding) Push(b *vector.Batch) error {
	if size := s.buffer.Size(); size > 4*s.ctx.BatchBytes {
		// Positions in the buffer must fit in 32 bits.
		if size > math.MaxInt32 {
			size = int(s.ctx.Budget.Limit())
		}
		if err := demand(s.ctx.Memory, size); err != nil {
			return err
		}
	}
	s.buffer.AppendRows(b, b.Selected())
	if err := s.advance(false); err != nil {
		return err
	}
	return s.compact()
}

func (s *sliding) finish() error {
	defer s.spare.Free()
	defer s.buffer.Free()
	return s.advance(true)
}

// advance emits the rows whose frames are known.
func (s *sliding) advance(final bool) error {
	s.rows.Batch = s.buffer.Batch()
	s.marks = s.marksOf(s.rows.Batch)
	if s.start.Kind == spec.ValueOffset || s.end.Kind == spec.ValueOffset {
		s.key = numbersOf(s.rows.Columns[s.spec.Order[0].Column])
	}
	end := s.rows.base + int64(s.rows.Len)
	for s.scan(end, final); ; {
		first := s.current
		for s.frames = s.frames[:0]; s.current < end && len(s.frames) < s.ctx.BatchRows; s.current++ {
			if s.current == s.partition.to {
				s.partition, s.search = frame{s.current, s.current + 1}, frame{s.current, s.current}
				s.scan(end, final)
			}
			if !s.find(&s.start, &s.search.from, 0) || !s.find(&s.end, &s.search.to, 1) {
				break
			}
			s.last = frame{s.search.from, max(s.search.from, s.search.to)}
			s.frames = append(s.frames, s.last)
		}
		if len(s.frames) == 0 {
			return nil
		}
		if err := s.emitEach(s.rows, int(first-s.rows.base), s.frames); err != nil {
			return err
		}
	}
}

// scan extends the partition over the rows that have arrived.
func (s *sliding) scan(end int64, final bool) {
	for s.partition.to < end && s.mark(s.partition.to) != newPartition {
		s.partition.to++
	}
	s.closed = final || s.partition.to < end
}

func (s *sliding) mark(position int64) uint8 { return s.marks[position-s.rows.base] }

// find moves at toward a bound of the current row's frame, and reports whether it is
// there. past is 0 for the start, and 1 for the end, which lies past the last row.
func (s *sliding) find(b *spec.Bound, at *int64, past int64) bool {
	limit := s.partition.to
	switch {
	case b.Kind == spec.RowOffset:
		const far = 1 << 62
		target := s.current + max(-far, min(int64(b.Offset.Lo), far)) + past
		*at = max(s.partition.from, min(target, limit))
		return s.closed || target <= limit
	case b.Kind == spec.ValueOffset:
		for *at < limit && int64(s.compare(*at, b)) < past {
			*at++
		}
	case past == 0:
		if b.Kind == spec.Peer && s.mark(s.current) != tied {
			*at = s.current
		}
		return true
	case b.Kind == spec.Peer:
		for *at = max(*at, s.current+1); *at < limit && s.mark(*at) == tied; {
			*at++
		}
	default:
		*at = limit
	}
	return s.closed || *at < limit
}

// compare returns -1, 0 or 1 as a row comes before, at or after a ValueOffset from the current row.
func (s *sliding) compare(position int64, b *spec.Bound) int {
	order, row, current := s.spec.Order[0], int(position-s.rows.base), int(s.current-s.rows.base)
	switch rowNull, currentNull := s.key.IsNull(row), s.key.IsNull(current); {
	case rowNull && currentNull:
		return 0
	case rowNull || currentNull:
		return sign(rowNull != order.NullsFirst)
	}
	direction, value := sign(!order.Descending), s.key.at(row)
	if s.key.float {
		return direction * value.Compare(rankOf(s.key.floatAt(current)+float64(direction)*b.Float))
	}
	offset := b.Offset
	if order.Descending {
		offset = offset.Neg()
	}
	target, overflows := add(s.key.at(current), offset)
	if overflows {
		return direction * sign(offset.Hi < 0)
	}
	return direction * value.Compare(target)
}

func sign(positive bool) int {
	if positive {
		return 1
	}
	return -1
}

// compact drops the rows that nothing will read again, once they are half of the buffer.
func (s *sliding) compact() error {
	keep := min(s.current, s.last.to, s.search.to)
	if s.start.Kind != spec.Unbounded {
		keep = min(keep, s.last.from)
	}
	dropped := int(keep - s.rows.base)
	if 2*dropped < s.rows.Len {
		return nil
	}
	err := inChunks(s.ctx.Memory, &s.scratch, dropped, s.rows.Len, func(rows []int32) error {
		s.spare.AppendRows(s.rows.Batch, rows)
		return nil
	})
	s.buffer.Reset()
	s.buffer, s.spare, s.rows.base = s.spare, s.buffer, keep
	return err
}
