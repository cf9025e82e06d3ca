package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/exchange"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/endpoint"
	"github.com/millrace/millrace/sort"
	"github.com/millrace/millrace/vector"
)

// instantiatePart returns nil for a step of a batch job that is the same in one process.
func (x *execution) instantiatePart(step *optimizer.Step) *instance {
	switch op := step.Op.(type) {
	case optimizer.Source:
		if peers := x.peersOf(step); peers != nil {
			op.Source.Source = peers.Share(op.Source.Source)
			return x.newSource(step, op)
		}
	case optimizer.Sink:
		if !spread.TraitsOf(op.Sink.Sink).Undoes {
			expose := sync.OnceValue(func() error {
				return x.part.Expose(x.ctx, "it had written rows to "+label(step)+", which would repeat")
			})
			return each(func() flow.Operator { return exposing{endpoint.NewSink(x.committers[step]), expose} })
		}
	case plan.Sort: // the plan has given each subtask its range
		return each(func() flow.Operator { return sort.NewPartition(spec.Sort{Input: step.Schema, Keys: op.Keys}) })
	case optimizer.Replay:
		for _, out := range x.outputs[step] {
			if e := out.consumer.Inputs[out.index]; e.Ship == spec.Range {
				return x.newRangeReplay(step, e.Sample)
			}
		}
	}
	return nil
}

// exposing is a sink whose rows cannot be taken back.
type exposing struct {
	flow.Operator
	expose func() error
}

func (e exposing) Push(batch *vector.Batch) error {
	if err := e.expose(); err != nil {
		return err
	}
	return e.Operator.Push(batch)
}

// newRangeReplay replays stored rows once the workers have pooled their samples of them.
func (x *execution) newRangeReplay(step, sample *optimizer.Step) *instance {
	pool := sync.OnceValue(func() error {
		ranges := x.instance(sample).ranges
		all, err := spread.Gather(x.ctx, x.part.Epoch, x.topic("samples", step), x.place.Holders(step.Parallelism), ranges.Export())
		ranges.Import(slices.Concat(all...))
		return err
	})
	return replaying(func() flow.Side {
		stored := x.sides(step)[0]
		return func(ctx *flow.Context) (flow.Cursor, error) {
			cursor, err := stored(ctx)
			if err != nil {
				return nil, err
			}
			return cursor, pool()
		}
	})
}

// topic names a step's business in this execution, for a link.
func (x *execution) topic(what string, step *optimizer.Step) string {
	superstep := 0
	if x.loop != nil {
		superstep = x.loop.superstep
	}
	return fmt.Sprintf("%s/%d/%d", what, step.ID, superstep)
}

// peersOf returns nil for a source that one process reads.
func (a *attempt) peersOf(step *optimizer.Step) *endpoint.Peers {
	if a.part == nil || a.place.Holders(step.Parallelism) == 1 {
		return nil
	}
	return &endpoint.Peers{Place: a.place, Gather: func(ctx context.Context, listing []string) ([][]string, error) {
		return spread.Gather(ctx, a.part.Epoch, fmt.Sprint("splits/", step.ID), a.place.Holders(step.Parallelism), listing)
	}}
}

// recovered is endpoint.StreamSink's hook: the leader settles what earlier epochs left, before any worker writes.
func (a *attempt) recovered(step *optimizer.Step, sink optimizer.Sink) func(call func() error) error {
	if a.part == nil || spread.TraitsOf(sink.Sink.Sink).Returns {
		return nil
	}
	return func(call func() error) error {
		if p := a.part; p.Self == 0 {
			// Discarding the output of a later epoch would lose it, so make sure that there is none.
			if err := p.Reserve(p.live, 0); err != nil {
				return err
			}
			if err := call(); err != nil {
				return err
			}
		}
		return a.part.Meet(a.part.live, fmt.Sprint("recovered/", step.ID), a.place.Holders(step.Parallelism))
	}
}

// pendingRows counts those of all workers, who thus agree on when an iteration ends.
func (it *iteration) pendingRows(own int64) (int64, error) {
	p := it.outer.part
	if p == nil {
		return own, nil
	}
	all, err := spread.Gather(p.live, p.Epoch, fmt.Sprintf("pending/%d/%d", it.step.ID, it.superstep), len(p.Workers), own)
	var total int64
	for _, rows := range all {
		total += rows
	}
	return total, err
}

// carriers returns a task for each channel that leaves or enters this worker.
func (x *execution) carriers() (tasks []func()) {
	for out, e := range x.exchanges {
		for _, remote := range e.Remotes() {
			name := fmt.Sprintf("%s/%d/%d/%d", x.topic("rows", out.consumer), out.index, remote.Producer, remote.Consumer)
			tasks = append(tasks, x.part.help(x.attempt, func() error { return x.carry(remote, name, label(out.consumer)) }))
		}
	}
	return tasks
}

func (x *execution) carry(remote *exchange.Remote, name, consumer string) error {
	p := x.part
	if remote.Outbound {
		link, err := p.Dial(p.live, x.place.Owner(remote.Consumer), name)
		if err != nil {
			return err
		}
		return remote.Send(p.live, link, x.Streaming)
	}
	link, err := p.Accept(p.live, name)
	if err != nil {
		return err
	}
	account := x.shared.Budget.NewAccount(consumer, memory.AnyNode)
	account.Reserve().Resize(int64(p.Window))
	return remote.Receive(p.live, link, x.Streaming, account)
}
