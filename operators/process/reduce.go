package process

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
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
	in    reader[T]
	key   vector.Schema
	f     func(a, b T) T
	ctx   *flow.Context
	out   *closure.Emitter[T]
	codec *rowcodec.Go[T]
	// table has each key's result, and in a FinalOnly job a word that is its event time, or flow.MinTime for none.
	table state.Table

	slots   []int32 // a hash table of the batch's ids, which holds their index in results plus one
	ids     []int32
	results []T
	scratch []byte
}

func (r *reduce[T]) Open(ctx *flow.Context, out flow.Output) (err error) {
	r.ctx, r.out = ctx, closure.NewEmitter(ctx, r.in.codec, out)
	if r.codec, err = rowcodec.NewGo[T](); err != nil {
		return err
	}
	spec := state.Spec{Name: "reduce", Key: r.key, Partition: len(r.key), Layout: "v1 value", Rows: r.codec.Schema()}
	if ctx.FinalOnly {
		spec.Words, spec.Layout = 1, "v1 value, time"
	}
	r.table, err = ctx.State.Table(spec)
	return err
}

func (r *reduce[T]) Push(batch *vector.Batch) error {
	records, err := r.in.read(batch)
	if err != nil {
		return err
	}
	ids, err := r.table.Upsert(0, r.in.keys, batch.Sel, batch.Len)
	if err != nil {
		return err
	}
	size := bits.Len(uint(2 * len(ids)))
	r.slots, r.ids, r.results = cleared(r.slots, 1<<size), r.ids[:0], slices.Grow(r.results[:0], len(ids))
	rows, emit := batch.Selected(), r.out.Emit
	for i, id := range ids {
		const goldenRatio, recordsPerCheck = 0x9E3779B1, 64
		at := int(uint32(id) * goldenRatio >> (32 - size))
		for r.slots[at] != 0 && r.ids[r.slots[at]-1] != id {
			at = (at + 1) & (len(r.slots) - 1)
		}
		known := r.slots[at] != 0
		if !known {
			r.ids, r.results = append(r.ids, id), append(r.results, records[i])
			r.slots[at] = int32(len(r.ids))
		}
		result := &r.results[r.slots[at]-1]
		if !known {
			if stored := r.table.Bytes(id); len(stored) > 0 {
				if _, err := r.codec.Decode(result, stored); err != nil {
					return err
				}
				known = true
			}
		}
		if known {
			*result = r.f(*result, records[i])
		}
		if !r.ctx.FinalOnly {
			if batch.Times != nil {
				r.out.SetTime(batch.Times[rows[i]])
			}
			emit(*result)
		}
		if i%recordsPerCheck == recordsPerCheck-1 && r.ctx.Err() != nil {
			return r.ctx.Err()
		}
	}
	if r.ctx.FinalOnly {
		r.noteTimes(batch, ids)
	}
	for i, id := range r.ids {
		if r.scratch, err = r.codec.Append(r.scratch[:0], &r.results[i]); err != nil {
			return err
		}
		r.table.SetBytes(id, r.scratch)
	}
	clear(r.results)
	return r.out.Send()
}

func (r *reduce[T]) noteTimes(batch *vector.Batch, ids []int32) {
	words, stride := r.table.Words()
	for i, row := range batch.Selected() {
		time := int64(flow.MinTime)
		if batch.Times != nil {
			time = batch.Times[row]
		}
		words[int(ids[i])*stride] = uint64(time)
	}
}

func (r *reduce[T]) Advance(watermark int64) error {
	if r.ctx.FinalOnly && watermark == flow.MaxTime {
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
	ids, err := r.table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return value, false, err
	}
	var result T
	if _, err = r.codec.Decode(&result, r.table.Bytes(ids[0])); err == nil {
		value, err = rowtype.ValueOf(result)
	}
	return value, true, err
}

func (r *reduce[T]) Close() error {
	if r.out != nil {
		r.out.Stop()
	}
	return nil
}
