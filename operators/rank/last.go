package rank

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// keepLast stores a key's time, whether it has a row and, if that is needed for UpdateBefore, the row.
type keepLast struct {
	deduplicator
	ids   []int32
	kinds []vector.RowKind
}

// The words of keepLast. During a batch, the bits of lastState above hasRow are one more than the position of the key's best row.
const (
	lastTime = iota
	lastState
	hasRow = 1
)

func (o *keepLast) Open(ctx *flow.Context, out flow.Output) error {
	table := state.Spec{Name: "last", Words: 2, Layout: "v1 time present written"}
	if !o.spec.NoUpdateBefore {
		table.Layout, table.Rows = table.Layout+" row", o.spec.Input
	}
	return o.open(ctx, out, table)
}

func (o *keepLast) Push(batch *vector.Batch) error {
	times, err := o.times(batch)
	if err != nil {
		return err
	}
	if err := o.choose(batch, times); err != nil || len(o.rows) == 0 {
		return err
	}
	if o.spec.NoUpdateBefore {
		return o.pass(batch, o.kinds)
	}
	for i, row := range o.Encoder.Encode(batch.Columns, o.rows, batch.Len) {
		kind := o.kinds[o.rows[i]]
		if kind == vector.UpdateAfter {
			o.Changes.Add(vector.UpdateBefore, o.Table.Bytes(o.ids[i]))
		}
		o.Changes.Add(kind, row)
		o.Table.SetBytes(o.ids[i], row)
	}
	return o.Changes.Flush()
}

// choose lists the rows that are their keys' last now, with their ids and kinds.
func (o *keepLast) choose(batch *vector.Batch, times []int64) error {
	rows := batch.Selected()
	ids, err := o.Upsert(0, batch, rows)
	if err != nil {
		return err
	}
	words, stride := o.Table.Words()
	for i, id := range ids {
		entry := words[int(id)*stride:]
		if times != nil {
			if entry[lastState] != 0 && times[rows[i]] < int64(entry[lastTime]) {
				continue
			}
			entry[lastTime] = uint64(times[rows[i]])
		}
		entry[lastState] = entry[lastState]&hasRow | uint64(i+1)<<1
	}
	o.rows, o.ids, o.kinds = o.rows[:0], o.ids[:0], streamop.Resize(o.kinds, batch.Len)
	for i, id := range ids {
		if word := &words[int(id)*stride+lastState]; *word>>1 == uint64(i+1) {
			if o.kinds[rows[i]] = vector.Insert; *word&hasRow != 0 {
				o.kinds[rows[i]] = vector.UpdateAfter
			}
			*word, o.rows, o.ids = hasRow, append(o.rows, rows[i]), append(o.ids, id)
		}
	}
	return nil
}
