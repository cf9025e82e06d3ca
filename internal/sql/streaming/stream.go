package streaming

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// stream is a lowered node, and what is known of its rows.
type stream struct {
	node  *plan.Node
	roles []role // of each column
	// updater names an operator that makes rows other than inserts, which are then a retract changelog. It is empty if none does.
	updater string
	// key, if keyed, is an upsert key: its changes come in order, and say the same without their UpdateBefore rows.
	key   []int
	keyed bool
	// dealtBy is the key of an operator that keeps the order of rows only within each. A column that is gone is -1.
	dealtBy []int
	// lastUpdater is the latest operator, if it can do without UpdateBefore rows.
	lastUpdater *upserter
	// unsorted is a sort that a stream cannot have. It is an error only if a sink would see the order.
	unsorted *plan.Node
}

// role is what a column means to the operators that depend on time.
type role struct {
	kind roleKind
	// The bounds of a window in event time also say which windows they are.
	windows plan.Windowing
	zone    *time.Location
}

type roleKind uint8

const (
	plain roleKind = iota
	eventTime
	processingTime
	windowStart
	windowEnd
)

func (r role) isTime() bool { return r.kind == eventTime || r.kind == processingTime }

// inserts returns the stream of a node that has only inserts, and no column with a role.
func inserts(n *plan.Node) stream { return stream{node: n, roles: make([]role, len(n.Schema))} }

func (s stream) updates() bool { return s.updater != "" }

func (s stream) schema() vector.Schema { return s.node.Schema }

func (s stream) columns() []*scalar.Expr {
	return plan.ColumnsOf(s.schema(), plan.Span(0, len(s.roles)))
}

// find returns the first of the columns that has a kind of role, or -1.
func (s stream) find(columns []int, kind roleKind) int {
	for _, c := range columns {
		if s.roles[c].kind == kind {
			return c
		}
	}
	return -1
}

// windowIn returns a start and an end of the same windows among the columns.
func (s stream) windowIn(columns []int) (start, end int, ok bool) {
	start, end = s.find(columns, windowStart), s.find(columns, windowEnd)
	return start, end, start >= 0 && end >= 0 && s.roles[start].windows == s.roles[end].windows
}

// lastInstantOnly keeps the roles that outlast an operator which holds rows until their window ends.
func lastInstantOnly(roles []role) []role {
	return mapSlice(roles, func(r role) role {
		if r.windows.Kind == "" {
			return role{}
		}
		return r
	})
}

// requireInserts refuses a stream that updates.
func (s stream) requireInserts(at *plan.Node, what string) {
	if s.updates() {
		refuse(at, "%s takes only inserts, and its input is updated by %s", what, s.updater)
	}
}

// requireTime refuses a column that is no time attribute, and reports whether it is processing time.
func (s stream) requireTime(at *plan.Node, what string, column int) (processing bool) {
	if !s.roles[column].isTime() {
		refuse(at, "%s needs a time attribute, and %s is not one. Declare a WATERMARK FOR the column, or use PROCTIME() or window_time; "+
			"an expression, a GROUP BY or a regular join makes a plain timestamp of one", what, plan.Names(s.schema(), []int{column}))
	}
	return s.roles[column].kind == processingTime
}

// upTo returns the nodes that a stream depends on, but for those before operators with a title.
func (s stream) upTo(title string) []*plan.Node {
	return plan.PostOrder([]*plan.Node{s.node}, func(n *plan.Node) []*plan.Node {
		if op, ok := n.Op.(plan.Stream); ok && op.Title == title {
			return nil
		}
		return n.Inputs
	})
}

// keepOrder has the sources of a stream read in order.
func (s stream) keepOrder() {
	for _, n := range s.upTo(importTitle) {
		if op, ok := n.Op.(plan.Source); ok {
			op.Ordered = true
			n.Op = op
		}
	}
}

// keepOrderOf is keepOrder for an operator that sees in what order the rows of a key come. Bounded input
// then gives the same result at any parallelism: operators that would part such rows get one subtask.
func (s stream) keepOrderOf(key []int) {
	s.keepOrder()
	nodes := s.upTo(importTitle)
	if subset(s.dealtBy, key) || slices.ContainsFunc(nodes, IsUnbounded) {
		return
	}
	for _, n := range nodes {
		if op, ok := n.Op.(plan.Stream); ok && op.Input(0).Keyed {
			n.Parallelism = 1
		}
	}
}

// operator describes a keyed operator.
type operator struct {
	// title and signature name its state in checkpoints. So the signature has only what decides the state's
	// meaning, beyond the types of its input, and neither may change between releases.
	title, signature string
	detail           string
	keys             [][]int // of each input
	keepsKey         bool
	schema           vector.Schema
	make             func() flow.Operator
	// makeUpserting, if set, is make for consumers that ignore UpdateBefore rows.
	makeUpserting func() flow.Operator

	updates bool
	// key, if keyed, is the output's upsert key.
	key   []int
	keyed bool
}

// apply returns the operator's output, in which no column has a role.
func (o operator) apply(at *plan.Node, inputs ...stream) stream {
	op := plan.Stream{Title: o.title, Stateful: true, Signature: o.signature, KeepsKey: o.keepsKey, New: o.make}
	n := &plan.Node{Schema: o.schema, Site: at.Site}
	for i, in := range inputs {
		n.Inputs, op.Inputs = append(n.Inputs, in.node), append(op.Inputs, plan.StreamInput{Keyed: true, Keys: o.keys[i]})
		op.Signature += fmt.Sprint("|", o.keys[i], mapSlice(in.schema(), func(f vector.Field) string { return f.Type.String() }))
	}
	s, mode := inserts(n), "append"
	if o.updates {
		s.key, s.keyed, mode = o.key, o.keyed, "retract"
		if s.updater = o.title; at.Site != "" {
			s.updater += " (" + at.Site + ")"
		}
		if s.keyed {
			mode += " or upsert by [" + plan.Names(o.schema, o.key) + "]"
		}
	}
	op.Detail = strings.TrimPrefix(o.detail+"; changelog: "+mode, "; ")
	if n.Op = op; o.makeUpserting != nil {
		s.lastUpdater = &upserter{n, o.makeUpserting}
	}
	return s
}

// stateless returns the node of an operator that stays in the task of its input.
func stateless(at *plan.Node, title, detail string, schema vector.Schema, in stream, build func() flow.Operator) *plan.Node {
	return &plan.Node{Op: plan.Stream{Title: title, Detail: detail, New: build}, Inputs: []*plan.Node{in.node}, Schema: schema, Site: at.Site}
}

// onto returns a copy of a logical node that reads lowered ones.
func onto(n *plan.Node, inputs ...stream) *plan.Node {
	copied := *n
	copied.Inputs = mapSlice(inputs, func(s stream) *plan.Node { return s.node })
	return &copied
}

func by(schema vector.Schema, columns []int) string {
	return "by [" + plan.Names(schema, columns) + "]"
}

func sameSet(a, b []int) bool { return subset(a, b) && subset(b, a) }

func subset(part, whole []int) bool {
	return !slices.ContainsFunc(part, func(c int) bool { return !slices.Contains(whole, c) })
}

func without(columns []int, drop func(int) bool) []int {
	return slices.DeleteFunc(slices.Clone(columns), drop)
}

func describeTTL(side string, ttl int64) string {
	if ttl == 0 {
		return ""
	}
	return ", " + side + "TTL " + millis(ttl)
}

func millis(n int64) string { return (time.Duration(n) * time.Millisecond).String() }
