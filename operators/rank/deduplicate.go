package rank

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// NewDeduplicate returns one subtask's operator.
func NewDeduplicate(s Deduplicate) flow.Operator {
	switch {
	case s.KeepLast:
		return &keepLast{deduplicator: deduplicator{spec: s}}
	case s.Time == Arrival:
		return &keepFirst{deduplicator{spec: s}}
	}
	return &keepEarliest{deduplicator: deduplicator{spec: s}}
}

type deduplicator struct {
	streamop.Keyed
	spec  Deduplicate
	out   flow.Output
	clock *streamop.Clock // nil for Arrival
	rows  []int32
	batch vector.Batch
}

func (d *deduplicator) open(ctx *flow.Context, out flow.Output, table state.Spec) (err error) {
	s := d.spec
	if d.out = out; s.Time != Arrival {
		if d.clock, err = streamop.NewClock(s.Input, s.Time); err != nil {
			return err
		}
	}
	err = d.Init(ctx, out, s.Input, s.Partition, s.TTL, table)
	d.Changes.NoUpdateBefore = s.NoUpdateBefore
	return err
}

// times checks a batch, and lends its times by physical row, or nil for Arrival.
func (d *deduplicator) times(batch *vector.Batch) ([]int64, error) {
	if err := streamop.OnlyInserts(batch); err != nil || d.clock == nil {
		return nil, err
	}
	return d.clock.Read(batch)
}

// pass emits the listed rows without copying them.
func (d *deduplicator) pass(batch *vector.Batch, kinds []vector.RowKind) error {
	if len(d.rows) == 0 {
		return nil
	}
	d.batch = vector.Batch{Columns: batch.Columns, Len: batch.Len, Sel: d.rows, Kinds: kinds}
	return streamop.Send(d.Context, d.out, &d.batch)
}

// keepFirst stores only that a key was seen.
type keepFirst struct{ deduplicator }

func (o *keepFirst) Open(ctx *flow.Context, out flow.Output) error {
	return o.open(ctx, out, state.Spec{Name: "seen", Words: 1, Layout: "v1 seen written"})
}

func (o *keepFirst) Push(batch *vector.Batch) error {
	if err := streamop.OnlyInserts(batch); err != nil {
		return err
	}
	rows := batch.Selected()
	ids, err := o.Upsert(0, batch, rows)
	if err != nil {
		return err
	}
	words, stride := o.Table.Words()
	o.rows = o.rows[:0]
	for i, id := range ids {
		if seen := &words[int(id)*stride]; *seen == 0 {
			*seen, o.rows = 1, append(o.rows, rows[i])
		}
	}
	return o.pass(batch, nil)
}
