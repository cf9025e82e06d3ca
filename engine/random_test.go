package engine_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/memory"
)

var randomPlans = flag.Uint64("plans", 54, "the number of random plans to check")

type record struct {
	K *int64
	S string
	V int64
}

func (r record) String() string { return fmt.Sprintf("%d|%s|%d", key(r.K), r.S, r.V) }

const noKey = -1 << 40

func key(k *int64) int64 {
	if k == nil {
		return noKey
	}
	return *k
}

func compareRecords(a, b record) int {
	return cmp.Or(cmp.Compare(key(a.K), key(b.K)), cmp.Compare(a.S, b.S), cmp.Compare(a.V, b.V))
}

var (
	k, s, v    = expr.Col("K"), expr.Col("S"), expr.Col("V")
	totalOrder = []expr.Order{k.Asc(), s.Asc(), v.Asc()}
)

// twin is a data set and the records that it should hold.
type twin struct {
	set    dataset.DataSet[record]
	want   []record
	sorted bool
}

func flatMap(records []record, f func(record, func(record))) (out []record) {
	for _, r := range records {
		f(r, func(r record) { out = append(out, r) })
	}
	return out
}

func filter(records []record, keep func(record) bool) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !keep(r) })
}

func groups[K comparable](records []record, by func(record) K) map[K][]record {
	grouped := map[K][]record{}
	for _, r := range records {
		grouped[by(r)] = append(grouped[by(r)], r)
	}
	return grouped
}

func perGroup[K comparable](records []record, by func(record) K, f func([]record) []record) (out []record) {
	for group := range maps.Values(groups(records, by)) {
		out = append(out, f(slices.SortedFunc(slices.Values(group), compareRecords))...)
	}
	return out
}

func total(records []record) (sum int64) {
	for _, r := range records {
		sum += r.V
	}
	return sum
}

func byK(r record) int64  { return key(r.K) }
func byS(r record) string { return r.S }

func highest(a, b record) record {
	return record{a.K, max(a.S, b.S), a.V + b.V}
}

func reduced(records []record) []record {
	return perGroup(records, byK, func(g []record) []record { return []record{{g[0].K, g[len(g)-1].S, total(g)}} })
}

type operation func(rng *rand.Rand, a, b twin) twin

