package streamop

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/vector"
)

// Clock reads the times of rows, in milliseconds.
type Clock struct {
	column int
	name   string
	units  int64 // per millisecond
	times  []int64
}

// NewClock returns a reader of a column of timestamps or of Int64 milliseconds, or of spec.FromTimes.
func NewClock(schema vector.Schema, column int) (*Clock, error) {
	c := &Clock{column: column, units: 1}
	if column == spec.FromTimes {
		return c, nil
	}
	field := schema[column]
	c.name = field.Name
	switch field.Type.Kind {
	case vector.Timestamp, vector.Instant:
		c.units = field.Type.UnitsPerSecond() / 1000
	case vector.Int64:
	default:
		return nil, fmt.Errorf("the time column %s is a %s, not a timestamp", field.Name, field.Type)
	}
	return c, nil
}

// Read lends the times of the selected rows, by physical row, until the next call.
func (c *Clock) Read(batch *vector.Batch) ([]int64, error) {
	if c.column == spec.FromTimes {
		if batch.Times == nil {
			return nil, errors.New("its rows have no event time: assign timestamps and watermarks before it")
		}
		return batch.Times, nil
	}
	c.times = Resize(c.times, batch.Len)
	v := batch.Columns[c.column]
	if v.Encoding == vector.Flat && v.Valid == nil && c.units == 1000 {
		values := vector.Values[int64](v)
		for _, row := range batch.Selected() {
			c.times[row] = FloorDiv(values[row], 1000)
		}
		return c.times, nil
	}
	for _, row := range batch.Selected() {
		if v.IsNull(int(row)) {
			return nil, fmt.Errorf("the time column %s is NULL: filter such rows out, or give them a time", c.name)
		}
		stored, at := v.Resolve(int(row))
		c.times[row] = FloorDiv(vector.Values[int64](stored)[at], c.units)
	}
	return c.times, nil
}

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// Shift adds a duration to a time. It stops at the ends of time.
func Shift(time, by int64) int64 {
	switch sum := time + by; {
	case by > 0 && sum < time:
		return flow.MaxTime
	case by < 0 && sum > time:
		return flow.MinTime
	default:
		return sum
	}
}

// ArmSweep asks for the next wake-up in which to delete what has outlived a TTL, unless that is 0.
// Sweeping twice in each TTL costs a constant per write, and needs no timer for each entry.
func ArmSweep(ctx *flow.Context, ttl int64) {
	const shortest = 50
	if ttl > 0 {
		ctx.Stream.WakeAt(Shift(ctx.Stream.Now(), max(ttl/2, shortest)))
	}
}

// FireTimers calls fire with runs of the timers that are due. It reports false if it yielded to a checkpoint before the last.
func FireTimers(ctx *flow.Context, queue *timers.Queue, upTo int64, fire func(due timers.Due) error) (done bool, err error) {
	defer NoteNext(ctx, queue)
	for {
		due, err := queue.Due(upTo, ctx.BatchRows)
		if err != nil || len(due.Times) == 0 {
			return err == nil, err
		}
		if err := fire(due); err != nil || queue.Next() <= upTo && ctx.Stream.Yield() {
			return false, err
		}
	}
}

// Advance fires the timers that a watermark reaches, and then passes it on.
func Advance(ctx *flow.Context, queue *timers.Queue, watermark int64, fire func(due timers.Due) error) error {
	if done, err := FireTimers(ctx, queue, watermark, fire); !done {
		return err
	}
	return ctx.Stream.EmitWatermark(watermark)
}

// NoteNext shows the earliest timer in the metrics.
func NoteNext(ctx *flow.Context, queue *timers.Queue) { ctx.Metrics.NoteFiring(queue.Next()) }

// TimeField is the last field of a key that has a time.
func TimeField() vector.Field { return vector.Field{Name: "$time", Type: vector.Int64.Type()} }

// TimeColumn presents times as a column of [TimeField].
func TimeColumn(times []int64) vector.Vector {
	return vector.Vector{Type: vector.Int64.Type(), Len: len(times), Data: vector.Cast[byte](times)}
}
