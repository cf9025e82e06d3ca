package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/cluster"
	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	_ "github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/table"
)

type item struct {
	Key, ID int64
	Note    *string
	Tags    []string
}

func items(env *engine.Env, n, keys int64) dataset.DataSet[item] {
	return dataset.Map(dataset.Range(env, 0, n), func(id int64) item {
		it := item{Key: id * 7 % keys, ID: id, Tags: slices.Repeat([]string{"a tag that is not inlined"}, int(id%3))}
		if id%5 > 0 {
			it.Note = new(strings.Repeat("n", int(id%40)))
		}
		return it
	})
}

func idOf(it *item) string {
	if it == nil {
		return "-"
	}
	if it.Note == nil {
		return fmt.Sprint(it.ID, it.Tags)
	}
	return fmt.Sprint(it.ID, *it.Note, it.Tags)
}

type label struct{ Node, Least int64 }

// batchPrograms each return lines in an order of their own.
func batchPrograms(env *engine.Env) map[string]dataset.DataSet[string] {
	sorted := func(lines dataset.DataSet[string]) dataset.DataSet[string] {
		return lines.OrderBy(expr.Col("value").Asc())
	}
	programs := map[string]dataset.DataSet[string]{
		"a sort by ranges": dataset.Map(items(env, 100_000, 1000).OrderBy(expr.Col("Key").Desc(), expr.Col("ID").Asc()), func(it item) string { return idOf(&it) }),
		"a limit":          sorted(dataset.Map(items(env, 1<<40, 10).Rebalance().First(5000), func(item) string { return "row" })),
		"a cross": sorted(dataset.Map(dataset.CrossJoin(items(env, 50, 5), items(env, 40, 5)), func(p dataset.Pair[item, item]) string {
			return idOf(&p.Left) + idOf(&p.Right)
		})),
	}
	for _, hint := range []dataset.JoinHint{dataset.BroadcastLeft, dataset.BroadcastRight, dataset.HashRight, dataset.SortMerge} {
		left, right, on := items(env, 3000, 1500), items(env, 2000, 2000).Filter(func(it item) bool { return it.Key%3 > 0 }), dataset.On("Key").Hint(hint)
		programs[fmt.Sprint("a full join ", hint)] = sorted(dataset.Map(dataset.FullJoin(left, right, on), func(p dataset.Pair[*item, *item]) string { return idOf(p.Left) + idOf(p.Right) }))
		programs[fmt.Sprint("an anti join ", hint)] = sorted(dataset.Map(dataset.AntiJoin(left, right, on), func(it item) string { return idOf(&it) }))
	}

	start := dataset.Map(dataset.Range(env, 0, 300), func(n int64) label { return label{n, n} })
	show := func(l label) string { return fmt.Sprint(l) }
	least := dataset.IterateDelta(start, start, []string{"Node"}, 100, func(solution, work dataset.DataSet[label]) (_, _ dataset.DataSet[label]) {
		offers := dataset.Map(work, func(l label) label { return label{l.Node + 17, l.Least} })
		better := dataset.Map(dataset.Join(offers, solution, dataset.On("Node")).Filter(func(p dataset.Pair[label, label]) bool { return p.Left.Least < p.Right.Least }),
			func(p dataset.Pair[label, label]) label { return p.Left })
		return better, better
	})
	programs["a delta iteration"] = sorted(dataset.Map(least, show))
	programs["a bulk iteration with a broadcast set"] = sorted(dataset.Map(dataset.Iterate(start, 4, func(current dataset.DataSet[label]) dataset.DataSet[label] {
		return dataset.MapWith(current, func(s *dataset.Subtask) (func(label) (label, error), error) {
			all, err := dataset.Broadcast(s, current)
			var sum int64
			for _, l := range all {
				sum += l.Least
			}
			return func(l label) (label, error) { return label{l.Node, l.Least + sum%1000}, nil }, err
		}, current)
	}), show))
	return programs
}

func TestBatchProgramsGiveEveryWorkerTheLocalResult(t *testing.T) {
	e := startEtcd(t)
	for name, local := range batchPrograms(engine.NewEnv()) {
		want, err := local.Collect(t.Context())
		require.NoError(t, err, name)
		require.NotEmpty(t, want, name)
		require.NoError(t, errors.Join(together(t, e.cluster(), 3, func(ctx context.Context, env *engine.Env, _ int) error {
			got, err := batchPrograms(env)[name].Collect(ctx)
			assert.True(t, slices.Equal(want, got), "%s: %d rows, not %d", name, len(got), len(want))
			return err
		})...), name)
	}
}

