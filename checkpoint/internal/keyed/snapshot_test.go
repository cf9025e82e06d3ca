package keyed

import (
	"context"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// inMemoryAndOnDisk runs a test with a budget that holds its state, and with one that does not.
func inMemoryAndOnDisk(t *testing.T, test func(t *testing.T, budget int64)) {
	t.Run("in memory", func(t *testing.T) { test(t, 256<<20) })
	t.Run("on disk", func(t *testing.T) { test(t, 2<<20) })
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func restoring(files *testFiles, handles ...state.Handle) state.Config {
	return state.Config{Restored: handles, Files: files, Continues: true}
}

func TestSnapshotsWriteWhatChanged(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, budget int64) {
		const n, whole = 200_000, 200_000 * 36
		files, s := newFiles(t), open(t, state.Config{}, budget, counters)
		require.NoError(t, s.add(0, 0, 1, n, noise(20)))
		handle := s.snapshot(files)
		var sizes []int64
		for i := range 9 {
			files.written = 0
			require.NoError(t, s.add(0, i, 100, n/100, noise(20)))
			handle = s.snapshot(files)
			sizes = append(sizes, files.written)
		}
		slices.Sort(sizes)
		assert.Less(t, sizes[len(sizes)/2], int64(whole/20))

		files.written = 0
		assert.Equal(t, handle.Files, s.snapshot(files).Files)
		restored := open(t, restoring(files, handle), 2*budget, counters)
		restored.snapshot(files)
		assert.Zero(t, files.written, "nothing changed, before or after a restore")
		entries, sum := restored.total(0)
		assert.Equal(t, []int{n, n + 9*n/100}, []int{entries, sum})
	})
}

func TestStorageStaysBoundedOverManySnapshots(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, budget int64) {
		const n, raw = 60_000, 60_000 * 17
		files, s := newFiles(t), open(t, state.Config{}, budget, counters)
		require.NoError(t, s.add(0, 0, 1, n, nil))
		var handle state.Handle
		rounds := 1000
		if s.Stats().DiskBytes > 0 {
			rounds = 300 // each is slower
		}
		for i := range rounds {
			require.NoError(t, s.add(0, i%300, 300, n/300, nil))
			require.NoError(t, s.add(int64(i+1), 0, 1, 10, nil))
			if i > 0 {
				require.NoError(t, s.tables[0].Drop(int64(i)))
			}
			handle = s.snapshot(files)
			require.Less(t, len(handle.Files), 60)
			if i%20 == 0 {
				require.Less(t, files.keepOnly(handle), int64(5*raw))
			}
		}
		entries, sum := open(t, restoring(files, handle), budget, counters).total(0)
		assert.Equal(t, []int{n, n + rounds*n/300}, []int{entries, sum})
	})
}

func TestASnapshotIgnoresLaterChanges(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, budget int64) {
		const n = 80_000
		files, s := newFiles(t), open(t, state.Config{}, budget, counters)
		require.NoError(t, s.add(0, 0, 1, n, nil))
		upload, err := s.Snapshot()
		require.NoError(t, err)
		var handle state.Handle
		done := make(chan error)
		go func() {
			var err error
			handle, err = upload(context.Background(), files)
			done <- err
		}()
		assert.NoError(t, s.add(0, 0, 1, 2*n, nil))
		require.NoError(t, <-done)
		entries, sum := open(t, restoring(files, handle), budget, counters).total(0)
		assert.Equal(t, []int{n, n}, []int{entries, sum})

		_, err = s.Snapshot() // never uploaded
		require.NoError(t, err)
		entries, sum = open(t, restoring(files, s.snapshot(files)), budget, counters).total(0)
		assert.Equal(t, []int{2 * n, 3 * n}, []int{entries, sum})
	})
}

func TestDamagedFilesAreNeverLoaded(t *testing.T) {
	files, s := newFiles(t), open(t, state.Config{}, 2<<20, counters)
	require.NoError(t, s.add(0, 0, 1, 60_000, nil))
	require.NoError(t, s.add(1, 0, 1, 10, nil))
	handle := s.snapshot(files)
	s.close()
	require.Greater(t, len(handle.Files), 2)
	for _, file := range handle.Files {
		good, err := os.ReadFile(files.path(file.Name))
		require.NoError(t, err)
		if len(good) == 0 {
			continue
		}
		flipped := slices.Clone(good)
		flipped[len(good)/2] ^= 1
		for _, bad := range [][]byte{flipped, good[:len(good)/2], append(slices.Clone(good), 0)} {
			require.NoError(t, os.WriteFile(files.path(file.Name), bad, 0o600))
			_, err := tryOpen(t, restoring(files, handle), 2<<20, counters)
			require.ErrorIs(t, err, errDamaged)
			require.ErrorContains(t, err, file.Name)
		}
		require.NoError(t, os.WriteFile(files.path(file.Name), good, 0o600))
	}
	handle.Meta[5] ^= 1
	_, err := tryOpen(t, restoring(files, handle), 2<<20, counters)
	require.ErrorIs(t, err, errDamaged)
	handle.Meta[0] = formatVersion + 1
	_, err = tryOpen(t, restoring(files, handle), 2<<20, counters)
	require.ErrorContains(t, err, "format version 2")
}

