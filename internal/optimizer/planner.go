package optimizer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// planner picks the steps for each node, after those of its inputs.
type planner struct {
	Cluster
	parallelism int
	sinks       []*Step
	planned     map[*plan.Node]*Step
	estimates   *estimator
	asColumns   map[*Step]*Step
	loops       map[*plan.Loop]*plan.Node // the Iterate node of each
}

func newPlanner(parallelism int) *planner {
	return &planner{
		parallelism: parallelism, planned: map[*plan.Node]*Step{},
		asColumns: map[*Step]*Step{}, loops: map[*plan.Loop]*plan.Node{},
	}
}

// steps returns the steps that the sinks depend on, each after its dependencies.
func (p *planner) steps() []*Step { return plan.PostOrder(p.sinks, (*Step).dependencies) }

func (p *planner) planAll(g *graph) error {
	nodes := g.nodes()
	if err := p.findLoops(nodes); err != nil {
		return err
	}
	p.estimates = g.estimator()
	for _, n := range nodes {
		p.planned[n] = p.plan(n, mapSlice(n.Inputs, func(input *plan.Node) *Step { return p.planned[input] }))
	}
	p.sinks = mapSlice(g.sinks, func(n *plan.Node) *Step { return p.planned[n] })
	return nil
}

func (p *planner) plan(n *plan.Node, inputs []*Step) *Step {
	step := &Step{
		Op: n.Op, Name: n.Name, Site: n.Site, Schema: n.Schema, Rows: p.estimates.of(n).rows,
		Parallelism: cmp.Or(n.Parallelism, p.parallelism),
	}
	// follow keeps a step that is not worth an exchange in its input's task.
	follow := func() Edge {
		step.Parallelism = cmp.Or(n.Parallelism, inputs[0].Parallelism)
		return anyEdge(inputs[0], step.Parallelism)
	}
	switch op := n.Op.(type) {
	case plan.Source:
		step.Op, step.Records = Source{Source: op}, op.Records
	case plan.Sink:
		p.planSink(step, op, follow())
	case plan.Filter:
		step.properties = p.connect(step, nil, follow())
	case plan.Project:
		step.properties = p.connect(step, nil, follow()).moved(func(c int) int {
			return slices.IndexFunc(op.Exprs, func(e *scalar.Expr) bool { return e.Op == scalar.Column && e.Index == c })
		})
	case plan.Explode:
		step.properties = p.connect(step, nil, follow()).moved(positionIn(op.Keep))
	case plan.Closure:
		if inputs[0].sequenced && len(op.Groups) == 0 || inputs[0].placed {
			follow()
		}
		p.planClosure(step, op, inputs)
	case plan.Aggregate:
		p.planAggregate(step, op, inputs[0], p.estimates.of(n.Inputs[0]))
	case plan.Join:
		p.planJoin(step, op, inputs, mapSlice(n.Inputs, p.estimates.of))
	case plan.Over:
		return p.planOver(step, op, inputs[0])
	case plan.Union:
		p.connect(step, nil, mapSlice(inputs, func(input *Step) Edge { return anyEdge(input, step.Parallelism) })...)
	case plan.Sort:
		return p.planSort(step, op, follow())
	case plan.First:
		p.planFirst(step, op, inputs[0])
	case plan.Partition:
		p.planPartition(step, op, inputs[0])
	case plan.State:
		p.planState(step, op)
	case plan.Iterate:
		p.planIterate(step, op, inputs)
	default:
		panic(fmt.Sprintf("optimizer: no strategy for %T", op))
	}
	return step
}

// connect gives a step its inputs, converting them to Go values of that type
// or, for nil, to columns. It returns the properties with which the first arrives.
func (p *planner) connect(step *Step, records *plan.Records, edges ...Edge) properties {
	step.Inputs = edges
	arriving := edges[0].properties()
	for _, e := range edges {
		step.Loop = cmp.Or(step.Loop, e.From.Loop)
	}
	if have := edges[0].From.Records; step.Chained() && have != nil && records != nil && have.Type == records.Type {
		return arriving
	}
	for i := range edges {
		edges[i].From = p.columns(edges[i].From)
	}
	if records != nil {
		convert := p.after(edges[0], Convert{Records: records}, step.Parallelism)
		convert.Unchained, step.Unchained = step.Unchained, false
		convert.Records, convert.Site = records, step.Site
		step.Inputs = []Edge{{From: convert}}
	}
	return arriving
}

// after returns a new step at the end of an edge, which emits the rows that it gets.
func (p *planner) after(e Edge, op plan.Op, parallelism int) *Step {
	step := &Step{Op: op, Site: e.From.Site, Schema: e.From.Schema, Rows: e.From.Rows, Parallelism: parallelism}
	step.properties = p.connect(step, nil, e)
	return step
}

// columns returns a step that emits the rows of s as columns.
func (p *planner) columns(s *Step) *Step {
	if s.Records == nil {
		return s
	}
	if p.asColumns[s] == nil {
		p.asColumns[s] = &Step{
			Op: Convert{Records: s.Records, ToColumns: true}, Site: s.Site, Schema: s.Schema, Rows: s.Rows,
			Parallelism: s.Parallelism, Inputs: []Edge{{From: s}}, Loop: s.Loop, properties: s.properties,
		}
	}
	return p.asColumns[s]
}

// addSide makes a step depend on another's shared state.
func (s *Step) addSide(side *Step) {
	s.Sides = append(s.Sides, side)
	s.Loop = cmp.Or(s.Loop, side.Loop)
}

