package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/spec"
)

const sourceVersion = 1

// sourceState is one subtask's part of a checkpoint. A split that none lists has not been opened.
type sourceState struct {
	Version int          `json:"version"`
	Reading []splitState `json:"reading,omitempty"`
	Done    []string     `json:"done,omitempty"`
	// Consumed is set if a bounded split that cannot be resumed was opened.
	Consumed bool `json:"consumed,omitempty"`
}

type splitState struct {
	ID       string  `json:"id"`
	Position []byte  `json:"position"`
	Marks    []int64 `json:"marks,omitempty"`
}

// StreamSource is a source in one attempt of a streaming job. It finds the splits, and deals them out to its subtasks.
type StreamSource struct {
	source    connector.Source
	scan      connector.Scan
	unbounded bool
	interval  time.Duration // between discoveries, or 0
	pacer     *Pacer
	// timing has what each operator that makes watermarks by split does.
	timing   []spec.Watermarks
	subtasks []*streamInput // nil for those of other processes

	dealer // on a cluster

	once     sync.Once
	err      error
	stop     context.CancelFunc
	stopped  chan struct{}
	finished []string // the ids that had ended before this attempt

	// unannounced counts subtasks that have new splits, and may still look idle downstream. The others' watermarks wait for them.
	unannounced atomic.Int32
	// unsettled counts subtasks that have yet to tell downstream whether they have splits. Until none has, no
	// row is read: a subtask with no split would hold the watermark back, and so decide by chance what is late.
	unsettled atomic.Int32

	mu     sync.Mutex
	known  map[string]bool
	shared []*cursor // for whichever subtask is free
	later  []*cursor // of stages that have not begun, by stage
	stage  int
	unread int // splits that were dealt out and have not ended
	turn   int
}

// NewStreamSource returns a source whose subtasks run here if local says so.
func NewStreamSource(source connector.Source, scan connector.Scan, pacer *Pacer, local func(subtask int) bool) *StreamSource {
	s := &StreamSource{source: source, scan: scan, pacer: pacer, unbounded: IsUnbounded(source), known: map[string]bool{}}
	if discovering, ok := source.(connector.Discovering); ok {
		s.interval = discovering.DiscoveryInterval()
	}
	s.subtasks = make([]*streamInput, scan.Parallelism)
	for i := range s.subtasks {
		if local(i) {
			s.subtasks[i] = newStreamInput(s)
			s.unsettled.Add(1)
		}
	}
	return s
}

// IsUnbounded reports whether a source may never end.
func IsUnbounded(source connector.Source) bool {
	if discovering, ok := source.(connector.Discovering); ok && discovering.DiscoveryInterval() > 0 {
		return true
	}
	unbounded, ok := source.(connector.Unbounded)
	return ok && unbounded.IsUnbounded()
}

// Input returns a subtask's input.
func (s *StreamSource) Input(subtask int) flow.Input { return s.subtasks[subtask] }

// Close ends the discovery of splits.
func (s *StreamSource) Close() error {
	if s.stop != nil {
		s.stop()
		<-s.stopped
	}
	return nil
}

// start is called by each subtask, and acts for the first.
func (s *StreamSource) start(ctx *flow.Context, parts [][]byte) error {
	s.once.Do(func() {
		s.err = flow.Guard(func() error { return s.restore(ctx, parts) })
		if s.err == nil && s.interval > 0 {
			var watching context.Context
			watching, s.stop = context.WithCancel(objects.WithReport(ctx.Context, ctx.Metrics.Report))
			s.stopped = make(chan struct{})
			go s.watch(watching, ctx.Mail)
		}
	})
	return s.err
}

func (s *StreamSource) restore(ctx context.Context, parts [][]byte) error {
	reading := map[string]splitState{}
	for _, part := range parts {
		var state sourceState
		if err := decodeState(part, sourceVersion, &state.Version, &state); err != nil {
			return err
		}
		if state.Consumed {
			return errNotResumable
		}
		for _, id := range state.Done {
			s.known[id] = true
		}
		for _, split := range state.Reading {
			reading[split.ID] = split
		}
	}
	s.finished = slices.Sorted(maps.Keys(s.known))
	var known map[string]bool
	if len(parts) > 0 {
		known = maps.Clone(s.known)
		for id := range reading {
			known[id] = true
		}
	}
	if err := s.discover(ctx, known, reading); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(reading)) {
		if !s.known[id] {
			return fmt.Errorf("the checkpoint is partway through %s, which the source no longer has; bring it back, or start without the checkpoint", id)
		}
	}
	return nil
}

