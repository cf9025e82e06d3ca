package streamjoin

import (
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// window stores both sides in the namespace of their window's end. When that fires, the left rows probe the right ones.
type window struct {
	sides
	spec    Window
	ends    [2]*streamop.Clock
	windows streamop.Windows
	reader  *reader
	times   []int64
}

// NewWindow returns one subtask's operator.
func NewWindow(s Window) flow.Operator { return &window{spec: s} }

func (o *window) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	err := o.open(ctx, out, s.Join, func(side int) format {
		return format{hasMatches: side == right && o.fates[side] != neither, hasTime: side == right && s.Stamp}
	})
	if err != nil {
		return err
	}
	o.windows, o.reader, o.probers[left].stamp = streamop.Windows{Context: ctx, Instant: s.Instant}, o.newReader(ctx), s.Stamp
	o.ends, err = newClocks(s.Join, s.LeftEnd, s.RightEnd)
	return err
}

func (o *window) Push(batch *vector.Batch) error       { return o.push(left, batch) }
func (o *window) PushSecond(batch *vector.Batch) error { return o.push(right, batch) }

func (o *window) push(side int, batch *vector.Batch) error {
	in, b := o.inputs[side], o.bags[side]
	in.narrow(batch)
	return o.windows.Deal(batch, o.ends[side], func(end int64, rows []int32) error {
		if b.Namespace = end; o.fates[side] != unmatched {
			rows = in.withKeys(rows)
		}
		if !b.hasTime {
			return in.store(b, in.keys, rows, nil, nil)
		}
		o.times = streamop.Resize(o.times, batch.Len)
		last := o.windows.Last(end)
		for _, row := range rows {
			o.times[row] = last
		}
		return in.store(b, in.keys, rows, o.times, nil)
	})
}

func (o *window) Advance(watermark int64) error {
	return o.windows.Fire(watermark, o.fire, o.bags[left].heads, o.bags[right].heads)
}

func (o *window) fire(end int64) error {
	o.bags[left].Namespace, o.bags[right].Namespace = end, end
	last := o.windows.Last(end)
	err := o.bags[left].scan(o.ctx, func(keys []*vector.Vector, ids []int32) error { return o.joinLeft(keys, ids, last) })
	if err == nil && o.fates[right] == unmatched {
		err = o.bags[right].scan(o.ctx, o.padRight)
	}
	if err != nil {
		return err
	}
	return errors.Join(o.bags[left].Drop(end), o.bags[right].Drop(end))
}

func (o *window) joinLeft(keys []*vector.Vector, ids []int32, last int64) error {
	for i, id := range ids {
		err := o.bags[left].each(streamop.Owner{Keys: keys, Row: int32(i), ID: id}, func(r *record) error {
			if o.reader.add(int32(i), r.payload); o.reader.decoder.Full() {
				return o.probeRead(keys, last)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return o.probeRead(keys, last)
}

func (o *window) probeRead(keys []*vector.Vector, last int64) error {
	if len(o.reader.keyRows) == 0 {
		return nil
	}
	batch, err := o.reader.take(keys)
	if err != nil {
		return err
	}
	in, p := o.inputs[left], o.probers[left]
	in.keys, o.times = batch.Columns[:len(o.key)], repeat(o.times, last, batch.Len)
	p.begin(batch, o.times)
	return p.probe(in.withKeys(batch.Selected()), nil)
}

func (o *window) padRight(keys []*vector.Vector, ids []int32) error {
	e := o.probers[left].emitter
	e.incoming = keys
	for i, id := range ids {
		err := o.bags[right].each(streamop.Owner{Keys: keys, Row: int32(i), ID: id}, func(r *record) error {
			if r.matches > 0 {
				return nil
			}
			return e.emitAlone(int32(i), r, vector.Insert, r.time)
		})
		if err != nil {
			return err
		}
	}
	return e.flushAlone()
}
