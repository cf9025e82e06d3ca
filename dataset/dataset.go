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
	"fmt"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
)

// DataSet is a bounded collection of T, in no order unless sorted. Its fields
// are those of a struct T, or one named "value". Any number of operations may
// use one data set; a job computes it once.
type DataSet[T any] struct{ r *relation }

// Err returns the first mistake in building the data set, if there is one.
func (d DataSet[T]) Err() error { return d.relation().err }

func (d DataSet[T]) relation() *relation {
	if d.r == nil {
		return &relation{err: here().wrap(errZeroDataSet)}
	}
	return d.r
}

// Name names the operation that made d, in plans, counts and errors.
func (d DataSet[T]) Name(name string) DataSet[T] {
	if d.Err() == nil {
		d.r.operation.Name = name
	}
	return d
}

// SetParallelism sets the number of subtasks of the operation that made d. One
// that needs all rows in one place, such as First, still has only one.
func (d DataSet[T]) SetParallelism(n int) DataSet[T] {
	return derive[T](d, func(r *relation, _ call) (*relation, error) {
		if n < 1 || n > plan.MaxParallelism {
			return nil, fmt.Errorf("the parallelism is %d; it must be from 1 to %d", n, plan.MaxParallelism)
		}
		r.operation.Parallelism = n
		return r, nil
	})
}

// Explain returns the plans of the job that Collect would run.
func (d DataSet[T]) Explain(format engine.Format) (string, error) {
	sink, err := d.collectInto(new([]T))
	if err != nil {
		return "", err
	}
	return d.r.program.Runner().Explain([]*plan.Node{sink}, uint8(format))
}

// Set is a DataSet of any type.
type Set interface{ relation() *relation }

// derive applies one operation, unless its input or one of the others already has a mistake.
func derive[T any](input Set, build func(r *relation, at call) (*relation, error), others ...Set) DataSet[T] {
	r, at := input.relation(), here()
	failed := func(err error) DataSet[T] { return DataSet[T]{&relation{program: r.program, err: err}} }
	if r.err != nil {
		return failed(r.err)
	}
	for _, other := range others {
		if other == nil {
			return failed(at.wrap(errors.New("a data set is nil")))
		}
		switch o := other.relation(); {
		case o.err != nil:
			return failed(o.err)
		case o.program != r.program:
			return failed(at.wrap(errTwoEnvs))
		}
	}
	derived, err := build(r, at)
	if err != nil {
		return failed(at.wrap(err))
	}
	return DataSet[T]{derived}
}
