package over

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

type row = flowtest.Row

var int64Field = vector.Field{Name: "n", Type: vector.Int64.Type()}

func number(t vector.Type, n int) vector.Value {
	if t.Kind.IsFloat() {
		return vector.Value{Type: t, Valid: true, Float: float64(n)}
	}
	return vector.Value{Type: t, Valid: true, Int: vector.Widen(int64(n))}
}

func over(f spec.Frame, name string, args ...int) spec.OverCall {
	return spec.OverCall{Call: spec.Call{Name: name, Args: args, Fractions: []float64{0.5}}, Frame: f}
}

func equalIn(columns []int, a, b row) bool {
	return !slices.ContainsFunc(columns, func(c int) bool { return a[c].Compare(b[c]) != 0 })
}

// side says whether row j is before, at or after a bound of row i's frame.
func side(s spec.Over, rows []row, i, j int, b spec.Bound) int {
	offset, key := int(int64(b.Offset.Lo)), s.Order[0]
	switch target := slices.Clone(rows[i]); b.Kind {
	case spec.Unbounded:
		return 0
	case spec.RowOffset:
		return cmp.Compare(j, i+offset)
	case spec.ValueOffset:
		v, direction := &target[key.Column], sign(!key.Descending)
		*v = vector.Value{Type: v.Type, Valid: v.Valid, Int: v.Int.Add(vector.Widen(int64(direction * offset))), Float: v.Float + float64(direction)*b.Float}
		fallthrough
	default:
		return flowtest.Order(s.Order)(rows[j], target)
	}
}

// reference finds each frame from its definition, and aggregates it anew.
func reference(t *testing.T, s spec.Over, rows []row) (out []row) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1)
	for i, current := range rows {
		result := slices.Clone(current)
		for _, call := range s.Calls {
			var members []row
			ranks := map[string]int{spec.Rank: 1}
			for j, r := range rows {
				if !equalIn(s.Partition, r, current) {
					continue
				}
				if j <= i {
					ranks[spec.RowNumber]++
					if ranks[spec.RowNumber] == 1 || flowtest.Order(s.Order)(rows[j-1], r) != 0 {
						ranks[spec.Rank], ranks[spec.DenseRank] = ranks[spec.RowNumber], ranks[spec.DenseRank]+1
					}
				}
				repeats := len(call.Distinct) > 0 && slices.ContainsFunc(members, func(m row) bool { return equalIn(call.Distinct, m, r) })
				if !repeats && side(s, rows, i, j, call.Frame.Start) >= 0 && side(s, rows, i, j, call.Frame.End) <= 0 {
					members = append(members, r)
				}
			}
			if call.IsRank() {
				result = append(result, number(int64Field.Type, ranks[call.Name]))
				continue
			}
			if call.Name == spec.FrameStart {
				call.Name = "any"
			}
			op := aggregate.New(spec.Aggregate{Input: s.Input, Calls: []spec.Call{call.Call}}, spec.Complete)
			values, err := flowtest.Run(ctx, op, []*vector.Batch{flowtest.Batch(s.Input, members)})
			require.NoError(t, err)
			result = append(result, values[0]...)
		}
		out = append(out, result)
	}
	return out
}

// rounded returns the rows as text, without the last digits of floats.
func rounded(rows []row) []string {
	for _, r := range rows {
		for c := range r {
			r[c].Float = math.Round(r[c].Float*1e6) / 1e6
		}
	}
	return flowtest.Texts(rows)
}

func randomBound(rng *rand.Rand, byValue bool) spec.Bound {
	n := rng.IntN(11) - 5
	switch {
	case rng.IntN(3) == 0:
		return spec.Bound{}
	case !byValue:
		return spec.RowsAway(int64(n * rng.IntN(2)))
	case rng.IntN(2) == 0:
		return spec.Bound{Kind: spec.Peer}
	}
	return spec.Bound{Kind: spec.ValueOffset, Offset: vector.Widen(int64(n)), Float: float64(n)}
}

