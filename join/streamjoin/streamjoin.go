// Package streamjoin holds the joins of streams.
//
// The left input is an operator's first, and the right its second. Unless a spec says otherwise, both are
// keyed by the join's keys. Each join emits the columns of [Schema], and a spec that is wrong fails in Open.
// Durations are milliseconds.
//
// The package takes internal types and is not for use outside the engine.
package streamjoin

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Schema returns the columns of s.Output, which are nullable on a side that is padded.
func Schema(s spec.Join) vector.Schema {
	schema := append(s.Left[:len(s.Left):len(s.Left)], s.Right...).Select(s.Output)
	for i, column := range s.Output {
		padded := spec.RightOuter
		if column >= len(s.Left) {
			padded = spec.LeftOuter
		}
		schema[i].Nullable = schema[i].Nullable || s.Kind == padded || s.Kind == spec.FullOuter
	}
	return schema
}

// Regular joins each row with all rows that the other input has, or ever gets, and emits a retract changelog
// without Times. A pair has the kind of the row that caused it, but in an outer join, which emits only Insert and Delete.
//
// For spec.LeftNotIn both inputs are keyed by no columns, since one NULL concerns all rows.
type Regular struct {
	spec.Join
	// LeftUpdates and RightUpdates are set for a retract changelog. An upsert one must be normalized first.
	LeftUpdates, RightUpdates bool
	// LeftTTL and RightTTL, unless 0, are the processing time after which a side's row is forgotten.
	LeftTTL, RightTTL int64
}

// Updates reports whether the output has other kinds than Insert.
func (s Regular) Updates() bool {
	return s.LeftUpdates || s.RightUpdates || s.Kind != spec.Inner && s.Kind != spec.LeftSemi && s.Kind != spec.RightSemi
}

// Interval joins inserts for which left time + Lower <= right time <= left time + Upper, and emits inserts. It is of
// any kind but spec.LeftNotIn. A padded row comes when the watermark shows that no match can, and so the output's
// watermark is held back by one more than the larger of Upper and -Lower, but for an inner join with Stamp.
type Interval struct {
	spec.Join
	// LeftTime and RightTime index each input's own columns, or are spec.FromTimes. ProcessingTime replaces them.
	LeftTime, RightTime int
	ProcessingTime      bool
	Lower, Upper        int64
	// DropLate drops every row whose time is below the watermark, as Flink's DataStream API does.
	// Without it, as in Flink's SQL, such a row still joins the rows that are kept, and counts
	// as late only if its whole interval has passed.
	DropLate bool
	// Stamp sets Batch.Times to the later time of a pair, or to that of a row alone.
	Stamp bool
}

// Window joins the inserts that have the same keys and window end, and emits inserts when the watermark
// reaches that end less one. It is of any kind but spec.LeftNotIn. Rows of a window that has fired are late.
type Window struct {
	spec.Join
	// LeftEnd and RightEnd index each input's own columns, and are timestamps. They need not be among the keys.
	LeftEnd, RightEnd int
	// Instant, if set, converts a window end in milliseconds, such as a local time, to the scale of watermarks. It never descends.
	Instant func(end int64) int64
	// Stamp sets Batch.Times to the window's last millisecond.
	Stamp bool
}

// Temporal joins each left row with the version of its key that the right input had at the row's time, once the
// watermark reaches that. It is spec.Inner or spec.LeftOuter. RightKeys are the table's primary key. The right
// input has any kinds: Delete ends a version, and UpdateBefore is ignored. Output rows have the left row's kind and no Times.
type Temporal struct {
	spec.Join
	// LeftTime and RightTime index each input's own columns, or are spec.FromTimes.
	LeftTime, RightTime int
	// ProcessingTime replaces them: a row is joined at once, with the latest version.
	ProcessingTime bool
}

// Lookup joins each row with what a source has for its keys just then. It is spec.Inner or spec.LeftOuter, has
// one input that is not keyed, and keeps no state. Output rows have the left row's kind and Times, in input order.
type Lookup struct {
	// Right is the source's whole schema, of which only the columns in Condition and Output are asked for.
	spec.Join
	Source connector.Searchable
	Cache  Cache
}

// Cache describes the results that a [Lookup] keeps. They are also bounded by the memory budget.
type Cache struct {
	Enabled bool
	// MaxRows, ExpireAfterWrite and ExpireAfterAccess are no limit if 0.
	MaxRows                             int64
	ExpireAfterWrite, ExpireAfterAccess int64
	// Misses also keeps that a key has no rows, which counts as one row.
	Misses bool
}
