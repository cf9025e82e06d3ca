package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var floatField = vector.Field{Name: "x", Type: vector.Float64.Type(), Nullable: true}

func float(x float64) vector.Value { return vector.Value{Type: floatField.Type, Valid: true, Float: x} }

// eachPlan checks s, grouped by column 0, in one phase and in two, with and without rows that go past the table.
func eachPlan(t *testing.T, s spec.Aggregate, rows []row, check func(group []row, results row)) {
	states, err := Schema(s, spec.Partial)
	require.NoError(t, err)
	members := map[string][]row{}
	for _, r := range rows {
		members[identity(r[:1])] = append(members[identity(r[:1])], r)
	}
	for i, size := range slices.Concat(batchSizes, batchSizes) {
		rng, job := rand.New(rand.NewPCG(uint64(i), 0)), flowtest.NewJob(t, 0, size)
		run := func(phase spec.Phase, schema vector.Schema, rows []row) []row {
			op, ctx, out := New(s, phase).(*operator), flowtest.NewContext(t, job, 0, 1), &flowtest.Collector{}
			require.NoError(t, op.Open(ctx, out))
			defer op.Close()
			op.governor.rest = 50 * rng.IntN(2)
			for _, b := range flowtest.Batches(rng, schema, rows, size) {
				require.NoError(t, op.Push(b))
			}
			require.NoError(t, op.Flush(flow.End))
			return out.Rows
		}
		got := run(spec.Complete, s.Input, rows)
		got = append(got, run(spec.Final, states, run(spec.Partial, s.Input, rows))...)
		require.Len(t, got, 2*len(members))
		for _, r := range got {
			check(members[identity(r[:1])], r[1:])
		}
	}
}

func TestListsAndEdgesFollowTheInputOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for _, typ := range flowtest.Types() {
		s := spec.Aggregate{
			Input: vector.Schema{int64Field, {Type: typ, Nullable: true}, {Type: vector.Bool.Type(), Nullable: true}},
			Keys:  []int{0}, Calls: []spec.Call{fn("list", 1), fn("list", 1, 2), fn("first", 1), fn("last", 1)},
		}
		eachPlan(t, s, flowtest.RandomRows(rng, s.Input, 80, 2+rng.IntN(30)), func(group []row, got row) {
			var present, chosen row
			for _, r := range group {
				if r[1].Valid {
					present = append(present, r[1])
				}
				if r[2].Valid && r[2].Int.Lo == 1 {
					chosen = append(chosen, r[1])
				}
			}
			want := row{{Type: got[0].Type, Valid: present != nil, Items: present}, {Type: got[0].Type, Valid: chosen != nil, Items: chosen}, {}, {}}
			if present != nil {
				want[2], want[3] = present[0], present[len(present)-1]
			}
			require.Equal(t, identity(want), identity(got))
		})
	}
}

func TestStatisticsKeepTheirPrecisionAroundALargeMean(t *testing.T) {
	const mean = 1e9
	rng := rand.New(rand.NewPCG(4, 4))
	s := spec.Aggregate{Input: vector.Schema{int64Field, floatField, floatField}, Keys: []int{0}, Calls: []spec.Call{
		fn("var_pop", 1), fn("var_samp", 1), fn("stddev_pop", 1), fn("stddev_samp", 1), fn("covar_pop", 1, 2), fn("covar_samp", 1, 2), fn("corr", 1, 2),
	}}
	var rows []row
	for range 300 {
		r := row{integer(rng.Int64N(1 + rng.Int64N(60))), float(mean + float64(rng.IntN(9))), float(float64(rng.IntN(9)))}
		if rng.IntN(5) == 0 {
			r[1].Valid, r[2].Valid = false, rng.IntN(2) == 0
		}
		rows = append(rows, r)
	}
	eachPlan(t, s, rows, func(group []row, got row) {
		var n, x, y, xx, yy, xy float64
		for _, r := range group {
			if a, b := r[1].Float-mean, r[2].Float; r[1].Valid {
				n, x, y, xx, yy, xy = n+1, x+a, y+b, xx+a*a, yy+b*b, xy+a*b
			}
		}
		xx, yy, xy = xx-x*x/n, yy-y*y/n, xy-x*y/n
		for i, want := range []float64{xx / n, xx / (n - 1), math.Sqrt(xx / n), math.Sqrt(xx / (n - 1)), xy / n, xy / (n - 1), xy / math.Sqrt(xx*yy)} {
			require.Equal(t, !math.IsNaN(want), got[i].Valid, s.Calls[i].Name)
			if got[i].Valid {
				require.InDelta(t, want, got[i].Float, 1e-5, s.Calls[i].Name)
			}
		}
	})
}

