package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
)

// OrderBy puts all records in order; those with equal keys come in any. The order
// lasts to the sink through Map, FlatMap, Filter, Where, Project and First, unless they are given another parallelism.
func (d DataSet[T]) OrderBy(orders ...expr.Order) DataSet[T] {
	return DataSet[T](ordered(d.relation(), orders, sortAll))
}

// SortPartition puts the records of each subtask in order.
func (d DataSet[T]) SortPartition(orders ...expr.Order) DataSet[T] {
	return DataSet[T](ordered(d.relation(), orders, sortEach))
}

// PartitionByRange gives each subtask a range of keys, in order, of about equal size.
func (d DataSet[T]) PartitionByRange(orders ...expr.Order) DataSet[T] {
	return DataSet[T](ordered(d.relation(), orders, byRange))
}

func sortAll(keys []spec.SortKey) plan.Op  { return plan.Sort{Keys: keys, Global: true} }
func sortEach(keys []spec.SortKey) plan.Op { return plan.Sort{Keys: keys} }
func byRange(keys []spec.SortKey) plan.Op  { return plan.Partition{Ship: spec.Range, Keys: keys} }

//go:noinline
func ordered(r *typed.Relation, orders []expr.Order, op func([]spec.SortKey) plan.Op) typed.Set {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		keys, order, err := bindOrders(r, orders)
		if err != nil {
			return nil, err
		}
		input, columns := r.Extended(keys, at)
		return r.Through(at.Node(op(placed(order, columns)), input.Schema, input)), nil
	}).Set()
}

// First keeps the first n records of a sorted data set, which is a top-N, or
// else any n. Reading stops as soon as it has them.
func (d DataSet[T]) First(n int) DataSet[T] { return DataSet[T](first(d.relation(), n)) }

//go:noinline
func first(r *typed.Relation, n int) typed.Set {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		return r.Through(at.Node(plan.First{N: int64(n)}, r.Node.Schema, r.Node)), checkCount(n)
	}).Set()
}

// PartitionByHash sends records with equal keys to one subtask.
func (d DataSet[T]) PartitionByHash(keys ...expr.Expr) DataSet[T] {
	return DataSet[T](byHash(d.relation(), keys))
}

//go:noinline
func byHash(r *typed.Relation, keys []expr.Expr) typed.Set {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if len(keys) == 0 {
			return nil, errors.New("it needs a key, such as expr.Col of a field")
		}
		bound, err := r.BindAll(keys)
		if err != nil {
			return nil, err
		}
		input, columns := r.Extended(bound, at)
		return r.Through(at.Node(plan.Partition{Ship: spec.Hash, Keys: plan.Ascending(columns)}, input.Schema, input)), nil
	}).Set()
}

// PartitionCustom sends each record to the subtask that choose returns, from 0 to partitions-1.
func (d DataSet[T]) PartitionCustom(choose func(record T, partitions int) int) DataSet[T] {
	return DataSet[T](typed.PartitionCustom(d.relation(), choose).Set())
}

// Rebalance spreads the records evenly over the subtasks.
func (d DataSet[T]) Rebalance() DataSet[T] {
	return DataSet[T](d.relation().Partition(spec.Rebalance).Set())
}

// Union gives the records of d and of the others, duplicates included.
func (d DataSet[T]) Union(others ...DataSet[T]) DataSet[T] {
	relations := make([]*typed.Relation, len(others))
	for i, other := range others {
		relations[i] = other.relation()
	}
	return DataSet[T](d.relation().Union(relations).Set())
}

// bindOrders returns the keys, and the order with each key's index for its column.
func bindOrders(r *typed.Relation, orders []expr.Order) (keys []*scalar.Expr, order []spec.SortKey, err error) {
	if len(orders) == 0 {
		return nil, nil, fmt.Errorf("an order needs a key, such as expr.Asc(%q)", append(slices.Clone(r.Names), "name")[0])
	}
	for i, o := range orders {
		tree, descending, nullsFirst := scalar.OrderHandle(o).Unwrap()
		key, err := r.BindTree(tree)
		if err != nil {
			return nil, nil, err
		}
		keys, order = append(keys, key), append(order, spec.SortKey{Column: i, Descending: descending, NullsFirst: nullsFirst})
	}
	return keys, order, nil
}

// placed returns an order from bindOrders with the keys at these columns.
func placed(order []spec.SortKey, columns []int) []spec.SortKey {
	order = slices.Clone(order)
	for i := range order {
		order[i].Column = columns[i]
	}
	return order
}
