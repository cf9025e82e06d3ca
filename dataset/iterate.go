package dataset

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/typed"
)

// Iterate applies step to a data set, and then to its own result, supersteps
// times in all. step is called once, to build the plan. What it takes from
// outside is computed once and cached, hash tables included.
func Iterate[T any](initial DataSet[T], supersteps int, step func(current DataSet[T]) DataSet[T]) DataSet[T] {
	return DataSet[T](iterate(&plan.Loop{MaxSupersteps: supersteps}, step != nil, []Set{initial}, func(state []*typed.Relation) []Set {
		return []Set{step(DataSet[T](state[0].Set()))}
	}))
}

// IterateUntil is Iterate with a convergence test: it stops after the first
// superstep in which unsettled is empty, or else after maxSupersteps. The job's
// result says which, unless [FailAtLimit] makes the second an error.
func IterateUntil[T, C any](initial DataSet[T], maxSupersteps int,
	step func(current DataSet[T]) (next DataSet[T], unsettled DataSet[C]), options ...IterateOption,
) DataSet[T] {
	return DataSet[T](iterate(newLoop(maxSupersteps, options), step != nil, []Set{initial}, func(state []*typed.Relation) []Set {
		next, unsettled := step(DataSet[T](state[0].Set()))
		return []Set{next, Project[struct{}](unsettled)}
	}))
}

// IterateDelta keeps a solution set with one record per key, and changes it
// until the workset is empty or maxSupersteps have run. In each superstep, step
// gives the records that replace or join those of the solution, and the next
// workset. A join with the solution set on exactly its keys looks them up, so that
// a superstep costs in proportion to the workset. The solution set must fit in the memory budget.
func IterateDelta[S, W any](solution DataSet[S], workset DataSet[W], keys []string, maxSupersteps int,
	step func(solution DataSet[S], workset DataSet[W]) (delta DataSet[S], next DataSet[W]), options ...IterateOption,
) DataSet[S] {
	loop := newLoop(maxSupersteps, options)
	loop.Delta = true
	solution = derive[S](solution, func(r *typed.Relation, _ typed.Call) (*typed.Relation, error) {
		if len(keys) == 0 {
			return nil, errors.New("the solution set needs a key")
		}
		for _, key := range keys {
			column, err := r.Fields().Find(key)
			if err != nil {
				return nil, err
			}
			loop.SolutionKeys = append(loop.SolutionKeys, column)
		}
		return r, nil
	})
	return DataSet[S](iterate(loop, step != nil, []Set{solution, workset}, func(state []*typed.Relation) []Set {
		delta, next := step(DataSet[S](state[0].Set()), DataSet[W](state[1].Set()))
		return []Set{delta, next}
	}))
}

// IterateOption is a choice of IterateUntil or IterateDelta.
type IterateOption struct{ atLimit error }

// FailAtLimit fails the job with an error that wraps err if the iteration has not
// converged after its last superstep. A nil err changes nothing.
func FailAtLimit(err error) IterateOption { return IterateOption{err} }

func newLoop(maxSupersteps int, options []IterateOption) *plan.Loop {
	loop := &plan.Loop{MaxSupersteps: maxSupersteps}
	for _, option := range options {
		loop.AtLimit = cmp.Or(option.atLimit, loop.AtLimit)
	}
	return loop
}

// iterate takes the first contents of a loop's slots, and a body that gives their next contents.
func iterate(loop *plan.Loop, present bool, initial []Set, body func(state []*typed.Relation) []Set) typed.Set {
	var state []*typed.Relation
	var next []Set
	started := derive[Row](initial[0], func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		if loop.MaxSupersteps < 1 {
			return nil, fmt.Errorf("the number of supersteps is %d; it must be at least 1", loop.MaxSupersteps)
		}
		for slot, set := range initial {
			s := set.relation()
			state = append(state, r.Of(at.Node(plan.State{Loop: loop, Slot: slot}, typed.AllNullable(s.Fields())), s.IsStruct))
		}
		return r, typed.RequireFunctions(present)
	}, initial...)
	if started.Err() == nil {
		next = body(state)
	}
	return started.relation().Derive(func(r *typed.Relation, at typed.Call) (_ *typed.Relation, err error) {
		for slot, s := range state {
			err = cmp.Or(err, typed.SameFields(s.Fields(), next[slot].relation().Fields()))
		}
		op := plan.Iterate{Loop: loop, Initial: len(initial)}
		return r.Of(at.Node(op, state[0].Node.Schema, append(nodesOf(initial), nodesOf(next)...)...), r.IsStruct), err
	}, relationsOf(next)...).Set()
}
