package sort

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// partitionByRange samples each input in a subtask of its own, and checks and returns the partitions.
func partitionByRange(t *testing.T, s spec.Sort, partitions int, inputs ...[]flowtest.Row) [][]flowtest.Row {
	t.Helper()
	job, r := flowtest.NewJob(t, 32<<20, 0), NewRanges(s, partitions)
	var all []*vector.Batch
	for i, input := range inputs {
		batches := flowtest.Batches(rand.New(rand.NewPCG(6, 6)), s.Input, input, 70)
		passed, err := flowtest.Run(flowtest.NewContext(t, job, i, len(inputs)), r.Sampler(), batches)
		require.NoError(t, err)
		require.Equal(t, flowtest.Texts(input), flowtest.Texts(passed))
		all = append(all, batches...)
	}
	parts := make([][]flowtest.Row, partitions)
	for _, b := range all {
		targets := make([]int32, b.Rows())
		r.Partitioner(nil)(b, targets)
		for i, row := range flowtest.Rows(b) {
			parts[targets[i]] = append(parts[targets[i]], row)
		}
	}
	requireRanges(t, s, parts)
	return parts
}

func TestRangesAscendForEveryType(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for _, typ := range flowtest.Types() {
		s := randomSort(rng, typ)
		partitionByRange(t, s, 1+rng.IntN(7), flowtest.RandomRows(rng, s.Input, 200, 20), nil)
	}
}

func TestRangesAreBalancedOverUnequalSortedInputs(t *testing.T) {
	input := makeRows(40_000, func(i int) flowtest.Row { return flowtest.Row{intValue(i)} })
	for _, part := range partitionByRange(t, by(vector.Schema{intField}, 0), 4, input[:1000], input[1000:]) {
		require.InEpsilon(t, 10_000, len(part), 0.15)
	}
}

func TestRangesAscendForKeysLongerThanSamples(t *testing.T) {
	input := makeRows(100, func(i int) flowtest.Row { return flowtest.Row{textValue(strings.Repeat("x", maxSampleSize-10+i%30))} })
	partitionByRange(t, by(vector.Schema{textField}, 0), 7, input)
}
