// Package datastream is the typed, lazy API for streaming jobs, after Flink's DataStream API.
//
//	env := engine.NewEnv()
//	lines := datastream.FromChannel(env, incoming)
//	words := datastream.FlatMap(lines, tokenize)
//	words.KeyBy("Word").Sum("Count").Print()
//	_, err := env.Execute(ctx)
//
// It is the sibling of package dataset. Operations only build a plan: one that keeps
// the record type is a method, and one that changes it is a function. A mistake is kept
// with its file and line, and returned by whatever runs the job.
//
// Go functions over records, the column expressions of package expr and functions over
// whole Arrow batches mix freely. A Go function is called from several goroutines at
// once. It may keep the records that it is given, but must not change what they refer
// to, nor what a record refers to once emitted.
//
// docs/datastream.md is the manual.
package datastream

import (
	"errors"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// DataStream is a sequence of T that may never end. Its fields are those of a struct T, or one
// named "value". Any number of operations may use one stream; a job computes it once.
type DataStream[T any] struct{ r *typed.Relation }

// Row is a record whose fields are known only when the program runs. [dataset.Field] reads one.
type Row = dataset.Row

// Stream is a DataStream of any type.
type Stream interface{ relation() *typed.Relation }

var errZeroStream = errors.New("the zero DataStream is not a stream; start from a source such as FromSlice")

func (s DataStream[T]) relation() *typed.Relation {
	if s.r == nil {
		return &typed.Relation{Err: typed.Here().Wrap(errZeroStream)}
	}
	return s.r
}

// derive applies one operation, unless its input or one of the others already has a mistake.
func derive[T any](input Stream, build func(r *typed.Relation, at typed.Call) (*typed.Relation, error), others ...*typed.Relation) DataStream[T] {
	return DataStream[T]{input.relation().Derive(build, others...)}
}

// Err returns the first mistake in building the stream, if there is one.
func (s DataStream[T]) Err() error { return s.relation().Err }

// Schema returns the fields of s, or nil if it has a mistake.
func (s DataStream[T]) Schema() vector.Schema { return s.relation().Fields() }

// Name names the operation that made s, in plans, counts and errors.
func (s DataStream[T]) Name(name string) DataStream[T] {
	return s.configure(func(operation *plan.Node) { operation.Name = name })
}

// UID gives the operation that made s the id under which checkpoints keep its state, and by
// which [Query] finds it. Without one, the state is found only while the stateful operations before it stay the same.
func (s DataStream[T]) UID(uid string) DataStream[T] {
	return derive[T](s, func(r *typed.Relation, _ typed.Call) (*typed.Relation, error) {
		if uid == "" {
			return nil, errors.New("the UID is empty")
		}
		r.Operation.UID = uid
		return r, nil
	})
}

// SetParallelism sets the number of subtasks of the operation that made s. Without it, sources
// and keyed operations have the environment's, and others that of their input.
func (s DataStream[T]) SetParallelism(n int) DataStream[T] {
	return DataStream[T]{s.relation().WithParallelism(n)}
}

// StartNewChain runs the operation that made s in another goroutine than its input.
func (s DataStream[T]) StartNewChain() DataStream[T] {
	return s.configure(func(operation *plan.Node) { operation.Unchained = true })
}

// DisableChaining is StartNewChain, and also runs what uses the returned stream in another goroutine than the operation.
func (s DataStream[T]) DisableChaining() DataStream[T] {
	return derive[T](s.StartNewChain(), func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		cut := at.Node(plan.Partition{Ship: spec.Forward}, r.Node.Schema, r.Node)
		cut.Unchained = true
		after := *r
		after.Node = cut
		return &after, nil
	})
}

func (s DataStream[T]) configure(set func(operation *plan.Node)) DataStream[T] {
	if s.Err() == nil {
		set(s.r.Operation)
	}
	return s
}

// Explain returns the plans of the job that Collect would run.
func (s DataStream[T]) Explain(format engine.PlanFormat) (string, error) {
	sink := s.collectInto(new([]T))
	if sink.Err != nil {
		return "", sink.Err
	}
	return sink.Program.Runner().Explain([]*plan.Node{sink.Node}, uint8(format))
}
