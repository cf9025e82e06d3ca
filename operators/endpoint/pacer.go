package endpoint

import (
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
)

// Pacer aligns the sources of a job by their watermarks, so that none fills the
// state of windows and joins by running far ahead. The zero value is ready.
type Pacer struct {
	subtasks []*streamInput
	// elsewhere is the least watermark of other workers' splits. It is too stale for anything but a maximum drift.
	elsewhere atomic.Pointer[int64]
}

// Trade takes the least watermark of other workers' splits, and returns that of this one's.
func (p *Pacer) Trade(elsewhere int64) int64 {
	p.elsewhere.Store(&elsewhere)
	for _, subtask := range p.subtasks {
		if subtask.pace.paused.Load() {
			subtask.wake()
		}
	}
	slowest, _ := p.slowest()
	return slowest
}

// pace is what a subtask tells the others.
type pace struct {
	// slowest is the least watermark of its splits that are not idle, and backlog that of those with rows at hand.
	slowest, backlog atomic.Int64
	paused           atomic.Bool
}

// join is called while the job is being built.
func (p *Pacer) join(subtask *streamInput) {
	subtask.pace.slowest.Store(flow.MaxTime)
	subtask.pace.backlog.Store(flow.MaxTime)
	p.subtasks = append(p.subtasks, subtask)
}

// publish shares a subtask's pace, and wakes those that wait for it.
func (p *Pacer) publish(from *streamInput, slowest, backlog int64) {
	if from.pace.slowest.Load() == slowest && from.pace.backlog.Load() == backlog {
		return
	}
	from.pace.slowest.Store(slowest)
	from.pace.backlog.Store(backlog)
	for _, subtask := range p.subtasks {
		if subtask != from && subtask.pace.paused.Load() {
			subtask.wake()
		}
	}
}

// slowest returns the least pace of all subtasks.
func (p *Pacer) slowest() (slowest, backlog int64) {
	slowest, backlog = flow.MaxTime, flow.MaxTime
	for _, subtask := range p.subtasks {
		slowest, backlog = min(slowest, subtask.pace.slowest.Load()), min(backlog, subtask.pace.backlog.Load())
	}
	return slowest, backlog
}

// ahead reports whether a split must wait for others.
func (s *streamInput) ahead(c *cursor, slowest, backlog int64) bool {
	if len(c.marks) == 0 || c.idle || s.ctx.FinalOnly {
		return false
	}
	if drift := s.shared.timing[0].MaxDrift.Milliseconds(); drift > 0 {
		if elsewhere := s.shared.pacer.elsewhere.Load(); elsewhere != nil {
			slowest = min(slowest, *elsewhere)
		}
		return c.marks[0] > slowest && c.marks[0]-drift > slowest
	}
	return c.batches >= paceBatches && c.history[c.batches%paceBatches] > backlog
}

func (s *streamInput) publishPace() {
	if len(s.shared.timing) == 0 {
		return
	}
	slowest, backlog := int64(flow.MaxTime), int64(flow.MaxTime)
	for _, c := range s.cursors {
		if !c.idle {
			slowest = min(slowest, c.marks[0])
		}
		if !c.idle && c.backlog {
			backlog = min(backlog, c.marks[0])
		}
	}
	s.shared.pacer.publish(s, slowest, backlog)
}
