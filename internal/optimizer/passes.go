package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
)

// insertCombiners pre-aggregates before each aggregation's exchange. No
// estimate is asked: a combiner that does not reduce steps aside at run time.
func (p *planner) insertCombiners() (changed bool) {
	for _, step := range p.steps() {
		op, ok := step.Op.(plan.Aggregate)
		if !ok || step.Chained() {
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

// addRuntimeFilters lets the build side of a join thin out the source of its probe side.
func (p *planner) addRuntimeFilters() (changed bool) {
	for _, step := range p.steps() {
		join, ok := step.Op.(Join)
		keepsUnmatched := []spec.JoinKind{spec.LeftOuter, spec.FullOuter, spec.LeftAnti, spec.LeftNotIn}
		if !ok || join.Algorithm != SharedTable || step.Loop != nil || slices.Contains(keepsUnmatched, join.Kind) {
			continue
		}
		reader, keys, costly := traceToSource(step, join.LeftKeys, consumers(p.steps()))
		if reader == nil {
			continue
		}
		build, source := step.Sides[0], reader.Inputs[0].From
		op := source.Op.(Source)
		for key, c := range keys {
			op.Bounds = append(op.Bounds, Bound{Build: build, Key: key, Column: op.Columns[c]})
		}
		source.Op, changed = op, true
		source.addSide(build)
		if costly {
			filter := p.after(Edge{From: source}, RuntimeFilter{Keys: keys}, source.Parallelism)
			filter.addSide(build)
			reader.Inputs[0].From = filter
		}
	}
	return changed
}

// traceToSource follows columns of a step's input up to a source that feeds
// nothing else. It returns the source's consumer, or nil; the columns there;
// and whether an exchange or a join lies on the way.
func traceToSource(step *Step, columns []int, consumers map[*Step][]*Step) (reader *Step, traced []int, costly bool) {
	for len(step.Inputs) == 1 && len(consumers[step.Inputs[0].From]) == 1 && !slices.Contains(columns, -1) {
		from := step.Inputs[0].From
		costly = costly || !step.Chained()
		switch op := from.Op.(type) {
		case Source:
			return step, columns, costly
		case plan.Filter, plan.Partition, RuntimeFilter:
		case plan.Project:
			columns = mapSlice(pick(op.Exprs, columns), func(e *scalar.Expr) int {
				if e.Op != scalar.Column {
					return -1
				}
				return e.Index
			})
		case Join:
			columns, costly = pick(op.Output, columns), true
			if tracksRight(op.Kind) || slices.Max(columns) >= len(op.Left) {
				return nil, nil, false
			}
		default:
			return nil, nil, false
		}
		step = from
	}
	return nil, nil, false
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
