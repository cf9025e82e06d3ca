package dataset_test

import (
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var value = expr.Col("value")

func newEnv(options ...engine.Option) *engine.Env {
	return engine.NewEnv(append([]engine.Option{engine.Parallelism(3)}, options...)...)
}

func collect[T any](t *testing.T, d dataset.DataSet[T]) []T {
	t.Helper()
	records, err := d.Collect(t.Context())
	require.NoError(t, err)
	return records
}

func upTo(n int64) []int64 {
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return numbers
}

func TestMistakesNameTheCallAndItsLine(t *testing.T) {
	env := newEnv()
	o, c := dataset.FromSlice(env, orders), dataset.FromSlice(env, customers)
	type withChannel struct{ Inner struct{ Done chan int } }
	type extra struct{ Weight int }
	for says, err := range map[string]error{
		`GroupBy at .*no field "Amout"; the fields are ID, Customer`: o.GroupBy("Amout").Sum("ID").Err(),
		`Sum at .*STRING`:                           c.GroupBy("ID").Sum("Name").Err(),
		`Sum at .*name the fields`:                  o.GroupBy("ID").Sum().Err(),
		`Where at .*not BOOL`:                       o.Where(expr.Col("ID")).Err(),
		`Where at .*only in Project`:                c.Where(expr.Explode(expr.Words(expr.Col("Name"))).IsNull()).Err(),
		`Where at .*only in an aggregation`:         o.Where(expr.CountRows().Gt(expr.Lit(1))).Err(),
		`Where at .*ambiguous; write Left.ID or`:    dataset.CrossJoin(o, c).Where(expr.Col("ID").IsNull()).Err(),
		`Map at .*Inner.Done`:                       dataset.Map(o, func(Order) withChannel { return withChannel{} }).Err(),
		`Map at .*fields of a Row`:                  dataset.Map(o, func(Order) dataset.Row { return dataset.Row{} }).Err(),
		`Map at .*function is nil`:                  dataset.Map[Order, int](o, nil).Err(),
		`Project at .*nothing fills field Weight`:   dataset.Project[extra](o).Err(),
		`Project at .*field Weight.*Cast`:           dataset.Project[extra](c, expr.Col("Name").As("Weight")).Err(),
		`Project at .*say with As`:                  dataset.Project[extra](o, expr.Col("ID").Neg()).Err(),
		`Aggregate at .*"Amount" is not a key`:      dataset.Aggregate[dataset.Row](o.GroupBy("ID"), expr.Col("Amount")).Err(),
		`Join at .*ID is INT64 and the key Name is`: dataset.Join(o, c, dataset.On("ID").EqualTo("Name")).Err(),
		`Join at .*right side: no field "Amount"`:   dataset.Join(o, c, dataset.On("Amount")).Err(),
		`Join at .*must pair up`:                    dataset.Join(o, c, dataset.On("ID").EqualTo()).Err(),
		`Union at .*different environments`:         o.Union(dataset.FromSlice(newEnv(), orders)).Err(),
		`OrderBy at .*needs a key`:                  o.OrderBy().Err(),
		`First at .*negative`:                       o.First(-1).Err(),
		`SetParallelism at .*from 1 to`:             o.Rebalance().SetParallelism(0).Err(),
		`Rebalance at .*zero DataSet`:               dataset.DataSet[int]{}.Rebalance().Err(),
		`Range at .*engine.NewEnv`:                  dataset.Range(nil, 0, 1).Err(),
		`MaxBy at .*SortGroup is for`:               o.GroupBy().SortGroup(expr.Asc("ID")).MaxBy("ID").Err(),
	} {
		if assert.Error(t, err, says) {
			assert.Regexp(t, "^"+says, err.Error())
			assert.Regexp(t, ` at dataset_test.go:\d+: `, err.Error())
		}
	}

	o.GroupBy("Amout").Sum("ID").Rebalance().Print()
	o.WriteAsText("-", dataset.Header())
	_, err := env.Execute(t.Context())
	assert.ErrorContains(t, err, "Amout")
	assert.ErrorContains(t, err, "Header are for WriteAsCSV")
}

func TestAggregatesThatKeepTheType(t *testing.T) {
	env := newEnv()
	byCustomer := dataset.FromSlice(env, orders).GroupBy("Customer")
	amounts := func(d dataset.DataSet[Order]) []float64 {
		return collect(t, dataset.Project[float64](d.OrderBy(expr.Asc("Customer")), expr.Col("Amount")))
	}
	assert.Equal(t, []float64{50, 75, 5}, amounts(byCustomer.Sum("Amount")))
	assert.Equal(t, []float64{20, 75, 5}, amounts(byCustomer.Min("Amount")))
	assert.Equal(t, []float64{30, 75, 5}, amounts(byCustomer.Max("Amount")))
	assert.ElementsMatch(t, []Order{orders[0], orders[1], orders[3]}, collect(t, byCustomer.MaxBy("Amount")))
	assert.ElementsMatch(t, orders[1:], collect(t, byCustomer.MinBy("Amount")))
	assert.Len(t, collect(t, dataset.FromSlice(env, orders).Distinct("Customer")), 3)

	_, err := dataset.FromSlice(env, []int8{100, 100}).GroupBy().Sum().Collect(t.Context())
	assert.ErrorContains(t, err, "200")
}

func TestOnlyAggregateGivesAResultForNoRecords(t *testing.T) {
	none := dataset.Range(newEnv(), 0, 0).GroupBy()
	assert.Empty(t, collect(t, none.Sum()))
	assert.Empty(t, collect(t, none.MinBy("value")))
	assert.Empty(t, collect(t, none.Reduce(func(a, _ int64) int64 { return a })))
	assert.Empty(t, collect(t, dataset.GroupReduce(none, func(_ iter.Seq[int64], emit func(int)) error { emit(1); return nil })))
	assert.Equal(t, []*int64{nil}, collect(t, dataset.Aggregate[*int64](none, expr.Sum(value))))
	_, err := dataset.Aggregate[int64](none, expr.Sum(value)).Collect(t.Context())
	assert.ErrorContains(t, err, "pointer")
}

func TestRowsCarrySchemasKnownAtRunTime(t *testing.T) {
	env := newEnv()
	rows := dataset.Project[dataset.Row](dataset.FromSlice(env, orders))
	large := rows.Filter(func(r dataset.Row) bool {
		amount, err := dataset.Field[float64](r, "amount")
		return err == nil && amount > 10
	})
	named := dataset.Join(large, dataset.FromSlice(env, customers), dataset.On("Customer").EqualTo("ID"))
	totals := dataset.Aggregate[dataset.Row](named.GroupBy("Name"), expr.Sum(expr.Col("Amount")), expr.CountRows())
	got := collect(t, totals.OrderBy(expr.Asc("Name")))
	require.Len(t, got, 2)
	assert.Equal(t, []string{"Name", "Amount", "count"}, got[0].Schema().Names())
	assert.Equal(t, "(Ada, 50, 2) (Ben, 75, 1)", got[0].String()+" "+got[1].String())
}

func TestPairsNestAndKeepTheirPadding(t *testing.T) {
	env := newEnv()
	o, c := dataset.FromSlice(env, orders), dataset.FromSlice(env, customers)
	inner := dataset.LeftJoin(o, c, dataset.On("Customer").EqualTo("ID"))
	got := collect(t, dataset.LeftJoin(dataset.Range(env, 3, 6), inner, dataset.On("value").EqualTo("Left.ID")).OrderBy(expr.Asc("Left")))
	type pair = dataset.Pair[Order, *Customer]
	assert.Equal(t, []dataset.Pair[int64, *pair]{{3, &pair{orders[2], &customers[0]}}, {4, &pair{orders[3], nil}}, {5, nil}}, got)
}

func TestJoinsWithoutKeysTryEveryPair(t *testing.T) {
	env := newEnv()
	a, b := dataset.Range(env, 0, 40), dataset.Range(env, 10, 30)
	below := dataset.On().And(expr.Col("Right").Lt(expr.Col("Left").Sub(expr.Lit(15))))
	assert.Len(t, collect(t, dataset.CrossJoin(a, b)), 800)
	assert.Len(t, collect(t, dataset.Join(a, b, below)), 105)
	assert.Len(t, collect(t, dataset.RightJoin(a, b, below)), 105+6)
	assert.Len(t, collect(t, dataset.FullJoin(a, b, below)), 105+6+26)
	assert.Len(t, collect(t, dataset.AntiJoin(a, b, below)), 26)
}

func TestCoGroupOrdersEachSide(t *testing.T) {
	env := newEnv()
	on := dataset.OnExpr(value.Mod(expr.Lit(2))).SortGroups([]expr.Order{value.Desc()}, []expr.Order{value.Asc()})
	got := dataset.CoGroup(dataset.Range(env, 0, 4), dataset.Range(env, 4, 8), on, func(l, r iter.Seq[int64], emit func([]int64)) error {
		emit(slices.AppendSeq(slices.Collect(l), r))
		return nil
	})
	assert.ElementsMatch(t, [][]int64{{2, 0, 4, 6}, {3, 1, 5, 7}}, collect(t, got))
}

func TestAGroupCannotBeReadTwice(t *testing.T) {
	_, err := dataset.GroupReduce(dataset.Range(newEnv(), 0, 3).GroupBy(), func(group iter.Seq[int64], emit func(int)) error {
		emit(len(slices.Collect(group)) + len(slices.Collect(group)))
		return nil
	}).Collect(t.Context())
	assert.ErrorContains(t, err, "only once")
}

func TestPartitioningsPlaceRecordsForTheNextFunction(t *testing.T) {
	numbers := dataset.Range(newEnv(), 0, 9000)
	partitions := func(d dataset.DataSet[int64], n int) [][]int64 {
		parts := make([][]int64, n)
		collect(t, dataset.MapPartition(d, func(s *dataset.Subtask, records iter.Seq[int64], _ func(int)) error {
			parts[s.Index()] = slices.Collect(records)
			return nil
		}).SetParallelism(n))
		return parts
	}
	ranges := partitions(numbers.PartitionByRange(value.Asc()).SortPartition(value.Asc()), 4)
	assert.Equal(t, upTo(9000), slices.Concat(ranges...))
	for _, part := range slices.Concat(ranges, partitions(numbers.Rebalance(), 4)) {
		assert.InDelta(t, 2250, len(part), 450)
	}
	for i, part := range partitions(numbers.PartitionCustom(func(n int64, of int) int { return int(n) % of }), 5) {
		assert.Len(t, part, 1800)
		assert.False(t, slices.ContainsFunc(part, func(n int64) bool { return int(n)%5 != i }))
	}
	_, err := numbers.PartitionCustom(func(int64, int) int { return 3 }).Collect(t.Context())
	assert.ErrorContains(t, err, "chose partition 3; there are 3")
}

func TestSortedOrderReachesEveryKindOfResult(t *testing.T) {
	sorted := dataset.Map(dataset.Range(newEnv(), 0, 50_000).Rebalance().OrderBy(value.Asc()), func(n int64) int64 { return n })
	assert.Equal(t, upTo(50_000), collect(t, sorted))
	assert.Equal(t, upTo(10), collect(t, sorted.First(10)))

	var iterated []int64
	for n, err := range sorted.All(t.Context()) {
		require.NoError(t, err)
		iterated = append(iterated, n)
	}
	assert.Equal(t, upTo(50_000), iterated)

	reader, err := sorted.Reader(t.Context())
	require.NoError(t, err)
	defer reader.Release()
	assert.Equal(t, upTo(50_000), collect(t, dataset.FromArrowReader[int64](engine.NewEnv(engine.Parallelism(1)), reader)))

	records, err := sorted.CollectArrow(t.Context())
	require.NoError(t, err)
	assert.Equal(t, upTo(50_000), collect(t, dataset.FromArrow[int64](engine.NewEnv(engine.Parallelism(1)), records...)))
}

func TestEndlessInputsStopWhenEnoughIsRead(t *testing.T) {
	env := newEnv()
	endless := dataset.Map(dataset.FromSeq(env, func(yield func(int) bool) {
		for n := 0; yield(n); {
			n++
		}
	}), func(n int) int { return n })
	assert.Len(t, collect(t, endless.First(5)), 5)
	assert.Empty(t, collect(t, endless.First(0)))
	assert.Len(t, collect(t, dataset.MapPartition(endless, func(_ *dataset.Subtask, records iter.Seq[int], emit func(int)) error {
		for n := range records {
			emit(n)
			break
		}
		return nil
	})), 3)
	for _, err := range endless.All(t.Context()) {
		require.NoError(t, err)
		break
	}
	reader, err := endless.Reader(t.Context())
	require.NoError(t, err)
	assert.True(t, reader.Next())
	reader.Release()
}

func TestAnIteratorsErrorEndsEveryKindOfResult(t *testing.T) {
	broken := errors.New("broken")
	numbers := dataset.FromSeq2(newEnv(), func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, broken) })
	var last error
	for _, last = range numbers.All(t.Context()) {
	}
	assert.ErrorIs(t, last, broken)
	reader, err := numbers.Reader(t.Context())
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
	}
	assert.ErrorIs(t, reader.Err(), broken)
}

