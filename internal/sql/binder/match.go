package binder

import (
	"errors"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/operators/pattern"
)

const matchClause = "MATCH_RECOGNIZE"

// matching is a MATCH_RECOGNIZE that is being bound. Its columns are ids of the input's.
type matching struct {
	pattern pattern.Pattern
	rows    *scope // the input's columns, under its own name and that of each variable
	keys    []field
	time    field
	order   []spec.SortKey // after the time

	flags       []*scalar.Expr
	definitions []definition
	measured    *navigation
	outputs     []output
}

// definition is a variable's condition: the index of a flag or -1, and the rest or nil.
type definition struct {
	flag  int
	rest  *scalar.Expr
	terms *navigation
}

func (b *Binder) matchRecognize(m *syntax.Match, outer *scope) table {
	if b.ctx.AskStreaming != nil { // the mode is open
		b.check(m, b.ctx.RequireStreaming(matchClause))
	}
	input := b.from(m.Input, outer.enclosing())
	b.at(m)
	if len(input.rel.free) > 0 {
		b.failf(m, "the input of %s cannot read an enclosing query", matchClause)
	}
	g := &matching{pattern: b.rowPattern(m), rows: &scope{fields: input.fields}}
	b.matchOrder(m, g)
	g.rows.fields = slices.DeleteFunc(slices.Clone(input.fields), func(f field) bool { return f.merged })
	for _, step := range g.pattern.Steps {
		for _, f := range visible(input.fields) {
			if f.table != step.Name {
				f.table, f.merged = step.Name, true
				g.rows.fields = append(g.rows.fields, f)
			}
		}
	}
	b.matchDefinitions(m, g)
	b.matchMeasures(m, g)
	return b.tableOf(b.lowerMatch(m, g, input.rel))
}

func (b *Binder) matchOrder(m *syntax.Match, g *matching) {
	column := func(e syntax.Expr) field {
		v := b.value(e, &scope{fields: g.rows.fields, clause: matchClause})
		i := slices.IndexFunc(g.rows.fields, func(f field) bool { return v.Expr.Op == scalar.Column && f.id == v.Expr.Index })
		if i < 0 {
			b.failf(e, "%s is partitioned and ordered by plain columns; compute this one in a subquery", matchClause)
		}
		return g.rows.fields[i]
	}
	g.keys = mapSlice(m.PartitionBy, column)
	if len(m.OrderBy) == 0 {
		b.failf(m, "%s needs ORDER BY a time attribute", matchClause)
	}
	if g.time = column(m.OrderBy[0].Expr); m.OrderBy[0].Descending || !g.time.typ.Kind.IsTimestamp() {
		b.failf(m.OrderBy[0].Expr, "the order of %s must start with a time attribute, ascending", matchClause)
	}
	for _, item := range m.OrderBy[1:] {
		g.order = append(g.order, sortKey(item, column(item.Expr).id))
	}
}

func (b *Binder) matchDefinitions(m *syntax.Match, g *matching) {
	g.definitions = mapSlice(g.pattern.Steps, func(pattern.Step) definition { return definition{flag: -1} })
	defined := map[string]bool{}
	for _, item := range m.Define {
		name := item.Alias.Name
		if uniqueName(name, defined) != name {
			b.failf(item.Alias, "the pattern variable %s is defined twice", syntax.Quote(name))
		}
		step := g.pattern.Index(name)
		if step < 0 {
			continue // as in Flink
		}
		d := &g.definitions[step]
		d.terms = newNavigation(g, true)
		var alone, rest []*scalar.Expr
		for _, part := range b.condition(item.Expr, d.terms.scope("DEFINE")).Conjuncts() {
			if onRow := b.onCurrentRow(part, d.terms, step); onRow != nil && !eval.CanFail(onRow) {
				alone = append(alone, onRow)
			} else {
				rest = append(rest, part)
			}
		}
		if d.rest = scalar.Conjoin(rest); alone != nil {
			d.flag, g.flags = len(g.flags), append(g.flags, scalar.Conjoin(alone))
		}
	}
}

func (b *Binder) matchMeasures(m *syntax.Match, g *matching) {
	g.measured = newNavigation(g, false)
	used := map[string]bool{}
	add := func(at syntax.Node, o output) {
		if uniqueName(o.name, used) != o.name {
			b.failf(at, "%s has two columns named %s, among its partition's and its measures; rename one", matchClause, syntax.Quote(o.name))
		}
		g.outputs = append(g.outputs, o)
	}
	for i, key := range g.keys {
		add(m.PartitionBy[i], output{key.name, b.cell(g.measured, pattern.Place{Step: pattern.AnyStep}, key, b.ref(key.id).Nullable)})
	}
	if len(m.Measures) == 0 {
		b.failf(m, "%s needs MEASURES", matchClause)
	}
	for _, item := range m.Measures {
		add(item.Alias, output{item.Alias.Name, b.value(item.Expr, g.measured.scope("MEASURES"))})
	}
}

