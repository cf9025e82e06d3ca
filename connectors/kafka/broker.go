package kafka

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	shortestWait = time.Millisecond
	// hurriedWait bounds a fetch that leaves a partition out, since that one must wait for the next.
	hurriedWait = 32 * time.Millisecond
)

// broker fetches for the partitions that one broker leads, a request at a time. The session's lock guards it.
type broker struct {
	session *session
	id      int32
	feeds   map[*feed]bool
	joined  time.Time // when the last feed came
	bell    chan struct{}
	wait    time.Duration // grows while fetches bring nothing
}

// order is a feed in a request.
type order struct {
	feed   *feed
	offset int64
}

func (b *broker) keepFetching() {
	s := b.session
	for s.ctx.Err() == nil {
		request, orders := b.plan()
		if len(orders) == 0 {
			select {
			case <-b.bell:
			case <-s.ctx.Done():
			}
			continue
		}
		response, err := request.RequestWith(s.ctx, s.client.Broker(int(b.id)))
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		} else if _, refused := errors.AsType[*kerr.Error](err); !refused {
			err = fmt.Errorf("%w: %w", errUnreachable, err)
		}
		b.deliver(orders, response, err)
	}
}

func (c *config) newFetch() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = math.MaxInt32 // the partitions' sizes bound the answer
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel, request.MinBytes = -1, -1, c.isolation(), int32(c.fetch.minBytes)
	return request
}

func addToFetch(request *kmsg.FetchRequest, p partition, offset int64, size int) {
	if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.topic {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic})
	}
	topic, entry := &request.Topics[len(request.Topics)-1], kmsg.NewFetchRequestTopicPartition()
	entry.Partition, entry.FetchOffset, entry.PartitionMaxBytes = p.index, offset, int32(size)
	topic.Partitions = append(topic.Partitions, entry)
}

// plan puts first the feeds that have waited longest: a broker gives
// only the first partition with messages a record batch that is larger than was asked for.
func (b *broker) plan() (*kmsg.FetchRequest, map[partition]order) {
	s := b.session
	s.mu.Lock()
	defer s.mu.Unlock()
	request, orders := s.newFetch(), map[partition]order{}
	room := s.limit / 2 / len(s.brokers) // for record batches that exceed their partitions' shares
	for _, f := range slices.SortedFunc(maps.Keys(b.feeds), func(f, g *feed) int { return cmp.Or(cmp.Compare(f.served, g.served), f.compare(g.partition)) }) {
		if _, taken := orders[f.partition]; !taken && f.isWanted() {
			orders[f.partition] = order{f, f.next}
			size := f.share()
			if f.largest > size && f.largest <= room {
				size, room = f.largest, room-f.largest
			}
			addToFetch(request, f.partition, f.next, size)
		}
	}
	wait := s.fetch.wait
	if len(orders) < len(b.feeds) || time.Since(b.joined) < time.Second {
		b.wait = min(max(2*b.wait, shortestWait), hurriedWait)
		wait = min(wait, b.wait)
	}
	request.MaxWaitMillis = int32(wait.Milliseconds())
	return request, orders
}

func (b *broker) deliver(orders map[partition]order, response *kmsg.FetchResponse, err error) {
	s := b.session
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(orders, func(_ partition, o order) bool { return o.feed.broker != b || o.feed.next != o.offset })
	if err != nil {
		for _, o := range orders {
			o.feed.fail(err)
		}
		return
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if o, ok := orders[partition{topic.Topic, topic.Partitions[i].Partition}]; ok {
				b.fill(o.feed, &topic.Partitions[i])
			}
		}
	}
}

func (b *broker) fill(f *feed, answer *kmsg.FetchResponseTopicPartition) {
	whole, next, largest, err := measure(answer.RecordBatches)
	if err = cmp.Or(kerr.ErrorForCode(answer.ErrorCode), err); err != nil {
		f.fail(err)
		return
	}
	if next > f.next {
		b.session.turn++
		b.wait, f.served, f.next, f.largest = 0, b.session.turn, next, largest
		// A copy, lest a partition that is read slowly keep the whole response alive.
		f.queue = append(f.queue, chunk{bytes.Clone(answer.RecordBatches[:whole]), answer.AbortedTransactions})
		f.hold(f.queued+whole, f.inHand)
	} else if f.answered {
		return
	}
	f.answered = true
	ring(f.ready)
}
