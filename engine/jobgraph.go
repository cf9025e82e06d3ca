package engine

import (
	"cmp"
	"fmt"
	"math/bits"
	"runtime"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/memory"
)

// jobGraph is an optimized plan fused into chains, and sized for the memory budget.
type jobGraph struct {
	*optimizer.Plan
	chains []*vertex
	place  *spread.Placement // nil in one process
	// outputs lists the edges that leave each step.
	outputs             map[*optimizer.Step][]output
	slots               int
	operators, channels int64 // counted over this process's subtasks
	minimum             int64 // the least budget

	share      int64 // of the budget, for which the rest is sized
	batchRows  int
	batchBytes int
	capacity   spec.Capacity
}

// vertex is a chain: a tree of steps that share a task, with the head first.
type vertex struct {
	id    int
	steps []*optimizer.Step
}

func (v *vertex) head() *optimizer.Step { return v.steps[0] }

// output is input number index of a consumer.
type output struct {
	consumer *optimizer.Step
	index    int
}

// compile plans the sinks. Unless the user set the parallelism, it is lowered to fit the budget.
func (s *settings) compile(sinks []*plan.Node) (graph *jobGraph, err error) {
	if s.err != nil {
		return nil, s.err
	}
	for parallelism := cmp.Or(s.parallelism, runtime.GOMAXPROCS(0)); ; parallelism /= 2 {
		var optimized *optimizer.Plan
		if err := flow.Guard(func() (err error) {
			optimized, err = optimizer.Optimize(sinks, parallelism, s.unchained)
			return err
		}); err != nil {
			return nil, err
		}
		if err := s.checkFits(optimized); err != nil {
			return nil, err
		}
		graph = fuse(optimized)
		if err = graph.checkMinimum(s.budget.Limit()); err == nil || s.parallelism > 0 || parallelism == 1 {
			return graph, err
		}
	}
}

func fuse(optimized *optimizer.Plan) *jobGraph {
	g := &jobGraph{Plan: optimized, outputs: map[*optimizer.Step][]output{}}
	chainOf := map[*optimizer.Step]*vertex{}
	for _, step := range g.Steps {
		for i, e := range step.Inputs {
			g.outputs[e.From] = append(g.outputs[e.From], output{step, i})
		}
		if step.Chained() {
			chainOf[step] = chainOf[step.Inputs[0].From]
		} else {
			chainOf[step] = &vertex{id: len(g.chains) + 1}
			g.chains = append(g.chains, chainOf[step])
		}
		chainOf[step].steps = append(chainOf[step].steps, step)
		g.slots = max(g.slots, step.Parallelism)
	}
	return g
}

// How the budget is spent on what cannot spill. An operator holds a few
// batches, and a channel its depth and one more, in pages that are rounded up.
const (
	minBatchBytes     = 4 << 10
	maxBatchBytes     = 256 << 10
	batchesPerBudget  = 24 // for each operator instance
	scratchPerRow     = 32
	minBufferBytes    = 1 << 10
	maxRingDepth      = 8
	channelShare      = 16 // channels get this fraction of the budget
	minBudget         = 1 << 20
	minOperatorBudget = 64 << 10
	minChannelBudget  = 8 << 10
	minColumnBudget   = 1 << 10 // for each column of an operator or channel
)

// checkMinimum works out the least budget for the job, and says so if limit is less.
func (g *jobGraph) checkMinimum(limit int64) error {
	for _, step := range g.Steps {
		here := int64(g.place.Count(step.Parallelism))
		g.operators += here
		g.minimum += here * int64(minOperatorBudget+minColumnBudget*len(step.Schema))
		for _, e := range step.Inputs {
			if step.Chained() {
				break
			}
			count := here
			if e.Ship != spec.Forward {
				count = here*int64(e.From.Parallelism) + int64(g.place.Count(e.From.Parallelism))*(int64(step.Parallelism)-here)
			}
			g.channels += count
			g.minimum += count * int64(minChannelBudget+minColumnBudget*len(e.From.Schema))
		}
	}
	if g.minimum = (g.minimum + minBudget - 1) / minBudget * minBudget; limit < g.minimum {
		return fmt.Errorf("%w: it is %s, and this job needs at least %s at parallelism %d; raise the budget or lower the parallelism",
			memory.ErrBudget, memory.FormatSize(limit), memory.FormatSize(g.minimum), g.slots)
	}
	return nil
}

// size fits batches and channels to a share of the budget, and returns the working memory to expect.
func (g *jobGraph) size(share int64, s *settings) int64 {
	g.share = share
	g.batchBytes = powerOfTwoWithin(share/(batchesPerBudget*max(g.operators, 1)), minBatchBytes, maxBatchBytes)
	g.batchRows = min(s.batchRows, g.batchBytes/scratchPerRow)
	perChannel := share / channelShare / max(g.channels, 1)
	g.capacity.BufferBytes = powerOfTwoWithin(perChannel/4, minBufferBytes, g.batchBytes)
	g.capacity.Depth = int(max(1, min(perChannel/int64(g.capacity.BufferBytes)-1, int64(s.ringDepth))))
	batches := g.operators * int64(g.batchBytes) * batchesPerBudget / 3
	buffers := g.channels * int64(g.capacity.BufferBytes*(g.capacity.Depth+1))
	return max(g.minimum, batches+buffers)
}

func powerOfTwoWithin(n int64, least, most int) int {
	return 1 << (bits.Len(uint(min(max(n, int64(least)), int64(most)))) - 1)
}
