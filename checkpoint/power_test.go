package checkpoint

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/disk"
	"github.com/millrace/millrace/internal/disk/disktest"
	"github.com/millrace/millrace/internal/state"
)

// history is what a job on a failing disk was promised.
type history struct {
	jobID     string
	committed int64
	saved     bool
}

func onDisk(d *disktest.Disk, path string) *localStorage { return &localStorage{d, path} }

// putUnsynced stores a backend's own file, which it has not synced.
func putUnsynced(ctx context.Context, d disk.FS, files state.Files, name string) (state.File, error) {
	file, err := d.Create("/" + name)
	if err != nil {
		return state.File{}, err
	}
	if _, err := io.WriteString(file, contentOf(name)); err != nil {
		return state.File{}, err
	}
	return files.PutLocal(ctx, name, "/"+name)
}

// run keeps one checkpoint of four that share a file, abandons the third after its upload, and takes a savepoint.
func (h *history) run(ctx context.Context, d *disktest.Disk) error {
	f, err := OpenFolder(ctx, onDisk(d, "/jobs/a"), 1)
	if err != nil {
		return err
	}
	defer f.Close()
	h.jobID = f.JobID()
	shared, err := putUnsynced(ctx, d, f.Files(), "shared")
	if err != nil {
		return err
	}
	var m *Manifest
	for id := f.NextID(); id <= 4; id = f.NextID() {
		own, err := putNamed(ctx, f.Files(), fmt.Sprint("own-", id))
		if err != nil {
			return err
		}
		if id == 3 {
			continue
		}
		m = manifestOf(f.JobID(), id, shared, own)
		if err := f.Commit(ctx, m); err != nil {
			return err
		}
		h.committed = id
		if err := f.Sweep(ctx); err != nil {
			return err
		}
	}
	err = f.Export(ctx, m, onDisk(d, "/saved"))
	h.saved = err == nil
	return err
}

// check resumes, and returns the checkpoint that it resumed from.
func (h *history) check(t *testing.T, d *disktest.Disk) (id int64) {
	for _, path := range []string{"/jobs/a", "/saved"} {
		s := newStore(onDisk(d, path))
		l, err := s.list(t.Context())
		require.NoError(t, err)
		require.True(t, path != "/saved" || !h.saved || l.savepoint)
		for _, stored := range s.survey(t.Context(), l, true) {
			require.NoError(t, stored.Err, "every manifest that exists is whole")
		}
	}
	f, err := OpenFolder(t.Context(), onDisk(d, "/jobs/a"), 1)
	require.NoError(t, err)
	defer f.Close()
	require.True(t, h.jobID == "" || h.jobID == f.JobID())
	m, err := f.Latest(t.Context(), false)
	require.NoError(t, err)
	require.NoError(t, f.Sweep(t.Context()))
	want := []string{jobName}
	if m != nil {
		id = m.ID
		requireWhole(t, m, f.Files())
		want = []string{manifestName(id), jobName, statePath(fmt.Sprint("own-", id)), statePath("shared")}
	}
	require.GreaterOrEqual(t, id, h.committed)
	require.Equal(t, want, storedNames(t, f), "orphans are gone")
	return id
}

func atEveryOperation(t *testing.T, test func(d *disktest.Disk, step int)) {
	d := disktest.New()
	require.NoError(t, new(history).run(t.Context(), d))
	steps, _, _ := d.Counts()
	for step := range steps + 1 {
		test(disktest.New(), step)
	}
}

func TestAPowerCutAtAnyOperationKeepsTheLastCheckpoint(t *testing.T) {
	for _, rng := range []*rand.Rand{nil, rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))} {
		atEveryOperation(t, func(d *disktest.Disk, step int) {
			var h history
			d.StopAt(step)
			_ = h.run(t.Context(), d) // it fails, unless the cut comes after its end
			d.CutPower(rng)
			h.check(t, d)
		})
	}
}

func TestCleanUpThatIsKilledDeletesNoSharedFile(t *testing.T) {
	atEveryOperation(t, func(d *disktest.Disk, step int) {
		var h history
		d.StopAt(step)
		_ = h.run(t.Context(), d)
		d.Restart()
		// What was resumed from counts, even if the run that wrote it never synced it.
		if h.committed = h.check(t, d); h.committed > 0 {
			d.CutPower(nil)
			h.check(t, d)
		}
	})
}

func TestAFullDiskFailsTheCheckpointAndKeepsTheLastOne(t *testing.T) {
	atEveryOperation(t, func(d *disktest.Disk, step int) {
		var h history
		d.FailAt(step)
		if err := h.run(t.Context(), d); err != nil {
			require.ErrorIs(t, err, syscall.ENOSPC)
		}
		d.Restart()
		h.check(t, d)
	})
}

func TestACheckpointTakesFewSyncs(t *testing.T) {
	d := disktest.New()
	f, err := OpenFolder(t.Context(), onDisk(d, "/a"), 1)
	require.NoError(t, err)
	_, before, _ := d.Counts()
	var files []state.File
	for i := range 10 {
		file, err := putNamed(t.Context(), f.Files(), fmt.Sprint(i))
		require.NoError(t, err)
		files = append(files, file)
	}
	require.NoError(t, f.Commit(t.Context(), manifestOf(f.JobID(), 1, files...)))
	require.NoError(t, f.Sweep(t.Context()))
	_, after, open := d.Counts()
	assert.Equal(t, len(files)+3, after-before)
	assert.Zero(t, open)
}
