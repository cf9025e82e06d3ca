package aggregate

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

var (
	int64Field  = vector.Field{Name: "n", Type: vector.Int64.Type()}
	stringField = vector.Field{Name: "s", Type: vector.String.Type()}
	batchSizes  = []int{1, 7, 2048}
)

func fn(name string, args ...int) spec.Call { return spec.Call{Name: name, Args: args} }

func integer(n int64) vector.Value {
	return vector.Value{Type: int64Field.Type, Valid: true, Int: vector.Widen(n)}
}

func text(s string) vector.Value { return vector.Value{Type: stringField.Type, Valid: true, Text: s} }

func int64Batch(values ...[]int64) *vector.Batch {
	b := &vector.Batch{Len: len(values[0])}
	for _, column := range values {
		b.Columns = append(b.Columns, &vector.Vector{Type: int64Field.Type, Len: b.Len, Data: vector.Cast[byte](column)})
	}
	return b
}

func TestEveryTypeIsAKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	types := append(flowtest.Types(), vector.Null.Type())
	for i, typ := range types {
		for j, size := range batchSizes {
			s := spec.Aggregate{
				Input: vector.Schema{int64Field, {Type: typ, Nullable: i%3 != j || typ.Kind == vector.Null}, {Type: types[rng.IntN(len(types))], Nullable: true}},
				Calls: []spec.Call{fn("count"), fn("sum", 0)}[:rng.IntN(3)],
			}
			for _, s.Keys = range [][]int{{1}, {2, 1}} {
				requireReference(t, flowtest.NewJob(t, 0, size), s, flowtest.RandomRows(rng, s.Input, 150, 2+rng.IntN(30)), 50*rng.IntN(2))
			}
		}
	}
}

func TestEveryFunctionMatchesTheReferenceOnEveryType(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for i, typ := range flowtest.Types() {
		for j := range 6 {
			s := spec.Aggregate{
				Input: vector.Schema{int64Field, {Type: typ, Nullable: (i+j)%2 == 0}, {Type: stringField.Type, Nullable: true}},
				Calls: []spec.Call{fn("count", 1), fn("min", 1), fn("max", 1), fn("any", 1), fn("any", 2, 0), fn("min_by", 1, 2, 1), fn("max_by", 1, 0), fn("max_by", 2, 1)},
			}
			rows := flowtest.RandomRows(rng, s.Input, 80, []int{2, 30, 100}[rng.IntN(3)])
			for _, call := range []spec.Call{fn("sum", 1), fn("avg", 1)} {
				if _, err := ResultFields(s.Input, call, true); err == nil && (typ.Kind != vector.Uint64 || call.Name == "avg") {
					s.Calls = append(s.Calls, call)
				}
			}
			for _, s.Keys = range [][]int{{0}, nil} {
				requireReference(t, flowtest.NewJob(t, 0, batchSizes[j%3]), s, rows, 50*rng.IntN(2))
			}
			requireReference(t, flowtest.NewJob(t, 0, 0), s, nil, 0)
		}
	}
}

func TestBothZerosAndAllNaNsAreOneKeyEach(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{{Type: vector.Float64.Type()}}, Keys: []int{0}, Calls: []spec.Call{fn("count")}}
	var rows []row
	for _, f := range []float64{0, math.NaN(), math.Copysign(0, -1), math.Float64frombits(0xfff8_0000_0000_0123)} {
		rows = append(rows, row{{Type: s.Input[0].Type, Valid: true, Float: f}})
	}
	for _, rest := range []int{0, 10} {
		got, _ := runBothWays(t, flowtest.NewJob(t, 0, 2), s, rows, rest)
		assert.Equal(t, []string{"0|2", "NaN|2"}, got)
	}
}

