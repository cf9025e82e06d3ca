package datastream

import (
	"math/rand/v2"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Union merges s and the others, in no order between them. It has timestamps if they all do.
func (s DataStream[T]) Union(others ...DataStream[T]) DataStream[T] {
	relations := make([]*typed.Relation, len(others))
	for i, other := range others {
		relations[i] = other.relation()
	}
	return DataStream[T](s.relation().Union(relations).Stream())
}

// Rebalance spreads the records evenly over the subtasks of the next operation.
func (s DataStream[T]) Rebalance() DataStream[T] {
	return DataStream[T](s.relation().Partition(spec.Rebalance).Stream())
}

// Rescale is Rebalance in which each subtask feeds only its share of the next operation's.
func (s DataStream[T]) Rescale() DataStream[T] {
	return DataStream[T](s.relation().Partition(spec.Rescale).Stream())
}

// Forward keeps each record in the subtask of the same index, which is what happens by default.
func (s DataStream[T]) Forward() DataStream[T] {
	return DataStream[T](s.relation().Partition(spec.Forward).Stream())
}

// Broadcast sends each record to every subtask of the next operation. See [NewBroadcastState].
func (s DataStream[T]) Broadcast() DataStream[T] {
	return DataStream[T](s.relation().Partition(spec.Broadcast).Stream())
}

// Shuffle sends each record to a random subtask.
func (s DataStream[T]) Shuffle() DataStream[T] {
	return DataStream[T](chosen(s.relation(), atRandom))
}

func atRandom(targets []int32, consumers int) {
	for i := range targets {
		targets[i] = rand.Int32N(int32(consumers))
	}
}

// Global sends all records to the first subtask.
func (s DataStream[T]) Global() DataStream[T] {
	return DataStream[T](chosen(s.relation(), toFirst))
}

func toFirst(targets []int32, _ int) { clear(targets) }

//go:noinline
func chosen(r *typed.Relation, set func(targets []int32, consumers int)) typed.Stream {
	return r.Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		op := plan.Partition{Ship: spec.Chosen, Partitioner: func(_ *memory.Account, consumers int) func(*vector.Batch, []int32) error {
			return func(_ *vector.Batch, targets []int32) error {
				set(targets, consumers)
				return nil
			}
		}}
		return r.Through(at.Node(op, r.Node.Schema, r.Node)), nil
	}).Stream()
}

// PartitionCustom sends each record to the subtask that choose returns, from 0 to partitions-1.
func (s DataStream[T]) PartitionCustom(choose func(record T, partitions int) int) DataStream[T] {
	return DataStream[T](typed.PartitionCustom(s.relation(), choose).Stream())
}
