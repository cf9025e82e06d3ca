package streamjoin

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// temporal keeps one version of each key. In event time, both sides' rows wait by key and time, with a timer,
// and are replayed in order as the watermark reaches them: first the new version, and then the left rows.
type temporal struct {
	flow.Stateless
	*shape
	spec     Temporal
	ctx      *flow.Context
	inputs   [2]*input
	matcher  *matcher
	versions state.Table // the word is the version's time, and the bytes its payload

	clocks      [2]*streamop.Clock
	waiting     *bag        // a record's matches field has its kind
	newVersions state.Table // no bytes stand for a delete
	timers      *timers.Queue
	reader      *reader

	timedKey []*vector.Vector
	column   vector.Vector
	rows     []int32
	values   []int64
	kinds    []vector.RowKind
}

// NewTemporal returns one subtask's operator.
func NewTemporal(s Temporal) flow.Operator { return &temporal{spec: s} }

func (o *temporal) Open(ctx *flow.Context, out flow.Output) (err error) {
	s := o.spec
	if o.shape, err = newShape(s.Join, false, innerOrLeft...); err != nil {
		return err
	}
	o.ctx, o.inputs, o.matcher = ctx, [2]*input{o.newInput(ctx, left), o.newInput(ctx, right)}, o.newMatcher(ctx, out, left)
	types := streamop.Types(o.payload(right))
	o.versions, err = ctx.State.Table(state.Spec{Name: "versions", Key: o.key, Partition: len(o.key), Words: 1, Layout: "v1 time " + types})
	if err != nil || s.ProcessingTime {
		return err
	}
	key := append(slices.Clip(o.key), streamop.TimeField())
	if o.newVersions, err = ctx.State.Table(state.Spec{Name: "new versions", Key: key, Partition: len(o.key), Layout: "v1 " + types}); err != nil {
		return err
	}
	if o.waiting, err = openBag(ctx, "waiting", key, len(o.key), o.payload(left), format{hasMatches: true}); err != nil {
		return err
	}
	if o.timers, err = timers.Open(ctx, "timers", o.key, len(o.key)); err != nil {
		return err
	}
	o.reader = o.newReader(ctx)
	o.clocks, err = newClocks(s.Join, s.LeftTime, s.RightTime)
	return err
}

func (o *temporal) Close() error { return o.timers.Close() }

func (o *temporal) Push(batch *vector.Batch) error {
	in := o.inputs[left]
	if in.narrow(batch); o.spec.ProcessingTime {
		return o.joinNow(in)
	}
	rows := batch.Selected()
	if err := o.setTimers(left, batch, rows); err != nil {
		return err
	}
	o.values = streamop.Resize(o.values, batch.Len)
	for _, row := range rows {
		o.values[row] = int64(streamop.KindOf(batch, row))
	}
	return in.store(o.waiting, o.timedKey, rows, nil, o.values)
}

func (o *temporal) joinNow(in *input) error {
	rows := in.batch.Selected()
	ids, err := o.versions.Find(0, in.keys, rows, in.batch.Len)
	if err != nil {
		return err
	}
	o.matcher.begin(&in.batch, nil)
	for i, id := range ids {
		if id < 0 {
			continue
		}
		if o.matcher.offer(rows[i], o.versions.Bytes(id)); o.matcher.full() {
			if err := o.matcher.finish(rows[i]); err != nil {
				return err
			}
		}
	}
	return o.matcher.finish(allRows)
}

