package inmemory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// Sequence is a source of Go values for streaming jobs, made of functions. Each split is one sequence of records.
type Sequence[T any] struct {
	Name   string
	Fields vector.Schema
	Codec  flow.Codec[T]
	// Endless says that it may never end, and Waits that its readers may wait for records.
	Endless, Waits bool
	// IDs names the splits. If it is nil there is one, which cannot be resumed.
	IDs func(ctx context.Context) ([]string, error)
	// Rediscover, unless 0, is the time after which IDs is called again.
	Rediscover time.Duration
	// Open is given a nil position for the start.
	Open func(task *connector.Task, id string, position []byte) (Cursor[T], error)
	// Acknowledge may be nil.
	Acknowledge func(ctx context.Context, id string, position []byte) error
}

// Cursor reads a split of a Sequence.
type Cursor[T any] struct {
	// Next lends about a batch of records until its next call, and returns io.EOF after the last.
	Next func() ([]T, error)
	// AppendPosition is connector.Positioned's, for splits that have IDs. Close may be nil.
	AppendPosition func(dst []byte) []byte
	Close          func() error
}

func (s *Sequence[T]) String() string                   { return s.Name }
func (s *Sequence[T]) Schema() (vector.Schema, error)   { return s.Fields, nil }
func (s *Sequence[T]) IsUnbounded() bool                { return s.Endless }
func (s *Sequence[T]) DiscoveryInterval() time.Duration { return s.Rediscover }

func (s *Sequence[T]) Splits(ctx context.Context, _ connector.Scan) (splits []connector.Split, err error) {
	if s.IDs == nil {
		return []connector.Split{sequenceSplit[T]{of: s}}, nil
	}
	ids, err := s.IDs(ctx)
	for _, id := range ids {
		splits = append(splits, resumableSplit[T]{sequenceSplit[T]{s, id}})
	}
	return splits, err
}

type sequenceSplit[T any] struct {
	of *Sequence[T]
	id string
}

func (s sequenceSplit[T]) IsUnbounded() bool { return s.of.Endless || s.of.Waits }

func (s sequenceSplit[T]) Open(task *connector.Task) (connector.Reader, error) {
	return s.open(task, nil)
}

func (s sequenceSplit[T]) open(task *connector.Task, position []byte) (connector.Reader, error) {
	cursor, err := s.of.Open(task, s.id, position)
	if err != nil {
		return nil, err
	}
	r := &cursorReader[T]{cursor: cursor}
	if s.of.IDs == nil {
		return r, nil
	}
	return positionedReader[T]{r}, nil
}

type resumableSplit[T any] struct{ sequenceSplit[T] }

func (s resumableSplit[T]) ID() string { return s.id }

func (s resumableSplit[T]) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	return s.open(task, position)
}

func (s resumableSplit[T]) Acknowledge(ctx context.Context, position []byte) error {
	if s.of.Acknowledge == nil {
		return nil
	}
	return s.of.Acknowledge(ctx, s.id, position)
}

type cursorReader[T any] struct {
	cursor  Cursor[T]
	records []T
	batch   vector.Batch
}

func (r *cursorReader[T]) Read() (_ *vector.Batch, err error) {
	if r.records, err = r.cursor.Next(); err != nil {
		return nil, err
	}
	vector.SetRecords(&r.batch, &r.records)
	return &r.batch, nil
}

func (r *cursorReader[T]) Close() error {
	if r.cursor.Close == nil {
		return nil
	}
	return r.cursor.Close()
}

type positionedReader[T any] struct{ *cursorReader[T] }

func (r positionedReader[T]) AppendPosition(dst []byte) []byte { return r.cursor.AppendPosition(dst) }

// Channel makes s read a channel until it is closed. A restored job goes on with whatever the channel gives next.
func (s *Sequence[T]) Channel(channel <-chan T) {
	s.Name, s.Endless, s.IDs = "channel", true, numberedIDs(1)
	s.Open = func(task *connector.Task, _ string, _ []byte) (Cursor[T], error) {
		var records []T
		position := func(dst []byte) []byte { return appendIndex(dst, 1, 0) }
		return Cursor[T]{AppendPosition: position, Next: func() ([]T, error) {
			clear(records)
			select {
			case record, more := <-channel:
				if !more {
					return nil, io.EOF
				}
				records = append(records[:0], record)
			case <-task.Context.Done():
				return nil, task.Context.Err()
			}
			for size := s.Codec.Size(&records[0]); len(records) < task.BatchRows && size < task.BatchBytes; size += s.Codec.Size(&records[len(records)-1]) {
				select {
				case record, more := <-channel:
					if !more {
						return records, nil
					}
					records = append(records, record)
				default:
					return records, nil
				}
			}
			return records, nil
		}}, nil
	}
}

// Iterator makes s range over records, on a goroutine of its own so that no record waits for the next.
func (s *Sequence[T]) Iterator(records iter.Seq2[T, error]) {
	s.Name, s.Endless = "iterator", true
	s.Open = func(task *connector.Task, _ string, _ []byte) (Cursor[T], error) {
		ctx, cancel := context.WithCancel(task.Context)
		p := &pump[T]{ctx: ctx, filled: make(chan struct{}, 1), taken: make(chan struct{}, 1), ended: make(chan struct{})}
		go p.run(records, s.Codec, task.BatchRows, task.BatchBytes)
		return Cursor[T]{Next: p.next, Close: func() error {
			// An iterator that is blocked ends at its next yield, and must not keep the job from stopping.
			const patience = time.Second
			cancel()
			select {
			case <-p.ended:
			case <-time.After(patience):
			}
			return nil
		}}, nil
	}
}

// pump hands what an iterator yields to a reader, which takes whatever has gathered.
type pump[T any] struct {
	ctx           context.Context
	filled, taken chan struct{}
	ended         chan struct{}
	err           error // set before ended closes

	mu       sync.Mutex
	gathered []T
	bytes    int
	lent     []T
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

func (p *pump[T]) run(records iter.Seq2[T, error], codec flow.Codec[T], maxRows, maxBytes int) {
	defer close(p.ended)
	p.err = errors.New("the iterator ended its goroutine")
	p.err = flow.Guard(func() error {
		for record, err := range records {
			if err != nil {
				return fmt.Errorf("the iterator failed: %w", hideEOF(err))
			}
			p.mu.Lock()
			for len(p.gathered) >= maxRows || p.bytes >= maxBytes {
				p.mu.Unlock()
				select {
				case <-p.taken:
				case <-p.ctx.Done():
					return p.ctx.Err()
				}
				p.mu.Lock()
			}
			p.gathered = append(p.gathered, record)
			p.bytes += codec.Size(&p.gathered[len(p.gathered)-1])
			first := len(p.gathered) == 1
			if p.mu.Unlock(); first {
				ring(p.filled)
			}
			if err := p.ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

// hideEOF keeps a failure from passing for the end of the input.
func hideEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New(err.Error())
	}
	return err
}

func (p *pump[T]) next() ([]T, error) {
	clear(p.lent)
	for ended := false; ; {
		p.mu.Lock()
		p.lent, p.gathered, p.bytes = p.gathered, p.lent[:0], 0
		p.mu.Unlock()
		switch {
		case len(p.lent) > 0:
			ring(p.taken)
			return p.lent, nil
		case ended:
			return nil, cmp.Or(p.err, io.EOF)
		}
		select {
		case <-p.filled:
		case <-p.ended:
			ended = true
		case <-p.ctx.Done():
			return nil, p.ctx.Err()
		}
	}
}