func TestSeveralSinksComputeTheirSharedInputOnce(t *testing.T) {
	env := newEnv()
	var calls atomic.Int64
	numbers := dataset.Map(dataset.Range(env, 0, 1000), func(n int64) int64 { calls.Add(1); return n }).Name("shared")
	var sum, matched []int64
	numbers.GroupBy().Sum().CollectInto(&sum)
	dataset.SemiJoin(numbers, numbers.First(10), dataset.On("value")).CollectInto(&matched)
	result, err := env.Execute(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{499_500}, sum)
	assert.Len(t, matched, 10)
	assert.EqualValues(t, 1000, calls.Load())
	i := slices.IndexFunc(result.Operators, func(op engine.OperatorStats) bool { return op.Name == "shared" })
	assert.EqualValues(t, [2]int64{1000, 1000}, [2]int64{result.Operators[i].RowsIn, result.Operators[i].RowsOut})
}

func TestEverySubtaskThatOpensIsClosed(t *testing.T) {
	for _, fails := range []bool{false, true} {
		var opened, closed atomic.Int64
		_, err := dataset.FlatMapWith(dataset.Range(newEnv(), 0, 1), func(s *dataset.Subtask) (func(int64, func(int)) error, error) {
			opened.Add(1)
			s.OnClose(func() error { closed.Add(1); return nil })
			return func(int64, func(int)) error {
				if fails {
					panic("no")
				}
				return nil
			}, nil
		}).Collect(t.Context())
		assert.Equal(t, fails, err != nil)
		assert.Equal(t, opened.Load(), closed.Load())
		assert.True(t, fails || opened.Load() == 3)
	}
}