func (o *temporal) PushSecond(batch *vector.Batch) error {
	in := o.inputs[right]
	o.rows = o.rows[:0]
	for _, row := range in.withKeys(in.narrow(batch).Selected()) {
		if streamop.KindOf(batch, row) != vector.UpdateBefore {
			o.rows = append(o.rows, row)
		}
	}
	if len(o.rows) == 0 {
		return nil
	}
	table, keys := o.versions, in.keys
	if !o.spec.ProcessingTime {
		if err := o.setTimers(right, batch, o.rows); err != nil {
			return err
		}
		table, keys = o.newVersions, o.timedKey
	}
	ids, err := table.Upsert(0, keys, o.rows, batch.Len)
	if err != nil {
		return err
	}
	for i, payload := range in.encode(o.rows) {
		switch {
		case streamop.KindOf(batch, o.rows[i]) != vector.Delete:
			table.SetBytes(ids[i], payload)
		case o.spec.ProcessingTime:
			table.Delete(ids[i])
		default:
			table.SetBytes(ids[i], nil)
		}
	}
	return nil
}

// setTimers also sets timedKey to the batch's keys and times.
func (o *temporal) setTimers(side int, batch *vector.Batch, rows []int32) error {
	times, err := o.clocks[side].Read(batch)
	if err != nil {
		return err
	}
	o.setTimedKey(o.inputs[side].keys, times)
	o.values = o.values[:0]
	for _, row := range rows {
		o.values = append(o.values, times[row])
	}
	defer streamop.NoteNext(o.ctx, o.timers)
	return o.timers.Set(o.inputs[side].keys, rows, o.values)
}

func (o *temporal) setTimedKey(keys []*vector.Vector, times []int64) {
	o.column = streamop.TimeColumn(times)
	o.timedKey = append(append(o.timedKey[:0], keys...), &o.column)
}

func (o *temporal) Advance(watermark int64) error {
	if o.spec.ProcessingTime {
		return o.ctx.Stream.EmitWatermark(watermark)
	}
	return streamop.Advance(o.ctx, o.timers, watermark, o.replay)
}

func (o *temporal) replay(due timers.Due) error {
	o.setTimedKey(due.Keys, due.Times)
	n := len(due.Times)
	current, currentErr := o.versions.Upsert(0, due.Keys, nil, n)
	fresh, freshErr := o.newVersions.Find(0, o.timedKey, nil, n)
	waiting, waitingErr := o.waiting.heads.Find(0, o.timedKey, nil, n)
	if err := cmp.Or(currentErr, freshErr, waitingErr); err != nil {
		return err
	}
	words, stride := o.versions.Words()
	for i, time := range due.Times {
		since := &words[int(current[i])*stride]
		if fresh[i] >= 0 {
			if len(o.versions.Bytes(current[i])) == 0 || int64(*since) <= time {
				o.versions.SetBytes(current[i], o.newVersions.Bytes(fresh[i]))
				*since = uint64(time)
			}
			o.newVersions.Delete(fresh[i])
		}
		if waiting[i] < 0 {
			continue
		}
		version := o.versions.Bytes(current[i])
		tooNew := len(version) > 0 && int64(*since) > time
		err := o.waiting.rewrite(streamop.Owner{Keys: o.timedKey, Row: int32(i), ID: waiting[i]}, func(r *record) (bool, error) {
			row := o.reader.add(int32(i), r.payload)
			o.kinds = append(o.kinds, vector.RowKind(r.matches))
			if tooNew {
				o.ctx.Metrics.CountLate(1, time)
			} else if len(version) > 0 {
				o.matcher.offer(row, version)
			}
			if o.reader.decoder.Full() || o.matcher.full() {
				return false, o.joinRead(due.Keys)
			}
			return false, nil
		})
		if err != nil {
			return err
		}
		o.waiting.heads.Delete(waiting[i])
	}
	for _, id := range current {
		if len(o.versions.Bytes(id)) == 0 {
			o.versions.Delete(id)
		}
	}
	return o.joinRead(due.Keys)
}

func (o *temporal) joinRead(keys []*vector.Vector) error {
	if len(o.kinds) == 0 {
		return nil
	}
	batch, err := o.reader.take(keys)
	if err != nil {
		return err
	}
	batch.Kinds, o.kinds = o.kinds, o.kinds[:0]
	o.matcher.begin(batch, nil)
	return o.matcher.finish(allRows)
}
