package streamjoin

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

func TestRegularJoinsEqualTheReference(t *testing.T) {
	for seed := range 9 * 8 {
		kind, variant := spec.JoinKind(seed%9), seed/9
		t.Run(fmt.Sprint(kind, variant), func(t *testing.T) {
			notIn := kind == spec.LeftNotIn
			s := Regular{Join: newJoin(t, kind, notIn || seed%7 != 3, !notIn && variant&4 != 0), LeftUpdates: variant&1 != 0, RightUpdates: variant&2 != 0}
			d := drive(t, seed, func() flow.Operator { return NewRegular(s) })
			var inputs [2]streamtest.Relation
			for side, updates := range []bool{s.LeftUpdates, s.RightUpdates} {
				inputs[side].NewRow = func() flowtest.Row { return row(d.rng.Int64N(7)*d.rng.Int64N(2)-d.rng.Int64N(9)/8, d.rng.Int64N(8), 0) }
				if updates {
					inputs[side].Retractions = 0.35
				}
			}
			change := func(side, n int) { d.send(side, inputs[side].Change(d.rng, n)...) }
			check := func() { d.RequireFolded(reference(s.Join, inputs[left].Rows, inputs[right].Rows, nil)) }
			large := d.rng.IntN(2)
			for step := range 12 {
				change(large, 1+d.rng.IntN(2+3*step))
				if change(1-large, 1+d.rng.IntN(2)); step%5 == 1 {
					check()
				}
				if step == 8 {
					d.restart()
				}
			}
			if !s.Updates() {
				require.Len(t, d.Rows, len(streamtest.Folded(t, d.Rows)), "only inserts")
			}
			for side := range inputs {
				if in := &inputs[side]; in.Retractions > 0 && len(in.Rows) > 0 {
					in.Retractions = 1
					change(side, len(in.Rows))
					check()
				}
			}
			if s.LeftUpdates && s.RightUpdates && !notIn {
				require.Zero(t, d.Backend.Stats().Entries)
			}
		})
	}
}

func TestExpiredRowsMatchNothingAndAreFreed(t *testing.T) {
	for _, kind := range []spec.JoinKind{spec.Inner, spec.LeftSemi} {
		for _, updates := range []bool{false, true} {
			s := Regular{Join: newJoin(t, kind, true, false), LeftUpdates: updates, LeftTTL: 1000, RightTTL: 1000}
			d := drive(t, 0, func() flow.Operator { return NewRegular(s) })
			for i := range int64(200) {
				d.insert(left, row(1, i, 0))
			}
			d.SetNow(900)
			d.insert(left, row(1, 500, 0))
			d.SetNow(1500)
			d.insert(right, row(1, 0, 0))
			d.RequireFolded(reference(s.Join, []flowtest.Row{row(1, 500, 0)}, []flowtest.Row{row(1, 0, 0)}, nil))
			d.Restart(state.Memory)
			d.SetNow(9000)
			require.Zero(t, d.Backend.Stats().Entries)
		}
	}
}

func TestOneKeyOutgrowsTheBudget(t *testing.T) {
	const budget, batches, rows = 16 << 20, 200, 256
	s, job := Regular{Join: newJoin(t, spec.LeftOuter, true, false)}, flowtest.NewJob(t, budget, 0)
	h := streamtest.New(t, job, state.Auto, func() flow.Operator { return NewRegular(s) })
	emitted := 0
	h.Receive = func(_ int, batch *vector.Batch) error {
		emitted += batch.Rows()
		return job.Budget.Check()
	}
	batch := flowtest.Batch(sideSchema, slices.Repeat([]flowtest.Row{row(1, 3, 0)}, rows))
	for range batches {
		h.Push(batch)
	}
	h.PushSecond(flowtest.Batch(sideSchema, []flowtest.Row{row(1, 0, 0)}))
	require.Equal(t, 3*batches*rows, emitted, "each row is padded, retracted and joined")
	require.LessOrEqual(t, job.Budget.Peak(), int64(budget*5/4))
}

func TestAnUpdateOfAnAppendInputIsAnError(t *testing.T) {
	d := drive(t, 0, func() flow.Operator { return NewRegular(Regular{Join: newJoin(t, spec.Inner, true, false)}) })
	batch := streamtest.Disguised(d.rng, sideSchema, streamtest.Row{Values: row(1, 1, 1), Kind: vector.Delete})
	require.ErrorContains(t, d.Operator.Push(batch), "takes only inserts")
}

// BenchmarkBidsWithAuctions joins bids, of which half are for a few hot auctions.
func BenchmarkBidsWithAuctions(b *testing.B) {
	s := Regular{Join: newJoin(b, spec.Inner, true, true)}
	h := streamtest.New(b, flowtest.NewJob(b, 4<<30, 0), state.Memory, func() flow.Operator { return NewRegular(s) })
	h.Receive = func(int, *vector.Batch) error { return nil }
	rng, builder, text := rand.New(rand.NewPCG(1, 1)), vector.NewBatchBuilder(nil, sideSchema), strings.Repeat("x", 40)
	fill := func(n, value int64, key func(i int64) int64) *vector.Batch {
		builder.Reset()
		for i := range n {
			vector.Append(builder.Columns[keyColumn], key(i))
			vector.Append(builder.Columns[valueColumn], value)
			vector.Append(builder.Columns[timeColumn], i)
			builder.Columns[3].AppendString(text)
		}
		return builder.Batch()
	}
	for first := int64(0); first*16 < int64(b.N); first += 128 {
		h.PushSecond(fill(128, 1, func(i int64) int64 { return first + i }))
		h.Push(fill(2048, 0, func(int64) int64 { return first + rng.Int64N(2)*(rng.Int64N(228)-100) }))
	}
}
