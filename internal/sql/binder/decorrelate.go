package binder

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// lateral joins each row of left with the rows that right has for it. The kind is inner, left outer, semi or anti.
func (b *Binder) lateral(kind spec.JoinKind, left, right *rel, conditions ...*scalar.Expr) *rel {
	if p := b.newPuller(left).pull(right); p != nil {
		return b.join(kind, left, p.rel, slices.Concat(p.conditions, conditions)...)
	}
	d := b.newDomain(left, right)
	p := d.push(right)
	return b.join(kind, left, p.rel, slices.Concat(b.allSame(d.outer, p.outer), conditions)...)
}

// attach adds to each row of left the columns of right, which has exactly one row for it.
func (b *Binder) attach(left, right *rel) *rel {
	if !right.dependsOn(left.columns) && b.ctx.Streaming && !isUnit(right) {
		return b.join(spec.LeftOuter, left, right) // an aggregate of a stream has no row until its input has one
	} else if !right.dependsOn(left.columns) {
		return b.attachRows(left, right)
	}
	switch op := right.op.(type) {
	case projectOp:
		joined := b.attach(left, right.inputs[0])
		added, _ := partition(right.columns, func(id int) bool { return !slices.Contains(joined.columns, id) })
		return b.define(joined, added, mapSlice(added, func(id int) *scalar.Expr { return op.exprs[slices.Index(right.columns, id)] }))
	case aggregateOp:
		if p := b.newPuller(left).pullAggregate(right, op); p != nil {
			return b.joinTotals(left, p.rel, op.calls, p.conditions)
		}
	}
	return b.lateral(spec.Inner, left, right)
}

// hasOneRow reports whether r has exactly one row by its shape.
func hasOneRow(r *rel) bool {
	switch op := r.op.(type) {
	case projectOp:
		return hasOneRow(r.inputs[0])
	case aggregateOp:
		return op.isTotal()
	}
	return isUnit(r)
}

// joinTotals joins each row of left with its group. The last columns of groups
// are the results of calls. A row that has no group gets their results for no input.
func (b *Binder) joinTotals(left, groups *rel, calls []groupCall, conditions []*scalar.Expr) *rel {
	keys := len(groups.columns) - len(calls)
	results := groups.columns[keys:]
	if !slices.ContainsFunc(calls, func(c groupCall) bool { return !nullIfEmpty(c) }) {
		return b.join(spec.LeftOuter, left, groups, conditions...)
	}
	found, marker := b.copies(results), b.newColumn(boolean(true))
	b.nullable(found...)
	b.nullable(marker)
	groups = b.project(groups, slices.Concat(groups.columns[:keys], found, []int{marker}), append(b.refs(groups.columns), boolean(true)))
	joined := b.join(spec.LeftOuter, left, groups, conditions...)
	totals := b.refs(found)
	for i, c := range calls {
		switch {
		case nullIfEmpty(c):
		case c.options.Custom == nil && c.name == countName:
			totals[i] = call(coalesceName, totals[i], bigint(0))
		case b.ctx.Streaming: // where an aggregate of nothing has no row
		default:
			empty := b.totalOfNothing(c, results[i])
			joined = b.join(spec.Inner, joined, empty)
			totals[i] = choose(isNull(b.ref(marker)), b.ref(empty.columns[0]), totals[i])
		}
	}
	return b.define(joined, results, totals)
}

const countName = "COUNT"

// nullIfEmpty reports a call that is known to give NULL for no rows.
func nullIfEmpty(c groupCall) bool {
	return c.options.Custom == nil && slices.Contains([]string{"SUM", "MIN", "MAX", "AVG", "FIRST_VALUE"}, c.name)
}

// totalOfNothing returns the row that a call gives for no input.
func (b *Binder) totalOfNothing(c groupCall, like int) *rel {
	inputs := callColumns(c)
	nothing := b.constants(b.refs(inputs), nil)
	return b.aggregate(nothing, aggregateOp{calls: renameCalls([]groupCall{c}, inputs, nothing.columns)}, b.copies([]int{like}))
}

// puller lifts the conditions that read an enclosing query out of a subquery, where that is all its correlation.
type puller struct {
	*Binder
	outer []int
	done  map[*rel]*pulled
}

// pulled is a relation that does not read the enclosing query, and the conditions that pick one outer row's rows from it.
type pulled struct {
	rel        *rel
	conditions []*scalar.Expr
}

func (b *Binder) newPuller(outer *rel) *puller { return &puller{b, outer.columns, map[*rel]*pulled{}} }

func (p *puller) correlated(e *scalar.Expr) bool { return reads(e, p.outer) }

// pull returns nil if the correlation cannot be lifted.
func (p *puller) pull(r *rel) *pulled {
	if !r.dependsOn(p.outer) {
		return &pulled{rel: r}
	}
	result, known := p.done[r]
	if !known {
		result = p.pullOp(r)
		p.done[r] = result
	}
	return result
}

func (p *puller) pullOp(r *rel) *pulled {
	input := p.pull(r.inputs[0])
	if input == nil {
		return nil
	}
	switch op := r.op.(type) {
	case filterOp:
		lifted, kept := partition(op.conditions, p.correlated)
		return &pulled{p.filter(input.rel, kept...), slices.Concat(input.conditions, lifted)}
	case projectOp:
		if !slices.ContainsFunc(op.exprs, p.correlated) {
			needed, _ := partition(scalar.Columns(input.conditions...), func(id int) bool { return slices.Contains(input.rel.columns, id) })
			passed := p.copies(needed)
			return &pulled{
				p.project(input.rel, slices.Concat(r.columns, passed), slices.Concat(op.exprs, p.refs(needed))),
				renamed(input.conditions, needed, passed),
			}
		}
	case joinOp:
		return p.pullJoin(op, input, p.pull(r.inputs[1]))
	case aggregateOp:
		if !op.isTotal() {
			return p.pullAggregate(r, op)
		}
	case explodeOp:
		if !p.correlated(op.list) {
			return &pulled{p.explode(input.rel, op.list, r.columns[len(r.columns)-1]), input.conditions}
		}
	case orderOp:
		if op.keepsAll() {
			return input
		}
	}
	return nil
}

func (p *puller) pullJoin(op joinOp, left, right *pulled) *pulled {
	lifted, kept := partition(op.conditions, p.correlated)
	if right == nil || op.kind == spec.FullOuter || op.kind != spec.Inner && len(lifted)+len(right.conditions) > 0 {
		return nil
	}
	return &pulled{p.join(op.kind, left.rel, right.rel, kept...), slices.Concat(left.conditions, right.conditions, lifted)}
}

// pullAggregate groups also by the values that are compared with outer ones, if all comparisons are equalities.
func (p *puller) pullAggregate(r *rel, op aggregateOp) *pulled {
	input := p.pull(r.inputs[0])
	if input == nil || overlap(callColumns(op.calls...), p.outer) {
		return nil
	}
	inner, conditions := partition(input.conditions, func(e *scalar.Expr) bool { return reads(e, input.rel.columns) })
	rows := input.rel
	var keys, columns []int
	for _, condition := range inner {
		e, ok := asEquality(condition, p.outer, input.rel.columns)
		if !ok {
			return nil
		}
		var key []int
		rows, key = p.compute(rows, e.right)
		column := p.newColumn(e.right)
		e.right = p.ref(column)
		keys, columns, conditions = append(keys, key[0]), append(columns, column), append(conditions, e.condition())
	}
	return &pulled{p.aggregate(rows, op.withKeys(keys), append(columns, r.columns...)), conditions}
}
