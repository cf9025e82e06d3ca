package redis

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// transactionRows bounds the time for which one writer has the server to itself.
const transactionRows = 1024

type sink struct{ table }

func (sink) Changelog() connector.Changelog { return connector.Upsert }

func (s sink) Begin(ctx context.Context, write connector.Write) (connector.Committer, error) {
	l, err := s.layoutOf(write.Schema)
	if err != nil {
		return nil, err
	}
	c, err := s.open(&connector.Task{Context: ctx}, "writing")
	if err != nil {
		return nil, err
	}
	return output{s.table, l}, c.Close()
}

// output has nothing to commit: a row counts once it is written.
type output struct {
	table  table
	layout layout
}

func (output) Prepare() error { return nil }
func (output) Commit() error  { return nil }
func (output) Abort() error   { return nil }

func (o output) NewWriter(task *connector.Task) (_ connector.Writer, err error) {
	w := &writer{texts: newTexts(o.layout, o.table.keyPrefix), client: o.table.newClient(task, "writing")}
	if w.format != nil {
		w.encoder, err = w.format.NewMessageEncoder(task, w.schema.Select(w.values))
	}
	return w, err
}

// writer has written a batch when Write returns.
type writer struct {
	*texts
	*client
	encoder  connector.MessageEncoder // nil without a format
	keys     []*vector.Vector
	stored   vector.Batch
	kept     []int32
	commands [][]any
}

func (w *writer) Write(batch *vector.Batch) error {
	for from := 0; from < batch.Rows(); from += transactionRows {
		piece := batch.Slice(from, min(from+transactionRows, batch.Rows()))
		if err := w.plan(&piece); err != nil {
			return err
		}
		if _, err := w.run(w.commands, true); err != nil {
			return err
		}
	}
	return nil
}

func removes(batch *vector.Batch, row int32) bool {
	return batch.Kinds != nil && (batch.Kinds[row] == vector.Delete || batch.Kinds[row] == vector.UpdateBefore)
}

// plan lists a batch's commands.
func (w *writer) plan(batch *vector.Batch) error {
	messages, err := w.encode(batch)
	if err != nil {
		return err
	}
	clear(w.commands)
	w.commands, w.keys = w.commands[:0], pick(w.keys[:0], batch.Columns, w.key)
	for _, selected := range batch.Selected() {
		row := int(selected)
		for i, v := range w.keys {
			if v.IsNull(row) {
				return fmt.Errorf("%s: the key column %s is NULL; filter such rows out", w.backoff.What, w.primaryKey[i])
			}
		}
		switch key := w.keyOf(w.keys, row); {
		case removes(batch, selected), w.asStrings && w.encoder == nil && batch.Columns[w.values[0]].IsNull(row):
			w.commands = append(w.commands, []any{"DEL", key})
		case w.encoder != nil:
			w.setString(key, string(messages[0]))
			messages = messages[1:]
		case w.asStrings:
			w.setString(key, w.text(w.values[0], batch.Columns[w.values[0]], row))
		default:
			w.setHash(key, batch, row)
		}
	}
	return nil
}

// encode returns the values of the rows that are not removed.
func (w *writer) encode(batch *vector.Batch) ([][]byte, error) {
	if w.encoder == nil {
		return nil, nil
	}
	w.kept = w.kept[:0]
	for _, row := range batch.Selected() {
		if !removes(batch, row) {
			w.kept = append(w.kept, row)
		}
	}
	if len(w.kept) == 0 {
		return nil, nil
	}
	w.stored = vector.Batch{Columns: pick(w.stored.Columns[:0], batch.Columns, w.values), Len: batch.Len, Sel: w.kept}
	return w.encoder.Encode(&w.stored)
}

func (w *writer) setString(key, value string) {
	command := []any{"SET", key, value}
	if w.ttl > 0 {
		command = append(command, "PX", w.ttl.Milliseconds())
	}
	w.commands = append(w.commands, command)
}

// setHash leaves alone the fields that are not the table's.
func (w *writer) setHash(key string, batch *vector.Batch, row int) {
	set := append(make([]any, 0, 2+2*len(w.schema)), "HSET", key)
	var nulls []any
	for column, v := range batch.Columns {
		if name := w.schema[column].Name; v.IsNull(row) {
			nulls = append(nulls, name)
		} else {
			set = append(set, name, w.text(column, v, row))
		}
	}
	if w.commands = append(w.commands, set); nulls != nil {
		w.commands = append(w.commands, append([]any{"HDEL", key}, nulls...))
	}
	if w.ttl > 0 {
		w.commands = append(w.commands, []any{"PEXPIRE", key, w.ttl.Milliseconds()})
	}
}
