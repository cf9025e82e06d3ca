package database

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// BytesAs is how a server writes binary values among text.
type BytesAs uint8

// The forms of PostgreSQL and of MySQL.
const (
	Hex BytesAs = iota
	Raw
)

// Decoder turns rows of text into a batch. After an error it cannot be used again.
type Decoder struct {
	table   string
	schema  vector.Schema
	task    *connector.Task
	builder *vector.BatchBuilder
	parsers []parser
	batch   vector.Batch
	rows    int
	size    int
}

// parser adds one value to its builder.
type parser func(text []byte) error

// NewDecoder returns a decoder of a table's bound columns.
func NewDecoder(task *connector.Task, table *Table, bindings []Binding, form BytesAs) *Decoder {
	d := &Decoder{table: table.String(), task: task}
	for _, b := range bindings {
		d.schema = append(d.schema, b.Field)
	}
	d.builder = vector.NewBatchBuilder(task.Memory, d.schema)
	for _, column := range d.builder.Columns {
		d.parsers = append(d.parsers, newParser(column, form))
	}
	return d
}

// Append adds a row from its leading cells, of which nil is NULL.
func (d *Decoder) Append(cells [][]byte) error { return d.append(cells, false) }

// AppendKey is Append for a row that may have only its key: other columns that cannot be NULL get zeros.
func (d *Decoder) AppendKey(cells [][]byte) error { return d.append(cells, true) }

func (d *Decoder) append(cells [][]byte, partial bool) error {
	for i, parse := range d.parsers {
		switch cell, field := cells[i], &d.schema[i]; {
		case cell != nil:
			if err := parse(cell); err != nil {
				return &connector.BadRecord{File: d.table, Column: field.Name, Text: string(cell), Err: fmt.Errorf("it cannot be read as %s: %w", field.Type, err)}
			}
			d.size += len(cell)
		case field.Nullable:
			d.builder.Columns[i].AppendNull()
		case partial:
			d.builder.Columns[i].AppendValue(vector.Value{Type: field.Type, Valid: true})
		default:
			return fmt.Errorf("the column %s of %s holds a NULL, but is declared NOT NULL; make it nullable", field.Name, d.table)
		}
	}
	d.rows++
	d.size += 8 * len(d.parsers)
	return nil
}

// Len returns the number of rows.
func (d *Decoder) Len() int { return d.rows }

// HasRoom reports whether the batch can take that many more rows. An empty one always can.
func (d *Decoder) HasRoom(rows int) bool {
	return d.rows == 0 || d.rows+rows <= d.task.BatchRows && d.size < d.task.BatchBytes
}

// Batch lends the rows until the decoder next changes.
func (d *Decoder) Batch() *vector.Batch {
	d.batch = vector.Batch{Columns: d.builder.Batch().Columns, Len: d.rows}
	return &d.batch
}

// Reset empties the batch.
func (d *Decoder) Reset() {
	d.builder.Reset()
	d.rows, d.size = 0, 0
}

func newParser(b *vector.Builder, form BytesAs) parser {
	switch t := b.Type(); {
	case t.Kind == vector.List:
		return arrayParser(b)
	case t.Kind == vector.Bytes && form == Hex:
		var value []byte
		return func(text []byte) (err error) {
			value, err = hex.AppendDecode(value[:0], bytes.TrimPrefix(text, []byte(`\x`)))
			b.AppendBytes(value)
			return err
		}
	case t.Kind.IsView():
		return func(text []byte) error {
			b.AppendBytes(text)
			return nil
		}
	case t.Width() == 1:
		return fixedParser[uint8](b)
	case t.Width() == 2:
		return fixedParser[uint16](b)
	case t.Width() == 4:
		return fixedParser[uint32](b)
	case t.Width() == 8:
		return fixedParser[uint64](b)
	}
	return fixedParser[vector.Int128](b)
}

func fixedParser[T vector.Element](b *vector.Builder) parser {
	parse := convert.Parser(b.Type())
	return func(text []byte) error { return parse(vector.Cast[byte](vector.Extend[T](b, 1)), 0, text) }
}

var errArray = errors.New("only arrays of one dimension are supported")

// arrayParser reads PostgreSQL's form, such as {1,NULL,"a \"b\""}, which may follow bounds, as in [0:1]={1,2}.
func arrayParser(list *vector.Builder) parser {
	elements := list.Child(0)
	parse, unquoted := newParser(elements, Hex), []byte{}
	return func(text []byte) error {
		_, text, opened := bytes.Cut(text, []byte("{"))
		text, closed := bytes.CutSuffix(text, []byte("}"))
		if !opened || !closed || bytes.HasPrefix(text, []byte("{")) {
			return errArray
		}
		for len(text) > 0 {
			var element []byte
			if text[0] == '"' {
				unquoted, text = unquote(unquoted[:0], text[1:])
				element, text = unquoted, bytes.TrimPrefix(text, []byte(","))
			} else if element, text, _ = bytes.Cut(text, []byte(",")); string(element) == "NULL" {
				elements.AppendNull()
				continue
			}
			if err := parse(element); err != nil {
				return err
			}
		}
		list.EndRow()
		return nil
	}
}

// unquote appends the text before a closing quote, and returns what follows that.
func unquote(dst, text []byte) (value, rest []byte) {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			return dst, text[i+1:]
		case text[i] == '\\' && i+1 < len(text):
			i++
		}
		dst = append(dst, text[i])
	}
	return dst, nil
}
