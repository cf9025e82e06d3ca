package spec

import (
	"time"

	"github.com/millrace/millrace/vector"
)

// FromTimes stands, in place of a column, for vector.Batch.Times.
const FromTimes = -1

// Watermarks says how a watermark follows rows: it is the greatest mark so far, less a delay.
type Watermarks struct {
	// Time is the column of each row's event time, a timestamp or Int64 of milliseconds that must not be NULL, or FromTimes.
	Time int
	// Mark is the column of each row's mark, which is often Time. A NULL is no mark.
	Mark  int
	Delay int64 // in milliseconds
	// NewMarker, if set, replaces Mark. It is called for each split, and returns the function that
	// sets a mark, or flow.MinTime, for each physical row of a batch.
	NewMarker func() func(batch *vector.Batch, marks []int64) error
	// Stamp sets Batch.Times from Time.
	Stamp bool
	// Idle, unless 0, is how long a split may have no rows before it stops holding the watermark back.
	Idle time.Duration
	// MaxDrift, unless 0, is how far a split may run ahead of the job's slowest. By default it may
	// run some batches ahead of the slowest that has rows at hand.
	MaxDrift time.Duration
	// MaxAhead, unless 0, keeps a mark that is further than this ahead of the clock from moving the watermark.
	MaxAhead time.Duration
}
