package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spread"
)

// part is what an attempt has beyond a local one when it is one worker's part of an epoch.
type part struct {
	*spread.Epoch
	// live bounds the links between tasks. It ends when they have, or with the attempt.
	live context.Context
	end  context.CancelFunc
	// calm is set when all that matters has crossed the links, so that their end is no failure.
	calm    atomic.Bool
	helpers sync.WaitGroup
	jobID   string
	outcome spread.Outcome // if the attempt succeeds
	reports atomic.Pointer[[]report]
}

// runEpoch runs this worker's subtasks, and returns how the job stands after them.
func (j *Job) runEpoch(epoch *spread.Epoch) (spread.Outcome, error) {
	graph, err := j.settings.compileFor(epoch, j.sinks)
	if err != nil {
		return spread.Failed, err
	}
	leave, err := j.settings.budget.admit(j.ctx, graph, j.settings)
	if err != nil {
		return spread.Failed, err
	}
	defer leave()
	a := j.newAttempt(epoch.Context, graph)
	p := &part{Epoch: epoch, jobID: epoch.Lineage, outcome: spread.Finished}
	p.live, p.end = context.WithCancel(a.ctx)
	a.part = p
	own := chain.Slots(max(graph.place.Count(graph.slots), 1), j.settings.pinning)
	for subtask := range a.slots {
		a.slots[subtask] = own[graph.place.Count(subtask)%len(own)]
	}

	err = flow.Guard(func() error { return p.run(a) })
	a.cancel()
	p.helpers.Wait()
	if cause := context.Cause(epoch.Context); cause != nil && errors.Is(err, cause) {
		err = cause
	}
	if err != nil {
		return spread.Unsettled, err
	}
	return p.outcome, nil
}

func (s *settings) compileFor(epoch *spread.Epoch, sinks []*plan.Node) (graph *jobGraph, err error) {
	place := spread.Place(epoch.Workers, epoch.Self)
	cluster := optimizer.Cluster{Workers: len(epoch.Workers), ReturnsOnce: s.cluster.ReturnsOnce()}
	err = flow.Guard(func() error {
		optimized, err := optimizer.OptimizeFor(cluster, sinks, cmp.Or(s.totalParallelism, min(place.Slots(), keys.Groups)), s.unchained)
		if err != nil {
			return err
		}
		graph = fuse(optimized)
		graph.place = place
		return graph.checkMinimum(s.budget.Limit())
	})
	return graph, err
}

func (p *part) run(a *attempt) error {
	j := a.job
	if err := p.agree(a); err != nil {
		a.fail(err)
		return a.err
	}
	if a.Streaming && a.stream.own && a.stream.manifest != nil && a.stream.manifest.Finished {
		if p.Self > 0 {
			return p.awaitEnd()
		}
		return a.republish()
	}
	if p.Self > 0 && j.settings.cluster.ReturnsOnce() && j.findSink(func(t spread.Traits) bool { return !t.Spreads }) != nil {
		j.log(slog.LevelInfo, "the leader writes the result", slog.String("leader", p.Workers[0].Address))
	}
	if j.setCurrent(a); !a.Streaming {
		j.enter(Running)
	}
	running := a.ctx
	p.helpers.Go(func() { _ = flow.Guard(func() error { return p.shareReports(running, a) }) }) // they only inform
	if err := a.run(); err != nil {
		return err
	}
	j.enrolment.committed = a
	return p.awaitOthers(a)
}

// awaitOthers follows this worker's commit. The job has finished once all that write have committed.
func (p *part) awaitOthers(a *attempt) error {
	writers := 1
	for _, step := range a.Steps {
		if _, ok := step.Op.(optimizer.Sink); ok {
			writers = max(writers, a.place.Holders(step.Parallelism))
		}
	}
	if p.Self < writers {
		// A leader that leaves may hang up before its answer is out, and another epoch follows anyway.
		if err := p.Meet(p.Context, "committed", writers); err != nil && p.outcome != spread.Unsettled {
			return err
		}
	}
	if writers < len(p.Workers) {
		// The end of the epoch would cut off a slow worker before it has the job's counts. A dead one must fail nothing.
		ctx, cancel := context.WithTimeout(p.Context, farewell)
		defer cancel()
		_ = p.Meet(ctx, "done", len(p.Workers))
	}
	if p.Self >= writers {
		return p.awaitEnd()
	}
	return nil
}