func TestBatchFunctionsMayReturnTheirInputOrNothing(t *testing.T) {
	numbers := dataset.Range(newEnv(), 0, 5000)
	same := dataset.MapBatches[int32](numbers, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return b, nil })
	assert.Equal(t, []int32{12_497_500}, collect(t, same.GroupBy().Sum()))
	assert.Empty(t, collect(t, dataset.MapBatches[int](numbers, func(arrow.RecordBatch) (arrow.RecordBatch, error) { return nil, nil })))
	_, err := dataset.MapBatches[Order](numbers, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return b, nil }).Collect(t.Context())
	assert.ErrorContains(t, err, `no field "ID"`)
}

func TestIterationsCacheWhatDoesNotChangeAndSayHowTheyEnded(t *testing.T) {
	type link struct{ From, To int64 }
	for limit, want := range map[int]engine.OperatorStats{100: {Supersteps: 20, Converged: true}, 5: {Supersteps: 5}} {
		env := newEnv()
		var calls atomic.Int64
		links := dataset.Map(dataset.Range(env, 0, 50), func(n int64) link { calls.Add(1); return link{n, n + 1} })
		var got []int64
		dataset.IterateUntil(dataset.Range(env, 0, 1), limit, func(at dataset.DataSet[int64]) (_, _ dataset.DataSet[int64]) {
			next := dataset.Project[int64](dataset.Join(at, links, dataset.On("value").EqualTo("From").Hint(dataset.BroadcastRight)), expr.Col("To"))
			return next, next.Where(value.Lt(expr.Lit(20)))
		}).CollectInto(&got)
		result, err := env.Execute(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int64{int64(want.Supersteps)}, got)
		assert.EqualValues(t, 50, calls.Load())
		for _, op := range result.Operators {
			switch op.Kind {
			case "HashBuild":
				assert.EqualValues(t, 50, op.RowsIn)
			case "Iterate":
				assert.Equal(t, want, engine.OperatorStats{Supersteps: op.Supersteps, Converged: op.Converged})
			}
		}
	}
}

