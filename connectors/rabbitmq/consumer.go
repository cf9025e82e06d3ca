package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/retry"
	"github.com/millrace/millrace/memory"
)

const (
	// firstWindow is the prefetch count until the size of messages is known.
	firstWindow = 16
	// windowBatches is how many batches' worth of bytes may be prefetched, and deliveryBytes what a message costs beside its body.
	windowBatches = 8
	deliveryBytes = 512
	// linger is how long a batch waits to fill, since the client hands messages over one by one.
	linger = time.Millisecond
)

var errCancelled = errors.New("the broker ended the subscription")

// consumer receives a split's messages, in the order of their tags.
//
// The broker stops sending when a subscription has its prefetch count of messages unacknowledged, which
// would allow only that many per checkpoint. So the consumer then subscribes anew on the same channel:
// the old tags stay valid, and the count bounds only the messages that wait in memory.
type consumer struct {
	split    *split
	task     *connector.Task
	backoff  retry.Backoff
	reserved *memory.Reservation

	channel    *channel             // nil while broken
	deliveries <-chan amqp.Delivery // nil between subscriptions
	ending     bool                 // the subscription was cancelled, and is being drained
	window     int
	name       string // new each time, or a quorum queue would count the old messages against it
	// before is the tag that came before the subscription, and last the latest.
	before, last uint64
	size         int // of a message, lately; 0 before the first
}

func newConsumer(s *split, task *connector.Task) *consumer {
	return &consumer{split: s, task: task, reserved: task.Memory.Reserve(), backoff: retry.Backoff{Task: task, What: "reading " + s.source.String()}}
}

// receive waits for a message, and appends it and those that are at hand.
func (c *consumer) receive(into []amqp.Delivery) ([]amqp.Delivery, error) {
	for len(into) == 0 {
		err := c.subscribe()
		if err == nil {
			c.backoff.Reset()
			into, err = c.drain(into)
		}
		switch {
		case err == nil:
			continue
		case c.task.Context.Err() != nil:
			return nil, context.Cause(c.task.Context)
		case !isTransient(err):
			return nil, fmt.Errorf("%s: %w", c.backoff.What, err)
		case c.channel != nil:
			c.channel.close()
		}
		c.channel, c.deliveries, into = nil, nil, into[:0]
		if err := c.backoff.Wait(err); err != nil {
			return nil, err
		}
	}
	return into, nil
}

func (c *consumer) fittingWindow() int {
	if c.size == 0 {
		return min(firstWindow, c.split.source.prefetch)
	}
	return max(1, min(windowBatches*c.task.BatchBytes/c.size, c.split.source.prefetch))
}

// subscribe sees to it that messages can come, or that the subscription ends.
func (c *consumer) subscribe() (err error) {
	if c.channel == nil {
		if c.channel, err = c.split.reconnect(c.task.Context); err != nil {
			return err
		}
		c.last = 0
	}
	fitting := c.fittingWindow()
	if c.deliveries == nil {
		c.window, c.before, c.ending, c.name = fitting, c.last, false, fmt.Sprint("millrace-", c.last)
		if err := c.channel.Qos(c.window, 0, false); err != nil {
			return err
		}
		c.deliveries, err = c.channel.Consume(c.split.source.queue, c.name, false, false, false, false, nil)
		return err
	}
	c.reserved.Resize(int64(c.window * c.size))
	exhausted := c.last-max(c.before, c.split.acknowledged()) >= uint64(c.window)
	if c.ending || !exhausted && fitting <= 2*c.window && 2*fitting >= c.window {
		return nil
	}
	c.ending = true
	return c.channel.Cancel(c.name, false)
}

func (c *consumer) drain(into []amqp.Delivery) ([]amqp.Delivery, error) {
	var limit <-chan time.Time
	for bytes := 0; len(into) < c.task.BatchRows && bytes < c.task.BatchBytes; {
		d, open, waiting := c.next(limit)
		switch {
		case waiting:
			return into, c.task.Context.Err()
		case !open && c.ending && !c.channel.IsClosed():
			c.deliveries = nil
			return into, nil
		case !open:
			return into, c.channel.cause(errCancelled)
		}
		// The client drops what trails a cancellation, and acknowledging a later tag would lose that.
		for c.last++; c.last < d.DeliveryTag; c.last++ {
			if err := c.channel.Reject(c.last, true); err != nil {
				return into, err
			}
		}
		if into, bytes = append(into, d), bytes+len(d.Body); limit == nil {
			limit = time.After(linger)
		}
		c.size = max(len(d.Body)+deliveryBytes, c.size-c.size/1024-1)
	}
	return into, nil
}

// next reports waiting if no message came before the job stopped, or before the limit, which may be nil.
func (c *consumer) next(limit <-chan time.Time) (d amqp.Delivery, open, waiting bool) {
	select {
	case d, open = <-c.deliveries:
		return d, open, false
	case <-limit:
	case <-c.task.Context.Done():
	}
	return d, true, true
}
