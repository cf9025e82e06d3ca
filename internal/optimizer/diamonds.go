package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
)

// materializeDiamonds prevents deadlock. A step with several consumers runs at
// the pace of the slowest, so if one branch stalls until another has ended (a
// probe until its build, say), neither ever does. Such a branch is cut by a
// store, which takes rows without waiting.
func (p *planner) materializeDiamonds() (changed bool) {
	for p.materializeOneBranch() {
		changed = true
	}
	return changed
}

func (p *planner) materializeOneBranch() bool {
	steps := p.steps()
	d := diamonds{consumers: consumers(steps), afterFork: map[*Step]bool{}, stalling: map[branch]bool{}}
	for _, step := range steps {
		d.afterFork[step] = len(d.consumers[step]) > 1 ||
			slices.ContainsFunc(step.dependencies(), func(s *Step) bool { return d.afterFork[s] })
	}
	// A cut further down may spare one further up.
	for _, step := range slices.Backward(steps) {
		for i, e := range step.Inputs {
			if len(d.consumers[e.From]) > 1 && d.stalls(branch{step, !step.Chained()}) {
				// The store is chained to the fork: the edge itself may be what stalls.
				replay := p.materialized(Edge{From: e.From}, e.From.Parallelism, "to prevent a deadlock")
				step.Inputs[i].From = replay
				if e.From.Records != nil {
					p.connect(step, e.From.Records, Edge{From: replay})
				}
				return true
			}
		}
	}
	return false
}

type diamonds struct {
	consumers map[*Step][]*Step
	afterFork map[*Step]bool // the step depends on one with several consumers
	stalling  map[branch]bool
}

// branch is a step downstream of a fork, and whether it runs in another task than the fork.
type branch struct {
	step  *Step
	apart bool
}

// stalls reports whether the branch may stop taking rows while it waits for something that a fork feeds.
func (d diamonds) stalls(b branch) bool {
	if stalls, known := d.stalling[b]; known {
		return stalls
	}
	step := b.step
	stalls := step.Inputs[0].Ship == spec.Concatenate ||
		slices.ContainsFunc(step.Sides, func(side *Step) bool { return side.Loop == step.Loop && d.afterFork[side] })
	if !b.apart || !takesAllFirst(step.Op) {
		stalls = stalls || slices.ContainsFunc(d.consumers[step], func(next *Step) bool {
			return d.stalls(branch{next, b.apart || !next.Chained()})
		})
	}
	d.stalling[b] = stalls
	return stalls
}

// takesAllFirst reports whether an op emits nothing before its input ends.
func takesAllFirst(op plan.Op) bool {
	aggregate, ok := op.(plan.Aggregate)
	return ok && aggregate.Phase != spec.Partial || is[plan.Sort](op)
}
