package pattern

import (
	"bytes"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// sorted is the operator of a batch job, which needs no keyed state.
type sorted struct {
	flow.Bounded
	in      Input
	machine *machine

	clock        *streamop.Clock
	keys, events *rowcodec.Encoder
	reserved     *memory.Reservation
	columns      []*vector.Vector
	key          []byte
	kept, spare  []byte // the rows of events from earlier batches
}

// NewSortedRows is NewRows for a batch job, in which the rows of a key are adjacent and in order. It has no Clock.
func NewSortedRows(r Rows) flow.Operator { return &sorted{in: r.Input, machine: r.machine()} }

func (s *sorted) Open(ctx *flow.Context, out flow.Output) (err error) {
	if s.clock, err = streamop.NewClock(s.in.Schema, s.in.Time); err != nil {
		return err
	}
	s.keys, s.events = rowcodec.NewEncoder(ctx.Memory, s.in.Schema.Select(s.in.Keys)), rowcodec.NewEncoder(ctx.Memory, s.in.Schema.Select(s.in.Event))
	s.reserved = ctx.Memory.Reserve()
	return s.machine.open(ctx, out)
}

func (s *sorted) Push(batch *vector.Batch) error {
	times, err := s.clock.Read(batch)
	if err != nil {
		return err
	}
	s.columns = streamop.Pick(s.columns, batch, s.in.Keys)
	keys := s.keys.Encode(s.columns, batch.Sel, batch.Len)
	s.columns = streamop.Pick(s.columns, batch, s.in.Event)
	rows := s.events.Encode(s.columns, batch.Sel, batch.Len)
	for i, row := range batch.Selected() {
		if !bytes.Equal(keys[i], s.key) {
			if err := s.endKey(); err != nil {
				return err
			}
			s.key = append(s.key[:0], keys[i]...)
		}
		if err := s.machine.advance(times[row]); err != nil {
			return err
		}
		if err := s.machine.offer(event{times[row], rows[i]}); err != nil {
			return err
		}
	}
	s.keepEvents()
	return nil
}

// keepEvents copies the rows that matches hold, which the next batch would overwrite.
func (s *sorted) keepEvents() {
	m := s.machine
	m.compact()
	s.kept, s.spare = m.appendRows(s.spare[:0]), s.kept
	for i, rest := 0, s.kept; i < len(m.events); i++ {
		e := &m.events[i]
		e.row, rest = rest[:len(e.row)], rest[len(e.row):]
	}
	s.reserved.Resize(int64(cap(s.kept)+cap(s.spare)) + m.size())
}

func (s *sorted) endKey() error {
	defer s.machine.reset()
	return s.machine.advance(flow.MaxTime)
}

func (s *sorted) Flush(reason flow.FlushReason) error {
	if reason == flow.End {
		if err := s.endKey(); err != nil {
			return err
		}
	}
	return s.machine.dialect.flush()
}
