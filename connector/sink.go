package connector

import (
	"context"

	"github.com/millrace/millrace/vector"
)

// Sink is a destination for rows. One that is also a fmt.Stringer gives plans and errors its name.
type Sink interface {
	// Begin is called once per run, before any input is read.
	Begin(ctx context.Context, write Write) (Committer, error)
}

// OrderedSink is a Sink that can keep sorted rows in order with several
// writers. Any other gets them through one writer.
type OrderedSink interface {
	// KeepsOrder reports that the sink honours Write.Ordered.
	KeepsOrder() bool
}

// Write says what a run writes to a sink.
type Write struct {
	Schema      vector.Schema
	Parallelism int
	// Ordered means that all rows of subtask i come before those of subtask i+1.
	Ordered bool

	// Streaming is set in a streaming job, where Begin is called again after each restart.
	Streaming bool
	// Unbounded is set if the job may never end, and so never call Committer.Commit.
	Unbounded bool
	// Checkpointed is set if a later run may resume this one. See [Transactional].
	Checkpointed bool
	// ID names the sink in every run that resumes from this job's checkpoints, and in no other job.
	// It has only letters, digits and hyphens.
	ID string
	// Changelog is the kinds of rows that will come. All the changes of one primary key reach one writer.
	Changelog Changelog
}

// Committer is one run's output. When every writer of a job has closed, the
// engine prepares all its committers and then commits them. If anything fails,
// it aborts those that have not committed.
type Committer interface {
	// NewWriter is called once by each subtask, concurrently.
	NewWriter(task *Task) (Writer, error)
	// Prepare does all that can fail, short of making the output visible.
	Prepare() error
	Commit() error
	// Abort removes what was written. No writer is running.
	Abort() error
}

// Writer takes one subtask's rows.
type Writer interface {
	// Write is lent the batch until it returns.
	Write(batch *vector.Batch) error
	// Close writes out what is buffered. It is called after a failure too, with Task.Context cancelled.
	Close() error
}
