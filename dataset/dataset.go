// Package dataset is the typed, lazy API for batch jobs, after Flink's DataSet API.
//
//	env := engine.NewEnv()
//	lines := dataset.ReadTextFile(env, "book.txt")
//	words := dataset.FlatMap(lines, tokenize)
//	words.GroupBy("Word").Sum("Count").WriteAsCSV("counts.csv")
//	_, err := env.Execute(ctx)
//
// Operations only build a plan. One that keeps the record type is a method of
// [DataSet]; one that changes it is a function. A mistake, such as a wrong field
// name, is kept with its file and line, and returned by whatever runs the job.
//
// Three kinds of code mix freely: Go functions over records, the column
// expressions of package expr (the fastest, and the only ones that the optimizer
// sees into), and functions over whole Arrow batches. A Go function is called
// from several goroutines at once. It may keep the records that it is given, but
// must not change what they refer to, nor what a record refers to once emitted.
//
// docs/dataset.md is the manual.
package dataset

import (
	"errors"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
)

// DataSet is a bounded collection of T, in no order unless sorted. Its fields
// are those of a struct T, or one named "value". Any number of operations may
// use one data set; a job computes it once.
type DataSet[T any] typed.Set

// Err returns the first mistake in building the data set, if there is one.
func (d DataSet[T]) Err() error { return d.relation().Err }

func (d DataSet[T]) relation() *typed.Relation { return typed.Set(d).Relation() }

// Name names the operation that made d, in plans, counts and errors.
func (d DataSet[T]) Name(name string) DataSet[T] {
	return DataSet[T](d.relation().Named(name).Set())
}

// SetParallelism sets the number of subtasks of the operation that made d. One
// that needs all rows in one place, such as First, still has only one.
func (d DataSet[T]) SetParallelism(n int) DataSet[T] {
	return DataSet[T](d.relation().WithParallelism(n).Set())
}

// Explain returns the plans of the job that Collect would run.
func (d DataSet[T]) Explain(format engine.PlanFormat) (string, error) {
	return collector(d.relation(), rowtype.For[T](), new([]T)).Explain(uint8(format))
}

// Set is a DataSet of any type.
type Set interface{ relation() *typed.Relation }

// derive applies one operation, unless its input or one of the others already has a mistake.
func derive[T any](input Set, build func(r *typed.Relation, at typed.Call) (*typed.Relation, error), others ...Set) DataSet[T] {
	return DataSet[T](input.relation().Derive(build, relationsOf(others)...).Set())
}

func relationsOf(sets []Set) []*typed.Relation {
	relations := make([]*typed.Relation, len(sets))
	for i, set := range sets {
		if set == nil {
			relations[i] = &typed.Relation{Err: typed.Here().Wrap(errors.New("a data set is nil"))}
		} else {
			relations[i] = set.relation()
		}
	}
	return relations
}
