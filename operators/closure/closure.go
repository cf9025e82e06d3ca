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

// emitter gathers records into batches.
type emitter[T any] struct {
	flow.RecordBuffer[T]
	codec    flow.Codec[T]
	ctx      *flow.Context
	out      flow.Output
	emit     func(T)
	batch    vector.Batch
	reserved *memory.Reservation
	charged  int64
	err      error // from downstream; once set, records are dropped
}

func (e *emitter[T]) Open(ctx *flow.Context, out flow.Output) error {
	e.RecordBuffer = flow.NewRecordBuffer(e.codec, ctx.BatchRows, ctx.BatchBytes)
	e.ctx, e.out, e.reserved = ctx, out, ctx.Memory.Reserve()
	e.emit = func(record T) {
		if e.Records = append(e.Records, record); e.Due() && e.Full() {
			_ = e.flush() // the error stays in e.err
		}
	}
	return nil
}

func (e *emitter[T]) flush() error {
	if len(e.Records) > 0 && e.err == nil {
		if bytes := int64(e.Bytes()); bytes > e.charged || bytes < e.charged/4 {
			e.charged = bytes + bytes/4
			e.reserved.Resize(e.charged)
		}
		vector.SetRecords(&e.batch, &e.Records)
		e.err = e.out.Push(&e.batch)
	}
	e.Reset()
	return e.err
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
