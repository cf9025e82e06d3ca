package engine

import (
	"context"
	"errors"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/objects"
)

// Checkpoint takes a checkpoint now, and returns when its output is committed. A job
// with no checkpoint folder stores nothing, but its rows so far have then reached the sinks.
func (j *Job) Checkpoint(ctx context.Context) error { return j.request(ctx, checkpoint.Request{}, "") }

// Savepoint writes the job's state to an empty folder or address, as a savepoint that
// depends on nothing else. The job goes on, also if that fails.
func (j *Job) Savepoint(ctx context.Context, folder string) error {
	if folder == "" {
		return errors.New("a savepoint needs a folder")
	}
	return j.request(ctx, checkpoint.Request{}, folder)
}

// StopOptions say how [Job.Stop] ends a job.
type StopOptions struct {
	// Savepoint, if set, is the folder for one.
	Savepoint string
	// Drain ends the input first, so that all windows and event-time timers fire. The job then counts as finished.
	Drain bool
	// Leave, on a cluster and without the other two, stops only this worker: the rest go on from that checkpoint.
	// A job that has no checkpoint folder stops on all.
	Leave bool
}

// Stop ends a streaming job at a last checkpoint, commits its output, and waits for its end.
// Open windows stay open, for a later run that resumes.
func (j *Job) Stop(ctx context.Context, options StopOptions) error {
	if j.enrolment != nil && j.graph.Streaming && !j.settings.batchMode && options == (StopOptions{Leave: true}) {
		return j.leave(ctx)
	}
	err := j.request(ctx, checkpoint.Request{Stop: true, Drain: options.Drain}, options.Savepoint)
	if err != nil && (options.Savepoint != "" || !errors.Is(err, errJobEnded)) {
		return err
	}
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (j *Job) request(ctx context.Context, request checkpoint.Request, savepoint string) (err error) {
	if !j.graph.Streaming || j.settings.batchMode {
		return errors.New("a batch job has no checkpoints; wait for it, or cancel it")
	}
	if savepoint != "" {
		if request.Savepoint, err = checkpoint.StorageAt(savepoint); err != nil {
			return err
		}
		// A job must not stop for a savepoint that is bound to fail.
		if err := checkpoint.CheckTarget(objects.WithSettings(j.storage.watch(ctx), objects.SettingsOf(j.ctx)), request.Savepoint); err != nil {
			return err
		}
	}
	answer := make(chan error, 1)
	request.Answer = answer
	select {
	case j.requests <- request:
	case <-j.done:
		return errJobEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
