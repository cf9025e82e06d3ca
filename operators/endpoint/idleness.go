package endpoint

import (
	"time"

	"github.com/millrace/millrace/internal/flow"
)

// backlogPatience is how long, in milliseconds, a live split may be silent and still have others wait for it.
const backlogPatience = 100

// markIdle finds the splits whose read has been pending for too long, and reports whether there are new ones. A
// split that waits for its task, or for slower splits, has no read pending, so backpressure is never taken for idleness.
func (s *streamInput) markIdle() (changed bool) {
	if len(s.shared.timing) == 0 {
		return false
	}
	now, timeout, next := s.ctx.Clock.Now(), s.shared.timing[0].Idle.Milliseconds(), int64(flow.MaxTime)
	for _, c := range s.cursors {
		if !c.reading || c.idle {
			continue
		}
		if c.live && c.backlog {
			if c.backlog = now < c.since+backlogPatience; c.backlog {
				next = min(next, c.since+backlogPatience)
			} else {
				changed = true
			}
		}
		if timeout > 0 {
			if c.idle = now >= c.since+timeout; c.idle {
				changed = true
			} else {
				next = min(next, c.since+timeout)
			}
		}
	}
	if next < s.idleAt || s.idleAt <= now {
		if s.cancelIdle != nil {
			s.cancelIdle()
		}
		if s.idleAt, s.cancelIdle = next, nil; next != flow.MaxTime {
			s.cancelIdle = s.ctx.Clock.At(next, s.wake)
		}
	}
	return changed
}

// SplitStatus is how far a split with watermarks has come.
type SplitStatus struct {
	Name      string
	Watermark int64
	Idle      bool
	// Waiting is the processing time since which a read is pending, or 0.
	Waiting int64
}

// noteStatus publishes the splits' status, at most ten times a second while rows flow.
func (s *streamInput) noteStatus(dry bool) {
	if len(s.shared.timing) == 0 {
		return
	}
	now := time.Now()
	if !dry && now.Sub(s.noted) < 100*time.Millisecond {
		return
	}
	s.noted = now
	s.statusMu.Lock()
	defer s.statusMu.Unlock()
	s.status = s.status[:0]
	for _, c := range s.cursors {
		status := SplitStatus{Name: c.name(), Watermark: c.marks[0], Idle: c.idle}
		if c.reading {
			status.Waiting = c.since
		}
		s.status = append(s.status, status)
	}
}

// Splits returns the status of the splits that have watermarks and have not ended. Any goroutine may call it.
func (s *StreamSource) Splits() (splits []SplitStatus) {
	for _, subtask := range s.subtasks {
		if subtask != nil {
			subtask.statusMu.Lock()
			splits = append(splits, subtask.status...)
			subtask.statusMu.Unlock()
		}
	}
	return splits
}
