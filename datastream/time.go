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
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// WatermarkOption says how watermarks follow timestamps. With none, timestamps are expected to ascend within each split.
type WatermarkOption struct{ apply func(*watermarkOptions) }

type watermarkOptions struct {
	disorder, idle, maxDrift, maxAhead time.Duration
	custom                             *customWatermarks
}

// customWatermarks is the function of CustomWatermarks.
type customWatermarks struct {
	records reflect.Type // nil if the function is
	// newMarker takes the layout of batches of columns, or nil for batches of Go values.
	newMarker func(*typed.Layout) func(*vector.Batch, []int64) error
}

// BoundedDisorder lets a record come up to d behind the latest timestamp of its split without being late.
// The watermark is that timestamp, less d and one millisecond.
func BoundedDisorder(d time.Duration) WatermarkOption {
	return WatermarkOption{func(o *watermarkOptions) { o.disorder = d }}
}

// Idleness stops a split that has had no record for d from holding the watermark back.
func Idleness(d time.Duration) WatermarkOption {
	return WatermarkOption{func(o *watermarkOptions) { o.idle = d }}
}

// Alignment pauses a split whose watermark is more than maxDrift ahead of the job's slowest.
func Alignment(maxDrift time.Duration) WatermarkOption {
	return WatermarkOption{func(o *watermarkOptions) { o.maxDrift = maxDrift }}
}

// FutureGuard keeps a timestamp that is more than d ahead of the clock from moving the
// watermark, which would make all other records late. The record itself goes on.
func FutureGuard(d time.Duration) WatermarkOption {
	return WatermarkOption{func(o *watermarkOptions) { o.maxAhead = d }}
}

// CustomWatermarks replaces BoundedDisorder. open is called for each split, and the function that it
// returns gives the watermark that follows each record, or the zero time for none. A watermark never goes back.
func CustomWatermarks[T any](open func() func(record T, timestamp time.Time) time.Time) WatermarkOption {
	custom := &customWatermarks{newMarker: func(columns *typed.Layout) func(*vector.Batch, []int64) error {
		if columns == nil {
			return closure.Marker(open(), nil)
		}
		return closure.Marker(open(), typed.CodecOf[T](columns).NewDecoder())
	}}
	if open != nil {
		custom.records = reflect.TypeFor[T]()
	}
	return WatermarkOption{func(o *watermarkOptions) { o.custom = custom }}
}

// WithTimestamps gives each record the event time in a field, and the stream watermarks. The field is
// a time, or an integer of milliseconds since 1970. Event time has a precision of milliseconds.
// Until records leave the source's subtask, each split has a watermark of its own, so call this early.
func (s DataStream[T]) WithTimestamps(field string, options ...WatermarkOption) DataStream[T] {
	return s.WithTimestampsExpr(expr.Col(field), options...)
}

// WithTimestampsExpr is WithTimestamps for an expression.
func (s DataStream[T]) WithTimestampsExpr(timestamp expr.Expr, options ...WatermarkOption) DataStream[T] {
	return DataStream[T](stampedBy(s.relation(), rowtype.For[T](), timestamp, options))
}

//go:noinline
func stampedBy(r *typed.Relation, of *rowtype.Go, timestamp expr.Expr, options []WatermarkOption) typed.Stream {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		bound, err := r.Bind(timestamp)
		if err != nil {
			return nil, err
		}
		if kind := bound.Type.Kind; kind.IsSigned() || kind.IsUnsigned() {
			if bound, err = eval.Coerce(bound, vector.Int64.Type()); err != nil {
				return nil, err
			}
		} else if kind != vector.Timestamp && kind != vector.Instant {
			return nil, fmt.Errorf("the timestamp %s is %s; it must be a time, or an integer of milliseconds since 1970", bound, bound.Type)
		}
		return watermarks(of, r, bound, options, at)
	}).Stream()
}

// WithTimestampsFunc is WithTimestamps for a function of the record.
func (s DataStream[T]) WithTimestampsFunc(timestamp func(T) time.Time, options ...WatermarkOption) DataStream[T] {
	return DataStream[T](stampedWith(s.relation(), rowtype.For[T](), timestamp != nil, func([]flow.Side) flow.Operator {
		return closure.NewStampRecords(timestamp)
	}, options))
}

