package rank

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// timeSorter stores the rows of each millisecond as entries whose tags are their kinds, and sorts them when their timer fires.
type timeSorter struct {
	flow.Stateless
	spec     TimeSort
	ctx      *flow.Context
	waiting  state.Table
	progress *counter // the time after that of the last row emitted, as its distance from flow.MinTime
	timers   *timers.Queue
	clock    *streamop.Clock
	order    *orderkey.Encoder
	encoder  *rowcodec.Encoder
	changes  *streamop.Changes

	batch       vector.Batch
	column      vector.Vector
	key         [1]*vector.Vector
	timely      []int32
	due         []int64
	entries     []entry
	list        []byte
	sortedBytes *memory.Reservation
}

// hadTime is set in the tag of a row that came with Batch.Times. That time then follows the row.
const hadTime = 1 << 8

// NewTimeSort returns one subtask's operator.
func NewTimeSort(s TimeSort) flow.Operator { return &timeSorter{spec: s} }

func (o *timeSorter) Open(ctx *flow.Context, out flow.Output) (err error) {
	s := o.spec
	o.ctx, o.key[0], o.changes, o.sortedBytes = ctx, &o.column, streamop.NewChanges(ctx, out, s.Input), ctx.Memory.Reserve()
	o.order, o.encoder = orderkey.NewEncoder(ctx.Memory, s.Input, s.Order), rowcodec.NewEncoder(ctx.Memory, s.Input)
	if o.clock, err = streamop.NewClock(s.Input, s.Time); err != nil {
		return err
	}
	o.waiting, err = ctx.State.Table(state.Spec{Name: "waiting", Key: vector.Schema{streamop.TimeField()}, Layout: "v1 " + describeOrder(s.Input, s.Order)})
	if err != nil {
		return err
	}
	if o.progress, err = newCounter(ctx, "progress"); err != nil {
		return err
	}
	o.timers, err = timers.Open(ctx, "timers", nil, 0)
	return err
}

func (o *timeSorter) Close() error { return o.timers.Close() }

func (o *timeSorter) Push(batch *vector.Batch) error {
	times, err := o.clock.Read(batch)
	if err != nil {
		return err
	}
	progress, err := o.progress.word()
	if err != nil {
		return err
	}
	if o.timely = dropLate(o.timely[:0], o.ctx, batch, times, int64(*progress)+flow.MinTime); len(o.timely) == 0 {
		return nil
	}
	o.column = streamop.TimeColumn(times)
	ids, err := o.waiting.Upsert(0, o.key[:], o.timely, batch.Len)
	if err != nil {
		return err
	}
	o.batch = vector.Batch{Columns: batch.Columns, Len: batch.Len, Sel: o.timely}
	keys := o.order.Encode(&o.batch)
	o.due = o.due[:0]
	for i, encoded := range o.encoder.Encode(batch.Columns, o.timely, batch.Len) {
		row := o.timely[i]
		if len(o.waiting.Bytes(ids[i])) == 0 {
			o.due = append(o.due, times[row])
		}
		e := entry{key: keys.At(i), row: encoded, tag: int32(streamop.KindOf(batch, row))}
		if o.list = o.list[:0]; batch.Times != nil {
			o.list = binary.LittleEndian.AppendUint64(append(o.list, encoded...), uint64(batch.Times[row]))
			e.row, e.tag = o.list, e.tag|hadTime
		}
		o.list = appendEntry(o.list, &e)
		o.waiting.AppendBytes(ids[i], o.list[len(o.list)-e.size():])
	}
	if err := o.timers.Set(nil, nil, o.due); err != nil {
		return err
	}
	streamop.NoteNext(o.ctx, o.timers)
	return nil
}

func (o *timeSorter) Advance(watermark int64) error {
	return streamop.Advance(o.ctx, o.timers, watermark, o.fire)
}

func (o *timeSorter) fire(due timers.Due) error {
	for i := range due.Times {
		// One at a time, since each may have many rows, which must then be in memory.
		o.column = streamop.TimeColumn(due.Times[i : i+1])
		ids, err := o.waiting.Find(0, o.key[:], nil, 1)
		if err != nil {
			return err
		}
		o.emit(o.waiting.Bytes(ids[0]))
		o.waiting.Delete(ids[0])
	}
	progress, err := o.progress.word()
	if err != nil {
		return err
	}
	*progress = uint64(streamop.Shift(due.Times[len(due.Times)-1], 1) - flow.MinTime)
	return o.changes.Flush()
}

func (o *timeSorter) emit(list []byte) {
	const entryBytes = 64
	room := cap(o.entries)
	if o.entries = parseEntries(o.entries[:0], list); cap(o.entries) != room {
		o.sortedBytes.Resize(entryBytes * int64(cap(o.entries)))
	}
	slices.SortStableFunc(o.entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	for _, e := range o.entries {
		if e.tag&hadTime == 0 {
			o.changes.Add(vector.RowKind(e.tag), e.row)
		} else {
			end := len(e.row) - 8
			o.changes.AddTimed(vector.RowKind(e.tag&^hadTime), e.row[:end], int64(binary.LittleEndian.Uint64(e.row[end:])))
		}
	}
}
