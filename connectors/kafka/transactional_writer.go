package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// transactionalWriter has a client for each transaction, since a client can
// neither leave one open and begin the next, nor move to a new epoch.
type transactionalWriter struct {
	output   *transactions
	task     *connector.Task
	encoder  *encoder
	reserved *memory.Reservation

	producer *producer // nil between transactions
	open     transaction
	began    time.Time
}

func (t *transactions) NewWriter(task *connector.Task) (connector.Writer, error) {
	encoder, err := t.newEncoder(task)
	if err != nil {
		return nil, err
	}
	w := &transactionalWriter{output: t, task: task, encoder: encoder, reserved: task.Memory.Reserve()}
	if err := w.begin(); err != nil { // now, so that a missing right or a bad timeout fails the job's start
		return nil, err
	}
	return w, nil
}

func (w *transactionalWriter) begin() error {
	t := w.output
	w.open = transaction{Version: transactionVersion, ID: t.lease(w.task)}
	backoff := retry.Backoff{Task: w.task, What: "beginning the transaction " + w.open.ID}
	err := backoff.Do(isTransient, func() error {
		p, err := t.newProducer(w.task, w.reserved, kgo.TransactionalID(w.open.ID), kgo.TransactionTimeout(t.transactionTimeout))
		if err != nil {
			return err
		}
		if w.open.Producer, w.open.Epoch, err = p.client.ProducerID(w.task.Context); err == nil {
			err = p.client.BeginTransaction()
		}
		if err != nil {
			p.close()
			return err
		}
		w.producer, w.began = p, time.Time{}
		return nil
	})
	switch {
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		return fmt.Errorf("the transaction timeout of %v is above the brokers' transaction.max.timeout.ms: %w", t.transactionTimeout, err)
	case err != nil:
		return fmt.Errorf("%s: %w", backoff.What, err)
	}
	return nil
}

func (w *transactionalWriter) Write(batch *vector.Batch) error {
	records, err := w.encoder.encode(batch)
	if err != nil || len(records) == 0 {
		return err
	}
	if w.producer == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	if w.began.IsZero() {
		w.began = time.Now()
	}
	return w.named(w.producer.send(records))
}

func (w *transactionalWriter) named(err error) error {
	if err != nil {
		return fmt.Errorf("transaction %s: %w", w.open.ID, err)
	}
	return nil
}

func (w *transactionalWriter) hasRows() bool { return w.producer != nil && !w.began.IsZero() }

func (w *transactionalWriter) Prepare(bool) ([]byte, error) {
	if !w.hasRows() {
		return nil, nil
	}
	if err := w.seal(); err != nil {
		return nil, err
	}
	return json.Marshal(w.open)
}

// seal leaves the transaction written, and open. One that has expired must fail here, while its rows can still be replayed.
func (w *transactionalWriter) seal() error {
	if err := w.producer.drain(); err != nil {
		return w.named(err)
	}
	if timeout := w.output.transactionTimeout; time.Since(w.began) >= timeout {
		return w.named(fmt.Errorf("it was open for longer than its timeout of %v; raise that, or take checkpoints more often", timeout))
	}
	w.open.Witness = *w.producer.written.Load()
	w.producer.close()
	w.producer = nil
	w.output.notePrepared(w.open.ID)
	return nil
}

func (w *transactionalWriter) Close() (err error) {
	t := w.output
	if w.hasRows() && !t.checkpointed && w.task.Context.Err() == nil {
		if err = w.seal(); err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.last = append(t.last, w.open)
		}
	}
	if w.producer != nil {
		w.producer.close()
	}
	if w.hasRows() {
		t.abandon(w.open)
	}
	return err
}
