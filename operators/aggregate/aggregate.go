// Package aggregate groups rows by hash and aggregates them, within a memory budget.
//
// It exists for the engine: it takes internal types and is not for outside use.
package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/moments"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator for a phase of s. Its Open fails where Schema does.
func New(s spec.Aggregate, phase spec.Phase) flow.Operator { return &operator{spec: s, phase: phase} }

// Schema validates s and returns the output of a phase. That of Partial, which
// is the input of Final, is the keys and then the states.
func Schema(s spec.Aggregate, phase spec.Phase) (vector.Schema, error) {
	if err := checkColumns(s.Input, s.Keys); err != nil {
		return nil, err
	}
	schema := s.Input.Select(s.Keys)
	for _, c := range s.Calls {
		d, err := define(s.Input, c, len(s.Keys) > 0)
		if err != nil {
			return nil, err
		}
		if phase == spec.Partial {
			schema = append(schema, d.state...)
		} else {
			schema = append(schema, d.result...)
		}
	}
	return schema, nil
}

// ResultFields validates a call and returns its results, in an aggregation with keys or without.
func ResultFields(input vector.Schema, call spec.Call, keyed bool) (vector.Schema, error) {
	d, err := define(input, call, keyed)
	return d.result, err
}

// definition is a call bound to the types of its arguments.
type definition struct {
	state, result vector.Schema
	words         int // of a group's row
	// open returns an instance whose words start at word at.
	open func(r *resources, at int) function
}

func define(input vector.Schema, call spec.Call, keyed bool) (definition, error) {
	if err := checkColumns(input, call.Args); err != nil {
		return definition{}, err
	}
	args := input.Select(call.Args)
	for i := range args {
		args[i].Nullable = args[i].Nullable || args[i].Type.Kind == vector.Null
	}
	if call.Custom != nil {
		return defineCustom(call.Custom, args, keyed), nil
	}
	if s, found := moments.Statistics[call.Name]; found {
		return defineStatistic(call.Name, s, args)
	}
	switch call.Name {
	case "list":
		return defineList(args)
	case "percentile":
		return definePercentile(args, call.Fractions)
	case "count":
		if len(args) > 1 {
			return definition{}, fmt.Errorf("count takes at most one argument, not %d", len(args))
		}
		return defineCount(args), nil
	case "sum", "wrapping_sum", "avg", "min", "max", "first", "last":
		if len(args) != 1 {
			return definition{}, fmt.Errorf("%s takes one argument, not %d", call.Name, len(args))
		}
		switch call.Name {
		case "sum", "wrapping_sum":
			return defineSum(args[0], keyed, call.Name != "sum")
		case "first", "last":
			return defineEdge(call.Name, args[0], keyed), nil
		case "avg":
			return defineAvg(args[0], keyed)
		}
		return defineExtreme(call.Name, args[0], keyed), nil
	case "any":
		if len(args) == 0 {
			return definition{}, errors.New("any needs an argument")
		}
		return definePick(firstRow, args, 0, keyed), nil
	case "min_by", "max_by":
		if len(args) < 2 {
			return definition{}, fmt.Errorf("%s needs a column to compare and at least one to return", call.Name)
		}
		return definePick(choiceOf(call.Name), args, 1, keyed), nil
	}
	return definition{}, fmt.Errorf("no aggregate function %q; there are sum, min, max, avg, count, any, min_by and max_by", call.Name)
}

func checkColumns(input vector.Schema, columns []int) error {
	for _, c := range columns {
		if c < 0 || c >= len(input) {
			return fmt.Errorf("cannot aggregate column %d of an input with %d columns", c, len(input))
		}
	}
	return nil
}

// derived returns the one column that a function makes of arg.
func derived(function string, arg vector.Field, t vector.Type) vector.Schema {
	return vector.Schema{{Name: function + "_" + arg.Name, Type: t, Nullable: arg.Nullable}}
}

// asResults returns the fields as results, which without keys are NULL when there is no input.
func asResults(fields vector.Schema, keyed bool) vector.Schema {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Nullable = fields[i].Nullable || !keyed
	}
	return fields
}
