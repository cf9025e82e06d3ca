package jdbc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

const positionVersion = 1

type split struct {
	*reading
	span span
}

func (s split) Open(task *connector.Task) (connector.Reader, error) { return s.newReader(task), nil }

func (s split) newReader(task *connector.Task) *reader {
	r := &reader{split: s, link: s.newLink(task, "reading", unlimited), columns: database.Pick(s.bindings, s.scan.Columns)}
	r.decoder = database.NewDecoder(task, s.table, r.columns, s.dialect.bytesAs())
	for _, k := range s.key {
		i := slices.IndexFunc(r.columns, func(b database.Binding) bool { return b.Column == k.Column })
		if i < 0 {
			i, r.columns = len(r.columns), append(r.columns, k)
		}
		r.keyCells = append(r.keyCells, i)
	}
	return r
}

type resumableSplit struct{ split }

func (s resumableSplit) ID() string {
	id := s.table.String() + " by " + list(s.key, func(_ int, b database.Binding) string { return b.Name })
	for _, c := range s.span {
		id += fmt.Sprintf(", %s %s %s", c.column.Name, c.operator, c.value)
	}
	return id
}

// Resume reads a position: the version, and then the text of each column of the last key, after its length.
func (s resumableSplit) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	if len(position) == 0 || position[0] != positionVersion {
		return nil, fmt.Errorf("the position in %s has a format that this release does not read; upgrade Millrace", s.table)
	}
	r := s.newReader(task)
	for rest := position[1:]; len(rest) > 0; {
		length, size := binary.Uvarint(rest)
		if size <= 0 || length > uint64(len(rest)-size) {
			return nil, errDamaged
		}
		r.last, rest = append(r.last, slices.Clone(rest[size:][:length])), rest[size+int(length):]
	}
	if len(r.last) > 0 && len(r.last) != len(s.key) {
		return nil, errDamaged
	}
	return r, nil
}

var errDamaged = errors.New("the position in the checkpoint is damaged")

type reader struct {
	split    split
	link     *link
	columns  []database.Binding // those of the batch, and then the rest of the key
	keyCells []int
	decoder  *database.Decoder
	rows     cursor   // or nil
	last     [][]byte // the key of the last row that was decoded
	// started is set once a row has been handed on.
	started, ended bool
}

func (r *reader) Read() (*vector.Batch, error) {
	r.decoder.Reset()
	if !r.ended {
		if err := r.link.do(r.fill); err != nil {
			return nil, err
		}
	}
	if r.decoder.Len() == 0 {
		return nil, io.EOF
	}
	r.started = true
	return r.decoder.Batch(), nil
}

func (r *reader) fill(ctx context.Context, c conn) (err error) {
	if r.rows == nil {
		if r.rows, err = c.query(ctx, r.statement()); err != nil {
			return err
		}
	}
	if err = r.decode(); err == nil {
		return nil
	}
	r.rows = nil
	switch {
	case len(r.keyCells) > 0 || !r.link.dialect.transient(err):
	case r.started:
		return finalError{fmt.Errorf("the connection broke partway through %s, whose rows were in no order to go on from: %w", r.split.table, err)}
	default:
		r.decoder.Reset()
	}
	return err
}

func (r *reader) decode() error {
	for r.decoder.HasRoom(1) {
		cells, err := r.rows.next()
		if cells == nil {
			r.ended = err == nil
			return err
		}
		if err := r.decoder.Append(cells); err != nil {
			return err
		}
		for i, cell := range r.keyCells {
			if i == len(r.last) {
				r.last = append(r.last, []byte{})
			}
			r.last[i] = append(r.last[i][:0], cells[cell]...)
		}
	}
	return nil
}

func (r *reader) statement() *statement {
	s, d, query := r.split, r.split.dialect, &statement{}
	var conditions []string
	comparisons := slices.Clone(s.span)
	if s.scan.Ranges != nil {
		for _, bounds := range s.scan.Ranges() {
			b := s.bindings[bounds.Column]
			conditions = append(conditions, d.quote(b.Column.Name)+" IS NOT NULL")
			comparisons = append(comparisons, pushed(d, b, bounds)...)
		}
	}
	for _, c := range comparisons {
		conditions = append(conditions, d.quote(c.column.Name)+" "+c.operator+" "+d.bind(query, c.column, c.value))
	}
	if len(r.last) > 0 {
		last := list(s.key, func(i int, b database.Binding) string { return d.bind(query, b.Column, r.last[i]) })
		conditions = append(conditions, "("+namesOf(d, s.key)+") > ("+last+")")
	}
	if query.sql = selectFrom(d, s.table, r.columns); len(conditions) > 0 {
		query.sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	if len(s.key) > 0 {
		query.sql += " ORDER BY " + namesOf(d, s.key)
	}
	return query
}

func (r *reader) AppendPosition(dst []byte) []byte {
	dst = append(dst, positionVersion)
	for _, cell := range r.last {
		dst = append(binary.AppendUvarint(dst, uint64(len(cell))), cell...)
	}
	return dst
}

func (r *reader) Close() error {
	r.link.close()
	return nil
}
