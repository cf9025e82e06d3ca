// Package spill keeps rows that do not fit in memory. A [Writer] turns batches
// into a [Run] of blocks in a [File], and a [Reader] hands them back in order.
// A [Store] holds a whole data set, in memory as far as the budget allows.
package spill

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
)

// Extent locates a block in a File.
type Extent = memory.Extent

// File is a spill file that any number of runs share. It is safe for concurrent use.
type File struct {
	*memory.SpillFile
	job     *flow.Job
	metrics *flow.Metrics
}

// NewFile returns a file that opens on its first write. It may outlive ctx.
func NewFile(ctx *flow.Context) *File {
	return &File{memory.NewSpillFile(ctx.SpillDir), ctx.Job, ctx.Metrics}
}

// Write appends a block, and counts its size before compression as spilled.
func (f *File) Write(data []byte) (Extent, error) {
	e, err := f.SpillFile.Write(data)
	f.metrics.SpilledBytes.Add(int64(e.Size))
	return e, err
}
