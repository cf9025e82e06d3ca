// Package flow holds the contracts between operators and the runtime.
package flow

import (
	"errors"
	"io"

	"github.com/millrace/millrace/vector"
)

// ErrDone is what Push returns when the receiver needs no more input. It is
// not a failure: an operator passes it on, and the source stops early.
var ErrDone = errors.New("no more input is needed")

// Output receives batches.
type Output interface {
	// Push lends a batch until it returns. The receiver changes nothing in it.
	Push(batch *vector.Batch) error
}

// OutputFunc makes a function an Output.
type OutputFunc func(batch *vector.Batch) error

// Push calls f.
func (f OutputFunc) Push(batch *vector.Batch) error { return f(batch) }

// FlushReason says why an operator is flushed.
type FlushReason uint8

const (
	// Idle means that the input has run dry for now: emit partial batches.
	Idle FlushReason = iota
	// Barrier precedes a snapshot: emit whatever the snapshot will not hold.
	Barrier
	// End means that the input is over: emit everything. It comes once, also after ErrDone.
	End
)

// Operator is one subtask's instance of a step. One goroutine makes all its
// calls: Open, Restore if the job is a streaming one, any number of Push, Flush and
// Snapshot, and Close, which also follows a failure of any of them.
//
// The runtime drops empty batches, flushes operators in chain order, names the
// operator in its errors, and turns its panics into errors.
type Operator interface {
	Open(ctx *Context, out Output) error
	Output
	Flush(reason FlushReason) error
	// Snapshot writes what is not in keyed state, led by a version. It must push nothing.
	Snapshot(w io.Writer) error
	// Restore is given what each subtask wrote in the checkpoint that the job starts
	// from, by its index then; nil on a fresh start. See [Context.Mine].
	Restore(parts [][]byte) error
	// Close releases files and goroutines. The runtime frees Context.Memory after it.
	Close() error
}

// Stateless completes an operator that keeps nothing across a barrier.
type Stateless struct{}

func (Stateless) Flush(FlushReason) error  { return nil }
func (Stateless) Snapshot(io.Writer) error { return nil }
func (Stateless) Restore([][]byte) error   { return nil }
func (Stateless) Close() error             { return nil }

var errBounded = errors.New("this operator works on bounded input only, and cannot be checkpointed")

// Bounded completes an operator that holds its input until the end.
type Bounded struct{}

func (Bounded) Snapshot(io.Writer) error { return errBounded }
func (Bounded) Restore([][]byte) error   { return errBounded }
func (Bounded) Close() error             { return nil }

// Cursor hands out batches on demand.
type Cursor interface {
	// Next lends a batch that is not empty until the next call. It returns nil at the end.
	Next() (*vector.Batch, error)
}

// Drain pushes the rest of a cursor to out.
func Drain(cursor Cursor, out Output) error {
	for {
		batch, err := cursor.Next()
		if batch == nil || err != nil {
			return err
		}
		if err := out.Push(batch); err != nil {
			return err
		}
	}
}
