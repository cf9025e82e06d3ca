package flow

import "sync"

// Rendezvous lets the subtasks of an operator wait for each other, any number of times.
type Rendezvous struct {
	mu      sync.Mutex
	waiting int
	round   *round
}

type round struct {
	over chan struct{}
	err  error
}

// Meet waits until all ctx.Parallelism subtasks have called it. The last to
// arrive first runs last, which may be nil, and all return its error.
func (r *Rendezvous) Meet(ctx *Context, last func() error) error {
	r.mu.Lock()
	if r.round == nil {
		r.round = &round{over: make(chan struct{})}
	}
	this := r.round
	r.waiting++
	complete := r.waiting == ctx.Parallelism
	if complete {
		r.waiting, r.round = 0, nil
	}
	r.mu.Unlock()

	if complete {
		if last != nil {
			this.err = last()
		}
		close(this.over)
	}
	if err := ctx.Wait(this.over); err != nil {
		return err
	}
	return this.err
}
