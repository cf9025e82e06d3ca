package rank

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// keepEarliest holds a key's earliest row, with a timer, until the watermark shows that none can precede it.
type keepEarliest struct {
	deduplicator
	timers      *timers.Queue
	timely, ids []int32
	due         []int64
}

// The words of keepEarliest. A key that was seen, and has no bytes, has been emitted.
const (
	earliestTime = iota
	earliestSeen
)

func (o *keepEarliest) Open(ctx *flow.Context, out flow.Output) (err error) {
	s := o.spec
	if err := o.open(ctx, out, state.Spec{Name: "earliest", Words: 2, Layout: "v1 time seen written", Rows: s.Input}); err != nil {
		return err
	}
	o.Forget = o.forgetEmitted
	o.timers, err = timers.Open(ctx, "timers", s.Input.Select(s.Partition), len(s.Partition))
	return err
}

func (o *keepEarliest) Close() error { return o.timers.Close() }

func (o *keepEarliest) Push(batch *vector.Batch) error {
	times, err := o.times(batch)
	if err != nil {
		return err
	}
	if o.timely = dropLate(o.timely[:0], o.Context, batch, times, o.Context.Stream.Watermark()); len(o.timely) == 0 {
		return nil
	}
	ids, err := o.Upsert(0, batch, o.timely)
	if err != nil {
		return err
	}
	o.rows, o.ids, o.due = o.rows[:0], o.ids[:0], o.due[:0]
	for i, id := range ids {
		// The time of a key that was emitted is not after the watermark, so no row precedes it.
		words, time := o.Words(id), times[o.timely[i]]
		if words[earliestSeen] == 0 || time < int64(words[earliestTime]) {
			words[earliestTime], words[earliestSeen] = uint64(time), 1
			o.rows, o.ids, o.due = append(o.rows, o.timely[i]), append(o.ids, id), append(o.due, time)
		}
	}
	if len(o.rows) == 0 {
		return nil
	}
	for i, row := range o.Encoder.Encode(batch.Columns, o.rows, batch.Len) {
		o.Table.SetBytes(o.ids[i], row)
	}
	defer streamop.NoteNext(o.Context, o.timers)
	return o.timers.Set(o.Keys, o.rows, o.due)
}

// dropLate appends the rows whose time is at least earliest, and counts the others.
func dropLate(dst []int32, ctx *flow.Context, batch *vector.Batch, times []int64, earliest int64) []int32 {
	for _, row := range batch.Selected() {
		if times[row] < earliest {
			ctx.Metrics.CountLate(1, times[row])
		} else {
			dst = append(dst, row)
		}
	}
	return dst
}

func (o *keepEarliest) Advance(watermark int64) error {
	return streamop.Advance(o.Context, o.timers, watermark, o.fire)
}

func (o *keepEarliest) fire(due timers.Due) error {
	ids, err := o.Table.Find(0, due.Keys, nil, len(due.Times))
	if err != nil {
		return err
	}
	for i, id := range ids {
		if id >= 0 && int64(o.Words(id)[earliestTime]) == due.Times[i] && len(o.Table.Bytes(id)) > 0 {
			o.Changes.Add(vector.Insert, o.Table.Bytes(id))
			o.Table.SetBytes(id, nil)
		}
	}
	return o.Changes.Flush()
}

func (o *keepEarliest) forgetEmitted(ids []int32) error {
	for _, id := range ids {
		if len(o.Table.Bytes(id)) == 0 {
			o.Table.Delete(id)
		}
	}
	return nil
}
