package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Sort puts all records in order; those with equal keys come in any. The order
// lasts to the sink through Map, FlatMap, Filter, Where, Project and First, unless they are given another parallelism.
func (d DataSet[T]) Sort(orders ...expr.Order) DataSet[T] {
	return d.ordered(orders, func(keys []spec.SortKey) plan.Op { return plan.Sort{Keys: keys, Global: true} })
}

// SortPartition puts the records of each subtask in order.
func (d DataSet[T]) SortPartition(orders ...expr.Order) DataSet[T] {
	return d.ordered(orders, func(keys []spec.SortKey) plan.Op { return plan.Sort{Keys: keys} })
}

// PartitionByRange gives each subtask a range of keys, in order, of about equal size.
func (d DataSet[T]) PartitionByRange(orders ...expr.Order) DataSet[T] {
	return d.ordered(orders, func(keys []spec.SortKey) plan.Op { return plan.Partition{Ship: spec.Range, Keys: keys} })
}

func (d DataSet[T]) ordered(orders []expr.Order, op func([]spec.SortKey) plan.Op) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		keys, order, err := r.bindOrders(orders)
		if err != nil {
			return nil, err
		}
		input, columns := r.extended(keys, at)
		return r.through(at.node(op(placed(order, columns)), input.Schema, input)), nil
	})
}

// First keeps the first n records of a sorted data set, which is a top-N, or
// else any n. Reading stops as soon as it has them.
func (d DataSet[T]) First(n int) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		return r.through(at.node(plan.First{N: int64(n)}, r.node.Schema, r.node)), checkCount(n)
	})
}

// PartitionByHash sends records with equal keys to one subtask.
func (d DataSet[T]) PartitionByHash(keys ...expr.Expr) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		if len(keys) == 0 {
			return nil, errors.New("it needs a key, such as expr.Col of a field")
		}
		bound, err := r.bindAll(keys)
		if err != nil {
			return nil, err
		}
		input, columns := r.extended(bound, at)
		return r.through(at.node(plan.Partition{Ship: spec.Hash, Keys: plan.Ascending(columns)}, input.Schema, input)), nil
	})
}

// PartitionCustom sends each record to the subtask that choose returns, from 0 to partitions-1.
func (d DataSet[T]) PartitionCustom(choose func(record T, partitions int) int) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		t, err := typeIn[T](r)
		if err = cmp.Or(err, requireFunctions(choose != nil)); err != nil {
			return nil, err
		}
		partitioner := func(_ *memory.Account, partitions int) func(*vector.Batch, []int32) error {
			decode := t.NewDecoder()
			var records []T
			return func(batch *vector.Batch, targets []int32) (err error) {
				records, err = decode(records[:0], batch)
				for i, record := range records {
					target := choose(record, partitions)
					if target < 0 || target >= partitions {
						return fmt.Errorf("the function chose partition %d; there are %d, numbered from 0", target, partitions)
					}
					targets[i] = int32(target)
				}
				return err
			}
		}
		input := r.rows()
		return r.of(at.node(plan.Partition{Ship: spec.Chosen, Partitioner: partitioner}, input.Schema, input), r.isStruct), nil
	})
}

// Rebalance spreads the records evenly over the subtasks.
func (d DataSet[T]) Rebalance() DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		return r.through(at.node(plan.Partition{Ship: spec.Rebalance}, r.node.Schema, r.node)), nil
	})
}

// Union gives the records of d and of the others, duplicates included.
func (d DataSet[T]) Union(others ...DataSet[T]) DataSet[T] {
	sets := make([]Set, len(others))
	for i, other := range others {
		sets[i] = other
	}
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		inputs := append([]*plan.Node{r.rows()}, nodesOf(sets)...)
		schema := r.fields()
		for _, input := range inputs {
			if err := sameFields(schema, input.Schema); err != nil {
				return nil, err
			}
			schema = eitherNullable(schema, input.Schema)
		}
		return r.of(at.node(plan.Union{}, schema, inputs...), r.isStruct), nil
	}, sets...)
}

// sameFields checks what the compiler cannot check for a Row.
func sameFields(a, b vector.Schema) error {
	if !vector.StructOf(a...).Equal(vector.StructOf(b...)) {
		return fmt.Errorf("the fields (%s) differ from (%s); make them alike with Project", a, b)
	}
	return nil
}

func eitherNullable(a, b vector.Schema) vector.Schema {
	a = slices.Clone(a)
	for i := range a {
		a[i].Nullable = a[i].Nullable || b[i].Nullable
		a[i].Type.Fields = eitherNullable(a[i].Type.Fields, b[i].Type.Fields)
	}
	return a
}
