package join

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

func TestSpilledJoinsEqualTheReference(t *testing.T) {
	for i, key := range []vector.Type{int64Type, stringType, vector.Float64.Type()} {
		t.Run(key.String(), func(t *testing.T) {
			schema := schemaOf(key, stringType, int64Type)
			r := newRig(t, 4<<20, 0, []int{7, 2, 1}[i]).starve(32 << 10)
			left, right := flowtest.RandomRows(r.rng, schema, 600, 3000), flowtest.RandomRows(r.rng, schema, 5500, 2500)
			for _, heavy := range slices.Concat(left[:2], right[:1500]) {
				heavy[0] = left[slices.IndexFunc(left, func(r row) bool { return r[0].Valid })][0]
			}
			for _, s := range variants(t, schema, 1) {
				if s.Kind == spec.LeftNotIn {
					right = slices.DeleteFunc(right, func(r row) bool { return !r[0].Valid })
				}
				s.Output = slices.DeleteFunc(s.Output, func(c int) bool { return c == 1 })
				want := reference(s, left, right)
				r.metrics.SpilledBytes.Store(0)
				requireRows(t, want, r.hash(s, left, right), "hash "+describe(s))
				require.True(t, r.spilled(), describe(s))
				if i == 0 {
					requireRows(t, want, r.merge(s, left, right), "merge "+describe(s))
				}
			}
		})
	}
}

func TestEveryTypeSurvivesSpilling(t *testing.T) {
	schema := schemaOf(slices.Concat([]vector.Type{vector.ListOf(int64Type)}, flowtest.Types())...)
	r := newRig(t, 4<<20, 0, 2).starve(32 << 10)
	r.batchRows = 25
	right := flowtest.RandomRows(r.rng, schema, 400, 5000)
	s := joinOf(spec.FullOuter, schema, 1)
	requireRows(t, reference(s, right[:20], right), r.hash(s, right[:20], right))
	require.True(t, r.spilled())
}

func TestOneKeyDoesNotDefeatSpilling(t *testing.T) {
	const count, budget = 200_000, 4 << 20
	s := joinOf(spec.Inner, schemaOf(int64Type, int64Type, stringType), 1)
	batchOf := func(n int) *vector.Batch {
		rows := sequenceRows(n, 1)
		for i, r := range rows {
			rows[i] = row{number(7), r[0], text("a string on the heap")}
		}
		return flowtest.Batch(s.Left, rows)
	}
	right := slices.Repeat([]*vector.Batch{batchOf(250)}, count/250)
	for _, algorithm := range []string{"hash", "merge"} {
		r := newRig(t, budget, 0, 2)
		parallelism, newOp := 1, func() flow.Operator { return NewMerge(s, opener(right, new(int))) }
		if algorithm == "hash" {
			h := NewHash(r.job, "table", s, false)
			r.collect(2, h.Build, right)
			pass := h.NewPass()
			t.Cleanup(func() { _, _ = pass.Close(), h.Close() })
			parallelism, newOp = 2, pass.Operator
		}
		var rows, sum atomic.Int64
		require.NoError(t, r.run(t.Context(), parallelism, newOp, []*vector.Batch{batchOf(2)}, func(_ int, b *vector.Batch) error {
			rows.Add(int64(b.Rows()))
			for _, i := range b.Selected() {
				sum.Add(vector.Values[int64](b.Columns[4])[i])
			}
			return nil
		}))
		require.EqualValues(t, 2*count, rows.Load(), algorithm)
		require.EqualValues(t, count*249, sum.Load(), algorithm)
		require.True(t, r.spilled(), algorithm)
		require.LessOrEqual(t, r.job.Budget.Peak(), int64(budget), algorithm)
	}
}

func TestLargeTablesFindEveryKey(t *testing.T) {
	const n = 36_000 // nearly fills an index that needs prefetching
	for _, key := range []func(i int) vector.Value{
		func(i int) vector.Value { return number(i * 1_000_003) },
		func(i int) vector.Value { return text(fmt.Sprint("a long common prefix ", i)) },
	} {
		var left, right []row
		for i := range n {
			left, right = append(left, row{key(2 * i)}), append(right, row{key(i)})
		}
		s := joinOf(spec.LeftSemi, schemaOf(key(0).Type), 1)
		requireRows(t, left[:n/2], newRig(t, 0, 0, 7).hash(s, left, right))
	}
}

func TestRepeatedKeysThatCrossBuildersAreChained(t *testing.T) {
	// 140 keys nearly fill 16 buckets, so that some overflow into another builder's.
	s := joinOf(spec.Inner, schemaOf(int64Type), 1)
	for step := 1000; step < 1020; step++ {
		left := sequenceRows(140, step)
		for _, repeated := range [][]row{left[132:136], left[136:]} {
			right := slices.Concat(left, repeated)
			requireRows(t, reference(s, left, right), newRig(t, 0, 0, 7).hash(s, left, right))
		}
	}
}

