package binder

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// The kinds of time window.
const (
	tumble   = plan.Tumble
	hop      = plan.Hop
	cumulate = plan.Cumulate
	session  = plan.Session
)

// windowKinds are those that GROUP BY takes.
var windowKinds = []string{tumble, hop, session}

// windowLengths names the intervals that each kind needs.
var windowLengths = map[string][]string{tumble: {"SIZE"}, hop: {"SLIDE", "SIZE"}, cumulate: {"STEP", "SIZE"}, session: {"GAP"}}

// timeWindow says how rows get their windows.
type timeWindow struct {
	at        *syntax.Call
	time      functions.Value
	lengths   []functions.Value // as windowLengths names them
	offset    functions.Value
	partition []*scalar.Expr // of sessions
	grouped   bool           // it is in GROUP BY
}

// boundType is the type of a window's start and end.
var boundType = types.Timestamp.Of(3)

// windowTable binds TUMBLE, HOP, CUMULATE or SESSION in FROM.
func (b *Binder) windowTable(c *syntax.Call, outer *scope) table {
	if windowLengths[c.Name] == nil {
		_, names := b.catalog.Names()
		b.failf(c, "there is no table function %s%s", c.Name, suggest(c.Name, slices.Concat(names, windowKinds, []string{cumulate})))
	}
	args := b.windowArguments(c)
	var t table
	var partition []syntax.Expr
	switch data := args[0].(type) {
	case *syntax.Subquery:
		t = b.query(data.Query, outer)
	case *syntax.TableArg:
		if data.OrderBy != nil || data.PartitionBy != nil && c.Name != session {
			b.failf(data, "a window's table takes no ORDER BY, and PARTITION BY only in SESSION")
		}
		t, partition = b.from(data.Table, outer), data.PartitionBy
	default:
		b.failf(data, "the first argument of %s must be TABLE name, or a query", c.Name)
	}
	descriptor, ok := asCall(args[1], "DESCRIPTOR")
	if !ok || len(descriptor.Args) != 1 {
		b.failf(args[1], "the second argument of %s must be DESCRIPTOR(time column)", c.Name)
	}
	s := &scope{fields: t.fields, clause: c.Name}
	w := b.timeWindow(c, descriptor.Args[0], args[2:], s)
	w.partition = exprsOf(b.values(partition, s))

	bounds := b.windowColumns(w, t.rel)
	used := map[string]bool{}
	bounds.fields = table{fields: slices.Concat(t.fields, bounds.fields)}.as("").fields
	for i, f := range bounds.fields {
		bounds.fields[i].name = uniqueName(f.name, used)
	}
	return bounds
}

// windowColumns returns the table of window_start, window_end and window_time, whose relation also has the columns of rows.
func (b *Binder) windowColumns(w timeWindow, rows *rel) table {
	if b.ctx.Streaming {
		return b.streamWindows(w, rows)
	}
	return b.computedWindows(w, rows)
}

func (b *Binder) computedWindows(w timeWindow, rows *rel) table {
	rows, start, end := b.assignWindows(w, rows)
	return b.extend(rows, output{"window_start", start}, output{"window_end", end}, output{"window_time", b.windowTime(w, end)})
}

// windowArguments returns a window table function's arguments in order, whether or not they are named.
func (b *Binder) windowArguments(c *syntax.Call) []syntax.Expr {
	names := slices.Concat([]string{"DATA", "TIMECOL"}, windowLengths[c.Name])
	required := len(names)
	if c.Name != session {
		names = append(names, "OFFSET")
	}
	args := make([]syntax.Expr, len(names))
	for i, arg := range c.Args {
		if named, ok := arg.(*syntax.NamedArg); ok {
			i, arg = slices.Index(names, strings.ToUpper(named.Name.Name)), named.Value
		}
		if i < 0 || i >= len(args) || args[i] != nil {
			b.failf(arg, "%s takes the arguments %s, each once", c.Name, strings.Join(names, ", "))
		}
		args[i] = arg
	}
	if i := slices.Index(args, nil); i >= 0 && i < required {
		b.failf(c, "%s needs its argument %s", c.Name, names[i])
	}
	return slices.DeleteFunc(args, func(arg syntax.Expr) bool { return arg == nil })
}

