package streaming

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/join/streamjoin"
	"github.com/millrace/millrace/vector"
)

// derivation says how the right side of a temporal join comes from a base, row by row. The join reads
// that base: a filter must hide a version, and not bring back the one before.
type derivation struct {
	base              *plan.Node
	exprs, conditions []*scalar.Expr // over its columns
}

func derive(n *plan.Node) derivation {
	return derivation{base: n, exprs: plan.ColumnsOf(n.Schema, plan.Span(0, len(n.Schema)))}
}

// below moves to a base from which exprs compute the present one, where the conditions hold.
func (d derivation) below(base *plan.Node, exprs, conditions []*scalar.Expr) derivation {
	return derivation{base, substitute(d.exprs, exprs), slices.Concat(conditions, substitute(d.conditions, exprs))}
}

// peeled moves below projections and filters, but for one that picks ranks.
func (d derivation) peeled() derivation {
	switch op := d.base.Op.(type) {
	case plan.Project:
		return d.below(d.base.Inputs[0], op.Exprs, nil).peeled()
	case plan.Filter:
		if _, ranks := matchRank(d.base); !ranks {
			return d.below(d.base.Inputs[0], derive(d.base).exprs, op.Condition.Conjuncts()).peeled()
		}
	}
	return d
}

// over returns a join with the base as its right side, whose keys are the pairs that have a column for
// which usable holds. It has no output yet.
func (d derivation) over(at *plan.Node, j spec.Join, usable func(column int) bool) spec.Join {
	out := spec.Join{Kind: j.Kind, Left: j.Left, Right: d.base.Schema}
	both := d.columns(j)
	conditions := mapSlice(d.conditions, func(e *scalar.Expr) *scalar.Expr { return shifted(e, len(j.Left)) })
	for i, key := range j.RightKeys {
		if e := d.exprs[key]; e.Op == scalar.Column && usable(e.Index) && !slices.Contains(out.RightKeys, e.Index) {
			out.LeftKeys, out.RightKeys = append(out.LeftKeys, j.LeftKeys[i]), append(out.RightKeys, e.Index)
			continue
		}
		equal, err := eval.Apply(scalar.Equal, both[j.LeftKeys[i]], both[len(j.Left)+key])
		check(at, err)
		conditions = append(conditions, equal)
	}
	if j.Condition != nil {
		conditions = append(conditions, j.Condition.Substitute(both))
	}
	out.Condition = scalar.Conjoin(conditions)
	return out
}

func shifted(e *scalar.Expr, by int) *scalar.Expr { return e.Remap(func(c int) int { return c + by }) }

// columns returns those of both sides of j, over the left's and the base's.
func (d derivation) columns(j spec.Join) []*scalar.Expr {
	width := len(j.Left)
	return append(plan.ColumnsOf(j.Left, plan.Span(0, width)), mapSlice(d.exprs, func(e *scalar.Expr) *scalar.Expr { return shifted(e, width) })...)
}

// results sets the output of a join with the base, and returns the expressions for that of j over it.
func (d derivation) results(at *plan.Node, j spec.Join, based *spec.Join) []*scalar.Expr {
	both, width := d.columns(j), len(j.Left)
	exprs := mapSlice(j.Output, func(c int) *scalar.Expr { return both[c] })
	matched := width + based.RightKeys[0] // a key is NULL only in a padded row
	based.Output = scalar.Columns(exprs...)
	computed := func(e *scalar.Expr) bool { return e.Op != scalar.Column && j.Kind == spec.LeftOuter }
	if slices.ContainsFunc(exprs, computed) && !slices.Contains(based.Output, matched) {
		based.Output = append(based.Output, matched)
	}
	schema := streamjoin.Schema(*based)
	column := func(c int) *scalar.Expr { return scalar.ColumnOf(schema, slices.Index(based.Output, c)) }
	return mapSlice(exprs, func(e *scalar.Expr) *scalar.Expr {
		value := e.Rewrite(func(part *scalar.Expr) *scalar.Expr {
			if part.Op == scalar.Column {
				return column(part.Index)
			}
			return nil
		})
		if !computed(e) {
			return value
		}
		padded, err := eval.Apply("is_null", column(matched))
		check(at, err)
		value, err = eval.Apply("case", padded, scalar.LiteralOf(vector.Value{Type: e.Type}), value)
		check(at, err)
		return value
	})
}

func (l *lowering) temporalJoin(n *plan.Node, op plan.TemporalJoin) stream {
	left, j := l.input(n), op.Join.Join
	j.Left = left.schema()
	d := derive(n.Inputs[1]).peeled()
	if left.requireTime(n, "FOR SYSTEM_TIME AS OF", op.Time) {
		return lookupJoin(n, j, left, d)
	}
	d, right, time := l.versions(n, d)
	j, left = withKeyTypes(n, j, left, &d)
	s := streamjoin.Temporal{LeftTime: op.Time, RightTime: time}
	s.Join = d.over(n, j, func(c int) bool { return slices.Contains(right.key, c) })
	if s.Right = right.schema(); !sameSet(s.RightKeys, right.key) {
		refuse(n, "the condition of a temporal join must equate each column of the table's primary key [%s] with a value of the left side", plan.Names(s.Right, right.key))
	}
	exprs := d.results(n, j, &s.Join)
	o := joiner("TemporalJoin", n, s.Join)
	o.schema, o.signature, o.updates = streamjoin.Schema(s.Join), o.signature+fmt.Sprint(op.Time, time), left.updates()
	o.make = func() flow.Operator { return streamjoin.NewTemporal(s) }
	return joinedWithTable(n, exprs, s.Join, left, o.apply(n, left, right))
}

