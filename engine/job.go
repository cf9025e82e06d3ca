package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
)

// job is one run of a job graph.
type job struct {
	*jobGraph
	shared     *flow.Job
	ctx        context.Context
	cancel     context.CancelFunc
	slots      []chain.Slot
	stats      map[*optimizer.Step]*stepStats
	committers map[*optimizer.Step]connector.Committer

	failure sync.Once
	err     error
}

type stepStats struct {
	subtasks   []flow.Metrics
	supersteps int
	converged  bool
}

func (r *runner) execute(ctx context.Context, sinks []*plan.Node) (*Result, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil; pass context.Background if there is no other")
	}
	start := time.Now()
	graph, err := r.compile(sinks)
	if err != nil {
		return nil, err
	}
	leave, err := r.budget.admit(ctx, graph, &r.settings)
	if err != nil {
		return nil, err
	}
	defer leave()
	j := &job{
		jobGraph: graph, slots: chain.Slots(graph.slots, r.pinning),
		stats: map[*optimizer.Step]*stepStats{}, committers: map[*optimizer.Step]connector.Committer{},
		shared: &flow.Job{
			Budget: r.budget.Budget, Share: graph.share, SpillDir: r.spillDir, Parameters: r.parameters,
			BatchRows: graph.batchRows, BatchBytes: graph.batchBytes,
		},
	}
	for _, step := range graph.Steps {
		j.stats[step] = &stepStats{subtasks: make([]flow.Metrics, step.Parallelism)}
	}
	j.ctx, j.cancel = context.WithCancel(ctx)
	defer j.cancel()
	if r.watch != nil {
		r.watch(j.rowsRead)
	}

	if err := j.run(); err != nil {
		return nil, err
	}
	return newResult(j, describe(sinks, graph), time.Since(start)), nil
}

// rowsRead counts what the sources have emitted. It may be called while the job runs.
func (j *job) rowsRead() (rows int64) {
	for step, stats := range j.stats {
		if _, ok := step.Op.(optimizer.Source); ok {
			for i := range stats.subtasks {
				rows += stats.subtasks[i].RowsOut.Load()
			}
		}
	}
	return rows
}

// run takes the sinks through two phases, so that none commits unless all can.
func (j *job) run() error {
	j.checkTargets()
	j.forEachSink(func(step *optimizer.Step, sink optimizer.Sink) error {
		committer, err := sink.Sink.Sink.Begin(j.ctx, connector.Write{Schema: step.Schema, Parallelism: step.Parallelism, Ordered: sink.Ordered})
		if err == nil {
			j.committers[step] = committer
		}
		return err
	})
	if j.healthy() {
		(&execution{job: j}).run(j.chainsOf(nil))
	}
	j.forEachSink(func(step *optimizer.Step, _ optimizer.Sink) error { return j.committers[step].Prepare() })
	if j.healthy() {
		j.ctx = context.WithoutCancel(j.ctx) // committing some sinks and not others is worse than ignoring a cancel
	}
	j.forEachSink(func(step *optimizer.Step, _ optimizer.Sink) error {
		err := j.committers[step].Commit()
		if err == nil {
			delete(j.committers, step)
		}
		return err
	})

	err := j.err
	for step, committer := range j.committers {
		if abortErr := flow.Guard(committer.Abort); abortErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: cleaning up: %w", label(step), abortErr))
		}
	}
	return err
}

// checkTargets fails the job if two sinks would write one file, which would lose the rows of one.
func (j *job) checkTargets() {
	writers := map[string]*optimizer.Step{}
	j.forEachSink(func(step *optimizer.Step, sink optimizer.Sink) error {
		if file, ok := sink.Sink.Sink.(interface{ Target() string }); ok && file.Target() != "" {
			if other := writers[file.Target()]; other != nil {
				return fmt.Errorf("%s writes %s too; give each sink its own path, or write their union", label(other), file.Target())
			}
			writers[file.Target()] = step
		}
		return nil
	})
}

// forEachSink calls f for the sinks in turn, as long as the job is healthy. No task is running.
func (j *job) forEachSink(f func(*optimizer.Step, optimizer.Sink) error) {
	for _, step := range j.Steps {
		if sink, ok := step.Op.(optimizer.Sink); ok && j.healthy() {
			if err := flow.Guard(func() error { return f(step, sink) }); err != nil {
				j.fail(fmt.Errorf("%s: %w", label(step), err))
			}
		}
	}
}

// healthy reports that the job has neither failed nor been cancelled. No task is running.
func (j *job) healthy() bool {
	if err := j.ctx.Err(); err != nil {
		j.fail(err)
	}
	return j.err == nil
}

// fail stops the job. Only the first error counts: the others follow from it.
func (j *job) fail(err error) {
	j.failure.Do(func() {
		j.err = err
		if cancelled := j.ctx.Err(); cancelled != nil {
			j.err = fmt.Errorf("the job was stopped: %w", cancelled)
			if cause := context.Cause(j.ctx); !errors.Is(cause, cancelled) {
				j.err = fmt.Errorf("%w: %w", j.err, cause)
			}
		}
		j.cancel()
	})
}

// chainsOf returns the chains that run in each superstep of a loop or, for nil, outside any.
func (j *job) chainsOf(loop *plan.Loop) []*vertex {
	var chains []*vertex
	for _, v := range j.chains {
		if v.head().Loop == loop {
			chains = append(chains, v)
		}
	}
	return chains
}

// label names a step in errors.
func label(step *optimizer.Step) string {
	text, _ := step.Describe()
	if step.Name != "" {
		text += fmt.Sprintf(" %q", step.Name)
	}
	if step.Site != "" {
		text += " at " + step.Site
	}
	return text
}
