package streamagg

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// emitter pushes an operator's output.
type emitter struct {
	ctx   *flow.Context
	out   flow.Output
	batch vector.Batch
}

// emit pushes a batch, in as many pieces as the job's limits ask for.
func (e *emitter) emit(b vector.Batch) error {
	e.batch = b
	for rows := b.Selected(); len(rows) > 0; {
		n, _ := b.Fit(rows[:min(len(rows), e.ctx.BatchRows)], e.ctx.BatchBytes)
		if n < b.Rows() {
			e.batch.Sel = rows[:n]
		}
		if err := e.out.Push(&e.batch); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}
