package datastream

import (
	"errors"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/process"
)

// Connected is two streams that one function reads, in whatever order their records arrive.
type Connected[A, B any] struct{ inputs [2]keying }

// Connect joins two streams for [CoMap], [CoFlatMap] or [CoProcess]. Both are keyed, by keys that
// pair up, or neither is; or the second is the result of [DataStream.Broadcast].
// The watermark is the lesser of theirs, and a stream without timestamps does not hold it back.
func Connect[A, B any](first Input[A], second Input[B]) Connected[A, B] {
	return Connected[A, B]{[2]keying{keyingOf(first), keyingOf(second)}}
}

// CoMap turns each record of either stream into one result.
func CoMap[A, B, U any](c Connected[A, B], first func(A) U, second func(B) U) DataStream[U] {
	return CoFlatMap(c, emitting(first), emitting(second))
}

func emitting[T, U any](f func(T) U) func(T, func(U)) {
	if f == nil {
		return nil
	}
	return func(record T, emit func(U)) { emit(f(record)) }
}

// CoFlatMap turns each record of either stream into any number of results.
func CoFlatMap[A, B, U any](c Connected[A, B], first func(record A, emit func(U)), second func(record B, emit func(U))) DataStream[U] {
	return processed(c.inputs[:], first != nil && second != nil, false, func(*Context) (process.Function[A, B, U], error) {
		return process.Function[A, B, U]{First: infallible(first), Second: infallible(second)}, nil
	})
}

func infallible[T, U any](f func(T, func(U))) func(T, func(U)) error {
	return func(record T, emit func(U)) error {
		f(record, emit)
		return nil
	}
}

// CoProcessor is a [Processor] of two streams. OnFirst and OnSecond must be set.
type CoProcessor[A, B, U any] struct {
	OnStart  func() error
	OnFirst  func(record A, emit func(U)) error
	OnSecond func(record B, emit func(U)) error
	OnTimer  func(timer Timer, emit func(U)) error
	OnEnd    func(emit func(U)) error
}

// CoProcess is [Process] for two streams. Keyed ones share the state and timers of each key.
func CoProcess[A, B, U any](c Connected[A, B], open func(*Context) (CoProcessor[A, B, U], error)) DataStream[U] {
	return processed(c.inputs[:], open != nil, true, func(c *Context) (process.Function[A, B, U], error) {
		p, err := open(c)
		if err == nil && (p.OnFirst == nil || p.OnSecond == nil) {
			err = errors.New("the CoProcessor needs both OnFirst and OnSecond")
		}
		return process.Function[A, B, U]{Start: p.OnStart, First: p.OnFirst, Second: p.OnSecond, Timer: onTimer(p.OnTimer), End: p.OnEnd}, err
	})
}

// connectedInputs returns the inputs of two streams that have no mistake, with keys of common types.
func connectedInputs(a, b keying, at typed.Call) ([]input, error) {
	aKeys, bKeys, other := a.keyValues(), b.keyValues(), b.relation()
	partition, ok := other.Node.Op.(plan.Partition)
	broadcast := ok && partition.Ship == spec.Broadcast && !b.keyed
	switch {
	case broadcast:
		other = other.Through(other.Node.Inputs[0])
	case a.keyed != b.keyed:
		return nil, errors.New("only one of the streams is keyed; call KeyBy on both, or put the keyed one first and call Broadcast on the other")
	default:
		if err := typed.MatchKeys(aKeys, bKeys); err != nil {
			return nil, err
		}
	}
	inputs := []input{inputOf(a.relation(), aKeys, a.keyed, at), inputOf(other, bKeys, b.keyed, at)}
	inputs[1].Broadcast = broadcast
	return inputs, nil
}
