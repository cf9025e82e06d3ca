// Package closure holds the operators that call users' Go functions. They
// assert the type of a batch once, and then loop over a plain slice.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package closure

import (
	"context"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// emitter gathers records into batches, within the limits on rows and on bytes.
type emitter[T any] struct {
	codec    flow.Codec[T]
	ctx      *flow.Context // also cancelled once no more records are wanted
	cancel   context.CancelFunc
	out      flow.Output
	emit     func(T)
	records  []T
	bytes    int
	last     int // the length of the batch before
	batch    vector.Batch
	reserved *memory.Reservation
	charged  int
	err      error // from downstream; once set, records are dropped
}

func (e *emitter[T]) Open(ctx *flow.Context, out flow.Output) error {
	own, maxRows, maxBytes := *ctx, ctx.BatchRows, ctx.BatchBytes
	own.Context, e.cancel = context.WithCancel(ctx.Context)
	e.ctx, e.out, e.reserved = &own, out, ctx.Memory.Reserve()
	e.emit = func(record T) {
		e.records = append(e.records, record)
		if e.bytes += e.codec.Size(&e.records[len(e.records)-1]); len(e.records) >= maxRows || e.bytes >= maxBytes {
			_ = e.flush() // the error stays in e.err
		}
	}
	return nil
}

func (e *emitter[T]) flush() error {
	n := len(e.records)
	if n > 0 && e.err == nil {
		e.charge(e.bytes)
		vector.SetRecords(&e.batch, &e.records)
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
	e.records, e.bytes, e.last = e.records[:0], 0, n
	return e.err
}

// charge reserves memory for a batch. What an outsized record adds gets no headroom, as it is dropped at once.
func (e *emitter[T]) charge(bytes int) {
	if bytes = min(bytes, (bytes+e.ctx.BatchBytes)/2); bytes > e.charged || bytes < e.charged/4 {
		e.charged = bytes + min(bytes, e.ctx.BatchBytes)/4
		e.reserved.Resize(int64(e.charged))
	}
}

// function is a user's function that opens at its first use.
type function[F any] struct {
	open   flow.Opener[F]
	opened bool
	flow.Instance[F]
}

func (f *function[F]) ready(ctx *flow.Context) (err error) {
	if !f.opened {
		f.opened = true
		f.Instance, err = f.open(ctx)
	}
	return err
}

func (f *function[F]) close() error {
	if f.Close == nil {
		return nil
	}
	return f.Close()
}
