package closure

import (
	"cmp"
	"iter"
	"runtime/debug"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// puller is an operator for a function that pulls its input. The function runs
// as a coroutine, which gets control with each pushed batch and gives it back
// when it asks for the next, so nothing is buffered.
type puller struct {
	flow.Bounded
	outlet
	fn   function
	body func(input flow.Cursor) error

	resume   func() (struct{}, bool)
	stop     func()
	suspend  func(struct{}) bool
	pending  *vector.Batch
	ended    bool // no more batches will come
	finished bool // the body has returned
	result   error
}

// Next implements flow.Cursor for the body.
func (p *puller) Next() (*vector.Batch, error) {
	if p.pending == nil && !p.ended && (p.err != nil || !p.suspend(struct{}{})) {
		return nil, cmp.Or(p.err, p.ctx.Err(), flow.ErrDone)
	}
	batch := p.pending
	p.pending = nil
	return batch, nil
}

// advance runs the body until it needs another batch or returns.
func (p *puller) advance() error {
	if p.resume == nil {
		p.resume, p.stop = iter.Pull(func(suspend func(struct{}) bool) {
			p.suspend = suspend
			defer func() {
				// Recovered here, the stack still shows where in the user's code it happened.
				if cause := recover(); cause != nil {
					p.result = flow.NewPanicError(cause, debug.Stack())
				}
				p.finished = true
			}()
			if p.result = p.fn.ready(p.ctx); p.result == nil {
				p.result = p.body(p)
			}
		})
	}
	p.resume()
	return cmp.Or(p.err, p.result)
}

func (p *puller) Push(batch *vector.Batch) error {
	p.pending = batch
	if err := p.advance(); err != nil || !p.finished {
		return err
	}
	return flow.ErrDone
}

func (p *puller) Flush(reason flow.FlushReason) error {
	if reason == flow.End {
		p.ended = true
		if err := p.advance(); err != nil {
			return err
		}
	}
	return p.Send()
}

func (p *puller) Close() error {
	defer p.cancel()
	if p.stop != nil {
		p.err = cmp.Or(p.err, flow.ErrDone) // what the body emits as it unwinds goes nowhere
		p.stop()
	}
	return p.fn.close()
}

// NewPartition returns an operator that hands all its records to one call of a function.
//
//go:noinline
func NewPartition[T, U any](out flow.Codec[U], open flow.Opener[func(records iter.Seq[T], emit func(U)) error]) flow.Operator {
	p := &puller{}
	f, emit := opening(&p.fn, open), emitTo(&p.outlet, out)
	p.body = func(input flow.Cursor) error {
		var rest []T
		var inputErr error
		drained := false
		err := (*f)(func(yield func(T) bool) {
			if drained {
				inputErr = cmp.Or(inputErr, errReread)
			}
			for inputErr == nil {
				for len(rest) > 0 {
					record := rest[0]
					if rest, inputErr = rest[1:], p.ctx.Err(); inputErr != nil || !yield(record) {
						return
					}
				}
				var batch *vector.Batch
				if batch, inputErr = input.Next(); batch == nil {
					drained = true
					return
				}
				rest = vector.Records[T](batch)
			}
		}, emit)
		return cmp.Or(err, inputErr)
	}
	return p
}
