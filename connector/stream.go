package connector

import (
	"context"
	"time"
)

// Unbounded is a Source that may never end. A streaming job reads all its splits at once, each
// on its own goroutine, so Read simply waits for data. It should return as soon as it has any.
// A Split may have the method too, and so differ from its source: those that end, such as
// the files of a watched folder, are read a few at a time.
type Unbounded interface {
	IsUnbounded() bool
}

// Discovering is a Source that gains splits while it is read. Its Splits is called again
// and again, and the splits, which must be [Resumable], with an ID that is new are added.
type Discovering interface {
	// DiscoveryInterval returns the time between calls, or 0 for only one.
	DiscoveryInterval() time.Duration
}

// Resumable is a Split that a checkpointed job can go on with. Its readers are [Positioned].
type Resumable interface {
	// ID is unique within the source, and the same in every run. It is stored and shown, so it holds no secret.
	ID() string
	// Resume is Open, for the rows after a position.
	Resume(task *Task, position []byte) (Reader, error)
}

// Positioned is a Reader of a [Resumable] split.
type Positioned interface {
	// AppendPosition appends the place that follows the last batch read. It is called after
	// opening and after each batch. Checkpoints store it, so later releases must understand it.
	AppendPosition(dst []byte) []byte
}

// Acknowledger is a [Resumable] split that tells its origin how far it is safe to forget.
type Acknowledger interface {
	// Acknowledge is called when a checkpoint with that position is complete: while
	// the reader is in Read, perhaps, or after it has closed. Its error fails the job.
	Acknowledge(ctx context.Context, position []byte) error
}

// Staged is a Split that is opened only when all those of a lower stage have ended. Others have stage 0.
type Staged interface {
	Stage() int
}

// Flusher is a Writer that buffers. A streaming job flushes it when its input runs dry.
type Flusher interface {
	// Flush starts to write out what is buffered. With sync, which precedes each checkpoint, it
	// returns only when that is durable: for a writer that is not [Transactional], at least once.
	Flush(sync bool) error
}

// Transactional is a Writer whose rows take effect in two phases, and so exactly once. Its Committer is a [Publisher].
type Transactional interface {
	// Prepare makes the rows written since the last call durable, but not visible, and returns what Publish needs
	// to show them, or nil for nothing. It is called at each checkpoint, which stores the result, and last
	// with end set. A job without checkpoints calls it about once a second if it is unbounded.
	Prepare(end bool) (committable []byte, err error)
}

// Publisher is the Committer of [Transactional] writers.
type Publisher interface {
	// Recover is called before NewWriter, with the committables of the checkpoint that the job starts from,
	// if any, which may have been published already. It publishes them, and then discards whatever
	// else earlier runs with this Write.ID left unpublished.
	Recover(committables [][]byte) error
	// Publish is called once the checkpoint is complete, on the goroutine of the writer that
	// prepared it and before that one's next Prepare. Neither Writer.Close nor Committer.Abort may
	// discard what was prepared and not yet published: the next run's Recover decides.
	Publish(committable []byte) error
}
