package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/closure"
)

// Grouped is a data set with keys, waiting for an operation on its groups.
// NULL is a key like any other, and so is NaN; the two zeros are one.
type Grouped[T any] struct{ by grouping }

// grouping is a Grouped without its Go type.
type grouping struct {
	data      typed.Set
	of        *rowtype.Go
	keys      []typed.Output
	orderKeys []*scalar.Expr
	order     []spec.SortKey
}

// GroupBy groups by fields. With none, all records are one group.
func (d DataSet[T]) GroupBy(fields ...string) Grouped[T] {
	return d.GroupByExpr(typed.ColumnsNamed(fields)...)
}

// GroupByExpr groups by expressions, which [Func] makes of Go functions.
func (d DataSet[T]) GroupByExpr(keys ...expr.Expr) Grouped[T] {
	return Grouped[T]{groupBy(d.relation(), rowtype.For[T](), keys)}
}

func groupBy(r *typed.Relation, of *rowtype.Go, keys []expr.Expr) grouping {
	r, bound := r.Keyed(keys)
	return grouping{data: r.Set(), of: of, keys: bound}
}

// SortGroup orders each group for GroupReduce or First.
func (g Grouped[T]) SortGroup(orders ...expr.Order) Grouped[T] {
	return Grouped[T]{g.by.sorted(orders)}
}

//go:noinline
func (g grouping) sorted(orders []expr.Order) grouping {
	g.data = g.data.Relation().Derive(func(r *typed.Relation, _ typed.Call) (*typed.Relation, error) {
		keys, order, err := bindOrders(r, orders)
		g.orderKeys, g.order = slices.Concat(g.orderKeys, keys), slices.Concat(g.order, order)
		return r, err
	}).Set()
	return g
}

// Distinct keeps one record of those that are equal in the fields, or in all fields if none is named.
func (d DataSet[T]) Distinct(fields ...string) DataSet[T] {
	return DataSet[T](distinct(d.relation(), rowtype.For[T](), fields))
}

func distinct(r *typed.Relation, of *rowtype.Go, fields []string) typed.Set {
	if len(fields) == 0 {
		fields = r.Names
	}
	return groupBy(r, of, typed.ColumnsNamed(fields)).first(1)
}

// First keeps the first n records of each group: in the order of SortGroup, or else any n.
func (g Grouped[T]) First(n int) DataSet[T] { return DataSet[T](g.by.first(n)) }

//go:noinline
func (g grouping) first(n int) typed.Set {
	if n == 1 && g.order == nil {
		return g.inPlace("", nil)
	}
	return g.data.Relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		in := newGroupInput(r, typed.Values(g.keys), g.orderKeys, g.order, at)
		op := plan.Closure{Title: at.Function, Groups: []plan.Grouping{in.grouping}, New: func([]flow.Side) flow.Operator {
			return closure.NewFirsts(in.sort, in.width, n)
		}}
		return r.Of(at.Node(op, r.Fields(), in.node), r.IsStruct), checkCount(n)
	}).Set()
}

func checkCount(n int) error {
	if n < 0 {
		return fmt.Errorf("the number of records is %d; it cannot be negative", n)
	}
	return nil
}

// GroupReduce calls f for each group. A group need not fit in memory, and can be ranged over once:
// a loop that stops early leaves the rest to the next.
func GroupReduce[T, U any](g Grouped[T], f func(group iter.Seq[T], emit func(U)) error) DataSet[U] {
	if f == nil {
		return GroupReduceWith[T, U](g, nil)
	}
	return GroupReduceWith(g, shared(f))
}

// GroupReduceWith is to GroupReduce what [MapWith] is to Map.
func GroupReduceWith[T, U any](g Grouped[T], open func(*Subtask) (func(group iter.Seq[T], emit func(U)) error, error), broadcast ...Set) DataSet[U] {
	return DataSet[U](g.by.reduceGroups(rowtype.For[U](), open != nil, broadcast, func(in groupInput, out *typed.Layout, sides []flow.Side) flow.Operator {
		return closure.NewGroups(sortedOf[T](in), typed.CodecOf[U](out), opener(open, broadcast, sides))
	}))
}

