package encoding

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/simd"
)

func withEachKernel(t *testing.T, test func(*testing.T)) {
	t.Run("default", test)
	defer simd.Portable()()
	t.Run("portable", test)
}

func TestHybridComesBackAtEveryWidthAndStep(t *testing.T) {
	withEachKernel(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 1))
		for width := 1; width <= 32; width++ {
			var values []int32
			var onlyRuns []byte
			for len(values) < 3000 {
				value, n := int32(rng.Uint32()>>(32-width)), 1
				if rng.IntN(30) == 0 {
					n += rng.IntN(100)
				}
				values, onlyRuns = append(values, slices.Repeat([]int32{value}, n)...), AppendRun(onlyRuns, value, n, width)
			}
			mixed := AppendHybrid(nil, values, width)
			require.LessOrEqual(t, len(mixed), HybridBound(len(values), width))
			for _, data := range [][]byte{mixed, onlyRuns} {
				for _, step := range []int{1, 7, 100, 2048} {
					h, got := NewHybrid(data, width), make([]int32, len(values))
					for part := range slices.Chunk(got, step) {
						require.NoError(t, h.Read(part))
					}
					require.True(t, slices.Equal(values, got), "width %d, step %d", width, step)
					require.ErrorIs(t, h.Read(make([]int32, 8)), ErrCorrupt)
				}
				cut := NewHybrid(data[:len(data)/2], width)
				require.ErrorIs(t, cut.Read(make([]int32, len(values))), ErrCorrupt)
			}
		}
	})
}

func TestBothBitOrders(t *testing.T) {
	for _, h := range []Hybrid{NewHybrid([]byte{3, 0x88, 0xC6, 0xFA}, 3), NewBitPacked([]byte{0x05, 0x39, 0x77}, 3)} {
		got := make([]int32, 8)
		require.NoError(t, h.Read(got))
		assert.Equal(t, []int32{0, 1, 2, 3, 4, 5, 6, 7}, got)
		assert.Error(t, h.Read(got))
	}
}

func TestBelowSeesEveryPosition(t *testing.T) {
	withEachKernel(t, func(t *testing.T) {
		for i := range 21 {
			for value, want := range map[int32]bool{4: true, 5: false, -1: false} {
				values := make([]int32, 21)
				values[i] = value
				assert.Equal(t, want, Below(values, 5))
			}
		}
	})
}

func TestDeltasOfEveryWidthWrapAround(t *testing.T) {
	const count, minDelta = 70, -3
	rng := rand.New(rand.NewPCG(1, 1))
	for width := range 65 {
		// One block of four miniblocks, the last of them unused and with a nonsense width.
		data := append(binary.AppendVarint(binary.AppendVarint([]byte{0x80, 1, 4, count}, 7), minDelta), byte(width), byte(width), byte(width), 200)
		want, packed := []int64{7}, make([]byte, 96*width/8)
		for i := range count - 1 {
			delta := rng.Uint64() >> (64 - width)
			for b := range width {
				packed[(i*width+b)/8] |= byte(delta>>b&1) << ((i*width + b) % 8)
			}
			want = append(want, want[i]+minDelta+int64(delta))
		}
		d, err := NewDelta(append(append(data, packed...), "rest"...))
		require.NoError(t, err)
		rest, err := d.Rest()
		require.NoError(t, err)
		assert.Equal(t, "rest", string(rest))
		got := make([]int64, count)
		for part := range slices.Chunk(got, 9) {
			require.NoError(t, ReadDelta(&d, part))
		}
		assert.Equal(t, want, got)
		assert.Error(t, ReadDelta(&d, got[:1]))
	}
}
