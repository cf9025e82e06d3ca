package streaming

import (
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/operators/changelog"
	"github.com/millrace/millrace/vector"
)

func source(n *plan.Node, op plan.Source) stream {
	s := inserts(onto(n))
	if ChangelogOf(op.Source) != connector.Append {
		s.updater = "the table " + n.Name
		s.keepOrder()
	}
	return s
}

// IsUnbounded reports a source that may never end.
func IsUnbounded(n *plan.Node) bool {
	op, _ := n.Op.(plan.Source)
	source, ok := op.Source.(connector.Unbounded)
	return ok && source.IsUnbounded()
}

// ChangelogOf returns the kinds of rows that a source emits, or that a sink accepts.
func ChangelogOf[T any](endpoint T) connector.Changelog {
	if updating, ok := any(endpoint).(connector.Updating); ok {
		return updating.Changelog()
	}
	return connector.Append
}

func watermarks(n *plan.Node, op plan.Watermarks, in stream) stream {
	in.node, in.roles = onto(n, in), slices.Clone(in.roles)
	if op.Time >= 0 {
		in.roles[op.Time] = role{kind: eventTime}
	}
	return in
}

// declared returns a table's changes as its source has them, which may be upserts.
func (l *lowering) declared(n *plan.Node, op plan.Table) stream {
	s := l.input(n)
	s.roles = slices.Clone(s.roles)
	for _, c := range op.Time {
		s.roles[c] = role{kind: eventTime}
	}
	if op.Changelog != connector.Append {
		s.updater, s.key, s.keyed = "the table "+op.Name, op.Key, len(op.Key) > 0
	}
	return s
}

// table returns a table's changes as a retract changelog.
func (l *lowering) table(n *plan.Node, op plan.Table) stream {
	in := l.declared(n, op)
	if !in.updates() || op.Changelog != connector.Upsert && !op.Repeats {
		return in
	}
	if !in.keyed {
		refuse(n, "the table %s has upserts or changes that may repeat, so it needs a PRIMARY KEY", op.Name)
	}
	s := changelog.Normalize{Input: in.schema(), Key: op.Key, TTL: l.TTL.Milliseconds()}
	out := operator{
		title: "Normalize", detail: by(s.Input, s.Key), keys: [][]int{s.Key}, schema: s.Input,
		make: func() flow.Operator { return changelog.NewNormalize(s) },
	}
	out.updates, out.key, out.keyed = true, s.Key, true
	normalized := out.apply(n, in)
	normalized.roles, normalized.updater = in.roles, in.updater
	return normalized
}

// project returns a stream with the schema of n.
func project(n *plan.Node, exprs []*scalar.Expr, in stream) stream {
	in, exprs = withWatermark(n, in, exprs)
	out := in
	out.node = onto(n, in)
	out.node.Op = plan.Project{Exprs: exprs}
	out.roles = mapSlice(exprs, func(e *scalar.Expr) role { return roleOf(e, in) })
	moved := func(c int) int {
		return slices.IndexFunc(exprs, func(e *scalar.Expr) bool { return c >= 0 && keptColumn(e) == c })
	}
	out.key, out.dealtBy = mapSlice(in.key, moved), mapSlice(in.dealtBy, moved)
	if slices.Contains(out.key, -1) {
		out.key, out.keyed = nil, false
	}
	return out
}

// compute is project for columns that no logical node has.
func compute(at *plan.Node, exprs []*scalar.Expr, in stream) stream {
	n := plan.NewProject(in.node, exprs, nil)
	n.Site = at.Site
	return project(n, exprs, in)
}

// pick returns some columns of a stream.
func pick(at *plan.Node, columns []int, in stream) stream {
	if exprs := plan.ColumnsOf(in.schema(), columns); !plan.IsIdentity(exprs, in.schema()) {
		return compute(at, exprs, in)
	}
	return in
}

// finish computes the columns of a logical node from what its operator emits.
func finish(n *plan.Node, exprs []*scalar.Expr, in stream) stream {
	return project(&plan.Node{Schema: n.Schema, Site: n.Site}, exprs, in)
}

func roleOf(e *scalar.Expr, in stream) role {
	if functions.IsProcessingTime(e) {
		return role{kind: processingTime}
	}
	if c, shift, ok := functions.ShiftedColumn(e); ok && shift == 0 {
		return in.roles[c]
	}
	return role{}
}

