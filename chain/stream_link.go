package chain

import (
	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// State is what checkpoints know of a step.
type State struct {
	ID string
	// Restored has each subtask of the checkpoint that the job starts from.
	Restored []checkpoint.Subtask
	// NewBackend is nil unless the step is keyed.
	NewBackend func(account *memory.Account) (state.Backend, error)
}

// timing is a link's part in a streaming job, where the link is its operator's flow.Stream.
type timing struct {
	watermark, emitted int64
	silence            flow.Silence // what it last emitted
	ended              bool
	wakeAt             int64
	cancelWake         func()
	wakeYielded        bool
	backend            state.Backend
	stateMemory        *memory.Account
}

// subject returns the operator or, for the head, the input, to look for optional methods on.
func (l *link) subject() any {
	if l.Operator == nil {
		return l.task.Input
	}
	return l.Operator
}

// call runs some of the step's code.
func (l *link) call(f func() error) error {
	caller := l.task.enter(l)
	return l.leave(caller, f())
}

// openState precedes the operator's Open.
func (l *link) openState() (err error) {
	l.ctx.Stream = l
	l.watermark, l.emitted, l.wakeAt = flow.MinTime, flow.MinTime, flow.MaxTime
	if l.State != nil && len(l.State.Restored) > 0 && l.Operator != nil {
		l.watermark = flow.MaxTime
		for _, subtask := range l.State.Restored {
			l.watermark = min(l.watermark, subtask.Watermark)
		}
	}
	l.Metrics.Watermark.Store(l.watermark)
	if l.State == nil || l.State.NewBackend == nil {
		return nil
	}
	l.stateMemory = l.task.newAccount(l.Name)
	backend, err := l.State.NewBackend(l.stateMemory)
	if err == nil {
		l.backend, l.ctx.State = backend, backend
	}
	return err
}

func (l *link) restore() error {
	return l.call(func() error {
		if l.backend != nil {
			if err := l.backend.Opened(); err != nil {
				return err
			}
		}
		var parts [][]byte
		if l.State != nil {
			for _, subtask := range l.State.Restored {
				parts = append(parts, subtask.Own)
			}
		}
		if holder, ok := l.subject().(flow.Snapshotter); ok {
			return holder.Restore(parts)
		}
		return nil
	})
}

func (l *link) Watermark() int64 { return l.watermark }
func (l *link) Now() int64       { return l.ctx.Clock.Now() }

func (l *link) EmitWatermark(time int64) error {
	if time <= l.emitted && l.silence == flow.Active {
		return nil
	}
	l.emitted, l.silence = max(l.emitted, time), flow.Active
	if l.Operator == nil {
		l.Metrics.Watermark.Store(l.emitted)
	}
	for _, next := range l.next {
		if err := next.advance(l.emitted); err != nil {
			return err
		}
	}
	return nil
}

// advance gives the step a watermark, which may only say that its input is no longer idle.
func (l *link) advance(time int64) error {
	if l.Operator == nil || l.ended {
		return nil
	}
	grew := time > l.watermark
	if grew {
		l.watermark = time
		l.Metrics.Watermark.Store(time)
	}
	switch operator := l.Operator.(type) {
	case flow.Relay:
		return l.signal(flow.Message{Kind: flow.Watermark, Time: l.watermark})
	case flow.Advancer:
		// One that ends without ever having had a row must not hold the others' watermarks back on its way out.
		if empty := l.backend == nil && l.Metrics.RowsIn.Load() == 0; l.silence != flow.Active && (!empty || time != flow.MaxTime || !l.task.stream.Source) {
			if err := l.EmitWatermark(l.emitted); err != nil {
				return err
			}
		}
		if !grew || l.done {
			return nil
		}
		return l.call(func() error { return operator.Advance(time) })
	}
	if len(l.next) == 0 {
		return nil
	}
	if err := l.flush(flow.Idle); err != nil {
		return err
	}
	return l.EmitWatermark(l.watermark)
}

// EmitIdleness implements flow.Idler.
func (l *link) EmitIdleness(silence flow.Silence) error {
	if l.silence == silence {
		return nil
	}
	l.silence = silence
	for _, next := range l.next {
		if next.ended {
			continue
		}
		if err := next.signal(flow.Message{Kind: flow.Idleness, Time: int64(silence)}); err != nil {
			return err
		}
		if err := next.EmitIdleness(silence); err != nil {
			return err
		}
	}
	return nil
}

// signal sends a message to other tasks, if the step is the end of an exchange.
func (l *link) signal(message flow.Message) error {
	relay, ok := l.Operator.(flow.Relay)
	if !ok {
		return nil
	}
	caller := l.task.enter(l)
	return l.leave(caller, relay.Signal(message))
}

func (l *link) WakeAt(time int64) {
	if time >= l.wakeAt {
		return
	}
	l.stopWaking()
	l.wakeAt = time
	l.cancelWake = l.ctx.Clock.At(time, func() {
		l.Post(func() error {
			if l.wakeAt != time {
				return nil
			}
			l.wakeAt = flow.MaxTime
			return l.wake()
		})
	})
}

func (l *link) stopWaking() {
	if l.cancelWake != nil {
		l.cancelWake()
	}
}

func (l *link) wake() error {
	s := l.task.stream
	before := s.yielded
	s.yielded = false
	err := l.Operator.(flow.Waker).Wake(l.Now())
	l.wakeYielded, s.yielded = s.yielded, s.yielded || before
	return err
}

// resume continues what the operator left for a checkpoint, or what a restore made due.
func (l *link) resume() error {
	if l.ended || l.done {
		return nil
	}
	if l.wakeYielded {
		if err := l.call(l.wake); err != nil {
			return err
		}
	}
	if advancer, ok := l.Operator.(flow.Advancer); ok {
		return l.call(func() error { return advancer.Advance(l.watermark) })
	}
	return nil
}

func (l *link) Post(f func() error) {
	l.task.Context.Mail.Post(func() error {
		if l.ended || l.task.stream.stopped {
			return nil
		}
		return l.call(f)
	})
}

func (l *link) Yield() bool {
	s := l.task.stream
	awaited := s.awaited.Load() && !l.ctx.Unyielding
	s.yielded = s.yielded || awaited
	return awaited
}

func (l *link) SideOutput(port int) flow.Output {
	return flow.OutputFunc(func(batch *vector.Batch) error { return l.deliver(batch, port) })
}
