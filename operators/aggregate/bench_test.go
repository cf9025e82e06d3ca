package aggregate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

const benchRows = 10_000_000

// BenchmarkGroupBy sums a column by a key, through a Partial that feeds a Final.
func BenchmarkGroupBy(b *testing.B) {
	uniform := func(groups int64) func(*rand.Rand) int64 {
		return func(rng *rand.Rand) int64 { return rng.Int64N(groups) }
	}
	for _, c := range []struct {
		name   string
		key    func(*rand.Rand) int64
		budget int64
	}{
		{"100", uniform(100), 4 << 30}, {"200000", uniform(200_000), 4 << 30},
		{"unique", uniform(1e10), 4 << 30}, {"spilled", uniform(1e10), 64 << 20},
	} {
		for name, format := range map[string]string{"int64": "", "short": "k%d", "long": "customer-%012d"} {
			b.Run(c.name+"/"+name, func(b *testing.B) { benchPhases(b, c.budget, benchBatches(c.key, format, false), fn("sum", 1)) })
		}
	}
}

// BenchmarkWordCount sums a constant 1 by words with Zipf's frequencies.
func BenchmarkWordCount(b *testing.B) {
	batches := benchBatches(func(rng *rand.Rand) int64 { return int64(math.Pow(1e6, rng.Float64())) }, "w%d", true)
	b.Run("sum", func(b *testing.B) { benchPhases(b, 4<<30, batches, fn("sum", 1)) })
	b.Run("reduce", func(b *testing.B) { benchPhases(b, 4<<30, batches, reduceCounts(b)) })
}

func benchBatches(key func(*rand.Rand) int64, format string, constant bool) (batches []*vector.Batch) {
	const n = 2000
	rng := rand.New(rand.NewPCG(1, 1))
	for range benchRows / n {
		keys, values := make([]int64, n), make([]int64, n)
		for i := range keys {
			keys[i], values[i] = key(rng), int64(i)
		}
		batch := int64Batch(keys, values)
		if format != "" {
			texts, buffer := vector.NewBuilder(nil, stringField.Type), []byte{}
			for _, k := range keys {
				buffer = fmt.Appendf(buffer[:0], format, k)
				texts.AppendBytes(buffer)
			}
			batch.Columns[0] = texts.Vector()
		}
		if constant {
			batch.Columns[1] = integer(1).Repeat(n)
		}
		batches = append(batches, batch)
	}
	return batches
}

func benchPhases(b *testing.B, budget int64, batches []*vector.Batch, call spec.Call) {
	s := spec.Aggregate{Input: vector.Schema{{Type: batches[0].Columns[0].Type}, int64Field}, Keys: []int{0}, Calls: []spec.Call{call}}
	job := flowtest.NewJob(b, budget, 0)
	for b.Loop() {
		partial, final := New(s, spec.Partial), New(s, spec.Final)
		first, second := flowtest.NewContext(b, job, 0, 1), flowtest.NewContext(b, job, 0, 1)
		require.NoError(b, final.Open(second, flow.OutputFunc(func(*vector.Batch) error { return nil })))
		require.NoError(b, partial.Open(first, final))
		for _, batch := range batches {
			require.NoError(b, partial.Push(batch))
		}
		for _, op := range []flow.Operator{partial, final} {
			require.NoError(b, op.Flush(flow.End))
			require.NoError(b, op.Close())
		}
		first.Memory.Close()
		second.Memory.Close()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*benchRows), "ns/row")
}
