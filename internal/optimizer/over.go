package optimizer

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

// RankFilter thins out the input of an Over that has a Limit, before its exchange and sort.
type RankFilter struct{ spec.RankFilter }

func (f RankFilter) Describe([]vector.Schema) (string, string) {
	return "RankFilter", fmt.Sprintf("%d by %s for each [%s]", f.N, plan.OrderNames(f.Input, []spec.SortKey{f.Key}), plan.Names(f.Input, f.Partition))
}

// mostFilteredRanks bounds the state that a RankFilter keeps for a partition.
const mostFilteredRanks = 128

// limitRanks tells an Over that computes only ranks that the filter after it keeps the first few.
func limitRanks(g *graph, n *plan.Node) *plan.Node {
	filter, ok := n.Op.(plan.Filter)
	if !ok {
		return nil
	}
	input := n.Inputs[0]
	op, ok := input.Op.(plan.Over)
	if !ok || op.Limit > 0 || g.consumers[input] > 1 || len(op.Order) == 0 || op.Input[op.Order[0].Column].Type.Kind.IsNested() ||
		slices.ContainsFunc(op.Calls, func(call spec.OverCall) bool { return !call.IsRank() }) {
		return nil
	}
	for _, condition := range filter.Condition.Conjuncts() {
		r, ok := rangeOf(condition)
		if !ok || r.Column < len(op.Input) || !r.Max.Valid {
			continue
		}
		limit := int64(r.Max.Int.Lo)
		if condition.IsCall(scalar.Less) || condition.IsCall(scalar.Greater) {
			limit--
		}
		if limit > 0 && limit <= mostFilteredRanks {
			op.Limit, op.Dense = int(limit), op.Calls[r.Column-len(op.Input)].Name == spec.DenseRank
			input.Op = op
			return n
		}
	}
	return nil
}

// planOver brings each partition together and sorts it. A window with one partition runs in one subtask, after a parallel sort.
func (p *planner) planOver(step *Step, op plan.Over, input *Step) *Step {
	if len(op.Calls) == 0 {
		return input
	}
	keys := plan.Ascending(op.Partition)
	if have := input.order; len(have) >= len(keys) && slices.Equal(union(plan.KeyColumns(have[:len(keys)])), union(op.Partition)) {
		keys = have[:len(keys)]
	}
	keys = slices.Concat(keys, op.Order)
	if op.Limit > 0 && !input.sortedBy(keys) {
		filter := spec.RankFilter{Input: op.Input, Partition: op.Partition, Key: op.Order[0], N: op.Limit, Dense: op.Dense}
		input = p.after(Edge{From: input}, RankFilter{filter}, input.Parallelism)
	}
	if len(op.Partition) > 0 {
		step.properties = p.connect(step, nil, p.sorted(groupEdge(input, op.Partition, step.Parallelism), keys, step.Parallelism))
		return step
	}
	if len(keys) > 0 {
		sort := plan.Sort{Keys: keys, Global: input.Parallelism > 1}
		input = p.planSort(&Step{Op: sort, Site: step.Site, Schema: op.Input, Rows: input.Rows, Parallelism: input.Parallelism}, sort, Edge{From: input})
	}
	step.Parallelism = 1
	if step.properties = p.connect(step, nil, anyEdge(input, 1)); len(keys) > 0 {
		step.order, step.placed = keys, false
	}
	return step
}

// wantedOverCalls returns the calls that have a wanted result, and their columns.
func wantedOverCalls(op plan.Over, wanted []int) (calls []spec.OverCall, produced []int) {
	_, results, err := over.Schema(op.Over)
	if err != nil {
		panic(err) // the window was checked when its node was built
	}
	for i, columns := range results {
		if slices.ContainsFunc(columns, func(c int) bool { return slices.Contains(wanted, c) }) {
			calls, produced = append(calls, op.Calls[i]), append(produced, columns...)
		}
	}
	return calls, produced
}

// overNeeds is inputNeeds for an Over.
func overNeeds(op plan.Over, wanted []int) []int {
	needs := union(below(wanted, len(op.Input)), op.Partition, plan.KeyColumns(op.Order))
	calls, _ := wantedOverCalls(op, wanted)
	for _, call := range calls {
		needs = union(needs, call.Args, call.Distinct)
	}
	return needs
}

// narrowOver is narrow for an Over.
func narrowOver(n *plan.Node, op plan.Over, wanted, needs []int, order []spec.SortKey) []int {
	calls, produced := wantedOverCalls(op, wanted)
	moved := positionIn(needs)
	op.Input, op.Partition, op.Order = n.Inputs[0].Schema, mapSlice(op.Partition, moved), order
	op.Calls = mapSlice(calls, func(call spec.OverCall) spec.OverCall {
		call.Args, call.Distinct = mapSlice(call.Args, moved), mapSlice(call.Distinct, moved)
		return call
	})
	n.Op = op
	return slices.Concat(needs, produced)
}
