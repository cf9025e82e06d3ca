package simd

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMixesAreFrozen(t *testing.T) {
	require.Equal(t,
		[]uint64{0xb79b9c588c905e00, 0x85837a16e4e6e7fa, 0xf892d0de3f404289, 0xfb272ba03cfe428d, 0x1945891901b6c26d},
		[]uint64{Mix(Seed, 0), Mix(Seed, 1), Mix(Seed, math.MaxUint64), Mix(Mix(Seed, 1), 2), Mix128(Seed, 1, 2)})
}

func checkHash[T any](t *testing.T, kernel func([]uint64, []T, bool), mix func(uint64, T) uint64, next func(*trial) T) {
	trials(t, func(t *testing.T, tr *trial) {
		values, hashes := fill(tr, tr.n, func() T { return next(tr) }), fill(tr, tr.n, tr.Uint64)
		for _, combine := range []bool{true, false} {
			want := slices.Clone(hashes)
			for i, v := range values {
				if !combine {
					want[i] = Seed
				}
				want[i] = mix(want[i], v)
			}
			kernel(hashes, values, combine)
			require.Equal(t, want, hashes)
		}
	})
}

func TestBatchHashesEqualTheMixes(t *testing.T) {
	checkHash(t, Hash64, Mix, (*trial).Uint64)
	checkHash(t, Hash32, func(h uint64, v int32) uint64 { return Mix(h, uint64(int64(v))) }, (*trial).anyInt32)
	checkHash(t, Hash128, func(h uint64, v [2]uint64) uint64 { return Mix128(h, v[0], v[1]) }, (*trial).anyPair)
}

func TestRegularKeysSpreadOverEveryBitRange(t *testing.T) {
	word := func(prefix string) func(uint64) uint64 {
		return func(i uint64) uint64 {
			var raw [16]byte
			raw[0] = byte(copy(raw[4:], prefix+strconv.FormatUint(i, 26)))
			return Mix128(Seed, binary.LittleEndian.Uint64(raw[:]), binary.LittleEndian.Uint64(raw[8:]))
		}
	}
	families := map[string]func(uint64) uint64{
		"words":         word(""),
		"longer words":  word("ab"),
		"longest words": word("customer"),
		"two columns":   func(i uint64) uint64 { return Mix(Mix(Seed, i>>8), i&255) },
		"two halves":    func(i uint64) uint64 { return Mix128(Seed, i>>8, i&255) },
		"floats":        func(i uint64) uint64 { return Mix(Seed, math.Float64bits(float64(i))) },
	}
	for shift := range 49 {
		families["shifted "+strconv.Itoa(shift)] = func(i uint64) uint64 { return Mix(Seed, i<<shift) }
	}
	const keys, buckets = 1 << 16, 1 << 8
	for name, hash := range families {
		var counts [8][buckets]float64
		for i := range uint64(keys) {
			h := hash(i)
			for b := range counts {
				counts[b][byte(h>>(8*b))]++
			}
		}
		for b := range counts {
			var chiSquare float64
			for _, count := range counts[b] {
				chiSquare += (count - keys/buckets) * (count - keys/buckets) / (keys / buckets)
			}
			require.Less(t, chiSquare, buckets+5*math.Sqrt(2*buckets), "%s, byte %d", name, b)
		}
	}
}

func TestEachInputBitFlipsEachOutputBitHalfTheTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const samples = 2000
	for in := range 64 {
		var flips [64]float64
		for range samples {
			v := random.Uint64()
			changed := Mix(Seed, v) ^ Mix(Seed, v^1<<in)
			for out := range flips {
				flips[out] += float64(changed >> out & 1)
			}
		}
		for out, count := range flips {
			require.InDelta(t, 0.5, count/samples, 0.1, "bit %d to bit %d", in, out)
		}
	}
}
