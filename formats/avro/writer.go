package avro

import (
	"crypto/rand"
	"errors"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// A block ends with the row that takes it to this size, or to Task.BatchBytes.
const maxWrittenBlock = 128 << 10

type encoder struct {
	schema   vector.Schema
	fields   []*field
	compress compressor
	sync     [syncBytes]byte
	out      *block.Output
}

func (f *format) NewEncoder(w io.Writer, schema vector.Schema) (_ connector.Encoder, err error) {
	e := &encoder{schema: schema}
	if e.compress, err = f.codec.compressor(); err != nil {
		return nil, err
	}
	fields, text, err := describeRows(schema)
	if err != nil {
		return nil, err
	}
	if _, err := rand.Read(e.sync[:]); err != nil {
		return nil, err
	}
	header, metadata := valueWriter{data: []byte(magic)}, []string{schemaKey, string(text), codecKey, string(f.codec)}
	header.long(int64(len(metadata) / 2))
	for _, text := range metadata {
		header.bytes([]byte(text))
	}
	header.long(0)
	e.fields, e.out = fields, block.NewOutput(w, append(header.data, e.sync[:]...))
	return e, nil
}

func (e *encoder) Finish() error {
	_, err := e.out.Append()
	return err
}

type writer struct {
	*encoder
	task     *connector.Task
	flat     []*vector.Builder
	columns  []*vector.Vector
	values   valueWriter
	rows     int
	framed   valueWriter // the block's counts
	stored   []byte      // and the rest of it
	reserved *memory.Reservation
}

func (e *encoder) NewWriter(task *connector.Task) (connector.Writer, error) {
	return &writer{
		encoder: e, task: task, reserved: task.Memory.Reserve(),
		flat: vector.NewBatchBuilder(task.Memory, e.schema).Columns, columns: make([]*vector.Vector, len(e.schema)),
	}, nil
}

func (w *writer) Write(b *vector.Batch) error {
	for i, builder := range w.flat {
		w.columns[i] = builder.Flatten(b.Columns[i], b.Sel)
	}
	size := min(w.task.BatchBytes, maxWrittenBlock)
	for row := range b.Rows() {
		for i, f := range w.fields {
			w.values.write(f, w.columns[i], row)
		}
		if w.rows++; len(w.values.data) >= size || w.rows >= size {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.values.err
}

func (w *writer) Flush(bool) error { return w.flush() }

func (w *writer) flush() (err error) {
	if w.values.err != nil || w.rows == 0 {
		return w.values.err
	}
	if len(w.values.data) > maxBlockBytes {
		return errors.New("a row exceeds the limit of 1 GiB for an Avro block")
	}
	if w.stored, err = w.compress(w.stored[:0], w.values.data); err != nil {
		return err
	}
	w.framed.data = w.framed.data[:0]
	w.framed.long(int64(w.rows))
	w.framed.long(int64(len(w.stored)))
	w.stored = append(w.stored, w.sync[:]...)
	_, err = w.out.Append(w.framed.data, w.stored)
	if w.rows, w.values.data = 0, w.values.data[:0]; cap(w.values.data) > 16*maxWrittenBlock {
		w.values.data, w.stored = nil, nil
	}
	w.reserved.Resize(int64(cap(w.values.data) + cap(w.stored)))
	return err
}

func (w *writer) Close() error {
	defer w.reserved.Resize(0)
	if w.task.Context.Err() != nil {
		return nil
	}
	return w.flush()
}
