package textio

import (
	"io"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// AppendRows appends the text of the listed physical rows to a block, which may already hold some.
type AppendRows func(block []byte, batch *vector.Batch, rows []int32) ([]byte, error)

// Framing is the text around a file's blocks of rows.
type Framing struct {
	Header, Separator, Footer string
}

// NewEncoder returns an encoder whose writers each fill a block with their own
// AppendRows, and take turns to append it to w. Nothing is written before the
// first block, or Finish.
func NewEncoder(w io.Writer, framing Framing, newAppender func(task *connector.Task) AppendRows) connector.Encoder {
	return &encoder{w: w, framing: framing, newAppender: newAppender}
}

type encoder struct {
	framing     Framing
	newAppender func(task *connector.Task) AppendRows

	mu      sync.Mutex
	w       io.Writer
	started bool
	err     error
}

func (e *encoder) NewWriter(task *connector.Task) (connector.Writer, error) {
	return &blockWriter{encoder: e, task: task, appendRows: e.newAppender(task), reserved: task.Memory.Reserve()}, nil
}

func (e *encoder) Finish() error { return e.append("", []byte(e.framing.Footer)) }

func (e *encoder) append(separator string, block []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.started {
		e.started, separator = true, e.framing.Header
	}
	if e.err == nil && separator != "" {
		_, e.err = io.WriteString(e.w, separator)
	}
	if e.err == nil && len(block) > 0 {
		_, e.err = e.w.Write(block)
	}
	return e.err
}

type blockWriter struct {
	encoder    *encoder
	task       *connector.Task
	appendRows AppendRows
	block      []byte
	reserved   *memory.Reservation
}

func (w *blockWriter) Write(batch *vector.Batch) (err error) {
	size := min(w.task.BatchBytes, maxChunkBytes)
	for rows := batch.Selected(); len(rows) > 0; {
		n, _ := batch.Fit(rows, size)
		if w.block, err = w.appendRows(w.block, batch, rows[:n]); err != nil {
			return err
		}
		w.reserved.Resize(int64(cap(w.block)))
		if rows = rows[n:]; len(w.block) < size {
			continue
		}
		if err := w.flush(); err != nil {
			return err
		}
		if cap(w.block) > 16*size {
			w.block = nil
		}
	}
	return nil
}

func (w *blockWriter) Flush(bool) error { return w.flush() }

func (w *blockWriter) flush() error {
	block := w.block
	if w.block = block[:0]; len(block) == 0 {
		return nil
	}
	return w.encoder.append(w.encoder.framing.Separator, block)
}

func (w *blockWriter) Close() error {
	defer w.reserved.Resize(0)
	if w.task.Context.Err() != nil {
		return nil
	}
	return w.flush()
}