//go:noinline
func stampedWith(r *typed.Relation, of *rowtype.Go, present bool, newStamper func([]flow.Side) flow.Operator, options []WatermarkOption) typed.Stream {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		t, err := typed.LayoutIn(of, r)
		if err = cmp.Or(err, typed.RequireFunctions(present)); err != nil {
			return nil, err
		}
		stamp := plan.Closure{Title: "Timestamps", In: t.Records(), Out: t.Records(), New: newStamper}
		return watermarks(of, r.Of(at.Node(stamp, t.Schema, r.Rows()), t.IsStruct), nil, options, at)
	}).Stream()
}

// WithWatermarks is WithTimestamps for records that have their timestamps already: from a source
// that gives them, such as Kafka, or from an earlier call, whose watermarks it replaces.
func (s DataStream[T]) WithWatermarks(options ...WatermarkOption) DataStream[T] {
	return DataStream[T](marked(s.relation(), rowtype.For[T](), options))
}

//go:noinline
func marked(r *typed.Relation, of *rowtype.Go, options []WatermarkOption) typed.Stream {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		return watermarks(of, r, nil, options, at)
	}).Stream()
}

// WithIngestionTime gives each record the time at which it passes here. Watermarks follow the clock, with or without records.
func (s DataStream[T]) WithIngestionTime() DataStream[T] {
	return DataStream[T](stampedNow(s.relation()))
}

//go:noinline
func stampedNow(r *typed.Relation) typed.Stream {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		records := emitted(r.Node)
		timed := r.Through(at.Node(plan.Stream{Title: "IngestionTime", In: records, Out: records, New: closure.NewStampNow}, r.Node.Schema, r.Node))
		timed.Timed = true
		return timed, nil
	}).Stream()
}

// watermarks adds watermarks to rows that get their times from an expression or, if that is nil, have them.
func watermarks(of *rowtype.Go, r *typed.Relation, timestamp *scalar.Expr, options []WatermarkOption, at typed.Call) (*typed.Relation, error) {
	var o watermarkOptions
	for _, option := range options {
		if option.apply != nil {
			option.apply(&o)
		}
	}
	if least := min(o.disorder, o.idle, o.maxDrift, o.maxAhead); least < 0 {
		return nil, fmt.Errorf("a watermark option has the duration %s; it cannot be negative", least)
	}
	op := plan.Watermarks{Watermarks: spec.Watermarks{
		Time: spec.FromTimes, Mark: spec.FromTimes, Delay: ceilMillis(o.disorder) + 1, Idle: o.idle, MaxDrift: o.maxDrift, MaxAhead: o.maxAhead,
	}}
	input := r.Rows()
	if op.Records = emitted(input); timestamp != nil {
		var columns []int
		input, columns = r.WithColumns(r.View, []*scalar.Expr{timestamp}, at)
		op.Records, op.Time, op.Mark, op.Stamp = nil, columns[0], columns[0], true
	}
	if o.custom != nil {
		t, err := typed.LayoutIn(of, r)
		switch {
		case err != nil:
			return nil, err
		case o.custom.records != of.Type:
			return nil, fmt.Errorf("CustomWatermarks needs a function of this stream's records, which are %s", of.Type)
		case o.disorder != 0:
			return nil, errors.New("CustomWatermarks replaces BoundedDisorder; subtract the delay in the function")
		}
		op.Delay, op.NewMarker = 0, func() func(*vector.Batch, []int64) error {
			if op.Records != nil {
				return o.custom.newMarker(nil)
			}
			return o.custom.newMarker(t)
		}
	}
	timed := r.Leading(at.Node(op, input.Schema, input))
	timed.Timed = true
	return timed, nil
}

func ceilMillis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// emitted returns the Go values that a node emits, or nil for columns. A step that can take either saves a conversion with it.
func emitted(node *plan.Node) *plan.Records {
	switch op := node.Op.(type) {
	case plan.Source:
		return op.Records
	case plan.Closure:
		return op.Out
	case plan.Stream:
		return op.Out
	case plan.SideOutput:
		return op.Records
	case plan.Watermarks:
		return op.Records
	}
	return nil
}
