package closure

import (
	"context"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// outlet sends records in batches, within the limits on rows and on bytes.
type outlet struct {
	ctx               *flow.Context // also cancelled once no more records are wanted
	cancel            context.CancelFunc
	out               flow.Output
	records           *rowtype.Slice
	bytes             int
	maxRows, maxBytes int
	last              int // the length of the batch before
	batch             vector.Batch
	reserved          *memory.Reservation
	charged           int
	err               error // from downstream; once set, records are dropped

	timed bool
	time  int64
	times []int64 // of the records before the latest SetTime
}

// emitTo has an outlet send records, and returns the function that adds one.
//
//go:noinline
func emitTo[T any](o *outlet, codec flow.Codec[T]) func(T) {
	p := &pending[T]{codec: codec}
	o.records = rowtype.For[T]().SliceAt(&p.records)
	return func(record T) {
		p.records = append(p.records, record)
		n := len(p.records)
		if o.bytes += p.codec.Size(&p.records[n-1]); n >= o.maxRows || o.bytes >= o.maxBytes {
			_ = o.Send() // the error stays in o.err
		}
	}
}

// pending is written for each record. The padding keeps those of other subtasks off its cache lines.
type pending[T any] struct {
	_       [64]byte
	records []T
	codec   flow.Codec[T]
	_       [64]byte
}

// Open is that of an operator that emits records.
func (o *outlet) Open(ctx *flow.Context, out flow.Output) error {
	own := *ctx
	own.Context, o.cancel = context.WithCancel(ctx.Context)
	o.ctx, o.out, o.reserved, o.maxRows, o.maxBytes = &own, out, ctx.Memory.Reserve(), ctx.BatchRows, ctx.BatchBytes
	return nil
}

// SetTime gives an event time to the records that follow.
func (o *outlet) SetTime(time int64) {
	for len(o.times) < o.records.Len() {
		o.times = append(o.times, o.time)
	}
	o.timed, o.time = true, time
}

// Err returns the error from downstream, after which records are dropped.
func (o *outlet) Err() error { return o.err }

// Send pushes the records so far.
func (o *outlet) Send() error {
	n := o.records.Len()
	if n > 0 && o.err == nil {
		o.charge(o.bytes)
		o.records.Lend(&o.batch)
		if o.timed {
			o.SetTime(o.time)
			o.batch.Times = o.times
		}
		if o.err = o.out.Push(&o.batch); o.err != nil {
			o.cancel()
		}
	}
	// Stale records must not keep much alive.
	o.records.Clear(n, o.last)
	if o.bytes > 2*o.maxBytes {
		o.records.Clear(0, n)
		o.charge(0)
	}
	o.records.Reset()
	o.times, o.bytes, o.last = o.times[:0], 0, n
	return o.err
}

// charge reserves memory for a batch. What an outsized record adds gets no headroom, as it is dropped at once.
func (o *outlet) charge(bytes int) {
	if bytes = min(bytes, (bytes+o.maxBytes)/2); bytes > o.charged || bytes < o.charged/4 {
		o.charged = bytes + min(bytes, o.maxBytes)/4
		o.reserved.Resize(int64(o.charged))
	}
}

// Stop releases the context.
func (o *outlet) Stop() { o.cancel() }

// Emitter gathers records into batches, for an operator of another package.
type Emitter[T any] struct {
	outlet
	// Emit adds a record.
	Emit func(T)
	all  *[]T
}

// NewEmitter returns an open emitter, which must be stopped.
//
//go:noinline
func NewEmitter[T any](ctx *flow.Context, codec flow.Codec[T], out flow.Output) *Emitter[T] {
	e := &Emitter[T]{}
	e.Emit = emitTo(&e.outlet, codec)
	e.all = e.records.Pointer().(*[]T)
	_ = e.Open(ctx, out) // it cannot fail
	return e
}

// SendAll follows Send. It pushes records of that size, which are within the limits, as one batch.
func (e *Emitter[T]) SendAll(records []T, bytes int) error {
	*e.all, e.bytes = append(*e.all, records...), bytes
	return e.Send()
}
