package chain

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
)

// flushEvery bounds how long a row waits in a partial batch while its task is busy.
const flushEvery = 10 * time.Millisecond

var errExit = errors.New("the job is over")

// streaming is the state of a streaming task.
type streaming struct {
	*running
	group *Group
	// awaited is set while the coordinator waits for this task's snapshot or commit.
	awaited atomic.Bool

	flushed time.Time
	yielded bool // an operator has left a burst unfinished
	drained bool // the input has ended
	ended   bool // and all that follows from it is out
	stopped bool // the last barrier has passed
}

func (s *streaming) process() error {
	if err := s.open(); err != nil {
		return err
	}
	s.group.opened.reach()
	if err := s.Context.Wait(s.group.begin); err != nil {
		return err
	}
	s.yielded = true // restored timers may be due
	for {
		err := s.step()
		if errors.Is(err, flow.ErrDone) {
			err = s.stopInput()
		}
		if errors.Is(err, errExit) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *streaming) open() error {
	if err := s.running.open(); err != nil {
		return err
	}
	s.enter(s.links[0])
	for _, l := range s.links {
		if err := l.restore(); err != nil {
			return err
		}
	}
	return nil
}

// step does what is pending, and then handles one message.
func (s *streaming) step() error {
	if err := s.check(); err != nil {
		return err
	}
	if worked, err := s.catchUp(); err != nil || worked {
		return err
	}
	if s.stopped || s.drained && s.Source {
		s.Context.Waits.Begin(flow.ForInput)
		defer s.Context.Waits.End()
		return s.Context.Wait(s.Context.Mail.Bell())
	}
	message, err := s.Input.Next()
	if err != nil {
		return err
	}
	head := s.links[0]
	switch message.Kind {
	case flow.Data:
		s.second = message.Second
		return head.emit(message.Batch)
	case flow.Dry:
		return s.flushIdle()
	case flow.Watermark:
		return head.EmitWatermark(message.Time)
	case flow.Idleness:
		return head.EmitIdleness(flow.Silence(message.Time))
	case flow.CheckpointBarrier:
		return s.snapshot()
	}
	s.drained = true
	return nil
}

// catchUp does the work that no message brings. It reports whether there was any, after which there may be more.
func (s *streaming) catchUp() (worked bool, err error) {
	for _, f := range s.Context.Mail.Take() {
		if err := f(); err != nil {
			return true, err
		}
		worked = true
	}
	if s.stopped {
		return worked, nil
	}
	switch {
	case s.yielded && !s.awaited.Load():
		worked, err = true, s.resume()
	case s.drained && !s.ended && !s.yielded:
		worked, err = true, s.end()
	}
	if err == nil && (worked || s.since.Sub(s.flushed) > flushEvery) {
		err = s.flushIdle()
	}
	for _, l := range s.links {
		if err == nil && l.backend != nil {
			err = l.blame(l.backend.Settle())
		}
	}
	// Mail that keeps coming must not starve the input, nor an unfinished burst wait for it.
	return worked && (s.yielded && !s.awaited.Load() || s.drained && !s.ended && !s.yielded), err
}

func (s *streaming) flushIdle() error {
	if s.flushed = s.since; s.ended {
		return nil
	}
	if err := s.flush(flow.Idle); err != nil || s.links[0].wanted() {
		return err
	}
	return s.stopInput() // no row may ever come that would find this out
}

// resume calls the operators that act on time again.
func (s *streaming) resume() error {
	s.yielded = false
	for _, l := range s.links {
		if err := l.resume(); err != nil {
			return err
		}
	}
	return nil
}

// end sends the last watermark and, once no operator yields, the end of input.
func (s *streaming) end() error {
	if err := s.links[0].EmitWatermark(flow.MaxTime); err != nil {
		return err
	}
	for _, l := range s.links {
		// An operator may hold its watermark back until its own end, so each gets the last in turn.
		if !l.ended {
			if err := l.advance(flow.MaxTime); err != nil || s.yielded {
				return err
			}
			if err := l.flush(flow.End); err != nil {
				return err
			}
			l.ended = true
		}
	}
	s.ended = true
	s.group.ended.reach()
	return nil
}

// stopInput ends the input early.
func (s *streaming) stopInput() error {
	if s.drained {
		return nil
	}
	s.drained = true
	if stopper, ok := s.Input.(flow.Stopper); ok {
		return stopper.Stop()
	}
	return nil
}

// snapshot passes a barrier on, and then takes the state.
func (s *streaming) snapshot() error {
	round, start := s.group.round.Load(), time.Now()
	var taken snapshot
	if since := s.Head.Metrics.AligningSince.Swap(0); since != 0 {
		taken.alignment = start.Sub(time.Unix(0, since))
	}
	if err := s.flush(flow.Barrier); err != nil {
		return err
	}
	for _, l := range s.links {
		if err := l.signal(flow.Message{Kind: flow.CheckpointBarrier, Time: round.ID}); err != nil {
			return err
		}
	}
	for _, l := range s.links {
		if l.State == nil {
			continue
		}
		var own bytes.Buffer
		var upload state.Upload
		if err := l.call(func() (err error) {
			if holder, ok := l.subject().(flow.Snapshotter); ok {
				err = holder.Snapshot(&own)
			}
			if err == nil && l.backend != nil && round.stored {
				upload, err = l.backend.Snapshot()
			}
			return err
		}); err != nil {
			return err
		}
		taken.uploads = append(taken.uploads, upload)
		taken.parts = append(taken.parts, checkpoint.Part{
			Operator: l.State.ID, Name: l.Name, Index: s.Context.Subtask, Parallelism: s.Context.Parallelism,
			Subtask: checkpoint.Subtask{Watermark: l.watermark, Own: own.Bytes()},
		})
	}
	taken.sync, s.stopped = time.Since(start), round.Last
	s.awaited.Store(false)
	round.snapshots <- taken
	return nil
}

func (s *streaming) commit() error {
	for _, l := range s.links {
		if committing, ok := l.subject().(flow.Committing); ok {
			if err := l.call(committing.Commit); err != nil {
				return err
			}
		}
	}
	s.awaited.Store(false)
	return nil
}
