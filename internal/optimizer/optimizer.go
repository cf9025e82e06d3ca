// Package optimizer turns a logical plan into an optimized one: first an
// ordered list of small rules rewrites it, and then estimates decide how each
// operation gets its rows (ship strategy) and works on them (local strategy).
package optimizer

import (
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
)

// Plan is an optimized plan.
type Plan struct {
	Steps []*Step  // each after those it depends on
	Rules []string // the rules that changed something, in order
	// Streaming is set for a job whose rows flow as they come, with watermarks and barriers among them.
	Streaming bool
}

// Optimize plans the sinks for a default parallelism. It leaves the logical plan as it is.
// With unchained, the operators of a streaming job each get their own task.
func Optimize(sinks []*plan.Node, parallelism int, unchained bool) (*Plan, error) {
	return newPlanner(parallelism).optimize(sinks, unchained)
}

func (p *planner) optimize(sinks []*plan.Node, unchained bool) (*Plan, error) {
	if slices.ContainsFunc(sinks, isStreamSink) {
		return p.optimizeStream(sinks, unchained)
	}
	g := newGraph(sinks)
	applied := g.rewrite()
	if err := p.planAll(g); err != nil {
		return nil, err
	}
	for _, pass := range passes {
		if pass.apply(p) {
			applied = append(applied, pass.name)
		}
	}
	return &Plan{Steps: numbered(p.steps()), Rules: applied}, nil
}

func numbered(steps []*Step) []*Step {
	for i, step := range steps {
		step.ID = i + 1
	}
	return steps
}

// rewrite applies the rules but for the named ones, and returns those that changed something.
func (g *graph) rewrite(except ...string) (applied []string) {
	for _, r := range rules {
		if !slices.Contains(except, r.name) && r.apply(g) && !slices.Contains(applied, r.name) {
			applied = append(applied, r.name)
		}
	}
	return applied
}

// rules rewrite the logical plan, in this order.
var rules = []struct {
	name  string
	apply func(*graph) bool
}{
	{"fold-constants", everywhere(foldConstants)},
	{"match-partitions", everywhere(matchPartitions)},
	{"merge-unions", everywhere(mergeUnions)},
	{"factor-disjunctions", everywhere(factorDisjunctions)},
	{"simplify-outer-joins", simplifyOuterJoins},
	{"push-join-conditions", everywhere(pushJoinConditions)},
	{"push-filters", everywhere(pushFilter)},
	{"split-disjunctions", splitDisjunctions},
	// The second round reaches the other sides of the joins that the first round's filters sank through.
	{"infer-filters", inferFilters},
	{"push-filters", everywhere(pushFilter)},
	{"infer-filters", inferFilters},
	{"push-filters", everywhere(pushFilter)},
	{"merge-projections", everywhere(mergeProjections)},
	{"fuse-top-n", everywhere(fuseTopN)},
	{"limit-ranks", everywhere(limitRanks)},
	{"prune-columns", pruneColumns},
	{"order-joins", orderJoins},
	{"push-filters", everywhere(pushFilter)},
	{"compute-keys", everywhere(computeKeys)},
	{"prune-columns", pruneColumns},
	{"merge-projections", everywhere(mergeProjections)},
	{"push-ranges", everywhere(pushRanges)},
}

// passes rewrite the steps, in this order.
var passes = []struct {
	name  string
	apply func(*planner) bool
}{
	{"insert-combiners", (*planner).insertCombiners},
	{"add-runtime-filters", (*planner).addRuntimeFilters},
	{"cache-loop-invariants", (*planner).cacheLoopInvariants},
	{"materialize-diamonds", (*planner).materializeDiamonds},
}

// graph is a private copy of a logical plan, which rules change in place.
type graph struct {
	sinks     []*plan.Node
	consumers map[*plan.Node]int
	// statistics has what each source said, which may have taken a read of its files.
	statistics map[*plan.Node]connector.Statistics
}

func newGraph(sinks []*plan.Node) *graph {
	copies := map[*plan.Node]*plan.Node{}
	copyOf := func(n *plan.Node) *plan.Node { return copies[n] }
	for _, n := range plan.Walk(sinks...) {
		copied := *n
		copied.Inputs = mapSlice(n.Inputs, copyOf)
		copies[n] = &copied
	}
	return &graph{sinks: mapSlice(sinks, copyOf), statistics: map[*plan.Node]connector.Statistics{}}
}

// nodes returns the nodes, each after its inputs, and counts their consumers.
func (g *graph) nodes() []*plan.Node {
	nodes := plan.Walk(g.sinks...)
	g.consumers = make(map[*plan.Node]int, len(nodes))
	for _, n := range nodes {
		for _, input := range n.Inputs {
			g.consumers[input]++
		}
	}
	return nodes
}

// A rule returns what replaces a node, which is the node itself if it changed
// in place, or nil if the rule does not apply. It may change only inputs that
// have no other consumer.
type rule func(g *graph, n *plan.Node) *plan.Node

// everywhere applies a rule until it applies nowhere.
func everywhere(r rule) func(*graph) bool {
	return func(g *graph) (changed bool) {
		for g.applyOnce(r) {
			changed = true
		}
		return changed
	}
}

func (g *graph) applyOnce(r rule) bool {
	nodes := g.nodes()
	for _, n := range slices.Backward(nodes) {
		replacement := r(g, n)
		if replacement == nil {
			continue
		}
		for _, consumer := range nodes {
			for i, input := range consumer.Inputs {
				if input == n {
					consumer.Inputs[i] = replacement
				}
			}
		}
		return true
	}
	return false
}

func mapSlice[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}