func TestOverflowIsAnError(t *testing.T) {
	nine, _ := convert.Mul(vector.Widen(9), convert.Pow10(37))
	for _, c := range []struct {
		kind   vector.Kind
		values []vector.Int128
	}{
		{vector.Decimal, []vector.Int128{nine, nine, vector.Widen(5)}},
		{vector.Decimal, []vector.Int128{nine.Neg(), convert.Pow10(37).Neg()}},
		{vector.Int64, []vector.Int128{vector.Widen(math.MaxInt64), vector.Widen(1)}},
		{vector.Int64, []vector.Int128{vector.Widen(math.MinInt64), vector.Widen(math.MinInt64)}},
		{vector.Int64, []vector.Int128{vector.Widen(1 << 62), vector.Widen(1 << 62)}},
		{vector.Duration, []vector.Int128{vector.Widen(math.MinInt64), vector.Widen(-1)}},
		{vector.Uint64, []vector.Int128{{Lo: math.MaxUint64}, {Lo: 1}}},
	} {
		s := spec.Aggregate{Input: vector.Schema{int64Field, {Name: "x", Type: c.kind.Type()}}, Calls: []spec.Call{fn("sum", 1)}}
		var rows []row
		for _, value := range c.values {
			rows = append(rows, row{integer(1), {Type: c.kind.Type(), Valid: true, Int: value}})
		}
		for seed := range uint64(12) {
			s.Keys = []int{0}[:seed%2]
			batches := flowtest.Batches(rand.New(rand.NewPCG(seed, 0)), s.Input, rows, 1+int(seed%3))
			_, err := flowtest.Run(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1), New(s, spec.Complete), batches)
			require.ErrorContains(t, err, `the sum of "x" overflows `+c.kind.String())
		}
	}
}

func TestBadCallsAreNamed(t *testing.T) {
	for want, call := range map[string]spec.Call{
		"cannot sum a STRING": fn("sum", 0), "cannot average a STRING": fn("avg", 0), `no aggregate function "median"`: fn("median", 0),
		"min takes one argument": fn("min"), "count takes at most one": fn("count", 0, 0), "any needs": fn("any"),
		"max_by needs": fn("max_by", 0), "column 3": fn("max", 3),
	} {
		_, err := Schema(spec.Aggregate{Input: vector.Schema{stringField}, Calls: []spec.Call{call}}, spec.Final)
		assert.ErrorContains(t, err, want)
	}
}

func TestResultsAreNullableOnlyWhenTheyCanBeNull(t *testing.T) {
	input := vector.Schema{{Name: "price", Type: vector.DecimalOf(9, 2)}, {Name: "n", Type: vector.Uint8.Type(), Nullable: true}}
	s := spec.Aggregate{Input: input, Keys: []int{0}, Calls: []spec.Call{fn("sum", 0), fn("avg", 0), fn("sum", 1), fn("count", 1)}}
	schema, err := Schema(s, spec.Complete)
	require.NoError(t, err)
	assert.Equal(t, vector.Schema{
		input[0], {Name: "sum_price", Type: vector.DecimalOf(38, 2)}, {Name: "avg_price", Type: vector.DecimalOf(38, 6)},
		{Name: "sum_n", Type: vector.Uint64.Type(), Nullable: true}, {Name: "count_n", Type: int64Field.Type},
	}, schema)
}

func TestIntegerKeysSurviveARangeThatWidens(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	s := spec.Aggregate{Input: vector.Schema{int64Field}, Keys: []int{0}, Calls: []spec.Call{fn("count")}}
	for _, start := range []int64{0, math.MinInt64, math.MaxInt64 - 5} {
		var rows []row
		for _, spread := range []int64{10, 100, 3000, 1 << 40, 100} {
			for range 500 {
				rows = append(rows, row{integer(start + rng.Int64N(spread))})
			}
			rows = append(rows, row{integer(math.MinInt64)}, row{integer(0)}, row{integer(math.MaxInt64)})
			rows = rows[:len(rows)-3*bit(start == 0)]
		}
		requireReference(t, flowtest.NewJob(t, 0, 100), s, rows, 0)
	}
}

func TestDictionariesAreToldApartByID(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{stringField}, Keys: []int{0}, Calls: []spec.Call{fn("count")}}
	batch := func(id uint64, first, second string, codes ...int32) *vector.Batch {
		dict := flowtest.Batch(s.Input, []row{{text(first)}, {text(second)}}).Columns[0]
		v := &vector.Vector{Type: dict.Type, Encoding: vector.Dictionary, Len: len(codes), Data: vector.Cast[byte](codes), Dict: dict, DictID: id}
		return &vector.Batch{Columns: columns{v}, Len: v.Len}
	}
	got, _ := runPhase(t, flowtest.NewJob(t, 0, 0), s, spec.Complete, []*vector.Batch{
		batch(1, "a", "unused", 0, 0), batch(1, "a", "unused", 0), batch(2, "b", "a", 0), batch(2, "b", "a", 1, 0),
		batch(0, "c", "b", 0, 0, 0, 1), batch(0, "d", "d", 0, 1, 0, 1), batch(2, "b", "a", 0),
	}, 0)
	assert.Equal(t, []string{"a|4", "b|4", "c|3", "d|4"}, flowtest.SortedTexts(got))
}

