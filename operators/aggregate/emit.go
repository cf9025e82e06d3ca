package aggregate

import (
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// reader gives a function's states or results.
type reader func(function, columns, groups) (columns, error)

// emitAll pushes all groups. If the table will not fill again, what only
// searching needs is freed first, for the operators that these groups fill.
func (o *operator) emitAll(read reader, last bool) error {
	count := o.table.Len()
	if last {
		o.table.Seal()
	}
	return o.scan(count, read, func(b *vector.Batch, _ int) error { return o.emit(b) })
}

// scan hands the groups to a receiver, as batches of keys and of what read gives for each call, with the first one's id.
func (o *operator) scan(count int, read reader, receive func(b *vector.Batch, first int) error) (err error) {
	// The size of a group is known only once it is read, so batches start small and adapt.
	const firstStep = 1
	for from, step := 0, firstStep; from < count; {
		n := min(step, o.ctx.BatchRows, count-from)
		ids := pages.Resize(o.account, &o.emitted, n)
		for i := range ids {
			ids[i] = int32(from + i)
		}
		out := append(o.batch.Columns[:0], o.unpacker.Unpack(o.table, ids)...)
		for _, c := range o.calls {
			if out, err = read(c.function, out, o.groups(ids, false)); err != nil {
				return err
			}
		}
		o.batch = vector.Batch{Columns: out, Len: n}
		_, size := o.batch.Fit(vector.Sequence(n), math.MaxInt)
		if err := receive(&o.batch, from); err != nil {
			return err
		}
		from, step = from+n, max(1, min(4*n, n*o.ctx.BatchBytes/max(size, 1)))
	}
	return nil
}

// emit pushes a batch with no selection, in as many pieces as the job's limits ask for.
func (o *operator) emit(b *vector.Batch) error {
	for rows := vector.Sequence(b.Len); len(rows) > 0; {
		n, _ := b.Fit(rows[:min(len(rows), o.ctx.BatchRows)], o.ctx.BatchBytes)
		if n < b.Len {
			b.Sel = rows[:n]
		}
		if err := o.out.Push(b); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}
