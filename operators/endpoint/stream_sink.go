package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// publishEvery is how often, in milliseconds, an unbounded job without checkpoints publishes.
const publishEvery = 1000

const sinkVersion = 1

// sinkState is one subtask's part of a checkpoint.
type sinkState struct {
	Version      int      `json:"version"`
	Committables [][]byte `json:"committables"`
}

// StreamSink is a sink in one attempt of a streaming job.
type StreamSink struct {
	// Committer is nil in a trial of a restore, which writes nothing.
	Committer connector.Committer
	// Unbounded is set if the job may never end.
	Unbounded bool
	// Recovered, if set, is given the one call of Recover that the job needs, and returns when some process has made it.
	Recovered func(call func() error) error

	once sync.Once
	err  error
}

// Operator returns one subtask's operator.
func (s *StreamSink) Operator() flow.Operator { return &streamSink{shared: s} }

func (s *StreamSink) settle(parts [][]byte) error {
	var committables [][]byte
	for _, part := range parts {
		var state sinkState
		if err := decodeState(part, sinkVersion, &state.Version, &state); err != nil {
			return err
		}
		committables = append(committables, state.Committables...)
	}
	publisher, ok := s.Committer.(connector.Publisher)
	switch {
	case ok && s.Recovered != nil:
		return s.Recovered(func() error { return publisher.Recover(committables) })
	case ok:
		return publisher.Recover(committables)
	case len(committables) > 0 && s.Committer != nil:
		return errors.New("the checkpoint has output that this kind of sink cannot publish; restore with the sink that wrote it")
	}
	return nil
}

// Republish publishes the output that the parts of a final checkpoint hold, if there is any, and writes nothing.
func Republish(ctx context.Context, sink connector.Sink, write connector.Write, parts [][]byte) error {
	if !slices.ContainsFunc(parts, func(part []byte) bool { return len(part) > 0 }) {
		return nil
	}
	committer, err := sink.Begin(ctx, write)
	if err != nil {
		return err
	}
	return errors.Join((&StreamSink{Committer: committer}).settle(parts), committer.Abort())
}

// decodeState reads a part into state, which holds version. An empty part leaves it as it is.
func decodeState[T any](part []byte, newest int, version *int, state *T) error {
	if len(part) == 0 {
		return nil
	}
	err := json.Unmarshal(part, state)
	if *version > newest {
		return fmt.Errorf("its state has format %d, and this release reads up to %d; upgrade Millrace", *version, newest)
	}
	if err != nil {
		return fmt.Errorf("the checkpoint holds another kind of operator's state under this id: %w", err)
	}
	return nil
}

type streamSink struct {
	sink
	shared  *StreamSink
	ctx     *flow.Context
	pending [][]byte // prepared, and not yet published
	dirty   bool     // rows came since the last flush
	ended   bool
	sealed  bool // the writer has prepared for the last time
}

func (s *streamSink) Open(ctx *flow.Context, _ flow.Output) error {
	s.ctx, s.committer = ctx, s.shared.Committer
	return nil
}

// Restore makes the writer, which must not start before what earlier runs left is settled.
func (s *streamSink) Restore(parts [][]byte) error {
	shared := s.shared
	shared.once.Do(func() { shared.err = flow.Guard(func() error { return shared.settle(parts) }) })
	if shared.err != nil || s.committer == nil {
		return shared.err
	}
	if err := s.sink.Open(s.ctx, nil); err != nil {
		return err
	}
	if _, ok := s.writer.(connector.Transactional); ok {
		if _, ok := s.committer.(connector.Publisher); !ok {
			return errors.New("the writer is connector.Transactional, so its committer must be a connector.Publisher")
		}
		s.schedule()
	}
	return nil
}

func (s *streamSink) schedule() {
	if s.shared.Unbounded && !s.ctx.Checkpointed {
		s.ctx.Stream.WakeAt(s.ctx.Stream.Now() + publishEvery)
	}
}

func (s *streamSink) Wake(int64) error {
	defer s.schedule()
	if len(s.pending) > 0 { // a savepoint is under way
		return nil
	}
	if err := s.prepare(false); err != nil {
		return err
	}
	return s.Commit()
}

func (s *streamSink) Push(batch *vector.Batch) error {
	s.dirty = true
	return s.writer.Write(batch)
}

func (s *streamSink) Flush(reason flow.FlushReason) error {
	s.ended = reason == flow.End
	flusher, ok := s.writer.(connector.Flusher)
	if !ok || reason == flow.Idle && !s.dirty {
		return nil
	}
	s.dirty = false
	return flusher.Flush(reason != flow.Idle)
}

func (s *streamSink) prepare(end bool) error {
	writer, ok := s.writer.(connector.Transactional)
	if !ok || s.sealed {
		return nil
	}
	s.sealed = end
	committable, err := writer.Prepare(end)
	if err == nil && committable != nil {
		s.pending = append(s.pending, slices.Clone(committable))
	}
	return err
}

func (s *streamSink) Snapshot(w io.Writer) error {
	if err := s.prepare(s.ended); err != nil || len(s.pending) == 0 {
		return err
	}
	return json.NewEncoder(w).Encode(sinkState{sinkVersion, s.pending})
}

func (s *streamSink) Commit() error {
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		if err := s.committer.(connector.Publisher).Publish(s.pending[0]); err != nil {
			return err
		}
	}
	return nil
}
