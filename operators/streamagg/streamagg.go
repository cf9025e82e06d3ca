// Package streamagg aggregates streams in keyed state: by group, by window, rolling, and OVER.
//
// Each spec has Schema, which validates it and returns the output, and New, which returns one
// subtask's operator. All are stateful, take columns, and need their input keyed by Keys, even if
// that is empty. The results of a call have the fields that aggregate.ResultFields gives.
//
// It exists for the engine: it takes internal types and is not for outside use.
package streamagg

import (
	"time"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// ProcessingTime stands, in place of a time column, for the clock when a row arrives.
// What is not due at the end of input never fires, as in Flink, unless the job is FinalOnly.
const ProcessingTime = -2

// Call is an aggregate function over some of a group's rows.
type Call struct {
	spec.Call
	// Distinct, if not empty, skips the rows that repeat an earlier one in these columns, which decide Args.
	// Calls with equal Distinct share one table, so a condition is cheaper in Filter than folded into Args.
	Distinct []int
	// Filtered skips the rows where the Bool column Filter is not true. Its results are then nullable, but for a count.
	Filtered bool
	Filter   int
}

// Aggregation is what the operators that group rows share.
type Aggregation struct {
	Input vector.Schema
	Keys  []int
	Calls []Call
	// Retracts says that the input may have UpdateBefore and Delete rows, each of which takes back an equal row.
	Retracts bool
}

// Group is GROUP BY on a stream, or with no calls DISTINCT. Its output is the keys and then
// the results of each call. For each batch and key it emits the net change: Insert for a new
// group, UpdateBefore and UpdateAfter if a result differs, and Delete when the last row is
// retracted. With no input it emits nothing, even with no keys. Rows have no Times.
// Its operator is a flow.Queryable, which under any name gives a group's output row as a struct.
type Group struct {
	Aggregation
	// OmitBefore leaves out the UpdateBefore rows.
	OmitBefore bool
	// TTL, unless 0, silently forgets a group that has had no row for so long in processing time.
	// An unchanged result is then emitted as an update too, which keeps state downstream alive.
	TTL time.Duration
}

// Rolling is DataStream's aggregation. It emits an Insert for each row, in order and with its
// Times, or in a FinalOnly job one for each key at the end. Its operator is a flow.Queryable, which
// under any name gives a key's latest output row as a struct.
type Rolling struct {
	Input vector.Schema
	Keys  []int
	// Function is one of these. All but count have the input's schema, and skip a NULL in Column.
	//   - sum, min, max: the key's first row, with the result in Column. Integers wrap around.
	//   - min_by, max_by: the first row in which Column is least or greatest.
	//   - count: the keys and then "count", an Int64.
	Function string
	Column   int
}

// Timing says how a windowed operator reads and writes time.
type Timing struct {
	// Time is a Timestamp or Instant column, spec.FromTimes or ProcessingTime.
	Time int
	// Bounds is the type of window_start and window_end. Where there is a zone, a Timestamp reads
	// its wall clock, and an Instant or an Int64, which counts milliseconds, is the point in time.
	Bounds vector.Type
	// Lateness is how many milliseconds a window is kept after it fires. Each row
	// that joins it meanwhile makes it fire again, as one more Insert.
	Lateness int64
	// LatePort, unless 0, is the side output that gets late rows unchanged. They are counted in any case.
	LatePort int
	// Stamp sets the output's Times to the last instant of the window.
	Stamp bool
}

// Window aggregates by key and window. Its output is the keys, the results of each call,
// "window_start" and "window_end": an Insert for each key of a window when it is complete, by ascending end.
type Window struct {
	Aggregation
	Timing
	Windows window.Spec
	// Attached says that each row names its window, in the timestamp columns Start and End, which are not
	// among Keys. Time is then unused unless it is ProcessingTime, and of Windows only the Zone
	// counts, whose wall clock those columns read.
	Attached   bool
	Start, End int
}

// Session aggregates by key and session: rows at most Gap milliseconds apart, from the first
// until Gap after the last. Its output is as Window's. A retraction does not split a session.
type Session struct {
	Aggregation
	Timing
	Gap int64
	// Zone, unless nil, is the zone whose wall clock Timestamp bounds read.
	Zone *time.Location
	// Rows, in place of Calls, emits each input row of a complete session, followed by "window_start" and "window_end".
	Rows bool
}

// Over is SQL's OVER on an input of inserts, keyed by Partition. Its output is the batch operator's (see
// over.Schema), as inserts in the order of time, when the watermark reaches them or in processing time at once.
// A frame must end at or before the current row and its peers; the zero Frame is only for ranks.
type Over struct {
	// Order is the one event-time column, ascending. In processing time it is unused or names
	// the clock's column, and the offsets of frames count that column's units, or else milliseconds.
	spec.Over
	ProcessingTime bool
	// TTL, unless 0, forgets a partition that has had no row for so long in processing time.
	TTL time.Duration
}
