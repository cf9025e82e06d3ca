package process

import (
	"cmp"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// NewReduce returns the operator that combines each record with its key's result so far, and emits
// the new one: for each record or, in a FinalOnly job, for each key at the end.
// It is a flow.Queryable, which under any name gives a key's result.
func NewReduce[T any](in Input, key vector.Schema, codec flow.Codec[T], f func(a, b T) T) flow.Operator {
	return &reduce[T]{in: reader[T]{Input: in, codec: codec}, key: key, f: f}
}

type reduce[T any] struct {
	flow.Stateless
	in  reader[T]
	key vector.Schema
	f   func(a, b T) T
	out *closure.Emitter[T]
	results[T]
	touched byte // only keeps loads from being optimized away
}

func (r *reduce[T]) Open(ctx *flow.Context, out flow.Output) error {
	r.out = closure.NewEmitter(ctx, r.in.codec, out)
	return r.open(ctx, r.key, r.in.codec)
}

func (r *reduce[T]) Push(batch *vector.Batch) error {
	records, err := r.in.read(batch)
	if err != nil {
		return err
	}
	slots, err := r.load(r.in.keys, batch.Sel, batch.Len)
	if err != nil {
		return err
	}
	var touched byte
	for _, slot := range slots { // in so short a loop, the cache misses overlap
		touched |= *(*byte)(unsafe.Pointer(&r.cells[slot].changed))
	}
	r.touched = touched
	// Results that only refer to strings are cheaper to emit together.
	rows, together := batch.Selected(), batch.Times == nil && r.lasts()
	sent, unsent := 0, 0
	for i, slot := range slots {
		if cell := &r.cells[slot]; cell.present {
			records[i] = r.f(cell.value, records[i])
		}
		r.set(slot, &records[i])
		switch {
		case r.ctx.FinalOnly:
			if batch.Times != nil {
				r.times[slot] = batch.Times[rows[i]]
			}
		case together:
			if unsent += r.records.Size(&records[i]); unsent >= r.ctx.BatchBytes || i+1-sent >= r.ctx.BatchRows || i+1 == len(slots) {
				if err := r.out.SendAll(records[sent:i+1], unsent); err != nil {
					return err
				}
				sent, unsent = i+1, 0
			}
		default:
			if batch.Times != nil {
				r.out.SetTime(batch.Times[rows[i]])
			}
			r.out.Emit(records[i])
		}
		if i%recordsPerCheck == recordsPerCheck-1 && r.ctx.Err() != nil {
			return r.ctx.Err()
		}
	}
	return cmp.Or(r.settle(), r.out.Send())
}

func (r *reduce[T]) Flush(reason flow.FlushReason) error {
	if reason == flow.Idle {
		return nil
	}
	return r.writeBack()
}

func (r *reduce[T]) Advance(watermark int64) error {
	if r.ctx.FinalOnly && watermark == flow.MaxTime {
		if err := r.empty(); err != nil {
			return err
		}
		if err := r.table.Scan(0, r.ctx.BatchRows, r.emitFinal); err != nil {
			return err
		}
		if err := r.table.Drop(0); err != nil {
			return err
		}
	}
	return r.ctx.Stream.EmitWatermark(watermark)
}

func (r *reduce[T]) emitFinal(ids []int32) error {
	var result T
	words, stride := r.table.Words()
	for _, id := range ids {
		if _, err := r.codec.Decode(&result, r.table.Bytes(id)); err != nil {
			return err
		}
		if time := int64(words[int(id)*stride]); time != flow.MinTime {
			r.out.SetTime(time)
		}
		r.out.Emit(result)
	}
	return cmp.Or(r.out.Send(), r.ctx.Err())
}

func (r *reduce[T]) Query(_ string, key []*vector.Vector) (value vector.Value, found bool, err error) {
	slots, err := r.load(key, nil, 1)
	if err != nil {
		return value, false, err
	}
	cell := r.cells[slots[0]]
	value, err = rowtype.ValueOf(cell.value)
	return value, cell.present, cmp.Or(err, r.settle())
}

func (r *reduce[T]) Close() error {
	if r.out != nil {
		r.out.Stop()
	}
	return nil
}