// keptColumn returns the column whose different values e keeps different, or -1.
func keptColumn(e *scalar.Expr) int {
	switch {
	case e.Op == scalar.Column:
		return e.Index
	case e.Op == scalar.User && e.Name == functions.NotNullName,
		e.Op == scalar.Cast && e.Type.Kind.IsSigned() && e.Args[0].Type.Kind.IsSigned() && e.Type.Kind >= e.Args[0].Type.Kind:
		return keptColumn(e.Args[0])
	}
	return -1
}

func filter(at *plan.Node, conditions []*scalar.Expr, in stream) stream {
	if len(conditions) == 0 {
		return in
	}
	width := len(in.roles)
	out, conditions := withWatermark(at, in, conditions)
	out.node = plan.NewFilter(out.node, conditions...)
	out.node.Site = at.Site
	if !subset(scalar.Columns(conditions...), in.key) || scalar.Conjoin(conditions).Has(scalar.User) {
		out.key, out.keyed = nil, false // only its UpdateBefore tells that a row has left
	}
	return pick(at, plan.Span(0, width), out)
}

func explode(n *plan.Node, op plan.Explode, in stream) stream {
	out := inserts(onto(n, in))
	for i, c := range op.Keep {
		out.roles[i] = in.roles[c]
	}
	out.updater = in.updater
	return out
}

func expand(n *plan.Node, op plan.Expand, in stream) stream {
	node := stateless(n, "Expand", "", n.Schema, in, func() flow.Operator { return aggregate.NewExpand(op.Copies) })
	return merged(node, mapSlice(op.Copies, func(exprs []*scalar.Expr) stream { return compute(n, exprs, in) }))
}

func union(n *plan.Node, inputs []stream) stream { return merged(onto(n, inputs...), inputs) }

// merged returns the stream of a node that has the rows of several. A column keeps the role that it has in all.
func merged(n *plan.Node, parts []stream) stream {
	out := stream{node: n, roles: slices.Clone(parts[0].roles)}
	for _, part := range parts {
		if part.updates() {
			out.updater = part.updater
		}
		for c, r := range part.roles {
			switch have := &out.roles[c]; {
			case *have == r:
			case have.kind == r.kind && r.isTime():
				*have = role{kind: r.kind}
			default:
				*have = role{}
			}
		}
	}
	return out
}

// closure runs a function of single rows, from a data set that is read as a table.
func closure(n *plan.Node, op plan.Closure, in stream) stream {
	if len(n.Inputs) > 1 || len(op.Groups) > 0 {
		refuse(n, "%s needs all of its input, so it is not supported in streaming mode", op.Title)
	}
	in.requireInserts(n, op.Title)
	node := onto(n, in)
	node.Op = plan.Stream{Title: op.Title, In: op.In, Out: op.Out, New: func() flow.Operator { return op.New(nil) }}
	return inserts(node)
}

func inTimeOrder(n *plan.Node, op plan.InTimeOrder, in stream) stream {
	in.requireInserts(n, op.Clause)
	built, err := op.Build(in.requireTime(n, op.Clause, op.Time))
	check(n, err)
	in.keepOrder()
	out := inserts(onto(n, in))
	out.node.Op = built
	for _, c := range op.Times {
		out.roles[c] = role{kind: in.roles[op.Time].kind}
	}
	return out
}

// withWatermark adds a column for the calls of CURRENT_WATERMARK, if there are any, and returns expressions that read it.
func withWatermark(at *plan.Node, in stream, exprs []*scalar.Expr) (stream, []*scalar.Expr) {
	if !slices.ContainsFunc(exprs, func(e *scalar.Expr) bool { return e.Any(functions.IsWatermark) }) {
		return in, exprs
	}
	schema := append(slices.Clone(in.schema()), vector.Field{Name: "watermark", Type: watermarkType, Nullable: true})
	out := in
	out.node = stateless(at, "CurrentWatermark", "", schema, in, func() flow.Operator { return &currentWatermark{} })
	out.roles = append(slices.Clone(in.roles), role{})
	return out, mapSlice(exprs, func(e *scalar.Expr) *scalar.Expr {
		return e.Rewrite(func(call *scalar.Expr) *scalar.Expr {
			if !functions.IsWatermark(call) {
				return nil
			}
			if roleOf(call.Args[0], in).kind != eventTime {
				refuse(at, "CURRENT_WATERMARK takes an event-time attribute, and %s is not one; declare a WATERMARK FOR it", call.Args[0])
			}
			return reinterpret(scalar.ColumnOf(schema, len(in.roles)), call.Type)
		})
	})
}
