package plan

import (
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/join/streamjoin"
	"github.com/millrace/millrace/operators/streamagg"
	"github.com/millrace/millrace/vector"
)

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

// Table is a logical op of streaming SQL, which passes on the rows of a source and says what its table declares.
type Table struct {
	Name      string
	Changelog connector.Changelog
	Key       []int // the primary key
	Time      []int // the event-time column, if there is one
	// Repeats says that a change may come twice.
	Repeats bool
	Cache   streamjoin.Cache
}

func (t Table) Describe([]vector.Schema) (string, string) { return "Table", t.Name }

// The kinds of [Windows].
const (
	Tumble   = "TUMBLE"
	Hop      = "HOP"
	Cumulate = "CUMULATE"
	Session  = "SESSION"
)

// Windowing is how time is cut into windows. Lengths are milliseconds, and a session's Size is its gap.
type Windowing struct {
	Kind               string
	Step, Size, Offset int64
}

// Windows is a logical op of streaming SQL. It emits each row once for each of
// its windows, followed by window_start, window_end and window_time.
type Windows struct {
	Windowing
	Time int
	Zone *time.Location // whose wall clock the bounds read, or nil
	// Partition has the keys of sessions. With Grouped, those of the aggregation that follows take its place.
	Partition []int
	Grouped   bool
	// LastInstant computes window_time from column 0, which is window_end.
	LastInstant *scalar.Expr
	// Assign returns stateless nodes that do the op's work on an input. Sessions have none.
	Assign func(input *Node, time int) (*Node, error)
}

func (w Windows) Describe([]vector.Schema) (string, string) { return "Windows", w.Kind }

// Group is streaming SQL's logical aggregation, in which calls may be distinct or filtered.
type Group struct {
	streamagg.Aggregation
	// TTL, unless nil, replaces the session's.
	TTL *time.Duration
}

func (g Group) Describe([]vector.Schema) (string, string) {
	detail := "by [" + Names(g.Input, g.Keys) + "]"
	for _, call := range g.Calls {
		if detail += ", " + call.Name + "("; len(call.Distinct) > 0 {
			detail += "distinct "
		}
		if detail += Names(g.Input, call.Args) + ")"; call.Filtered {
			detail += " where " + g.Input[call.Filter].Name
		}
	}
	return "GroupAggregate", detail
}

// Expand is a logical op of streaming SQL, which emits each row through each of several projections.
type Expand struct{ Copies [][]*scalar.Expr }

func (Expand) Describe([]vector.Schema) (string, string) { return "Expand", "" }

// TemporalJoin is the logical op of FOR SYSTEM_TIME AS OF, whose time is a column of the left input.
type TemporalJoin struct {
	Join
	Time int
}

// SinkKey is a logical op of streaming SQL, just before a sink that has a primary key.
type SinkKey struct{ Key []int }

func (SinkKey) Describe([]vector.Schema) (string, string) { return "SinkKey", "" }

// Final is a logical op of streaming SQL, which emits the rows that its input's changes leave in the end.
type Final struct{}

func (Final) Describe([]vector.Schema) (string, string) { return "Final", "" }