// timeWindow binds a window's time, its lengths, and its offset if one follows them.
func (b *Binder) timeWindow(c *syntax.Call, time syntax.Expr, intervals []syntax.Expr, s *scope) timeWindow {
	w := timeWindow{at: c, time: b.value(time, s), offset: b.milliseconds(0)}
	if !w.time.Type.Kind.IsTimestamp() {
		b.failf(time, "the time of %s must be a TIMESTAMP or TIMESTAMP_LTZ, not %s", c.Name, w.time.Type.Name())
	}
	names := windowLengths[c.Name]
	var lengths []int64
	for i, e := range intervals {
		v := b.value(e, s)
		n, ok := v.Constant()
		if !ok || !n.Valid || v.Type.Kind != types.DayTime {
			b.failf(e, "%s takes constant intervals of days, hours, minutes or seconds", c.Name)
		}
		if i == len(names) {
			w.offset = v
			break
		}
		if lengths = append(lengths, int64(n.Int.Lo)); lengths[i] <= 0 {
			b.failf(e, "the %s of %s must be above zero", names[i], c.Name)
		}
		w.lengths = append(w.lengths, v)
	}
	if c.Name == cumulate && lengths[1]%lengths[0] != 0 {
		b.failf(c, "the SIZE of CUMULATE must be a multiple of its STEP")
	}
	return w
}

func (b *Binder) milliseconds(n int64) functions.Value {
	t := types.DayTime.Type()
	v := zero(t.Vector())
	v.Int = vector.Widen(n * v.Type.UnitsPerSecond() / 1000)
	return typedAs(scalar.LiteralOf(v), t)
}

// assignWindows returns each row that has a time once for each of its windows, and their bounds.
func (b *Binder) assignWindows(w timeWindow, rows *rel) (_ *rel, start, end functions.Value) {
	b.at(w.at)
	if w.time.Expr.Nullable {
		rows = b.filter(rows, not(isNull(w.time.Expr)))
	}
	time := b.cast(w.at, w.time, boundType, false)
	size := w.lengths[len(w.lengths)-1]
	explode := func(name string) functions.Value {
		list := b.apply(w.at, name, time, w.lengths[0], size, w.offset).Expr
		id := b.newColumn(&scalar.Expr{Name: "window", Type: list.Type.Fields[0].Type, Nullable: true})
		rows = b.explode(rows, list, id)
		return typedAs(b.ref(id), boundType)
	}
	switch w.at.Name {
	case session:
		rows, start, end = b.assignSessions(w, rows, time)
	case hop:
		start = explode("$HOP_STARTS")
		end = b.apply(w.at, "+", start, size)
	case cumulate:
		start, end = b.apply(w.at, "$TUMBLE_START", time, size, w.offset), explode("$CUMULATE_ENDS")
	default:
		t := b.extend(rows, output{"window", b.apply(w.at, "$TUMBLE_START", time, size, w.offset)})
		rows, start = t.rel, b.valueOf(t.fields[0])
		end = b.apply(w.at, "+", start, size)
	}
	return rows, b.cast(w.at, start, boundType, false), b.cast(w.at, end, boundType, false)
}

// assignSessions starts a session at each row that is more than the gap after the one before.
func (b *Binder) assignSessions(w timeWindow, rows *rel, time functions.Value) (_ *rel, start, end functions.Value) {
	rows, keys := b.compute(rows, append(slices.Clone(w.partition), time.Expr)...)
	partition, order := keys[:len(keys)-1], plan.Ascending(keys[len(keys)-1:])
	time = typedAs(b.ref(order[0].Column), time.Type)
	ordered := &functions.Window{Order: []types.Type{time.Type}}

	rows, previous := b.overOne(rows, partition, order, groupCall{at: w.at, name: "LAG", args: []functions.Value{time}, window: ordered})
	continues := b.apply(w.at, "<=", time, b.apply(w.at, "+", b.valueOf(previous), w.lengths[0]))
	opening := typedAs(choose(continues.Expr, null(time.Expr.Type), time.Expr), time.Type)
	rows, first := b.overOne(rows, partition, order, groupCall{at: w.at, name: "MAX", args: []functions.Value{opening}, window: ordered})
	rows, last := b.overOne(rows, slices.Concat(partition, []int{first.id}), nil, groupCall{at: w.at, name: "MAX", args: []functions.Value{time}, window: &functions.Window{}})
	return rows, b.valueOf(first), b.apply(w.at, "+", b.valueOf(last), w.lengths[0])
}

