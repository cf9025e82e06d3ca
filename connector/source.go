// Package connector holds the interfaces that sources, sinks and file formats
// implement. Each is small and stays so: further abilities are optional
// interfaces beside them.
package connector

import (
	"context"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Source is a table that can be read in parallel. One that is also a
// fmt.Stringer gives plans and errors its name.
type Source interface {
	// Schema is called when the plan is built.
	Schema() (vector.Schema, error)
	// Splits is called once per run. The engine hands the splits out in order,
	// each to whichever subtask is free.
	Splits(ctx context.Context, scan Scan) ([]Split, error)
}

// Declarable is a Source that takes its schema from the user when there is one.
type Declarable interface {
	// Declare returns a source with exactly this schema.
	Declare(schema vector.Schema) (Source, error)
}

// Estimator is a Source that can guess its size for the optimizer.
type Estimator interface {
	Estimate() Statistics
}

// Statistics are guesses. Zero means unknown.
type Statistics struct {
	Rows     int64
	Distinct []int64 // by column of the schema; may be nil
	// Min and Max are the least and greatest value of each column, or NULL. Both may be nil.
	Min, Max []vector.Value
}

// Scan says what a run reads of a source.
type Scan struct {
	// Columns are the indexes in the schema of the columns that batches must
	// have, ascending. It is empty when only rows are counted.
	Columns     []int
	Parallelism int
	// Ranges returns conditions that every row which matters satisfies. A
	// source may use them to skip data; the engine filters again. The list grows
	// when a join's build side ends, so ask for each split. It may be nil, and
	// is safe for concurrent use.
	Ranges func() []Range

	// Streaming is set in a streaming job. Its splits should be [Resumable], and must
	// then not depend on Parallelism.
	Streaming bool
	// Ordered means that the order of rows matters, as it does for event time: what is
	// one sequence, such as a file, must be one split.
	Ordered bool
	// Checkpointed is set if an [Acknowledger] will hear of checkpoints.
	Checkpointed bool
	// Known has the IDs of the splits that the job has from a checkpoint or from earlier calls, and is nil
	// when the job starts afresh. It is lent until Splits returns, which must still list those splits.
	Known map[string]bool
}

// Range says that a column is not NULL and is within bounds, both included, as
// vector.Value.Compare orders values: NaN is above all numbers.
type Range struct {
	Column   int          // index in the source's schema
	Min, Max vector.Value // of the column's type; NULL means no bound
}

// Split is a part of a source that one subtask reads. It holds no resource until opened.
type Split interface {
	Open(task *Task) (Reader, error)
}

// Reader reads a split. One goroutine calls it.
type Reader interface {
	// Read lends a batch until the next call, and returns io.EOF at the end.
	Read() (*vector.Batch, error)
	Close() error
}

// Task is what a reader or writer knows of its subtask.
type Task struct {
	// Context is cancelled when the job stops. Every wait must watch it.
	Context     context.Context
	Subtask     int
	Parallelism int
	// Batches should hold at most BatchRows rows and about BatchBytes bytes,
	// which is small under a small budget and so suits I/O buffers too.
	BatchRows  int
	BatchBytes int
	// Memory is freed when the reader or writer has closed.
	Memory *memory.Account
	// CountBad reports records that were skipped or kept with NULLs.
	CountBad func(records int)
	// Report puts a trouble that is being retried in the job's status; "" clears it.
	Report func(trouble string)
}
