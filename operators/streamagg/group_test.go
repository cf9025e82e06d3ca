package streamagg

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

func TestFoldedChangesOfGroupsEqualTheBatchResult(t *testing.T) {
	sets := callSets(t)
	for seed := range 6 * len(sets) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			set, variant := seed%len(sets), seed/len(sets)
			s := Group{Aggregation: Aggregation{Input: input, Keys: []int{cKey}[:min(variant%3, 1)], Calls: sets[set]}, OmitBefore: variant == 2}
			s.Retracts = variant >= 3 && set < firstOrderedSet
			r, held := newTrial(t, seed, s.New), map[string]row{}
			var live []row
			for range 25 {
				r.Push(changes(r.rng, &live, 1+r.rng.IntN(min(r.size, 30)), s.Retracts, func() row { return randomRow(r.rng, 0) }))
				fold(t, s, held, r.Rows)
				var want []row
				for _, rows := range groupBy(live, s.Keys...) {
					want = append(want, append(slices.Clone(rows[0][:len(s.Keys)]), resultsOf(t, s.Calls, rows)...))
				}
				requireSameRows(t, want, slices.Collect(maps.Values(held)))
				r.Rows = nil
				r.maybeRestart(12)
			}
			r.End()
			require.Empty(t, r.Rows)
		})
	}
}

// fold applies one batch's output, which must be one real change for each key.
func fold(t *testing.T, s Group, held map[string]row, out []streamtest.Row) {
	changed := map[string]bool{}
	for i, r := range out {
		key := textOf(r.Values, s.Keys...)
		old, found := held[key]
		require.False(t, changed[key])
		require.Equal(t, r.Kind != vector.Insert, found)
		same := found && slices.Equal(flowtest.Texts([]row{old}), flowtest.Texts([]row{r.Values}))
		require.Equal(t, isRetraction(r.Kind), same)
		require.Equal(t, r.Kind == vector.UpdateAfter && !s.OmitBefore, i > 0 && out[i-1].Kind == vector.UpdateBefore)
		if held[key], changed[key] = r.Values, r.Kind != vector.UpdateBefore; r.Kind == vector.Delete {
			delete(held, key)
		}
	}
}

func intRows(schema vector.Schema, rows ...[]int64) *vector.Batch {
	var values []row
	for _, numbers := range rows {
		var r row
		for c, n := range numbers {
			r = append(r, integer(schema[c].Type, n))
		}
		values = append(values, r)
	}
	return flowtest.Batch(schema, values)
}

var pairs = vector.Schema{{Name: "key", Type: vector.Int64.Type()}, {Name: "value", Type: vector.Int64.Type()}}

func lastInt(h *streamtest.Harness, column int) int64 {
	return int64(h.Rows[len(h.Rows)-1].Values[column].Int.Lo)
}

func TestRetractedMinimaGiveWayAndLeaveNoState(t *testing.T) {
	calls := []Call{callOf("min", 1), callOf("count", 1).once(), callOf("first", 1), callOf("last", 1)}
	h := streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, Group{Aggregation: Aggregation{pairs, []int{0}, calls, true}}.New)
	const n = 200
	for i := range int64(n) {
		h.Push(intRows(pairs, []int64{7, i}))
	}
	for i := range int64(n) {
		b := intRows(pairs, []int64{7, i})
		b.Kinds = []vector.RowKind{vector.Delete}
		h.Push(b)
		next := min(i+1, n-1)
		require.Equal(t, []int64{next, n - next, next, n - 1}, []int64{lastInt(h, 1), lastInt(h, 2), lastInt(h, 3), lastInt(h, 4)})
	}
	require.Equal(t, vector.Delete, h.Rows[len(h.Rows)-1].Kind)
	requireNoState(t, h)
}

func requireNoState(t *testing.T, h *streamtest.Harness) {
	t.Helper()
	h.Restart(state.Memory)
	require.Zero(t, h.Backend.Stats().Entries)
}

func TestExpiredGroupsAreFreedWithoutReads(t *testing.T) {
	s := Group{Aggregation: Aggregation{Input: pairs, Keys: []int{0}, Calls: []Call{callOf("count", 1).once()}}, TTL: 10 * time.Second}
	h := streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, s.New)
	for key := range int64(1000) {
		h.Push(intRows(pairs, []int64{key, 1}))
	}
	h.SetNow(9_000)
	h.Push(intRows(pairs, []int64{1, 2}))
	h.Restart(state.Memory)
	h.SetNow(12_000)
	h.Rows = nil
	h.Push(intRows(pairs, []int64{0, 1}, []int64{1, 1}))
	require.Equal(t, []vector.RowKind{vector.Insert, vector.UpdateBefore, vector.UpdateAfter}, []vector.RowKind{h.Rows[0].Kind, h.Rows[1].Kind, h.Rows[2].Kind})
	require.Equal(t, []int64{1, 2}, []int64{int64(h.Rows[0].Values[1].Int.Lo), lastInt(h, 1)})
	h.SetNow(60_000)
	requireNoState(t, h)
}

func TestAGlobalAggregationOfNothingEmitsNothing(t *testing.T) {
	h := streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, Group{Aggregation: Aggregation{Input: pairs, Calls: []Call{callOf("count")}}}.New)
	h.End()
	require.Empty(t, h.Rows)
}
