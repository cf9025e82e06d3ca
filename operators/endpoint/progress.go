package endpoint

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
)

// progress is what a source's subtask keeps for checkpoints, beside its cursors.
type progress struct {
	done     []string
	consumed bool
	// retired has, for each operator that makes watermarks, the greatest of the splits that have ended.
	retired []int64
	// unacknowledged are splits that ended since the last snapshot, and acknowledgements what that one covers.
	unacknowledged   []*cursor
	acknowledgements []acknowledgement
}

type acknowledgement struct {
	split    connector.Acknowledger
	position []byte
}

func (p *progress) ended(c *cursor) {
	if c.id != "" {
		p.done = append(p.done, c.id)
	}
	for i, mark := range c.marks {
		p.retired[i] = max(p.retired[i], mark)
	}
	if _, ok := c.split.(connector.Acknowledger); ok {
		p.unacknowledged = append(p.unacknowledged, c)
	}
}

func (s *streamInput) Restore(parts [][]byte) error {
	s.retired = slices.Repeat([]int64{flow.MinTime}, len(s.shared.timing))
	err := s.shared.start(s.ctx, parts)
	if s.ctx.Subtask == 0 {
		s.done = slices.Clone(s.shared.finished)
	}
	if err == nil {
		s.receiveSplits()
	}
	return err
}

func (s *streamInput) Snapshot(w io.Writer) error {
	state := sourceState{Version: sourceVersion, Done: s.done, Consumed: s.consumed}
	for _, c := range s.cursors {
		if c.started {
			state.Reading = append(state.Reading, splitState{c.id, c.position, c.marks})
		}
	}
	s.acknowledgements = s.acknowledgements[:0]
	for _, c := range slices.Concat(s.unacknowledged, s.cursors) {
		if split, ok := c.split.(connector.Acknowledger); ok && c.started && s.ctx.Checkpointed {
			s.acknowledgements = append(s.acknowledgements, acknowledgement{split, slices.Clone(c.position)})
		}
	}
	s.unacknowledged = nil
	return json.NewEncoder(w).Encode(state)
}

func (s *streamInput) Commit() error {
	for _, a := range s.acknowledgements {
		if err := a.split.Acknowledge(s.ctx, a.position); err != nil {
			return err
		}
	}
	return nil
}
