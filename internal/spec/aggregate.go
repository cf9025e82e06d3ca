package spec

import (
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Phase is an aggregation's place in a plan.
type Phase uint8

const (
	// Complete turns input rows into results.
	Complete Phase = iota
	// Partial is a combiner: it turns input rows into keys and states, and may emit a key many times.
	Partial
	// Final merges a Partial's output into results.
	Final
)

// Aggregate groups rows by keys; NULL is a key like any other. Its output is
// the keys and then the results of each call. With no calls it is DISTINCT.
// With no keys it emits one row, even for no input.
type Aggregate struct {
	Input vector.Schema // of the rows before any phase
	Keys  []int
	Calls []Call
	// Groups is a guess of the number of groups, or 0.
	Groups int64
}

// Call is one aggregate function over input columns.
type Call struct {
	// Name is sum, min, max, avg, count (of rows, with no argument), any (some
	// row's value, NULL or not; all such calls of a group take the same row), or
	// min_by or max_by (the arguments after the first, from the row where the first is
	// least or greatest; a NULL first argument loses to any other).
	//
	// These skip NULLs, and give NULL for too few values: wrapping_sum, in which
	// signed integers wrap around; first and last, in the input's order;
	// var_pop, var_samp, stddev_pop and stddev_samp of a Float64;
	// covar_pop, covar_samp and corr of two; list, which with a second argument
	// takes the rows where that is true, NULL or not; and percentile, a list of
	// interpolated values of a Float64, which an Int64 may give the frequency of.
	Name string
	Args []int
	// Fractions are the ranks that percentile looks for, from 0 to 1.
	Fractions []float64
	// Custom, if set, is the function, and Name only describes it.
	Custom *Custom
}

// KeepsValues reports that the call's state is all its input, which a combiner cannot shrink.
func (c Call) KeepsValues() bool {
	return c.Custom == nil && (c.Name == "list" || c.Name == "percentile")
}

// Custom is an aggregate function whose state is Go values.
type Custom struct {
	// Params are the arguments. Add may be given one more, a condition: a row
	// where that is not true starts its group, and adds nothing to it.
	Params        vector.Schema
	State, Result vector.Schema
	New           func(account *memory.Account) Accumulator
}

// Accumulator holds a Custom function's state for groups numbered from 0. The
// vectors it takes are flat and dense, with one row for each of ids, and new ids
// first appear in ascending order. The vectors it returns are lent until its next call.
type Accumulator interface {
	Add(ids []int32, args []*vector.Vector) error
	Merge(ids []int32, state []*vector.Vector) error
	State(ids []int32) ([]*vector.Vector, error)
	Result(ids []int32) ([]*vector.Vector, error)
	// HeapBytes estimates the size of the states.
	HeapBytes() int64
	Reset()
}
