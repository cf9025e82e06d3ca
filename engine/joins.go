package engine

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/join"
)

func (x *execution) newHashBuild(step *optimizer.Step, op optimizer.HashBuild) *instance {
	in, tables := &instance{}, 1
	if op.Algorithm == optimizer.PartitionedTable {
		tables = x.place.Count(step.Parallelism)
	}
	for range tables {
		table := join.NewHash(x.shared, label(step), op.Join.Join, op.Reused)
		in.tables, in.shared, in.ready = append(in.tables, table), append(in.shared, table), append(in.ready, table.Ready())
	}
	in.operator = perTable(x.place, in.tables, (*join.Hash).Build, op.Algorithm)
	return in
}

func (x *execution) newJoin(step *optimizer.Step, op optimizer.Join) *instance {
	switch op.Algorithm {
	case optimizer.Merge:
		return each(func() flow.Operator { return join.NewMerge(op.Join, x.sides(step)[0]) })
	case optimizer.NestedLoops:
		return each(func() flow.Operator { return join.NewLoops(op.Join, x.sides(step)[0]) })
	case optimizer.SolutionLookup:
		return each(func() flow.Operator { return x.loop.solution.Lookup(op.Join) })
	}
	in := &instance{}
	var passes []*join.Pass
	for _, table := range x.instance(step.Sides[0]).tables {
		pass := table.NewPass()
		passes, in.shared = append(passes, pass), append(in.shared, pass)
	}
	in.operator = perTable(x.place, passes, (*join.Pass).Operator, op.Algorithm)
	return in
}

// perTable makes each subtask's operator from this process's one shared table, or from its own.
func perTable[T any](place *spread.Placement, tables []T, newOperator func(T) flow.Operator, algorithm optimizer.Algorithm) func(int) flow.Operator {
	return func(subtask int) flow.Operator {
		switch {
		case algorithm != optimizer.SharedTable:
			return alone{newOperator(tables[place.Count(subtask)])}
		case place != nil:
			return amongLocal{newOperator(tables[0]), place}
		}
		return newOperator(tables[0])
	}
}

// amongLocal runs an operator as if this worker's subtasks were the only ones.
type amongLocal struct {
	flow.Operator
	place *spread.Placement
}

func (a amongLocal) Open(ctx *flow.Context, out flow.Output) error {
	local := *ctx
	local.Subtask, local.Parallelism = a.place.Count(ctx.Subtask), a.place.Count(ctx.Parallelism)
	return a.Operator.Open(&local, out)
}

// alone runs an operator as if its subtask were the only one.
type alone struct{ flow.Operator }

func (a alone) Open(ctx *flow.Context, out flow.Output) error {
	only := *ctx
	only.Subtask, only.Parallelism = 0, 1
	return a.Operator.Open(&only, out)
}
