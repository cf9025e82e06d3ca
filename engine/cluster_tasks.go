package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/internal/state"
)

// order is what the leader tells a follower's tasks to do. Each but exit has a receipt.
type order struct {
	Verb    string
	Barrier checkpoint.Barrier
	Outcome spread.Outcome
}

const (
	verbBegin   = "begin"
	verbPrepare = "prepare"
	verbTrigger = "trigger"
	verbCommit  = "commit"
	verbDrain   = "drain"
	verbExit    = "exit"
)

// receipt has a report if the order was to trigger. Own has each part's, which JSON leaves out.
type receipt struct {
	checkpoint.Report
	Own [][]byte
}

// coordinate is streamAttempt.coordinate for a worker.
func (p *part) coordinate(a *attempt, group *chain.Group) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer p.end()
	help := func(f func() error) { helpers.Go(p.help(a, f)) }
	ended := make(chan struct{})
	help(func() error {
		select {
		case <-group.Ended():
		case <-p.live.Done():
			return nil
		}
		err := p.Meet(p.live, "ended", len(p.Workers))
		if err == nil {
			close(ended)
		}
		return err
	})
	if slices.ContainsFunc(a.Steps, limitsDrift) {
		help(func() error { return p.tradePace(a) })
	}
	err := flow.Guard(func() (err error) {
		if err = group.Opened(p.live); err == nil && p.Self == 0 {
			err = p.lead(&allTasks{a: a, own: group, ended: ended}, help)
		} else if err == nil {
			err = p.follow(a, group, help)
		}
		if err != nil {
			return err
		}
		a.stream.stopped = p.outcome != spread.Finished
		p.calm.Store(true)
		return p.Meet(p.live, "calm", len(p.Workers))
	})
	if err != nil {
		a.job.abandonCheckpoint(err)
		a.fail(err)
		return
	}
	group.Exit()
}

func (a *attempt) noteBegun() {
	a.job.enrolment.hasRun = true
	a.job.enter(Running)
}

func (p *part) lead(tasks *allTasks, help func(func() error)) error {
	a, s := tasks.a, tasks.a.job.settings
	for worker := 1; worker < len(p.Workers); worker++ {
		link, err := p.AcceptFollower(p.live, "orders", worker) // it dials once its tasks have opened
		if err != nil {
			return err
		}
		tasks.followers = append(tasks.followers, link)
	}
	if s.checkpoints == nil && s.restarts.delay == nil {
		if err := p.Expose(p.live, "it has no checkpoints to go on from; give it a checkpoint folder that all workers share"); err != nil {
			return err
		}
	}
	desk := p.openDesk(a, help)
	coordinator := a.stream.newCoordinator(a)
	observe := coordinator.Observe
	coordinator.JobID, coordinator.Requests = p.jobID, desk.requests
	coordinator.Observe = func(progress checkpoint.Progress) (err error) {
		if s.checkpoints != nil && progress.Phase == checkpoint.Triggered {
			err = p.Reserve(p.live, progress.ID)
		} else if s.checkpoints != nil && progress.Phase == checkpoint.Completed {
			err = p.Complete(p.live, progress.ID)
		}
		if err != nil {
			return err
		}
		return observe(progress)
	}
	a.noteBegun()
	finished, err := coordinator.Run(p.live, tasks)
	if err != nil {
		return err
	}
	p.outcome = desk.close(finished)
	for _, link := range tasks.followers {
		if err := spread.Tell(link, order{Verb: verbExit, Outcome: p.outcome}); err != nil {
			return err
		}
	}
	return nil
}

func (p *part) follow(a *attempt, group *chain.Group, help func(func() error)) error {
	link, err := p.DialLeader(p.live, "orders")
	if err != nil {
		return err
	}
	var trigger func(context.Context) (checkpoint.Report, error)
	durable := func() error { return nil }
	for {
		o, err := spread.Hear[order](link)
		var r receipt
		switch {
		case err != nil:
		case o.Verb == verbBegin:
			a.noteBegun()
			group.Begin()
			help(func() error { return p.forwardPetitions(a) })
		case o.Verb == verbPrepare:
			var files state.Files
			if c := a.job.settings.checkpoints; c != nil {
				files, durable = checkpoint.Uploads(c.storage)
			}
			trigger = group.Prepare(o.Barrier, files)
		case o.Verb == verbTrigger && trigger != nil:
			if r.Report, err = trigger(p.live); err == nil {
				err = durable()
			}
			for _, part := range r.Parts {
				r.Own = append(r.Own, part.Own)
			}
		case o.Verb == verbCommit:
			err = group.Commit(p.live)
		case o.Verb == verbDrain:
			group.Drain()
		case o.Verb == verbExit:
			p.outcome = o.Outcome
			return nil
		default:
			err = spread.Malformed(fmt.Errorf("it orders %q", o.Verb))
		}
		if err == nil {
			err = spread.Tell(link, r)
		}
		if err != nil {
			return err
		}
	}
}

