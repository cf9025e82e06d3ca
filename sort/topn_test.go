package sort

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

func checkTopN(t *testing.T, job *flow.Job, s spec.Sort, input []flowtest.Row, n int64) *flow.Metrics {
	t.Helper()
	ctx := flowtest.NewContext(t, job, 1, 2)
	output, err := flowtest.Run(ctx, NewTopN(s, n), flowtest.Batches(rand.New(rand.NewPCG(4, 4)), s.Input, input, job.BatchRows))
	require.NoError(t, err)
	compare := flowtest.Order(s.Keys)
	want := slices.SortedFunc(slices.Values(input), compare)[:min(n, int64(len(input)))]
	require.Zero(t, slices.CompareFunc(want, output, compare), "first %d of %s by %+v", n, s.Input, s.Keys)
	unused := map[string]int{}
	for _, text := range flowtest.Texts(input) {
		unused[text]++
	}
	for _, text := range flowtest.Texts(output) {
		require.Positive(t, unused[text], text)
		unused[text]--
	}
	return ctx.Metrics
}

func TestTopNOfEveryType(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, typ := range flowtest.Types() {
		s := randomSort(rng, typ)
		input := flowtest.RandomRows(rng, s.Input, 2000, []int{3, 1000}[rng.IntN(2)])
		checkTopN(t, flowtest.NewJob(t, 0, 1), s, input, 1+rng.Int64N(10))
		checkTopN(t, flowtest.NewJob(t, 0, 7), s, input, 400)
	}
}

func TestTopNAtTheEdges(t *testing.T) {
	for _, n := range []int64{0, 1, 2999, 3000, 3001, math.MaxInt64} {
		checkTopN(t, flowtest.NewJob(t, 0, 0), by(vector.Schema{intField}, 0), shuffled(3000), n)
		checkTopN(t, flowtest.NewJob(t, 0, 0), by(vector.Schema{intField}), shuffled(3000), n)
	}
}

func TestTopNSpillsOnlyWhenNIsLarge(t *testing.T) {
	s := by(vector.Schema{intField}, 0)
	improving := makeRows(40_000, func(i int) flowtest.Row { return flowtest.Row{intValue(-i)} })
	for _, input := range [][]flowtest.Row{shuffled(40_000), improving} {
		require.Zero(t, checkTopN(t, flowtest.NewJob(t, 512<<10, 256), s, input, 100).SpilledBytes.Load())
		checkTopN(t, flowtest.NewJob(t, 512<<10, 256), s, input, 4000)
		require.Positive(t, checkTopN(t, flowtest.NewJob(t, 512<<10, 256), s, input, 30_000).SpilledBytes.Load())
	}
}
