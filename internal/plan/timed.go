package plan

import "github.com/millrace/millrace/vector"

// InTimeOrder is a logical op of streaming SQL: an operator whose one input must have only inserts,
// and which takes them in the order of a time attribute, as MATCH_RECOGNIZE does. It emits only inserts.
// The optimizer leaves its input's columns as they are.
type InTimeOrder struct {
	Clause string // names it in errors
	// Time is the input column that must be a time attribute.
	Time int
	// Times are the output columns that are time attributes of the same kind.
	Times []int
	// Build returns the operator, once it is known whether Time is processing time.
	Build func(processingTime bool) (Stream, error)
}

func (o InTimeOrder) Describe([]vector.Schema) (string, string) { return o.Clause, "" }
