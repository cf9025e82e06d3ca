package spec

import "github.com/millrace/millrace/vector"

// Over emits each row followed by the results of each call for it. It needs the
// rows of a partition to be adjacent, and sorted by Order.
type Over struct {
	Input     vector.Schema
	Partition []int
	Order     []SortKey
	Calls     []OverCall
}

// The calls that only Over has.
const (
	RowNumber = "row_number"
	Rank      = "rank"
	DenseRank = "dense_rank"
	// FrameStart is its argument in the first row of a ROWS frame with two offsets, or NULL if the frame is empty.
	FrameStart = "frame_start"
)

// OverCall is an aggregate function of the rows in a frame, or a rank, which has no frame.
type OverCall struct {
	Call
	Frame Frame
	// Distinct, if not empty, skips the rows that repeat an earlier row of the frame in these columns.
	Distinct []int
}

// IsRank reports RowNumber, Rank or DenseRank.
func (c OverCall) IsRank() bool {
	return c.Custom == nil && (c.Name == RowNumber || c.Name == Rank || c.Name == DenseRank)
}

// Frame is the rows of a partition from Start to End, both included. The zero Frame is the whole partition.
type Frame struct{ Start, End Bound }

// BoundKind says how one end of a frame is found from the current row.
type BoundKind uint8

const (
	// Unbounded is that end of the partition.
	Unbounded BoundKind = iota
	// RowOffset is Offset rows away.
	RowOffset
	// Peer is the farthest row that ties in the order.
	Peer
	// ValueOffset is the farthest row within an offset in the one column of the order:
	// Float for a float, and otherwise Offset, in the column's stored units. From a NULL it is Peer.
	ValueOffset
)

// Bound is one end of a frame. Negative offsets precede the current row in the order.
type Bound struct {
	Kind   BoundKind
	Offset vector.Int128
	Float  float64
}

// RowsAway returns the bound that is n rows after the current one.
func RowsAway(n int64) Bound { return Bound{Kind: RowOffset, Offset: vector.Widen(n)} }

// RankFilter drops some of the rows whose rank in their partition is above N, and no other row.
type RankFilter struct {
	Input     vector.Schema
	Partition []int
	Key       SortKey // the first of the order; not nested
	N         int
	Dense     bool
}
