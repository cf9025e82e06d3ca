package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
)

// pruneColumns drops every column that no sink depends on. Sets of columns are
// ascending lists of their positions before pruning.
func pruneColumns(g *graph) (changed bool) {
	nodes := g.nodes()
	wanted := map[*plan.Node][]int{}
	needs := map[*plan.Node][][]int{}
	for _, n := range slices.Backward(nodes) {
		needs[n] = inputNeeds(n, wanted[n])
		for i, input := range n.Inputs {
			wanted[input] = union(wanted[input], needs[n][i])
		}
	}

	kept := map[*plan.Node][]int{}
	for _, n := range nodes {
		for i, input := range n.Inputs {
			if need := needs[n][i]; len(need) < len(kept[input]) {
				positions := mapSlice(need, positionIn(kept[input]))
				n.Inputs[i] = plan.NewProject(input, plan.ColumnsOf(input.Schema, positions), nil)
				changed = true
			}
		}
		kept[n] = narrow(n, wanted[n], needs[n])
		changed = changed || len(kept[n]) < len(n.Schema)
		n.Schema = n.Schema.Select(kept[n])
	}
	return changed
}

// inputNeeds returns the columns of each input that n needs to produce the wanted ones.
func inputNeeds(n *plan.Node, wanted []int) [][]int {
	needs := mapSlice(n.Inputs, func(input *plan.Node) []int { return plan.Span(0, len(input.Schema)) })
	switch op := n.Op.(type) {
	case plan.Project:
		needs[0] = scalar.Columns(pick(op.Exprs, wanted)...)
	case plan.Filter:
		needs[0] = union(wanted, scalar.Columns(op.Condition))
	case plan.Explode:
		needs[0] = union(pick(op.Keep, below(wanted, len(op.Keep))), scalar.Columns(op.List))
	case plan.Aggregate:
		needs[0] = union(op.Keys)
		calls, _ := wantedCalls(op, wanted)
		for _, call := range calls {
			needs[0] = union(needs[0], call.Args)
		}
	case plan.Over:
		needs[0] = overNeeds(op, wanted)
	case plan.Sort:
		needs[0] = union(wanted, plan.KeyColumns(op.Keys))
	case plan.First:
		needs[0] = union(wanted, plan.KeyColumns(op.Keys))
	case plan.Partition:
		if op.Ship != spec.Chosen {
			needs[0] = union(wanted, plan.KeyColumns(op.Keys))
		}
	case plan.Watermarks:
		if op.Records == nil && op.NewMarker == nil {
			needs[0] = union(wanted, slices.DeleteFunc([]int{op.Time, op.Mark}, func(c int) bool { return c == spec.FromTimes }))
		}
	case plan.Union:
		for i := range needs {
			needs[i] = wanted
		}
	case plan.Join:
		used := union(pick(op.Output, wanted))
		if op.Condition != nil {
			used = union(used, scalar.Columns(op.Condition))
		}
		left := below(used, len(op.Left))
		right := mapSlice(used[len(left):], func(c int) int { return c - len(op.Left) })
		for i, need := range [][]int{union(left, op.LeftKeys), union(right, op.RightKeys)} {
			if !isSolution(n.Inputs[i]) {
				needs[i] = need
			}
		}
	default:
		timedNeeds(n, wanted, needs)
	}
	return needs
}

// narrow rewrites n's op for inputs that have just the needed columns, and
// returns the columns that it still produces.
func narrow(n *plan.Node, wanted []int, needs [][]int) []int {
	var moved func(int) int
	if len(needs) > 0 {
		moved = positionIn(needs[0])
	}
	movedKeys := func(keys []spec.SortKey) []spec.SortKey {
		return mapSlice(keys, func(key spec.SortKey) spec.SortKey {
			key.Column = moved(key.Column)
			return key
		})
	}
	switch op := n.Op.(type) {
	case plan.Source:
		if op.Records == nil {
			op.Columns = pick(op.Columns, wanted)
			n.Op = op
			return wanted
		}
	case plan.Project:
		n.Op = plan.Project{Exprs: mapSlice(pick(op.Exprs, wanted), func(e *scalar.Expr) *scalar.Expr { return e.Remap(moved) })}
		return wanted
	case plan.Filter:
		n.Op = plan.Filter{Condition: op.Condition.Remap(moved)}
		return needs[0]
	case plan.Explode:
		passed := below(wanted, len(op.Keep))
		n.Op = plan.Explode{List: op.List.Remap(moved), Keep: mapSlice(pick(op.Keep, passed), moved)}
		return union(passed, []int{len(op.Keep)})
	case plan.Aggregate:
		calls, produced := wantedCalls(op, wanted)
		op.Input, op.Keys = n.Inputs[0].Schema, mapSlice(op.Keys, moved)
		op.Calls = mapSlice(calls, func(call spec.Call) spec.Call {
			call.Args = mapSlice(call.Args, moved)
			return call
		})
		n.Op = op
		return produced
	case plan.Over:
		return narrowOver(n, op, wanted, needs[0], movedKeys(op.Order))
	case plan.Sort:
		n.Op = plan.Sort{Keys: movedKeys(op.Keys), Global: op.Global}
		return needs[0]
	case plan.First:
		op.Keys = movedKeys(op.Keys)
		n.Op = op
		return needs[0]
	case plan.Partition:
		op.Keys = movedKeys(op.Keys)
		n.Op = op
		return needs[0]
	case plan.Watermarks:
		op.Time, op.Mark = moved(op.Time), moved(op.Mark) // FromTimes is no column, and so stays
		n.Op = op
		return needs[0]
	case plan.Union:
		return wanted
	case plan.Join:
		width := len(op.Left)
		both := positionIn(slices.Concat(needs[0], mapSlice(needs[1], func(c int) int { return c + width })))
		op.Left, op.Right = n.Inputs[0].Schema, n.Inputs[1].Schema
		op.LeftKeys, op.RightKeys = mapSlice(op.LeftKeys, moved), mapSlice(op.RightKeys, positionIn(needs[1]))
		op.Output = mapSlice(pick(op.Output, wanted), both)
		if op.Condition != nil {
			op.Condition = op.Condition.Remap(both)
		}
		n.Op = op
		return wanted
	}
	return narrowTimed(n, wanted, needs)
}

// wantedCalls returns the calls that have a wanted result, and the columns that the
// aggregation produces with those alone. One without keys keeps at least one call.
func wantedCalls(op plan.Aggregate, wanted []int) (calls []spec.Call, produced []int) {
	produced = plan.Span(0, len(op.Keys))
	first := len(op.Keys)
	for i, call := range op.Calls {
		results, err := aggregate.ResultFields(op.Input, call, len(op.Keys) > 0)
		if err != nil {
			panic(err) // the aggregation was checked when its node was built
		}
		end := first + len(results)
		if len(below(wanted, end)) > len(below(wanted, first)) || len(produced) == 0 && i == len(op.Calls)-1 {
			calls, produced = append(calls, call), append(produced, plan.Span(first, len(results))...)
		}
		first = end
	}
	return calls, produced
}

func union(sets ...[]int) []int {
	all := slices.Concat(sets...)
	slices.Sort(all)
	return slices.Compact(all)
}

// below returns the members of a set that are less than n.
func below(set []int, n int) []int {
	end, _ := slices.BinarySearch(set, n)
	return set[:end]
}

func pick[T any](items []T, indexes []int) []T {
	return mapSlice(indexes, func(i int) T { return items[i] })
}

// positionIn returns the function that finds a column in a list, or gives -1.
func positionIn(columns []int) func(int) int {
	return func(c int) int { return slices.Index(columns, c) }
}
