package endpoint

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

const (
	// dryAfter is how long a read may take before partial batches are flushed.
	dryAfter = 2 * time.Millisecond
	// maxOpen bounds the readers that a subtask keeps on splits that end. It closes others, and resumes them later.
	maxOpen = 4
)

// streamInput is one subtask of a streaming source. It reads its live splits
// all at once, and of the others one at a time: the one furthest behind.
type streamInput struct {
	shared  *StreamSource
	ctx     *flow.Context
	inbox   []*cursor   // under shared.mu
	changed atomic.Bool // the inbox may have splits
	bell    chan struct{}
	pace    pace

	statusMu sync.Mutex
	status   []SplitStatus

	cursors  []*cursor
	current  *cursor // whose batch is in hand
	answers  chan reading
	timer    *time.Timer
	flushed  bool // nothing came since the last Dry
	sparse   bool // the last batch was a live split's, and small
	announce bool // this subtask counts in shared.unannounced
	told     bool // a Dry has let the watermarks say whether it is idle
	settled  bool // it no longer counts in shared.unsettled
	noted    time.Time

	idleAt     int64
	cancelIdle func()
	progress
}

func newStreamInput(shared *StreamSource) *streamInput {
	s := &streamInput{shared: shared, bell: make(chan struct{}, 1), answers: make(chan reading), flushed: true, idleAt: flow.MaxTime}
	shared.pacer.join(s)
	return s
}

