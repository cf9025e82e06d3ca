package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/memory"
)

// patience is how long a job waits for room while no other job ends. The others may be waiting for it.
const patience = time.Minute

// pool is a budget and the jobs that share it. Each job claims the working
// memory that it expects to need, and a later one sizes its batches for what is left.
type pool struct {
	*memory.Budget
	mu      sync.Mutex
	jobs    int
	claimed int64
	ended   chan struct{} // closed when a job ends; nil while none waits for that
}

func newPool(limit int64) *pool {
	return &pool{Budget: memory.NewBudget(limit)}
}

// admit waits until the job's minimum is free, sizes the job, and returns the function that ends its claim.
func (p *pool) admit(ctx context.Context, graph *jobGraph, s *settings) (leave func(), err error) {
	p.mu.Lock()
	for p.Limit()-p.claimed < graph.minimum {
		if p.ended == nil {
			p.ended = make(chan struct{})
		}
		ended, jobs := p.ended, p.jobs
		p.mu.Unlock()
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, fmt.Errorf("the job was stopped while it waited for memory: %w", ctx.Err())
		case <-time.After(patience):
			return nil, fmt.Errorf("%w: %d other jobs have held it for %s, and this one needs %s more; raise the budget or run fewer jobs at once",
				memory.ErrBudget, jobs, patience, memory.FormatSize(graph.minimum))
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	claim := graph.size(p.Limit()-p.claimed, s)
	p.jobs, p.claimed = p.jobs+1, p.claimed+claim
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.ended != nil {
			close(p.ended)
		}
		p.jobs, p.claimed, p.ended = p.jobs-1, p.claimed-claim, nil
	}, nil
}
