// Package spec describes what the configurable operators do, for plans to hold
// and operators to follow. Keys and arguments are plain input columns: plans
// compute expressions first.
package spec

import (
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// SortKey is one column of an order. NULLs are first or last whatever the direction.
type SortKey struct {
	Column     int
	Descending bool
	NullsFirst bool
}

// Sort orders rows. Rows with equal keys come in no particular order.
type Sort struct {
	Input vector.Schema
	Keys  []SortKey
}

// JoinKind says which rows a join emits.
type JoinKind uint8

// The join kinds. A semi or anti join emits rows of one side only, each at most once.
const (
	Inner JoinKind = iota
	LeftOuter
	RightOuter
	FullOuter
	LeftSemi
	LeftAnti
	RightSemi
	RightAnti
	// LeftNotIn is LeftAnti by the rules of SQL's NOT IN, for one key and no
	// condition: no row if the right has a NULL key, and a left row with a NULL
	// key only if the right is empty.
	LeftNotIn
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left outer", "right outer", "full outer",
		"left semi", "left anti", "right semi", "right anti", "not in"}[k]
}

// Join matches rows of two inputs. The left one streams through, and the right
// one is built or stored: the optimizer swaps the user's sides to suit.
type Join struct {
	Kind        JoinKind
	Left, Right vector.Schema
	// LeftKeys and RightKeys are pairs of columns of equal types. NULL matches nothing.
	LeftKeys, RightKeys []int
	// Condition, if not nil, must also be true of a matching pair. It and
	// Output index the left's columns followed by the right's.
	Condition *scalar.Expr
	Output    []int
}