func TestSeveralSmallKeysMatchTheReferenceAsTheirRangesAndDictionariesChange(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	s := spec.Aggregate{
		Input: vector.Schema{{Type: int64Field.Type, Nullable: true}, {Type: int64Field.Type, Nullable: true}},
		Keys:  []int{0, 1}, Calls: []spec.Call{fn("count")},
	}
	starts := []int64{0, 3, -9, 40, 1 << 40, math.MinInt64, math.MaxInt64 - 3}
	for range 200 {
		var batches []*vector.Batch
		var rows []row
		var dictionaries [2]*vector.Vector
		near, id := starts[rng.IntN(len(starts)):], uint64(0)
		for range 12 {
			const n = 40
			b := &vector.Batch{Len: n, Sel: [][]int32{nil, vector.Sequence(n)[5:]}[rng.IntN(2)]}
			for c, last := range dictionaries {
				if last == nil || rng.IntN(5) == 0 {
					start := near[rng.IntN(min(3, len(near)))]
					id++
					last = &vector.Vector{Type: int64Field.Type, Len: n, DictID: id, Dict: int64Batch([]int64{start + 2, start, start + 3}).Columns[0]}
					last.Encoding = []vector.Encoding{vector.Flat, vector.Dictionary}[rng.IntN(2)]
					dictionaries[c] = last
				}
				v, codes := *last, vector.NewBuilder(nil, vector.Int32.Type())
				for range n {
					codes.AppendValue(vector.Value{Valid: c == 0 || rng.IntN(40) > 0, Int: vector.Widen(rng.Int64N(3))})
				}
				v.Encoding, v.Data, v.Valid = vector.Dictionary, codes.Vector().Data, codes.Vector().Valid
				if b.Columns = append(b.Columns, &v); last.Encoding == vector.Flat {
					b.Columns[c] = vector.NewBuilder(nil, v.Type).Flatten(&v, nil)
				}
			}
			for _, i := range b.Selected() {
				rows = append(rows, row{b.Columns[0].Value(int(i)), b.Columns[1].Value(int(i))})
			}
			batches = append(batches, b)
		}
		counts := map[string]int{}
		for _, key := range flowtest.SortedTexts(rows) {
			counts[key]++
		}
		var want []string
		for key, count := range counts {
			want = append(want, key+"|"+strconv.Itoa(count))
		}
		got, _ := runPhase(t, flowtest.NewJob(t, 0, 0), s, spec.Complete, batches, 0)
		require.ElementsMatch(t, want, flowtest.SortedTexts(got))
	}
}

func TestATinyBudgetSpills(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, distinct := range []int{5_000, 1 << 30} {
		s := spec.Aggregate{
			Input: vector.Schema{stringField, int64Field, {Type: stringField.Type, Nullable: true}}, Keys: []int{0},
			Calls: []spec.Call{fn("sum", 1), fn("avg", 1), fn("max", 2), fn("min_by", 1, 2)},
		}
		job := flowtest.NewJob(t, 512<<10, 100)
		assert.Positive(t, requireReference(t, job, s, flowtest.RandomRows(rng, s.Input, 10_000, distinct), 0))
		assert.LessOrEqual(t, job.Budget.Peak(), job.Budget.Limit()*9/8)
	}
}

// stream pushes n keys, and counts the rows that come out.
func stream(t *testing.T, ctx *flow.Context, phase spec.Phase, n int, key func(i int) int64) (op *operator, groups, total int64) {
	s := spec.Aggregate{Input: vector.Schema{int64Field}, Keys: []int{0}, Calls: []spec.Call{fn("count")}}
	op = New(s, phase).(*operator)
	require.NoError(t, op.Open(ctx, flow.OutputFunc(func(b *vector.Batch) error {
		for _, r := range b.Selected() {
			v, i := b.Columns[1].Resolve(int(r))
			groups, total = groups+1, total+vector.Values[int64](v)[i]
		}
		return nil
	})))
	keys := make([]int64, 1000)
	for i := 0; i < n; {
		for j := range keys {
			keys[j] = key(i) * 1_000_003
			i++
		}
		require.NoError(t, op.Push(int64Batch(keys)))
	}
	t.Cleanup(func() { require.NoError(t, op.Close()) })
	require.NoError(t, op.Flush(flow.End))
	return op, groups, total
}

