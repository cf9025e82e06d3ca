package socket

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
)

type sink struct{ endpoint }

func (s sink) Begin(ctx context.Context, write connector.Write) (_ connector.Committer, err error) {
	c := &connection{endpoint: s.endpoint, report: func(string) {}}
	if c.encoder, err = s.format.NewEncoder(c, write.Schema); err != nil {
		return nil, err
	}
	if c.conn, err = s.dial(ctx); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c, nil
}

// connection is one run's output.
type connection struct {
	endpoint
	encoder connector.Encoder
	ctx     context.Context // ends with the run, or with the task of a writer that is open
	cancel  context.CancelFunc

	mu     sync.Mutex
	conn   net.Conn
	report func(string)
	wait   time.Duration
}

func (c *connection) NewWriter(task *connector.Task) (connector.Writer, error) {
	if task.Subtask == 0 {
		c.mu.Lock()
		c.report = reporter(task)
		c.mu.Unlock()
	}
	rows, err := c.encoder.NewWriter(task)
	if err != nil {
		return nil, err
	}
	return writer{rows, context.AfterFunc(task.Context, c.cancel)}, nil
}

// Write goes on after a break with the first line that was not sent whole.
func (c *connection) Write(block []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for rest := block; c.ctx.Err() == nil; {
		conn := c.conn
		stop := context.AfterFunc(c.ctx, func() { _ = conn.Close() }) // to end the write
		n, err := conn.Write(rest)
		if stop(); err == nil {
			c.wait = 0
			return len(block), nil
		}
		_ = conn.Close() // it is broken already
		rest = rest[bytes.LastIndexByte(rest[:n], '\n')+1:]
		if conn, err = c.redial(c.ctx, c.report, &c.wait, err); err == nil {
			c.conn = conn
		}
	}
	return 0, c.ctx.Err()
}

func (c *connection) Prepare() error { return c.encoder.Finish() }

func (c *connection) Commit() error {
	defer c.cancel()
	return c.conn.Close()
}

func (c *connection) Abort() error {
	c.cancel()
	_ = c.conn.Close() // a cancelled write has closed it
	return nil
}

type writer struct {
	connector.Writer
	stopWatching func() bool
}

func (w writer) Flush(sync bool) error {
	if flusher, ok := w.Writer.(connector.Flusher); ok {
		return flusher.Flush(sync)
	}
	return nil
}

func (w writer) Close() error {
	defer w.stopWatching()
	return w.Writer.Close()
}
