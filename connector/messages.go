package connector

import "github.com/millrace/millrace/vector"

// MessageFormat is a Format that also reads and writes the messages of a queue.
// The memory of its decoders and encoders is the task's.
type MessageFormat interface {
	// NewMessageDecoder returns a decoder of the listed columns of a declared schema, ascending.
	NewMessageDecoder(task *Task, schema vector.Schema, columns []int) (MessageDecoder, error)
	NewMessageEncoder(task *Task, schema vector.Schema) (MessageEncoder, error)
}

// MessageDecoder turns messages into rows. One goroutine calls it.
type MessageDecoder interface {
	// Decode takes as many leading messages as suit a batch, and at least one, of which there must be one.
	// It neither keeps nor changes them. A malformed message follows the format's [BadRecordPolicy], under
	// the name that origin gives its index, such as "orders, partition 2, offset 17".
	Decode(messages [][]byte, origin func(message int) string) (Decoded, error)
}

// Decoded is the rows of some messages, lent until the next Decode.
type Decoded struct {
	// Taken counts the messages. Each may have given any number of rows, and all are in Batch.
	Taken int
	// Batch may have a selection and Kinds. It is nil if there are no rows.
	Batch *vector.Batch
	// Messages has, by physical row, the index of the row's message, ascending.
	Messages []int32
}

// MessageEncoder turns rows into messages. One goroutine calls it.
type MessageEncoder interface {
	// Encode lends one message for each selected row, until the next call and while the batch is lent.
	Encode(batch *vector.Batch) ([][]byte, error)
}
