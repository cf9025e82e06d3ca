package datastream

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/window"
	"github.com/millrace/millrace/vector"
)

// Window is the time from Start up to, and not including, End. Both are zero for a count or global window.
type Window struct{ Start, End time.Time }

func windowOf(span window.Span) Window {
	if span.End == flow.MaxTime {
		return Window{}
	}
	return Window{timeOf(span.Start), timeOf(span.End)}
}

// Windows says which windows a record belongs to. They are in event time, and their lengths are whole milliseconds.
type Windows struct {
	assigner window.Assigner
	gap      expr.Expr
	trigger  Trigger
	evictor  Evictor
	made     bool
	err      error
}

// Tumbling cuts time into windows of one size. One starts at the beginning of 1970, UTC.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding starts a window of one size at every slide.
func Sliding(size, slide time.Duration) Windows {
	w := Windows{made: true, err: cmp.Or(checkLength("window size", size, 1), checkLength("window slide", slide, 1))}
	w.assigner.Kind, w.assigner.Windows.Size, w.assigner.Windows.Slide = window.Fixed, size.Milliseconds(), slide.Milliseconds()
	return w
}

// Sessions joins a key's records that are at most gap apart. A session ends gap after its last record.
func Sessions(gap time.Duration) Windows {
	return Windows{made: true, assigner: window.Assigner{Kind: window.Session, Gap: gap.Milliseconds()}, err: checkLength("session gap", gap, 1)}
}

// DynamicSessions is Sessions with a gap for each record, of at least a millisecond.
func DynamicSessions[T any](gap func(T) time.Duration) Windows {
	return Windows{made: true, assigner: window.Assigner{Kind: window.DynamicSession}, gap: Func(gap)}
}

// GlobalWindow puts all of a key's records in one window, which needs a [Trigger]. It is complete when bounded input ends.
func GlobalWindow() Windows { return Windows{made: true} }

// TumblingCount makes a window of every size records of a key. Those left over at the end are in none.
func TumblingCount(size int) Windows {
	return Windows{made: true, trigger: CountTrigger(size).Purging()}
}

// SlidingCount makes a window of a key's last size records, after every slide records.
func SlidingCount(size, slide int) Windows {
	return Windows{made: true, trigger: CountTrigger(slide), evictor: CountEvictor(size)}
}

func checkLength(what string, d time.Duration, leastMillis int64) error {
	if d.Milliseconds() < leastMillis || d%time.Millisecond != 0 {
		return fmt.Errorf("the %s is %s; it must be whole milliseconds, and at least %d", what, d, leastMillis)
	}
	return nil
}

func (w Windows) require(ok bool, mistake string) Windows {
	if !ok && w.err == nil {
		w.err = errors.New(mistake)
	}
	return w
}

// Offset moves tumbling or sliding windows later by d, which may be negative.
func (w Windows) Offset(d time.Duration) Windows {
	w.assigner.Windows.Offset = d.Milliseconds()
	return w.require(w.assigner.Kind == window.Fixed, "only tumbling and sliding windows of time have an offset").
		require(d%time.Millisecond == 0, "a window's offset must be whole milliseconds")
}

// In has tumbling or sliding windows follow a zone's wall clock, on which a day may last 23 or 25 hours.
func (w Windows) In(zone *time.Location) Windows {
	w.assigner.Windows.Zone = zone
	return w.require(w.assigner.Kind == window.Fixed, "only tumbling and sliding windows of time have a zone").require(zone != nil, "the zone is nil")
}

// ByProcessingTime places records by the clock when they arrive. The results have no timestamps.
// A window that is open when the input ends never fires, except in batch mode.
func (w Windows) ByProcessingTime() Windows {
	w.assigner.Domain = window.ProcessingTime
	return w.require(w.assigner.Kind != window.Global, "count and global windows do not follow time; give them a trigger that does")
}

// Windowed is a stream in windows, waiting for a function of each key's records in each window.
// A result's timestamp is its window's last millisecond or, for a count or global window, the time that fired it.
type Windowed[T any] struct{ in windowing }

// windowing is a Windowed without its Go type.
type windowing struct {
	keyed    keying
	of       *rowtype.Go
	windows  Windows
	lateness time.Duration
	late     *string // the name of a tag
}

// Window puts each key's records into windows.
func (k Keyed[T]) Window(windows Windows) Windowed[T] {
	return Windowed[T]{windowing{keyed: k.by, of: rowtype.For[T](), windows: windows}}
}

// WindowAll puts all records into windows, in one subtask.
func (s DataStream[T]) WindowAll(windows Windows) Windowed[T] { return s.KeyBy().Window(windows) }

// Trigger says when windows fire. Without it they fire when complete, and again for each record within the allowed lateness.
func (w Windowed[T]) Trigger(trigger Trigger) Windowed[T] {
	w.in.setTrigger(trigger)
	return w
}

func (w *windowing) setTrigger(trigger Trigger) {
	w.windows.trigger = trigger
	w.windows = w.windows.require(trigger.new != nil, "the zero Trigger is not a trigger; use one such as CountTrigger")
}

