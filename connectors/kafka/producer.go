package kafka

import (
	"context"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// recordCost is the bytes that the client keeps for each record, beside its key and value.
	recordCost = 256
	// slowAnswer is how long a writer waits for the brokers before it says so.
	slowAnswer = 5 * time.Second
)

// producer sends one subtask's records. The client retries until they are written, or refused for good.
type producer struct {
	task     *connector.Task
	name     string
	client   *kgo.Client
	reserved *memory.Reservation
	limit    int // the bytes that it sends before it waits for the brokers
	promise  func(*kgo.Record, error)
	failure  atomic.Pointer[error]
	written  atomic.Pointer[witness] // the first record that a broker took
	troubled atomic.Bool
}

func (c *config) newProducer(task *connector.Task, reserved *memory.Reservation, more ...kgo.Opt) (_ *producer, err error) {
	p := &producer{task: task, name: c.String(), reserved: reserved, limit: affordable(task, 8<<20) / task.Parallelism}
	p.promise = p.settle
	more = append(more, kgo.WithHooks(p), kgo.MaxBufferedRecords(math.MaxInt32))
	switch c.partitioner {
	case "fixed":
		more = append(more, kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(_ *kgo.Record, partitions int) int { return task.Subtask % partitions }
		})))
	case "round-robin":
		more = append(more, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	}
	if c.createsTopics {
		more = append(more, kgo.AllowAutoTopicCreation())
	}
	p.client, err = c.connect(more...)
	return p, err
}

func (p *producer) settle(record *kgo.Record, err error) {
	switch {
	case err != nil:
		failure := fmt.Errorf("writing a message of %d bytes to %s: %w", len(record.Key)+len(record.Value), record.Topic, err)
		p.failure.CompareAndSwap(nil, &failure)
	case p.written.Load() == nil:
		p.written.Store(&witness{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset})
	case p.troubled.Load():
		p.report("")
	}
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (p *producer) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		p.report(fmt.Sprintf("writing to %s: retrying: %v", p.name, err))
	} else {
		p.report("")
	}
}

func (p *producer) report(trouble string) {
	if p.troubled.Swap(trouble != "") || trouble != "" {
		p.task.Report(trouble)
	}
}

func (p *producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (p *producer) send(records []kgo.Record) error {
	for i := range records {
		p.client.Produce(p.task.Context, &records[i], p.promise)
	}
	held := p.client.BufferedProduceBytes() + recordCost*p.client.BufferedProduceRecords()
	p.reserved.Resize(2 * held)
	if held > int64(p.limit) {
		return p.drain()
	}
	return p.err()
}

// drain waits until all that was sent is written.
func (p *producer) drain() error {
	for p.err() == nil {
		ctx, cancel := context.WithTimeout(p.task.Context, slowAnswer)
		err := p.client.Flush(ctx)
		cancel()
		switch {
		case p.task.Context.Err() != nil:
			return context.Cause(p.task.Context)
		case err == nil:
			p.reserved.Resize(0)
			p.report("")
			return p.err()
		case !p.troubled.Load():
			p.report(fmt.Sprintf("writing to %s: waiting for the brokers to take %d messages", p.name, p.client.BufferedProduceRecords()))
		}
	}
	return p.err()
}

func (p *producer) close() {
	p.client.Close()
	p.report("")
}

// writer writes without transactions.
type writer struct {
	encoder  *encoder
	producer *producer
}

func (w *writer) Write(batch *vector.Batch) error {
	records, err := w.encoder.encode(batch)
	if err != nil {
		return err
	}
	return w.producer.send(records)
}

// Flush need not start anything: the client sends what has lingered.
func (w *writer) Flush(sync bool) error {
	if sync && w.encoder.guarantee != noGuarantee {
		return w.producer.drain()
	}
	return w.producer.err()
}

func (w *writer) Close() error {
	defer w.producer.close()
	if w.producer.task.Context.Err() != nil {
		return nil
	}
	return w.producer.drain()
}
