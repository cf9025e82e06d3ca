package exchange

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/memory"
)

// A message of a remote channel is two words, its kind and its time, and then the batch if it has one.
// The only one that goes back is empty, and says that the consumer wants no more.
const (
	headerBytes  = 16
	maxBatchRows = 1 << 16
)

// Remote is a channel whose other end is in another process. It stands for that end: it drains the
// ring of a producer into a link, or fills the ring of a consumer from one.
type Remote struct {
	Producer, Consumer int
	// Outbound is set if the producer is here.
	Outbound bool

	exchange *Exchange
	channel  *channel
	account  *memory.Account
}

func newRemote(x *Exchange, c *channel, producer, consumer int, outbound bool) *Remote {
	if outbound {
		c.consumer = newParker()
	} else {
		c.producer = newParker()
	}
	return &Remote{Producer: producer, Consumer: consumer, Outbound: outbound, exchange: x, channel: c}
}

// Remotes returns the channels that each need a goroutine, which must end before Close.
func (x *Exchange) Remotes() []*Remote { return x.remotes }

// Send serves an outbound channel until the end of input has arrived or, in a streaming job, until ctx ends.
// It closes the link.
func (r *Remote) Send(ctx context.Context, link spread.Link, streaming bool) error {
	c := r.channel
	listening, hangUp := context.WithCancelCause(ctx)
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		hangUp(flow.Guard(func() error { return r.listen(link) }))
	}()
	defer func() {
		link.Close()
		<-heard
	}()

	waiter, ready := &flow.Context{Context: listening}, func() bool { return !c.sent.empty() }
	var e envelope
	fill := func(dst []byte) []byte {
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(e.kind)), uint64(e.time))
		if e.buffer != nil {
			dst = spill.AppendWire(dst, e.buffer.batch())
		}
		return dst
	}
	for streaming || e.kind != flow.EndOfInput {
		if _, err := c.consumer.await(waiter, flow.ForInput, nil, ready); err != nil {
			return err
		}
		e, _ = c.sent.pop()
		size := headerBytes
		if e.buffer != nil {
			size += spill.WireSize(e.buffer.batch())
		}
		if err := link.Send(size, fill); err != nil {
			return err
		}
		if e.buffer != nil {
			c.returned.push(e.buffer)
		}
		c.producer.wake()
	}
	<-heard // the receiver closes the link when it has it all, and reports it if it has not
	return nil
}

// listen returns when the link ends.
func (r *Remote) listen(link spread.Link) error {
	for {
		if _, err := link.Receive(func(size int) []byte { return make([]byte, size) }); err != nil {
			return err
		}
		r.channel.closed.Store(true)
		r.channel.producer.wake()
	}
}

// Receive is Send for an inbound channel. It takes a message only when the consumer has room, which is what
// returns credit to the sender. The account is the remote's from now on.
func (r *Remote) Receive(ctx context.Context, link spread.Link, streaming bool, account *memory.Account) error {
	defer link.Close()
	r.account = account
	c, waiter := r.channel, &flow.Context{Context: ctx, Metrics: &flow.Metrics{}}
	room := func(size int) []byte {
		b := r.filling()
		b.page = account.Grow(b.page[:0], size)
		return b.page
	}
	for told := false; ; {
		message, err := link.Receive(room)
		if err != nil {
			return err
		}
		e, err := r.decode(message, streaming)
		switch {
		case err != nil:
			err = spread.Malformed(err)
		case e.kind != flow.Data:
			err = c.post(waiter, e)
		case !c.closed.Load():
			err = c.send(waiter, r.exchange.spec.Capacity)
		case !told:
			told, err = true, link.Send(0, func(dst []byte) []byte { return dst })
		}
		if err != nil || e.kind == flow.EndOfInput && !streaming {
			return err
		}
	}
}

func (r *Remote) filling() *buffer {
	c := r.channel
	if c.filling == nil {
		if c.reclaim(); len(c.idle) > 0 {
			c.filling, c.idle = c.idle[len(c.idle)-1], c.idle[:len(c.idle)-1]
		} else {
			c.filling = &buffer{received: spill.NewWireBatch(r.exchange.spec.Schema)}
		}
	}
	return c.filling
}

// decode leaves a batch in the buffer that is being filled.
func (r *Remote) decode(message []byte, streaming bool) (envelope, error) {
	if len(message) < headerBytes {
		return envelope{}, errors.New("it is cut off")
	}
	kind, rest := binary.LittleEndian.Uint64(message), message[headerBytes:]
	e := envelope{kind: flow.MessageKind(kind), time: int64(binary.LittleEndian.Uint64(message[8:]))}
	switch {
	case kind == uint64(flow.Data):
		b := r.channel.filling
		b.size = len(rest)
		return e, spill.ReadWire(b.received, rest, maxBatchRows)
	case kind > uint64(flow.EndOfInput), e.kind == flow.Dry, len(rest) > 0, !streaming && e.kind != flow.EndOfInput:
		return e, fmt.Errorf("it is of kind %d, with %d bytes", kind, len(rest))
	}
	return e, nil
}