// lowerMatch gives the operator the flags, then the columns that its events keep, and then the time.
func (b *Binder) lowerMatch(m *syntax.Match, g *matching, input *rel) Relation {
	keys, measures := table{fields: g.keys}.ids(), mapSlice(g.outputs, func(o output) *scalar.Expr { return o.Expr })
	kept := slices.Concat(g.measured.reads(measures...), mapSlice(g.order, func(key spec.SortKey) int { return key.Column }))
	for _, d := range g.definitions {
		if d.rest != nil {
			kept = append(kept, d.terms.reads(d.rest)...)
		}
	}
	kept = slices.Compact(slices.Sorted(slices.Values(kept)))
	event := plan.Span(0, len(g.flags)+len(kept))
	if !slices.Contains(kept, g.time.id) {
		kept = append(kept, g.time.id)
	}
	names := slices.Concat(make([]string, len(g.flags)), b.schema(kept).Names())
	for step, d := range g.definitions {
		if d.flag >= 0 {
			names[d.flag] = "is " + g.pattern.Steps[step].Name
		}
	}
	in := lowered{b.lowerProject(b.lower(input), slices.Concat(g.flags, b.refs(kept)), names), slices.Concat(slices.Repeat([]int{-1}, len(g.flags)), kept)}
	b.at(m)

	rows := pattern.Rows{Pattern: g.pattern, Order: in.sortKeys(g.order)}
	rows.Input = pattern.Input{Schema: in.Schema, Keys: mapSlice(keys, in.position), Event: event, Time: in.position(g.time.id)}
	rows.Terms, rows.Measures = g.measured.lower(in, measures...)
	for _, d := range g.definitions {
		bound := pattern.Definition{Flag: d.flag}
		if d.rest != nil {
			terms, rest := d.terms.lower(in, d.rest)
			bound.Terms, bound.Rest = terms, rest[0]
		}
		rows.Definitions = append(rows.Definitions, bound)
	}
	columns := mapSlice(g.outputs, func(o output) types.Column {
		return types.Column{Name: o.name, Type: o.Type.WithNullable(o.Expr.Nullable)}
	})
	return Relation{b.node(b.matchOp(g, rows), types.Schema(columns), in.Node), columns}
}

func (b *Binder) matchOp(g *matching, rows pattern.Rows) plan.Op {
	if !b.ctx.Streaming {
		groups := plan.Grouping{Keys: rows.Input.Keys, Order: append([]spec.SortKey{{Column: rows.Input.Time}}, rows.Order...)}
		return plan.Closure{Title: "Match", Groups: []plan.Grouping{groups}, New: func([]flow.Side) flow.Operator { return pattern.NewSortedRows(rows) }}
	}
	steps := strings.Join(mapSlice(rows.Pattern.Steps, func(s pattern.Step) string { return s.Name }), " ")
	return plan.InTimeOrder{Clause: matchClause, Time: rows.Input.Time, Times: g.timeOutputs(), Build: func(processingTime bool) (plan.Stream, error) {
		if processingTime && slices.ContainsFunc(rows.Terms, func(t pattern.Term) bool { return t.Kind == pattern.MatchTime }) {
			return plan.Stream{}, errors.New("MATCH_ROWTIME needs an order in event time; use MATCH_PROCTIME")
		}
		timed := rows
		timed.Input.ProcessingTime = processingTime
		return plan.Stream{
			Title: "Match", Detail: steps, Signature: steps, Stateful: true, KeepsKey: true,
			Inputs: []plan.StreamInput{{Keyed: true, Keys: rows.Input.Keys}},
			New:    func() flow.Operator { return pattern.NewRows(timed) },
		}, nil
	}}
}

// timeOutputs returns the measures that are time attributes like the one of the order.
func (g *matching) timeOutputs() []int {
	outputsOf := func(kind pattern.TermKind) (positions []int) {
		for i, o := range g.outputs {
			if o.Expr.Op == scalar.Column && g.measured.termOf(o.Expr.Index).Kind == kind {
				positions = append(positions, i)
			}
		}
		return positions
	}
	if times := outputsOf(pattern.MatchTime); times != nil || g.time.typ.Kind != types.TimestampLTZ {
		return times
	}
	return outputsOf(pattern.Clock)
}

// matchTime binds MATCH_ROWTIME and MATCH_PROCTIME.
func (b *Binder) matchTime(c *syntax.Call, n *navigation) functions.Value {
	term, t := pattern.Term{Kind: pattern.Clock}, types.TimestampLTZ.Of(3)
	if c.Name == "MATCH_ROWTIME" {
		term.Kind, t = pattern.MatchTime, n.time.typ
	} else {
		b.check(c, b.ctx.RequireStreaming(c.Name))
	}
	if len(c.Args) > 0 && (len(c.Args) > 1 || term.Kind == pattern.Clock || !b.value(c.Args[0], n.rows).Expr.Same(b.ref(n.time.id))) {
		b.failf(c, "MATCH_ROWTIME takes only the time attribute of the order, and MATCH_PROCTIME takes nothing")
	}
	return b.term(n, term, c.Name, t.WithNullable(false))
}
