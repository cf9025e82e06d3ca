// Package over computes the functions of SQL's OVER windows on sorted rows.
//
// It exists for the engine: it takes internal types and is not for outside use.
package over

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Schema validates s, and returns its output and which of those columns each call gives.
func Schema(s spec.Over) (schema vector.Schema, results [][]int, err error) {
	schema = slices.Clone(s.Input)
	for _, call := range s.Calls {
		fields, err := resultFields(s.Input, call)
		if err != nil {
			return nil, nil, err
		}
		var columns []int
		for _, f := range fields {
			columns, schema = append(columns, len(schema)), append(schema, f)
		}
		results = append(results, columns)
		if len(s.Order) != 1 && (call.Frame.Start.Kind == spec.ValueOffset || call.Frame.End.Kind == spec.ValueOffset) {
			return nil, nil, fmt.Errorf("the frame of %s needs an order of one column, not %d", call.Name, len(s.Order))
		}
	}
	return schema, results, nil
}

func resultFields(input vector.Schema, call spec.OverCall) (vector.Schema, error) {
	if call.IsRank() {
		return vector.Schema{{Name: call.Name, Type: vector.Int64.Type()}}, nil
	}
	if builtIn(call, spec.FrameStart) {
		call.Name = "any"
	}
	return aggregate.ResultFields(input, call.Call, false)
}

func builtIn(call spec.OverCall, name string) bool { return call.Custom == nil && call.Name == name }
