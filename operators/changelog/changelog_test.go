package changelog

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

const (
	insert, remove = vector.Insert, vector.Delete
	before, after  = vector.UpdateBefore, vector.UpdateAfter
)

var (
	pair   = streamtest.Longs("key", "value")
	change = streamtest.Change
)

func start(t *testing.T, kind state.Kind, build func() flow.Operator) (h *streamtest.Harness, push func(...streamtest.Row)) {
	h, rng := streamtest.New(t, flowtest.NewJob(t, 0, 3), kind, build), rand.New(rand.NewPCG(1, 2))
	return h, func(rows ...streamtest.Row) { h.Push(streamtest.Disguised(rng, pair, rows...)) }
}

func TestNormalizeCompletesUpsertsAndDropsRepeats(t *testing.T) {
	for _, kind := range streamtest.Backends {
		h, push := start(t, kind, func() flow.Operator { return NewNormalize(Normalize{Input: pair, Key: []int{0}}) })
		push(change(after, 1, 10), change(insert, 1, 10), change(remove, 2, 0), change(insert, 1, 11))
		h.RequireChanges(change(insert, 1, 10), change(before, 1, 10), change(after, 1, 11))
		h.Restart(kind)
		push(change(remove, 1, 0), change(remove, 1, 0), change(after, 1, 12), change(before, 1, 12))
		h.RequireChanges(change(remove, 1, 11), change(insert, 1, 12), change(remove, 1, 12))
		require.Zero(t, h.Backend.Stats().Entries)
	}
}

func TestNormalizeForgetsIdleKeys(t *testing.T) {
	h, push := start(t, state.Memory, func() flow.Operator {
		return NewNormalize(Normalize{Input: pair, Key: []int{0}, TTL: 1000, NoUpdateBefore: true})
	})
	push(change(insert, 1, 1), change(insert, 2, 1))
	h.SetNow(900)
	push(change(insert, 2, 1))
	h.SetNow(1500)
	push(change(after, 1, 2), change(after, 2, 2))
	h.RequireChanges(change(insert, 1, 1), change(insert, 2, 1), change(after, 2, 1), change(insert, 1, 2), change(after, 2, 2))
	h.Restart(state.Memory)
	h.SetNow(9000)
	require.Zero(t, h.Backend.Stats().Entries)
}

func newMaterializer() flow.Operator { return NewMaterialize(Materialize{Input: pair, Key: []int{0}}) }

func TestSinkKeyIsNotTheChangelogsKey(t *testing.T) {
	const seat, ann, bo = 4, 1, 2
	h, push := start(t, state.Memory, newMaterializer)
	push(change(insert, seat, ann), change(insert, seat, bo), change(remove, seat, ann))
	h.RequireChanges(change(insert, seat, ann), change(after, seat, bo))
}

func TestMaterializedKeysHoldOneOfTheirRows(t *testing.T) {
	for seed, kind := range streamtest.Backends {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		h, push := start(t, kind, newMaterializer)
		input := streamtest.Relation{Retractions: 0.48, NewRow: func() flowtest.Row { return change(insert, rng.Int64N(6), rng.Int64N(4)).Values }}
		sink := map[uint64]flowtest.Row{}
		for step := range 100 {
			if push(input.Change(rng, 1+rng.IntN(9))...); step == 50 {
				h.Restart(kind)
			}
			for _, row := range h.Rows {
				key := row.Values[0].Int.Lo
				require.Equal(t, row.Kind == insert, sink[key] == nil)
				if sink[key] = row.Values; row.Kind == remove {
					delete(sink, key)
				}
			}
			h.Rows = nil
			require.Subset(t, flowtest.Texts(input.Rows), flowtest.Texts(slices.Collect(maps.Values(sink))))
			for _, row := range input.Rows {
				require.Contains(t, sink, row[0].Int.Lo)
			}
		}
	}
}

func TestDropUpdateBefore(t *testing.T) {
	h, push := start(t, state.Memory, NewDropUpdateBefore)
	push(change(before, 1, 1))
	push(change(insert, 1, 1), change(before, 1, 1), change(after, 1, 2), change(remove, 1, 2))
	h.RequireChanges(change(insert, 1, 1), change(after, 1, 2), change(remove, 1, 2))
}
