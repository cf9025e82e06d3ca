package streaming

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/operators/streamagg"
	"github.com/millrace/millrace/vector"
)

// The columns that plan.Windows adds.
const (
	startColumn = iota
	endColumn
	lastColumn
)

var boundType = vector.Type{Kind: vector.Timestamp, Precision: 3}

// reinterpret returns a timestamp or an instant as another that counts the same time since 1970.
func reinterpret(e *scalar.Expr, to vector.Type) *scalar.Expr { return eval.Convert(e, to, false) }

// windowRoles returns the roles of the columns that op adds. No operator waits for a window that is in processing time.
func windowRoles(op plan.Windows, processing bool) []role {
	if processing {
		return []role{{}, {}, {kind: processingTime}}
	}
	return mapSlice([]roleKind{windowStart, windowEnd, eventTime}, func(kind roleKind) role { return role{kind, op.Windowing, op.Zone} })
}

func describeWindows(w plan.Windowing, processing bool) string {
	text := w.Kind + " " + millis(w.Size)
	if w.Step != w.Size {
		text += " every " + millis(w.Step)
	}
	if w.Offset != 0 {
		text += " offset " + millis(w.Offset)
	}
	if processing {
		text += " in processing time"
	}
	return text
}

// ClockPrefix starts the title of an operator whose windows are in processing time.
const ClockPrefix = "Clock"

func windowTitle(title string, processing bool) string {
	if processing {
		return ClockPrefix + title
	}
	return title
}

func windowSignature(w plan.Windowing, processing bool) string {
	return fmt.Sprint(" ", w.Kind, w.Step, w.Size, w.Offset, processing)
}

func timing(column int, processing bool) streamagg.Timing {
	if processing {
		column = streamagg.ProcessingTime
	}
	return streamagg.Timing{Time: column, Bounds: boundType}
}

// boundsOf returns the columns that op adds, from an operator's output that ends with a start and an end.
func boundsOf(op plan.Windows, out stream) []*scalar.Expr {
	columns := out.columns()
	bounds := columns[len(columns)-2:]
	return append(bounds, op.LastInstant.Substitute(bounds[endColumn:]))
}

// windows copies each row into its windows.
func (l *lowering) windows(n *plan.Node, op plan.Windows) stream {
	in := l.input(n)
	processing, width := in.requireTime(n, op.Kind, op.Time), len(in.roles)
	var out stream
	if op.Kind == plan.Session {
		in.requireInserts(n, "SESSION with no aggregation by its keys and bounds")
		s := streamagg.Session{Timing: timing(op.Time, processing), Gap: op.Size, Zone: op.Zone, Rows: true}
		s.Input, s.Keys = in.schema(), op.Partition
		schema, err := s.Schema()
		check(n, err)
		out = operator{
			title: windowTitle("Sessions", processing), detail: by(s.Input, s.Keys) + ", " + describeWindows(op.Windowing, processing),
			signature: windowSignature(op.Windowing, processing), keys: [][]int{s.Keys}, schema: schema, make: s.New,
		}.apply(n, in)
		out = finish(n, append(out.columns()[:width], boundsOf(op, out)...), out)
	} else {
		assigned, err := op.Assign(n.Inputs[0], op.Time)
		check(n, err)
		out = l.lower(assigned)
		out = finish(n, out.columns(), out)
	}
	out.roles = append(make([]role, width), windowRoles(op, processing)...)
	return out
}

// carried says, for each column of a node above plan.Windows, which of the added columns it is, or -1.
type carried []int

func (c carried) readBy(exprs ...*scalar.Expr) bool {
	return slices.ContainsFunc(scalar.Columns(exprs...), func(column int) bool { return c[column] >= 0 })
}

// through returns what a projection carries, unless it computes something from a window's columns.
func (c carried) through(exprs []*scalar.Expr) (carried, bool) {
	out := slices.Repeat(carried{-1}, len(exprs))
	for i, e := range exprs {
		if e.Op == scalar.Column {
			out[i] = c[e.Index]
		} else if c.readBy(e) {
			return nil, false
		}
	}
	return out, true
}

// unwindowed is a node that only carries the columns of windows, rebuilt so that each row comes once, with its time in them.
type unwindowed struct {
	node    *plan.Node
	windows *plan.Node
	carried carried
	// sources has, for each column, the one that it is of the windows' input, or -1.
	sources []int
}

func bypassWindows(n *plan.Node) (u unwindowed, ok bool) {
	if op, ok := n.Op.(plan.Windows); ok {
		in := n.Inputs[0]
		width := len(in.Schema)
		exprs := plan.ColumnsOf(in.Schema, plan.Span(0, width))
		for _, f := range n.Schema[width:] {
			exprs = append(exprs, reinterpret(exprs[op.Time], f.Type))
		}
		return unwindowed{
			plan.NewProject(in, exprs, n.Schema.Names()), n,
			append(slices.Repeat(carried{-1}, width), startColumn, endColumn, lastColumn), append(plan.Span(0, width), -1, -1, -1),
		}, true
	}
	var projections [][]*scalar.Expr
	switch op := n.Op.(type) {
	case plan.Project:
		projections = append(projections, op.Exprs)
	case plan.Expand:
		projections = op.Copies
	case plan.Filter:
	default:
		return u, false
	}
	if u, ok = bypassWindows(n.Inputs[0]); !ok {
		return u, false
	}
	if op, filters := n.Op.(plan.Filter); filters && u.carried.readBy(op.Condition) {
		return u, false
	}
	below := u
	for i, exprs := range projections {
		out, ok := below.carried.through(exprs)
		if !ok || i > 0 && !slices.Equal(out, u.carried) {
			return u, false
		}
		u.carried, u.sources = out, mapSlice(exprs, func(e *scalar.Expr) int {
			if e.Op != scalar.Column || i > 0 {
				return -1
			}
			return below.sources[e.Index]
		})
	}
	copied := *n
	copied.Inputs, u.node = []*plan.Node{u.node}, &copied
	return u, true
}