// allTasks is the checkpoint.Tasks of all workers.
type allTasks struct {
	a         *attempt
	own       *chain.Group
	followers []spread.Link
	ended     chan struct{}
}

// order has the followers obey while the leader does its own part. A link that fails ends the attempt, and so all waits.
func (t *allTasks) order(ctx context.Context, o order, own func() error) ([]receipt, error) {
	receipts, failures := make([]receipt, len(t.followers)), make([]error, len(t.followers))
	var waiting sync.WaitGroup
	for i, link := range t.followers {
		waiting.Go(t.a.part.help(t.a, func() (err error) {
			defer context.AfterFunc(ctx, link.Close)()
			if err = spread.Tell(link, o); err == nil {
				receipts[i], err = spread.Hear[receipt](link)
			}
			if failures[i] = err; err != nil && ctx.Err() != nil {
				failures[i] = fmt.Errorf("waiting for the worker at %s: %w", t.a.part.Workers[i+1].Address, context.Cause(ctx))
				return nil
			}
			return err
		}))
	}
	err := own()
	if err != nil && ctx.Err() == nil {
		t.a.fail(err)
	}
	waiting.Wait()
	return receipts, cmp.Or(err, cmp.Or(failures...))
}

// announce is order for what the coordinator takes no error of.
func (t *allTasks) announce(verb string, own func()) {
	if _, err := t.order(t.a.part.live, order{Verb: verb}, func() error { own(); return nil }); err != nil {
		t.a.fail(err)
	}
}

func (t *allTasks) Begin()                 { t.announce(verbBegin, t.own.Begin) }
func (t *allTasks) Drain()                 { t.announce(verbDrain, t.own.Drain) }
func (t *allTasks) Ended() <-chan struct{} { return t.ended }

func (t *allTasks) Snapshot(ctx context.Context, barrier checkpoint.Barrier, files state.Files) (report checkpoint.Report, err error) {
	trigger := t.own.Prepare(barrier, files)
	if _, err := t.order(ctx, order{Verb: verbPrepare, Barrier: barrier}, func() error { return nil }); err != nil {
		return report, err
	}
	receipts, err := t.order(ctx, order{Verb: verbTrigger}, func() (err error) {
		report, err = trigger(ctx)
		return err
	})
	if err != nil {
		return report, err
	}
	for _, r := range receipts {
		if len(r.Own) != len(r.Parts) {
			return report, spread.Malformed(fmt.Errorf("it has %d states of %d subtasks", len(r.Own), len(r.Parts)))
		}
		for i := range r.Parts {
			r.Parts[i].Own = r.Own[i]
		}
		report = checkpoint.Report{Parts: append(report.Parts, r.Parts...), Alignment: max(report.Alignment, r.Alignment), Sync: max(report.Sync, r.Sync)}
	}
	if folder := t.a.job.folder; folder != nil {
		err = folder.Adopt(ctx, report.Parts)
	}
	return report, err
}

func (t *allTasks) Commit(ctx context.Context) error {
	_, err := t.order(ctx, order{Verb: verbCommit}, func() error { return t.own.Commit(ctx) })
	return err
}

func limitsDrift(step *optimizer.Step) bool {
	op, ok := step.Op.(plan.Watermarks)
	return ok && op.MaxDrift > 0
}

// tradePace tells each worker's sources how far the slowest of the others has come.
func (p *part) tradePace(a *attempt) error {
	const every = 20 * time.Millisecond
	for round, others := 0, int64(flow.MaxTime); ; round++ {
		all, err := spread.Gather(p.live, p.Epoch, fmt.Sprint("pace/", round), len(p.Workers), a.stream.pacer.Trade(others))
		if err != nil {
			return err
		}
		all[p.Self] = flow.MaxTime
		others = slices.Min(all)
		a.stream.pacer.Trade(others)
		if !pause(p.live, every) {
			return nil
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
