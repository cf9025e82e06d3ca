package spill

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
)

func TestStoreKeepsEachPartitionInOrder(t *testing.T) {
	schema := slices.Concat(numbers, texts)
	for _, budget := range []int64{256 << 10, 256 << 20} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			job := flowtest.NewJob(t, budget, 100)
			store := NewStore(job, "set", schema, 3)
			defer store.Close()
			rng := rand.New(rand.NewPCG(5, 6))
			var want [3][]string
			var contexts [3]*flow.Context
			var tasks sync.WaitGroup
			for p, n := range []int{8000, 0, 5000} {
				rows := flowtest.RandomRows(rng, schema, n, 1000)
				want[p], contexts[p] = flowtest.Texts(rows), flowtest.NewContext(t, job, p, 3)
				batches := flowtest.Batches(rng, schema, rows, 77)
				tasks.Go(func() {
					passedOn, err := flowtest.Run(contexts[p], store.Writer(), batches)
					assert.NoError(t, err)
					assert.Empty(t, passedOn)
				})
			}
			tasks.Wait()
			<-store.Ready()
			require.EqualValues(t, 13000, store.Rows())
			require.Positive(t, store.account.Used())
			require.Equal(t, budget < 1<<20, contexts[0].Metrics.SpilledBytes.Load() > 0)
			require.LessOrEqual(t, job.Budget.Peak(), budget)

			account := contexts[0].Memory
			tasks.Go(func() { assert.Equal(t, slices.Concat(want[:]...), readAll(t, job, store.Open(account))) })
			require.Equal(t, slices.Concat(want[2], want[0]), readAll(t, job, store.Open(account, 2, 0)))
			tasks.Wait()

			require.NoError(t, store.Close())
			require.Zero(t, job.Budget.Used())
			_, err := store.Open(account).Next()
			require.ErrorIs(t, err, errReleased)
		})
	}
}

func TestStoreGivesMemoryBackWhenPressed(t *testing.T) {
	job := flowtest.NewJob(t, 1<<20, 100)
	ctx := flowtest.NewContext(t, job, 0, 1)
	store := NewStore(job, "set", numbers, 1)
	defer store.Close()
	rows := flowtest.RandomRows(rand.New(rand.NewPCG(7, 8)), numbers, 20_000, 1000)
	w := store.Writer()
	require.NoError(t, w.Open(ctx, nil))
	require.NoError(t, w.Push(flowtest.Batch(numbers, rows[:15_000])))
	ctx.Memory.Reserve().Resize(480 << 10)
	require.True(t, ctx.Memory.Pressed())
	require.NoError(t, w.Push(flowtest.Batch(numbers, rows[15_000:])))
	require.NoError(t, w.Flush(flow.End))
	require.False(t, ctx.Memory.Pressed())
	require.Equal(t, flowtest.Texts(rows), readAll(t, job, store.Open(ctx.Memory)))
}

func TestAnIncompleteStoreCannotBeReadAndStillFreesEverything(t *testing.T) {
	job := flowtest.NewJob(t, 256<<10, 0)
	ctx := flowtest.NewContext(t, job, 0, 1)
	store := NewStore(job, "set", numbers, 1)
	w := store.Writer()
	require.NoError(t, w.Open(ctx, nil))
	require.NoError(t, w.Push(flowtest.Batch(numbers, flowtest.RandomRows(rand.New(rand.NewPCG(9, 9)), numbers, 40_000, 10))))
	require.NoError(t, w.Flush(flow.Idle))
	require.EqualError(t, store.Writer().Open(ctx, nil), "set has no free partition for subtask 0")
	_, err := store.Open(ctx.Memory).Next()
	require.EqualError(t, err, "set was read before it was complete")
	select {
	case <-store.Ready():
		t.Fatal("ready before its writer ended")
	default:
	}
	require.NoError(t, store.Close())
	ctx.Memory.Close()
	require.Zero(t, job.Budget.Used())
}