//go:noinline
func (g grouping) reduceGroups(to *rowtype.Go, present bool, broadcast []Set, newOperator func(groupInput, *typed.Layout, []flow.Side) flow.Operator) typed.Set {
	return g.data.Relation().Derive(func(r *typed.Relation, at typed.Call) (_ *typed.Relation, inErr error) {
		in := newGroupInput(r, typed.Values(g.keys), g.orderKeys, g.order, at)
		in.layout, inErr = typed.LayoutIn(g.of, r)
		out, outErr := typed.LayoutOf(to)
		if err := cmp.Or(outErr, typed.RequireFunctions(present), inErr); err != nil {
			return nil, err
		}
		op := plan.Closure{Title: at.Function, Out: out.Records(), Groups: []plan.Grouping{in.grouping}, New: func(sides []flow.Side) flow.Operator {
			return newOperator(in, out, sides)
		}}
		return r.Of(at.Node(op, out.Schema, append([]*plan.Node{in.node}, nodesOf(broadcast)...)...), out.IsStruct), nil
	}, relationsOf(broadcast)...).Set()
}

// groupInput is the input of a function of groups: the record's fields, and then any computed keys.
type groupInput struct {
	node     *plan.Node
	grouping plan.Grouping
	sort     spec.Sort
	width    int
	layout   *typed.Layout // only for a function of Go values
}

func newGroupInput(r *typed.Relation, keys, orderKeys []*scalar.Expr, order []spec.SortKey, at typed.Call) groupInput {
	node, columns := r.WithColumns(r.View, slices.Concat(keys, orderKeys), at)
	by := plan.Grouping{Keys: columns[:len(keys):len(keys)], Order: placed(order, columns[len(keys):])}
	return groupInput{node: node, grouping: by, sort: spec.Sort{Input: node.Schema, Keys: plan.Ascending(by.Keys)}, width: len(r.View)}
}

func sortedOf[T any](in groupInput) closure.Sorted[T] {
	return closure.Sorted[T]{Codec: typed.CodecOf[T](in.layout), Width: in.width, Sort: in.sort}
}

// CoGroup calls f once for each key of either data set, with the records that
// each has of it. Unlike in a join, NULL keys are equal.
func CoGroup[L, R, U any](left DataSet[L], right DataSet[R], on Match, f func(left iter.Seq[L], right iter.Seq[R], emit func(U)) error) DataSet[U] {
	if f == nil {
		return CoGroupWith[L, R, U](left, right, on, nil)
	}
	return CoGroupWith(left, right, on, shared(f))
}

// CoGroupWith is to CoGroup what [MapWith] is to Map.
func CoGroupWith[L, R, U any](left DataSet[L], right DataSet[R], on Match,
	open func(*Subtask) (func(left iter.Seq[L], right iter.Seq[R], emit func(U)) error, error), broadcast ...Set,
) DataSet[U] {
	return derive[U](left, func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if on.conditions != nil || on.hint != OptimizerChooses {
			return nil, errors.New("a co-group takes keys only, with no And or Hint")
		}
		leftKeys, rightKeys, err := on.bindKeys(r, right.relation())
		if err != nil {
			return nil, err
		}
		first, firstErr := groupedBy(rowtype.For[L](), r, leftKeys, on.leftOrder, at)
		second, secondErr := groupedBy(rowtype.For[R](), right.relation(), rightKeys, on.rightOrder, at)
		out, outErr := typed.TypeOf[U]()
		if err := cmp.Or(firstErr, secondErr, outErr, typed.RequireFunctions(open != nil)); err != nil {
			return nil, err
		}
		op := plan.Closure{Title: at.Function, Out: out.Records(), Groups: []plan.Grouping{first.grouping, second.grouping}}
		op.New = func(sides []flow.Side) flow.Operator {
			return closure.NewCoGroups(sortedOf[L](first), sortedOf[R](second), sides[0], out.Codec, opener(open, broadcast, sides[1:]))
		}
		return r.Of(at.Node(op, out.Schema, append([]*plan.Node{first.node, second.node}, nodesOf(broadcast)...)...), out.IsStruct), nil
	}, append([]Set{right}, broadcast...)...)
}

func groupedBy(of *rowtype.Go, r *typed.Relation, keys []*scalar.Expr, orders []expr.Order, at typed.Call) (in groupInput, err error) {
	var orderKeys []*scalar.Expr
	var order []spec.SortKey
	if len(orders) > 0 {
		if orderKeys, order, err = bindOrders(r, orders); err != nil {
			return in, err
		}
	}
	in = newGroupInput(r, keys, orderKeys, order, at)
	in.layout, err = typed.LayoutIn(of, r)
	return in, err
}
