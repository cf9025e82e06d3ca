package rank

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

func TestDeduplicationEqualsTheReference(t *testing.T) {
	for seed := range 12 {
		rng, kind := rand.New(rand.NewPCG(uint64(seed), 2)), streamtest.Backends[seed%3]
		s := Deduplicate{Input: triple, Partition: []int{0}, Time: []int{1, Arrival}[seed%2], KeepLast: seed%4 < 2}
		h := streamtest.New(t, flowtest.NewJob(t, 0, 5), kind, func() flow.Operator { return NewDeduplicate(s) })
		var all []flowtest.Row
		for step := range int64(20) {
			rows := make([]streamtest.Row, 1+rng.IntN(30))
			for i := range rows {
				rows[i] = insert(step+rng.Int64N(9), step+rng.Int64N(5), int64(len(all)))
				all = append(all, rows[i].Values)
			}
			h.Push(streamtest.Disguised(rng, triple, rows...))
			if h.Advance(step); step == 9 {
				h.Restart(kind)
			}
		}
		h.End()
		order := []spec.SortKey{{Column: 1, Descending: s.KeepLast}, {Column: 2, Descending: s.KeepLast}}
		h.RequireFolded(reference(Ranking{Partition: s.Partition, Order: order[seed%2:], End: 1}, all))
		if !s.KeepLast {
			require.Len(t, h.Rows, len(streamtest.Folded(t, h.Rows)), "only inserts")
		}
	}
}

func TestKeepLastWithoutUpdateBefore(t *testing.T) {
	h, push := start(t, func() flow.Operator {
		return NewDeduplicate(Deduplicate{Input: triple, Partition: []int{0}, Time: 1, KeepLast: true, NoUpdateBefore: true})
	})
	push(insert(1, -5, 1), insert(2, 5, 2), insert(1, -6, 3))
	push(insert(2, 5, 4), insert(1, -7, 5))
	h.RequireChanges(insert(1, -5, 1), insert(2, 5, 2), change(vector.UpdateAfter, 2, 5, 4))
}

func TestEarliestRowOutlivesItsTTLUntilEmitted(t *testing.T) {
	h, push := start(t, func() flow.Operator {
		return NewDeduplicate(Deduplicate{Input: triple, Partition: []int{0}, Time: 1, TTL: 100})
	})
	push(insert(1, 20, 1), insert(1, 10, 2))
	h.SetNow(1000)
	h.Advance(9)
	h.RequireChanges()
	h.Advance(20)
	push(insert(2, 19, 3))
	h.SetNow(2000)
	h.RequireChanges(insert(1, 10, 2))
	require.EqualValues(t, 1, h.Context.Metrics.LateRows.Load())
	require.Zero(t, h.Backend.Stats().Entries)
}

func TestTimeSort(t *testing.T) {
	h, push := start(t, func() flow.Operator {
		return NewTimeSort(TimeSort{Input: triple, Time: 0, Order: []spec.SortKey{{Column: 1}}})
	})
	stamped := change(vector.Delete, -3, 0, 1)
	stamped.Time = 77
	push(insert(9, 1, 2), insert(5, 2, 3), insert(5, 1, 4), stamped, insert(5, 1, 0))
	h.Advance(7)
	require.EqualValues(t, 77, h.Rows[0].Time)
	h.RequireChanges(stamped, insert(5, 1, 4), insert(5, 1, 0), insert(5, 2, 3))
	h.Restart(state.Pebble)
	push(insert(5, 0, 5), insert(6, 0, 6))
	h.End()
	h.RequireChanges(insert(6, 0, 6), insert(9, 1, 2))
	require.EqualValues(t, 1, h.Context.Metrics.LateRows.Load())
}

func TestLimitCountsAcrossRestarts(t *testing.T) {
	h, push := start(t, func() flow.Operator { return NewLimit(Limit{Input: triple, Offset: 1, Count: 2}) })
	push(insert(1, 0, 0), insert(2, 0, 0))
	h.Restart(state.Memory)
	more := flowtest.Batch(triple, []flowtest.Row{insert(3, 0, 0).Values, insert(4, 0, 0).Values})
	require.ErrorIs(t, h.Operator.Push(more), flow.ErrDone)
	require.ErrorIs(t, h.Operator.Push(more), flow.ErrDone)
	h.RequireChanges(insert(2, 0, 0), insert(3, 0, 0))
}

func TestLimitReplacesARetractedRow(t *testing.T) {
	h, push := start(t, func() flow.Operator { return NewLimit(Limit{Input: triple, Count: 2, Updates: true}) })
	push(insert(1, 0, 0), insert(2, 0, 0), insert(3, 0, 0))
	push(change(vector.Delete, 1, 0, 0))
	h.RequireFolded([]flowtest.Row{insert(2, 0, 0).Values, insert(3, 0, 0).Values})
}
