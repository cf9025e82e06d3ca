package grouping

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/operators/streamagg"
)

// Stream is [Aggregate] for a stream, whose operators take distinct and filtered calls in one step.
func Stream(input *plan.Node, keys []*scalar.Expr, sets [][]int, calls []functions.Lowered) (Grouped, error) {
	var args expressions
	first := len(keys) + min(max(len(sets)-1, 0), 1) // the column of the first argument
	column := func(e *scalar.Expr) int { return first + args.place(e) }
	s := streamagg.Aggregation{Keys: plan.Span(0, first)}
	uses := mapSlice(calls, func(l functions.Lowered) (places []int) {
		for _, call := range l.Calls {
			c := streamagg.Call{Call: call, Filtered: l.Filter != nil}
			if l.Distinct {
				c.Distinct = mapSlice(l.Args, column)
			} else {
				c.Call = simplified(call, l.Args)
			}
			if c.Call = moved(c.Call, func(arg int) int { return column(l.Args[arg]) }); c.Filtered {
				c.Filter = column(l.Filter)
			}
			places = append(places, place(&s.Calls, c, func(d streamagg.Call) bool {
				return sameCall(c.Call, d.Call) && slices.Equal(c.Distinct, d.Distinct) && c.Filtered == d.Filtered && c.Filter == d.Filter
			}))
		}
		return places
	})
	input = plan.NewProject(input, slices.Concat(keys, args), nil)
	if len(sets) > 1 {
		input = expandSets(input, len(keys), sets)
	}
	s.Input = input.Schema
	schema, err := s.Schema()
	if err != nil {
		return Grouped{}, err
	}
	g := Grouped{Node: &plan.Node{Op: plan.Group{Aggregation: s}, Inputs: []*plan.Node{input}, Schema: schema, Site: input.Site}, Set: int32Of(0)}
	if g.Keys = plan.ColumnsOf(schema, plan.Span(0, len(keys))); len(sets) > 1 {
		g.Set = scalar.ColumnOf(schema, len(keys))
	}
	next := first
	results := mapSlice(s.Calls, func(call streamagg.Call) []int {
		fields, _ := s.Results(call) // Schema has checked it
		next += len(fields)
		return plan.Span(next-len(fields), len(fields))
	})
	for i, call := range calls {
		result, err := call.Result(plan.ColumnsOf(schema, slices.Concat(mapSlice(uses[i], func(c int) []int { return results[c] })...)))
		if err != nil {
			return Grouped{}, err
		}
		g.Results = append(g.Results, result)
	}
	return g, nil
}

// expandSets copies each row for each set, with NULL in the leading keys that the set lacks, and its index after those.
func expandSets(input *plan.Node, keys int, sets [][]int) *plan.Node {
	columns := plan.ColumnsOf(input.Schema, plan.Span(0, len(input.Schema)))
	node := plan.NewProject(input, slices.Insert(slices.Clone(columns), keys, int32Of(0)), nil)
	var op plan.Expand
	for i, set := range sets {
		exprs := slices.Insert(slices.Clone(columns), keys, int32Of(i))
		for key := range keys {
			if !slices.Contains(set, key) {
				exprs[key], node.Schema[key].Nullable = nullOf(exprs[key].Type), true
			}
		}
		op.Copies = append(op.Copies, exprs)
	}
	node.Op, node.Schema[keys].Name = op, "grouping_set"
	return node
}
