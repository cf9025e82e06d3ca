package typed

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var errTwoEnvs = errors.New("the inputs belong to different environments; make them from one engine.Env")

// Derive applies one operation, unless r or one of the others already has a mistake.
func (r *Relation) Derive(build func(r *Relation, at Call) (*Relation, error), others ...*Relation) *Relation {
	at := Here()
	failed := func(err error) *Relation { return &Relation{Program: r.Program, Err: err} }
	if r.Err != nil {
		return failed(r.Err)
	}
	for _, other := range others {
		switch {
		case other.Err != nil:
			return failed(other.Err)
		case other.Program != r.Program:
			return failed(at.Wrap(errTwoEnvs))
		}
	}
	derived, err := build(r, at)
	if err != nil {
		return failed(at.Wrap(err))
	}
	return derived
}

// WithParallelism sets the number of subtasks of r's operation.
//
//go:noinline
func (r *Relation) WithParallelism(n int) *Relation {
	return r.Derive(func(r *Relation, _ Call) (*Relation, error) {
		if n < 1 || n > plan.MaxParallelism {
			return nil, fmt.Errorf("the parallelism is %d; it must be from 1 to %d", n, plan.MaxParallelism)
		}
		r.Operation.Parallelism = n
		return r, nil
	})
}

// Where keeps the rows for which the condition is true.
//
//go:noinline
func (r *Relation) Where(condition expr.Expr) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		bound, err := r.BindCondition(condition)
		if err != nil {
			return nil, err
		}
		return r.Through(at.Node(plan.Filter{Condition: bound}, r.Node.Schema, r.Node)), nil
	})
}

// Partition redistributes rows by a strategy that does not look at them.
//
//go:noinline
func (r *Relation) Partition(ship spec.Ship) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		return r.Through(at.Node(plan.Partition{Ship: ship}, r.Node.Schema, r.Node)), nil
	})
}

// PartitionCustom sends each record to the subtask that choose returns.
//
//go:noinline
func PartitionCustom[T any](r *Relation, choose func(record T, partitions int) int) *Relation {
	return r.partitionBy(rowtype.For[T](), choose != nil, func(records any, partitions int, targets []int32) error {
		for i, record := range *records.(*[]T) {
			target := choose(record, partitions)
			if target < 0 || target >= partitions {
				return badPartition(target, partitions)
			}
			targets[i] = int32(target)
		}
		return nil
	})
}

//go:noinline
func badPartition(target, partitions int) error {
	return fmt.Errorf("the function chose partition %d; there are %d, numbered from 0", target, partitions)
}

//go:noinline
func (r *Relation) partitionBy(of *rowtype.Go, present bool, choose func(records any, partitions int, targets []int32) error) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		t, err := LayoutIn(of, r)
		if err = cmp.Or(err, RequireFunctions(present)); err != nil {
			return nil, err
		}
		partitioner := func(_ *memory.Account, partitions int) func(*vector.Batch, []int32) error {
			records, read := NewReader(t)
			return func(batch *vector.Batch, targets []int32) error {
				if err := read(batch); err != nil {
					return err
				}
				return choose(records, partitions, targets)
			}
		}
		input := r.Rows()
		return r.Of(at.Node(plan.Partition{Ship: spec.Chosen, Partitioner: partitioner}, input.Schema, input), r.IsStruct), nil
	})
}

// Union gives the rows of r and of the others. It is timed if they all are.
//
//go:noinline
func (r *Relation) Union(others []*Relation) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		inputs, schema, timed := []*plan.Node{r.Rows()}, r.Fields(), r.Timed
		for _, other := range others {
			if err := SameFields(schema, other.Fields()); err != nil {
				return nil, err
			}
			inputs, schema, timed = append(inputs, other.Rows()), EitherNullable(schema, other.Fields()), timed && other.Timed
		}
		union := r.Of(at.Node(plan.Union{}, schema, inputs...), r.IsStruct)
		union.Timed = timed
		return union, nil
	}, others...)
}

// Keyed binds keys. It returns r, with any mistake in them.
//
//go:noinline
func (r *Relation) Keyed(keys []expr.Expr) (_ *Relation, bound []Output) {
	r = r.Derive(func(r *Relation, _ Call) (_ *Relation, err error) {
		bound, err = BindOutputs(keys, r.BindTree)
		return r, err
	})
	return r, bound
}

// Named names r's operation.
//
//go:noinline
func (r *Relation) Named(name string) *Relation {
	if r.Err == nil {
		r.Operation.Name = name
	}
	return r
}

// WithErr returns r with a mistake, unless err is nil or r has one.
//
//go:noinline
func (r *Relation) WithErr(err error) *Relation {
	return r.Derive(func(r *Relation, _ Call) (*Relation, error) { return r, err })
}
