// Package closure holds the operators that call users' Go functions. They
// assert the type of a batch once, and then loop over a plain slice.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package closure

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// emitter gathers records into batches. It learns their size from samples, so
// that large records make short batches.
type emitter[T any] struct {
	codec    flow.Codec[T]
	ctx      *flow.Context
	out      flow.Output
	records  []T
	limit    int
	batch    vector.Batch
	reserved *memory.Reservation
	charged  int64
	err      error // from downstream; once set, records are dropped
}

func (e *emitter[T]) Open(ctx *flow.Context, out flow.Output) error {
	e.ctx, e.out, e.limit, e.reserved = ctx, out, 1, ctx.Memory.Reserve()
	return nil
}

func (e *emitter[T]) emit(record T) {
	e.records = append(e.records, record)
	if len(e.records) >= e.limit {
		_ = e.flush() // the error stays in e.err
	}
}

func (e *emitter[T]) flush() error {
	if len(e.records) > 0 && e.err == nil {
		e.resize()
		vector.SetRecords(&e.batch, &e.records)
		e.err = e.out.Push(&e.batch)
	}
	e.records = e.records[:0]
	return e.err
}

// resize charges for the records and sets the length of the next batch, which at most doubles.
func (e *emitter[T]) resize() {
	size := e.codec.RecordSize(e.records)
	if bytes := int64(size * len(e.records)); bytes > e.charged || bytes < e.charged/4 {
		e.charged = bytes + bytes/4
		e.reserved.Resize(e.charged)
	}
	limit := max(1, min(2*e.limit, e.ctx.BatchRows, e.ctx.BatchBytes/size))
	if limit < e.limit/2 {
		clear(e.records[len(e.records):cap(e.records)])
	}
	e.limit = limit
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
