package flow

import "github.com/millrace/millrace/vector"

// MessageKind is what a message says.
type MessageKind uint8

const (
	// Data carries a batch.
	Data MessageKind = iota
	// Dry says that no data is at hand, and that the next call may wait long.
	Dry
	// Watermark says that no row with a time up to Time is expected any more.
	Watermark
	// Idleness says that the sender holds no watermark back, until it sends another. Time is a [Silence].
	Idleness
	// CheckpointBarrier parts the rows that checkpoint number Time covers from those that it does not.
	CheckpointBarrier
	// EndOfInput follows the last row. In a streaming job, barriers may still follow it.
	EndOfInput
)

// Message is an element of a task's input. Messages keep their order from producer to consumer.
type Message struct {
	Kind  MessageKind
	Batch *vector.Batch // lent until the next message is asked for
	// Second is set for a batch of a [TwoInput] operator's second input.
	Second bool
	Time   int64
}

// Input is the head of a chain: a source, or the receiving end of exchanges.
// The task's goroutine makes all calls. Close may come before EndOfInput.
type Input interface {
	Open(ctx *Context) error
	Next() (Message, error)
	Close() error
}

// Side waits until an operator's second input is stored, and returns a cursor
// over it. A further call starts again, and ends the cursor before.
type Side func(ctx *Context) (Cursor, error)

// Stopper is an Input of a streaming job that can drop the rest of its rows, and still pass barriers on.
type Stopper interface {
	Stop() error
}

// Relay is an Operator that sends watermarks, idleness and barriers to other tasks, after the rows before them.
type Relay interface {
	Signal(message Message) error
}
