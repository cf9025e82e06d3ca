package flow

import (
	"io"
	"math"

	"github.com/millrace/millrace/vector"
)

// Times are milliseconds since 1970. MinTime is the watermark before the first, and MaxTime the last one.
const (
	MinTime = math.MinInt64
	MaxTime = math.MaxInt64
)

// Stream is what the runtime offers one operator of a streaming job. Only the
// task's goroutine may call it, but for Post.
type Stream interface {
	// Watermark returns the latest that reached the operator: of two inputs, the lesser.
	// A restored one holds from Open on.
	Watermark() int64
	// EmitWatermark sends a watermark after all that was pushed so far. One that does not advance is dropped.
	EmitWatermark(time int64) error
	// Now returns the processing time.
	Now() int64
	// WakeAt has [Waker.Wake] called once the processing time is reached. Only the earliest
	// request is kept, and none outlives that call or a restore.
	WakeAt(time int64)
	// Post runs f on the task's goroutine between batches, where it may push. Any goroutine may call it, and it never waits.
	Post(f func() error)
	// Yield reports that a checkpoint waits. An [Advancer] or [Waker] in a long burst then
	// returns early, and is called again afterwards; rows may come in between.
	Yield() bool
	// SideOutput returns the output with that number, from 1.
	SideOutput(port int) Output
}

// Advancer is an operator that acts on watermarks, and so must emit its own. Any other
// is flushed as [Idle], and then the watermark goes on.
type Advancer interface {
	// Advance is called when Stream.Watermark grows, again after a Yield, and once after a
	// restore. It has completed for MaxTime before the operator is flushed as [End].
	Advance(watermark int64) error
}

// Waker is an operator that acts on processing time. Wake-ups that are not due at the end of input never come.
type Waker interface {
	Wake(now int64) error
}

// TwoInput is an operator with a second stream. Both come as columns, in whatever interleaving they arrive.
type TwoInput interface {
	PushSecond(batch *vector.Batch) error
}

// Committing is an operator that acts when a checkpoint is complete. One is taken at a
// time, and if it fails so does the job, so this is always about the latest Snapshot.
type Committing interface {
	Commit() error
}

// Queryable is an operator whose keyed state the host program can read.
type Queryable interface {
	// Query returns the state of that name, for the one row of key. It reports whether the key has any.
	Query(state string, key []*vector.Vector) (value vector.Value, found bool, err error)
}

// Idler is the runtime's Stream, as the operator that makes watermarks sees it.
type Idler interface {
	// EmitIdleness stops holding watermarks back downstream, until the next EmitWatermark.
	EmitIdleness(silence Silence) error
}

// Silence is why a subtask holds no watermark back.
type Silence uint8

const (
	// Active is no silence.
	Active Silence = iota
	// Vacant is a source's subtask with no split. It leaves the watermark to its peers, and no further: idleness
	// that travels on lets one subtask's watermark overtake another's rows, so it must be the user's choice.
	Vacant
	// TimedOut is input that has been silent for longer than the user allows.
	TimedOut
)

// Snapshotter is an Operator, or an Input that has state.
type Snapshotter interface {
	Snapshot(w io.Writer) error
	Restore(parts [][]byte) error
}
