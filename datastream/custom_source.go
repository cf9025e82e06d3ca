package datastream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/state/rowcodec"
)

// Source is a source of your own that a restored job can go on with. Its splits are sequences
// of T that are read in parallel, and P is a place in one, such as an offset. Checkpoints store
// a P as they do state. Both methods may be called from several goroutines.
//
// A source is taken to be endless, with all its splits read at once, unless it says otherwise as a
// [connector.Unbounded]. It may also be a [connector.Discovering], an [Acknowledger] and a fmt.Stringer.
type Source[T, P any] interface {
	// Splits returns the names of the splits, which are the same in every run.
	Splits(ctx context.Context) ([]string, error)
	// Open reads a split from a position, which is the zero P at first. The context lasts as long as the reader.
	Open(ctx context.Context, split string, position P) (SplitReader[T, P], error)
}

// SplitReader reads one split of a [Source]. One goroutine calls it.
type SplitReader[T, P any] interface {
	// Read puts records at the start of dst, and returns their number and the position after them.
	// It waits, watching Open's context, only while it has none. At the end it returns io.EOF.
	Read(dst []T) (n int, position P, err error)
	Close() error
}

// Acknowledger is a [Source] that is told when a checkpoint with a position is complete, so that it can forget what came before.
type Acknowledger[P any] interface {
	Acknowledge(ctx context.Context, split string, position P) error
}

// FromSource reads a source of your own.
func FromSource[T, P any](env *engine.Env, source Source[T, P]) DataStream[T] {
	return fromSequence(env, 0, func(s *inmemory.Sequence[T]) error {
		if source == nil {
			return errors.New("the source is nil")
		}
		if _, err := rowcodec.NewStandalone[P](); err != nil {
			return fmt.Errorf("the position: %w", err)
		}
		s.Name, s.IDs, s.Endless = plan.NameOf(source), source.Splits, true
		if unbounded, ok := source.(connector.Unbounded); ok {
			s.Endless = unbounded.IsUnbounded()
		}
		if discovering, ok := source.(connector.Discovering); ok {
			s.Rediscover = discovering.DiscoveryInterval()
		}
		if acknowledger, ok := source.(Acknowledger[P]); ok {
			s.Acknowledge = func(ctx context.Context, split string, stored []byte) error {
				position, err := load[P](stored)
				if err != nil {
					return err
				}
				return acknowledger.Acknowledge(ctx, split, position)
			}
		}
		s.Open = func(task *connector.Task, split string, stored []byte) (inmemory.Cursor[T], error) {
			return openSplit(task, source, s.Codec, split, stored)
		}
		return nil
	})
}

// load reads a position or a committable. No bytes are the zero value.
func load[V any](stored []byte) (value V, err error) {
	codec, err := rowcodec.NewStandalone[V]()
	if len(stored) == 0 || err != nil {
		return value, err
	}
	return codec.DecodeOne(stored)
}

func openSplit[T, P any](task *connector.Task, source Source[T, P], codec flow.Codec[T], split string, stored []byte) (c inmemory.Cursor[T], err error) {
	positions, _ := rowcodec.NewStandalone[P]()
	start, err := load[P](stored)
	if err != nil {
		return c, fmt.Errorf("the position of split %q: %w", split, err)
	}
	if stored, err = positions.Append(nil, start); err != nil {
		return c, err
	}
	reader, err := source.Open(task.Context, split, start)
	if err != nil || reader == nil {
		return c, cmp.Or(err, errors.New("the source's Open returned no reader"))
	}
	var records []T
	room, ended := min(task.BatchRows, 16), false // small, until the size of records is known
	next := func() ([]T, error) {
		for !ended && task.Context.Err() == nil {
			clear(records)
			records = slices.Grow(records[:0], room)[:room]
			n, position, err := reader.Read(records)
			if ended = errors.Is(err, io.EOF); err != nil && !ended {
				return nil, err
			}
			if n < 0 || n > room {
				return nil, fmt.Errorf("the reader of split %q returned %d records, for room for %d", split, n, room)
			}
			if n > 0 {
				count, size := codec.Fit(records[:n], task.BatchBytes)
				room = max(1, min(task.BatchRows, max(room, 2*n), count*task.BatchBytes/max(size, 1)))
				stored, err = positions.Append(stored[:0], position)
				return records[:n], err
			}
		}
		return nil, cmp.Or(task.Context.Err(), io.EOF)
	}
	return inmemory.Cursor[T]{Next: next, Close: reader.Close, AppendPosition: func(dst []byte) []byte { return append(dst, stored...) }}, nil
}
