package jdbc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/millrace/millrace/connector"
)

// wholeJob writes all the rows of a job in one transaction. Its writers take turns: with one each, they would wait for each other's keys.
type wholeJob struct {
	*target
	ctx context.Context

	mu          sync.Mutex
	transaction *transaction // nil until the first block, and after the end
	session     session
	err         error
}

func (w *wholeJob) NewWriter(task *connector.Task) (connector.Writer, error) {
	reserved := task.Memory.Reserve()
	return newWriter(task, w.target, func(b block) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.err != nil {
			return w.err
		}
		if w.transaction == nil {
			w.transaction = newTransaction(w.target, w.newLink(task, "writing", w.sinkRetries), w.open)
		}
		w.transaction.link.backoff.Task = task
		if w.err = w.transaction.hold(b); w.err == nil {
			reserved.Resize(w.transaction.heapBytes() / int64(task.Parallelism))
			w.err = w.transaction.send(nil)
		}
		return w.err
	}), nil
}

func (w *wholeJob) open(ctx context.Context, c conn, _ bool) (err error) {
	server, ok := c.(*postgresConn)
	if !ok {
		return c.exec(ctx, "BEGIN")
	}
	if err = w.session.end(ctx, server.Postgres); err == nil {
		w.session, _, err = beginIn(ctx, server.Postgres)
	}
	return err
}

// Prepare is the last chance to find that the connection has broken.
func (w *wholeJob) Prepare() error {
	if w.transaction == nil || w.err != nil {
		return w.err
	}
	check := "DO 0"
	if _, defers := w.dialect.(postgres); defers {
		check = "SET CONSTRAINTS ALL IMMEDIATE"
	}
	backoff := &w.transaction.link.backoff
	backoff.Task = &connector.Task{Context: w.ctx, Report: backoff.Task.Report}
	w.err = w.transaction.send(func(ctx context.Context, c conn) error { return c.exec(ctx, check) })
	return w.err
}

func (w *wholeJob) Commit() error {
	err := w.err
	if w.transaction != nil && err == nil {
		if err = w.transaction.link.conn.exec(context.Background(), "COMMIT"); err != nil && w.dialect.transient(err) {
			err = w.unanswered(err)
		}
	}
	return errors.Join(err, w.Abort())
}

func (w *wholeJob) Abort() error {
	t := w.transaction
	if w.transaction = nil; t == nil {
		return nil
	}
	return t.close()
}

func (t *target) unanswered(err error) error {
	return fmt.Errorf("a commit to %s was not answered, and to repeat it could write its rows twice: %w", t.table, err)
}
