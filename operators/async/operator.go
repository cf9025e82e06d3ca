package async

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator, which takes and emits Go values.
func New[T, U any](f Function[T, U]) flow.Operator {
	return &operator[T, U]{Function: f, reported: make(chan struct{}, 1)}
}

type operator[T, U any] struct {
	Function[T, U]
	ctx      *flow.Context
	out      *closure.Emitter[U]
	codec    *rowcodec.Standalone[stored[T]]
	reserved *memory.Reservation
	bytes    int

	segments []*segment[T, U]
	waiting  []*call[T, U] // not started
	started  int           // and not emitted
	unwanted bool          // nothing downstream takes more

	calls    context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	reported chan struct{}
	mu       sync.Mutex
	outcomes []outcome[T, U]
	posted   bool
}

// segment is the calls between two watermarks.
type segment[T, U any] struct {
	calls     []*call[T, U] // in input order; some may be emitted, if unordered
	ended     []*call[T, U] // and not emitted, if unordered
	left      int
	closed    bool
	watermark int64 // that closed it
}

func (o *operator[T, U]) Open(ctx *flow.Context, out flow.Output) (err error) {
	o.ctx, o.out, o.reserved = ctx, closure.NewEmitter(ctx, o.Out, out), ctx.Memory.Reserve()
	o.calls, o.cancel = context.WithCancel(ctx.Context)
	o.codec, err = rowcodec.NewStandalone[stored[T]]()
	return err
}

func (o *operator[T, U]) enqueue(record stored[T]) {
	if len(o.segments) == 0 || o.segments[len(o.segments)-1].closed {
		o.segments = append(o.segments, &segment[T, U]{})
	}
	const callBytes = 128
	s := o.segments[len(o.segments)-1]
	c := &call[T, U]{stored: record, segment: s, size: callBytes + o.In.Size(&record.Record)}
	s.calls, s.left, o.waiting, o.bytes = append(s.calls, c), s.left+1, append(o.waiting, c), o.bytes+c.size
}

// Push returns once all its records have started. For a checkpoint it leaves them waiting, unless too many are.
func (o *operator[T, U]) Push(batch *vector.Batch) error {
	for i, record := range vector.Records[T](batch) {
		s := stored[T]{Record: record, Timed: batch.Times != nil}
		if s.Timed {
			s.Time = batch.Times[i]
		}
		o.enqueue(s)
	}
	o.reserved.Resize(int64(o.bytes))
	return o.until(func() bool {
		return len(o.waiting) == 0 || len(o.waiting) <= 2*o.ctx.BatchRows && o.ctx.Stream.Yield()
	})
}

// until makes progress until a condition holds. The bell may mean that a checkpoint waits; its mail stays for the task.
func (o *operator[T, U]) until(done func() bool) error {
	for {
		if err := o.progress(); err != nil || done() {
			return err
		}
		o.ctx.Waits.Begin(flow.ForCredit)
		select {
		case <-o.reported:
		case <-o.ctx.Mail.Bell():
		case <-o.ctx.Done():
		}
		o.ctx.Waits.End()
	}
}

// progress emits what may go, and starts what there is room for.
func (o *operator[T, U]) progress() error {
	if o.unwanted {
		return nil
	}
	err := o.collect()
	if err == nil {
		err = o.emitEnded()
	}
	if o.unwanted = errors.Is(err, flow.ErrDone); o.unwanted {
		o.abandon()
	}
	for ; err == nil && len(o.waiting) > 0 && o.started < o.Capacity; o.started++ {
		o.start(o.waiting[0])
		o.waiting[0], o.waiting = nil, o.waiting[1:]
	}
	return err
}

func (o *operator[T, U]) emitEnded() error {
	for len(o.segments) > 0 {
		s := o.segments[0]
		for _, c := range s.ended {
			o.emit(c)
		}
		for s.ended = nil; !o.Unordered && len(s.calls) > 0 && s.calls[0].ended; s.calls = s.calls[1:] {
			o.emit(s.calls[0])
		}
		if len(s.calls) > 2*s.left {
			s.calls = slices.DeleteFunc(s.calls, func(c *call[T, U]) bool { return c.emitted })
		}
		if err := o.out.Send(); err != nil || s.left > 0 {
			return err
		}
		if o.segments = o.segments[1:]; s.closed {
			if err := o.ctx.Stream.EmitWatermark(s.watermark); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *operator[T, U]) emit(c *call[T, U]) {
	if c.Timed {
		o.out.SetTime(c.Time)
	}
	for _, result := range c.results {
		o.out.Emit(result)
	}
	c.results, c.emitted = nil, true
	c.segment.left--
	o.started--
	o.bytes -= c.size
}

func (o *operator[T, U]) Advance(watermark int64) error {
	if len(o.segments) == 0 {
		return o.ctx.Stream.EmitWatermark(watermark)
	}
	last := o.segments[len(o.segments)-1]
	last.closed, last.watermark = true, watermark
	return o.until(func() bool { return watermark < flow.MaxTime || len(o.segments) == 0 || o.ctx.Stream.Yield() })
}

func (o *operator[T, U]) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	return o.until(func() bool { return len(o.segments) == 0 })
}

// Snapshot writes the records whose results are not out. The codec leads them with a version.
func (o *operator[T, U]) Snapshot(w io.Writer) error {
	var records []stored[T]
	for _, s := range o.segments {
		for _, c := range s.calls {
			if !c.emitted {
				records = append(records, c.stored)
			}
		}
	}
	if len(records) == 0 {
		return nil
	}
	data, err := o.codec.Append(nil, records...)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Restore only queues the records. The Advance that follows a restore starts them.
func (o *operator[T, U]) Restore(parts [][]byte) error {
	for _, part := range o.ctx.Mine(parts) {
		records, err := o.codec.Decode(part)
		if err != nil {
			return fmt.Errorf("the calls in flight: %w", err)
		}
		for _, record := range records {
			o.enqueue(record)
		}
	}
	return nil
}

// abandon cancels all calls.
func (o *operator[T, U]) abandon() {
	for _, s := range o.segments {
		for _, c := range s.calls {
			if c.stop != nil {
				c.stop()
			}
		}
	}
	o.segments, o.waiting = nil, nil
}

func (o *operator[T, U]) Close() error {
	if o.out != nil {
		o.cancel()
		o.abandon()
		o.running.Wait()
		o.out.Stop()
	}
	return nil
}
