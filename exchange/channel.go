package exchange

import (
	"context"
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// buffer is a batch that belongs to a channel, and goes round between its two ends.
type buffer struct {
	rows *vector.BatchBuilder
	size int
}

type envelope struct {
	kind   flow.MessageKind
	buffer *buffer
}

// channel joins one producer to one consumer.
type channel struct {
	sent     ring[envelope]
	returned ring[*buffer]
	closed   atomic.Bool // the consumer wants no more
	producer *parker
	consumer *parker

	// The producer's own.
	filling       *buffer
	idle          []*buffer
	inFlight      int
	inFlightBytes int
}

func newChannel(capacity spec.Capacity, producer, consumer *parker) *channel {
	c := &channel{producer: producer, consumer: consumer}
	c.sent.init(capacity.Depth + 1) // the end of input needs no credit
	c.returned.init(capacity.Depth)
	return c
}

// send passes the buffer being filled to the consumer, once there is credit for it.
func (c *channel) send(ctx context.Context, capacity spec.Capacity) error {
	b := c.filling
	if b == nil {
		return nil
	}
	hasCredit := func() bool {
		c.reclaim()
		return c.inFlight == 0 || c.closed.Load() ||
			c.inFlight < capacity.Depth && c.inFlightBytes+b.size <= capacity.Depth*capacity.BufferBytes
	}
	if _, err := c.producer.await(ctx, nil, hasCredit); err != nil || c.closed.Load() {
		return err
	}
	c.filling = nil
	c.inFlight++
	c.inFlightBytes += b.size
	c.post(envelope{flow.Data, b})
	return nil
}

func (c *channel) post(e envelope) {
	if !c.sent.push(e) {
		panic("exchange: a message was sent without credit")
	}
	c.consumer.wake()
}

// reclaim takes back the buffers that the consumer has finished with, and their credit.
func (c *channel) reclaim() {
	for b, ok := c.returned.pop(); ok; b, ok = c.returned.pop() {
		c.inFlight--
		c.inFlightBytes -= b.size
		b.rows.Reset()
		b.size = 0
		c.idle = append(c.idle, b)
	}
}
