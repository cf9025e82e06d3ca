package streamagg

import (
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// nextEnd returns the end of the first window that has rows and has not fired, or flow.MaxTime.
func (o *windowOperator) nextEnd() int64 {
	end, next := o.windows.NextEnd(o.fired), int64(flow.MaxTime)
	if o.total != nil {
		next = o.total.nextEnd(end)
	}
	if later := between(o.slices, o.windows.Start(end), flow.MaxTime); len(later) > 0 {
		next = min(next, max(end, o.windows.NextEnd(later[0]-1)))
	}
	return next
}

func (o *windowOperator) nextFiring() int64 {
	if end := o.nextEnd(); end != flow.MaxTime {
		return o.clock.Last(end)
	}
	return flow.MaxTime
}

var errYield = errors.New("a checkpoint waits")

// fireDue yields only if what has fired leaves the state, which then tells where to go on.
func (o *windowOperator) fireDue() (complete bool, err error) {
	o.setHorizons()
	yields := o.total == nil && o.spec.Lateness == 0
	for end := o.nextEnd(); end <= o.horizon; end = o.nextEnd() {
		if err := o.fireWindow(end, yields && o.ctx.Checkpointed); errors.Is(err, errYield) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		o.fired = end
		if err := o.dropExpired(); err != nil || yields && o.ctx.Stream.Yield() {
			return false, err
		}
	}
	o.fired = o.horizon
	return true, o.dropExpired()
}

func (o *windowOperator) dropExpired() error {
	for {
		all := o.slices.Namespaces()
		if len(all) == 0 || o.windows.LastEnd(all[0]-1) > min(o.fired, o.expired) {
			return nil
		}
		slice := all[0]
		if err := errors.Join(o.slices.Drop(slice), o.acc.dropDistinct(slice)); err != nil {
			return err
		}
	}
}

func (o *windowOperator) fireWindow(end int64, consumes bool) (err error) {
	table, namespace := o.slices, end
	if o.total != nil {
		if namespace, err = o.total.assemble(end); err != nil {
			return err
		}
		table = o.total.table
	}
	err = table.Scan(namespace, o.acc.groupsAtOnce(), func(ids []int32) error {
		g := groupsOf(table, ids)
		if o.spec.Retracts {
			g = o.withRows(g)
		}
		if g = o.unfired(end, table, g); len(g.IDs) > 0 {
			if err := o.emitWindow(end, table.Keys(g.IDs), g); err != nil {
				return err
			}
		}
		if !consumes {
			return o.ctx.Err()
		}
		for _, id := range ids {
			table.Delete(id)
		}
		if o.ctx.Stream.Yield() {
			return errYield
		}
		return o.ctx.Err()
	})
	if err != nil || o.total == nil {
		return err
	}
	return o.total.retire(end)
}

// withRows returns the groups that retractions have not emptied.
func (o *windowOperator) withRows(g groups) groups {
	o.live = o.live[:0]
	for _, id := range g.IDs {
		if *g.word(id, rowsAt) > 0 {
			o.live = append(o.live, id)
		}
	}
	return g.with(o.live)
}

func (o *windowOperator) emitWindow(end int64, keys columns, g groups) (err error) {
	if o.output, err = o.acc.results(append(o.output[:0], keys[:len(o.spec.Keys)]...), g); err != nil {
		return err
	}
	last := o.clock.Last(end)
	bound := func(local int64) int64 {
		if o.bounds.wallClock() {
			return local
		}
		return o.clock.Last(local) + 1
	}
	if !o.spec.Attached {
		o.bounds.add(len(g.IDs), bound(o.windows.Start(end)), bound(end), last)
		return o.bounds.emit(&o.emitter, &o.output)
	}
	starts, err := o.starts.read(&vector.Batch{Columns: keys, Len: len(g.IDs)})
	if err != nil {
		return err
	}
	for _, start := range starts {
		o.bounds.add(1, bound(start), bound(end), last)
	}
	return o.bounds.emit(&o.emitter, &o.output)
}

// refire adds a row, and emits its key's result in each of its windows that has fired and not expired.
func (o *windowOperator) refire(b *vector.Batch, r timedRow) error {
	_, slice := o.windows.Slice(r.time)
	row := o.rowsOf(b, append(o.part.Sel[:0], r.row))
	if err := o.add(slice, row); err != nil {
		return err
	}
	keys := o.taken.take(nil, pick(&o.key, b.Columns, o.acc.Keys), row.Sel)
	for start, end := range o.windows.Windows(r.time) {
		if end <= o.expired || end > o.fired {
			continue
		}
		merged := o.acc.scratch.fresh(1)
		for _, slice := range between(o.slices, start, end) {
			ids, err := o.slices.Find(slice, keys, nil, 1)
			if err == nil {
				err = o.acc.merge(merged, o.slices, ids)
			}
			if err != nil {
				return err
			}
		}
		if merged = o.withRows(merged); len(merged.IDs) > 0 {
			if err := o.emitWindow(end, keys, merged); err != nil {
				return err
			}
		}
	}
	return nil
}
