package flow

import (
	"context"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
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
	}
}

// Metrics are one subtask's counts for one operator. Operators add to
// SpilledBytes and BadRows; the runtime keeps the others.
type Metrics struct {
	RowsIn       atomic.Int64
	RowsOut      atomic.Int64
	BusyNanos    atomic.Int64
	PeakBytes    atomic.Int64
	SpilledBytes atomic.Int64
	BadRows      atomic.Int64
}

// NotePeak raises PeakBytes to bytes. Only the subtask's goroutine calls it.
func (m *Metrics) NotePeak(bytes int64) { m.PeakBytes.Store(max(m.PeakBytes.Load(), bytes)) }
