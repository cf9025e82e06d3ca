package aggregate

import (
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// scan hands all groups to a receiver, as batches of keys and of what read gives for each call, with their hashes.
func (o *operator) scan(read func(function, columns, groups) (columns, error), receive func(*vector.Batch, []uint64) error) (err error) {
	// The size of a group is known only once it is read, so batches start small and adapt.
	const firstStep = 1
	for from, step := 0, firstStep; from < o.table.Len(); {
		n := min(step, o.ctx.BatchRows, o.table.Len()-from)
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
		if err := receive(&o.batch, o.table.Hashes()[from:from+n]); err != nil {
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
