package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
)

// attempt is one run of a job graph. A streaming job that restarts has several.
type attempt struct {
	*jobGraph
	job        *Job
	shared     *flow.Job
	ctx        context.Context
	cancel     context.CancelFunc
	slots      []chain.Slot
	stats      map[*optimizer.Step]*stepStats
	committers map[*optimizer.Step]connector.Committer
	stream     *streamAttempt // nil in a batch job
	part       *part          // nil unless the job is on a cluster
	past       *past          // guarded by the job's lock, and nil until the attempt runs

	failure sync.Once
	err     error
}

type stepStats struct {
	subtasks   []flow.Metrics
	waits      []flow.Waits    // of the tasks, if the step heads a chain
	exited     []atomic.Int64  // when each of those tasks last returned, in Unix nanoseconds, or 0 while it runs
	hot        [][]flow.HotKey // by input and producer
	supersteps int
	converged  bool
}

func (j *Job) newAttempt(ctx context.Context, graph *jobGraph) *attempt {
	s := j.settings
	a := &attempt{
		jobGraph: graph, job: j, slots: chain.Slots(graph.slots, s.pinning),
		stats: map[*optimizer.Step]*stepStats{}, committers: map[*optimizer.Step]connector.Committer{},
		shared: &flow.Job{
			Budget: s.budget.Budget, Share: graph.share, SpillDir: s.spillDir, Parameters: s.parameters,
			BatchRows: graph.batchRows, BatchBytes: graph.batchBytes,
			FinalOnly: s.batchMode, Checkpointed: s.checkpoints != nil, Clock: s.hooks.Clock, Unyielding: s.hooks.Unyielding,
		},
	}
	for _, step := range graph.Steps {
		a.stats[step] = &stepStats{subtasks: make([]flow.Metrics, step.Parallelism), waits: make([]flow.Waits, step.Parallelism)}
		a.stats[step].exited = make([]atomic.Int64, step.Parallelism)
		for i := range step.Parallelism {
			a.stats[step].subtasks[i].Watermark.Store(flow.MinTime)
		}
		for _, e := range step.Inputs {
			a.stats[step].hot = append(a.stats[step].hot, make([]flow.HotKey, e.From.Parallelism))
		}
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a
}

// write says what the attempt writes to a sink.
func (a *attempt) write(step *optimizer.Step, sink optimizer.Sink) connector.Write {
	write := connector.Write{Schema: step.Schema, Parallelism: step.Parallelism, Ordered: sink.Ordered}
	if a.Streaming {
		write.Streaming, write.Checkpointed, write.Changelog = true, a.shared.Checkpointed, sink.Changelog
		write.Unbounded = unboundedSource(a.Plan) != nil
		sum := sha256.Sum256([]byte(step.StateID))
		write.ID = fmt.Sprintf("%s-%x", a.jobID(), sum[:4])
	}
	return write
}

// jobID is the same on all workers.
func (a *attempt) jobID() string {
	if a.part != nil {
		return a.part.jobID
	}
	return a.job.ID()
}

// run takes the sinks through two phases, so that none commits unless all can.
func (a *attempt) run() error {
	defer a.cancel()
	a.checkTargets()
	a.forEachSink(func(step *optimizer.Step, sink optimizer.Sink) error {
		committer, err := sink.Sink.Sink.Begin(a.ctx, a.write(step, sink))
		if err == nil {
			a.committers[step] = committer
		}
		return err
	})
	if a.healthy() {
		(&execution{attempt: a}).run(a.chainsOf(nil))
	}
	a.forEachSink(func(step *optimizer.Step, _ optimizer.Sink) error { return a.committers[step].Prepare() })
	if a.part != nil && a.healthy() {
		if err := a.part.prepared(a); err != nil {
			a.fail(err)
		}
	}
	if a.healthy() {
		a.ctx = context.WithoutCancel(a.ctx) // committing some sinks and not others is worse than ignoring a cancel
	}
	a.forEachSink(func(step *optimizer.Step, _ optimizer.Sink) error {
		err := a.committers[step].Commit()
		if err == nil {
			delete(a.committers, step)
		}
		return err
	})

	err := a.err
	for step, committer := range a.committers {
		if abortErr := flow.Guard(committer.Abort); abortErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: cleaning up: %w", label(step), abortErr))
		}
	}
	return err
}

// checkTargets fails the job if two sinks would write one file, which would lose the rows of one.
func (a *attempt) checkTargets() {
	writers := map[string]*optimizer.Step{}
	a.forEachSink(func(step *optimizer.Step, sink optimizer.Sink) error {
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
func (a *attempt) forEachSink(f func(*optimizer.Step, optimizer.Sink) error) {
	for _, step := range a.Steps {
		if sink, ok := step.Op.(optimizer.Sink); ok && a.place.Count(step.Parallelism) > 0 && a.healthy() {
			if err := flow.Guard(func() error { return f(step, sink) }); err != nil {
				a.fail(fmt.Errorf("%s: %w", label(step), err))
			}
		}
	}
}

// healthy reports that the job has neither failed nor been cancelled. No task is running.
func (a *attempt) healthy() bool {
	if err := a.ctx.Err(); err != nil {
		a.fail(err)
	}
	return a.err == nil
}

// fail stops the job. Only the first error counts: the others follow from it.
func (a *attempt) fail(err error) {
	a.failure.Do(func() {
		a.err = err
		if cancelled := a.ctx.Err(); cancelled != nil {
			a.err = fmt.Errorf("the job was stopped: %w", cancelled)
			if cause := context.Cause(a.ctx); !errors.Is(cause, cancelled) {
				a.err = fmt.Errorf("%w: %w", a.err, cause)
			}
		}
		a.cancel()
		a.job.noteFailing()
	})
}

// chainsOf returns the chains that run in each superstep of a loop or, for nil, outside any.
func (a *attempt) chainsOf(loop *plan.Loop) []*vertex {
	var chains []*vertex
	for _, v := range a.chains {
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