func TestPercentilesInterpolate(t *testing.T) {
	rng, fractions := rand.New(rand.NewPCG(5, 5)), []float64{0.5, 0, 1, 0.3, 0.99}
	s := spec.Aggregate{Input: vector.Schema{int64Field, floatField, int64Field}, Keys: []int{0}, Calls: []spec.Call{
		{Name: "percentile", Args: []int{1}, Fractions: fractions}, {Name: "percentile", Args: []int{1, 2}, Fractions: fractions},
	}}
	var rows []row
	for range 3000 {
		key := rng.Int64N(1 + rng.Int64N(40))
		rows = append(rows, row{integer(key), float(float64(rng.IntN(1<<(key%12)) - 3)), integer(rng.Int64N(5) - 1)})
		rows[len(rows)-1][1].Valid = rng.IntN(8) > 0
	}
	eachPlan(t, s, rows, func(group []row, got row) {
		for weighted, result := range got {
			var values []float64
			for _, r := range group {
				if times := []int{1, max(int(int64(r[2].Int.Lo)), 0)}[weighted]; r[1].Valid {
					values = append(values, slices.Repeat([]float64{r[1].Float}, times)...)
				}
			}
			slices.Sort(values)
			require.Equal(t, len(values) > 0, result.Valid)
			for i, item := range result.Items {
				at := fractions[i] * float64(len(values)-1)
				low, high := values[int(at)], values[int(math.Ceil(at))]
				require.InDelta(t, low+(high-low)*(at-math.Floor(at)), item.Float, 1e-9)
			}
		}
	})
}

func TestAConditionFiltersAUserFunction(t *testing.T) {
	n, err := rowtype.Of[int64]()
	require.NoError(t, err)
	add := func(a, b int64) int64 { return a + b }
	custom := User(n, n, n, func() int64 { return 0 }, add, add, func(a int64) int64 { return a })
	s := spec.Aggregate{
		Input: vector.Schema{int64Field, {Type: vector.Bool.Type(), Nullable: true}},
		Keys:  []int{0}, Calls: []spec.Call{{Args: []int{0, 1}, Custom: custom}},
	}
	eachPlan(t, s, flowtest.RandomRows(rand.New(rand.NewPCG(6, 6)), s.Input, 100, 40), func(group []row, got row) {
		var want uint64
		for _, r := range group {
			if r[1].Valid {
				want += r[1].Int.Lo * r[0].Int.Lo
			}
		}
		require.Equal(t, want, got[0].Int.Lo)
	})
}

func TestWrappingSumKeepsTheLowBits(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{int64Field}, Keys: []int{0}, Calls: []spec.Call{fn("wrapping_sum", 0)}}
	eachPlan(t, s, slices.Repeat([]row{{integer(math.MaxInt64)}}, 4), func(_ []row, got row) { assert.Equal(t, "-4", got[0].String()) })
}

func TestListsSpillByGroupAndOneHugeGroupNamesTheBudget(t *testing.T) {
	const n, budget = 600_000, 4 << 20
	s := spec.Aggregate{Input: vector.Schema{int64Field, int64Field}, Keys: []int{0}, Calls: []spec.Call{fn("list", 1)}}
	for _, groups := range []int64{1, 200} {
		var batches []*vector.Batch
		for from := int64(0); from < n; from += 1000 {
			keys, values := make([]int64, 1000), make([]int64, 1000)
			for i := range values {
				keys[i], values[i] = (from+int64(i))%groups, from+int64(i)
			}
			batches = append(batches, int64Batch(keys, values))
		}
		job := flowtest.NewJob(t, budget, 0)
		ctx := flowtest.NewContext(t, job, 0, 1)
		got, err := flowtest.Run(ctx, New(s, spec.Complete), batches)
		assert.LessOrEqual(t, job.Budget.Peak(), int64(budget))
		if groups == 1 {
			require.ErrorIs(t, err, memory.ErrBudget)
			continue
		}
		require.NoError(t, err)
		assert.Positive(t, ctx.Metrics.SpilledBytes.Load())
		require.Len(t, got, int(groups))
		for _, r := range got {
			require.Len(t, r[1].Items, int(n/groups))
			require.True(t, slices.IsSortedFunc(r[1].Items, vector.Value.Compare))
		}
	}
}

func TestRankFilterKeepsEveryRowOfATopRank(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for i, typ := range slices.Repeat(flowtest.Types(), 3) {
		if typ.Kind.IsNested() {
			continue
		}
		s := spec.RankFilter{
			Input:     vector.Schema{stringField, {Type: typ, Nullable: true}, int64Field},
			Partition: []int{0}[:min(i%4, 1)], N: 1 + rng.IntN(3), Dense: rng.IntN(2) == 0,
			Key: spec.SortKey{Column: 1, Descending: rng.IntN(2) == 0, NullsFirst: rng.IntN(2) == 0},
		}
		rows, order := flowtest.RandomRows(rng, s.Input, 120, 12), flowtest.Order([]spec.SortKey{s.Key})
		for n, r := range rows {
			r[2] = integer(int64(n))
		}
		size := batchSizes[i%3]
		ctx := flowtest.NewContext(t, flowtest.NewJob(t, []int64{0, 0, 0, 0, 24 << 10}[i%5], size), 0, 1)
		got, err := flowtest.Run(ctx, NewRankFilter(s), flowtest.Batches(rng, s.Input, rows, size))
		require.NoError(t, err)
		kept := flowtest.Texts(got)
		require.Subset(t, flowtest.Texts(rows), kept)
		for _, r := range rows {
			better := map[string]bool{}
			for _, other := range rows {
				if identity(project(other, s.Partition)) == identity(project(r, s.Partition)) && order(other, r) < 0 {
					better[identity(other[1:3-bit(s.Dense)])] = true
				}
			}
			if text := flowtest.Texts([]row{r})[0]; len(better) < s.N {
				require.Contains(t, kept, text)
			} else if typ.Kind == vector.Int32 && i%5 < 4 {
				require.NotContains(t, kept, text)
			}
		}
	}
}
