package optimizer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
)

// findLoops records each loop's Iterate node, and refuses loops that nest or leak.
func (p *planner) findLoops(nodes []*plan.Node) error {
	inside := map[*plan.Node]*plan.Loop{}
	for _, n := range nodes {
		if state, ok := n.Op.(plan.State); ok {
			inside[n] = state.Loop
		}
		iterate, iterates := n.Op.(plan.Iterate)
		for i, input := range n.Inputs {
			switch loop := inside[input]; {
			case loop == nil, iterates && loop == iterate.Loop && i >= iterate.Initial:
			case iterates, inside[n] != nil && inside[n] != loop:
				return fmt.Errorf("%s: an iteration cannot use the data sets of another's step function; run them one after the other", n.Site)
			case is[plan.Sink](n.Op):
				return fmt.Errorf("%s: a data set inside an iteration cannot have a sink; write the iteration's result", n.Site)
			default:
				inside[n] = loop
			}
		}
		if iterates {
			p.loops[iterate.Loop] = n
			if cmp.Or(n.Parallelism, p.parallelism) < p.Workers {
				n.Parallelism = p.Workers // its subtasks run the supersteps, on every worker
			}
		}
	}
	return nil
}

func (p *planner) planState(step *Step, op plan.State) {
	step.Loop, step.Parallelism = op.Loop, cmp.Or(p.loops[op.Loop].Parallelism, p.parallelism)
	if op.IsSolution() {
		step.together, step.hashed = op.Loop.SolutionKeys, true
	}
}

func (p *planner) planIterate(step *Step, op plan.Iterate, inputs []*Step) {
	store := func(input *Step, slot int, why string) *Step {
		e := anyEdge(input, step.Parallelism)
		if op.Loop.Delta && slot == plan.StateSlot {
			e = hashEdge(input, op.Loop.SolutionKeys, step.Parallelism)
		}
		return p.after(e, Store{Why: why}, step.Parallelism)
	}
	iterate := Iterate{Iterate: op}
	for slot, input := range inputs[:op.Initial] {
		step.Sides = append(step.Sides, store(input, slot, "for the first superstep"))
	}
	for slot, input := range inputs[op.Initial:] {
		next := store(input, slot, "for the next superstep")
		next.Loop = op.Loop
		iterate.Next = append(iterate.Next, next)
	}
	if op.Loop.Delta {
		changes := &Step{Op: Changes{}, Site: step.Site, Schema: step.Schema, Rows: step.Rows, Parallelism: step.Parallelism, Loop: op.Loop}
		iterate.Upsert = p.after(Edge{From: changes}, Upsert{}, step.Parallelism)
		step.together, step.hashed = op.Loop.SolutionKeys, true
	}
	step.Op = iterate
}

// cacheLoopInvariants stores, once and already partitioned, each input that
// comes into a loop from outside. Such stores, and the tables and stores that
// were sides already, become sides of the loop's Iterate step, which keeps them.
func (p *planner) cacheLoopInvariants() (changed bool) {
	for _, step := range p.steps() {
		for i, e := range step.Inputs {
			if step.Loop != nil && e.From.Loop == nil {
				p.materializeInput(step, i, "loop-invariant").Loop = step.Loop
			}
		}
	}
	cached := map[*plan.Loop][]*Step{}
	for _, step := range p.steps() {
		for _, side := range step.Sides {
			if step.Loop != nil && side.Loop == nil && !slices.Contains(cached[step.Loop], side) {
				cached[step.Loop] = append(cached[step.Loop], side)
				changed = true
			}
		}
		if iterate, ok := step.Op.(Iterate); ok {
			step.Sides = append(step.Sides, cached[iterate.Loop]...)
		}
	}
	return changed
}
