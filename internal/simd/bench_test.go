package simd

import (
	"math/rand/v2"
	"testing"
)

// BenchmarkKernels reports the time for each of 2,048 rows, or of as many bytes.
func BenchmarkKernels(b *testing.B) {
	const n = 2048
	random := rand.New(rand.NewPCG(5, 6))
	text, folded, bits := make([]byte, n), make([]byte, n), make([]uint64, n/64)
	ints, bounds, out := make([]int32, n), make([]int32, 2*n), make([]int32, n)
	longs, floats, hashes := make([]int64, n), make([]float64, n), make([]uint64, n)
	views, gathered := make([]View, n), make([]View, n)
	for i := range n {
		text[i] = "abcdE "[random.IntN(6)]
		ints[i], longs[i], floats[i] = random.Int32N(n), random.Int64N(n), random.Float64()
		bounds[2*i] = random.Int32N(n - 16)
		bounds[2*i+1] = bounds[2*i] + random.Int32N(16)
	}
	ClassifyWords(bits, text)
	Edges(bits)
	scratch := make([]uint64, n/64)
	for _, kernel := range []struct {
		name string
		run  func()
	}{
		{"IsASCII", func() { IsASCII(text) }},
		{"LowerASCII", func() { LowerASCII(folded, text) }},
		{"ClassifyWords", func() { ClassifyWords(scratch, text) }},
		{"ClassifyByte", func() { ClassifyByte(scratch, text, ' ') }},
		{"Positions", func() { Positions(out, bits) }},
		{"MakeViews", func() { MakeViews(views, text, 0, bounds) }},
		{"LongViews", func() { LongViews(out, views) }},
		{"Hash32", func() { Hash32(hashes, ints, false) }},
		{"Hash64", func() { Hash64(hashes, cast[uint64](longs), false) }},
		{"Hash128", func() { Hash128(hashes, views, false) }},
		{"SelectInt32", func() { SelectConst(out, ints, Lt, n/2) }},
		{"SelectFloat64", func() { SelectConst(out, floats, Lt, 0.5) }},
		{"Gather4", func() { Gather(out, ints, ints) }},
		{"Gather8", func() { Gather(hashes, cast[uint64](longs), ints) }},
		{"Gather16", func() { Gather(gathered, views, ints) }},
		{"SumInt64", func() { SumInt64(longs) }},
		{"SumFloat64", func() { SumFloat64(floats) }},
	} {
		run := func(b *testing.B) {
			for b.Loop() {
				kernel.run()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/row")
		}
		b.Run(kernel.name, func(b *testing.B) { eachForm(b, run) })
	}
}
