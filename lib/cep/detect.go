package cep

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/pattern"
)

// Matches is a pattern on a stream, of which [Select] or [Process] makes a stream of results.
type Matches[T any] struct {
	in             datastream.Input[T]
	pattern        Pattern[T]
	processingTime bool
	compare        func(a, b T) int
	late           *datastream.Tag[T]
	// timedOut adds the side output of partial matches that time out.
	timedOut func(result *typed.Relation, at typed.Call) (opener[T], error)
}

// Detect looks for a pattern in each key's events, in the order of their timestamps.
// In a stream without keys it looks at all events, in one subtask.
func Detect[T any](in datastream.Input[T], p Pattern[T]) Matches[T] {
	return Matches[T]{in: in, pattern: p}
}

// ByProcessingTime takes events as they arrive, and measures time limits by the clock. Results then have no timestamps.
func (m Matches[T]) ByProcessingTime() Matches[T] {
	m.processingTime = true
	return m
}

// OrderTies orders the events of a key that have the same time. Without it they keep their order of arrival.
func (m Matches[T]) OrderTies(compare func(a, b T) int) Matches[T] {
	m.compare = compare
	m.pattern = m.pattern.change(func(*Pattern[T], *step[T]) error { return typed.RequireFunctions(compare != nil) })
	return m
}

// LateTo sends the events that the watermark has passed to a side output of the result. They are counted in any case.
func (m Matches[T]) LateTo(tag datastream.Tag[T]) Matches[T] {
	m.late = &tag
	return m
}

// MaxPartialMatches fails the job when one key has more than n partial matches. The default is 100,000.
func (m Matches[T]) MaxPartialMatches(n int) Matches[T] {
	m.pattern = m.pattern.change(func(p *Pattern[T], _ *step[T]) error {
		if p.whole.Limit = n; n < 1 {
			return fmt.Errorf("the limit is %d; it must be positive", n)
		}
		return nil
	})
	return m
}

// TimedOutTo calls f for each partial match whose time runs out, and sends what it emits to a side output of the result.
func TimedOutTo[T, S any](m Matches[T], tag datastream.Tag[S], f func(partial Match[T], emit func(S)) error) Matches[T] {
	m.timedOut = func(result *typed.Relation, at typed.Call) (opener[T], error) {
		t, err := typed.TypeOf[S]()
		if err = cmp.Or(err, typed.RequireFunctions(f != nil)); err != nil {
			return nil, err
		}
		var port int
		_, err = result.Sides.Node(tag.String(), reflect.TypeFor[S](), func(next int) *plan.Node {
			port = next
			return at.Node(plan.SideOutput{Port: port, Records: t.Records()}, t.Schema, result.Node)
		})
		if err == nil && port == 0 {
			err = fmt.Errorf("late events and timed-out matches both have the tag %q; give each its own", tag)
		}
		return emitting(t.Codec, port, result.Timed, f), err
	}
	return m
}

// Select turns each match into one result, whose timestamp is the time at which it was found.
func Select[T, U any](m Matches[T], f func(match Match[T]) U) datastream.DataStream[U] {
	if f == nil {
		return Process[T, U](m, nil)
	}
	return Process(m, func(match Match[T], emit func(U)) error {
		emit(f(match))
		return nil
	})
}

// Process is Select for any number of results. An error fails the job, and emit is valid only during the call.
func Process[T, U any](m Matches[T], f func(match Match[T], emit func(U)) error) datastream.DataStream[U] {
	in, keys := typed.InputOf(m.in)
	return datastream.DataStream[U](in.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		values := m.values()
		out, err := typed.TypeOf[U]()
		if err = cmp.Or(m.check(r), err, typed.RequireFunctions(f != nil), values.Check()); err != nil {
			return nil, err
		}
		input, keyColumns := r.WithColumns(r.View, keys, at)
		values.Input = pattern.Input{Schema: input.Schema, Keys: keyColumns, Time: spec.FromTimes, ProcessingTime: m.processingTime}
		for i := range r.View {
			values.Input.Event = append(values.Input.Event, i)
		}
		result := r.Of(at.Node(nil, out.Schema, input), out.IsStruct)
		result.Timed, result.Sides = !m.processingTime, &typed.Sides{}
		if m.late != nil {
			_, err = result.Sides.Node(m.late.String(), reflect.TypeFor[T](), func(port int) *plan.Node {
				values.Input.Late = lateOutput(port)
				rows := at.Node(plan.SideOutput{Port: port}, input.Schema, result.Node)
				return plan.NewProject(rows, typed.ColumnsOf(input.Schema)[:len(r.View)], r.Names)
			})
		}
		var timedOut opener[T]
		if m.timedOut != nil && err == nil {
			timedOut, err = m.timedOut(result, at)
		}
		values.Open = receiver(&values.Pattern, emitting(out.Codec, mainPort, result.Timed, f), timedOut)
		result.Node.Op = plan.Stream{
			Title: "Pattern", Detail: "by [" + plan.Names(input.Schema, keyColumns) + "]", Stateful: true,
			Inputs: []plan.StreamInput{{Keyed: true, Keys: keyColumns}}, Out: out.Records(),
			New: func() flow.Operator { return pattern.NewValues(*values) },
		}
		return result, err
	}).Stream())
}

func (m Matches[T]) check(r *typed.Relation) error {
	_, err := typed.Mapping[T]()
	switch {
	case m.pattern.err != nil:
		return m.pattern.err
	case len(m.pattern.steps) == 0:
		return errZeroPattern
	case !r.Timed && !m.processingTime:
		return errors.New("the stream has no timestamps, so no event would ever be matched; call WithTimestamps before Detect, or ByProcessingTime after it")
	case m.processingTime && m.late != nil:
		return errors.New("no event is late in processing time; drop LateTo")
	}
	return err
}

// values describes the pattern to the engine, but for its input and output.
func (m Matches[T]) values() *pattern.Values[T] {
	v := &pattern.Values[T]{Pattern: m.pattern.whole, Compare: m.compare}
	v.Pattern.LimitOption = "MaxPartialMatches"
	adapt := func(c condition[T]) func(T, *pattern.Match[T]) (bool, error) {
		if c == nil {
			return nil
		}
		return func(event T, earlier *pattern.Match[T]) (bool, error) {
			return c(event, Match[T]{&v.Pattern, earlier}), nil
		}
	}
	for _, s := range m.pattern.steps {
		v.Pattern.Steps = append(v.Pattern.Steps, s.Step)
		v.Conditions = append(v.Conditions, pattern.Conditions[T]{Where: adapt(s.where), Until: adapt(s.until), Iterative: s.iterative})
	}
	return v
}
