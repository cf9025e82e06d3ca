package binder

import (
	"math"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// lowered is a plan node and the id of each of its columns.
type lowered struct {
	*plan.Node
	ids []int
}

func (l lowered) position(id int) int { return slices.Index(l.ids, id) }

// exprs returns the expressions with positions in place of ids.
func (l lowered) exprs(exprs ...*scalar.Expr) []*scalar.Expr {
	return positional(exprs, l.ids, l.Schema)
}

func positional(exprs []*scalar.Expr, ids []int, schema vector.Schema) []*scalar.Expr {
	positions := make(map[int]int, len(ids))
	for i, id := range ids {
		positions[id] = i
	}
	return mapSlice(exprs, func(e *scalar.Expr) *scalar.Expr {
		return e.Rewrite(func(n *scalar.Expr) *scalar.Expr {
			if n.Op != scalar.Column {
				return nil
			}
			return scalar.ColumnOf(schema, positions[n.Index])
		})
	})
}

func (l lowered) sortKeys(keys []spec.SortKey) []spec.SortKey {
	return mapSlice(keys, func(key spec.SortKey) spec.SortKey {
		key.Column = l.position(key.Column)
		return key
	})
}

// lower returns the plan of a relation that reads no enclosing query. A relation used twice is one node.
func (b *Binder) lower(root *rel) lowered {
	nodes := map[*rel]lowered{}
	for _, r := range plan.PostOrder([]*rel{root}, func(r *rel) []*rel { return r.inputs }) {
		b.site = r.site
		nodes[r] = lowered{b.lowerOp(r, mapSlice(r.inputs, func(input *rel) lowered { return nodes[input] })), r.columns}
	}
	return nodes[root]
}

func (b *Binder) node(op plan.Op, schema vector.Schema, inputs ...*plan.Node) *plan.Node {
	return &plan.Node{Op: op, Schema: schema, Inputs: inputs, Site: b.site}
}

// sited gives a node that was made from input the current site.
func (b *Binder) sited(n, input *plan.Node) *plan.Node {
	if n != input {
		n.Site = b.site
	}
	return n
}

func (b *Binder) schema(ids []int) vector.Schema {
	return mapSlice(b.refs(ids), func(c *scalar.Expr) vector.Field {
		return vector.Field{Name: c.Name, Type: c.Type, Nullable: c.Nullable}
	})
}

func (b *Binder) lowerOp(r *rel, inputs []lowered) *plan.Node {
	if op, ok := r.op.(leafOp); ok {
		return op.node
	}
	in := inputs[0]
	switch op := r.op.(type) {
	case projectOp:
		return b.lowerProject(in, op.exprs, b.schema(r.columns).Names())
	case filterOp:
		return b.lowerFilter(in, op.conditions).Node
	case joinOp:
		return b.lowerJoin(op, in, inputs[1], r.columns, func(j plan.Join) plan.Op { return j })
	case timedOp:
		return op.lower(inputs)
	case aggregateOp:
		return b.lowerAggregate(op, in, b.schema(r.columns).Names())
	case unionOp:
		return b.lowerUnion(op, inputs, b.schema(r.columns))
	case explodeOp:
		explode := plan.Explode{List: in.exprs(op.list)[0], Keep: plan.Span(0, len(in.ids))}
		return b.node(explode, slices.Concat(in.Schema, b.schema(r.columns[len(in.ids):])), in.Node)
	case overOp:
		return b.lowerOver(op, in, b.schema(r.columns).Names())
	}
	op, _ := r.op.(orderOp)
	return b.lowerOrder(op, in)
}

func (b *Binder) lowerProject(in lowered, exprs []*scalar.Expr, names []string) *plan.Node {
	return b.sited(plan.NewProject(in.Node, in.exprs(exprs...), names), in.Node)
}

func (b *Binder) lowerFilter(in lowered, conditions []*scalar.Expr) lowered {
	return lowered{b.sited(plan.NewFilter(in.Node, in.exprs(conditions...)...), in.Node), in.ids}
}

func (b *Binder) lowerUnion(op unionOp, inputs []lowered, schema vector.Schema) *plan.Node {
	nodes := make([]*plan.Node, len(inputs))
	for i, in := range inputs {
		nodes[i] = b.lowerProject(in, b.refs(op.sources[i]), schema.Names())
		for c, f := range nodes[i].Schema {
			schema[c].Nullable = schema[c].Nullable || f.Nullable
		}
	}
	return b.node(plan.Union{}, schema, nodes...)
}

func (b *Binder) lowerOrder(op orderOp, in lowered) *plan.Node {
	n := in.Node
	if len(op.keys) > 0 {
		n = b.node(plan.Sort{Keys: in.sortKeys(op.keys), Global: true}, n.Schema, n)
	}
	if op.limit != noLimit {
		n = b.node(plan.First{N: op.limit + min(op.offset, math.MaxInt64-op.limit)}, n.Schema, n)
	}
	if op.offset > 0 {
		n = b.node(plan.First{N: math.MaxInt64, Offset: op.offset}, n.Schema, n)
	}
	return n
}

// lowerJoin makes keys of equalities, and applies the other conditions before, in or after the join.
func (b *Binder) lowerJoin(op joinOp, left, right lowered, output []int, as func(plan.Join) plan.Op) *plan.Node {
	conditions, kind := op.conditions, op.kind
	if kind == spec.LeftOuter || filtersLeft(kind) {
		var early []*scalar.Expr
		conditions, early = partition(conditions, func(e *scalar.Expr) bool { return reads(e, left.ids) })
		right = b.lowerFilter(right, early)
	}
	if kind == spec.LeftAnti && len(conditions) == 1 {
		if c := conditions[0]; c.IsCall(coalesceName) && len(c.Args) == 2 && isTrue(c.Args[1]) {
			if e, ok := asEquality(c.Args[0], left.ids, right.ids); ok && !e.nullSafe {
				conditions, kind = c.Args[:1], spec.LeftNotIn
			}
		}
	}

	var leftKeys, rightKeys, residual []*scalar.Expr
	for _, condition := range conditions {
		if e, ok := asEquality(condition, left.ids, right.ids); ok {
			l, r := keysOf(e, left.exprs(e.left)[0], right.exprs(e.right)[0])
			leftKeys, rightKeys = append(leftKeys, l...), append(rightKeys, r...)
		} else {
			residual = append(residual, condition)
		}
	}
	join := spec.Join{Kind: kind}
	left, join.LeftKeys = b.withKeys(left, leftKeys)
	right, join.RightKeys = b.withKeys(right, rightKeys)
	join.Left, join.Right = left.Schema, right.Schema

	both := lowered{&plan.Node{Schema: slices.Concat(left.Schema, right.Schema)}, slices.Concat(left.ids, right.ids)}
	if kind != spec.Inner {
		join.Condition, residual = scalar.Conjoin(both.exprs(residual...)), nil
	}
	join.Output = mapSlice(output, both.position)
	schema := both.Schema.Select(join.Output)
	for i, c := range join.Output {
		schema[i].Nullable = schema[i].Nullable || kind == spec.FullOuter || kind == spec.LeftOuter && c >= len(left.ids)
	}
	return b.lowerFilter(lowered{b.node(as(plan.Join{Join: join, TTLs: op.ttls}), schema, left.Node, right.Node), output}, residual).Node
}

// keysOf returns the join keys for an equality with these sides. A key matches
// no NULL, so a value that must is replaced by two that are never NULL.
func keysOf(e equality, left, right *scalar.Expr) (leftKeys, rightKeys []*scalar.Expr) {
	surrogate := func(value *scalar.Expr) []*scalar.Expr {
		nullable := *value
		nullable.Nullable = true
		if value.Type.Kind == vector.Null {
			return []*scalar.Expr{boolean(true)}
		}
		return []*scalar.Expr{isNull(&nullable), call(coalesceName, &nullable, scalar.LiteralOf(zero(value.Type)))}
	}
	if e.nullSafe && left.Nullable && right.Nullable {
		return surrogate(left), surrogate(right)
	}
	return []*scalar.Expr{left}, []*scalar.Expr{right}
}

// withKeys returns in with a column for each key, and their positions.
func (b *Binder) withKeys(in lowered, keys []*scalar.Expr) (lowered, []int) {
	exprs, ids := plan.ColumnsOf(in.Schema, plan.Span(0, len(in.ids))), slices.Clone(in.ids)
	positions := mapSlice(keys, func(key *scalar.Expr) int {
		if key.Op == scalar.Column {
			return key.Index
		}
		exprs, ids = append(exprs, key), append(ids, -1)
		return len(exprs) - 1
	})
	if len(ids) > len(in.ids) {
		in = lowered{b.sited(plan.NewProject(in.Node, exprs, nil), in.Node), ids}
	}
	return in, positions
}
