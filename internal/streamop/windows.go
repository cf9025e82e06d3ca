package streamop

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// Windows deals rows out to the namespaces of their window ends, and fires those.
type Windows struct {
	Context *flow.Context
	// Instant, if set, converts a window end to the scale of watermarks.
	Instant func(end int64) int64
	groups  Groups
}

// Last returns the watermark at which a window fires.
func (w *Windows) Last(end int64) int64 {
	if w.Instant != nil {
		end = w.Instant(end)
	}
	return Shift(end, -1)
}

// Deal calls add with the rows of each window that is still open, and counts the other rows as late.
func (w *Windows) Deal(batch *vector.Batch, clock *Clock, add func(end int64, rows []int32) error) error {
	if err := OnlyInserts(batch); err != nil {
		return err
	}
	ends, err := clock.Read(batch)
	if err != nil {
		return err
	}
	metrics := w.Context.Metrics
	for group := range w.groups.Group(batch.Selected(), func(row int32) int64 { return ends[row] }) {
		rows := w.groups.At(group)
		last := w.Last(ends[rows[0]])
		if last <= w.Context.Stream.Watermark() {
			metrics.CountLate(len(rows), last)
			continue
		}
		if next := metrics.NextFiring.Load(); next == 0 || last < next {
			metrics.NextFiring.Store(last)
		}
		if err := add(ends[rows[0]], rows); err != nil {
			return err
		}
	}
	return nil
}

// Fire calls fire, which must drop the namespace, for each of the tables' windows that is due. It then
// passes the watermark on, unless it yielded to a checkpoint.
func (w *Windows) Fire(watermark int64, fire func(end int64) error, tables ...state.Table) error {
	for fired := false; ; fired = true {
		end, found := int64(flow.MaxTime), false
		for _, table := range tables {
			if ends := table.Namespaces(); len(ends) > 0 {
				end, found = min(end, ends[0]), true
			}
		}
		var next int64
		if found {
			next = w.Last(end)
		}
		w.Context.Metrics.NextFiring.Store(next)
		if !found || next > watermark {
			return w.Context.Stream.EmitWatermark(watermark)
		}
		if fired && w.Context.Stream.Yield() {
			return nil
		}
		if err := fire(end); err != nil {
			return err
		}
	}
}
