package jdbc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/memory"
)

// preparingWriter has one transaction for each checkpoint.
//
// A prepared transaction keeps its locks until Publish, which comes on this goroutine. A write
// that needed one of them would wait for ever, so until then no block is sent.
type preparingWriter struct {
	*writer
	committer   *twoPhase
	transaction *transaction
	reserved    *memory.Reservation
	unpublished int

	// These are of the transaction that has begun and that no checkpoint has been given, or else zero.
	session session
	current committable
}

func (p *twoPhase) NewWriter(task *connector.Task) (connector.Writer, error) {
	w := &preparingWriter{committer: p, reserved: task.Memory.Reserve()}
	w.transaction = newTransaction(p.target, p.newLink(task, "writing", p.sinkRetries), w.open)
	w.writer = newWriter(task, p.target, w.accept)
	return w, nil
}

func (w *preparingWriter) accept(b block) error {
	if err := w.transaction.hold(b); err != nil {
		return err
	}
	if w.reserved.Resize(w.transaction.heapBytes()); w.unpublished > 0 {
		return nil
	}
	return w.send(nil)
}

func (w *preparingWriter) send(finish func(context.Context, conn) error) error {
	const lockTimeout = "55P03"
	err := w.transaction.send(finish)
	if database.Code(err) == lockTimeout {
		return fmt.Errorf("another transaction holds a lock on %s; look for a second writer of the same keys, and in pg_prepared_xacts for what an abandoned job left: %w", w.table, err)
	}
	return err
}

func (w *preparingWriter) open(ctx context.Context, c conn, again bool) error {
	server := c.(*postgresConn).Postgres
	if again {
		if err := w.discardLost(ctx, server); err != nil {
			return err
		}
	}
	session, xid, err := beginIn(ctx, server)
	if err != nil {
		return err
	}
	// After a crash the server may give a lost transaction's number to another writer.
	name := fmt.Sprintf("%s-%d-%s", w.committer.owner, w.task.Subtask, xid)
	w.session, w.current = session, committable{committableVersion, name, xid}
	return nil
}

// discardLost makes sure that nothing is left of the current transaction. A PREPARE that was
// not answered may have succeeded, or may yet succeed for as long as its session lives.
func (w *preparingWriter) discardLost(ctx context.Context, server database.Postgres) error {
	if err := w.committer.checkNotSuperseded(ctx, server); err != nil || w.current.Name == "" {
		return err
	}
	if err := w.session.end(ctx, server); err != nil {
		return err
	}
	if err := endPrepared(ctx, server, "ROLLBACK", w.current.Name); database.Code(err) != unknownTransaction {
		return err
	}
	return nil
}

// Flush has no reason to hurry: rows show only at a checkpoint.
func (w *preparingWriter) Flush(bool) error { return nil }

func (w *preparingWriter) Prepare(bool) ([]byte, error) {
	if err := w.writer.Flush(true); err != nil || len(w.transaction.held) == 0 {
		return nil, err
	}
	if err := w.send(func(ctx context.Context, c conn) error {
		return c.exec(ctx, "PREPARE TRANSACTION "+database.Literal(w.current.Name))
	}); err != nil {
		return nil, err
	}
	prepared := w.current
	w.session, w.current = session{}, committable{}
	w.transaction.forget()
	w.unpublished++
	w.committer.writers.Store(prepared.Name, w)
	return json.Marshal(prepared)
}

// Close drops what was not prepared.
func (w *preparingWriter) Close() error { return w.transaction.close() }
