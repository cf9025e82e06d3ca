package chain

import (
	"context"
	"errors"
	"runtime/pprof"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// link is a running step: it counts rows and time, names the step in errors,
// and copies its output to the steps that follow.
type link struct {
	*Step
	task *running
	next []*link
	ctx  *flow.Context // set between open and close
	part vector.Batch
	done bool // the step needs no more input
	// labels name the step in CPU profiles.
	labels context.Context
	// sizes is for what the step emits, and sideSizes for the side output that it takes.
	sizes, sideSizes byteSampler
	timing
}

func (r *running) link(step *Step) *link {
	l := &link{Step: step, task: r, labels: pprof.WithLabels(r.Context.Context, pprof.Labels("operator", step.Name))}
	r.links = append(r.links, l)
	for _, next := range step.Next {
		l.next = append(l.next, r.link(next))
	}
	return l
}

func (l *link) open() error {
	ctx := l.task.Context
	ctx.Name, ctx.Metrics, ctx.Memory = l.Name, l.Metrics, l.task.newAccount(l.Name)
	l.ctx = &ctx
	l.Metrics.Memory.Store(ctx.Memory)
	l.task.enter(l)
	if l.task.stream != nil {
		if err := l.openState(); err != nil {
			l.ctx = nil
			ctx.Memory.Close()
			return err
		}
	}
	if l.Operator == nil {
		return l.task.Input.Open(l.ctx)
	}
	return l.Operator.Open(l.ctx, flow.OutputFunc(l.emit))
}

// emit hands the step's output on. It returns flow.ErrDone when no follower needs more.
func (l *link) emit(batch *vector.Batch) error {
	if !l.Lends {
		return l.deliver(batch, 0)
	}
	const slack = 4 // so that ordinary batches stay whole
	for rows := batch.Selected(); len(rows) > 0; {
		count, _ := batch.Fit(rows, slack*l.task.Context.BatchBytes)
		if count == batch.Rows() {
			return l.deliver(batch, 0)
		}
		l.part = *batch
		l.part.Sel, rows = rows[:count], rows[count:]
		if err := l.deliver(&l.part, 0); err != nil {
			return err
		}
	}
	return nil
}

func (l *link) deliver(batch *vector.Batch, port int) error {
	rows := int64(batch.Rows())
	if rows == 0 {
		return nil
	}
	bytes := l.bytesOf(batch, port)
	l.Metrics.RowsOut.Add(rows)
	l.Metrics.BytesOut.Add(bytes)
	if err := l.task.check(); err != nil {
		return err
	}
	wanted := len(l.next) == 0
	for _, next := range l.next {
		if next.done || next.Port != port {
			wanted = wanted || !next.done
			continue
		}
		next.Metrics.RowsIn.Add(rows)
		next.Metrics.BytesIn.Add(bytes)
		caller := l.task.enter(next)
		if err := next.leave(caller, next.push(batch)); err != nil {
			return err
		}
		wanted = wanted || !next.done
	}
	if !wanted {
		return flow.ErrDone
	}
	return nil
}

// wanted reports whether any of the step's output is still needed.
func (l *link) wanted() bool {
	return !l.done && (len(l.next) == 0 || slices.ContainsFunc(l.next, (*link).wanted))
}

func (l *link) push(batch *vector.Batch) error {
	if l.task.second && l == l.task.links[1] {
		return l.Operator.(flow.TwoInput).PushSecond(batch)
	}
	return l.Operator.Push(batch)
}

func (l *link) flush(reason flow.FlushReason) error {
	if l.Operator == nil || l.ended {
		return nil
	}
	caller := l.task.enter(l)
	return l.leave(caller, l.Operator.Flush(reason))
}

// close does nothing for a step that is not open.
func (l *link) close() error {
	ctx := l.ctx
	if ctx == nil {
		return nil
	}
	l.ctx = nil
	l.stopWaking()
	defer func() {
		l.Metrics.NotePeak(ctx.Memory.Peak())
		ctx.Memory.Close()
	}()
	caller := l.task.enter(l)
	if l.Operator == nil {
		return l.leave(caller, l.task.Input.Close())
	}
	return l.leave(caller, l.Operator.Close())
}

// leave returns control to caller after a call of the step that gave err. A
// panic skips it, and so leaves the culprit as the task's current step.
func (l *link) leave(caller *link, err error) error {
	l.task.enter(caller)
	if errors.Is(err, flow.ErrDone) {
		l.done = true
		return nil
	}
	return l.blame(err)
}

// blame names this step in err, unless a step further down is named already.
func (l *link) blame(err error) error {
	if err == nil {
		return nil
	}
	if _, named := errors.AsType[*operatorError](err); named {
		return err
	}
	return &operatorError{l.Name, err}
}
