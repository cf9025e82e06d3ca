package datastream

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/process"
)

// StateOption is a choice of keyed state.
type StateOption struct{ apply func(*process.TTL) }

// TTL removes a value, a list's element or a map's entry d after it was last written, in
// processing time. It is then never returned, and its memory is freed whether or not it is read.
func TTL(d time.Duration) StateOption {
	return StateOption{func(ttl *process.TTL) { ttl.Duration, ttl.Set = d, true }}
}

// RefreshOnRead makes reading start the TTL again too.
func RefreshOnRead() StateOption { return StateOption{func(ttl *process.TTL) { ttl.OnRead = true }} }

func ttlOf(options []StateOption) (ttl process.TTL) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&ttl)
		}
	}
	return ttl
}

// ValueState holds one value for each key. Like all keyed state it is declared while a process
// function opens, under a name by which checkpoints know it, and its methods act on the current key.
// A value that is changed in place, as a slice or map can be, must be Set again.
type ValueState[V any] struct{ value *process.Value[V] }

// NewValueState declares a ValueState.
func NewValueState[V any](c *Context, name string, options ...StateOption) ValueState[V] {
	return ValueState[V]{process.NewValue[V](c.runtime, name, ttlOf(options))}
}

// Get returns the value, or the zero value and false if there is none.
func (s ValueState[V]) Get() (V, bool) { return s.value.Get() }

// Set sets the value.
func (s ValueState[V]) Set(value V) { s.value.Set(value) }

// Clear removes the value.
func (s ValueState[V]) Clear() { s.value.Clear() }

// ListState holds a list for each key, which need not fit in memory.
type ListState[V any] struct{ list *process.List[V] }

// NewListState declares a ListState.
func NewListState[V any](c *Context, name string, options ...StateOption) ListState[V] {
	return ListState[V]{process.NewList[V](c.runtime, name, ttlOf(options))}
}

// Add appends a value, without reading the list.
func (s ListState[V]) Add(value V) { s.list.Add(value) }

// All yields the values, oldest first. The list must not change meanwhile.
func (s ListState[V]) All() iter.Seq[V] { return s.list.All }

// Len returns the number of values.
func (s ListState[V]) Len() int { return s.list.Len() }

// Set replaces the values.
func (s ListState[V]) Set(values []V) { s.list.Set(values) }

// Clear removes all values.
func (s ListState[V]) Clear() { s.list.Clear() }

// MapState holds a map for each key, which need not fit in memory. The cost of a change does not grow with the map.
// Keys are equal if their columns are, so two times are if they are the same instant.
type MapState[K comparable, V any] struct{ entries *process.Map[K, V] }

// NewMapState declares a MapState.
func NewMapState[K comparable, V any](c *Context, name string, options ...StateOption) MapState[K, V] {
	return MapState[K, V]{process.NewMap[K, V](c.runtime, name, ttlOf(options))}
}

// Get returns a key's value, or the zero value and false if there is none.
func (s MapState[K, V]) Get(key K) (V, bool) { return s.entries.Get(key) }

// Put sets a key's value.
func (s MapState[K, V]) Put(key K, value V) { s.entries.Put(key, value) }

// Remove removes a key.
func (s MapState[K, V]) Remove(key K) { s.entries.Remove(key) }

// All yields the entries, in no order. The map may change meanwhile, as a Go map may.
func (s MapState[K, V]) All() iter.Seq2[K, V] { return s.entries.All }

// Len returns the number of entries.
func (s MapState[K, V]) Len() int { return s.entries.Len() }

// Clear removes all entries.
func (s MapState[K, V]) Clear() { s.entries.Clear() }

// ReducingState holds, for each key, the values that were added, combined into one.
type ReducingState[V any] struct {
	value  *process.Value[V]
	reduce func(a, b V) V
}

// NewReducingState declares a ReducingState.
func NewReducingState[V any](c *Context, name string, reduce func(a, b V) V, options ...StateOption) ReducingState[V] {
	c.require(reduce != nil, name)
	return ReducingState[V]{process.NewValue[V](c.runtime, name, ttlOf(options)), reduce}
}

// Add combines a value with those before.
func (s ReducingState[V]) Add(value V) {
	if before, found := s.value.Get(); found {
		value = s.reduce(before, value)
	}
	s.value.Set(value)
}

