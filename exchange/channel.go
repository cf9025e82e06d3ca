package exchange

import (
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// buffer is a batch that belongs to a channel, and goes round between its two ends.
type buffer struct {
	rows  *vector.BatchBuilder
	marks flow.Marks
	size  int

	// A buffer from another process has these in place of rows and marks.
	page     []byte
	received *vector.Batch
}

// batch lends the buffer's rows.
func (b *buffer) batch() *vector.Batch {
	if b.rows == nil {
		return b.received
	}
	batch := b.rows.Batch()
	b.marks.Put(batch)
	return batch
}

type envelope struct {
	kind   flow.MessageKind
	buffer *buffer
	time   int64
}

// channel joins one producer to one consumer.
type channel struct {
	sent     ring[envelope]
	returned ring[*buffer]
	closed   atomic.Bool // the consumer wants no more
	producer *parker
	consumer *parker
	// mail is the producing task's in a streaming job. It may be waiting for input when the consumer closes.
	mail atomic.Pointer[flow.Mailbox]

	// The producer's own.
	filling       *buffer
	idle          []*buffer
	inFlight      int
	inFlightBytes int

	inlet // the consumer's own
}

func newChannel(capacity spec.Capacity, producer, consumer *parker) *channel {
	c := &channel{producer: producer, consumer: consumer}
	c.watermark, c.last = flow.MinTime, flow.MinTime
	c.sent.init(2*capacity.Depth + 2) // watermarks and the like need no credit, only a place
	c.returned.init(capacity.Depth)
	return c
}

// send passes the buffer being filled to the consumer, once there is credit for it.
func (c *channel) send(ctx *flow.Context, capacity spec.Capacity) error {
	b := c.filling
	if b == nil {
		return nil
	}
	hasCredit := func() bool {
		c.reclaim()
		return c.inFlight == 0 || c.closed.Load() ||
			c.inFlight < capacity.Depth && c.inFlightBytes+b.size <= capacity.Depth*capacity.BufferBytes
	}
	if _, err := c.producer.await(ctx, flow.ForCredit, nil, hasCredit); err != nil || c.closed.Load() {
		return err
	}
	c.filling = nil
	c.inFlight++
	c.inFlightBytes += b.size
	if sender := ctx.Metrics.Sender; sender != nil {
		sender.BytesSent.Add(int64(b.size))
	}
	return c.post(ctx, envelope{buffer: b})
}

func (c *channel) post(ctx *flow.Context, e envelope) error {
	_, err := c.producer.await(ctx, flow.ForCredit, nil, func() bool { return c.sent.push(e) })
	c.consumer.wake()
	return err
}

// reclaim takes back the buffers that the consumer has finished with, and their credit.
func (c *channel) reclaim() {
	for b, ok := c.returned.pop(); ok; b, ok = c.returned.pop() {
		c.inFlight--
		c.inFlightBytes -= b.size
		if b.rows != nil {
			b.rows.Reset()
			b.marks.Reset()
		}
		b.size = 0
		c.idle = append(c.idle, b)
	}
}
