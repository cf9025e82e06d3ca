package simd

import (
	"encoding/binary"
	"math"
	"math/big"
	"os"
	"os/exec"
	"slices"
	"testing"
	"unicode"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestEnvironmentForcesPortable(t *testing.T) {
	if os.Getenv("MILLRACE_SIMD") == "off" {
		require.False(t, Vectors())
		return
	}
	if !AVX2() {
		t.Skip("the assembly is not in use")
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "MILLRACE_SIMD=off")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestCaseChangesTouchOnlyASCIILetters(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		src := fill(tr, tr.n, func() byte { return tr.anyByte() & 0x7f })
		dst := fill(tr, tr.n, tr.anyByte)
		foreign := min(tr.n, []int{0, 1, 100}[tr.IntN(3)])
		for range foreign {
			src[tr.IntN(tr.n)] |= 0x80
		}
		lower, upper := slices.Clone(src), slices.Clone(src)
		for i, c := range src {
			if c < 0x80 {
				lower[i], upper[i] = byte(unicode.ToLower(rune(c))), byte(unicode.ToUpper(rune(c)))
			}
		}
		require.Equal(t, foreign == 0, IsASCII(src))
		require.Equal(t, foreign == 0, LowerASCII(dst, src))
		require.Equal(t, lower, dst)
		require.Equal(t, foreign == 0, UpperASCII(src, src))
		require.Equal(t, upper, src)
	})
}

func TestClassifiersMarkMatchingBytes(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		src := fill(tr, tr.n, tr.anyByte)
		bits := fill(tr, (tr.n+63)/64, tr.Uint64)
		ClassifyWords(bits, src)
		require.Equal(t, matching(tr.n, func(i int) bool {
			r := rune(src[i])
			return r < 0x80 && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_')
		}), setIn(bits))
		ClassifyNonASCII(bits, src)
		require.Equal(t, matching(tr.n, func(i int) bool { return src[i] >= 0x80 }), setIn(bits))
		for _, c := range []byte{0, '\n', 0x80, 0xff, tr.anyByte()} {
			ClassifyByte(bits, src, c)
			require.Equal(t, matching(tr.n, func(i int) bool { return src[i] == c }), setIn(bits))
		}
	})
}

func TestPositionsListSetBitsAtAnyDensity(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		thinning := tr.IntN(9)
		bits := fill(tr, tr.n%100, func() uint64 {
			w := uint64(math.MaxUint64)
			for range thinning {
				w &= tr.Uint64()
			}
			return w
		})
		want := setIn(bits)
		dst := fill(tr, len(want)+tr.IntN(2)*tr.IntN(PositionsSlack+4), tr.anyInt32)
		require.Equal(t, want, dst[:Positions(dst, bits)])
		if len(want) > 0 {
			require.Panics(t, func() { Positions(dst[len(dst)-len(want)+1:], bits) })
		}
	})
}

func TestEdgesMarkChanges(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		bits := fill(tr, tr.n%50, tr.Uint64)
		want := matching(64*len(bits), func(i int) bool { return isSet(bits, i) != isSet(bits, i-1) })
		Edges(bits)
		require.Equal(t, want, setIn(bits))
	})
}

func TestViewsFollowArrowLayout(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		data := fill(tr, tr.IntN(1<<tr.IntN(12)), tr.anyByte)
		bounds, views := fill(tr, 2*tr.n, tr.anyInt32), fill(tr, tr.n, tr.anyPair)
		buffer, want := tr.Int32(), make([]View, tr.n)
		for i := range want {
			start := tr.IntN(len(data) + 1)
			end := min(len(data), start+tr.IntN(1<<tr.IntN(10)))
			bounds[2*i], bounds[2*i+1] = int32(start), int32(end)
			var raw [16]byte
			binary.LittleEndian.PutUint32(raw[:], uint32(end-start))
			if copy(raw[4:], data[start:end]); end-start > 12 {
				binary.LittleEndian.PutUint32(raw[8:], uint32(buffer))
				binary.LittleEndian.PutUint32(raw[12:], uint32(start))
			}
			want[i] = View{binary.LittleEndian.Uint64(raw[:]), binary.LittleEndian.Uint64(raw[8:])}
		}
		MakeViews(views, data, buffer, bounds)
		require.Equal(t, want, views)

		if tr.n > 0 {
			bad := [][]int32{{-1, 0}, {1, 0}, {0, -1}, {0, int32(len(data) + 1)}}[tr.IntN(4)]
			copy(bounds[2*tr.IntN(tr.n):], bad)
			require.Panics(t, func() { MakeViews(views, data, buffer, bounds) })
		}
	})
}

