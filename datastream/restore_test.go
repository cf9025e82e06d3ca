package datastream_test

import (
	"iter"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
)

func TestEventTimeGoesOnAfterADrainedSavepoint(t *testing.T) {
	for name, sums := range map[string]func(datastream.Keyed[event]) datastream.DataStream[event]{
		"slices": func(k datastream.Keyed[event]) datastream.DataStream[event] {
			return k.Window(datastream.Tumbling(10 * time.Second)).Sum("Value")
		},
		"sessions": func(k datastream.Keyed[event]) datastream.DataStream[event] {
			return k.Window(datastream.Sessions(time.Second)).Sum("Value")
		},
		"records": func(k datastream.Keyed[event]) datastream.DataStream[event] {
			return datastream.ProcessWindow(k.Window(datastream.Tumbling(10*time.Second)), func(_ string, _ datastream.Window, all iter.Seq[event], emit func(event)) error {
				for e := range all {
					emit(e)
				}
				return nil
			})
		},
		"a join": func(k datastream.Keyed[event]) datastream.DataStream[event] {
			return datastream.Map(datastream.IntervalJoin(k, k, 0, 0), func(p datastream.Pair[event, event]) event { return p.Left })
		},
	} {
		t.Run(name, func(t *testing.T) {
			savepoint := filepath.Join(t.TempDir(), "savepoint")
			build := func(s datastream.DataStream[event]) datastream.DataStream[event] {
				return sums(s.WithTimestamps("At").KeyBy("Key"))
			}
			first, open, later := event{"k", 1, second(1)}, event{"k", 2, second(11)}, event{"k", 3, second(15)}
			l := start(t, quiet(), build)
			assert.Equal(t, []event{first}, l.exchange(1, first, open))
			require.NoError(t, l.Stop(t.Context(), engine.StopOptions{Savepoint: savepoint, Drain: true}))
			assert.Equal(t, []event{open}, l.exchange(1))

			l = start(t, quiet(engine.RestoreFrom(savepoint)), build)
			l.in <- later
			close(l.in)
			assert.Equal(t, []event{later}, l.exchange(1))
		})
	}
}

func TestAnotherJobsFinishedFolderIsRefused(t *testing.T) {
	folder := engine.Checkpoints(t.TempDir())
	collect(t, means(datastream.FromSlice(quiet(folder), randomEvents(1, 10, 2))))
	assert.ErrorContains(t, failure(t, datastream.FromSlice(quiet(folder), []int{1})), "empty checkpoint folder")
}

func TestADamagedStateFileNamesItsCheckpointAndTheWayBack(t *testing.T) {
	for _, backend := range []engine.Backend{engine.BackendMemory, engine.BackendPebble} {
		dir := t.TempDir()
		files := func() []string {
			names, err := filepath.Glob(filepath.Join(dir, "millrace-state", "*"))
			require.NoError(t, err)
			return names
		}
		env := func(options ...engine.CheckpointOption) *engine.Env {
			return quiet(engine.StateBackend(backend), engine.Checkpoints(dir, append(options, engine.Interval(0))...))
		}
		l := start(t, env(), means)
		require.NoError(t, l.Checkpoint(t.Context()))
		l.exchange(1, event{Key: "a", Value: 2})
		l.stop()
		require.NotEmpty(t, files())
		for _, name := range files() {
			content, err := os.ReadFile(name)
			require.NoError(t, err)
			content[len(content)/2] ^= 1
			require.NoError(t, os.WriteFile(name, content, 0o600))
		}

		_, err := start(t, env(), means).Wait()
		assert.ErrorContains(t, err, dir+": checkpoint 2")
		assert.ErrorContains(t, err, "FallBack")
		assert.Equal(t, []float64{4}, start(t, env(engine.FallBack()), means).exchange(1, event{Key: "a", Value: 4}))
	}
}
