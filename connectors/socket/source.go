package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

type source struct {
	endpoint
	reconnects bool
	schema     vector.Schema
}

func (source) IsUnbounded() bool { return true }

func (s source) Declare(schema vector.Schema) (connector.Source, error) {
	s.schema = schema
	return s, nil
}

func (s source) Schema() (vector.Schema, error) {
	switch {
	case len(s.schema) > 0:
		return s.schema, nil
	case textio.IsLines(s.format):
		return s.format.Infer(context.Background(), nil)
	}
	return nil, fmt.Errorf("%s: the columns of a socket are not inferred; declare them", s)
}

func (s source) Splits(_ context.Context, scan connector.Scan) (_ []connector.Split, err error) {
	s.schema, err = s.Schema()
	scan.Streaming = true
	return []connector.Split{split{s, scan}}, err
}

type split struct {
	source
	scan connector.Scan
}

func (s split) Open(task *connector.Task) (connector.Reader, error) {
	conn, err := s.dial(task.Context)
	if err != nil {
		return nil, err
	}
	r := &reader{split: s, task: task}
	r.start(conn)
	return r, nil
}

// reader reads each connection as a file of its own, so that a record which a break cuts off is not joined to another.
type reader struct {
	split
	task *connector.Task
	conn net.Conn
	rows connector.Reader
	wait time.Duration
}

// brokenError sets a failure of the network apart from one of the data.
type brokenError struct{ error }

type marksBreaks struct{ net.Conn }

func (c marksBreaks) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = brokenError{err}
	}
	return n, err
}

func (r *reader) start(conn net.Conn) {
	r.conn, r.rows = conn, files.ReadLive(r.task, "socket "+r.address, marksBreaks{conn}, r.format, r.schema, r.scan)
}

func (r *reader) Read() (*vector.Batch, error) {
	for {
		batch, err := r.rows.Read()
		_, broken := errors.AsType[brokenError](err)
		switch {
		case errors.Is(err, io.EOF) && r.reconnects:
			err = errClosed
		case !broken:
			r.wait = 0
			return batch, err
		}
		_ = r.Close() // the connection is given up anyway
		conn, err := r.redial(r.task.Context, reporter(r.task), &r.wait, err)
		if err != nil {
			return nil, err
		}
		r.start(conn)
	}
}

func (r *reader) Close() error {
	conn := r.conn
	if conn == nil {
		return nil
	}
	r.conn = nil
	return cmp.Or(r.rows.Close(), conn.Close())
}