// Evictor removes records from a window when it fires. The window then keeps whole records, whatever its function.
func (w Windowed[T]) Evictor(evictor Evictor) Windowed[T] {
	w.in.setEvictor(evictor)
	return w
}

func (w *windowing) setEvictor(evictor Evictor) {
	w.windows.evictor = evictor
	w.windows = w.windows.require(evictor.new != nil, "the zero Evictor is not an evictor; use one such as CountEvictor")
}

// AllowedLateness keeps an event-time window for d after it is complete.
// A record for which no window is left is late: it is counted, and dropped.
func (w Windowed[T]) AllowedLateness(d time.Duration) Windowed[T] {
	w.in.lateness = d
	return w
}

// LateTo sends late records to a side output, which [SideOutput] reads from the window function's result.
func (w Windowed[T]) LateTo(tag Tag[T]) Windowed[T] {
	w.in.late = &tag.name
	return w
}

func (w windowing) check(r *typed.Relation) error {
	s := w.windows
	byEventTime := s.assigner.Kind != window.Global && s.assigner.Domain == window.EventTime
	s = s.require(s.made, "the zero Windows are no windows; use some such as Tumbling").
		require(r.Timed || !byEventTime, "the stream has no timestamps, so no window would ever fire; "+
			"call WithTimestamps before the window, or ByProcessingTime on the windows").
		require(r.Timed || !s.trigger.byEventTime && !s.evictor.byEventTime, "the trigger or evictor needs timestamps; call WithTimestamps before the window").
		require(s.assigner.Domain == window.EventTime || !s.trigger.byEventTime, "an event-time trigger cannot fire processing-time windows").
		require(s.assigner.Kind != window.Global || s.trigger.new != nil, "a global window would never fire; give it a Trigger").
		require(byEventTime || w.lateness == 0 && w.late == nil, "only windows of event time have late records; drop AllowedLateness and LateTo")
	for _, records := range []reflect.Type{s.trigger.records, s.evictor.records} {
		if records != nil && records != w.of.Type {
			return fmt.Errorf("the trigger or evictor is for records of %s, and this stream's are %s", records, w.of.Type)
		}
	}
	err := cmp.Or(s.err, s.trigger.err, s.evictor.err, checkLength("allowed lateness", w.lateness, 0))
	if err == nil && s.assigner.Kind == window.Fixed {
		return s.assigner.Windows.Validate()
	}
	return err
}

// apply applies a function to windows that have no mistake.
func (w windowing) apply(build func(r *typed.Relation, at typed.Call) (*typed.Relation, error)) typed.Stream {
	return w.keyed.relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if err := w.check(r); err != nil {
			return nil, err
		}
		return build(r, at)
	}).Stream()
}

// leading returns the columns that an operator's input starts with: the record's if they are needed, and a dynamic gap.
func (w windowing) leading(r *typed.Relation, whole bool) (columns []*scalar.Expr, err error) {
	if whole || w.late != nil || w.windows.trigger.records != nil || w.windows.evictor.records != nil {
		columns = append(columns, r.View...)
	}
	if w.windows.assigner.Kind != window.DynamicSession {
		return columns, nil
	}
	gap, err := r.Bind(w.windows.gap)
	if err == nil {
		gap, err = eval.Coerce(gap, vector.Duration.Type())
	}
	return append(columns, gap), err
}

const latePort = 1

// general returns the general operator, for an input that starts with so many leading columns.
func (w windowing) general(r *typed.Relation, input *plan.Node, leading int, keys []int, function func() window.Function) window.Spec {
	s := window.Spec{
		Assigner: w.windows.assigner, Input: input.Schema, Keys: keys, GapColumn: leading - 1, Timed: r.Timed,
		Lateness: w.lateness.Milliseconds(), NewTrigger: w.windows.trigger.new, NewFunction: function,
	}
	if s.NewTrigger == nil {
		s.NewTrigger = onCompletion
	}
	if w.late != nil {
		s.LatePort = latePort
	}
	return s
}

// result adds a window operator, whose Out and New are set, and its side output.
func (w windowing) result(r *typed.Relation, op plan.Stream, schema vector.Schema, input *plan.Node, keys []int, at typed.Call) (*typed.Relation, error) {
	op.Title, op.Detail = "Window", at.Function+" "+byKeys(input, keys)+", "+w.windows.assigner.String()
	op.Inputs, op.Stateful = []plan.StreamInput{{Keyed: true, Keys: keys}}, true
	result := r.Of(at.Node(op, schema, input), true)
	result.Timed = r.Timed && w.windows.assigner.Domain == window.EventTime
	if w.late == nil {
		return result, nil
	}
	result.Sides = &typed.Sides{}
	_, err := result.Sides.Node(*w.late, w.of.Type, func(int) *plan.Node {
		rows := at.Node(plan.SideOutput{Port: latePort}, input.Schema, result.Node)
		return plan.NewProject(rows, typed.ColumnsOf(input.Schema)[:len(r.View)], r.Names)
	})
	return result, err
}
