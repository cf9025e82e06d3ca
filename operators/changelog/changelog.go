// Package changelog holds the operators that turn one kind of changelog into another. They emit their
// input's columns, and only [NewDropUpdateBefore] keeps Times. Durations are milliseconds.
//
// The package takes internal types and is not for use outside the engine.
package changelog

import (
	"github.com/millrace/millrace/vector"
)

// Normalize turns upserts, or changes that may come twice, into a retract changelog. Its input is keyed by Key.
// A key's first row is an Insert, a different one an UpdateBefore and an UpdateAfter, and a Delete or UpdateBefore
// becomes a Delete of the whole stored row. A change that changes nothing is dropped, unless there is a TTL.
type Normalize struct {
	Input vector.Schema
	Key   []int
	// NoUpdateBefore leaves that kind out.
	NoUpdateBefore bool
	// TTL, unless 0, is the processing time after which a key that got no row is forgotten.
	TTL int64
}

// Materialize turns a retract changelog, in which several rows may share Key for a while, into upserts by Key: Insert,
// UpdateAfter and Delete. A key holds the latest of its rows that was not retracted. Its input is keyed by Key.
type Materialize struct {
	Input vector.Schema
	Key   []int
	// TTL is as in [Normalize].
	TTL int64
}