// awaitEnd leaves the outcome to other workers.
func (p *part) awaitEnd() error {
	<-p.Context.Done()
	p.outcome = spread.Unsettled
	return nil
}

// terms are what workers compare before they run. The leader's say where all start from.
type terms struct {
	Plan, JobID string
	Checkpoint  int64
}

func (p *part) agree(a *attempt) (err error) {
	j, c := a.job, a.job.settings.checkpoints
	own, from := terms{Plan: digest(describe(j.sinks, a.jobGraph).Optimized, ""), JobID: p.jobID}, origin{own: c != nil}
	if j.folder = nil; c != nil && p.Self == 0 {
		pointer := checkpoint.Pointer{Lineage: p.Lineage, Latest: p.Checkpoint, Reserved: p.Reserved, Move: p.Complete}
		if j.folder, from.manifest, err = checkpoint.OpenShared(a.ctx, c.storage, c.retain, c.fallBack, pointer); err != nil {
			return err
		}
		if from.files, own.JobID = j.folder.Files(), j.folder.JobID(); from.manifest != nil {
			own.Checkpoint = from.manifest.ID
		}
	}
	all, err := spread.Gather(a.ctx, p.Epoch, "terms", len(p.Workers), own)
	if err != nil {
		return err
	}
	if other := slices.IndexFunc(all, func(t terms) bool { return t.Plan != all[0].Plan }); other >= 0 {
		return fmt.Errorf("the workers at %s and %s planned the job differently, as they do if they see different files; give all the same inputs, at the same paths",
			p.Workers[0].Address, p.Workers[other].Address)
	}
	if p.jobID = all[0].JobID; !a.Streaming {
		return nil
	}
	if c != nil {
		from.address = c.storage.String()
	}
	if c != nil && p.Self > 0 {
		if from.manifest, from.files, err = checkpoint.Follow(a.ctx, c.storage, p.jobID, all[0].Checkpoint); err != nil {
			return err
		}
	}
	if err := j.checkNotSuperseded(from); err != nil {
		return err
	}
	if address := j.settings.restoreFrom; from.manifest == nil && address != "" {
		from = origin{address: address}
		if from.manifest, from.files, err = checkpoint.Load(a.ctx, address); err != nil {
			return err
		}
	}
	a.beginStream(from)
	if m := from.manifest; m != nil && (!from.own || !m.Finished) {
		if !j.enrolment.hasRun {
			j.restored = m.ID
		}
		j.logResuming(from, !j.enrolment.hasRun)
		j.noteRestore(m, from.address)
		return j.checkDropped(m)
	}
	return nil
}

// prepared returns when every worker's sinks have prepared, with the counts of all.
func (p *part) prepared(a *attempt) error {
	if err := p.gatherReports(a.ctx, a, "prepared"); err != nil {
		return err
	}
	p.adoptCounts(a)
	if err := a.shared.Accumulators.Combine(func(round int, own map[string][]byte) ([]map[string][]byte, error) {
		return spread.Gather(a.ctx, p.Epoch, fmt.Sprint("accumulators/", round), len(p.Workers), own)
	}); err != nil {
		return err
	}
	for step := range a.committers {
		if sink := step.Op.(optimizer.Sink).Sink.Sink; !a.Streaming && !spread.TraitsOf(sink).Returns {
			return p.Expose(a.ctx, "it was committing its output, which may be whole, partial or absent: check it before running the job again")
		}
	}
	return nil
}

// help runs f beside the tasks. Its error fails the attempt, unless all is calm.
func (p *part) help(a *attempt, f func() error) func() {
	return func() {
		if err := flow.Guard(f); err != nil && !p.calm.Load() {
			a.fail(err)
		}
	}
}
