package kafka

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// encoder turns rows into records, which own their memory.
type encoder struct {
	*layout
	keys, values connector.MessageEncoder // keys is nil if there are none
	part         vector.Batch
	live         []int32
	topic        string // of the last row
	arena        []byte
}

func (l *layout) newEncoder(task *connector.Task) (e *encoder, err error) {
	e = &encoder{layout: l}
	if l.key.format != nil {
		if e.keys, err = l.key.format.NewMessageEncoder(task, l.key.schema); err != nil {
			return nil, fmt.Errorf("the key: %w", err)
		}
	}
	e.values, err = l.value.format.NewMessageEncoder(task, l.value.schema)
	return e, err
}

// defaultTopic is empty if each row must name its own.
func (c *config) defaultTopic() string {
	if c.pattern != nil || len(c.topics) > 1 {
		return ""
	}
	return c.topics[0]
}

func (e *encoder) encode(batch *vector.Batch) ([]kgo.Record, error) {
	rows := batch.Selected()
	records := make([]kgo.Record, len(rows))
	if e.keys != nil {
		keys, err := e.encodePart(e.keys, e.key, batch, rows, nil)
		if err != nil {
			return nil, err
		}
		for i, key := range keys {
			records[i].Key = e.clone(key)
		}
	}
	if err := e.encodeValues(batch, records); err != nil {
		return nil, err
	}
	topic := e.defaultTopic()
	for i, row := range rows {
		if records[i].Topic = topic; batch.Times != nil && batch.Times[row] >= 0 {
			records[i].Timestamp = time.UnixMilli(batch.Times[row])
		}
	}
	for column, key := range e.metadata {
		for i := 0; key != "" && i < len(rows); i++ {
			if v, row := batch.Columns[column], int(rows[i]); !v.IsNull(row) {
				if err := e.setMetadata(&records[i], key, v, row); err != nil {
					return nil, fmt.Errorf("column %s: %w", e.schema[column].Name, err)
				}
			}
		}
	}
	for i := 0; topic == "" && i < len(records); i++ {
		if records[i].Topic == "" {
			return nil, fmt.Errorf("a row's topic is NULL, and %s is not a single topic", e.topics)
		}
	}
	return records, nil
}

// encodeValues leaves the value of an upsert's delete null.
func (e *encoder) encodeValues(batch *vector.Batch, records []kgo.Record) error {
	rows, live, kinds := batch.Selected(), batch.Selected(), batch.Kinds
	if e.upsert && kinds != nil {
		e.live = e.live[:0]
		for _, row := range rows {
			if kinds[row] == vector.Insert || kinds[row] == vector.UpdateAfter {
				e.live = append(e.live, row)
			}
		}
		live, kinds = e.live, nil
	}
	if len(live) == 0 {
		return nil
	}
	values, err := e.encodePart(e.values, e.value, batch, live, kinds)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if len(live) > 0 && live[0] == row {
			records[i].Value, values, live = e.clone(values[0]), values[1:], live[1:]
		}
	}
	return nil
}

func (e *encoder) encodePart(encoder connector.MessageEncoder, p part, batch *vector.Batch, rows []int32, kinds []vector.RowKind) ([][]byte, error) {
	e.part.Columns, e.part.Len, e.part.Sel, e.part.Kinds = e.part.Columns[:0], batch.Len, rows, kinds
	for _, column := range p.columns {
		e.part.Columns = append(e.part.Columns, batch.Columns[column])
	}
	return encoder.Encode(&e.part)
}

func (e *encoder) setMetadata(record *kgo.Record, key string, column *vector.Vector, row int) error {
	v, at := column.Resolve(row)
	switch key {
	case "key":
		record.Key = e.clone(v.Bytes(at))
	case "topic":
		if topic := v.Bytes(at); e.topic == "" || string(topic) != e.topic {
			if !e.hasTopic(string(topic)) {
				return fmt.Errorf("the topic %q is not among the sink's, %s", topic, e.topics)
			}
			e.topic = string(topic)
		}
		record.Topic = e.topic
	case "timestamp":
		units := vector.Values[int64](v)[at]
		if units < 0 {
			return fmt.Errorf("the timestamp %s is before 1970, which Kafka does not allow", column.Value(row))
		}
		record.Timestamp = time.UnixMilli(units / (v.Type.UnitsPerSecond() / 1000))
	case "headers":
		offsets, names, values := vector.Values[int32](v), v.Children[0].Children[0], v.Children[0].Children[1]
		for entry := int(offsets[at]); entry < int(offsets[at+1]); entry++ {
			if names.IsNull(entry) {
				continue
			}
			header := kgo.RecordHeader{Key: string(names.Bytes(entry))}
			if !values.IsNull(entry) {
				header.Value = e.clone(values.Bytes(entry))
			}
			record.Headers = append(record.Headers, header)
		}
	}
	return nil
}

// clone copies into blocks that many records share. It keeps null and empty apart.
func (e *encoder) clone(value []byte) []byte {
	const block = 32 << 10
	if value == nil {
		return nil
	}
	if e.arena == nil || len(value) > cap(e.arena)-len(e.arena) {
		e.arena = make([]byte, 0, max(block, len(value)))
	}
	start := len(e.arena)
	e.arena = append(e.arena, value...)
	return e.arena[start:len(e.arena):len(e.arena)]
}
