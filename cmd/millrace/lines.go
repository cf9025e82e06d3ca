package main

import (
	"bytes"
	"context"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// lineSink prints a line per row. Its writers render in parallel, and write whole lines.
type lineSink struct {
	out     io.Writer // safe for concurrent use
	columns columns
	header  []byte
	before  []string // the text before each cell
	cells   []appender
	null    string
	end     string
}

func jsonSink(out io.Writer, c columns) *lineSink {
	s := &lineSink{out: out, columns: c, null: "null", end: "}\n"}
	separator := "{"
	for _, column := range c.list {
		s.before = append(s.before, separator+string(appendJSONString(nil, []byte(column.name)))+":")
		s.cells = append(s.cells, column.json)
		separator = ","
	}
	return s
}

// csvSink writes RFC 4180 with a header. NULL is an empty field, and an empty string is "".
func csvSink(out io.Writer, c columns) *lineSink {
	s := &lineSink{out: out, columns: c, end: "\n"}
	separator := ""
	for _, column := range c.list {
		s.header = append(s.header, separator...)
		s.header = quoteCSV(append(s.header, column.name...), len(s.header))
		cell := column.text
		if column.kind.IsView() || column.kind.IsNested() {
			cell = func(dst []byte, v *vector.Vector, row int) []byte {
				return quoteCSV(column.text(dst, v, row), len(dst))
			}
		}
		s.before, s.cells = append(s.before, separator), append(s.cells, cell)
		separator = ","
	}
	s.header = append(s.header, '\n')
	return s
}

var csvSpecial = [256]bool{',': true, '"': true, '\n': true, '\r': true}

// quoteCSV quotes the field at line[start:] in place, if it needs that.
func quoteCSV(line []byte, start int) []byte {
	field, plain := line[start:], start
	for plain < len(line) && !csvSpecial[line[plain]] {
		plain++
	}
	if plain == len(line) && len(field) > 0 {
		return line
	}
	from := len(line)
	line = append(line, make([]byte, bytes.Count(field, []byte{'"'})+2)...)
	to := len(line) - 1
	line[to] = '"'
	for from > start {
		from, to = from-1, to-1
		if line[to] = line[from]; line[to] == '"' {
			to--
			line[to] = '"'
		}
	}
	line[start] = '"'
	return line
}

func (s *lineSink) String() string { return "stdout" }

func (*lineSink) Changelog() connector.Changelog { return connector.Retract }

func (s *lineSink) Begin(context.Context, connector.Write) (connector.Committer, error) {
	if len(s.header) == 0 {
		return s, nil
	}
	_, err := s.out.Write(s.header)
	return s, err
}

func (s *lineSink) NewWriter(*connector.Task) (connector.Writer, error) {
	return &lineWriter{sink: s}, nil
}

func (*lineSink) Prepare() error { return nil }
func (*lineSink) Commit() error  { return nil }
func (*lineSink) Abort() error   { return nil }

type lineWriter struct {
	sink  *lineSink
	lines []byte
}

// writeBytes is how much text is gathered for one write.
const writeBytes = 64 << 10

func (w *lineWriter) Write(batch *vector.Batch) error {
	s, lines, rows := w.sink, w.lines[:0], batch.Selected()
	vectors := s.columns.vectors(batch)
	for n, row := range rows {
		for i, v := range vectors {
			lines = appendCell(append(lines, s.before[i]...), s.cells[i], v, int(row), s.null)
		}
		if lines = append(lines, s.end...); len(lines) >= writeBytes || n == len(rows)-1 {
			if _, err := s.out.Write(lines); err != nil {
				return err
			}
			lines = lines[:0]
		}
	}
	w.lines = lines
	return nil
}

func (*lineWriter) Close() error { return nil }
