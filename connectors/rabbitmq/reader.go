package rabbitmq

import (
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// metadata lists what a table can have of a message beside its body.
var metadata = vector.Schema{
	{Name: "exchange", Type: vector.String.Type()},
	{Name: "routing-key", Type: vector.String.Type()},
	{Name: "message-id", Type: vector.String.Type(), Nullable: true},
	{Name: "correlation-id", Type: vector.String.Type(), Nullable: true},
	{Name: "timestamp", Type: vector.Type{Kind: vector.Instant, Precision: 3}, Nullable: true},
	{Name: "redelivered", Type: vector.Bool.Type()},
}

func appendMetadata(b *vector.Builder, field vector.Field, d *amqp.Delivery) {
	var text string
	switch field.Name {
	case "exchange":
		text = d.Exchange
	case "routing-key":
		text = d.RoutingKey
	case "message-id":
		text = d.MessageId
	case "correlation-id":
		text = d.CorrelationId
	case "timestamp":
		if !d.Timestamp.IsZero() {
			vector.Append(b, d.Timestamp.UnixMicro())
			return
		}
	case "redelivered":
		var flag uint8
		if d.Redelivered {
			flag = 1
		}
		vector.Append(b, flag)
		return
	}
	if text == "" && field.Nullable {
		b.AppendNull()
	} else {
		b.AppendString(text)
	}
}

type reader struct {
	*consumer
	decoder  connector.MessageDecoder
	fields   vector.Schema // of the metadata that is read
	metadata *vector.BatchBuilder

	received []amqp.Delivery
	bodies   [][]byte
	taken    int // of those received
	at       position
	batch    vector.Batch
	columns  []*vector.Vector
}

func (s *split) Open(task *connector.Task) (connector.Reader, error) {
	format, err := s.source.messageFormat()
	if err != nil {
		return nil, err
	}
	payload, err := s.source.payload()
	if err != nil {
		return nil, err
	}
	stored, _ := slices.BinarySearch(s.scan.Columns, len(payload))
	r := &reader{consumer: newConsumer(s, task), fields: slices.Concat(payload, s.source.metadata).Select(s.scan.Columns[stored:])}
	r.metadata = vector.NewBatchBuilder(task.Memory, r.fields)
	if r.decoder, err = format.NewMessageDecoder(task, payload, s.scan.Columns[:stored]); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) AppendPosition(dst []byte) []byte { return r.at.appendTo(dst) }

func (r *reader) Read() (_ *vector.Batch, err error) {
	if !r.split.scan.Checkpointed {
		r.split.acknowledge(r.at)
	}
	if r.taken == len(r.received) {
		clear(r.received)
		clear(r.bodies)
		if r.received, err = r.receive(r.received[:0]); err != nil {
			return nil, err
		}
		r.bodies, r.taken = r.bodies[:0], 0
		for i := range r.received {
			r.bodies = append(r.bodies, r.received[i].Body)
		}
	}
	messages := r.received[r.taken:]
	decoded, err := r.decoder.Decode(r.bodies[r.taken:], func(i int) string {
		return fmt.Sprintf("%s, delivery %d", r.split.source, messages[i].DeliveryTag)
	})
	if err != nil {
		return nil, err
	}
	r.taken += decoded.Taken
	r.at = position{r.channel.id, messages[decoded.Taken-1].DeliveryTag}
	if r.batch = (vector.Batch{}); decoded.Batch == nil {
		return &r.batch, nil // so that skipped messages are acknowledged too
	}
	r.metadata.Reset()
	r.columns = append(r.columns[:0], decoded.Batch.Columns...)
	for i, column := range r.metadata.Columns {
		for _, message := range decoded.Messages[:decoded.Batch.Len] {
			appendMetadata(column, r.fields[i], &messages[message])
		}
		r.columns = append(r.columns, column.Vector())
	}
	r.batch = *decoded.Batch
	r.batch.Columns = r.columns
	return &r.batch, nil
}

// Close leaves the channel to the split while a checkpoint may still need it.
func (r *reader) Close() error {
	if r.split.retire(); r.channel != nil && !r.split.scan.Checkpointed {
		r.channel.close()
	}
	return nil
}
