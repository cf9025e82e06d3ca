package streamagg

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

// UpdatingOver computes OVER in an order that is no time, in which a row may come before others and change
// their results. Its input and output are retract changelogs. Each batch computes its partitions anew, so one must fit in memory.
type UpdatingOver struct {
	spec.Over
	// TTL is as in [Over].
	TTL time.Duration
}

// Schema validates s, and returns its output.
func (s UpdatingOver) Schema() (vector.Schema, error) {
	schema, _, err := over.Schema(s.Over)
	return schema, err
}

// New returns one subtask's operator.
func (s UpdatingOver) New() flow.Operator { return &updatingOver{spec: s} }

// placed is a row of a partition, with its order key and the output row that stands for it downstream, if any.
type placed struct{ key, row, emitted []byte }

func (p placed) appendTo(list []byte) []byte {
	for _, part := range [...][]byte{p.key, p.row, p.emitted} {
		list = append(binary.AppendUvarint(list, uint64(len(part))), part...)
	}
	return list
}

func parsePlaced(dst []placed, list []byte) []placed {
	next := func() (part []byte) {
		size, n := binary.Uvarint(list)
		part, list = list[n:n+int(size)], list[n+int(size):]
		return part
	}
	for len(list) > 0 {
		dst = append(dst, placed{next(), next(), next()})
	}
	return dst
}

// updatingOver gives the batch operator one partition at a time, with a last column that numbers them.
type updatingOver struct {
	streamop.Keyed
	spec          UpdatingOver
	order         *orderkey.Encoder
	input, output *codec
	batch         flow.Operator
	groups        streamop.Groups

	serial    int64
	serials   *vector.Builder
	rows      []placed
	answered  int // how many of rows have their new result in stored
	stored    []byte
	chunk     [][]byte
	work, own vector.Batch
	held      *memory.Reservation
}

func (o *updatingOver) Open(ctx *flow.Context, out flow.Output) error {
	s, integer := o.spec.Over, vector.Int64.Type()
	schema, err := o.spec.Schema()
	if err != nil {
		return err
	}
	layout := "v1 written rows" + typesOf(schema)
	for _, key := range s.Order {
		layout += fmt.Sprint(" by ", key.Column, key.Descending, key.NullsFirst)
	}
	if err := o.Init(ctx, out, s.Input, s.Partition, millisOf(o.spec.TTL), state.Spec{Name: "rows", Layout: layout}); err != nil {
		return err
	}
	width, serial := len(s.Input), vector.Field{Name: "serial", Type: integer}
	o.Changes, o.order = streamop.NewChanges(ctx, out, schema), orderkey.NewEncoder(ctx.Memory, s.Input, s.Order)
	o.input = newCodec(ctx.Memory, s.Input, span(0, width))
	o.output = newCodec(ctx.Memory, slices.Insert(slices.Clone(schema), width, serial), slices.Delete(span(0, len(schema)+1), width, width+1))
	o.serials, o.held = vector.NewBuilder(ctx.Memory, integer), ctx.Memory.Reserve()
	s.Input, s.Partition = append(slices.Clip(s.Input), serial), []int{width}
	o.batch = over.New(s)
	return o.batch.Open(ctx, flow.OutputFunc(o.collect))
}

func (o *updatingOver) Close() error {
	if o.batch == nil {
		return nil
	}
	return o.batch.Close()
}

func (o *updatingOver) Push(b *vector.Batch) error {
	rows := b.Selected()
	ids, err := o.Upsert(0, b, rows)
	if err != nil {
		return err
	}
	keys, encoded := o.order.Encode(b), o.input.encode(b)
	for group := range o.groups.Group(vector.Sequence(len(rows)), func(i int32) int64 { return int64(ids[i]) }) {
		items := o.groups.At(group)
		id := ids[items[0]]
		o.rows = parsePlaced(o.rows[:0], o.Table.Bytes(id))
		for _, i := range items {
			o.change(placed{key: keys.At(int(i)), row: encoded[i]}, streamop.Retracts(streamop.KindOf(b, rows[i])))
		}
		if len(o.rows) == 0 {
			o.Table.Delete(id)
			continue
		}
		if err := o.compute(); err != nil {
			return err
		}
		o.Table.SetBytes(id, o.stored)
		o.held.Resize(int64(cap(o.stored) + cap(o.rows)*int(unsafe.Sizeof(placed{}))))
	}
	return o.Changes.Flush()
}

// change puts a row after its peers, or takes its last copy out. One that is absent has expired.
func (o *updatingOver) change(p placed, retracts bool) {
	end, _ := slices.BinarySearchFunc(o.rows, p.key, func(stored placed, key []byte) int { return 2*bytes.Compare(stored.key, key) - 1 })
	if !retracts {
		o.rows = slices.Insert(o.rows, end, p)
		return
	}
	for i := end - 1; i >= 0 && bytes.Equal(o.rows[i].key, p.key); i-- {
		if bytes.Equal(o.rows[i].row, p.row) {
			if len(o.rows[i].emitted) > 0 {
				o.Changes.Add(vector.Delete, o.rows[i].emitted)
			}
			o.rows = slices.Delete(o.rows, i, i+1)
			return
		}
	}
}

// compute emits what has changed in the results of rows, and leaves the partition's new bytes in stored.
func (o *updatingOver) compute() error {
	o.serial, o.answered, o.stored = o.serial+1, 0, o.stored[:0]
	for rows := range slices.Chunk(o.rows, o.Context.BatchRows) {
		o.chunk = o.chunk[:0]
		for _, p := range rows {
			o.chunk = append(o.chunk, p.row)
		}
		o.serials.Reset()
		fill(vector.Extend[int64](o.serials, len(rows)), o.serial)
		if err := o.pushChunk(); err != nil {
			return err
		}
	}
	// Each stage of the batch operator may wait for the next partition, so some of one row each follow.
	o.serials.Reset()
	o.chunk = o.chunk[:0]
	for i := range o.spec.Calls {
		o.chunk = append(o.chunk, o.rows[0].row)
		vector.Append(o.serials, int64(-1-i))
	}
	return o.pushChunk()
}

func (o *updatingOver) pushChunk() error {
	b, err := o.input.decode(o.chunk)
	if err != nil {
		return err
	}
	o.work = vector.Batch{Columns: append(append(o.work.Columns[:0], b.Columns...), o.serials.Vector()), Len: b.Len}
	return o.batch.Push(&o.work)
}

func (o *updatingOver) collect(b *vector.Batch) error {
	o.own = vector.Batch{Columns: b.Columns, Len: b.Len, Sel: o.own.Sel[:0]}
	for _, row := range b.Selected() {
		if v, at := b.Columns[len(o.spec.Input)].Resolve(int(row)); vector.Values[int64](v)[at] == o.serial {
			o.own.Sel = append(o.own.Sel, row)
		}
	}
	if len(o.own.Sel) == 0 {
		return nil
	}
	for _, result := range o.output.encode(&o.own) {
		p := o.rows[o.answered]
		if len(p.emitted) == 0 {
			o.Changes.Add(vector.Insert, result)
		} else if !bytes.Equal(p.emitted, result) {
			o.Changes.Add(vector.UpdateBefore, p.emitted)
			o.Changes.Add(vector.UpdateAfter, result)
		}
		p.emitted = result
		o.answered, o.stored = o.answered+1, p.appendTo(o.stored)
	}
	return nil
}
