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
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// DataStream is a sequence of T that may never end. Its fields are those of a struct T, or one
// named "value". Any number of operations may use one stream; a job computes it once.
type DataStream[T any] typed.Stream

// Row is a record whose fields are known only when the program runs. [dataset.Field] reads one.
type Row = dataset.Row

// Stream is a DataStream of any type.
type Stream interface{ relation() *typed.Relation }

func (s DataStream[T]) relation() *typed.Relation { return typed.Stream(s).Relation() }

// derive applies one operation, unless its input or one of the others already has a mistake.
func derive[T any](input Stream, build func(r *typed.Relation, at typed.Call) (*typed.Relation, error), others ...*typed.Relation) DataStream[T] {
	return DataStream[T](input.relation().Derive(build, others...).Stream())
}

// Err returns the first mistake in building the stream, if there is one.
func (s DataStream[T]) Err() error { return s.relation().Err }

// WithErr returns s with a mistake that [DataStream.Err] reports, or s as it is if err is nil.
// It lets a function that builds streams refuse its arguments as this package does.
func (s DataStream[T]) WithErr(err error) DataStream[T] {
	return DataStream[T](s.relation().WithErr(err).Stream())
}

// Schema returns the fields of s, or nil if it has a mistake.
func (s DataStream[T]) Schema() vector.Schema { return s.relation().Fields() }

// Name names the operation that made s, in plans, counts and errors.
func (s DataStream[T]) Name(name string) DataStream[T] {
	return DataStream[T](s.relation().Named(name).Stream())
}

// UID gives the operation that made s the id under which checkpoints keep its state, and by
// which [Query] finds it. Without one, the state is found only while the stateful operations before it stay the same.
func (s DataStream[T]) UID(uid string) DataStream[T] {
	return DataStream[T](identified(s.relation(), uid).Stream())
}

//go:noinline
func identified(r *typed.Relation, uid string) *typed.Relation {
	return r.Derive(func(r *typed.Relation, _ typed.Call) (*typed.Relation, error) {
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
	return DataStream[T](s.relation().WithParallelism(n).Stream())
}

// StartNewChain runs the operation that made s in another goroutine than its input.
func (s DataStream[T]) StartNewChain() DataStream[T] {
	return DataStream[T](unchained(s.relation()).Stream())
}

func unchained(r *typed.Relation) *typed.Relation {
	if r.Err == nil {
		r.Operation.Unchained = true
	}
	return r
}

// DisableChaining is StartNewChain, and also runs what uses the returned stream in another goroutine than the operation.
func (s DataStream[T]) DisableChaining() DataStream[T] {
	return DataStream[T](isolated(s.relation()).Stream())
}

//go:noinline
func isolated(r *typed.Relation) *typed.Relation {
	return unchained(r).Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		cut := at.Node(plan.Partition{Ship: spec.Forward}, r.Node.Schema, r.Node)
		cut.Unchained = true
		after := *r
		after.Node = cut
		return &after, nil
	})
}

// Explain returns the plans of the job that Collect would run.
func (s DataStream[T]) Explain(format engine.PlanFormat) (string, error) {
	return collector(s.relation(), rowtype.For[T](), new([]T)).Explain(uint8(format))
}