var operations = []operation{
	func(_ *rand.Rand, a, _ twin) twin {
		f := func(r record, emit func(record)) {
			for i := range r.V % 3 {
				emit(record{r.K, r.S, r.V + i})
			}
		}
		return twin{set: dataset.FlatMap(a.set, f), want: flatMap(a.want, f)}
	},
	func(rng *rand.Rand, a, _ twin) twin {
		keep := func(r record) bool { return r.V%5 != 0 }
		return twin{set: a.set.Filter(keep).SetParallelism(1 + rng.IntN(3)), want: filter(a.want, keep)}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		set := a.set.Where(k.Gt(expr.Lit(3)).And(v.Mod(k).Ne(expr.Lit(1))).And(s.Ne(expr.Lit(""))))
		return twin{set, filter(a.want, func(r record) bool { return key(r.K) > 3 && r.V%*r.K != 1 && r.S != "" }), a.sorted}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{set: dataset.Project[record](a.set, v.Mod(expr.Lit(700)).As("K"), expr.Coalesce(k, expr.Lit(9)).As("V")),
			want: flatMap(a.want, func(r record, emit func(record)) {
				value := int64(9)
				if r.K != nil {
					value = *r.K
				}
				emit(record{new(r.V % 700), r.S, value})
			})}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{set: dataset.Aggregate[record](a.set.GroupBy("K"), expr.Max(s), expr.Sum(v)), want: reduced(a.want)}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{set: a.set.GroupByExpr(dataset.Func(byK)).Reduce(highest), want: reduced(a.want)}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		type pair struct {
			k int64
			s string
		}
		return twin{set: a.set.GroupBy("S", "K").Sum("V"), want: perGroup(a.want, func(r record) pair { return pair{key(r.K), r.S} },
			func(g []record) []record { return []record{{g[0].K, g[0].S, total(g)}} })}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{set: a.set.Distinct(), want: perGroup(a.want, record.String, func(g []record) []record { return g[:1] })}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{set: a.set.GroupBy("S").SortGroup(k.Asc(), v.Asc()).First(2),
			want: perGroup(a.want, byS, func(g []record) []record { return g[:min(2, len(g))] })}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		running := func(group iter.Seq[record], emit func(record)) error {
			var sum int64
			for r := range group {
				sum = (sum*3 + r.V) % 1000
				emit(record{r.K, r.S, sum})
			}
			return nil
		}
		return twin{set: dataset.GroupReduce(a.set.GroupBy("K").SortGroup(s.Asc(), v.Asc()), running),
			want: perGroup(a.want, byK, func(g []record) (out []record) {
				_ = running(slices.Values(g), func(r record) { out = append(out, r) })
				return out
			})}
	},
	func(_ *rand.Rand, a, _ twin) twin {
		return twin{a.set.OrderBy(totalOrder...), slices.SortedFunc(slices.Values(a.want), compareRecords), true}
	},
	func(rng *rand.Rand, a, _ twin) twin {
		n := rng.IntN(len(a.want) + 2)
		return twin{a.set.OrderBy(totalOrder...).First(n), slices.SortedFunc(slices.Values(a.want), compareRecords)[:min(n, len(a.want))], true}
	},
	func(rng *rand.Rand, a, _ twin) twin {
		return twin{want: a.want, set: []dataset.DataSet[record]{
			a.set.Rebalance(), a.set.PartitionByHash(k), a.set.PartitionByRange(k.Desc()), a.set.PartitionByHash(k).SortPartition(k.Asc()),
			a.set.PartitionCustom(func(r record, n int) int { return len(r.S) % n }),
		}[rng.IntN(5)]}
	},
	func(_ *rand.Rand, a, b twin) twin {
		return twin{set: a.set.Union(b.set), want: slices.Concat(a.want, b.want)}
	},
	randomJoin, randomJoin, randomJoin, randomJoin,
	func(_ *rand.Rand, a, b twin) twin {
		merge := func(left, right iter.Seq[record], emit func(record)) error {
			l, r := slices.Collect(left), slices.Collect(right)
			emit(record{slices.Concat(l, r)[0].K, fmt.Sprint(len(l), len(r)), total(l) + total(r)})
			return nil
		}
		result := twin{set: dataset.CoGroup(a.set, b.set, dataset.On("K"), merge)}
		left, right := groups(a.want, byK), groups(b.want, byK)
		for key := range groups(slices.Concat(a.want, b.want), byK) {
			_ = merge(slices.Values(left[key]), slices.Values(right[key]), func(r record) { result.want = append(result.want, r) })
		}
		return result
	},
	func(_ *rand.Rand, a, b twin) twin {
		sums := dataset.Aggregate[int64](b.set.GroupBy(), expr.CountRows())
		set := dataset.MapWith(a.set, func(s *dataset.Subtask) (func(record) (record, error), error) {
			counts, err := dataset.Broadcast(s, sums)
			return func(r record) (record, error) { return record{r.K, r.S, r.V + counts[0]}, nil }, err
		}, sums)
		return twin{set: set, want: flatMap(a.want, func(r record, emit func(record)) { emit(record{r.K, r.S, r.V + int64(len(b.want))}) })}
	},
	func(rng *rand.Rand, a, b twin) twin {
		seed := rng.Uint64()
		step := func(current, invariant twin) twin {
			return randomJoin(rand.New(rand.NewPCG(seed, 0)), current, invariant)
		}
		unique := twin{set: dataset.Aggregate[record](b.set.GroupBy("K"), expr.Max(s), expr.Sum(v)), want: reduced(b.want)}
		result := twin{want: a.want, set: dataset.Iterate(a.set, 2, func(current dataset.DataSet[record]) dataset.DataSet[record] {
			return step(twin{set: current}, unique).set
		})}
		for range 2 {
			result.want = step(twin{set: a.set, want: result.want}, unique).want
		}
		return result
	},
}

// randomJoin joins with any kind and strategy. Its condition thins the matches out, and sometimes there is none.
func randomJoin(rng *rand.Rand, a, b twin) twin {
	on, conditional := dataset.On("K").Hint(dataset.JoinHint(rng.IntN(6))), rng.IntN(2) == 0
	if conditional {
		on = on.And(expr.Col("Left.V").Le(expr.Col("Right.V")))
	}
	kind := rng.IntN(6)
	padLeft, padRight := kind == 2 || kind == 3, kind == 1 || kind == 3
	var result twin
	right, matchedRight := map[int64][]int{}, map[int]bool{}
	for i, r := range b.want {
		right[key(r.K)] = append(right[key(r.K)], i)
	}
	for _, l := range a.want {
		matched := false
		for _, i := range right[key(l.K)] {
			if r := b.want[i]; l.K != nil && (!conditional || l.V <= r.V) {
				if matched, matchedRight[i] = true, true; kind < 4 {
					result.want = append(result.want, joined(&l, &r))
				}
			}
		}
		if kind == 4 && matched || (kind == 5 || padRight) && !matched {
			result.want = append(result.want, l)
		}
	}
	for i, r := range b.want {
		if padLeft && !matchedRight[i] {
			result.want = append(result.want, r)
		}
	}
	outputs := []expr.Expr{
		expr.Coalesce(expr.Col("Left.K"), expr.Col("Right.K")).As("K"),
		expr.If(expr.Col("Right").IsNull(), expr.Col("Left.S"), expr.Col("Right.S")).As("S"),
		expr.Coalesce(expr.Col("Left.V"), expr.Col("Right.V")).As("V"),
	}
	switch closure := rng.IntN(2) == 0; {
	case kind == 0 && closure:
		result.set = dataset.Map(dataset.Join(a.set, b.set, on), func(p dataset.Pair[record, record]) record { return joined(&p.Left, &p.Right) })
	case kind == 0:
		result.set = dataset.Project[record](dataset.Join(a.set, b.set, on), outputs...)
	case kind == 1:
		result.set = dataset.Project[record](dataset.LeftJoin(a.set, b.set, on), outputs...)
	case kind == 2:
		result.set = dataset.Map(dataset.RightJoin(a.set, b.set, on), func(p dataset.Pair[*record, record]) record { return joined(p.Left, &p.Right) })
	case kind == 3 && closure:
		result.set = dataset.Map(dataset.FullJoin(a.set, b.set, on), func(p dataset.Pair[*record, *record]) record { return joined(p.Left, p.Right) })
	case kind == 3:
		result.set = dataset.Project[record](dataset.FullJoin(a.set, b.set, on), outputs...)
	case kind == 4:
		result.set = dataset.SemiJoin(a.set, b.set, on)
	default:
		result.set = dataset.AntiJoin(a.set, b.set, on)
	}
	return result
}

