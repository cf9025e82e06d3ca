package jdbc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/memory"
)

// preparingWriter has one transaction for each checkpoint.
//
// A prepared transaction keeps its locks until Publish, which comes on this goroutine. A write
// that needed one of them would wait for ever, so until then blocks are held back on disk.
type preparingWriter struct {
	*writer
	committer   *twoPhase
	link        *link
	open        bool // a transaction has begun
	unpublished int

	spill *memory.SpillFile
	held  []heldBlock
	read  []byte
}

// heldBlock locates a block, whose deletes take its first bytes.
type heldBlock struct {
	extent  memory.Extent
	deletes int
}

func (p *twoPhase) NewWriter(task *connector.Task) (connector.Writer, error) {
	w := &preparingWriter{committer: p, link: p.newLink(task, "writing", p.sinkRetries), spill: memory.NewSpillFile("")}
	w.writer = newWriter(task, p.target, w.link.close, w.accept)
	return w, nil
}

func (w *preparingWriter) accept(b block) error {
	if w.unpublished > 0 {
		w.read = append(append(w.read[:0], b.deletes...), b.rows...)
		extent, err := w.spill.Write(w.read)
		w.held = append(w.held, heldBlock{extent, len(b.deletes)})
		return err
	}
	if err := w.sendHeld(); err != nil {
		return err
	}
	return w.send(b)
}

func (w *preparingWriter) sendHeld() error {
	for ; len(w.held) > 0; w.held = w.held[1:] {
		h := w.held[0]
		w.read = slices.Grow(w.read[:0], h.extent.Size)[:h.extent.Size]
		if err := w.spill.Read(h.extent, w.read); err != nil {
			return err
		}
		w.spill.Release(h.extent)
		if err := w.send(block{w.read[:h.deletes], w.read[h.deletes:]}); err != nil {
			return err
		}
	}
	return nil
}

// send retries only a transaction's first block: the others are lost with the connection, and come again after a restart.
func (w *preparingWriter) send(b block) (err error) {
	if w.open {
		err = w.link.conn.write(w.task.Context, w.target, b)
	} else {
		err = w.link.do(func(ctx context.Context, c conn) error { return w.begin(ctx, c, b) })
	}
	const lockTimeout = "55P03"
	if w.open = err == nil; database.Code(err) == lockTimeout {
		return fmt.Errorf("another transaction holds a lock on %s; look for a second writer of the same keys, and in pg_prepared_xacts for what an abandoned job left: %w", w.table, err)
	}
	return err
}

// Flush has no reason to hurry: rows show only at a checkpoint.
func (w *preparingWriter) Flush(bool) error { return nil }

func (w *preparingWriter) Prepare(bool) ([]byte, error) {
	if err := w.writer.Flush(true); err != nil {
		return nil, err
	}
	if err := w.sendHeld(); err != nil || !w.open {
		return nil, err
	}
	w.open = false
	ctx, server := w.task.Context, w.link.conn.(*postgresConn)
	xid, err := server.Value(ctx, "SELECT txid_current()")
	if err != nil {
		return nil, err
	}
	name := w.committer.owner + "-" + xid
	if err := server.exec(ctx, "PREPARE TRANSACTION "+database.Literal(name)); err != nil {
		return nil, err
	}
	w.unpublished++
	w.committer.writers.Store(name, w)
	return json.Marshal(committable{committableVersion, name, xid})
}

// Close drops what was not prepared.
func (w *preparingWriter) Close() error {
	w.release()
	return w.spill.Close()
}