func TestAReusableTableServesManyPasses(t *testing.T) {
	schema := schemaOf(stringType, int64Type)
	s := withCondition(t, joinOf(spec.FullOuter, schema, 1))
	for _, room := range []int64{32 << 10, 2 << 20} {
		r := newRig(t, 4<<20, 0, 2).starve(room)
		right := flowtest.RandomRows(r.rng, schema, 3000, 2000)
		h := r.build(s, right, true)
		for _, r.parallelism = range []int{1, 7, 2} {
			left := flowtest.RandomRows(r.rng, schema, 500, 2000)
			requireRows(t, reference(s, left, right), r.probe(h, left))
		}
		require.Equal(t, room < 1<<20, r.spilled())
	}
}

func TestASingleUseTableIsFreedWithItsPass(t *testing.T) {
	r, rows := newRig(t, 0, 0, 2), sequenceRows(100, 1)
	require.Len(t, r.hash(joinOf(spec.RightOuter, schemaOf(int64Type), 1), rows, rows), 100)
	require.Zero(t, r.job.Budget.Used())
}

func TestAnEmptyTableEndsAnInnerJoin(t *testing.T) {
	r, schema := newRig(t, 0, 0, 1), schemaOf(int64Type)
	h := r.build(joinOf(spec.Inner, schema, 1), nil, false)
	pass := h.NewPass()
	defer pass.Close()
	for _, op := range []flow.Operator{pass.Operator(), h.Filter([]int{0})} {
		_, err := flowtest.Run(flowtest.NewContext(t, r.job, 0, 1), op, r.batches(schema, sequenceRows(1, 1)))
		require.ErrorIs(t, err, flow.ErrDone)
	}
}

func TestOneSubtaskStoppingLeavesItsPeersRight(t *testing.T) {
	s, rows := joinOf(spec.RightOuter, schemaOf(int64Type), 1), sequenceRows(8000, 1)
	for _, room := range []int64{32 << 10, 2 << 20} {
		r := newRig(t, 4<<20, 0, 2).starve(room)
		pass, stops := r.build(s, rows, false).NewPass(), 0
		var got flowtest.Collector
		require.NoError(t, r.run(t.Context(), 2, pass.Operator, r.batches(s.Left, rows), func(subtask int, b *vector.Batch) error {
			if subtask == 0 {
				stops++
				return flow.ErrDone
			}
			return got.Push(b)
		}))
		require.NoError(t, pass.Close())
		require.LessOrEqual(t, stops, 1)
		require.NotEmpty(t, got.Rows)
		require.False(t, slices.ContainsFunc(got.Rows, func(r row) bool { return !r[0].Valid }), "a row that has a match was padded")
	}
}

func TestUniqueKeysPassLeftColumnsThrough(t *testing.T) {
	r, s := newRig(t, 0, 0, 1), joinOf(spec.Inner, schemaOf(int64Type), 1)
	pass, left := r.build(s, sequenceRows(50, 2), false).NewPass(), flowtest.Batch(s.Left, sequenceRows(100, 1))
	defer pass.Close()
	var got []*vector.Vector
	require.NoError(t, r.run(t.Context(), 1, pass.Operator, []*vector.Batch{left}, func(_ int, b *vector.Batch) error {
		got = append(got, b.Columns[0])
		return nil
	}))
	require.Len(t, got, 1)
	require.Same(t, left.Columns[0], got[0])
}

func TestBoundsCoverIntegralKeys(t *testing.T) {
	s := joinOf(spec.Inner, schemaOf(int64Type, stringType), 2)
	h := newRig(t, 0, 1, 2).build(s, []row{{number(5), text("a")}, {{Type: int64Type}, text("b")}, {number(-3), text("c")}}, false)
	low, high := h.Bounds(0)
	require.Equal(t, row{number(-3), number(5)}, row{low, high})
	low, high = h.Bounds(1)
	require.False(t, low.Valid || high.Valid)
}

func filtered(r *rig, s spec.Join, columns []int, schema vector.Schema, left, right []row) []row {
	h := NewHash(r.job, "table", s, false)
	defer h.Close()
	op := h.Filter(columns)
	r.collect(r.parallelism, h.Build, r.batches(s.Right, right))
	return r.collect(1, func() flow.Operator { return op }, r.batches(schema, left))
}

func TestTheFilterKeepsEveryRowThatMatches(t *testing.T) {
	for _, typ := range flowtest.Types() {
		r, schema := newRig(t, 0, 0, 2), schemaOf(typ, vector.Int8.Type())
		left, right := flowtest.RandomRows(r.rng, schema, 300, 12), flowtest.RandomRows(r.rng, schema, 30, 9)
		s := joinOf(spec.LeftSemi, schema, 2)
		s.LeftKeys, s.RightKeys = []int{1, 0}, []int{1, 0}
		kept := filtered(r, s, s.LeftKeys, schema, left, right)
		requireRows(t, reference(s, left, right), reference(s, kept, right), typ.String())
		require.Less(t, len(kept), len(left))
	}
}

func TestTheFilterDropsMostMissesAndRestsWhileItDropsFew(t *testing.T) {
	r, s := newRig(t, 0, 0, 2), joinOf(spec.Inner, schemaOf(int64Type), 1)
	right, misses := sequenceRows(1000, 10), sequenceRows(20_000, 1)
	require.InDelta(t, 1100, len(filtered(r, s, []int{0}, s.Left, misses, right)), 100)
	left := append(slices.Repeat(right, 9), misses...)
	require.Len(t, filtered(r, s, []int{0}, s.Left, left, right), len(left))
}
