package rank

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// NewTopN returns one subtask's operator.
func NewTopN(s TopN) flow.Operator {
	if s.Updates {
		return &updatingTopN{spec: s}
	}
	return &appendTopN{leaders{ranking: s.Ranking}, s}
}

type appendTopN struct {
	leaders
	spec TopN
}

func (o *appendTopN) Open(ctx *flow.Context, out flow.Output) error {
	if err := o.open(ctx, out, o.spec.TTL); err != nil {
		return err
	}
	o.Changes.NoUpdateBefore = o.spec.NoUpdateBefore
	return nil
}

func (o *appendTopN) Push(batch *vector.Batch) error {
	if err := streamop.OnlyInserts(batch); err != nil {
		return err
	}
	return o.offer(0, batch, batch.Selected(), true)
}

// NewWindowTopN returns one subtask's operator.
func NewWindowTopN(s WindowTopN) flow.Operator {
	return &windowTopN{leaders: leaders{ranking: s.Ranking, lastWins: s.LastWins}, spec: s}
}

type windowTopN struct {
	leaders
	spec    WindowTopN
	ends    *streamop.Clock
	windows streamop.Windows
}

func (o *windowTopN) Open(ctx *flow.Context, out flow.Output) (err error) {
	o.windows = streamop.Windows{Context: ctx, Instant: o.spec.Instant}
	if o.ends, err = streamop.NewClock(o.spec.Input, o.spec.WindowEnd); err != nil {
		return err
	}
	return o.open(ctx, out, 0)
}

func (o *windowTopN) Push(batch *vector.Batch) error {
	return o.windows.Deal(batch, o.ends, func(end int64, rows []int32) error { return o.offer(end, batch, rows, false) })
}

func (o *windowTopN) Advance(watermark int64) error {
	return o.windows.Fire(watermark, o.fire, o.Table)
}

func (o *windowTopN) fire(end int64) error {
	err := o.Table.Scan(end, o.Context.BatchRows, func(ids []int32) error {
		for _, id := range ids {
			o.after = o.ranking.ranked(o.after[:0], o.Table.Bytes(id))
			o.ranking.emitDifference(o.Changes, nil, o.after)
		}
		return o.Changes.Flush()
	})
	if err != nil {
		return err
	}
	return o.Table.Drop(end)
}
