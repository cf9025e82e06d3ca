package streamagg

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// benchmark takes an event as its operation. There are 1,024 in a millisecond, with random keys.
func benchmark(b *testing.B, keys int64, build func() flow.Operator) {
	const size = 2048
	h, rng := streamtest.New(b, flowtest.NewJob(b, 2<<30, size), state.Memory, build), rand.New(rand.NewPCG(1, 1))
	h.Receive = func(int, *vector.Batch) error { return nil }
	builder := vector.NewBatchBuilder(nil, pairs)
	key, value, times := vector.Extend[int64](builder.Columns[0], size), vector.Extend[int64](builder.Columns[1], size), make([]int64, size)
	batch := &vector.Batch{Columns: builders(builder.Columns).lend(nil), Len: size, Times: times}
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; done += size {
		for i := range size {
			random := rng.Uint64()
			key[i], value[i], times[i] = int64(random>>32)*keys>>32*7919, int64(random&1023), int64(done+i)>>10
		}
		h.Push(batch)
		h.Advance(times[size-1])
	}
}

func BenchmarkRollingSum(b *testing.B) {
	benchmark(b, 100_000, Rolling{Input: pairs, Keys: []int{0}, Function: "sum", Column: 1}.New)
}

func BenchmarkGroup(b *testing.B) {
	calls := []Call{callOf("count"), callOf("min", 1), callOf("max", 1), callOf("sum", 1)}
	benchmark(b, 100_000, Group{Aggregation: Aggregation{Input: pairs, Keys: []int{0}, Calls: calls}}.New)
}

func BenchmarkSession(b *testing.B) {
	benchmark(b, 100_000, Session{Aggregation: Aggregation{Input: pairs, Keys: []int{0}, Calls: counting.Calls}, Timing: inMillis, Gap: 500}.New)
}

func BenchmarkSliding(b *testing.B) {
	for _, function := range []string{"sum", "max"} {
		for _, slices := range []int64{1, 5, 20} {
			b.Run(fmt.Sprint(function, "/slices=", slices), func(b *testing.B) {
				a := Aggregation{Input: pairs, Keys: []int{0}, Calls: []Call{callOf(function, 1)}}
				benchmark(b, 100_000, Window{Aggregation: a, Timing: inMillis, Windows: window.Spec{Size: 501 * slices, Slide: 501}}.New)
			})
		}
	}
}
