package rabbitmq

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

type source struct {
	settings
	queue            string
	schema, metadata vector.Schema
}

func (s source) String() string { return fmt.Sprintf("queue %s at %s", s.queue, s.host()) }

func (source) IsUnbounded() bool { return true }

func (s source) Declare(schema vector.Schema) (connector.Source, error) {
	s.schema = schema
	return s, nil
}

func (s source) Schema() (vector.Schema, error) {
	if _, err := s.messageFormat(); err != nil {
		return nil, err
	}
	schema, err := s.payload()
	return slices.Concat(schema, s.metadata), err
}

func (s source) payload() (vector.Schema, error) {
	switch {
	case len(s.schema) > 0:
		return s.schema, nil
	case textio.IsLines(s.format):
		return s.format.Infer(context.Background(), nil)
	}
	return nil, fmt.Errorf("the columns of %s cannot be inferred; declare them", s)
}

func (s source) Splits(ctx context.Context, scan connector.Scan) (splits []connector.Split, err error) {
	switch {
	case !scan.Streaming:
		err = errors.New("a queue never ends, and so needs a streaming job")
	case s.queue == "":
		err = errors.New("the queue's name is empty")
	case s.prefetch < 1 || s.prefetch > math.MaxUint16 || s.consumers < 1:
		err = errors.New("the prefetch count must be from 1 to 65535, and there must be a consumer")
	case s.consumers > 1 && s.Changelog() != connector.Append:
		err = errors.New("a changelog must keep its order, and so can have only one consumer")
	default:
		err = s.check(ctx, queueExists(s.queue))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s, err)
	}
	for i := range max(s.consumers, len(scan.Known)) {
		splits = append(splits, &split{source: s, scan: scan, run: ctx, number: i})
	}
	return splits, nil
}

// split is one consumer. Its channel lasts as long as the run, and not the reader: the checkpoint that
// ends a job completes after the reader has closed, and only that channel can acknowledge its messages.
type split struct {
	source source
	scan   connector.Scan
	run    context.Context
	number int

	mu      sync.Mutex
	channel *channel // the latest
	retired bool     // the reader has closed
}

// channel numbers its deliveries from 1, so a tag means nothing without its id.
type channel struct {
	*link
	id           uint64
	acknowledged uint64 // under split.mu
}

const positionVersion = 1

// position is the last message that was read.
type position struct{ channel, tag uint64 }

func (p position) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, positionVersion), p.channel), p.tag)
}

func parsePosition(stored []byte) (position, error) {
	switch {
	case len(stored) > 0 && stored[0] > positionVersion:
		return position{}, fmt.Errorf("the stored position has version %d, and this release reads up to %d", stored[0], positionVersion)
	case len(stored) != len(position{}.appendTo(nil)):
		return position{}, errors.New("the stored position is not that of a RabbitMQ source")
	}
	return position{binary.BigEndian.Uint64(stored[1:]), binary.BigEndian.Uint64(stored[9:])}, nil
}

func (s *split) ID() string { return fmt.Sprint("consumer ", s.number) }

// Resume has nothing to seek: the broker sends again whatever was not acknowledged.
func (s *split) Resume(task *connector.Task, stored []byte) (connector.Reader, error) {
	if _, err := parsePosition(stored); err != nil {
		return nil, err
	}
	return s.Open(task)
}

func (s *split) Acknowledge(_ context.Context, stored []byte) error {
	p, err := parsePosition(stored)
	if err == nil {
		s.acknowledge(p)
	}
	return err
}

// acknowledge covers all messages up to a position. If its channel has broken, they come again.
func (s *split) acknowledge(p position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.channel
	if c == nil || c.id != p.channel || p.tag <= c.acknowledged || c.Ack(p.tag, true) != nil {
		return
	}
	if c.acknowledged = p.tag; s.retired {
		_ = queueExists(s.source.queue)(c.link) // the answer shows that the broker has acted, before the process may end
	}
}

func (s *split) acknowledged() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.channel.acknowledged
}

// reconnect replaces the channel.
func (s *split) reconnect(ctx context.Context) (*channel, error) {
	l, err := s.source.connect(ctx, s.run)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channel = &channel{link: l, id: rand.Uint64()}
	return s.channel, nil
}

func (s *split) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
}
