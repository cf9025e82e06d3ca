package optimizer

import (
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spread"
)

// Cluster describes the processes that a plan is for. A step with Workers subtasks has one in
// each, and a step with one has it in the first. The zero value is a single process.
type Cluster struct {
	Workers int
	// ReturnsOnce gives the rows for the calling program to the first worker alone.
	ReturnsOnce bool
}

// OptimizeFor is [Optimize] for a cluster, where only the subtasks of one worker can share memory.
func OptimizeFor(cluster Cluster, sinks []*plan.Node, parallelism int, unchained bool) (*Plan, error) {
	p := newPlanner(parallelism)
	p.Cluster = cluster
	return p.optimize(sinks, unchained)
}

// shared returns a step that holds all rows of another, for any subtask to read. Each worker has a copy.
func (p *planner) shared(from *Step, op plan.Op) *Step {
	if p.Workers == 0 {
		return p.after(Edge{From: from}, op, from.Parallelism)
	}
	return p.after(Edge{From: from, Ship: spec.Broadcast}, op, p.Workers)
}

// spans reports whether a join is right across workers. One copy of a table cannot know what matched in the others.
func (p *planner) spans(c joinChoice, parallelism int) bool {
	return p.Workers == 0 || parallelism == 1 || c.Algorithm != SharedTable || !tracksRight(c.Kind)
}

// copying returns the cost of a join's copies on other workers.
func (p *planner) copying(c joinChoice) float64 {
	if p.Workers == 0 || c.Algorithm != SharedTable && c.Algorithm != NestedLoops {
		return 0
	}
	cost := float64(p.Workers-1) * (shipCost + buildCost) * c.right.bytes()
	if c.left.Loop != nil && c.right.Loop == nil {
		return cachedDiscount * cost
	}
	return cost
}

// toSort replaces the edge into a global sort by one after which each subtask need only sort its own rows.
func (p *planner) toSort(step *Step, op plan.Sort, e Edge) Edge {
	switch arriving := e.properties(); {
	case step.Parallelism == 1, e.Ship == spec.Forward && arriving.sortedBy(op.Keys) && arriving.sequenced:
		return e
	case e.From.Rows <= smallInput:
		step.Parallelism = 1
		return anyEdge(e.From, 1)
	}
	return p.rangeEdge(e.From, op.Keys, step.Parallelism)
}

// toSink replaces the edge into a sink that not every worker can write its own part of.
func (p *planner) toSink(step *Step, op plan.Sink, e Edge) Edge {
	traits := spread.TraitsOf(op.Sink)
	if p.Workers == 0 || traits.Spreads && !e.From.sequenced {
		return e
	}
	step.Parallelism, e = 1, anyEdge(e.From, 1)
	if !traits.Returns || p.ReturnsOnce {
		return e
	}
	// Through one subtask, so that each worker's program gets the rows in the same order.
	step.Parallelism = p.Workers
	return Edge{From: p.after(e, plan.Union{}, 1), Ship: spec.Broadcast}
}
