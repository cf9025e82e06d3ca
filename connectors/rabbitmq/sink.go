package rabbitmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// maxUnconfirmed is the most messages that a writer publishes before it waits for the broker.
const maxUnconfirmed = 4096

var errRejected = errors.New("the broker did not accept a message, perhaps because a queue is full")

type sink struct {
	settings
	exchange, routingKey string
}

func (s sink) String() string {
	if s.exchange == "" {
		return fmt.Sprintf("queue %s at %s", s.routingKey, s.host())
	}
	return fmt.Sprintf("exchange %s at %s", s.exchange, s.host())
}

func (s sink) Begin(ctx context.Context, write connector.Write) (connector.Committer, error) {
	format, err := s.messageFormat()
	switch {
	case err != nil:
	case s.prefetch != defaultPrefetch || s.consumers != 1:
		err = errors.New("the options Prefetch and Consumers are a source's")
	case s.exchange != "":
		err = s.check(ctx, func(l *link) error { return l.ExchangeDeclarePassive(s.exchange, "", false, false, false, false, nil) })
	case s.routingKey == "":
		err = errors.New("it needs an exchange, or the name of a queue")
	default:
		err = s.check(ctx, queueExists(s.routingKey))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", s, err)
	}
	return output{s, format, write.Schema}, nil
}

// output has nothing to commit: a message counts once it is confirmed.
type output struct {
	sink
	messages connector.MessageFormat
	schema   vector.Schema
}

func (output) Prepare() error { return nil }
func (output) Commit() error  { return nil }
func (output) Abort() error   { return nil }

func (o output) NewWriter(task *connector.Task) (connector.Writer, error) {
	encoder, err := o.messages.NewMessageEncoder(task, o.schema)
	if err != nil {
		return nil, err
	}
	return &writer{sink: o.sink, task: task, encoder: encoder, reserved: task.Memory.Reserve(), backoff: retry.Backoff{Task: task, What: "writing to " + o.String()}}, nil
}

// writer keeps each message until it is confirmed.
type writer struct {
	sink
	task     *connector.Task
	encoder  connector.MessageEncoder
	backoff  retry.Backoff
	reserved *memory.Reservation

	link     *link // nil while broken
	returned chan amqp.Return
	waiting  [][]byte
	bytes    int
	receipts []*amqp.DeferredConfirmation
}

func (w *writer) Write(batch *vector.Batch) error {
	messages, err := w.encoder.Encode(batch)
	for i := 0; i < len(messages) && err == nil; i++ {
		w.waiting, w.bytes = append(w.waiting, bytes.Clone(messages[i])), w.bytes+len(messages[i])
		if len(w.waiting) == maxUnconfirmed || w.bytes >= windowBatches*w.task.BatchBytes {
			err = w.Flush(true)
		}
	}
	w.reserved.Resize(int64(w.bytes))
	return err
}

// Flush always waits for the confirmations, so that no message is left to a link that breaks while the job is idle.
func (w *writer) Flush(bool) error {
	if len(w.waiting) == 0 {
		return nil
	}
	err := w.backoff.Do(isTransient, func() error {
		err := w.publish()
		if err != nil && !errors.Is(err, errRejected) {
			w.link.close()
			w.link = nil
		}
		return err
	})
	if w.waiting, w.bytes = w.waiting[:0], 0; err != nil {
		return fmt.Errorf("%s: %w", w.backoff.What, err)
	}
	return nil
}

func (w *writer) open() (err error) {
	if w.link, err = w.connect(w.task.Context, w.task.Context); err != nil {
		return err
	}
	w.returned = w.link.NotifyReturn(make(chan amqp.Return, maxUnconfirmed))
	go func(changes <-chan amqp.Blocking, report func(string), what string) {
		for change := range changes {
			if trouble := ""; report != nil {
				if change.Active {
					trouble = what + ": the broker blocks publishers: " + change.Reason
				}
				report(trouble)
			}
		}
	}(w.link.connection.NotifyBlocked(make(chan amqp.Blocking, 1)), w.task.Report, w.backoff.What)
	return w.link.Confirm(false)
}

// publish sends what is waiting, and leaves there what was not confirmed.
func (w *writer) publish() (err error) {
	if w.link == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	w.receipts = w.receipts[:0]
	for _, body := range w.waiting {
		var receipt *amqp.DeferredConfirmation
		receipt, err = w.link.PublishWithDeferredConfirm(w.exchange, w.routingKey, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		if err != nil {
			return w.link.cause(err)
		}
		w.receipts = append(w.receipts, receipt)
	}
	unconfirmed := w.waiting[:0]
	for i, receipt := range w.receipts {
		if confirmed, _ := receipt.WaitContext(w.task.Context); !confirmed {
			unconfirmed = append(unconfirmed, w.waiting[i])
		}
	}
	clear(w.waiting[len(unconfirmed):])
	// A message is returned before it is confirmed.
	switch w.waiting = unconfirmed; {
	case len(w.returned) > 0:
		return permanent{fmt.Errorf("a message with the routing key %q reached no queue (%s); bind one", w.routingKey, (<-w.returned).ReplyText)}
	case len(unconfirmed) == 0:
		return nil
	case w.link.IsClosed():
		return w.link.cause(amqp.ErrClosed)
	}
	return errRejected
}

func (w *writer) Close() (err error) {
	if w.task.Context.Err() == nil {
		err = w.Flush(true)
	}
	w.link.close()
	return err
}