func TestCountsAndAccumulatorsAreThoseOfAllWorkers(t *testing.T) {
	require.NoError(t, errors.Join(together(t, startEtcd(t).cluster(), 3, func(ctx context.Context, env *engine.Env, worker int) error {
		// Each worker's slice is in another order, as one made from a map would be.
		numbers := slices.Concat(slices.Repeat([]int64{1}, 100*worker), slices.Repeat([]int64{2}, 700), slices.Repeat([]int64{1}, 300-100*worker))
		var rows []int64
		dataset.MapWith(dataset.FromSlice(env, numbers).Rebalance(), func(s *dataset.Subtask) (func(int64) (int64, error), error) {
			sum := dataset.Counter(s, "sum")
			return func(n int64) (int64, error) { *sum += n; return n, nil }, nil
		}).SetParallelism(2).CollectInto(&rows)
		result, err := env.Execute(ctx)
		if err != nil {
			return err
		}
		sum, _ := engine.Accumulated[int64](result, "sum")
		assert.EqualValues(t, 1700, sum)
		assert.EqualValues(t, 1000, result.Operators[0].RowsOut)
		count, err := dataset.Range(env, 0, sum).Count(ctx)
		assert.Equal(t, sum, count)
		return err
	})...))
}

func TestAnErrorOnOneWorkerFailsAllWithItsMessage(t *testing.T) {
	e, failure := startEtcd(t), errors.New("no such customer")
	name := e.cluster()
	run := func(bad int64) []error {
		return together(t, name, 3, func(ctx context.Context, env *engine.Env, _ int) error {
			_, err := dataset.TryMap(dataset.Range(env, 0, 1000), func(n int64) (int64, error) {
				if n == bad {
					return 0, failure
				}
				return n, nil
			}).Count(ctx)
			return err
		})
	}
	failures := run(500)
	for _, err := range failures {
		require.ErrorContains(t, err, failure.Error())
	}
	require.ErrorIs(t, errors.Join(failures...), failure)
	require.NoError(t, errors.Join(run(-1)...), "a job that failed can be run again")
}

func TestTheRestartStrategyCoversAllWorkers(t *testing.T) {
	e := startEtcd(t)
	for restarts, want := range []string{"flaky (after 0 restarts)", "flaky (after 1 restarts)", ""} {
		var attempts atomic.Int32
		for _, err := range together(t, e.cluster(), 2, func(ctx context.Context, env *engine.Env, _ int) error {
			env = env.With(engine.Restarts(engine.FixedDelay(restarts, time.Millisecond)))
			datastream.TryMap(datastream.FromSlice(env, []int64{1}), func(n int64) (int64, error) {
				if attempts.Add(1) <= 2 {
					return 0, errors.New("flaky")
				}
				return n, nil
			}).Discard()
			_, err := env.Execute(ctx)
			return err
		}) {
			if want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, want)
			}
		}
	}
}

func TestSavepointsMoveBetweenOneProcessAndACluster(t *testing.T) {
	t.Parallel()
	e, job := startEtcd(t), counting{dir: t.TempDir(), rows: 8000, rate: 2000}
	// run has a checkpoint folder of its own, and stops with a savepoint unless it is the last.
	run := func(ctx context.Context, env *engine.Env, stage int, stops bool) error {
		savepoint := func(stage int) string { return filepath.Join(job.dir, fmt.Sprint("savepoint-", stage)) }
		if stage > 0 {
			env = env.With(engine.RestoreFrom(savepoint(stage - 1)))
		}
		stopped := make(chan error, 1)
		env = env.With(engine.OnStart(func(running *engine.Job) {
			go func() {
				var err error
				for before := len(published(t, job.output())); stops && err == nil && len(published(t, job.output())) == before; {
					err = running.Checkpoint(ctx)
				}
				if stops && err == nil {
					err = running.Stop(ctx, engine.StopOptions{Savepoint: savepoint(stage)})
				}
				stopped <- err
			}()
		}))
		for _, err := range table.NewEnv(env).Script(ctx, strings.Replace(job.script(), "/checkpoints", fmt.Sprint("/checkpoints-", stage), 1)) {
			if err != nil {
				return err
			}
		}
		return <-stopped
	}
	require.NoError(t, run(t.Context(), engine.NewEnv(quiet), 0, true))
	require.NoError(t, errors.Join(together(t, e.cluster(), 3, func(ctx context.Context, env *engine.Env, worker int) error { return run(ctx, env, 1, worker == 1) })...))
	require.Less(t, len(job.check(t)), job.rows)
	require.NoError(t, run(t.Context(), engine.NewEnv(quiet), 2, false))
	require.Len(t, job.check(t), job.rows)
}

func TestASlowWorkerThatWritesNothingHasTheJobsResult(t *testing.T) {
	address, file := startEtcd(t).cluster(), filepath.Join(t.TempDir(), "out.txt")
	require.NoError(t, errors.Join(together(t, address, 2, func(ctx context.Context, env *engine.Env, _ int) error {
		env = env.With(cluster.JoinSlowly(address, 2))
		dataset.Range(env, 0, 100).WriteAsText(file)
		result, err := env.Execute(ctx)
		if err == nil {
			assert.False(t, result.AlreadyFinished)
		}
		return err
	})...))
}
