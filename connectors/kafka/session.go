package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataAge = 100 * time.Millisecond
	commitEvery = 100 * time.Millisecond
	// farewell is how long a job that is ending waits for a last request.
	farewell = 3 * time.Second
)

// sessions keeps one session open while any split of a source uses it.
type sessions struct {
	mu      sync.Mutex
	users   int
	current *session
}

func (s *sessions) acquire(c *config) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		client, err := c.connect()
		if err != nil {
			return nil, err
		}
		s.current = &session{config: c, client: client, brokers: map[int32]*broker{}, feeds: map[*feed]bool{}, uncommitted: map[partition]int64{}}
		s.current.ctx, s.current.cancel = context.WithCancel(context.Background())
	}
	s.users++
	return s.current, nil
}

func (s *sessions) release() {
	s.mu.Lock()
	s.users--
	last, current := s.users == 0, s.current
	s.mu.Unlock()
	if last {
		current.close()
	}
}

// session is the connections of all a source's readers: for each broker, one that fetches and one for all else.
type session struct {
	*config
	client  *kgo.Client
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	locating sync.Mutex
	located  time.Time
	leaderOf map[partition]int32
	lost     error // why leaderOf is not up to date

	mu          sync.Mutex
	brokers     map[int32]*broker
	feeds       map[*feed]bool
	held, limit int // bytes, of all feeds
	turn        int
	uncommitted map[partition]int64
	committing  bool
}

func (s *session) close() {
	s.cancel()
	s.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = s.commit(ctx) // no reader is left to report it
	s.client.Close()
}

// start runs work in the background. A panic fails the readers.
func (s *session) start(work func()) {
	s.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.eachFeed(func(f *feed) { f.fail(fmt.Errorf("the Kafka client panicked: %v", cause)) })
			}
		}()
		work()
	})
}

func (s *session) eachFeed(visit func(*feed)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.feeds {
		visit(f)
	}
}

// locate returns a partition's leader. Readers that ask at about the same time share one request.
func (s *session) locate(ctx context.Context, p partition) (int32, error) {
	s.locating.Lock()
	defer s.locating.Unlock()
	if time.Since(s.located) > metadataAge {
		leaders, _, err := s.leaders(ctx, s.client)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		s.leaderOf, s.lost, s.located = leaders, err, time.Now()
	}
	leader, exists := s.leaderOf[p]
	switch {
	case !exists:
		return 0, cmp.Or[error](s.lost, kerr.UnknownTopicOrPartition)
	case leader < 0:
		return 0, kerr.LeaderNotAvailable
	}
	return leader, nil
}

func (s *session) commitSoon(p partition, offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uncommitted[p] = offset
	if !s.committing {
		s.committing = true
		s.start(s.keepCommitting)
	}
}

func (s *session) keepCommitting() {
	ticker := time.NewTicker(commitEvery)
	defer ticker.Stop()
	for reported := ""; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		trouble := ""
		if err := s.commit(s.ctx); err != nil && s.ctx.Err() == nil {
			trouble = fmt.Sprintf("committing offsets to the group %s: %v", s.group, err)
			ticker.Reset(20 * commitEvery)
		} else {
			ticker.Reset(commitEvery)
		}
		if trouble != reported {
			reported = trouble
			s.eachFeed(func(f *feed) { f.report(trouble) })
		}
	}
}

// commit gives the group the offsets that wait, and keeps them if that fails.
func (s *session) commit(ctx context.Context) error {
	s.mu.Lock()
	offsets := maps.Clone(s.uncommitted)
	s.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = s.group
	for _, p := range slices.SortedFunc(maps.Keys(offsets), partition.compare) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.topic})
		}
		topic, entry := &request.Topics[len(request.Topics)-1], kmsg.NewOffsetCommitRequestTopicPartition()
		entry.Partition, entry.Offset = p.index, offsets[p]
		topic.Partitions = append(topic.Partitions, entry)
	}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.uncommitted, func(p partition, offset int64) bool { sent, ok := offsets[p]; return ok && sent == offset })
	return nil
}
