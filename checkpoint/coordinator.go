package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/state"
)

// Barrier starts a checkpoint.
type Barrier struct {
	ID int64
	// Last stops the job: nothing is read or fired after it.
	Last bool
}

// Part is one subtask's state of one operator.
type Part struct {
	Operator, Name     string
	Index, Parallelism int
	Subtask
}

// Report is what tasks answer to a barrier.
type Report struct {
	Parts []Part
	// Alignment and Sync are the longest that a task waited for barriers, and paused for its snapshot.
	Alignment, Sync time.Duration
}

// Tasks are all the tasks of a job, as the coordinator sees them.
type Tasks interface {
	// Begin lets them run, once all have opened and restored.
	Begin()
	// Snapshot returns when the barrier has passed every task and their keyed state is in files. With nil files it takes none.
	Snapshot(ctx context.Context, barrier Barrier, files state.Files) (Report, error)
	// Commit tells the operators that the checkpoint is complete, and waits for them.
	Commit(ctx context.Context) error
	// Drain makes the sources end.
	Drain()
	// Ended is closed when every operator has had all its input.
	Ended() <-chan struct{}
}

// Request asks for a checkpoint out of turn.
type Request struct {
	// Savepoint, if set, gets a copy. If that fails the job goes on, unless it is stopping.
	Savepoint   connector.Storage
	Stop, Drain bool
	// Answer must have room for one.
	Answer chan<- error
}

// Phase is a step of a checkpoint.
type Phase string

// The phases, in order.
const (
	Triggered Phase = "triggered"
	Uploaded  Phase = "uploaded"
	Completed Phase = "completed"
	Committed Phase = "committed"
)

// Progress describes a checkpoint that has reached a phase.
type Progress struct {
	ID        int64
	Phase     Phase
	Started   time.Time
	Savepoint connector.Storage
	// Stopping is set for the last checkpoint of a job that was asked to stop.
	Stopping bool
	// These are known from Completed on. Manifest is nil if nothing is stored.
	Manifest        *Manifest
	Alignment, Sync time.Duration
}

// Coordinator takes a job's checkpoints, one at a time. If one fails, so does the job's attempt.
type Coordinator struct {
	JobID, JobName string
	// Folder returns nil for a job that stores none, unless one is needed for a savepoint.
	Folder func(needed bool) (*Folder, error)
	// Interval is 0 for no periodic checkpoints.
	Interval, MinPause, Timeout time.Duration
	Requests                    <-chan Request
	// Observe hears of each phase. Its error fails the checkpoint.
	Observe func(Progress) error

	lastID int64
}

// Run coordinates one attempt until its last checkpoint is committed. It reports whether the job finished, and was not just stopped.
func (c *Coordinator) Run(ctx context.Context, tasks Tasks) (finished bool, err error) {
	tasks.Begin()
	timer := time.NewTimer(c.Interval)
	defer timer.Stop()
	due := timer.C
	if c.Interval == 0 {
		due = nil
	}
	for {
		var request Request
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-tasks.Ended():
			return true, c.serve(ctx, tasks, Request{Stop: true}, true)
		case request = <-c.Requests:
		case <-due:
		}
		if request.Drain {
			tasks.Drain()
			select {
			case <-tasks.Ended():
			case <-ctx.Done():
			}
		}
		started := time.Now()
		if err := c.serve(ctx, tasks, request, request.Drain); err != nil || request.Stop {
			return request.Drain, err
		}
		timer.Reset(max(c.Interval-time.Since(started), c.MinPause))
	}
}

func (c *Coordinator) serve(ctx context.Context, tasks Tasks, request Request, finished bool) error {
	folder, err := c.Folder(request.Savepoint != nil)
	var manifest *Manifest
	if err == nil {
		manifest, err = c.take(ctx, tasks, folder, request, finished)
	}
	answer := err
	if err == nil && request.Savepoint != nil {
		if answer = folder.Export(ctx, manifest, request.Savepoint); request.Stop {
			err = answer
		}
	}
	if request.Answer != nil {
		request.Answer <- answer
	}
	return err
}

func (c *Coordinator) take(ctx context.Context, tasks Tasks, folder *Folder, request Request, finished bool) (manifest *Manifest, err error) {
	var files state.Files
	if c.lastID++; folder != nil {
		c.lastID, files = folder.NextID(), folder.Files()
	}
	progress := Progress{ID: c.lastID, Started: time.Now(), Savepoint: request.Savepoint, Stopping: request.Stop && request.Answer != nil}
	reach := func(phase Phase) error {
		progress.Phase = phase
		return c.Observe(progress)
	}
	job := ctx
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("it took more than %s; raise the timeout, or speed up what holds it", c.Timeout))
	defer cancel()
	defer func() {
		if err != nil && job.Err() == nil {
			err = fmt.Errorf("checkpoint %d: %w", progress.ID, err)
		}
	}()

	if err := reach(Triggered); err != nil {
		return nil, err
	}
	report, err := tasks.Snapshot(ctx, Barrier{ID: progress.ID, Last: request.Stop}, files)
	if err == nil {
		err = reach(Uploaded)
	}
	if err != nil {
		return nil, err
	}
	progress.Alignment, progress.Sync = report.Alignment, report.Sync
	if folder != nil {
		progress.Manifest = &Manifest{
			JobID: c.JobID, JobName: c.JobName, ID: progress.ID, Time: progress.Started, Duration: time.Since(progress.Started),
			Finished: finished, Operators: assemble(report.Parts),
		}
		if err := folder.Commit(ctx, progress.Manifest); err != nil {
			return nil, err
		}
	}
	if err := reach(Completed); err != nil {
		return nil, err
	}
	if err := tasks.Commit(ctx); err != nil {
		return nil, err
	}
	if folder != nil {
		err = folder.Sweep(ctx)
	}
	return progress.Manifest, errors.Join(err, reach(Committed))
}

func assemble(parts []Part) []Operator {
	var operators []Operator
	places := map[string]int{}
	for _, part := range parts {
		i, found := places[part.Operator]
		if !found {
			i, places[part.Operator] = len(operators), len(operators)
			operators = append(operators, Operator{ID: part.Operator, Name: part.Name, Subtasks: make([]Subtask, part.Parallelism)})
		}
		operators[i].Subtasks[part.Index] = part.Subtask
	}
	return operators
}
