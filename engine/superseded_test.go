package engine_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
)

func TestAFolderFromBeforeTheSavepointIsRefused(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, parallelism engine.Option) {
		dir, p := t.TempDir(), newPartition("p", 1, 2, 11)
		w := &windowJob{topics: live(p)}
		first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
		older, newer := engine.Checkpoints(filepath.Join(dir, "older")), engine.Checkpoints(filepath.Join(dir, "newer"))
		run := func(savepoint string, options ...engine.Option) {
			job := w.start(t, append(options, parallelism)...)
			settle()
			require.NoError(t, job.Stop(t.Context(), engine.StopOptions{Savepoint: savepoint}))
		}
		run(first, older)
		p.add(21)
		run(second, newer, engine.RestoreFrom(first))

		const refusal = "older than the savepoint"
		assert.ErrorContains(t, w.declare(older, engine.RestoreFrom(second)).CheckRestore(t.Context()), refusal)
		job := w.start(t, older, engine.RestoreFrom(second))
		settle()
		job.Cancel()
		_, err := job.Wait()
		assert.ErrorContains(t, err, refusal)

		run("", newer, engine.RestoreFrom(second)) // its own savepoint
		run("", newer, engine.RestoreFrom(first))  // the one that it started from
		require.NoError(t, os.RemoveAll(first))
		run("", newer, engine.RestoreFrom(first))
		assert.Equal(t, []string{"[0,10)=2", "[10,20)=1"}, w.out.rows())
	})
}

func TestARollbackIntoTheSameFolderWarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w, savepoint := &windowJob{topics: live(newPartition("p", 1, 2, 11))}, filepath.Join(dir, "savepoint")
		run := func(stop engine.StopOptions, from string) string {
			var log strings.Builder
			job := w.start(t, engine.Checkpoints(filepath.Join(dir, "folder")), engine.RestoreFrom(from), engine.Logger(slog.New(slog.NewTextHandler(&log, nil))))
			settle()
			require.NoError(t, job.Stop(t.Context(), stop))
			return log.String()
		}
		run(engine.StopOptions{Savepoint: savepoint}, "")
		assert.Contains(t, run(engine.StopOptions{}, savepoint), "level=INFO msg=resuming", "the savepoint is the newest checkpoint")
		assert.Regexp(t, `level=WARN .*to roll back.* instead_of=.*savepoint`, run(engine.StopOptions{}, savepoint))
		assert.NotContains(t, run(engine.StopOptions{}, ""), "WARN")
	})
}