// sorted returns an edge that delivers the rows of e in an order.
func (p *planner) sorted(e Edge, keys []spec.SortKey, parallelism int) Edge {
	if e.properties().sortedBy(keys) {
		return e
	}
	sort := p.after(e, plan.Sort{Keys: keys}, parallelism)
	sort.order, sort.sequenced = keys, false
	return Edge{From: sort}
}

func (p *planner) planSink(step *Step, op plan.Sink, e Edge) {
	if keeper, ok := op.Sink.(connector.OrderedSink); e.From.sequenced && (!ok || !keeper.KeepsOrder()) {
		step.Parallelism = 1
		e = anyEdge(e.From, 1)
	}
	step.Schema = e.From.Schema
	step.Op = Sink{Sink: op, Ordered: p.connect(step, op.Records, p.toSink(step, op, e)).sequenced}
}

func (p *planner) planClosure(step *Step, op plan.Closure, inputs []*Step) {
	main := anyEdge(inputs[0], step.Parallelism)
	if len(op.Groups) > 0 {
		if len(op.Groups[0].Keys) == 0 {
			step.Parallelism = 1
		}
		ship := groupEdge
		if len(op.Groups) > 1 {
			ship = hashEdge
		}
		for i, g := range op.Groups {
			e := p.sorted(ship(inputs[i], g.Keys, step.Parallelism), g.SortKeys(), step.Parallelism)
			if i == 0 {
				main = e
			} else {
				step.addSide(p.after(e, Store{Why: "second input"}, step.Parallelism))
			}
		}
	}
	for _, set := range inputs[max(len(op.Groups), 1):] {
		step.addSide(p.shared(set, Store{Broadcast: true, Why: "broadcast set"}))
	}
	step.Records = op.Out
	if arriving := p.connect(step, op.In, main); op.Filters {
		step.properties = arriving
	} else {
		step.sequenced = arriving.sequenced && len(op.Groups) == 0
	}
}

func (p *planner) planAggregate(step *Step, op plan.Aggregate, input *Step, of estimate) {
	if len(op.Keys) == 0 {
		step.Parallelism = 1
	}
	if groups, known := of.distinctOf(op.Keys); known {
		op.Groups = int64(groups)
	}
	step.Op = op
	step.properties = p.connect(step, nil, groupEdge(input, op.Keys, step.Parallelism)).spread().moved(positionIn(op.Keys))
}

func (p *planner) planSort(step *Step, op plan.Sort, e Edge) *Step {
	if op.Global && step.Parallelism == e.From.Parallelism && step.Parallelism < p.parallelism && e.From.Rows > smallInput {
		step.Parallelism = p.parallelism
		e = anyEdge(e.From, step.Parallelism)
	}
	if op.Global && p.Workers > 0 {
		e = p.toSort(step, op, e)
	}
	arriving := p.connect(step, nil, e)
	if e.Ship == spec.Forward && arriving.sortedBy(op.Keys) && (!op.Global || arriving.sequenced) {
		return e.From
	}
	step.properties = arriving.spread()
	if op.Global {
		step.together, step.hashed = plan.KeyColumns(op.Keys), false
	}
	step.order, step.sequenced, step.placed = op.Keys, op.Global, !op.Global
	return step
}

// smallInput is the number of rows up to which one subtask sorts as fast as several.
const smallInput = 1 << 16

func (p *planner) planFirst(step *Step, op plan.First, input *Step) {
	if len(op.Keys) > 0 && input.sequenced && input.sortedBy(op.Keys) {
		step.Op = plan.First{N: op.N}
	}
	if input.Parallelism > 1 && op.Offset == 0 {
		input = p.after(Edge{From: input}, step.Op, input.Parallelism)
		input.sequenced = input.sequenced && len(step.Op.(plan.First).Keys) == 0
	}
	step.Parallelism = 1
	step.properties = p.connect(step, nil, anyEdge(input, 1))
	if len(op.Keys) > 0 {
		step.order, step.sequenced = op.Keys, true
	}
}

func (p *planner) planPartition(step *Step, op plan.Partition, input *Step) {
	e := Edge{From: input, Ship: op.Ship, Keys: plan.KeyColumns(op.Keys), Partitioner: op.Partitioner}
	switch op.Ship {
	case spec.Hash:
		e = hashEdge(input, e.Keys, step.Parallelism)
	case spec.Range:
		e = p.rangeEdge(input, op.Keys, step.Parallelism)
	}
	step.properties = p.connect(step, nil, e)
	step.placed = true
}

// rangeEdge gives each consumer a range of the keys, which it picks from a sample.
func (p *planner) rangeEdge(from *Step, keys []spec.SortKey, parallelism int) Edge {
	sample := p.after(Edge{From: from}, Sample{Keys: keys, Partitions: parallelism}, from.Parallelism)
	replay := p.materialized(Edge{From: sample}, from.Parallelism, "until the ranges are known")
	return Edge{From: replay, Ship: spec.Range, Keys: plan.KeyColumns(keys), Sample: sample}
}

// materialized returns a step that emits the rows of an edge once all are stored.
func (p *planner) materialized(e Edge, parallelism int, why string) *Step {
	store := p.after(e, Store{Why: why}, parallelism)
	replay := *store
	replay.Op, replay.Inputs, replay.Sides = Replay{}, nil, []*Step{store}
	return &replay
}
