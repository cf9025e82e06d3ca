package rank

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// counter is one word of state, for an operator with one subtask.
type counter struct{ table state.Table }

func newCounter(ctx *flow.Context, name string) (*counter, error) {
	table, err := ctx.State.Table(state.Spec{Name: name, Words: 1, Layout: "v1 count"})
	return &counter{table}, err
}

// word lends the word, which may be changed, until the operator returns.
func (c *counter) word() (*uint64, error) {
	ids, err := c.table.Upsert(0, nil, nil, 1)
	if err != nil {
		return nil, err
	}
	words, stride := c.table.Words()
	return &words[int(ids[0])*stride], nil
}

type limiter struct {
	flow.Stateless
	offset, end int64
	out         flow.Output
	seen        *counter
	batch       vector.Batch
}

// NewLimit returns the one subtask's operator.
func NewLimit(s Limit) flow.Operator {
	end := streamop.Shift(s.Offset, s.Count)
	if s.Updates {
		return NewTopN(TopN{Ranking: Ranking{Input: s.Input, Offset: s.Offset, End: end}, Updates: true})
	}
	return &limiter{offset: s.Offset, end: end}
}

func (o *limiter) Open(ctx *flow.Context, out flow.Output) (err error) {
	o.out = out
	o.seen, err = newCounter(ctx, "seen")
	return err
}

func (o *limiter) Push(batch *vector.Batch) error {
	if err := streamop.OnlyInserts(batch); err != nil {
		return err
	}
	word, err := o.seen.word()
	if err != nil {
		return err
	}
	rows, seen := batch.Selected(), int64(*word)
	*word += uint64(len(rows))
	if from, to := max(o.offset-seen, 0), min(o.end-seen, int64(len(rows))); from < to {
		o.batch = *batch
		o.batch.Sel = rows[from:to]
		if err := o.out.Push(&o.batch); err != nil {
			return err
		}
	}
	if seen+int64(len(rows)) >= o.end {
		return flow.ErrDone
	}
	return nil
}
