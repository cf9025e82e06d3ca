package engine_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newEnv returns an environment that must leave no page, spill file or descriptor behind.
func newEnv(t *testing.T, options ...engine.Option) *engine.Env {
	spill, descriptors := t.TempDir(), openDescriptors()
	env := engine.NewEnv(append([]engine.Option{engine.Parallelism(2), engine.Memory(64 << 20), engine.SpillDir(spill)}, options...)...)
	t.Cleanup(func() {
		assert.NoError(t, engine.BudgetOf(env).Leaks())
		assert.Zero(t, engine.BudgetOf(env).Used())
		assert.Empty(t, namesIn(t, spill))
		assert.Equal(t, descriptors, openDescriptors())
	})
	return env
}

func openDescriptors() (files int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.HasPrefix(target, os.TempDir()) {
			files++
		}
	}
	return files
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func collect[T any](t *testing.T, d dataset.DataSet[T]) []T {
	t.Helper()
	records, err := d.Collect(t.Context())
	require.NoError(t, err)
	return records
}

var value = expr.Col("value")

func TestAClosureMayKeepEveryStringItIsGiven(t *testing.T) {
	var want []string
	for i := range 50_000 {
		want = append(want, fmt.Sprintf("%d%s", i, strings.Repeat("x", i%40)))
	}
	path := filepath.Join(t.TempDir(), "lines")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(want, "\n")), 0o600))

	var mu sync.Mutex
	var kept []string
	lines := dataset.ReadTextFile(newEnv(t, engine.Memory(4<<20)), path).Rebalance()
	collect(t, lines.Filter(func(line string) bool {
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, line)
		return false
	}))
	runtime.GC()
	slices.Sort(want)
	slices.Sort(kept)
	assert.True(t, slices.Equal(want, kept))
}

func TestAFailedJobGivesOneErrorAndKeepsTheEarlierOutput(t *testing.T) {
	errUser := errors.New("the user's error")
	type breaker func(numbers dataset.DataSet[int64], cancel func()) dataset.DataSet[int64]
	at := func(fail func(cancel func())) breaker {
		return func(numbers dataset.DataSet[int64], cancel func()) dataset.DataSet[int64] {
			return dataset.Map(numbers, func(n int64) int64 {
				if n == 150_000 {
					fail(cancel)
				}
				return n
			}).Name("culprit")
		}
	}
	for name, c := range map[string]struct {
		breaks breaker
		says   string
		is     error
	}{
		"a closure panics":   {at(func(func()) { panic(errUser) }), `^Map "culprit" at faults_test.go:\d+: panic at .*faults_test.go:\d+: the user's error$`, errUser},
		"a nil dereference":  {at(func(func()) { _ = *map[int]*int{}[0] }), `panic at .*faults_test.go:\d+: runtime error`, nil},
		"a closure exits":    {at(func(func()) { runtime.Goexit() }), `"culprit".*Goexit`, nil},
		"the job is stopped": {at(func(cancel func()) { cancel() }), `^the job was stopped`, context.Canceled},
		"an iterator function panics": {func(numbers dataset.DataSet[int64], _ func()) dataset.DataSet[int64] {
			return dataset.GroupReduce(numbers.GroupBy("value"), func(iter.Seq[int64], func(int64)) error { panic("no") })
		}, `^GroupReduce at .*panic at .*faults_test.go:\d+: no$`, nil},
		"open fails": {func(numbers dataset.DataSet[int64], _ func()) dataset.DataSet[int64] {
			return dataset.MapWith(numbers, func(*dataset.Subtask) (func(int64) (int64, error), error) { return nil, errUser })
		}, `^MapWith at`, errUser},
		"an expression fails": {func(numbers dataset.DataSet[int64], _ func()) dataset.DataSet[int64] {
			return dataset.Project[int64](numbers, expr.Lit(1).Div(value.Sub(expr.Lit(150_000))))
		}, `^Project at .*division by zero`, nil},
		"a superstep fails": {func(numbers dataset.DataSet[int64], cancel func()) dataset.DataSet[int64] {
			return dataset.Iterate(numbers, 3, func(current dataset.DataSet[int64]) dataset.DataSet[int64] {
				return at(func(func()) { panic(errUser) })(current, cancel)
			})
		}, `^Map "culprit"`, errUser},
		"another sink cannot open": {func(numbers dataset.DataSet[int64], _ func()) dataset.DataSet[int64] {
			numbers.WriteAsText(filepath.Join(os.Args[0], "below a file"))
			return numbers
		}, `^Sink at .*below a file`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			output := filepath.Join(dir, "out.txt")
			require.NoError(t, os.WriteFile(output, []byte("earlier"), 0o600))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()

			env := newEnv(t, engine.Memory(4<<20))
			broken := c.breaks(dataset.Range(env, 0, 200_000), cancel)
			dataset.SemiJoin(broken, dataset.Range(env, 0, 200_000), dataset.On("value")).OrderBy(value.Asc()).WriteAsText(output, dataset.Overwrite())
			_, err := env.Execute(ctx)

			require.Error(t, err)
			assert.Regexp(t, c.says, err.Error())
			if c.is != nil {
				assert.ErrorIs(t, err, c.is)
			}
			content, _ := os.ReadFile(output)
			assert.Equal(t, "earlier", string(content))
			assert.Equal(t, []string{"out.txt"}, namesIn(t, dir))
		})
	}
}

