package engine

import (
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/join"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/operators/calc"
	"github.com/millrace/millrace/operators/endpoint"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/operators/relay"
	"github.com/millrace/millrace/sort"
)

// instance is a step in one execution: the maker of its subtasks, and what they share.
type instance struct {
	operator func(subtask int) flow.Operator // for a step with inputs
	input    func(subtask int) flow.Input    // for one without
	shared   []io.Closer
	users    atomic.Int32 // tasks that have not ended

	// What other steps read, for the kinds that have it.
	ready  []<-chan struct{}
	store  *spill.Store
	tables []*join.Hash
	ranges *sort.Ranges
}

func each(newOperator func() flow.Operator) *instance {
	return &instance{operator: func(int) flow.Operator { return newOperator() }}
}

func replaying(side func() flow.Side) *instance {
	return &instance{input: func(int) flow.Input { return relay.NewReplay(side()) }}
}

func (x *execution) instantiate(step *optimizer.Step) *instance {
	if x.stream != nil {
		if in := x.stream.instantiate(x.attempt, step); in != nil {
			return in
		}
	} else if x.part != nil {
		if in := x.instantiatePart(step); in != nil {
			return in
		}
	}
	switch op := step.Op.(type) {
	case optimizer.Source:
		return x.newSource(step, op)
	case optimizer.Sink:
		return each(func() flow.Operator { return endpoint.NewSink(x.committers[step]) })
	case optimizer.Convert:
		if op.ToColumns {
			return each(op.Records.ToColumns)
		}
		return each(op.Records.FromColumns)
	case plan.Closure:
		return each(func() flow.Operator { return op.New(x.sides(step)) })
	case plan.Project:
		return each(func() flow.Operator { return calc.NewProject(op.Exprs) })
	case plan.Filter:
		return each(func() flow.Operator { return calc.NewFilter(op.Condition) })
	case plan.Explode:
		return each(func() flow.Operator { return calc.NewExplode(op.List, op.Keep) })
	case plan.Aggregate:
		return each(func() flow.Operator { return aggregate.New(op.Aggregate, op.Phase) })
	case plan.Over:
		return each(func() flow.Operator { return over.New(op.Over) })
	case optimizer.RankFilter:
		return each(func() flow.Operator { return aggregate.NewRankFilter(op.RankFilter) })
	case plan.Union, plan.Partition, plan.SideOutput:
		return each(relay.NewAll)
	case plan.First:
		if len(op.Keys) == 0 {
			return each(func() flow.Operator { return relay.NewFirst(op.Offset, op.N) })
		}
		return each(func() flow.Operator { return sort.NewTopN(spec.Sort{Input: step.Schema, Keys: op.Keys}, op.N) })
	case plan.Sort:
		return newSort(step, op)
	case optimizer.Sample:
		ranges := sort.NewRanges(spec.Sort{Input: step.Schema, Keys: op.Keys}, op.Partitions)
		in := each(ranges.Sampler)
		in.ranges = ranges
		return in
	case optimizer.Store:
		return x.newStore(step)
	case optimizer.Replay:
		return replaying(func() flow.Side { return x.sides(step)[0] })
	case optimizer.HashBuild:
		return x.newHashBuild(step, op)
	case optimizer.Join:
		return x.newJoin(step, op)
	case optimizer.RuntimeFilter:
		table := x.instance(step.Sides[0]).tables[0]
		return each(func() flow.Operator { return table.Filter(op.Keys) })
	case optimizer.Iterate:
		return x.newIteration(step, op)
	case plan.State:
		return replaying(func() flow.Side { return x.loop.read(op) })
	case optimizer.Changes:
		return replaying(func() flow.Side { return readStore(x.loop.slots[plan.StateSlot], false) })
	case optimizer.Upsert:
		return each(x.loop.solution.Upsert)
	}
	panic(fmt.Sprintf("engine: no operator for %T", step.Op))
}

func (x *execution) newSource(step *optimizer.Step, op optimizer.Source) *instance {
	var gates []<-chan struct{}
	for _, side := range step.Sides {
		gates = append(gates, x.instance(side).ready...)
	}
	scan := connector.Scan{Columns: op.Columns, Parallelism: step.Parallelism, Ranges: func() []connector.Range {
		ranges := slices.Clone(op.Ranges)
		for _, bound := range op.Bounds {
			table := x.instance(bound.Build).tables[0]
			select {
			case <-table.Ready():
				least, greatest := table.Bounds(bound.Key)
				ranges = append(ranges, connector.Range{Column: bound.Column, Min: least, Max: greatest})
			default:
			}
		}
		return ranges
	}}
	newInput := endpoint.NewSource(op.Source.Source, scan, gates)
	return &instance{input: func(int) flow.Input { return newInput() }}
}

func newSort(step *optimizer.Step, op plan.Sort) *instance {
	s := spec.Sort{Input: step.Schema, Keys: op.Keys}
	if !op.Global || step.Parallelism == 1 {
		return each(func() flow.Operator { return sort.NewPartition(s) })
	}
	global := sort.NewGlobal(s)
	in := each(global.Operator)
	in.shared = []io.Closer{global}
	return in
}

func (x *execution) newStore(step *optimizer.Step) *instance {
	store := spill.NewStore(x.shared, label(step), step.Schema, step.Parallelism)
	for partition := range step.Parallelism {
		if !x.place.Here(partition) {
			store.Omit(partition)
		}
	}
	in := each(store.Writer)
	in.store, in.ready = store, []<-chan struct{}{store.Ready()}
	if x.loop == nil || !x.loop.adopt(step, store) {
		in.shared = []io.Closer{store}
	}
	return in
}

// sides returns one subtask's readers of a step's sides, which are stores.
func (x *execution) sides(step *optimizer.Step) []flow.Side {
	sides := make([]flow.Side, len(step.Sides))
	for i, side := range step.Sides {
		sides[i] = readStore(x.instance(side).store, side.IsBroadcast())
	}
	return sides
}

// readStore returns one subtask's reader of its own partition, or of all.
func readStore(store *spill.Store, all bool) flow.Side {
	var reader *spill.Reader
	return func(ctx *flow.Context) (flow.Cursor, error) {
		if err := ctx.Wait(store.Ready()); err != nil {
			return nil, err
		}
		if reader != nil {
			reader.Close()
		}
		if all {
			reader = store.Open(ctx.Memory)
		} else {
			reader = store.Open(ctx.Memory, ctx.Subtask)
		}
		return reader, nil
	}
}
