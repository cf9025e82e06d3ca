package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
)

// insertCombiners pre-aggregates before each aggregation's exchange. No
// estimate is asked: a combiner that does not reduce steps aside at run time.
func (p *planner) insertCombiners() (changed bool) {
	for _, step := range p.steps() {
		op, ok := step.Op.(plan.Aggregate)
		if !ok || step.Chained() || slices.ContainsFunc(op.Calls, spec.Call.KeepsValues) {
			continue
		}
		states, err := aggregate.Schema(op.Aggregate, spec.Partial)
		if err != nil {
			panic(err) // the aggregation was checked when its node was built
		}
		e := &step.Inputs[0]
		combiner := p.after(Edge{From: e.From}, plan.Aggregate{Aggregate: op.Aggregate, Phase: spec.Partial}, e.From.Parallelism)
		combiner.Name, combiner.Site, combiner.Schema = step.Name, step.Site, states
		combiner.Rows = min(combiner.Rows, step.Rows*float64(combiner.Parallelism))
		e.From, e.Keys = combiner, plan.Span(0, len(e.Keys))
		op.Phase = spec.Final
		step.Op, changed = op, true
	}
	return changed
}

// consumers returns the steps that each step's rows stream into, once per edge.
func consumers(steps []*Step) map[*Step][]*Step {
	of := map[*Step][]*Step{}
	for _, step := range steps {
		for _, e := range step.Inputs {
			of[e.From] = append(of[e.From], step)
		}
	}
	return of
}

// materializeInput stores the rows of one input of a step, after their
// exchange, and returns the step that replays them.
func (p *planner) materializeInput(step *Step, input int, why string) *Step {
	e := step.Inputs[input]
	replay := p.materialized(e, step.Parallelism, why)
	step.Inputs[input] = Edge{From: replay}
	if e.From.Records != nil {
		p.connect(step, e.From.Records, Edge{From: replay})
		step.Inputs[0].From.Loop = step.Loop
	}
	return replay
}