var errNotResumable = errors.New("this input cannot be resumed, so its rows would repeat after a restart; read a file, or run without checkpoints")

func (s *StreamSource) watch(ctx context.Context, mail *flow.Mailbox) {
	defer close(s.stopped)
	ticker := time.NewTicker(s.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := flow.Guard(func() error { return s.discover(ctx, s.known, nil) }); err != nil && ctx.Err() == nil {
			mail.Post(func() error { return err })
			return
		}
	}
}

// discover deals out the splits that are new, from their restored positions if they have any.
func (s *StreamSource) discover(ctx context.Context, known map[string]bool, restored map[string]splitState) error {
	scan := s.scan
	scan.Known = known
	splits, err := s.source.Splits(ctx, scan)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[string]bool{}
	var ready []*cursor
	for _, split := range splits {
		c := s.newCursor(split)
		switch {
		case c.id == "" && s.interval > 0:
			return errors.New("the source discovers splits, so they must be connector.Resumable")
		case c.id == "" && !c.live && s.scan.Checkpointed:
			return errNotResumable
		case listed[c.id]:
			return fmt.Errorf("the source has two splits with the id %s", c.id)
		case c.id != "":
			if listed[c.id] = true; s.known[c.id] {
				continue
			}
			s.known[c.id] = true
		}
		if state, found := restored[c.id]; found {
			if c.started, c.position = true, state.Position; len(state.Marks) == len(c.marks) {
				c.marks = state.Marks
			}
			s.stage = max(s.stage, stageOf(c))
		}
		ready = append(ready, c)
	}
	if err := s.agree(ctx, ready); err != nil {
		return err
	}
	s.later = append(s.later, ready...)
	slices.SortStableFunc(s.later, func(a, b *cursor) int { return cmp.Compare(stageOf(a), stageOf(b)) })
	s.release()
	return nil
}

func (s *StreamSource) newCursor(split connector.Split) *cursor {
	c := &cursor{split: split, live: s.unbounded, backlog: true, marks: make([]int64, len(s.timing)), markers: make([]marker, len(s.timing))}
	if resumable, ok := split.(connector.Resumable); ok {
		c.id = resumable.ID()
	}
	if own, ok := split.(connector.Unbounded); ok {
		c.live = own.IsUnbounded()
	}
	for i := range c.marks {
		c.marks[i] = flow.MinTime
	}
	return c
}

func stageOf(c *cursor) int {
	if staged, ok := c.split.(connector.Staged); ok {
		return staged.Stage()
	}
	return 0
}

// release deals out the splits whose stage has begun. The lock is held.
func (s *StreamSource) release() {
	for ; len(s.later) > 0 && (s.unread == 0 || stageOf(s.later[0]) <= s.stage); s.later = s.later[1:] {
		c := s.later[0]
		s.stage = max(s.stage, stageOf(c))
		owner := s.subtasks[s.ownerOf(c, s.turn)]
		s.turn++
		switch {
		case owner == nil:
			continue
		case s.peers != nil || c.live || c.started || len(s.timing) > 0 || s.scan.Ordered:
			if len(owner.inbox) == 0 {
				s.unannounced.Add(1)
			}
			owner.inbox = append(owner.inbox, c)
		default:
			s.shared = append(s.shared, c)
		}
		s.unread++
	}
	s.ring()
}

func (s *StreamSource) ring() {
	for _, subtask := range s.subtasks {
		if subtask != nil {
			subtask.changed.Store(true)
			subtask.wake()
		}
	}
}

// take returns a split that any subtask may read, or nil.
func (s *StreamSource) take() *cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.shared) == 0 {
		return nil
	}
	c := s.shared[0]
	s.shared = s.shared[1:]
	return c
}

func (s *StreamSource) splitEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unread--; s.unread == 0 && len(s.later) > 0 {
		s.release()
	}
}

// exhausted reports that a subtask will get no more splits.
func (s *StreamSource) exhausted(subtask *streamInput) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.interval == 0 && len(s.later)+len(s.shared)+len(subtask.inbox) == 0
}
