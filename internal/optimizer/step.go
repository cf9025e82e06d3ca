package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Step is an operator of the optimized plan. Its Op is a logical one that needs
// no strategy, or one of this file.
type Step struct {
	ID          int
	Op          plan.Op
	Name, Site  string
	Schema      vector.Schema
	Records     *plan.Records // set if it emits Go values
	Parallelism int
	Rows        float64 // estimated
	// Inputs stream into the step as one.
	Inputs []Edge
	// Sides are steps whose shared state the step waits for and reads.
	Sides []*Step
	// Loop is set if the step runs once in each superstep of an iteration.
	Loop *plan.Loop

	// In a streaming job, StateID names the state of a step that has any, and Keyed is set if some is keyed.
	StateID   string
	Keyed     bool
	Unchained bool

	properties
}

// Edge says how a step's rows reach a consumer. Only a chained edge carries Go values.
type Edge struct {
	From        *Step
	Ship        spec.Ship
	Keys        []int            // for Hash and KeyGroup
	Partitioner spec.Partitioner // for Chosen
	Sample      *Step            // for Range
}

// Chained reports whether the step runs in the task of its input.
func (s *Step) Chained() bool {
	return len(s.Inputs) == 1 && s.Inputs[0].Ship == spec.Forward && !s.Unchained
}

// IsBroadcast reports whether each subtask that has the step as a side sees all its rows.
func (s *Step) IsBroadcast() bool {
	store, _ := s.Op.(Store)
	build, builds := s.Op.(HashBuild)
	return store.Broadcast || builds && build.Algorithm == SharedTable
}

// Describe returns the step's title and particulars.
func (s *Step) Describe() (title, detail string) {
	return s.Op.Describe(mapSlice(s.Inputs, func(e Edge) vector.Schema { return e.From.Schema }))
}

// dependencies returns the steps that must be planned before s.
func (s *Step) dependencies() []*Step {
	steps := slices.Concat(s.Sides, mapSlice(s.Inputs, func(e Edge) *Step { return e.From }))
	if iterate, ok := s.Op.(Iterate); ok {
		steps = append(steps, iterate.Next...)
		if iterate.Upsert != nil {
			steps = append(steps, iterate.Upsert)
		}
	}
	return steps
}

// Convert turns Go values into columns, or back.
type Convert struct {
	Records   *plan.Records
	ToColumns bool
}

func (c Convert) Describe([]vector.Schema) (string, string) {
	if c.ToColumns {
		return "ToColumns", "from []" + c.Records.Type.String()
	}
	return "FromColumns", "to []" + c.Records.Type.String()
}

// Source is a logical source, and the bounds that the HashBuild steps among its sides give it.
type Source struct {
	plan.Source
	Bounds []Bound
}

// Bound ties a column of a source's schema to a key of a join.
type Bound struct {
	Build       *Step
	Key, Column int
}

func (s Source) Describe(inputs []vector.Schema) (string, string) {
	title, detail := s.Source.Describe(inputs)
	for _, bound := range s.Bounds {
		detail += ", skipping by a join on " + s.Schema[bound.Column].Name
	}
	return title, detail
}

// Sink is a logical sink. With Ordered, the rows of each subtask come before those of the next.
type Sink struct {
	plan.Sink
	Ordered bool
}

// Algorithm is the local strategy of a join.
type Algorithm uint8

// The algorithms, and what each has as its side.
const (
	SharedTable      Algorithm = iota // a HashBuild whose one table all subtasks probe
	PartitionedTable                  // a HashBuild with a table for each subtask
	Merge                             // a Store, sorted and partitioned like the input
	NestedLoops                       // a Store, read whole by each subtask
	SolutionLookup                    // none: it reads the loop's solution set
)

// Join streams its input, the left of the spec, against its side.
type Join struct {
	spec.Join
	Algorithm Algorithm

	matched float64 // the estimated share of left rows whose keys the right has
	covered bool    // statistics show that this is nearly all
}

func (j Join) Describe(inputs []vector.Schema) (string, string) {
	_, detail := plan.Join{Join: j.Join}.Describe(inputs)
	return [...]string{"HashJoin", "HashJoin", "MergeJoin", "NestedLoopJoin", "SolutionJoin"}[j.Algorithm], detail
}

// HashBuild fills the table of a Join.
type HashBuild struct {
	Join
	Reused bool // by each superstep of an iteration
}

func (b HashBuild) Describe([]vector.Schema) (string, string) {
	detail := "[" + plan.Names(b.Right, b.RightKeys) + "], " + [...]string{"one shared table", "a table per partition"}[b.Algorithm]
	if b.Reused {
		detail += ", cached"
	}
	return "HashBuild", detail
}

// RuntimeFilter drops rows whose keys its side, a HashBuild, cannot match.
type RuntimeFilter struct{ Keys []int }

func (f RuntimeFilter) Describe(inputs []vector.Schema) (string, string) {
	return "RuntimeFilter", plan.Names(inputs[0], f.Keys)
}

// Store keeps its input, spilling if need be, for the steps that have it as a side.
type Store struct {
	Broadcast bool // each reader reads all partitions, and not just its own
	Why       string
}

func (s Store) Describe([]vector.Schema) (string, string) { return "Materialize", s.Why }

// Replay emits the rows of its side, a Store.
type Replay struct{}

func (Replay) Describe([]vector.Schema) (string, string) { return "Replay", "" }

// Sample passes rows on, and picks the ranges of a Range edge from them.
type Sample struct {
	Keys       []spec.SortKey
	Partitions int
}

func (s Sample) Describe(inputs []vector.Schema) (string, string) {
	return "Sample", plan.OrderNames(inputs[0], s.Keys)
}

// Iterate runs the steps of its loop until it ends, and emits the result. Its
// sides are the Store of each initial slot, and then all that the loop caches.
type Iterate struct {
	plan.Iterate
	Next   []*Step // the Store that a superstep fills for each slot
	Upsert *Step   // of a delta iteration; it runs between supersteps
}

// Upsert applies a delta iteration's StateSlot, which its input reads, to the solution set.
type Upsert struct{}

func (Upsert) Describe([]vector.Schema) (string, string) { return "UpdateSolution", "" }

// Changes reads a delta iteration's StateSlot for an Upsert.
type Changes struct{}

func (Changes) Describe([]vector.Schema) (string, string) { return "Changes", "" }