func TestAMissingInputAndAFullDiskAreNamed(t *testing.T) {
	env := newEnv(t)
	_, err := dataset.ReadTextFile(env, filepath.Join(t.TempDir(), "absent.txt")).Collect(t.Context())
	assert.ErrorContains(t, err, "absent.txt")

	if runtime.GOOS == "linux" {
		dataset.Range(env, 0, 100_000).WriteAsText("/dev/full")
		_, err = env.Execute(t.Context())
		assert.ErrorContains(t, err, "no space left")
	}
}

func TestASpillFolderThatCannotBeWrittenIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "spill")
	require.NoError(t, os.Mkdir(dir, 0o700))
	env := newEnv(t, engine.Memory(2<<20), engine.SpillDir(dir))
	require.NoError(t, os.Remove(dir))
	_, err := dataset.Range(env, 0, 1_000_000).OrderBy(value.Desc()).Collect(t.Context())
	assert.ErrorContains(t, err, dir)
	assert.ErrorContains(t, err, "SpillDir")
}

func TestSlicedArrowInputSurvivesKernelsChannelsAndSpills(t *testing.T) {
	type row struct {
		Text  *string
		Texts []string
	}
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "texts", Type: arrow.ListOf(arrow.BinaryTypes.String), Nullable: true},
	}, nil)
	whole, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, schema, strings.NewReader(
		`[{"text":"p","texts":["p"]},{"text":"q","texts":["q"]},{"text":"r","texts":[]},{},{"text":"st","texts":["s","t"]},{"text":"u","texts":["u"]}]`))
	require.NoError(t, err)
	const copies = 30_000
	env := newEnv(t, engine.Memory(2<<20))
	var got []row
	rows := dataset.FromArrow[row](env, slices.Repeat([]arrow.RecordBatch{whole.NewSlice(3, 5)}, copies)...)
	dataset.Project[row](rows, expr.Lower(expr.Upper(expr.Col("Text"))).As("Text")).PartitionByHash(expr.Col("Texts")).OrderBy(expr.Asc("Text")).CollectInto(&got)
	result, err := env.Execute(t.Context())
	require.NoError(t, err)
	assert.Positive(t, spilledBy(result))
	require.Len(t, got, 2*copies)
	assert.Equal(t, slices.Repeat([]row{{}}, copies), got[:copies])
	assert.Equal(t, slices.Repeat([]row{{new("st"), []string{"s", "t"}}}, copies), got[copies:])
}

func spilledBy(result *engine.Result) (bytes int64) {
	for _, op := range result.Operators {
		bytes += op.Spilled
	}
	return bytes
}

func TestOneLongStringJoinedToManyRowsOverflowsNoOffset(t *testing.T) {
	type keyed struct {
		Key  int64
		Text string
	}
	long := strings.Repeat("0123456789abcdef", 1<<16)
	env := newEnv(t)
	many := dataset.Project[keyed](dataset.Range(env, 0, 2100), expr.Lit(1).As("Key"), expr.Lit("").As("Text"))
	texts := dataset.Project[string](dataset.Join(many, dataset.FromSlice(env, []keyed{{1, long}}), dataset.On("Key")), expr.Col("Right.Text"))
	reader, err := texts.Reader(t.Context())
	require.NoError(t, err)
	defer reader.Release()
	intact := 0
	for reader.Next() {
		for column, i := reader.RecordBatch().Column(0).(*array.String), 0; i < column.Len() && column.Value(i) == long; i++ {
			intact++
		}
	}
	require.NoError(t, reader.Err())
	assert.Equal(t, 2100, intact)
}

