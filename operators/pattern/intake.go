package pattern

import (
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// intake is the operator's scratch for a batch.
type intake struct {
	clock              *streamop.Clock
	keys, event, timed []*vector.Vector
	timeColumn         vector.Vector
	byRow              []int64 // the time of each physical row
	times              []int64 // that of each row in onTime
	onTime, tooLate    []int32
	lateBatch          vector.Batch
}

// withTimes lends the keys of waiting rows.
func (t *intake) withTimes(keys []*vector.Vector, times []int64) []*vector.Vector {
	t.timeColumn = streamop.TimeColumn(times)
	t.timed = append(append(t.timed[:0], keys...), &t.timeColumn)
	return t.timed
}

func (o *operator) Push(batch *vector.Batch) error {
	if err := streamop.OnlyInserts(batch); err != nil {
		return err
	}
	if err := o.readTimes(batch); err != nil {
		return err
	}
	if err := o.partLate(batch); err != nil || len(o.onTime) == 0 {
		return err
	}
	defer o.schedule()
	o.keys, o.event = streamop.Pick(o.keys, batch, o.in.Keys), streamop.Pick(o.event, batch, o.in.Event)
	rows := o.encoder.Encode(o.event, o.onTime, batch.Len)
	if o.in.ProcessingTime && !o.sorts {
		return o.run(o.keys, o.onTime, o.times, func(i int32) error {
			o.rows = append(o.rows, rows[i])
			return nil
		})
	}
	if _, err := o.waiting.AppendBatch(0, o.withTimes(o.keys, o.byRow), o.onTime, rows); err != nil {
		return err
	}
	return o.timers.Set(o.keys, o.onTime, o.times)
}

func (o *operator) readTimes(batch *vector.Batch) (err error) {
	if !o.in.ProcessingTime {
		o.byRow, err = o.clock.Read(batch)
		return err
	}
	o.byRow = streamop.Resize(o.byRow, batch.Len)
	now := o.ctx.Stream.Now()
	for row := range o.byRow {
		o.byRow[row] = now
	}
	return nil
}

// partLate lists the rows that are on time, and disposes of the others.
func (o *operator) partLate(batch *vector.Batch) error {
	watermark := o.ctx.Stream.Watermark()
	o.onTime, o.tooLate, o.times = o.onTime[:0], o.tooLate[:0], o.times[:0]
	for _, row := range batch.Selected() {
		if time := o.byRow[row]; time > watermark || o.in.ProcessingTime {
			o.onTime, o.times = append(o.onTime, row), append(o.times, time)
		} else {
			o.tooLate = append(o.tooLate, row)
		}
	}
	n := len(o.tooLate)
	if n == 0 {
		return nil
	}
	if o.ctx.Metrics.CountLate(n, o.byRow[o.tooLate[n-1]]); o.late == nil {
		return nil
	}
	o.lateBatch = *batch
	o.lateBatch.Sel = o.tooLate
	return o.late.Push(&o.lateBatch)
}
