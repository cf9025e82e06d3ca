package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// Group is this process's tasks in one attempt of a streaming job, and a checkpoint.Tasks.
// A task stays after its input has ended, to pass barriers on, until Exit.
type Group struct {
	tasks         []*streaming
	opened, ended *latch
	begin         chan struct{}
	round         atomic.Pointer[round]
}

// latch is closed when all tasks have reached it.
type latch struct {
	left atomic.Int32
	done chan struct{}
}

func newLatch(tasks int) *latch {
	l := &latch{done: make(chan struct{})}
	l.left.Store(int32(tasks) + 1)
	l.reach()
	return l
}

func (l *latch) reach() {
	if l.left.Add(-1) == 0 {
		close(l.done)
	}
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// round is a checkpoint in progress.
type round struct {
	checkpoint.Barrier
	stored    bool
	snapshots chan snapshot
}

// snapshot is one task's answer. A part that is keyed has an upload.
type snapshot struct {
	parts           []checkpoint.Part
	uploads         []state.Upload
	alignment, sync time.Duration
}

// NewGroup makes the tasks streaming ones.
func NewGroup(tasks []*Task) *Group {
	g := &Group{opened: newLatch(len(tasks)), ended: newLatch(len(tasks)), begin: make(chan struct{})}
	for _, t := range tasks {
		t.Context.Mail = flow.NewMailbox()
		t.stream = &streaming{group: g, running: t.prepare()}
		g.tasks = append(g.tasks, t.stream)
	}
	return g
}

// Opened waits until all operators have opened and restored.
func (g *Group) Opened(ctx context.Context) error { return await(ctx, g.opened.done) }
func (g *Group) Begin()                           { close(g.begin) }
func (g *Group) Ended() <-chan struct{}           { return g.ended.done }

func (g *Group) Snapshot(ctx context.Context, barrier checkpoint.Barrier, files state.Files) (checkpoint.Report, error) {
	return g.Prepare(barrier, files)(ctx)
}

// Prepare readies the tasks for a barrier that may come from other processes too. The function that it returns is Snapshot.
func (g *Group) Prepare(barrier checkpoint.Barrier, files state.Files) func(context.Context) (checkpoint.Report, error) {
	r := &round{Barrier: barrier, stored: files != nil, snapshots: make(chan snapshot, len(g.tasks))}
	g.round.Store(r)
	for _, t := range g.tasks {
		t.awaited.Store(true)
	}
	return func(ctx context.Context) (checkpoint.Report, error) {
		for _, t := range g.tasks {
			if t.Source {
				t.Context.Mail.Post(t.snapshot)
			}
		}
		return g.collect(ctx, r, files)
	}
}

func (g *Group) collect(ctx context.Context, r *round, files state.Files) (report checkpoint.Report, err error) {
	var uploading sync.WaitGroup
	var snapshots []snapshot
	failures := make([]error, len(g.tasks))
	for i := 0; i < len(g.tasks) && err == nil; i++ {
		select {
		case s := <-r.snapshots:
			snapshots = append(snapshots, s)
			uploading.Go(func() { failures[i] = s.upload(ctx, files) })
		case <-ctx.Done():
			err = fmt.Errorf("waiting for %s: %w", strings.Join(g.Awaited(), " and "), context.Cause(ctx))
		}
	}
	uploading.Wait()
	for _, s := range snapshots {
		report.Parts = append(report.Parts, s.parts...)
		report.Alignment, report.Sync = max(report.Alignment, s.alignment), max(report.Sync, s.sync)
	}
	return report, cmp.Or(err, cmp.Or(failures...))
}

func (s snapshot) upload(ctx context.Context, files state.Files) error {
	for i, upload := range s.uploads {
		if upload == nil {
			continue
		}
		if err := flow.Guard(func() error {
			handle, err := upload(ctx, files)
			s.parts[i].Keyed = &handle
			return err
		}); err != nil {
			return &operatorError{s.parts[i].Name, err}
		}
	}
	return nil
}

// Awaited names the tasks for which a checkpoint is waiting, from upstream to downstream.
func (g *Group) Awaited() (names []string) {
	for _, t := range g.tasks {
		if t.awaited.Load() {
			names = append(names, fmt.Sprintf("%s (subtask %d)", t.Head.Name, t.Context.Subtask))
		}
	}
	return names
}

func (g *Group) Commit(ctx context.Context) error {
	committed := newLatch(len(g.tasks))
	for _, t := range g.tasks {
		t.awaited.Store(true)
		t.Context.Mail.Post(func() error {
			err := t.commit()
			if err == nil {
				committed.reach()
			}
			return err
		})
	}
	if err := await(ctx, committed.done); err != nil {
		return fmt.Errorf("waiting for %s to commit: %w", strings.Join(g.Awaited(), " and "), err)
	}
	return nil
}

func (g *Group) Drain() {
	for _, t := range g.tasks {
		if t.Source {
			t.Context.Mail.Post(t.stopInput)
		}
	}
}

// Exit makes the tasks close their operators and return.
func (g *Group) Exit() {
	for _, t := range g.tasks {
		t.Context.Mail.Post(func() error { return errExit })
	}
}

// Query reads keyed state of a subtask of the operator with that state id.
func (g *Group) Query(ctx context.Context, id string, subtask int, name string, key []*vector.Vector) (vector.Value, bool, error) {
	type answer struct {
		value vector.Value
		found bool
		err   error
	}
	for _, t := range g.tasks {
		for _, l := range t.links {
			if l.State == nil || l.State.ID != id || t.Context.Subtask != subtask {
				continue
			}
			operator, ok := l.Operator.(flow.Queryable)
			if !ok {
				return vector.Value{}, false, fmt.Errorf("the state of %s cannot be queried; that of process functions and rolling aggregations can, "+
					"and in SQL that of GROUP BY without a window, of top-N and of deduplication that keeps the last row", l.Name)
			}
			var a answer
			answered := make(chan struct{})
			t.Context.Mail.Post(func() error {
				a.value, a.found, a.err = operator.Query(name, key)
				close(answered)
				return nil
			})
			if err := await(ctx, answered); err != nil {
				return vector.Value{}, false, err
			}
			return a.value, a.found, a.err
		}
	}
	return vector.Value{}, false, errors.New("another worker holds that key")
}

// Close frees the keyed state, once the tasks have returned and no Snapshot is running.
func (g *Group) Close() (err error) {
	for _, t := range g.tasks {
		for _, l := range t.links {
			if l.backend != nil {
				err = errors.Join(err, l.blame(flow.Guard(l.backend.Close)))
			}
			l.stateMemory.Close()
		}
	}
	return err
}