func TestDiamondsDoNotDeadlock(t *testing.T) {
	for _, parallelism := range []int{1, 3} {
		env := newEnv(t, engine.Parallelism(parallelism), engine.BatchSize(8), engine.RingDepth(1))
		a, b := dataset.Range(env, 1, 1001), dataset.Range(env, 1, 1001)
		for hint := range dataset.SortMerge + 1 {
			on := dataset.On("value").Hint(hint)
			assert.Len(t, collect(t, dataset.Join(a, a, on)), 1000)
			assert.Len(t, collect(t, dataset.SemiJoin(a, b, on).Union(dataset.SemiJoin(b, a, on))), 2000)
		}
		sorted := a.OrderBy(value.Asc())
		assert.Len(t, collect(t, sorted.First(900).Union(sorted.OrderBy(value.Desc()))), 1900)
	}
}

func TestOneGiantKeyJoinsWithinTheBudget(t *testing.T) {
	type keyed struct{ Key, ID int64 }
	for _, hint := range []dataset.JoinHint{dataset.BroadcastRight, dataset.HashRight, dataset.SortMerge} {
		env := newEnv(t, engine.Memory(4<<20))
		ofOneKey := func(n int64) dataset.DataSet[keyed] {
			return dataset.Project[keyed](dataset.Range(env, 0, n), value.Div(expr.Lit(n)).As("Key"), value.As("ID"))
		}
		type totals struct{ Count, Sum int64 }
		pairs := dataset.Join(ofOneKey(2), ofOneKey(200_000), dataset.On("Key").Hint(hint))
		got := collect(t, dataset.Aggregate[totals](pairs.GroupBy(), expr.CountRows(), expr.Sum(expr.Col("Right.ID")).As("Sum")))
		assert.Equal(t, []totals{{400_000, 199_999 * 200_000}}, got)
		assert.LessOrEqual(t, engine.BudgetOf(env).Peak(), int64(4<<20))
	}
}

func TestBothZerosAndAllNaNsAreOneKeyEach(t *testing.T) {
	keys := []float64{0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xFFF8_0000_0000_0001)}
	env := newEnv(t, engine.Memory(3<<20))
	filler := dataset.Project[float64](dataset.Range(env, 1, 300_000)) // enough to spill
	floats := dataset.FromSlice(env, keys).Union(filler).GroupBy("value")
	hashed := dataset.Aggregate[int64](floats, expr.CountRows())
	sorted := dataset.GroupReduce(floats, func(group iter.Seq[float64], emit func(int64)) error {
		emit(int64(len(slices.Collect(group))))
		return nil
	})
	for _, counts := range []dataset.DataSet[int64]{hashed, sorted} {
		assert.Equal(t, []int64{2, 2}, collect(t, counts.Where(value.Ne(expr.Lit(1)))))
	}
}

func TestNullKeysMatchNothing(t *testing.T) {
	env := newEnv(t)
	left, right := dataset.FromSlice(env, []*int{new(7), new(8), nil}), dataset.FromSlice(env, []*int{new(7), nil})
	for hint := range dataset.SortMerge + 1 {
		on := dataset.On("value").Hint(hint)
		count := func(n int64, err error) int64 {
			require.NoError(t, err)
			return n
		}
		assert.EqualValues(t, 1, count(dataset.Join(left, right, on).Count(t.Context())))
		assert.EqualValues(t, 3, count(dataset.LeftJoin(left, right, on).Count(t.Context())))
		assert.EqualValues(t, 4, count(dataset.FullJoin(left, right, on).Count(t.Context())))
		assert.ElementsMatch(t, []*int{new(8), nil}, collect(t, dataset.AntiJoin(left, right, on)))
	}
}

func TestABudgetTooSmallStatesOneThatIsEnough(t *testing.T) {
	job := func(env *engine.Env) ([]int64, error) {
		return dataset.Range(env, 0, 100_000).Distinct().OrderBy(value.Desc()).First(1).Collect(t.Context())
	}
	_, err := job(newEnv(t, engine.Memory(1000), engine.Parallelism(16)))
	got, err := job(newEnv(t, engine.Memory(statedMinimum(t, err)), engine.Parallelism(16)))
	require.NoError(t, err)
	assert.Equal(t, []int64{99_999}, got)
}

func TestARecordTooLargeForTheBudgetIsAnError(t *testing.T) {
	env := newEnv(t, engine.Memory(2<<20))
	_, err := dataset.Map(dataset.Range(env, 0, 1), func(int64) string { return strings.Repeat("x", 8<<20) }).Distinct().Collect(t.Context())
	assert.ErrorIs(t, err, memory.ErrBudget)
	assert.ErrorContains(t, err, "needs at least")
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for says, option := range map[string]engine.Option{
		"parallelism is -1": engine.Parallelism(-1), "budget is -5": engine.Memory(-5), "batch size is 0": engine.BatchSize(0),
		"spill folder": engine.SpillDir(filepath.Join(t.TempDir(), "absent")), `mode is "tight"`: engine.Pinning("tight"),
	} {
		_, err := dataset.Range(engine.NewEnv(option), 0, 1).Collect(t.Context())
		assert.ErrorContains(t, err, says)
	}
	_, err := engine.NewEnv().Execute(t.Context())
	assert.ErrorContains(t, err, "no sink")
}