func TestPartitionsThatDoNotFitSpillAgain(t *testing.T) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 512<<10, 0), 0, 1)
	op, groups, total := stream(t, ctx, spec.Complete, 400_000, func(i int) int64 { return int64(i % 300_000) })
	assert.Greater(t, op.level, 1)
	assert.Equal(t, []int64{300_000, 400_000}, []int64{groups, total})
}

func TestACombinerGivesUpOnlyOnKeysThatDoNotRecur(t *testing.T) {
	const n = 1_000_000
	rng := rand.New(rand.NewPCG(5, 5))
	for name, key := range map[string]func(int) int64{
		"uniform": func(int) int64 { return rng.Int64N(400_000) },
		"cyclic":  func(i int) int64 { return int64(i % 200_000) },
		"zipf":    func(int) int64 { return int64(math.Pow(1e9, rng.Float64())) },
		"unique":  func(i int) int64 { return int64(i) },
	} {
		op, _, total := stream(t, flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1), spec.Partial, n, key)
		assert.EqualValues(t, n, total, name)
		assert.Equal(t, name == "unique", op.governor.rest > 0, name)
	}
}

func TestACombinerTriesAgainAndNeverSpills(t *testing.T) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 512<<10, 0), 0, 1)
	_, groups, total := stream(t, ctx, spec.Partial, 1_000_000, func(i int) int64 { return int64(min(i, 50_000)) })
	assert.EqualValues(t, 1_000_000, total)
	assert.Less(t, groups, int64(300_000))
	assert.Zero(t, ctx.Metrics.SpilledBytes.Load())
}

func TestOnlyACombinerCanBeCheckpointed(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{int64Field}, Keys: []int{0}, Calls: []spec.Call{fn("count")}}
	op, out := New(s, spec.Partial), &flowtest.Collector{}
	require.NoError(t, op.Open(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1), out))
	for range 2 {
		require.NoError(t, op.Push(int64Batch([]int64{4, 4})))
		require.NoError(t, op.Flush(flow.Barrier))
		require.NoError(t, op.Snapshot(io.Discard))
	}
	assert.Equal(t, []string{"4|2", "4|2"}, flowtest.Texts(out.Rows))
	assert.ErrorContains(t, New(s, spec.Final).Snapshot(io.Discard), "bounded")
}

func TestCancellingStopsASpill(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{int64Field}, Keys: []int{0}}
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 512<<10, 0), 0, 1)
	cancelled, cancel := context.WithCancel(ctx.Context)
	ctx.Context = cancelled
	cancel()
	keys := make([]int64, 100_000)
	for i := range keys {
		keys[i] = int64(i)
	}
	var batches []*vector.Batch
	for chunk := range slices.Chunk(keys, 500) {
		batches = append(batches, int64Batch(chunk))
	}
	_, err := flowtest.Run(ctx, New(s, spec.Complete), batches)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestReplacingAValueAgainAndAgainTakesBoundedMemory(t *testing.T) {
	s := spec.Aggregate{Input: vector.Schema{int64Field, stringField}, Calls: []spec.Call{fn("max_by", 0, 1)}}
	var rows []row
	for i := range 5000 {
		rows = append(rows, row{integer(int64(i)), text(strings.Repeat("x", i%2*i))})
	}
	got, ctx := runPhase(t, flowtest.NewJob(t, 0, 0), s, spec.Complete, []*vector.Batch{flowtest.Batch(s.Input, rows)}, 0)
	assert.Equal(t, []row{{rows[4999][1]}}, got)
	assert.Less(t, ctx.Memory.Peak(), int64(512<<10))
}

func TestAWarmOperatorDoesNotAllocate(t *testing.T) {
	s := spec.Aggregate{
		Input: vector.Schema{stringField, {Type: vector.Int32.Type(), Nullable: true}},
		Calls: []spec.Call{fn("count"), fn("sum", 1), fn("avg", 1), fn("min", 1), fn("max", 0), fn("max_by", 1, 0), fn("any", 0)},
	}
	rng := rand.New(rand.NewPCG(8, 8))
	batches := flowtest.Batches(rng, s.Input, flowtest.RandomRows(rng, s.Input, 1200, 50), 300)
	for _, s.Keys = range [][]int{nil, {0}, {1}, {0, 1}} {
		op := New(s, spec.Partial)
		require.NoError(t, op.Open(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1), &flowtest.Collector{}))
		assert.Zero(t, testing.AllocsPerRun(5, func() {
			for _, b := range batches {
				require.NoError(t, op.Push(b))
			}
		}), "keys %v", s.Keys)
	}
}
