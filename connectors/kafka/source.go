package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const noEnd = math.MaxInt64

type source struct {
	*config
	schema   vector.Schema
	sessions *sessions
}

func (s *source) IsUnbounded() bool { return s.end == nil }

func (s *source) DiscoveryInterval() time.Duration {
	if s.end != nil {
		return 0
	}
	return s.discovery
}

func (s *source) Declare(schema vector.Schema) (connector.Source, error) {
	return &source{s.config, schema, &sessions{}}, nil
}

func (s *source) Schema() (vector.Schema, error) {
	_, err := s.layout()
	return s.schema, err
}

func (s *source) layout() (*layout, error) {
	switch {
	case len(s.schema) == 0:
		return nil, errors.New("the columns of a topic are not inferred; declare them")
	case s.group == "" && (s.start.uses(byGroup) || s.end.uses(byGroup)):
		return nil, errors.New("a group's offsets need a group: set 'properties.group.id' or another mode, or in Go give kafka.Group")
	case (s.pattern != nil || len(s.topics) > 1) && (s.start.uses(byPartition) || s.end.uses(byPartition)):
		return nil, errors.New("specific offsets need a single topic")
	}
	return s.newLayout(s.schema, readableMetadata)
}

func (s *source) Splits(ctx context.Context, scan connector.Scan) ([]connector.Split, error) {
	layout, err := s.layout()
	if err != nil {
		return nil, err
	}
	if s.end == nil && !scan.Streaming {
		return nil, errors.New("the topic never ends, so a batch job cannot read it; give kafka.EndAt")
	}
	session, err := s.sessions.acquire(s.config)
	if err != nil {
		return nil, err
	}
	defer s.sessions.release()

	var spans map[partition]span
	err = s.atStart(ctx, func() (err error) {
		spans, err = s.find(ctx, session.client, scan.Known)
		return err
	})
	if err != nil && isTransient(err) && scan.Known != nil && s.DiscoveryInterval() > 0 {
		// The readers report the outage, and the next discovery finds what this one missed.
		spans, err = s.recall(scan.Known), nil
	}
	scan.Known = nil
	var splits []connector.Split
	for _, p := range slices.SortedFunc(maps.Keys(spans), partition.compare) {
		splits = append(splits, &split{partition: p, span: spans[p], source: s, layout: layout, scan: scan, siblings: len(spans)})
	}
	return splits, err
}

// find returns every partition, and the span of those that the job does not know.
func (s *source) find(ctx context.Context, client *kgo.Client, known map[string]bool) (map[partition]span, error) {
	leaders, missing, err := s.leaders(ctx, client)
	switch {
	case err != nil:
		return nil, err
	case missing != nil:
		return nil, missing
	case len(leaders) == 0 && s.DiscoveryInterval() == 0:
		return nil, errors.New("no topic matches the pattern, and the source does not look for new ones")
	}
	for _, o := range []*Offsets{&s.start, s.end} {
		if o == nil {
			continue
		}
		for index, offset := range o.given {
			if _, exists := leaders[partition{s.topics[0], index}]; !exists || offset < 0 {
				return nil, fmt.Errorf("the topic %s has no partition %d with an offset %d", s.topics[0], index, offset)
			}
		}
	}
	fresh := slices.DeleteFunc(slices.SortedFunc(maps.Keys(leaders), partition.compare), func(p partition) bool { return known[p.ID()] })
	start, starts, ends := s.start, map[partition]int64{}, map[partition]int64{}
	if known != nil && s.end == nil {
		start = start.later()
	}
	if err = s.resolve(ctx, client, start, fresh, starts); err == nil && s.end != nil {
		err = s.resolve(ctx, client, *s.end, fresh, ends)
	}
	spans := map[partition]span{}
	for p := range leaders {
		end, bounded := ends[p]
		if !bounded {
			end = noEnd
		}
		spans[p] = span{next: starts[p], end: end, floating: start.kind == earliest}
	}
	return spans, err
}

// recall returns the partitions that have these IDs.
func (s *source) recall(known map[string]bool) map[partition]span {
	spans := map[partition]span{}
	for id := range known {
		cut := strings.LastIndexByte(id, '-')
		if index, err := strconv.ParseInt(id[cut+1:], 10, 32); cut > 0 && err == nil && s.hasTopic(id[:cut]) {
			spans[partition{id[:cut], int32(index)}] = span{}
		}
	}
	return spans
}

// span is what remains to be read of a partition.
type span struct {
	next, end int64
	// floating means that next stands for the earliest offset, whichever that is by now.
	floating bool
}

const positionVersion = 1

func (s span) AppendPosition(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, positionVersion), uint64(s.next)), uint64(s.end))
}

func parsePosition(position []byte) (span, error) {
	switch {
	case len(position) > 0 && position[0] > positionVersion:
		return span{}, fmt.Errorf("the position in a Kafka partition has format %d, and this release reads up to %d; upgrade Millrace", position[0], positionVersion)
	case len(position) != 17:
		return span{}, errors.New("the checkpoint's position is not one in a Kafka partition")
	}
	return span{next: int64(binary.BigEndian.Uint64(position[1:])), end: int64(binary.BigEndian.Uint64(position[9:]))}, nil
}

type split struct {
	partition
	span     span
	source   *source
	layout   *layout
	scan     connector.Scan
	siblings int // counts the source's partitions
}

func (s *split) Open(task *connector.Task) (connector.Reader, error) { return s.read(task, s.span) }

func (s *split) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	span, err := parsePosition(position)
	if err != nil {
		return nil, err
	}
	if (span.end == noEnd) != s.source.IsUnbounded() {
		return nil, fmt.Errorf("%s: a restore cannot give the source an end, or take its end away; start without the checkpoint", s.ID())
	}
	return s.read(task, span)
}

// Acknowledge commits in the background, and a failure is only reported: the job's own offsets are in its checkpoints.
func (s *split) Acknowledge(_ context.Context, position []byte) error {
	span, err := parsePosition(position)
	if err != nil || s.source.group == "" || !s.source.commitsOffsets {
		return err
	}
	session, err := s.source.sessions.acquire(s.source.config)
	if err != nil {
		return err
	}
	defer s.source.sessions.release()
	session.commitSoon(s.partition, span.next)
	return nil
}