// withKeyTypes converts a left key to the type of a right column that was widened to meet it. A value that does not fit becomes NULL.
func withKeyTypes(at *plan.Node, j spec.Join, left stream, d *derivation) (spec.Join, stream) {
	exprs, width := left.columns(), len(j.Left)
	for i, key := range j.RightKeys {
		if e := d.exprs[key]; e.Op == scalar.Cast && e.Args[0].Op == scalar.Column && keptColumn(e) >= 0 {
			j.LeftKeys, j.RightKeys = append(slices.Clip(j.LeftKeys), len(exprs)), append(slices.Clip(j.RightKeys), len(d.exprs))
			exprs, d.exprs = append(exprs, eval.Convert(exprs[j.LeftKeys[i]], e.Args[0].Type, true)), append(d.exprs, e.Args[0])
		}
	}
	if len(exprs) == width {
		return j, left
	}
	left = compute(at, exprs, left)
	moved := func(c int) int {
		if c < width {
			return c
		}
		return c + len(exprs) - width
	}
	if j.Left, j.Output = left.schema(), mapSlice(j.Output, moved); j.Condition != nil {
		j.Condition = j.Condition.Remap(moved)
	}
	return j, left
}

// joinedWithTable finishes a join whose rows keep the kinds and time attributes of the left.
func joinedWithTable(n *plan.Node, exprs []*scalar.Expr, j spec.Join, left, out stream) stream {
	out.roles, out.updater = joinedRoles(j, left.roles, make([]role, len(j.Right))), left.updater
	return finish(n, exprs, out)
}

// versions returns the stream in which each row is a version of its key, and the column of its time.
func (l *lowering) versions(at *plan.Node, d derivation) (_ derivation, s stream, time int) {
	table, isTable := d.base.Op.(plan.Table)
	p, ranks := matchRank(d.base)
	if isTable {
		s = l.declared(d.base, table)
		s.key = table.Key
	} else if ranks {
		// Deduplication would skip the versions that one batch replaces.
		if key, ok := timeOrder(p.Ranking, l.input(p.over)); ok && key.Descending && l.input(p.over).roles[key.Column].kind == eventTime {
			s = l.input(p.over)
			s.key = p.Partition
			first := scalar.LiteralOf(vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(1)})
			exprs := substitute(p.exprs, append(s.columns(), first))
			return d.below(p.over.Inputs[0], exprs, substitute(p.rest, exprs)), s, key.Column
		}
	}
	if s.node == nil {
		s = l.lower(d.base)
	}
	if time = s.find(plan.Span(0, len(s.roles)), eventTime); time < 0 || len(s.key) == 0 {
		refuse(at, "FOR SYSTEM_TIME AS OF an event time needs a versioned table: one with a PRIMARY KEY and a WATERMARK, or a view that keeps the latest row of each key")
	}
	return d, s, time
}

func lookupJoin(n *plan.Node, j spec.Join, left stream, d derivation) stream {
	var s streamjoin.Lookup
	for len(d.base.Inputs) == 1 {
		table, isTable := d.base.Op.(plan.Table)
		if _, marks := d.base.Op.(plan.Watermarks); !isTable && !marks {
			break
		}
		if isTable {
			s.Cache = table.Cache
		}
		d = d.below(d.base.Inputs[0], derive(d.base).exprs, nil).peeled()
	}
	source, _ := d.base.Op.(plan.Source)
	if s.Source, _ = source.Source.(connector.Searchable); s.Source == nil {
		refuse(n, "FOR SYSTEM_TIME AS OF a processing time needs a table whose connector can look rows up; use a regular join, or a versioned table and an event time")
	}
	name := d.base.Name
	d = d.below(&plan.Node{Schema: source.Schema}, plan.ColumnsOf(source.Schema, source.Columns), nil)
	j, left = withKeyTypes(n, j, left, &d)
	if s.Join = d.over(n, j, func(int) bool { return true }); len(s.RightKeys) == 0 {
		refuse(n, "the condition of a lookup join must equate a column of %s with a value of the left side", name)
	}
	exprs := d.results(n, j, &s.Join)
	out := inserts(stateless(n, "LookupJoin", joiner("", n, s.Join).detail, streamjoin.Schema(s.Join), left, func() flow.Operator { return streamjoin.NewLookup(s) }))
	out.node.Name = name
	return joinedWithTable(n, exprs, s.Join, left, out)
}