func TestIterationsNeitherNestNorLeak(t *testing.T) {
	env := newEnv()
	var leaked dataset.DataSet[int64]
	_, err := dataset.Iterate(dataset.Range(env, 0, 1), 2, func(outer dataset.DataSet[int64]) dataset.DataSet[int64] {
		leaked = outer
		return dataset.Iterate(outer, 2, func(inner dataset.DataSet[int64]) dataset.DataSet[int64] { return inner })
	}).Collect(t.Context())
	assert.ErrorContains(t, err, "another's step function")
	_, err = leaked.Collect(t.Context())
	assert.ErrorContains(t, err, "cannot have a sink")
}

func TestADeltaIterationLooksItsSolutionUp(t *testing.T) {
	type reached struct {
		ID   int64
		Path string
	}
	env := newEnv(engine.Memory(16 << 20))
	start := dataset.FromSlice(env, []reached{{0, ""}})
	grow := func(solution, workset dataset.DataSet[reached]) (_, _ dataset.DataSet[reached]) {
		next := dataset.Project[reached](workset, expr.Col("ID").Add(expr.Lit(1)).Mod(expr.Lit(30)).As("ID"), expr.Concat(expr.Col("Path"), expr.Lit("x")).As("Path"))
		fresh := dataset.Project[reached](dataset.LeftJoin(next, solution, dataset.On("ID")).Where(expr.Col("Right").IsNull()), expr.Col("Left.ID"), expr.Col("Left.Path"))
		return fresh, fresh
	}
	result := dataset.IterateDelta(start, start, []string{"ID"}, 1000, grow).OrderBy(expr.Asc("ID"))
	got := collect(t, result)
	require.Len(t, got, 30)
	assert.Equal(t, reached{29, strings.Repeat("x", 29)}, got[29])
	plans, err := result.Explain(engine.Text)
	require.NoError(t, err)
	assert.Contains(t, plans, "SolutionJoin")

	huge := dataset.Project[reached](dataset.Range(env, 0, 2_000_000), value.As("ID"), expr.Lit("").As("Path"))
	_, err = dataset.IterateDelta(huge, start, []string{"ID"}, 1, grow).Collect(t.Context())
	assert.ErrorIs(t, err, memory.ErrBudget)
}

