package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Offsets is a place in every partition. The zero value is [Earliest].
type Offsets struct {
	kind   offsetKind
	millis int64
	given  map[int32]int64
	// otherwise serves the partitions that the group or given lack. Without it they are an error.
	otherwise *Offsets
}

type offsetKind uint8

const (
	earliest offsetKind = iota
	latest
	byTime
	byGroup
	byPartition
)

// Earliest is the oldest message that Kafka has.
func Earliest() Offsets { return Offsets{} }

// Latest is the end of each partition when the job first starts.
func Latest() Offsets { return Offsets{kind: latest} }

// Time is the first message with that timestamp or a later one, and else [Latest].
func Time(t time.Time) Offsets { return Offsets{kind: byTime, millis: max(t.UnixMilli(), 0)} }

// Committed is what the source's [Group] has committed, and otherwise another place.
func Committed(otherwise Offsets) Offsets { return Offsets{kind: byGroup, otherwise: &otherwise} }

// Specific is an offset by partition, for a source of one topic, and otherwise another place.
func Specific(offsets map[int32]int64, otherwise Offsets) Offsets {
	return Offsets{kind: byPartition, given: maps.Clone(offsets), otherwise: &otherwise}
}

func (o *Offsets) uses(kind offsetKind) bool {
	return o != nil && (o.kind == kind || o.otherwise.uses(kind))
}

// later returns the start of a partition that appeared after the job first started, all of whose messages are new.
func (o Offsets) later() Offsets {
	switch {
	case o.kind == latest:
		return Earliest()
	case o.otherwise != nil:
		otherwise := o.otherwise.later()
		o.otherwise = &otherwise
	case o.kind == byGroup:
		return Committed(Earliest())
	}
	return o
}

// The times that stand for a partition's two ends.
const (
	latestTime   = -1
	earliestTime = -2
)

// resolve adds the offset of each partition to found.
func (c *config) resolve(ctx context.Context, client *kgo.Client, o Offsets, partitions []partition, found map[partition]int64) (err error) {
	if len(partitions) == 0 {
		return nil
	}
	switch o.kind {
	case earliest:
		err = c.listOffsets(ctx, client, earliestTime, partitions, found)
	case latest:
		err = c.listOffsets(ctx, client, latestTime, partitions, found)
	case byTime:
		// The ends come first, lest a message that arrives between the two requests be passed over.
		if err = c.listOffsets(ctx, client, latestTime, partitions, found); err == nil {
			err = c.listOffsets(ctx, client, o.millis, partitions, found)
		}
	case byGroup:
		err = c.groupOffsets(ctx, client, partitions, found)
	case byPartition:
		for _, p := range partitions {
			if offset, ok := o.given[p.index]; ok {
				found[p] = offset
			}
		}
	}
	rest := slices.DeleteFunc(slices.Clone(partitions), func(p partition) bool { _, ok := found[p]; return ok })
	switch {
	case err != nil || len(rest) == 0:
		return err
	case o.otherwise != nil:
		return c.resolve(ctx, client, *o.otherwise, rest, found)
	case o.kind == byGroup:
		return fmt.Errorf("the group %s has committed no offset for %s; set 'properties.auto.offset.reset' to 'earliest' or 'latest', or choose another mode", c.group, rest[0].ID())
	}
	return fmt.Errorf("%s: %w", rest[0].ID(), kerr.OffsetNotAvailable)
}

func (c *config) isolation() int8 {
	if c.readCommitted {
		return 1
	}
	return 0
}

func (c *config) listOffsets(ctx context.Context, client *kgo.Client, millis int64, partitions []partition, found map[partition]int64) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = c.isolation()
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, Timestamp: millis, CurrentLeaderEpoch: -1})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, listed := range topic.Partitions {
			p := partition{topic.Topic, listed.Partition}
			if err := kerr.ErrorForCode(listed.ErrorCode); err != nil {
				return fmt.Errorf("%s: %w", p.ID(), err)
			}
			if listed.Offset >= 0 {
				found[p] = listed.Offset
			}
		}
	}
	return nil
}

func (c *config) groupOffsets(ctx context.Context, client *kgo.Client, partitions []partition, found map[partition]int64) error {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = c.group
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("group %s: %w", c.group, err)
	}
	for _, topic := range response.Topics {
		for _, committed := range topic.Partitions {
			p := partition{topic.Topic, committed.Partition}
			if _, wanted := slices.BinarySearchFunc(partitions, p, partition.compare); !wanted {
				continue
			}
			if err := kerr.ErrorForCode(committed.ErrorCode); err != nil {
				return fmt.Errorf("group %s, %s: %w", c.group, p.ID(), err)
			}
			if committed.Offset >= 0 {
				found[p] = committed.Offset
			}
		}
	}
	return nil
}