func TestEveryFrameAndFunctionMatchesTheReference(t *testing.T) {
	rng, types := rand.New(rand.NewPCG(1, 1)), flowtest.Types()
	keyTypes := []vector.Type{vector.Int32.Type(), vector.Float64.Type(), vector.DecimalOf(30, 2), vector.Int8.Type()}
	for i := range 150 {
		keyType := keyTypes[rng.IntN(len(keyTypes))]
		s := spec.Over{
			Input: vector.Schema{
				{Type: types[rng.IntN(len(types))], Nullable: true}, {Type: keyType, Nullable: true},
				{Type: types[i%len(types)], Nullable: true}, {Type: vector.Float64.Type(), Nullable: true},
			},
			Partition: []int{0}[:min(i%5, 1)],
			Order:     []spec.SortKey{{Column: 1, Descending: rng.IntN(2) == 0, NullsFirst: rng.IntN(2) == 0}},
			Calls:     []spec.OverCall{over(spec.Frame{}, spec.RowNumber), over(spec.Frame{}, spec.Rank), over(spec.Frame{}, spec.DenseRank)}[:rng.IntN(4)],
		}
		for range 3 {
			byValue := rng.IntN(2) == 0
			f := spec.Frame{Start: randomBound(rng, byValue), End: randomBound(rng, byValue)}
			calls := []spec.OverCall{
				over(f, "count"), over(f, "count", 2), over(f, "sum", 1), over(f, "sum", 3), over(f, "min", 2), over(f, "max", 2), over(f, "first", 2),
				over(f, "last", 2), over(f, "var_samp", 3), over(f, "covar_pop", 3, 3), over(f, "list", 2), over(f, "percentile", 3),
			}
			if f.Start.Kind == spec.RowOffset && f.End.Kind == spec.RowOffset {
				s.Calls = append(s.Calls, over(f, spec.FrameStart, 2))
			}
			for range 3 {
				if s.Calls = append(s.Calls, calls[rng.IntN(len(calls))]); rng.IntN(4) == 0 {
					s.Calls[len(s.Calls)-1].Distinct = s.Calls[len(s.Calls)-1].Args
				}
			}
		}
		rows := flowtest.RandomRows(rng, s.Input, rng.IntN(40), 2+rng.IntN(6))
		for _, r := range rows {
			for _, c := range []int{1, 3} {
				if r[c].Valid {
					r[c] = number(r[c].Type, rng.IntN(16)-8)
				}
			}
		}
		slices.SortFunc(rows, flowtest.Order(append([]spec.SortKey{{Column: 0}}[:len(s.Partition)], s.Order...)))
		want := rounded(reference(t, s, rows))
		for _, size := range []int{1, 7, 2048} {
			ctx := flowtest.NewContext(t, flowtest.NewJob(t, 0, size), 0, 1)
			got, err := flowtest.Run(ctx, New(s), flowtest.Batches(rng, s.Input, rows, size))
			require.NoError(t, err)
			require.Equal(t, want, rounded(got), "%+v in batches of %d", s, size)
		}
	}
}

// stream runs calls over one partition of the numbers below n, all tied, and hands each batch of the first call's results to check.
func stream(ctx *flow.Context, n int, call spec.OverCall, check func(values, results []int64)) error {
	op := New(spec.Over{Input: vector.Schema{int64Field}, Calls: []spec.OverCall{call}})
	defer op.Close()
	err := op.Open(ctx, flow.OutputFunc(func(b *vector.Batch) error {
		check(vector.Values[int64](b.Columns[0])[:b.Len], vector.Values[int64](b.Columns[1]))
		return nil
	}))
	values := make([]int64, 1000)
	b := &vector.Batch{Len: len(values), Columns: columns{{Type: int64Field.Type, Len: len(values), Data: vector.Cast[byte](values)}}}
	for from := 0; from < n && err == nil; from += len(values) {
		for i := range values {
			values[i] = int64(from + i)
		}
		err = op.Push(b)
	}
	if err != nil {
		return err
	}
	return op.Flush(flow.End)
}

func TestPartitionsLargerThanMemory(t *testing.T) {
	const n, budget = 400_000, 2 << 20
	for name, c := range map[string]struct {
		frame  spec.Frame
		want   func(i int64) int64
		spills bool
	}{
		"whole":   {spec.Frame{}, func(int64) int64 { return n - 1 }, true},
		"peers":   {spec.Frame{End: spec.Bound{Kind: spec.Peer}}, func(int64) int64 { return n - 1 }, true},
		"running": {spec.Frame{End: spec.RowsAway(0)}, func(i int64) int64 { return i }, false},
		"ahead":   {spec.Frame{End: spec.RowsAway(3)}, func(i int64) int64 { return min(i+3, n-1) }, false},
		"sliding": {spec.Frame{Start: spec.RowsAway(-3000), End: spec.RowsAway(3000)}, func(i int64) int64 { return min(i+3000, n-1) }, false},
	} {
		job := flowtest.NewJob(t, budget, 0)
		ctx, next := flowtest.NewContext(t, job, 0, 1), int64(0)
		require.NoError(t, stream(ctx, n, over(c.frame, "max", 0), func(values, results []int64) {
			for i, value := range values {
				if value != next || results[i] != c.want(next) {
					t.Fatalf("%s: row %d is %d, with %d", name, next, value, results[i])
				}
				next++
			}
		}))
		assert.EqualValues(t, n, next, name)
		assert.Equal(t, c.spills, ctx.Metrics.SpilledBytes.Load() > 0, name)
		assert.LessOrEqual(t, job.Budget.Peak(), int64(budget), name)
	}
}

func TestAFrameThatCannotSpillNamesTheBudget(t *testing.T) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 2<<20, 0), 0, 1)
	err := stream(ctx, 400_000, over(spec.Frame{Start: spec.RowsAway(0)}, "max", 0), func(_, _ []int64) {})
	require.ErrorIs(t, err, memory.ErrBudget)
	assert.ErrorContains(t, err, "frame does not fit")
}

func BenchmarkFrames(b *testing.B) {
	for name, call := range map[string]spec.OverCall{
		"row number": over(spec.Frame{}, spec.RowNumber),
		"whole":      over(spec.Frame{}, "sum", 0),
		"running":    over(spec.Frame{End: spec.RowsAway(0)}, "sum", 0),
		"sliding":    over(spec.Frame{Start: spec.RowsAway(-100), End: spec.RowsAway(100)}, "max", 0),
		"lag":        over(spec.Frame{Start: spec.RowsAway(-1), End: spec.RowsAway(-1)}, spec.FrameStart, 0),
	} {
		b.Run(name, func(b *testing.B) {
			require.NoError(b, stream(flowtest.NewContext(b, flowtest.NewJob(b, 0, 0), 0, 1), b.N, call, func(_, _ []int64) {}))
		})
	}
}
