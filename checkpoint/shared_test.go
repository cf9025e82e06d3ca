package checkpoint

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/state"
)

func TestADeposedLeaderNeitherCompletesNorSweeps(t *testing.T) {
	ctx, deposed := t.Context(), errors.New("deposed")
	storage, err := StorageAt(t.TempDir())
	require.NoError(t, err)
	var epoch, latest, reserved int64
	pointerOf := func(own int64) Pointer {
		return Pointer{Lineage: "job", Latest: latest, Reserved: reserved, Move: func(_ context.Context, id int64) error {
			if own != epoch {
				return deposed
			}
			latest = id
			return nil
		}}
	}
	// write stores a checkpoint whose one file comes from a follower.
	write := func(f *Folder, id int64, name string) {
		files, sync := Uploads(storage)
		file, err := files.Put(ctx, name, func(io.Writer) error { return nil })
		require.NoError(t, errors.Join(err, sync()))
		parts := []Part{{Operator: "count", Parallelism: 1, Subtask: Subtask{Keyed: &state.Handle{Files: []state.File{file}}}}}
		require.NoError(t, f.Adopt(ctx, parts))
		require.NoError(t, f.Commit(ctx, &Manifest{JobID: f.JobID(), ID: id, Operators: assemble(parts)}))
	}
	lead := func(want int64) *Folder {
		epoch++
		f, m, err := OpenShared(ctx, storage, 1, false, pointerOf(epoch))
		require.NoError(t, err)
		require.Equal(t, want, latest)
		require.Equal(t, want == 0, m == nil)
		return f
	}

	first := lead(0)
	write(first, 1, "a")
	latest, reserved = 1, 2
	stale := pointerOf(epoch)
	write(first, 2, "b") // and the pointer never moves

	second := lead(1)
	require.EqualValues(t, 3, second.NextID())
	write(second, 3, "c")
	latest, reserved = 3, 3
	_, _, err = OpenShared(ctx, storage, 1, false, stale)
	require.ErrorIs(t, err, deposed)
	require.NoError(t, first.Sweep(ctx))

	lead(3)
	found, err := Survey(ctx, storage.String(), true)
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.NoError(t, found[0].Err)
	_, _, err = Follow(ctx, storage, "another job", 3)
	require.ErrorContains(t, err, "not the one that the leader sees")
}
