package binder

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// domain decorrelates any subquery, by computing it at once for all the
// distinct values of the outer columns that it reads.
type domain struct {
	*Binder
	outer  []int
	values *rel
	done   map[*rel]pushed
}

// pushed is a relation's rows for every value of a domain, and the columns that say for which.
type pushed struct {
	rel   *rel
	outer []int
}

func (b *Binder) newDomain(left, right *rel) *domain {
	outer, _ := partition(right.free, func(id int) bool { return slices.Contains(left.columns, id) })
	return &domain{b, outer, b.distinctValues(left, outer), map[*rel]pushed{}}
}

func (d *domain) push(r *rel) pushed {
	result, known := d.done[r]
	if !known {
		result = d.pushOp(r)
		d.done[r] = result
	}
	return result
}

func (d *domain) freshValues() *rel { return d.rename(d.values, d.values.columns) }

func (d *domain) pushOp(r *rel) pushed {
	if !r.dependsOn(d.outer) {
		values := d.freshValues()
		return pushed{d.attachRows(values, r), values.columns}
	}
	switch op := r.op.(type) {
	case joinOp:
		return d.pushJoin(op, r.inputs[0], r.inputs[1])
	case unionOp:
		inputs, sources := make([]*rel, len(r.inputs)), make([][]int, len(r.inputs))
		for i, input := range mapSlice(r.inputs, d.push) {
			inputs[i], sources[i] = input.rel, slices.Concat(input.outer, op.sources[i])
		}
		outer := d.copies(d.outer)
		return pushed{d.union(inputs, sources, slices.Concat(outer, r.columns)), outer}
	}

	input := d.push(r.inputs[0])
	local := func(exprs ...*scalar.Expr) []*scalar.Expr { return renamed(exprs, d.outer, input.outer) }
	switch op := r.op.(type) {
	case filterOp:
		input.rel = d.filter(input.rel, local(op.conditions...)...)
	case projectOp:
		outer := d.copies(d.outer)
		return pushed{d.project(input.rel, slices.Concat(outer, r.columns), slices.Concat(d.refs(input.outer), local(op.exprs...))), outer}
	case explodeOp:
		input.rel = d.explode(input.rel, local(op.list)[0], r.columns[len(r.columns)-1])
	case aggregateOp:
		return d.pushAggregate(r, op, input)
	case overOp:
		op.partition, op.calls = slices.Concat(input.outer, op.partition), renameCalls(op.calls, d.outer, input.outer)
		input.rel = d.over(input.rel, op, r.columns[len(r.inputs[0].columns):])
	case orderOp:
		input.rel = d.firstOfEach(input, op)
	}
	return input
}

// attachRows returns the cross product of two relations.
func (b *Binder) attachRows(left, right *rel) *rel {
	if isUnit(right) {
		return left
	}
	return b.join(spec.Inner, left, right)
}

func (d *domain) pushAggregate(r *rel, op aggregateOp, input pushed) pushed {
	outer := d.copies(d.outer)
	op.calls = renameCalls(op.calls, d.outer, input.outer)
	groups := d.aggregate(input.rel, op.withKeys(input.outer), slices.Concat(outer, r.columns))
	if !op.isTotal() {
		return pushed{groups, outer}
	}
	values := d.freshValues()
	return pushed{d.joinTotals(values, groups, op.calls, d.allSame(values.columns, outer)), values.columns}
}

// firstOfEach applies an offset and a limit to the rows of each outer value.
func (d *domain) firstOfEach(input pushed, op orderOp) *rel {
	if op.keepsAll() {
		return input.rel
	}
	numbered, number := d.numberRows(input.rel, input.outer, op.keys)
	position := call("-", d.ref(number), bigint(op.offset))
	numbered = d.filter(numbered, call(scalar.Greater, position, bigint(0)))
	if op.limit == noLimit {
		return numbered
	}
	return d.filter(numbered, call(scalar.LessEqual, position, bigint(op.limit)))
}

func (d *domain) pushJoin(op joinOp, left, right *rel) pushed {
	l, r := pushed{rel: left}, pushed{rel: right}
	switch {
	case op.kind != spec.FullOuter && !right.dependsOn(d.outer):
		l = d.push(left)
	case op.kind == spec.Inner && !left.dependsOn(d.outer):
		r = d.push(right)
	default:
		l, r = d.push(left), d.push(right)
	}
	outer := l.outer
	if outer == nil {
		outer = r.outer
	}
	conditions := renamed(op.conditions, d.outer, outer)
	if l.outer != nil && r.outer != nil {
		conditions = append(d.allSame(l.outer, r.outer), conditions...)
	}
	joined := d.join(op.kind, l.rel, r.rel, conditions...)
	if op.kind == spec.FullOuter {
		d.nullable(slices.Concat(l.outer, r.outer)...)
		either := make([]*scalar.Expr, len(outer))
		for i := range either {
			either[i] = call(coalesceName, d.ref(l.outer[i]), d.ref(r.outer[i]))
		}
		joined, outer = d.compute(joined, either...)
	}
	return pushed{joined, outer}
}
