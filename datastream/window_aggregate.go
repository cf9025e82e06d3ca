package datastream

import (
	"slices"
	"time"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/streamagg"
	"github.com/millrace/millrace/operators/window"
	"github.com/millrace/millrace/vector"
)

// Sum gives one record for each key's window, in which the named field holds the total. Its other fields are
// those of one of the window's records. Integers wrap around. A record that is not a struct has the one field "value".
func (w Windowed[T]) Sum(field string) DataStream[T] {
	return DataStream[T](w.in.inPlace("sum", field))
}

// Min is like Sum, for the least value.
func (w Windowed[T]) Min(field string) DataStream[T] {
	return DataStream[T](w.in.inPlace("min", field))
}

// Max is like Sum, for the greatest value.
func (w Windowed[T]) Max(field string) DataStream[T] {
	return DataStream[T](w.in.inPlace("max", field))
}

// MinBy gives, for each key's window, a record whose field is least.
func (w Windowed[T]) MinBy(field string) DataStream[T] {
	return DataStream[T](w.in.extreme("min_by", field))
}

// MaxBy is like MinBy, for the greatest field.
func (w Windowed[T]) MaxBy(field string) DataStream[T] {
	return DataStream[T](w.in.extreme("max_by", field))
}

//go:noinline
func (w windowing) inPlace(function, field string) typed.Stream {
	return w.toRecords(func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		column, err := r.Fields().Find(field)
		if err != nil {
			return nil, err
		}
		values := make([]*scalar.Expr, len(r.View))
		for i, value := range r.View {
			call := spec.Call{Name: "any"}
			if i == column {
				if call.Name = function; function == "sum" && value.Type.Kind.IsSigned() {
					call.Name = "wrapping_sum"
				}
			} else if values[i] = a.Key(value); values[i] != nil {
				continue
			}
			results, err := a.Add(call, value)
			if err != nil {
				return nil, err
			}
			values[i] = results[0]
		}
		return values, nil
	})
}

//go:noinline
func (w windowing) extreme(function, field string) typed.Stream {
	return w.toRecords(func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, error) {
		return a.Extreme(r, function, field)
	})
}

func (w windowing) toRecords(fields func(*typed.Aggregation, *typed.Relation) ([]*scalar.Expr, error)) typed.Stream {
	return w.aggregated(w.of, func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, []string, error) {
		values, err := fields(a, r)
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = eval.Coerce(values[i], r.View[i].Type)
		}
		return values, r.Names, err
	})
}

// Aggregate computes a U for each key's window. The outputs are expressions of aggregates such as [expr.Sum],
// [expr.Avg] and [expr.CountRows], of keys and, for windows of time, of the times WindowStart and WindowEnd.
// They fill U as in [Project], and its other fields come from the keys and times of the same names.
func Aggregate[U, T any](w Windowed[T], outputs ...expr.Expr) DataStream[U] {
	return DataStream[U](w.in.aggregate(rowtype.For[U](), outputs))
}

//go:noinline
func (w windowing) aggregate(to *rowtype.Go, outputs []expr.Expr) typed.Stream {
	return w.aggregated(to, func(a *typed.Aggregation, r *typed.Relation) ([]*scalar.Expr, []string, error) {
		return typed.Outputs(to, a, r, outputs)
	})
}

func (w windowing) aggregated(to *rowtype.Go, fields func(*typed.Aggregation, *typed.Relation) ([]*scalar.Expr, []string, error)) typed.Stream {
	return w.apply(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		instant, _ := typed.LayoutOf(rowtype.For[time.Time]())
		a, bounds := typed.NewAggregation(w.keyed.keys), instant.Whole().Type
		if w.windows.assigner.Kind != window.Global {
			a.Results = append(a.Results, vector.Field{Name: "WindowStart", Type: bounds}, vector.Field{Name: "WindowEnd", Type: bounds})
		}
		named := len(a.Results) - len(a.Keys)
		values, names, err := fields(a, r)
		if err != nil {
			return nil, err
		}
		leading, err := w.leading(r, false)
		if err != nil {
			return nil, err
		}
		s, input := a.Spec(r, leading, at)
		schema := slices.Concat(a.Results[:len(a.Keys)], a.Results[len(a.Keys)+named:], vector.Schema{{Name: "window_start", Type: bounds}, {Name: "window_end", Type: bounds}})
		general := w.general(r, input, len(leading), s.Keys, func() window.Function {
			return window.Aggregate(w.windows.evictor.buffering(input.Schema), s.Calls, schema)
		})
		result, err := w.result(r, w.aggregator(general, s, bounds), schema, input, s.Keys, at)
		if err != nil {
			return nil, err
		}
		columns, calls := result.View, len(schema)-2
		ordered := plan.NewProject(result.Node, slices.Concat(columns[:len(a.Keys)], columns[calls:][:named], columns[len(a.Keys):calls]), a.Results.Names())
		projected := result.Projected(ordered, values, names, typed.IsStruct(to), at)
		projected.Operation, projected.Sides = result.Node, result.Sides
		return projected, nil
	})
}

// aggregator returns the operator that keeps no rows, if the windows allow it, and otherwise the general one.
func (w windowing) aggregator(general window.Spec, s spec.Aggregate, bounds vector.Type) plan.Stream {
	a := streamagg.Aggregation{Input: s.Input, Keys: s.Keys}
	for _, call := range s.Calls {
		a.Calls = append(a.Calls, streamagg.Call{Call: call})
	}
	timing := streamagg.Timing{Time: spec.FromTimes, Bounds: bounds, Lateness: general.Lateness, LatePort: general.LatePort, Stamp: general.Stamps()}
	if general.Domain == window.ProcessingTime {
		timing.Time = streamagg.ProcessingTime
	}
	switch plain := w.windows.trigger.new == nil && w.windows.evictor.new == nil; {
	case plain && general.Kind == window.Fixed:
		return plan.Stream{KeepsKey: true, New: streamagg.Window{Aggregation: a, Timing: timing, Windows: general.Windows}.New}
	case plain && general.Kind == window.Session:
		return plan.Stream{KeepsKey: true, New: streamagg.Session{Aggregation: a, Timing: timing, Gap: general.Gap}.New}
	}
	return plan.Stream{KeepsKey: true, New: general.New}
}