func joined(l, r *record) record {
	l, r = cmp.Or(l, r), cmp.Or(r, l)
	return record{l.K, r.S, l.V}
}

// randomPlan declares a job with shared inputs and several sinks, and returns a check of its results.
func randomPlan(seed uint64, env *engine.Env, rows int) (check func(*testing.T)) {
	rng := rand.New(rand.NewPCG(seed, 0))
	var pool []twin
	for range 2 {
		records := make([]record, rng.IntN(rows))
		for i := range records {
			n := rng.IntN(rows / 2)
			records[i] = record{S: strings.Repeat(fmt.Sprint(n), n%5*n%90), V: rng.Int64N(1000)}
			if rng.IntN(10) > 0 {
				records[i].K = new(rng.Int64N(int64(rows / 2)))
			}
		}
		pool = append(pool, twin{set: dataset.FromSlice(env, records), want: records})
	}
	for len(pool) < 8 {
		recent := pool[len(pool)-1-rng.IntN(2)]
		if next := operations[rng.IntN(len(operations))](rng, recent, pool[rng.IntN(len(pool))]); len(next.want) <= 3*rows {
			pool = append(pool, next)
		}
	}
	outputs := []twin{pool[len(pool)-1], pool[2+rng.IntN(len(pool)-2)]}[:1+rng.IntN(2)]
	got := make([][]record, len(outputs))
	for i, output := range outputs {
		output.set.CollectInto(&got[i])
	}
	return func(t *testing.T) {
		for i, output := range outputs {
			if !output.sorted {
				slices.SortFunc(got[i], compareRecords)
			}
			want := slices.SortedFunc(slices.Values(output.want), compareRecords)
			require.Len(t, got[i], len(want), "rows of sink %d", i)
			for j := range want {
				if compareRecords(want[j], got[i][j]) != 0 {
					require.Equal(t, want[j].String(), got[i][j].String(), "row %d of sink %d", j, i)
				}
			}
		}
	}
}

// Seeds go through every combination of batch size, parallelism and budget. The
// tiny budget is the least that the engine accepts, so this checks its stated minimum too.
func TestRandomPlansEqualANaiveReference(t *testing.T) {
	var spilled int64
	for seed := range *randomPlans {
		batchSize, parallelism, tiny := []int{1, 7, 2048}[seed%3], []int{1, 2, 7}[seed/3%3], seed/9%2 == 0
		t.Run(fmt.Sprintf("seed=%d,batch=%d,parallelism=%d,tiny=%t", seed, batchSize, parallelism, tiny), func(t *testing.T) {
			rows, budget := min(12_000, 1500*batchSize), int64(1<<30)
			newEnv := func() *engine.Env {
				return engine.NewEnv(engine.BatchSize(batchSize), engine.Parallelism(parallelism), engine.Memory(budget), engine.SpillDir(t.TempDir()))
			}
			if tiny {
				budget = 1
				env := newEnv()
				randomPlan(seed, env, rows)
				_, err := env.Explain(engine.Text)
				budget = statedMinimum(t, err)
			}
			env := newEnv()
			check := randomPlan(seed, env, rows)
			plans, _ := env.Explain(engine.Text)
			defer func() {
				if t.Failed() {
					t.Log(plans)
				}
			}()
			result, err := env.Execute(t.Context())
			require.NoError(t, err)
			check(t)
			require.NoError(t, engine.BudgetOf(env).Leaks())
			for _, op := range result.Operators {
				spilled += op.Spilled
			}
		})
	}
	require.Positive(t, spilled)
}

func statedMinimum(t *testing.T, err error) int64 {
	require.True(t, errors.Is(err, memory.ErrBudget), "%v", err)
	_, rest, _ := strings.Cut(err.Error(), "needs at least ")
	minimum, err := memory.ParseSize(strings.Fields(rest)[0])
	require.NoError(t, err)
	return minimum
}