func TestRestoreRefusesWhatItWouldMisreadOrLose(t *testing.T) {
	files, s := newFiles(t), open(t, state.Config{}, 8<<20, counters, state.Spec{Name: "empty"})
	require.NoError(t, s.add(0, 0, 1, 3, nil))
	config := restoring(files, s.snapshot(files))
	open(t, config, 8<<20, counters)
	for message, change := range map[string]func(*state.Spec){
		`"counters": its key was \(id .*\) and is now \(name .*\)`: func(s *state.Spec) { s.Key = vector.Schema{{Name: "name", Type: vector.String.Type()}} },
		`"counters": it held "v1 count" .* holds "v1 sum"`:         func(s *state.Spec) { s.Layout = "v1 sum" },
		`"counters": .* in 1 words .* in 2`:                        func(s *state.Spec) { s.Words = 2 },
		`"counters": it was partitioned by 1`:                      func(s *state.Spec) { s.Partition = 0 },
		`3 entries of state "counters"`:                            func(s *state.Spec) { s.Name = "other" },
	} {
		spec := counters
		change(&spec)
		_, err := tryOpen(t, config, 8<<20, spec)
		require.Error(t, err)
		assert.Regexp(t, message, err.Error())
	}
}

func TestRestoreMatchesFieldsByName(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, budget int64) {
		const n = 60_000
		a, b := vector.Field{Name: "a", Type: vector.Int8.Type()}, vector.Field{Name: "b", Type: vector.Int8.Type()}
		spec := counters
		spec.Rows = vector.Schema{a, b}
		files, s := newFiles(t), open(t, state.Config{}, budget, spec)
		require.NoError(t, s.add(0, 0, 1, n, []byte{3, 5}))
		config := restoring(files, s.snapshot(files))

		spec.Rows = vector.Schema{b, a}
		for range 2 {
			s = open(t, config, budget, spec)
			want, seen := []byte{5, 3}, 0
			require.NoError(t, s.tables[0].Scan(0, 1000, func(ids []int32) error {
				for _, id := range ids {
					if slices.Equal(want, s.tables[0].Bytes(id)) {
						seen++
					}
				}
				return nil
			}))
			require.Equal(t, n, seen)
			config = restoring(files, s.snapshot(files))
		}
		spec.Rows[0].Type = vector.String.Type()
		_, err := tryOpen(t, config, budget, spec)
		require.ErrorContains(t, err, `state "counters"`)
	})
}

// A change to these bytes needs a new formatVersion, and a reader of the old one.
func TestStoredFormatIsFrozen(t *testing.T) {
	files, s := newFiles(t), open(t, state.Config{}, 8<<20, modelSpecs...)
	for i, table := range s.tables {
		ids, err := table.Upsert(-7, modelKeys(i, []int{0, 7, 61}), nil, 3)
		require.NoError(t, err)
		table.SetBytes(ids[1], []byte("value"))
		if words, stride := table.Words(); modelSpecs[i].Words > 0 {
			words[int(ids[1])*stride] = 0x0102
		}
	}
	handle := s.snapshot(files)
	log, err := os.ReadFile(files.path(handle.Files[0].Name))
	require.NoError(t, err)
	got := []string{hex.EncodeToString(handle.Meta), hex.EncodeToString(log)}

	require.NoError(t, s.evict([]*space{s.table("numbers").spaces[-7]}))
	require.NoError(t, s.disk.db.Range(nil, nil, func(key, value []byte) (bool, error) {
		got = append(got, hex.EncodeToString(key)+":"+hex.EncodeToString(value))
		return true, nil
	}))
	want, err := os.ReadFile("testdata/format-v1.txt")
	require.NoError(t, err)
	assert.Equal(t, strings.Fields(string(want)), got)
}

func FuzzStoredForms(f *testing.F) {
	f.Add((&meta{tables: []tableMeta{{spec: counters, spaces: []spaceMeta{{namespace: 3}}}}}).marshal())
	f.Add(append(make([]byte, 24), 9, 1, 2, 3, 4, 5, 6, 7, 8))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := unmarshalMeta(state.Handle{Meta: data}); err == nil {
			assert.Empty(t, m.image)
		}
		batch := newRecords(newTable(&Backend{}, modelSpecs[1]))
		if rest, err := batch.addLogged(data); err == nil {
			assert.Less(t, len(rest), len(data))
			assert.Equal(t, 1, batch.keys.Columns()[0].Len)
		}
	})
}
