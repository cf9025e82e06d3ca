package streamjoin

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// emitter makes output rows of one side's incoming batch, and of stored rows of the other side.
type emitter struct {
	*shape
	ctx   *flow.Context
	out   flow.Output
	side  int // of the incoming batch
	stamp bool

	// incoming is a narrowed batch's columns, or only its keys. They also stand for the keys of stored rows.
	incoming []*vector.Vector
	decoder  *streamop.Decoder
	stored   []*vector.Vector // payloads, once decoded

	lines    lines
	kinds    []vector.RowKind
	updates  bool
	times    []int64
	builders []*vector.Builder
	batch    vector.Batch
}

// lines lists for each row to be gathered the index, or -1 for NULL, of its incoming row, of its stored row's key, and of that one's payload.
type lines struct{ own, key, slot []int32 }

func (l *lines) add(own, key, slot int32) {
	l.own, l.key, l.slot = append(l.own, own), append(l.key, key), append(l.slot, slot)
}

func (l *lines) reset() { l.own, l.key, l.slot = l.own[:0], l.key[:0], l.slot[:0] }

func (sh *shape) newEmitter(ctx *flow.Context, out flow.Output, side int) *emitter {
	return &emitter{
		shape: sh, ctx: ctx, out: out, side: side,
		decoder: streamop.NewDecoder(ctx, sh.payload(1-side)), builders: sh.newBuilders(ctx, sh.output),
	}
}

func (sh *shape) newBuilders(ctx *flow.Context, places []place) []*vector.Builder {
	builders := make([]*vector.Builder, len(places))
	for i, p := range places {
		builders[i] = vector.NewBuilder(ctx.Memory, sh.schemas[p.side][p.column].Type)
	}
	return builders
}

// gather sets batch to the lines' values at the places.
func (e *emitter) gather(batch *vector.Batch, builders []*vector.Builder, places []place, l lines) {
	*batch = vector.Batch{Columns: batch.Columns[:0], Len: len(l.own)}
	for i, p := range places {
		from, column, rows := e.incoming, p.column, l.own
		if p.side != e.side {
			if rows = l.key; column >= len(e.key) {
				from, column, rows = e.stored, column-len(e.key), l.slot
			}
		}
		if column < len(from) && from[column].Len > 0 {
			batch.Columns = append(batch.Columns, builders[i].Take(from[column], rows))
			continue
		}
		builders[i].Reset()
		for range rows {
			builders[i].AppendNull()
		}
		batch.Columns = append(batch.Columns, builders[i].Vector())
	}
}

// emit adds copies of an output row. The stored rows must have been decoded.
func (e *emitter) emit(own, key, slot int32, kind vector.RowKind, time, copies int64) error {
	for range copies {
		if e.note(own, key, slot, kind, time); len(e.kinds) >= e.ctx.BatchRows {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *emitter) note(own, key, slot int32, kind vector.RowKind, time int64) {
	e.lines.add(own, key, slot)
	e.kinds, e.updates = append(e.kinds, kind), e.updates || kind != vector.Insert
	if e.stamp {
		e.times = append(e.times, time)
	}
}

func (e *emitter) flush() error {
	if len(e.kinds) == 0 {
		return nil
	}
	e.gather(&e.batch, e.builders, e.output, e.lines)
	if e.updates {
		e.batch.Kinds = e.kinds
	}
	if e.stamp {
		e.batch.Times = e.times
	}
	e.lines.reset()
	e.kinds, e.times, e.updates = e.kinds[:0], e.times[:0], false
	return streamop.Send(e.ctx, e.out, &e.batch)
}

// emitAlone adds a stored row with no partner. Its key is at a row of incoming. Call flushAlone before any other use.
func (e *emitter) emitAlone(key int32, r *record, kind vector.RowKind, time int64) error {
	for range r.copies {
		e.note(-1, key, int32(len(e.kinds)), kind, time)
		if e.decoder.Add(r.payload); e.decoder.Full() {
			if err := e.flushAlone(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *emitter) flushAlone() (err error) {
	if len(e.kinds) == 0 {
		return nil
	}
	if e.stored, err = e.decoder.Take(); err != nil {
		return err
	}
	return e.flush()
}
