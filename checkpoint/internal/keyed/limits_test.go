package keyed

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
)

func TestStateFarLargerThanTheBudget(t *testing.T) {
	const n, budget = 150_000, 4 << 20
	s := open(t, state.Config{}, budget, counters)
	require.NoError(t, s.add(0, 0, 1, n, noise(100)))
	require.NoError(t, s.add(0, 0, 7, n/7, nil))
	entries, sum := s.total(0)
	assert.Equal(t, []int{n, n + n/7}, []int{entries, sum})
	assert.LessOrEqual(t, s.budget.Peak(), int64(budget))
	assert.EqualValues(t, n, s.Stats().Entries)
	assert.Positive(t, s.Stats().DiskBytes)
}

func TestAutoStaysOffTheDiskWhileItFits(t *testing.T) {
	s := open(t, state.Config{}, 64<<20, counters)
	require.NoError(t, s.add(0, 0, 1, 100_000, nil))
	assert.NoDirExists(t, s.config.Dir)
}

func TestMemoryFailsWithTheRemedy(t *testing.T) {
	for _, payload := range [][]byte{nil, noise(500)} {
		s := open(t, state.Config{Kind: state.Memory}, 4<<20, counters)
		err := s.add(0, 0, 1, 1_000_000, payload)
		require.ErrorIs(t, err, memory.ErrBudget)
		assert.ErrorContains(t, err, "pebble")
		assert.NoDirExists(t, s.config.Dir)
	}
}

func TestTinyNamespacesAreCheap(t *testing.T) {
	const n = 10_000
	for kind, budget := range map[state.Kind]int64{state.Memory: 64 << 20, state.Auto: 8 << 20} {
		s := open(t, state.Config{Kind: kind}, budget, counters)
		for namespace := range int64(n) {
			require.NoError(t, s.add(namespace, 1, 0, 100, []byte("row")))
		}
		require.Len(t, s.tables[0].Namespaces(), n)
		for i, namespace := range s.tables[0].Namespaces() {
			if entries, sum := s.total(namespace); int64(i) != namespace || entries != 1 || sum != 100 {
				t.Fatal(namespace, entries, sum)
			}
			require.NoError(t, s.tables[0].Drop(namespace))
		}
		assert.Empty(t, s.tables[0].Namespaces())
	}
}

func TestDeletionFreesMemory(t *testing.T) {
	s := open(t, state.Config{Kind: state.Memory}, 256<<20, counters)
	require.NoError(t, s.add(0, 0, 1, 100_000, noise(100)))
	full, table := s.Stats().MemoryBytes, s.tables[0]
	require.NoError(t, s.add(0, 0, 1, 100_000, noise(1)))
	assert.Less(t, s.Stats().MemoryBytes, full*2/3, "the bytes shrank")
	require.NoError(t, table.Scan(0, 1000, func(ids []int32) error {
		for _, id := range ids[1:] {
			table.Delete(id)
		}
		return nil
	}))
	require.NoError(t, s.Settle())
	assert.Less(t, s.Stats().MemoryBytes, full/20)
	assert.EqualValues(t, 100, s.Stats().Entries)
}

func TestInterruptedScansDrainANamespace(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, budget int64) {
		const n, limit = 100_000, 50
		s := open(t, state.Config{}, budget, counters)
		require.NoError(t, s.add(0, 0, 1, n, nil))
		table, visited := s.tables[0], 0
		for err := errEnough; errors.Is(err, errEnough); {
			err = table.Scan(0, limit, func(ids []int32) error {
				for _, id := range ids {
					table.Delete(id)
				}
				visited += len(ids)
				return errEnough
			})
			require.NoError(t, s.Settle())
		}
		assert.Equal(t, n, visited)
		assert.Empty(t, s.snapshot(newFiles(t)).Files)
	})
}

func TestAFullDiskFailsTheBackend(t *testing.T) {
	t.Cleanup(func() { diskFault = nil })
	for allowed := int64(0); ; allowed += 1 + allowed/8 {
		var writes atomic.Int64
		diskFault = func(string) error {
			if writes.Add(1) > allowed {
				return syscall.ENOSPC
			}
			return nil
		}
		s, err := tryOpen(t, state.Config{Kind: state.Pebble}, 1<<20, counters)
		for round := 0; round < 4 && err == nil; round++ {
			if err = s.add(0, round, 4, 12_000, nil); err == nil {
				_, err = s.Snapshot()
			}
		}
		if s != nil {
			s.close()
		}
		if err == nil {
			require.Greater(t, allowed, int64(20))
			return
		}
		require.ErrorIs(t, err, syscall.ENOSPC)
	}
}

func TestAnUnusableFolderIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	config := state.Config{Dir: filepath.Join(file, "state")}
	require.ErrorContains(t, open(t, config, 1<<20, counters).add(0, 0, 1, 100_000, nil), file)

	s := open(t, config, 64<<20, counters)
	require.NoError(t, s.add(0, 0, 1, 100_000, nil))
	_, err := s.Snapshot()
	require.ErrorContains(t, err, file)
}

func TestACancelledRestoreStops(t *testing.T) {
	files, s := newFiles(t), open(t, state.Config{}, 8<<20, counters)
	require.NoError(t, s.add(0, 0, 1, 10, nil))
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	b, err := New(ctx, restoring(files, s.snapshot(files)))
	require.NoError(t, err)
	_, err = b.Table(counters)
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, b.Close())
}