func TestAnEnvFromWithHasItsOwnSinksAndMistakes(t *testing.T) {
	shared := newEnv()
	var ofShared, ofGood []int64
	dataset.Range(shared, 0, 1).CollectInto(&ofShared)
	good, bad := shared.With(), shared.With()
	dataset.Range(good, 1, 2).CollectInto(&ofGood)
	dataset.Range(bad, 2, 3).Distinct("missing").Print()

	_, err := good.Execute(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{1}, ofGood)
	assert.Empty(t, ofShared)
	_, err = shared.Execute(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{0}, ofShared)
	_, err = bad.Execute(t.Context())
	assert.ErrorContains(t, err, "missing")
}

func TestGoFunctionsAllocateNothingForEachRecord(t *testing.T) {
	const records = 500_000
	env := engine.NewEnv(engine.Parallelism(1))
	even := dataset.Range(env, 0, records).Filter(func(n int64) bool { return n%2 == 0 })
	twice := dataset.FlatMap(even, func(n int64, emit func(int64)) { emit(n); emit(n) })
	doubled := dataset.Map(twice, func(n int64) int64 { return 2 * n })
	allocations := testing.AllocsPerRun(1, func() {
		count, err := doubled.Count(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, records, count)
	})
	assert.Less(t, allocations, float64(records/100))
}