// windowTime returns the last instant of a window, as a time of the rows' kind.
func (b *Binder) windowTime(w timeWindow, end functions.Value) functions.Value {
	return b.cast(w.at, b.apply(w.at, "-", end, b.milliseconds(1)), w.time.Type.Kind.Of(boundType.Precision), false)
}

// groupWindow is a window in GROUP BY, whose bounds are keys.
type groupWindow struct {
	timeWindow
	start, end field
	last       field // window_time, which is a key only in streaming mode
}

// groupByWindow binds TUMBLE, HOP or SESSION in GROUP BY, after the other keys, and returns its own.
func (b *Binder) groupByWindow(c *syntax.Call, g *groups) []int {
	if g.window != nil {
		b.failf(c, "GROUP BY can have only one window")
	}
	if names := windowLengths[c.Name]; len(c.Args) != 1+len(names) {
		b.failf(c, "the form is %s(time, %s); for an offset, use the table function", c.Name, strings.ToLower(strings.Join(names, ", ")))
	}
	w := b.timeWindow(c, c.Args[0], c.Args[1:], g.rows)
	w.partition = mapSlice(g.keys, func(key groupKey) *scalar.Expr { return key.expr })
	w.grouped = true
	kinds := []types.Type{boundType, boundType}
	if b.ctx.Streaming {
		kinds = append(kinds, w.time.Type.Kind.Of(boundType.Precision))
	}
	bounds := mapSlice(kinds, func(t types.Type) int {
		return b.newColumn(&scalar.Expr{Name: "window", Type: t.Vector(), Nullable: true})
	})
	g.rows.steps.add(func(r *rel) *rel {
		t := b.windowColumns(w, r)
		return b.define(t.rel, bounds, b.refs(t.ids()[:len(bounds)]))
	})
	keys := make([]int, len(bounds))
	for i, id := range bounds {
		keys[i] = b.newKey(typedAs(b.ref(id), kinds[i]), "", g)
	}
	g.window = &groupWindow{w, g.keys[keys[0]].field, g.keys[keys[1]].field, g.keys[keys[len(keys)-1]].field}
	return keys
}

// groupWindowBound binds TUMBLE_START and its kin.
func (b *Binder) groupWindowBound(c *syntax.Call, s *scope) (functions.Value, bool) {
	kind, part, _ := strings.Cut(c.Name, "_")
	if !slices.Contains(windowKinds, kind) || !slices.Contains([]string{"START", "END", "ROWTIME", "PROCTIME"}, part) {
		return functions.Value{}, false
	}
	if part == "PROCTIME" {
		b.check(c, b.ctx.RequireStreaming(c.Name))
	}
	if s.group == nil || s.group.window == nil || s.group.window.at.Name != kind ||
		!slices.EqualFunc(b.values(c.Args, s.group.rows), append([]functions.Value{s.group.window.time}, s.group.window.lengths...),
			func(a, b functions.Value) bool { return a.Expr.Same(b.Expr) }) {
		b.failf(c, "%s needs a call of %s with the same arguments in GROUP BY", c.Name, kind)
	}
	w := s.group.window
	switch part {
	case "START":
		return b.valueOf(w.start), true
	case "END":
		return b.valueOf(w.end), true
	}
	if b.ctx.Streaming {
		return b.valueOf(w.last), true
	}
	return b.windowTime(w.timeWindow, b.valueOf(w.end)), true
}
