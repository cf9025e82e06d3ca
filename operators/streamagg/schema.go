package streamagg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

func checkColumns(input vector.Schema, columns ...int) error {
	for _, c := range columns {
		if c < 0 || c >= len(input) {
			return fmt.Errorf("cannot aggregate column %d of an input with %d columns", c, len(input))
		}
	}
	return nil
}

// Results validates a call and returns its fields in the output.
func (a Aggregation) Results(c Call) (vector.Schema, error) {
	if err := checkColumns(a.Input, c.Distinct...); err != nil {
		return nil, err
	}
	if c.Filtered && (checkColumns(a.Input, c.Filter) != nil || a.Input[c.Filter].Type.Kind != vector.Bool) {
		return nil, fmt.Errorf("the filter of %s must be a BOOLEAN column", c.Name)
	}
	return aggregate.ResultFields(a.Input, c.Call, len(a.Keys) > 0 && !c.Filtered)
}

// Schema returns the keys and then the results of each call.
func (a Aggregation) Schema() (vector.Schema, error) {
	if err := checkColumns(a.Input, a.Keys...); err != nil {
		return nil, err
	}
	schema := a.Input.Select(a.Keys)
	for _, c := range a.Calls {
		fields, err := a.Results(c)
		if err != nil {
			return nil, err
		}
		schema = append(schema, fields...)
	}
	return schema, nil
}

// Schema validates s and returns its output.
func (s Rolling) Schema() (vector.Schema, error) {
	if err := checkColumns(s.Input, s.Keys...); err != nil {
		return nil, err
	}
	if s.Function == "count" {
		return append(s.Input.Select(s.Keys), vector.Field{Name: "count", Type: vector.Int64.Type()}), nil
	}
	if err := checkColumns(s.Input, s.Column); err != nil {
		return nil, err
	}
	switch s.Function {
	case "min", "max", "min_by", "max_by":
		return s.Input, nil
	case "sum":
		_, err := aggregate.ResultFields(s.Input, spec.Call{Name: s.Function, Args: []int{s.Column}}, true)
		return s.Input, err
	}
	return nil, fmt.Errorf("no rolling function %q; there are sum, min, max, min_by, max_by and count", s.Function)
}

func isTime(t vector.Type) bool { return t.Kind == vector.Timestamp || t.Kind == vector.Instant }

func checkTime(input vector.Schema, column int) error {
	if column == spec.FromTimes || column == ProcessingTime {
		return nil
	}
	if err := checkColumns(input, column); err != nil {
		return err
	}
	if f := input[column]; !isTime(f.Type) {
		return fmt.Errorf("the time column %q is a %s, not a timestamp", f.Name, f.Type)
	}
	return nil
}

// withBounds validates t, but for its Time, and appends the window's columns.
func (t Timing) withBounds(schema vector.Schema) (vector.Schema, error) {
	if !isTime(t.Bounds) && t.Bounds.Kind != vector.Int64 {
		return nil, fmt.Errorf("a window's bounds cannot be of type %s", t.Bounds)
	}
	if t.Lateness < 0 {
		return nil, errors.New("the allowed lateness must not be negative")
	}
	return append(slices.Clip(schema), vector.Field{Name: "window_start", Type: t.Bounds}, vector.Field{Name: "window_end", Type: t.Bounds}), nil
}

// Schema validates s and returns its output.
func (s Window) Schema() (vector.Schema, error) {
	schema, err := s.Aggregation.Schema()
	if s.Attached {
		err = errors.Join(err, checkColumns(s.Input, s.Start, s.End), checkTime(s.Input, s.Start), checkTime(s.Input, s.End))
	} else {
		err = errors.Join(err, checkTime(s.Input, s.Time), s.Windows.Validate())
	}
	if err != nil {
		return nil, err
	}
	return s.withBounds(schema)
}

// Schema validates s and returns its output.
func (s Session) Schema() (vector.Schema, error) {
	schema, err := s.Aggregation.Schema()
	switch err = errors.Join(err, checkTime(s.Input, s.Time)); {
	case err != nil:
		return nil, err
	case s.Gap <= 0 || s.Gap > window.Limit:
		return nil, fmt.Errorf("a session's gap must be positive and finite, not %d ms", s.Gap)
	case s.Rows && len(s.Calls) > 0:
		return nil, errors.New("a session emits either its rows or the results of calls")
	case s.Rows && s.Retracts:
		return nil, errors.New("the rows of sessions cannot come from a stream with updates")
	case s.Rows:
		schema = s.Input
	}
	return s.withBounds(schema)
}