func TestPinnedAndConcurrentJobsShareOneEnvironment(t *testing.T) {
	env := newEnv(t, engine.Pinning(engine.PinCore), engine.Memory(16<<20))
	counts := dataset.GroupReduce(dataset.Range(env, 0, 100_000).GroupByExpr(value.Mod(expr.Lit(10))), func(group iter.Seq[int64], emit func(int)) error {
		emit(len(slices.Collect(group)))
		return nil
	})
	var jobs sync.WaitGroup
	for range 4 {
		jobs.Go(func() {
			got, err := counts.Collect(t.Context())
			assert.NoError(t, err)
			assert.Equal(t, slices.Repeat([]int{10_000}, 10), got)
		})
	}
	jobs.Wait()
}

func TestRowsOfVeryDifferentSizesStayWithinTheBudget(t *testing.T) {
	type keyed struct {
		Key  int64
		Text string
	}
	long := strings.Repeat("Long", 1<<16)
	for name, texts := range map[string]func(*engine.Env) dataset.DataSet[string]{
		"a join repeats a long string": func(env *engine.Env) dataset.DataSet[string] {
			zeros := dataset.Project[int64](dataset.Range(env, 0, 500), value.Div(expr.Lit(500)))
			pairs := dataset.Join(zeros, dataset.FromSlice(env, []keyed{{0, long}}), dataset.On("value").EqualTo("Key"))
			return dataset.Project[string](pairs, expr.Col("Text"))
		},
		"a function's records grow late": func(env *engine.Env) dataset.DataSet[string] {
			return dataset.Map(dataset.Range(env, 0, 20_000), func(n int64) string {
				if n >= 10_000 && n%20 == 7 {
					return long
				}
				return ""
			})
		},
	} {
		env := newEnv(t, engine.Memory(16<<20))
		lowered := dataset.Project[string](texts(env), expr.Lower(value)).Where(value.Ne(expr.Lit("")))
		assert.Equal(t, []int{500}, collect(t, dataset.Aggregate[int](lowered.GroupBy("value"), expr.CountRows())), name)
		assert.LessOrEqual(t, engine.BudgetOf(env).Peak(), int64(16<<20), name)
	}
}

func TestAnExpressionThatOutgrowsTheBudgetStopsEarly(t *testing.T) {
	env := newEnv(t, engine.Memory(16<<20))
	grown := expr.Concat(value.Cast(vector.String.Type()), expr.Lit(strings.Repeat("x", 1<<20)))
	_, err := dataset.Project[string](dataset.Range(env, 0, 5000), grown).Collect(t.Context())
	assert.ErrorIs(t, err, memory.ErrBudget)
	assert.NotContains(t, err.Error(), "panic")
	assert.LessOrEqual(t, engine.BudgetOf(env).Peak(), int64(48<<20))
}

func TestMoreJobsThanTheBudgetHoldsTakeTurns(t *testing.T) {
	distinct := dataset.Range(newEnv(t, engine.Memory(8<<20)), 0, 30_000).Distinct()
	var jobs sync.WaitGroup
	for range 30 {
		jobs.Go(func() {
			n, err := distinct.Count(t.Context())
			assert.NoError(t, err)
			assert.EqualValues(t, 30_000, n)
		})
	}
	jobs.Wait()
}

func TestTwoSinksCannotWriteOneFile(t *testing.T) {
	env, dir := newEnv(t), t.TempDir()
	for _, path := range []string{dir + "/out", dir + "/./out"} {
		dataset.Range(env, 0, 3).WriteAsText(path, dataset.Overwrite())
	}
	_, err := env.Execute(t.Context())
	assert.ErrorContains(t, err, "give each sink its own path")
	assert.Empty(t, namesIn(t, dir))
}

func TestAFunctionLearnsThatNoMoreIsWanted(t *testing.T) {
	endless := dataset.MapPartition(dataset.Range(newEnv(t), 0, 1), func(s *dataset.Subtask, _ iter.Seq[int64], emit func(int)) error {
		for s.Context().Err() == nil {
			emit(1)
		}
		return s.Context().Err()
	})
	assert.Equal(t, []int{1, 1}, collect(t, endless.First(2)))
}
