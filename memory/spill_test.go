package memory

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openSpillFile(t testing.TB) *SpillFile {
	f := NewSpillFile(t.TempDir())
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	return f
}

func repetitive(n int) []byte { return bytes.Repeat(noise(2, 100), n/100+1)[:n] }

func write(t testing.TB, f *SpillFile, data []byte) Extent {
	e, err := f.Write(data)
	require.NoError(t, err)
	return e
}

func requireBlock(t testing.TB, f *SpillFile, e Extent, want []byte) {
	got := make([]byte, e.Size)
	require.NoError(t, f.Read(e, got))
	require.True(t, bytes.Equal(want, got))
}

func TestBlocksReadBackWhateverTheirSizeAndEntropy(t *testing.T) {
	for _, n := range []int{0, 1, diskBlockSize, frameSize - 1, frameSize, frameSize + 1, 3*frameSize + 17} {
		for _, data := range [][]byte{noise(1, n), repetitive(n), slices.Concat(repetitive(frameSize), noise(1, n))} {
			f := openSpillFile(t)
			first, second := write(t, f, data), write(t, f, data)
			requireBlock(t, f, first, data)
			f.Release(first)
			requireBlock(t, f, second, data)
		}
	}
}

func TestWritersShareOneFile(t *testing.T) {
	f := openSpillFile(t)
	var writers sync.WaitGroup
	for id := range byte(4) {
		writers.Go(func() {
			for i := range 50 {
				data := append(repetitive(i*4000), noise(id, 100)...)
				e, err := f.Write(data)
				got := make([]byte, len(data))
				assert.NoError(t, err)
				assert.NoError(t, f.Read(e, got))
				assert.True(t, bytes.Equal(data, got))
				f.Release(e)
			}
		})
	}
	writers.Wait()
}

func TestCompressionPausesWhileItDoesNotPay(t *testing.T) {
	f := openSpillFile(t)
	data := repetitive(8 * kib)
	require.True(t, write(t, f, data).compressed)
	require.False(t, write(t, f, noise(1, len(data))).compressed)
	for range trialBackoff - 1 {
		require.False(t, write(t, f, data).compressed)
	}
	require.True(t, write(t, f, data).compressed)
}

func TestCorruptionIsAnError(t *testing.T) {
	for _, data := range [][]byte{noise(1, 1000), repetitive(2 * frameSize)} {
		f := openSpillFile(t)
		e := write(t, f, data)
		stored, err := f.file.Stat()
		require.NoError(t, err)
		buf, one := make([]byte, e.Size), make([]byte, 1)
		flip := func(offset int64) {
			_, err := f.file.ReadAt(one, offset)
			require.NoError(t, err)
			_, err = f.file.WriteAt([]byte{^one[0]}, offset)
			require.NoError(t, err)
		}
		for offset := range stored.Size() {
			flip(offset)
			// A changed copy instruction can still give the same bytes of a repeating text.
			if err := f.Read(e, buf); err != nil || !bytes.Equal(data, buf) {
				require.ErrorIs(t, err, errCorrupt, "offset %d", offset)
			}
			flip(offset)
		}
		require.NoError(t, f.file.Truncate(stored.Size()-1))
		require.ErrorIs(t, f.Read(e, buf), errCorrupt)
	}
}

func TestAMissingFolderIsNamedWithTheRemedy(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	f := NewSpillFile(dir)
	_, err := f.Write([]byte("x"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, dir)
	require.ErrorContains(t, err, "engine.SpillDir")
	require.NoError(t, f.Close())
}

func TestAClosedFileRefusesUseAndLeavesNothing(t *testing.T) {
	f := openSpillFile(t)
	e := write(t, f, []byte("x"))
	require.NoError(t, f.Close())
	f.Release(e)
	_, err := f.Write([]byte("y"))
	require.ErrorIs(t, err, fs.ErrClosed)
	require.ErrorIs(t, f.Read(e, make([]byte, 1)), fs.ErrClosed)
	left, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func BenchmarkSpillFile(b *testing.B) {
	const blocks, size = 256, 256 * kib
	for name, data := range map[string][]byte{"noise": noise(1, size), "repetitive": repetitive(size)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(blocks * size)
			dir, buf := b.TempDir(), make([]byte, size)
			for b.Loop() {
				f := NewSpillFile(dir)
				var extents [blocks]Extent
				for i := range extents {
					extents[i] = write(b, f, data)
				}
				for _, e := range extents {
					require.NoError(b, f.Read(e, buf))
					f.Release(e)
				}
				require.NoError(b, f.Close())
			}
		})
	}
}

func TestAReleasedBlockMakesRoomForAnother(t *testing.T) {
	f := openSpillFile(t)
	for seed := range 10 {
		f.Release(write(t, f, noise(byte(seed), mib)))
	}
	info, err := f.file.Stat()
	require.NoError(t, err)
	require.EqualValues(t, mib, info.Size())
}
