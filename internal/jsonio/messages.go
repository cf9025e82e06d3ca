package jsonio

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

func (o *Options) validateMessages() error {
	if o.Array || o.Encoding != nil {
		return errors.New("json: the options Array and Encoding are for files, not messages")
	}
	return o.validate()
}

func (f *format) NewMessageDecoder(task *connector.Task, schema vector.Schema, columns []int) (connector.MessageDecoder, error) {
	if err := f.validateMessages(); err != nil {
		return nil, err
	}
	messages := textio.Messages{Policy: f.BadRecords, RowsEach: 1, Confine: joinLines}
	if f.envelope != nil {
		messages.RowsEach = rowsPerUpdate
	}
	messages.NewReader = func(task *connector.Task, chunks *textio.Chunks) textio.RecordReader {
		return f.newReader(task, chunks, DecoderConfig{Schema: schema, Columns: columns, DateOrder: f.dateOrder()})
	}
	return messages.NewDecoder(task), nil
}

// joinLines turns line feeds into carriage returns, which are likewise space between values and an error in a string.
func joinLines(message []byte) error {
	for i := bytes.IndexByte(message, '\n'); i >= 0; i = bytes.IndexByte(message, '\n') {
		message[i], message = '\r', message[i+1:]
	}
	return nil
}

func (f *format) NewMessageEncoder(task *connector.Task, schema vector.Schema) (connector.MessageEncoder, error) {
	if err := cmp.Or(f.validateMessages(), f.validateWriting()); err != nil {
		return nil, err
	}
	return textio.NewMessageEncoder(task, f.rowsAppender(schema), "\n"), nil
}
