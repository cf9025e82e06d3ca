package rank

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// updatingTopN keeps all rows, since any may come to the top.
type updatingTopN struct {
	streamop.Keyed
	spec                   TopN
	order                  *orderkey.Encoder
	sorted                 sortedRows
	groups                 streamop.Groups
	changes, before, after []entry
	copies                 []byte // what before and after refer to
}

func (o *updatingTopN) Open(ctx *flow.Context, out flow.Output) (err error) {
	s := &o.spec
	table := state.Spec{
		Name: "sorted", Key: s.Input.Select(s.Partition), Partition: len(s.Partition),
		Words: 1, Layout: "v1 pages written " + describeOrder(s.Input, s.Order),
	}
	if err := errors.Join(s.check(), o.Init(ctx, out, s.Input, s.Partition, s.TTL, table)); err != nil {
		return err
	}
	o.order, o.Changes.NoUpdateBefore, o.Forget = orderkey.NewEncoder(ctx.Memory, s.Input, s.Order), s.NoUpdateBefore, o.forget
	o.sorted.keyed = &o.Keyed
	o.sorted.pages, err = streamop.NewPages(ctx.State, o.Table, table)
	return err
}

func (o *updatingTopN) Push(batch *vector.Batch) error {
	rows := batch.Selected()
	ids, err := o.Upsert(0, batch, rows)
	if err != nil {
		return err
	}
	keys, encoded := o.order.Encode(batch), o.Encoder.Encode(batch.Columns, rows, batch.Len)
	for group := range o.groups.Group(vector.Sequence(len(rows)), func(i int32) int64 { return int64(ids[i]) }) {
		items := o.groups.At(group)
		o.changes = o.changes[:0]
		for _, i := range items {
			change := entry{key: keys.At(int(i)), row: encoded[i], tag: 1}
			if streamop.Retracts(streamop.KindOf(batch, rows[i])) {
				change.tag = -1
			}
			o.changes = append(o.changes, change)
		}
		if err := o.change(streamop.Owner{Keys: o.Keys, Row: rows[items[0]], ID: ids[items[0]]}); err != nil {
			return err
		}
	}
	return o.Changes.Flush()
}

func (o *updatingTopN) change(owner streamop.Owner) (err error) {
	slices.SortFunc(o.changes, compareEntries)
	o.copies = o.copies[:0]
	if err := o.sorted.open(owner); err != nil {
		return err
	}
	if o.before, err = o.top(o.before[:0]); err != nil {
		return err
	}
	if err := o.sorted.apply(o.changes); err != nil {
		return err
	}
	if o.after, err = o.top(o.after[:0]); err != nil {
		return err
	}
	o.spec.emitDifference(o.Changes, o.before, o.after)
	return nil
}

// top appends the open partition's rows that are within End.
func (o *updatingTopN) top(list []entry) ([]entry, error) {
	for _, part := range o.sorted.parts {
		page, err := o.sorted.read(part)
		if err != nil {
			return nil, err
		}
		o.copies = append(o.copies, page...)
		var e entry
		for page = o.copies[len(o.copies)-len(page):]; len(page) > 0; {
			page = e.read(page)
			for range e.tag {
				if list = append(list, e); !o.spec.rankLast(list) {
					return list[:len(list)-1], nil
				}
			}
		}
	}
	return list, nil
}

func (o *updatingTopN) forget(ids []int32) error {
	keys := o.Table.Keys(ids)
	for i, id := range ids {
		if err := o.sorted.clear(streamop.Owner{Keys: keys, Row: int32(i), ID: id}); err != nil {
			return err
		}
	}
	return nil
}
