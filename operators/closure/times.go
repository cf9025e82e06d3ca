package closure

import (
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// stamper passes batches on with the event times that set gives their selected rows.
type stamper struct {
	flow.Stateless
	set   func(batch *vector.Batch, times []int64) error
	ctx   *flow.Context
	out   flow.Output
	times []int64
	batch vector.Batch
}

func (s *stamper) Open(ctx *flow.Context, out flow.Output) error {
	s.ctx, s.out = ctx, out
	return nil
}

func (s *stamper) Push(batch *vector.Batch) error {
	s.times = slices.Grow(s.times[:0], batch.Len)[:batch.Len]
	if err := s.set(batch, s.times); err != nil {
		return err
	}
	s.batch = *batch
	s.batch.Times = s.times
	return s.out.Push(&s.batch)
}

// NewStampRecords returns an operator that sets the event time of each record with a function.
//
//go:noinline
func NewStampRecords[T any](timestamp func(T) time.Time) flow.Operator {
	return &stamper{set: func(batch *vector.Batch, times []int64) error {
		for i, record := range vector.Records[T](batch) {
			t := timestamp(record)
			if t.IsZero() {
				return errors.New("the function gave a record the zero time; filter such records out first, or give them a time")
			}
			times[i] = t.UnixMilli()
		}
		return nil
	}}
}

// NewStampNow returns an operator that gives each row the processing time, and emits watermarks that follow the clock.
func NewStampNow() flow.Operator {
	c := &clockStamper{now: flow.MinTime}
	c.set = func(_ *vector.Batch, times []int64) error {
		c.now = max(c.now, c.ctx.Stream.Now())
		for i := range times {
			times[i] = c.now
		}
		return nil
	}
	return c
}

type clockStamper struct {
	stamper
	now int64 // never goes back, though the clock may
}

// tick is the number of milliseconds between the clock's watermarks.
const tick = 50

func (c *clockStamper) Restore([][]byte) error {
	if !c.ctx.FinalOnly {
		c.ctx.Stream.WakeAt(c.ctx.Stream.Now())
	}
	return nil
}

func (c *clockStamper) Wake(now int64) error {
	c.now = max(c.now, now)
	c.ctx.Stream.WakeAt(now - now%tick + tick)
	return c.ctx.Stream.EmitWatermark(c.now - 1)
}

func (c *clockStamper) Advance(watermark int64) error {
	if watermark < flow.MaxTime {
		return nil
	}
	return c.ctx.Stream.EmitWatermark(watermark)
}

// Marker makes a spec.Watermarks marker of a function that gives a watermark or the zero time.
// Batches are Go values if decode is nil.
func Marker[T any](mark func(record T, timestamp time.Time) time.Time, decode func([]T, *vector.Batch) ([]T, error)) func(*vector.Batch, []int64) error {
	var records []T
	return func(batch *vector.Batch, marks []int64) (err error) {
		if decode == nil {
			records = vector.Records[T](batch)
		} else if records, err = decode(records[:0], batch); err != nil {
			return err
		}
		for i, row := range batch.Selected() {
			marks[row] = flow.MinTime
			if t := mark(records[i], time.UnixMilli(batch.Times[row]).UTC()); !t.IsZero() {
				marks[row] = t.UnixMilli()
			}
		}
		return nil
	}
}