// groupInWindows aggregates rows that were given their windows just for that, without copying them into each.
func (l *lowering) groupInWindows(n *plan.Node, op plan.Group) (out stream, ok bool) {
	u, ok := bypassWindows(n.Inputs[0])
	isBound := func(c int) bool { return u.carried[c] >= 0 }
	if !ok || slices.ContainsFunc(callColumns(op.Calls), isBound) {
		return out, false
	}
	w := u.windows.Op.(plan.Windows)
	bounds, keys := mapSlice(op.Keys, func(c int) int { return u.carried[c] }), without(op.Keys, isBound)
	if !subset([]int{startColumn, endColumn}, bounds) ||
		w.Kind == plan.Session && !w.Grouped && !sameSet(w.Partition, mapSlice(keys, func(c int) int { return u.sources[c] })) {
		return out, false
	}
	processing := l.input(u.windows).requireTime(u.windows, w.Kind, w.Time)
	in := l.lower(u.node)
	a := aggregationOf(op, in)
	a.Keys = keys
	var time []int
	if !processing {
		time = append(time, op.Keys[slices.Index(bounds, endColumn)])
	}
	a, in = narrowed(n, a, in, time...)
	out = windowAggregator(n, a, w, processing).apply(n, in)

	columns, added, roles := out.columns(), boundsOf(w, out), windowRoles(w, processing)
	var exprs []*scalar.Expr
	for _, bound := range bounds {
		if bound >= 0 {
			exprs = append(exprs, added[bound])
		} else {
			exprs, columns = append(exprs, columns[0]), columns[1:]
		}
	}
	out = finish(n, append(exprs, columns[:len(columns)-2]...), out)
	for i, bound := range bounds {
		if bound >= 0 {
			out.roles[i] = roles[bound]
		}
	}
	return out, true
}

// windowAggregator takes an aggregation whose input starts with its event time, if it has one.
func windowAggregator(at *plan.Node, a streamagg.Aggregation, w plan.Windows, processing bool) operator {
	o := aggregator(windowTitle("WindowAggregate", processing), a)
	o.detail, o.signature = describeWindows(w.Windowing, processing)+", "+o.detail, o.signature+windowSignature(w.Windowing, processing)
	var err error
	if w.Kind == plan.Session {
		s := streamagg.Session{Aggregation: a, Timing: timing(0, processing), Gap: w.Size, Zone: w.Zone}
		o.make = s.New
		o.schema, err = s.Schema()
	} else {
		s := streamagg.Window{Aggregation: a, Timing: timing(0, processing)}
		s.Windows = window.Spec{Size: w.Size, Slide: w.Step, Offset: w.Offset, Cumulates: w.Kind == plan.Cumulate, Zone: w.Zone}
		o.make = s.New
		o.schema, err = s.Schema()
	}
	check(at, err)
	return o
}

// groupAttached aggregates rows that name their windows.
func groupAttached(n *plan.Node, op plan.Group, in stream, start, end int) stream {
	s := streamagg.Window{Aggregation: aggregationOf(op, in), Timing: timing(end, false), Attached: true, Start: start, End: end}
	s.Keys, s.Windows.Zone = without(s.Keys, func(c int) bool { return c == start || c == end }), in.roles[end].zone
	o := aggregator("WindowAggregate", s.Aggregation)
	o.detail, o.signature, o.make = "in the rows' windows, "+o.detail, o.signature+fmt.Sprint(" attached", start, end), s.New
	var err error
	o.schema, err = s.Schema()
	check(n, err)
	out := o.apply(n, in)

	width := len(o.schema)
	columns := mapSlice(op.Keys, func(c int) int {
		if bound := slices.Index([]int{start, end}, c); bound >= 0 {
			return width - 2 + bound
		}
		return slices.Index(s.Keys, c)
	})
	out = finish(n, plan.ColumnsOf(o.schema, append(columns, plan.Span(len(s.Keys), width-2-len(s.Keys))...)), out)
	copy(out.roles, lastInstantOnly(mapSlice(op.Keys, func(c int) role { return in.roles[c] })))
	return out
}

// firingTime returns one subtask's function from the end of a window to the watermark after the one that fires it.
func (r role) firingTime() func(end int64) int64 {
	if r.zone == nil {
		return nil
	}
	clock := window.Clock{Zone: r.zone}
	return func(end int64) int64 { return clock.Last(end) + 1 }
}