func (s *streamInput) wake() {
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

func (s *streamInput) Open(ctx *flow.Context) error {
	s.ctx, s.timer = ctx, time.NewTimer(dryAfter)
	return nil
}

func (s *streamInput) Next() (flow.Message, error) {
	if c := s.current; c != nil && len(c.marks) > 0 {
		c.history[c.batches%paceBatches] = c.marks[0]
		c.batches++
	}
	s.current = nil
	for {
		if s.receiveSplits() {
			return s.dry(), nil // lets the watermarks say that this subtask is no longer idle
		}
		if len(s.shared.timing) > 0 && s.shared.unsettled.Load() > 0 {
			return s.awaitOthers()
		}
		if err := s.schedule(); err != nil {
			return flow.Message{}, err
		}
		if len(s.cursors) == 0 && s.shared.exhausted(s) {
			s.noteStatus(true)
			return flow.Message{Kind: flow.EndOfInput}, nil
		}
		answer, err := s.await()
		if answer.cursor == nil {
			return s.dry(), err
		}
		if err := s.accept(answer); err != nil || s.current != nil {
			return flow.Message{Batch: answer.batch}, err
		}
	}
}

// awaitOthers gives one Dry once all splits are announced, by which the watermarks say whether
// the subtask is idle, and then waits for the others to have done so.
func (s *streamInput) awaitOthers() (flow.Message, error) {
	if s.told {
		s.settle()
	} else if s.told = s.shared.unannounced.Load() == 0; s.told {
		return s.dry(), nil
	}
	_, err := s.await()
	return s.dry(), err
}

func (s *streamInput) settle() {
	if !s.settled {
		if s.settled = true; s.shared.unsettled.Add(-1) == 0 {
			s.shared.ring()
		}
	}
}

func (s *streamInput) dry() flow.Message {
	s.flushed, s.sparse = true, false
	s.noteStatus(true)
	return flow.Message{Kind: flow.Dry}
}

// receiveSplits reports whether splits were added that have watermarks.
func (s *streamInput) receiveSplits() bool {
	if s.announce {
		s.announce = false
		if s.shared.unannounced.Add(-1) == 0 {
			s.shared.ring()
		}
	}
	if !s.changed.Load() {
		return false
	}
	s.shared.mu.Lock()
	s.changed.Store(false)
	s.cursors, s.announce, s.inbox = append(s.cursors, s.inbox...), len(s.inbox) > 0, nil
	s.shared.mu.Unlock()
	s.publishPace()
	return s.announce || len(s.shared.timing) > 0
}

// schedule asks for the batches that are wanted next.
func (s *streamInput) schedule() error {
	s.publishPace()
	s.pace.paused.Store(true) // before looking, so that no wake-up is lost
	slowest, backlog := s.shared.pacer.slowest()
	var next, furthest *cursor
	paused, busy, open := false, false, 0
	for _, c := range s.cursors {
		if !c.live {
			busy = busy || c.reading
			if c.pump != nil {
				if open++; c.id != "" && (furthest == nil || !behind(c, furthest)) {
					furthest = c
				}
			}
		}
		switch {
		case c.reading:
		case s.ahead(c, slowest, backlog):
			paused = true
		case c.live:
			s.ask(c)
		case next == nil || behind(c, next):
			next = c
		}
	}
	s.pace.paused.Store(paused)
	if busy {
		return nil
	}
	if next == nil {
		if next = s.shared.take(); next == nil {
			return nil
		}
		s.cursors = append(s.cursors, next)
	}
	if next.pump == nil && open >= maxOpen && furthest != nil {
		if err := furthest.close(); err != nil {
			return err
		}
	}
	s.ask(next)
	return nil
}

func behind(a, b *cursor) bool { return len(a.marks) > 0 && a.marks[0] < b.marks[0] }

func (s *streamInput) ask(c *cursor) {
	if c.reading = true; len(c.marks) > 0 {
		c.since = s.ctx.Clock.Now() - c.waited
	}
	if c.pump == nil {
		c.open(s.ctx, s.answers)
	} else {
		c.pump.next <- struct{}{}
	}
}

// await returns the next answer, or none if the task should flush or see to its mail first.
func (s *streamInput) await() (reading, error) {
	select {
	case answer := <-s.answers:
		return answer, nil
	default:
	}
	if s.sparse {
		return reading{}, nil
	}
	var timeout <-chan time.Time
	if !s.flushed {
		s.timer.Reset(dryAfter)
		defer s.timer.Stop()
		timeout = s.timer.C
	}
	if s.markIdle() {
		return reading{}, nil
	}
	// Waiting for a split that ends is waiting for its decoding, which is work.
	if !slices.ContainsFunc(s.cursors, func(c *cursor) bool { return c.reading && !c.live }) {
		s.ctx.Waits.Begin(flow.ForInput)
		defer s.ctx.Waits.End()
	}
	select {
	case answer := <-s.answers:
		return answer, nil
	case <-timeout:
	case <-s.bell:
	case <-s.ctx.Mail.Bell():
	case <-s.ctx.Done():
		return reading{}, context.Cause(s.ctx)
	}
	return reading{}, nil
}

// accept takes an answer, and sets current if it has rows.
func (s *streamInput) accept(answer reading) error {
	c := answer.cursor
	c.reading = false
	if isEnd(answer.err) {
		s.cursors = slices.DeleteFunc(s.cursors, func(other *cursor) bool { return other == c })
		s.ended(c)
		s.flushed = false
		s.shared.splitEnded()
		return c.close()
	}
	if answer.err != nil {
		return answer.err
	}
	s.consumed = s.consumed || c.id == "" && !c.live
	c.started, c.position = c.id != "", append(c.position[:0], answer.position...)
	if c.waited = 0; answer.batch != nil && answer.batch.Rows() == 0 && len(c.marks) > 0 {
		c.waited = s.ctx.Clock.Now() - c.since
	}
	if answer.batch != nil && answer.batch.Rows() > 0 {
		s.current, c.idle, s.flushed = c, false, false
		c.backlog = !c.live || 2*answer.batch.Rows() >= s.ctx.BatchRows
		s.sparse = !c.backlog
		s.noteStatus(false)
	}
	return nil
}

// Stop implements flow.Stopper.
func (s *streamInput) Stop() (err error) {
	for _, c := range s.cursors {
		if c.pump != nil {
			c.pump.cancel()
		}
	}
	for _, c := range s.cursors {
		err = errors.Join(err, c.close())
	}
	if s.announce {
		s.receiveSplits()
	}
	s.settle()
	s.shared.pacer.publish(s, flow.MaxTime, flow.MaxTime)
	return err
}

func (s *streamInput) Close() error {
	if s.cancelIdle != nil {
		s.cancelIdle()
	}
	return s.Stop()
}
