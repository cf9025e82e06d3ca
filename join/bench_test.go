package join

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

var probeRows = flag.Int("probe-rows", 2_000_000, "left rows in the benchmarks; the large right side has a quarter as many")

type keyShape struct {
	name string
	typ  vector.Type
	add  func(b *vector.Builder, key int)
}

var keyShapes = []keyShape{
	{"dense", int64Type, func(b *vector.Builder, key int) { vector.Append(b, int64(key)) }},
	{"sparse", int64Type, func(b *vector.Builder, key int) { vector.Append(b, int64(key)*1_000_003) }},
	{"string", stringType, func(b *vector.Builder, key int) { b.AppendString("id" + strconv.Itoa(key)) }},
	{"long", stringType, func(b *vector.Builder, key int) { b.AppendString("customer number " + strconv.Itoa(key)) }},
}

func (k keyShape) batches(n int, key func(i int) int) (batches []*vector.Batch) {
	const batchRows = 2048
	for from := 0; from < n; from += batchRows {
		b := vector.NewBatchBuilder(nil, schemaOf(k.typ, int64Type))
		for i := from; i < min(n, from+batchRows); i++ {
			k.add(b.Columns[0], key(i))
			vector.Append(b.Columns[1], int64(uint64(i)*0x9e3779b97f4a7c15))
		}
		batches = append(batches, b.Batch())
	}
	return batches
}

func (k keyShape) join() spec.Join {
	schema := vector.Schema{{Type: k.typ}, {Type: int64Type}}
	return spec.Join{Left: schema, Right: schema, LeftKeys: []int{0}, RightKeys: []int{0}, Output: []int{1, 3}}
}

func discard(int, *vector.Batch) error { return nil }

func benchmarkHash(b *testing.B, k keyShape, buildRows int, budget int64) {
	rng := rand.New(rand.NewPCG(1, 2))
	order := rng.Perm(buildRows)
	right := k.batches(buildRows, func(i int) int { return order[i] })
	left := k.batches(*probeRows, func(int) int { return rng.IntN(buildRows) })
	r := newRig(b, budget, 0, 2)
	for b.Loop() {
		h := NewHash(r.job, "table", k.join(), false)
		pass := h.NewPass()
		require.NoError(b, r.run(b.Context(), 2, h.Build, right, discard))
		require.NoError(b, r.run(b.Context(), 2, pass.Operator, left, discard))
		require.NoError(b, pass.Close())
		require.NoError(b, h.Close())
	}
}

func BenchmarkHash(b *testing.B) {
	for _, k := range keyShapes {
		large := *probeRows / 4
		b.Run(k.name+"/small", func(b *testing.B) { benchmarkHash(b, k, 10_000, 4<<30) })
		b.Run(k.name+"/large", func(b *testing.B) { benchmarkHash(b, k, large, 4<<30) })
		b.Run(k.name+"/spilled", func(b *testing.B) { benchmarkHash(b, k, large, max(int64(large)*16, 4<<20)) })
	}
}

func BenchmarkMerge(b *testing.B) {
	k := keyShapes[0]
	for _, repeats := range []int{1, 4} {
		b.Run(fmt.Sprint(repeats), func(b *testing.B) {
			left, right := k.batches(*probeRows, func(i int) int { return i / repeats }), k.batches(*probeRows/repeats, func(i int) int { return i })
			r := newRig(b, 0, 0, 1)
			for b.Loop() {
				require.NoError(b, r.run(b.Context(), 1, func() flow.Operator { return NewMerge(k.join(), opener(right, new(int))) }, left, discard))
			}
		})
	}
}
