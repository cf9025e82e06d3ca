package grouping

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/operators/over"
)

// OrderKey is one key of a window's ORDER BY.
type OrderKey struct {
	Expr                   *scalar.Expr
	Descending, NullsFirst bool
}

// Over computes calls from functions.Over that share a partitioning and an order. The
// node starts with the columns of input, so windows stack. The results are over its columns.
func Over(input *plan.Node, partition []*scalar.Expr, order []OrderKey, calls []functions.Lowered) (*plan.Node, []functions.Value, error) {
	inputs := expressions(plan.ColumnsOf(input.Schema, plan.Span(0, len(input.Schema))))
	s := spec.Over{Partition: inputs.placeAll(partition)}
	for _, key := range order {
		s.Order = append(s.Order, spec.SortKey{Column: inputs.place(key.Expr), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	uses := mapSlice(calls, func(l functions.Lowered) (places []int) {
		for i, call := range l.Calls {
			c := spec.OverCall{Call: call, Frame: l.Frames[i]}
			if l.Distinct {
				c.Distinct = inputs.placeAll(l.Args)
			} else {
				c.Call = simplified(call, l.Args)
			}
			c.Call = moved(c.Call, func(arg int) int { return inputs.place(l.Args[arg]) })
			places = append(places, place(&s.Calls, c, func(d spec.OverCall) bool {
				return sameCall(c.Call, d.Call) && c.Frame == d.Frame && slices.Equal(c.Distinct, d.Distinct)
			}))
		}
		return places
	})
	input = plan.NewProject(input, inputs, input.Schema.Names())
	s.Input = input.Schema
	schema, columns, err := over.Schema(s)
	if err != nil {
		return nil, nil, err
	}
	results := make([]functions.Value, len(calls))
	for i, call := range calls {
		own := slices.Concat(mapSlice(uses[i], func(c int) []int { return columns[c] })...)
		if results[i], err = call.Result(plan.ColumnsOf(schema, own)); err != nil {
			return nil, nil, err
		}
	}
	return &plan.Node{Op: plan.Over{Over: s}, Inputs: []*plan.Node{input}, Schema: schema, Site: input.Site}, results, nil
}
