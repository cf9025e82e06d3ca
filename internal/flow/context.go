package flow

import (
	"context"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
)

// Job is what all operators of one run share.
type Job struct {
	Budget *memory.Budget
	// Share is the part of the budget for which to size buffers: all of it, unless other jobs are running.
	Share    int64
	SpillDir string
	// Operators emit batches of at most BatchRows rows and, unless one row is
	// larger, about BatchBytes bytes, which is small under a small budget. They
	// accept larger ones.
	BatchRows  int
	BatchBytes int
	Parameters map[string]string
	// FinalOnly is set when a stream program runs in batch mode: the only watermark is
	// the last, and rolling aggregations emit just their final results.
	FinalOnly bool
	// Checkpointed is set if the job stores checkpoints that a later run may resume from.
	Checkpointed bool
	// Clock gives a streaming job its processing time.
	Clock Clock
	// Unyielding keeps Stream.Yield false, so that a checkpoint follows all that its rows and watermarks cause.
	Unyielding bool
	// Accumulators collects what user functions add up.
	Accumulators Accumulators
}

// Context is what one subtask of an operator knows of its job. It is cancelled
// when the job fails: every wait, and every long loop that pushes nothing, watches it.
type Context struct {
	context.Context
	*Job
	Name        string
	Subtask     int
	Parallelism int
	Superstep   int // from 1 inside an iteration, else 0
	// Memory is this instance's own, and is freed after Close. What other
	// subtasks read later needs an account of its own.
	Memory  *memory.Account
	Metrics *Metrics

	// Stream is nil in a batch job.
	Stream Stream
	// Mail is nil in a batch job. An Input that waits returns Dry when it rings.
	Mail *Mailbox
	// Waits times the task's waits. It may be nil.
	Waits *Waits
	// State is nil unless the plan calls the operator keyed.
	State state.Store
}

// Mine returns the parts that fall to this subtask when a checkpoint's are dealt out, without the empty ones.
func (c *Context) Mine(parts [][]byte) (mine [][]byte) {
	for i := c.Subtask; i < len(parts); i += c.Parallelism {
		if len(parts[i]) > 0 {
			mine = append(mine, parts[i])
		}
	}
	return mine
}

// Wait blocks until ready is closed or the job is cancelled.
func (c *Context) Wait(ready <-chan struct{}) error {
	select {
	case <-ready:
		return nil
	case <-c.Done():
		return context.Cause(c)
	}
}

// NoteSharedMemory counts this subtask's part of an account that all its peers fill.
func (c *Context) NoteSharedMemory(shared *memory.Account) {
	c.Metrics.NotePeak(c.Memory.Peak() + shared.Peak()/int64(c.Parallelism))
}

// Task returns the context as a reader or writer sees it, with an account for that one.
func (c *Context) Task(account *memory.Account) *connector.Task {
	return &connector.Task{
		Context: c.Context, Subtask: c.Subtask, Parallelism: c.Parallelism,
		BatchRows: c.BatchRows, BatchBytes: c.BatchBytes, Memory: account,
		CountBad: func(records int) { c.Metrics.BadRows.Add(int64(records)) },
		Report:   c.Metrics.Report,
	}
}
