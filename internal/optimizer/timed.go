package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
)

// asJoin applies a rule for joins to a temporal join.
func asJoin[T any](n *plan.Node, op plan.TemporalJoin, apply func() T) T {
	n.Op = op.Join
	result := apply()
	op.Join = n.Op.(plan.Join)
	n.Op = op
	return result
}

// followsWindows reports an aggregation of rows that are given their windows just before. A
// filter in between would need them copied into each window, and would change their sessions.
func followsWindows(n *plan.Node) bool {
	for n = n.Inputs[0]; is[plan.Project](n.Op) || is[plan.Filter](n.Op) || is[plan.Expand](n.Op); {
		n = n.Inputs[0]
	}
	return is[plan.Windows](n.Op)
}

// timedNeeds is inputNeeds for the logical ops of streaming SQL. It leaves the needs of other ops as they are.
func timedNeeds(n *plan.Node, wanted []int, needs [][]int) {
	switch op := n.Op.(type) {
	case plan.Table:
		needs[0] = union(wanted, op.Key, op.Time)
	case plan.Windows:
		needs[0] = union(below(wanted, len(needs[0])), op.Partition, []int{op.Time})
	case plan.TemporalJoin:
		copy(needs, asJoin(n, op, func() [][]int { return inputNeeds(n, wanted) }))
		needs[0] = union(needs[0], []int{op.Time})
	}
}

// narrowTimed is narrow for those ops. Any other keeps all its columns.
func narrowTimed(n *plan.Node, wanted []int, needs [][]int) []int {
	const windowColumns = 3
	switch op := n.Op.(type) {
	case plan.Table:
		op.Key, op.Time = mapSlice(op.Key, positionIn(needs[0])), mapSlice(op.Time, positionIn(needs[0]))
		n.Op = op
		return needs[0]
	case plan.Windows:
		op.Time, op.Partition = positionIn(needs[0])(op.Time), mapSlice(op.Partition, positionIn(needs[0]))
		n.Op = op
		return slices.Concat(needs[0], plan.Span(len(n.Schema)-windowColumns, windowColumns))
	case plan.TemporalJoin:
		op.Time = positionIn(needs[0])(op.Time)
		return asJoin(n, op, func() []int { return narrow(n, wanted, needs) })
	}
	return plan.Span(0, len(n.Schema))
}
