// Package rank holds the streaming operators that pick or order rows: Top-N, deduplication, sorting by time and LIMIT.
//
// Inputs are keyed by a spec's Partition, or by no columns if it has none. A spec that is wrong fails in Open.
// Durations are milliseconds. The package takes internal types and is not for use outside the engine.
package rank

import (
	"slices"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Function says how rows that tie are ranked.
type Function uint8

// SQL's ranking functions. RowNumber ranks rows that tie by their arrival, or by their bytes if they can be retracted.
const (
	RowNumber Function = iota
	Rank
	DenseRank
)

// Ranking picks the rows of each partition whose rank, from 1, is above Offset and at most End.
type Ranking struct {
	Input       vector.Schema
	Partition   []int
	Order       []spec.SortKey
	Function    Function
	Offset, End int64
	// Numbered adds the rank to the output.
	Numbered bool
}

// Schema returns the output: the input's columns and, if Numbered, an Int64 "rank".
func (s Ranking) Schema() vector.Schema {
	if !s.Numbered {
		return s.Input
	}
	return append(slices.Clip(s.Input), vector.Field{Name: "rank", Type: vector.Int64.Type()})
}

// TopN keeps a ranking up to date. It emits a retract changelog without Times, with each batch's net change of a partition.
// With RowNumber, if it is Numbered or has one rank, a rank's new row is an UpdateBefore and an UpdateAfter: partition
// and rank are an upsert key. Otherwise rows enter as Insert and leave as Delete.
type TopN struct {
	Ranking
	// Updates is set if the input is a retract changelog. All its rows are then kept, not only those up to End.
	Updates bool
	// NoUpdateBefore leaves that kind out.
	NoUpdateBefore bool
	// TTL, unless 0, is the processing time after which a partition that got no row is forgotten.
	TTL int64
}

// Arrival stands, in place of a time column, for the order in which rows come.
const Arrival = -2

// Deduplicate keeps one of the inserts of each partition, and emits the input's columns, without Times. Of rows
// with equal times the first to arrive is first. Keeping the first emits only inserts: by time, a row comes when the
// watermark reaches it, and rows behind the watermark are late. Keeping the last emits an Insert, and then each batch's
// net change as UpdateBefore and UpdateAfter.
type Deduplicate struct {
	Input     vector.Schema
	Partition []int
	// Time is a timestamp column, spec.FromTimes or Arrival.
	Time     int
	KeepLast bool
	// NoUpdateBefore and TTL are as in [TopN].
	NoUpdateBefore bool
	TTL            int64
}

// WindowTopN ranks the inserts of each window and partition, and emits inserts, without Times, when the watermark reaches
// the window's end less one. Rows of a window that has fired are late. To deduplicate, order by time and set End to 1.
type WindowTopN struct {
	// Partition need not have the window's columns.
	Ranking
	// WindowEnd is a timestamp column.
	WindowEnd int
	// Instant, if set, converts a window end in milliseconds, such as a local time, to the scale of watermarks. It never descends.
	Instant func(end int64) int64
	// LastWins ranks the later of rows that tie first, as keeping the last row needs.
	LastWins bool
}

// TimeSort emits its input's columns, kinds and Times in order of time, then of Order, then of arrival, as the
// watermark reaches them. A row whose time is not after that of the last one emitted is late.
type TimeSort struct {
	Input vector.Schema
	// Time is a timestamp column, or spec.FromTimes.
	Time  int
	Order []spec.SortKey
}

// Limit passes Count rows on after it has skipped Offset. With inserts it then returns flow.ErrDone.
type Limit struct {
	Input         vector.Schema
	Offset, Count int64
	// Updates is set if the input is a retract changelog. So then is the output: a row that leaves is replaced.
	Updates bool
}