// Get returns the result, or the zero value and false if nothing was added.
func (s ReducingState[V]) Get() (V, bool) { return s.value.Get() }

// Clear forgets what was added.
func (s ReducingState[V]) Clear() { s.value.Clear() }

// AggregatingState folds, for each key, values of type T into an accumulator A, and reads that as an R.
type AggregatingState[T, A, R any] struct {
	value  *process.Value[A]
	create func() A
	add    func(A, T) A
	result func(A) R
}

// NewAggregatingState declares an AggregatingState. add may change and return its first argument.
func NewAggregatingState[T, A, R any](c *Context, name string, create func() A, add func(A, T) A, result func(A) R, options ...StateOption) AggregatingState[T, A, R] {
	c.require(create != nil && add != nil && result != nil, name)
	return AggregatingState[T, A, R]{process.NewValue[A](c.runtime, name, ttlOf(options)), create, add, result}
}

// Add folds a value in.
func (s AggregatingState[T, A, R]) Add(value T) {
	accumulator, found := s.value.Get()
	if !found {
		accumulator = s.create()
	}
	s.value.Set(s.add(accumulator, value))
}

// Get returns the result, or the zero value and false if nothing was added.
func (s AggregatingState[T, A, R]) Get() (result R, found bool) {
	accumulator, found := s.value.Get()
	if found {
		result = s.result(accumulator)
	}
	return result, found
}

// Clear forgets what was added.
func (s AggregatingState[T, A, R]) Clear() { s.value.Clear() }

func (c *Context) require(functions bool, state string) {
	if err := typed.RequireFunctions(functions); err != nil {
		c.runtime.Fail(fmt.Errorf("state %q: %w", state, err))
	}
}

// OperatorState is a list that belongs to a subtask, and not to a key. It must fit in memory,
// and each checkpoint stores all of it. It can be used from OnStart on.
type OperatorState[V any] struct{ list *process.LocalList[V] }

// NewOperatorState declares an OperatorState. If a job is restored at another
// parallelism, the values of all subtasks are dealt out among the new ones.
func NewOperatorState[V any](c *Context, name string) OperatorState[V] {
	return OperatorState[V]{process.NewLocalList[V](c.runtime, name, false)}
}

// NewUnionState declares an OperatorState that every restore fills with the values of all subtasks.
func NewUnionState[V any](c *Context, name string) OperatorState[V] {
	return OperatorState[V]{process.NewLocalList[V](c.runtime, name, true)}
}

// Add appends a value.
func (s OperatorState[V]) Add(value V) { s.list.Add(value) }

// All yields the values, oldest first.
func (s OperatorState[V]) All() iter.Seq[V] { return slices.Values(s.list.Values()) }

// Len returns the number of values.
func (s OperatorState[V]) Len() int { return len(s.list.Values()) }

// Set replaces the values.
func (s OperatorState[V]) Set(values []V) { s.list.Set(values) }

// Clear removes all values.
func (s OperatorState[V]) Clear() { s.list.Set(nil) }

// BroadcastState is a map of which each subtask of a [CoProcess] has a copy. Only OnSecond, whose
// stream is broadcast, may change it. It must fit in memory, and each checkpoint stores all of it.
type BroadcastState[K comparable, V any] struct{ state *process.Broadcast[K, V] }

// NewBroadcastState declares a BroadcastState.
func NewBroadcastState[K comparable, V any](c *Context, name string) BroadcastState[K, V] {
	return BroadcastState[K, V]{process.NewBroadcast[K, V](c.runtime, name)}
}

// Get returns a key's value, or the zero value and false if there is none.
func (s BroadcastState[K, V]) Get(key K) (V, bool) {
	value, found := s.state.Entries()[key]
	return value, found
}

// Put sets a key's value.
func (s BroadcastState[K, V]) Put(key K, value V) { s.state.Put(key, value) }

// Remove removes a key.
func (s BroadcastState[K, V]) Remove(key K) { s.state.Remove(key) }

// All yields the entries, in no order.
func (s BroadcastState[K, V]) All() iter.Seq2[K, V] { return maps.All(s.state.Entries()) }

// Len returns the number of entries.
func (s BroadcastState[K, V]) Len() int { return len(s.state.Entries()) }

// Clear removes all entries.
func (s BroadcastState[K, V]) Clear() {
	for key := range s.state.Entries() {
		s.state.Remove(key)
	}
}