func TestLongViewsAreFound(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		views := fill(tr, tr.n, func() View { return View{tr.Uint64()<<32 | tr.Uint64N(26), tr.Uint64()} })
		dst := fill(tr, tr.n, tr.anyInt32)
		require.Equal(t, matching(tr.n, func(i int) bool { return uint32(views[i][0]) > 12 }), dst[:LongViews(dst, views)])
	})
}

func holds[T Number](a T, op Op, b T) bool {
	return [...]bool{Eq: a == b, Ne: a != b, Lt: a < b, Le: a <= b, Gt: a > b, Ge: a >= b}[op]
}

func checkSelect[T Number](t *testing.T, samples ...T) {
	trials(t, func(t *testing.T, tr *trial) {
		next := func() T { return samples[tr.IntN(len(samples))] }
		a, b, c, dst := fill(tr, tr.n, next), fill(tr, tr.n, next), next(), fill(tr, tr.n, tr.anyInt32)
		for op := Eq; op <= Ge; op++ {
			require.Equal(t, matching(tr.n, func(i int) bool { return holds(a[i], op, c) }), dst[:SelectConst(dst, a, op, c)])
			require.Equal(t, matching(tr.n, func(i int) bool { return holds(a[i], op, b[i]) }), dst[:SelectPair(dst, a, b, op)])
		}
	})
}

func TestSelectionsCompareAsGoDoes(t *testing.T) {
	type date int32
	checkSelect[date](t, math.MinInt32, -1, 0, 1, math.MaxInt32)
	checkSelect[int64](t, math.MinInt64, -1, 0, 1, 1<<31, 1<<32, math.MaxInt64)
	checkSelect(t, math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 1.5, math.Inf(1), math.NaN())
	checkSelect(t, -2, -1.5, 0, 1.5, float32(math.NaN()))
	checkSelect[uint32](t, 0, 1, math.MaxUint32)
	checkSelect[uint64](t, 0, 1, math.MaxUint64)
	checkSelect[int8](t, -128, 0, 127)
}

func checkGather[T any](t *testing.T, next func(*trial) T) {
	trials(t, func(t *testing.T, tr *trial) {
		value := func() T { return next(tr) }
		src, dst := fill(tr, 1+tr.IntN(50), value), fill(tr, tr.n, value)
		indexes := fill(tr, tr.n, func() int32 { return int32(tr.IntN(len(src))) })
		want := make([]T, tr.n)
		for i, index := range indexes {
			want[i] = src[index]
		}
		Gather(dst, src, indexes)
		require.Equal(t, want, dst)
		if tr.n > 0 {
			require.Panics(t, func() { Gather(dst[:tr.n-1], src, indexes) })
			indexes[tr.IntN(tr.n)] = []int32{-1, math.MinInt32, int32(len(src))}[tr.IntN(3)]
			require.Panics(t, func() { Gather(dst, src, indexes) })
		}
	})
}

func TestGatherCopiesAndChecksIndexes(t *testing.T) {
	checkGather(t, (*trial).anyByte)
	checkGather(t, (*trial).anyInt32)
	checkGather(t, (*trial).Uint64)
	checkGather(t, (*trial).anyPair)
}

func TestIntegerSumsAreExact(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		usual := []int64{math.MinInt64, -1, math.MaxInt64, tr.Int64()}[tr.IntN(4)]
		wide := fill(tr, tr.n, func() int64 { return []int64{usual, usual, int64(tr.Uint64())}[tr.IntN(3)] })
		want := new(big.Int)
		for _, v := range wide {
			want.Add(want, big.NewInt(v))
		}
		lo, hi := SumInt64(wide)
		got := new(big.Int).Lsh(big.NewInt(hi), 64)
		require.Equal(t, want.String(), got.Add(got, new(big.Int).SetUint64(lo)).String())
	})
}

func TestFloatSumsRoundAlike(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		values := fill(tr, tr.n, tr.NormFloat64)
		var want float64
		for _, v := range values {
			want += v
		}
		got := SumFloat64(values)
		require.InDelta(t, want, got, 1e-9)
		defer Portable()()
		require.Equal(t, math.Float64bits(SumFloat64(values)), math.Float64bits(got))
	})
}

func TestPrefetchNeverFaults(t *testing.T) {
	trials(t, func(t *testing.T, tr *trial) {
		ids, hashes := fill(tr, tr.n, tr.anyInt32), fill(tr, tr.n, tr.Uint64)
		require.NotPanics(t, func() {
			PrefetchRows(nil, 4096, ids)
			PrefetchBuckets(unsafe.Pointer(tr), hashes, math.MaxUint64)
		})
	})
}
