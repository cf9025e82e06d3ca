package closure

import (
	"context"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Emitter gathers records into batches, within the limits on rows and on bytes.
type Emitter[T any] struct {
	// Emit adds a record. It is set by Open.
	Emit func(T)

	codec    flow.Codec[T]
	ctx      *flow.Context // also cancelled once no more records are wanted
	cancel   context.CancelFunc
	out      flow.Output
	records  []T
	bytes    int
	last     int // the length of the batch before
	batch    vector.Batch
	reserved *memory.Reservation
	charged  int
	err      error // from downstream; once set, records are dropped

	timed bool
	time  int64
	times []int64 // of the records before the latest SetTime
}

// NewEmitter returns an open emitter, which must be stopped.
func NewEmitter[T any](ctx *flow.Context, codec flow.Codec[T], out flow.Output) *Emitter[T] {
	e := &Emitter[T]{codec: codec}
	e.open(ctx, out)
	return e
}

func (e *Emitter[T]) open(ctx *flow.Context, out flow.Output) {
	own, maxRows, maxBytes := *ctx, ctx.BatchRows, ctx.BatchBytes
	own.Context, e.cancel = context.WithCancel(ctx.Context)
	e.ctx, e.out, e.reserved = &own, out, ctx.Memory.Reserve()
	e.Emit = func(record T) {
		e.records = append(e.records, record)
		if e.bytes += e.codec.Size(&e.records[len(e.records)-1]); len(e.records) >= maxRows || e.bytes >= maxBytes {
			_ = e.Send() // the error stays in e.err
		}
	}
}

// SetTime gives an event time to the records that follow.
func (e *Emitter[T]) SetTime(time int64) {
	for len(e.times) < len(e.records) {
		e.times = append(e.times, e.time)
	}
	e.timed, e.time = true, time
}

// Err returns the error from downstream, after which records are dropped.
func (e *Emitter[T]) Err() error { return e.err }

// Send pushes the records so far.
func (e *Emitter[T]) Send() error {
	n := len(e.records)
	if n > 0 && e.err == nil {
		e.charge(e.bytes)
		vector.SetRecords(&e.batch, &e.records)
		if e.timed {
			e.SetTime(e.time)
			e.batch.Times = e.times
		}
		if e.err = e.out.Push(&e.batch); e.err != nil {
			e.cancel()
		}
	}
	// Stale records must not keep much alive.
	clear(e.records[n:max(n, e.last)])
	if e.bytes > 2*e.ctx.BatchBytes {
		clear(e.records)
		e.charge(0)
	}
	e.records, e.times, e.bytes, e.last = e.records[:0], e.times[:0], 0, n
	return e.err
}

// SendAll follows Send. It pushes records of that size, which are within the limits, as one batch.
func (e *Emitter[T]) SendAll(records []T, bytes int) error {
	e.records, e.bytes = append(e.records, records...), bytes
	return e.Send()
}

// charge reserves memory for a batch. What an outsized record adds gets no headroom, as it is dropped at once.
func (e *Emitter[T]) charge(bytes int) {
	if bytes = min(bytes, (bytes+e.ctx.BatchBytes)/2); bytes > e.charged || bytes < e.charged/4 {
		e.charged = bytes + min(bytes, e.ctx.BatchBytes)/4
		e.reserved.Resize(int64(e.charged))
	}
}

// Stop releases the emitter's context.
func (e *Emitter[T]) Stop() { e.cancel() }

// emitting is the part of an operator that emits records.
type emitting[T any] struct{ Emitter[T] }

func (e *emitting[T]) Open(ctx *flow.Context, out flow.Output) error {
	e.open(ctx, out)
	return nil
}
