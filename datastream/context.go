package datastream

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/process"
)

// Context is the [Subtask] of a process function. Time, timers and keyed state that are
// reached through it are those of the record or timer that is being handled.
//
// Its methods and those of states return no errors. A failure, such as that of a disk, or a misuse,
// such as a timer on a stream without keys, ends the function's call and fails the job.
type Context struct {
	Subtask
	runtime *process.Runtime
	sides   *typed.Sides
}

func timeOf(millis int64) time.Time {
	if millis == flow.MinTime {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Timestamp returns the event time of the record or event-time timer, or the zero time if there is none.
func (c *Context) Timestamp() time.Time {
	if millis, has := c.runtime.Time(); has {
		return timeOf(millis)
	}
	return time.Time{}
}

// Watermark returns the event time up to which no more records are expected. It is
// the zero time before the first watermark, and later than any other once the input has Ended.
func (c *Context) Watermark() time.Time { return timeOf(c.ctx.Stream.Watermark()) }

// Ended reports that bounded input has ended, so that all event-time timers fire.
// A timer that always sets another must stop then.
func (c *Context) Ended() bool { return c.ctx.Stream.Watermark() == flow.MaxTime }

// Now returns the processing time.
func (c *Context) Now() time.Time { return timeOf(c.ctx.Stream.Now()) }

// SetEventTimer has OnTimer called for the current key when the watermark reaches t.
// A key has at most one timer for each millisecond.
func (c *Context) SetEventTimer(t time.Time) {
	c.runtime.ChangeTimer(process.EventTime, t.UnixMilli(), true)
}

// DeleteEventTimer deletes the current key's timer for t, if it has one.
func (c *Context) DeleteEventTimer(t time.Time) {
	c.runtime.ChangeTimer(process.EventTime, t.UnixMilli(), false)
}

// SetProcessingTimer is SetEventTimer for processing time. A timer that is not due when the input ends never fires.
func (c *Context) SetProcessingTimer(t time.Time) {
	c.runtime.ChangeTimer(process.ProcessingTime, t.UnixMilli(), true)
}

// DeleteProcessingTimer is DeleteEventTimer for processing time.
func (c *Context) DeleteProcessingTimer(t time.Time) {
	c.runtime.ChangeTimer(process.ProcessingTime, t.UnixMilli(), false)
}

// CurrentKey returns a function that gives the key of the record or timer.
// For a key of several fields, K is a struct with fields of their names.
func CurrentKey[K any](c *Context) func() K { return process.Key[K](c.runtime) }

// Tag names a side output of records of type S.
type Tag[S any] struct{ name string }

// NewTag returns the tag of that name.
func NewTag[S any](name string) Tag[S] { return Tag[S]{name} }

// String returns the tag's name.
func (t Tag[S]) String() string { return t.name }

// SideEmitter returns the function that emits to a side output. Call it while the process
// function opens. Records have the timestamp that the main output's would, and are dropped if nothing reads the side output.
func SideEmitter[S any](c *Context, tag Tag[S]) func(S) {
	t, err := typed.TypeOf[S]()
	port, portErr := c.sides.Port(tag.name, reflect.TypeFor[S]())
	if err = cmp.Or(err, portErr); err != nil {
		c.runtime.Fail(err)
	}
	return process.Side(c.runtime, port, t.Codec)
}

// SideOutput returns what the operation that made s emits to a tag.
func SideOutput[S any](s Stream, tag Tag[S]) DataStream[S] {
	if s == nil {
		s = DataStream[S]{}
	}
	return derive[S](s, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if r.Sides == nil {
			return nil, errors.New("the operation that made this stream has no side outputs; use the stream that Process returned")
		}
		t, err := typed.TypeOf[S]()
		if err != nil {
			return nil, err
		}
		node, err := r.Sides.Node(tag.name, reflect.TypeFor[S](), func(port int) *plan.Node {
			return at.Node(plan.SideOutput{Port: port, Records: t.Records()}, t.Schema, r.Operation)
		})
		if err != nil {
			return nil, err
		}
		return r.Of(node, t.IsStruct), nil
	})
}
