package codec

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/simd"
)

// sample mixes literals and overlapping repeats of all lengths.
func sample(rng *rand.Rand, n int) []byte {
	data := []byte{1}
	for len(data) < n {
		offset, literal := 1+rng.IntN(min(len(data), 1<<rng.IntN(18))), rng.IntN(3) == 0
		for range rng.IntN(1 << rng.IntN(9)) {
			if data = append(data, data[len(data)-offset]); literal {
				data[len(data)-1] = byte(rng.Uint32())
			}
		}
	}
	return data[:n]
}

func TestPagesComeBackOnlyAtTheirLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	check := func(c Codec) {
		for _, n := range []int{2, 95, 97, 1000, 300_000} {
			data := sample(rng, n)
			stored, err := c.Compress(make([]byte, Bound(n)), data)
			require.NoError(t, err)
			require.NoError(t, c.Check(len(stored), n))
			out := make([]byte, n+1)
			require.NoError(t, c.Decompress(out[:n], stored))
			require.True(t, bytes.Equal(data, out[:n]), "codec %d, %d bytes", c, n)
			assert.Zero(t, out[n])
			assert.Error(t, c.Decompress(out, stored))
			assert.Error(t, c.Decompress(out[:n-1], stored))
			assert.Error(t, c.Decompress(out[:n], stored[:len(stored)-1]))
		}
	}
	for _, c := range []Codec{None, Snappy, Gzip, Zstd} {
		check(c)
	}
	defer simd.Portable()()
	check(Snappy)
}

func TestLZ4IsReadFramedOrBare(t *testing.T) {
	data := sample(rand.New(rand.NewPCG(1, 1)), 9000)
	block := func(src []byte) []byte {
		dst := make([]byte, Bound(len(src)))
		n, err := lz4.CompressBlock(src, dst, nil)
		require.NoError(t, err)
		return dst[:n]
	}
	var framed []byte
	for frame := range slices.Chunk(data, 5000) {
		framed = binary.BigEndian.AppendUint32(framed, uint32(len(frame)))
		for part := range slices.Chunk(frame, 3000) {
			framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block(part)))), block(part)...)
		}
	}
	for _, stored := range [][]byte{framed, block(data)} {
		out := make([]byte, len(data))
		require.NoError(t, LZ4Hadoop.Decompress(out, stored))
		assert.Equal(t, data, out)
	}
}

func TestCheckNamesWhatCannotBeRead(t *testing.T) {
	assert.ErrorContains(t, LZO.Check(1, 1), "LZO")
	assert.ErrorContains(t, Codec(99).Check(1, 1), "codec 99")
	assert.ErrorContains(t, Snappy.Check(10, 1<<30), "claims")
}

func FuzzSnappy(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 200 {
		stored := s2.EncodeSnappyBetter(nil, sample(rng, 1+rng.IntN(3000)))
		for range i % 3 {
			stored[rng.IntN(len(stored))] = byte(rng.IntN(1 << rng.IntN(9)))
		}
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		n, err := s2.DecodedLen(stored)
		if err != nil || n == 0 || n > 1<<16 || !simd.AVX2() {
			return
		}
		want, wantErr := snappy.DecodeStrict(nil, stored)
		out := make([]byte, n+256)
		err = Snappy.Decompress(out[:n], stored)
		require.Equal(t, make([]byte, 256), out[n:])
		if require.Equal(t, wantErr == nil, err == nil); err == nil {
			require.Equal(t, want, out[:n])
		}
	})
}
