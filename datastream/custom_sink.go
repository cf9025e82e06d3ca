package datastream

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// TransactionalSink is a sink of your own that takes each record exactly once, in two phases. C names
// a prepared transaction, and checkpoints store it as they do state. The methods may be called
// from several goroutines. One that is also a fmt.Stringer gives plans and errors its name.
//
// The id names this sink in every run that resumes from the job's checkpoints, and in no other job.
type TransactionalSink[T, C any] interface {
	// Open returns a subtask's writer. The context lasts as long as the writer.
	Open(ctx context.Context, id string, subtask int) (TransactionWriter[T, C], error)
	// Commit makes a prepared transaction visible, once its checkpoint is complete. It is called
	// again after a restore, and must then do nothing if the transaction was committed.
	Commit(ctx context.Context, transaction C) error
	// Abort discards all that earlier runs with that id left uncommitted. Each
	// run calls it once, after those repeated commits and before any Open.
	Abort(ctx context.Context, id string) error
}

// TransactionWriter takes one subtask's records. One goroutine calls it.
type TransactionWriter[T, C any] interface {
	// Write adds records to the open transaction. The slice is lent until it returns.
	Write(records []T) error
	// Prepare makes the open transaction durable, but not visible. It is called
	// at each checkpoint and at the end, if there was a Write since the last.
	Prepare() (transaction C, err error)
	// Close must leave prepared transactions as they are.
	Close() error
}

// WriteTransactions adds a sink of your own to the environment's next Execute.
func WriteTransactions[T, C any](s DataStream[T], sink TransactionalSink[T, C]) Sink {
	_, err := rowcodec.NewStandalone[C]()
	if sink == nil {
		err = errors.New("the sink is nil")
	}
	return declare(recordSink(s.relation(), rowtype.For[T](), transactions[T, C]{sink: sink}, err))
}

// transactions is a TransactionalSink as a connector.Sink, and then as one run's connector.Publisher.
type transactions[T, C any] struct {
	inmemory.NoCommit
	sink TransactionalSink[T, C]
	ctx  context.Context
	id   string
}

func (t transactions[T, C]) String() string { return plan.NameOf(t.sink) }

func (t transactions[T, C]) Begin(ctx context.Context, write connector.Write) (connector.Committer, error) {
	t.ctx, t.id = ctx, write.ID
	return t, nil
}

func (t transactions[T, C]) Recover(committables [][]byte) error {
	for _, committable := range committables {
		if err := t.Publish(committable); err != nil {
			return err
		}
	}
	return t.sink.Abort(t.ctx, t.id)
}

func (t transactions[T, C]) Publish(committable []byte) error {
	transaction, err := load[C](committable)
	if err != nil {
		return err
	}
	return t.sink.Commit(t.ctx, transaction)
}

func (t transactions[T, C]) NewWriter(task *connector.Task) (connector.Writer, error) {
	writer, err := t.sink.Open(task.Context, t.id, task.Subtask)
	if err != nil || writer == nil {
		return nil, cmp.Or(err, errors.New("the sink's Open returned no writer"))
	}
	codec, _ := rowcodec.NewStandalone[C]()
	return &transactionWriter[T, C]{writer: writer, codec: codec}, nil
}

type transactionWriter[T, C any] struct {
	writer  TransactionWriter[T, C]
	codec   *rowcodec.Standalone[C]
	written bool
}

func (w *transactionWriter[T, C]) Write(batch *vector.Batch) error {
	w.written = true
	return w.writer.Write(vector.Records[T](batch))
}

func (w *transactionWriter[T, C]) Prepare(bool) ([]byte, error) {
	if !w.written {
		return nil, nil
	}
	w.written = false
	transaction, err := w.writer.Prepare()
	if err != nil {
		return nil, err
	}
	return w.codec.Append(nil, transaction)
}

func (w *transactionWriter[T, C]) Close() error { return w.writer.Close() }
