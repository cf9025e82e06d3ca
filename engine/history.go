package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/checkpoint"
)

// historyLength is how many checkpoints and failures a job remembers.
const historyLength = 32

// CheckpointStatus describes a checkpoint that a job took, is taking or was restored from.
type CheckpointStatus struct {
	ID      int64
	Started time.Time
	// Completed is false while it is in progress, and if it failed with Err.
	Completed bool
	Err       error
	// Duration runs from its start until it is stored. Alignment and Sync are the longest
	// that a task waited for barriers, and paused for its snapshot.
	Duration, Alignment, Sync time.Duration
	// Bytes is its whole size, and NewBytes what it does not share with the one before.
	Bytes, NewBytes int64
	// Address is set for a savepoint, and for the checkpoint that the job was restored from.
	Address   string
	Savepoint bool
	// Discarded is set for a checkpoint that newer ones have replaced.
	Discarded bool
}

// Failure is an error that ended an attempt of a job.
type Failure struct {
	Time time.Time
	Err  error
}

// history is guarded by the job's lock.
type history struct {
	checkpoints                 []CheckpointStatus
	restored                    *CheckpointStatus
	failures                    []Failure
	completed, failed, restores int
	failureCount                int
	files                       map[string]bool // of the latest checkpoint
}

func remember[T any](items []T, item T) []T {
	return append(slices.Clone(items[max(len(items)-historyLength+1, 0):]), item)
}

func (j *Job) noteFailure(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.history.failures = remember(j.history.failures, Failure{time.Now(), err})
	j.history.failureCount++
}

func (j *Job) noteRestore(m *checkpoint.Manifest, address string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.history.restores++
	j.history.restored = &CheckpointStatus{ID: m.ID, Started: time.Now(), Completed: true, Bytes: m.Size(), Address: address, Savepoint: m.Savepoint}
	j.history.sharedWith(m)
}

// sharedWith returns the bytes that a checkpoint shares with the one before, which it then replaces.
func (h *history) sharedWith(m *checkpoint.Manifest) (shared int64) {
	files := map[string]bool{}
	for _, operator := range m.Operators {
		for _, subtask := range operator.Subtasks {
			if subtask.Keyed == nil {
				continue
			}
			for _, file := range subtask.Keyed.Files {
				if h.files[file.Name] && !files[file.Name] {
					shared += file.Size
				}
				files[file.Name] = true
			}
		}
	}
	h.files = files
	return shared
}

func (j *Job) noteCheckpoint(p checkpoint.Progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.history
	switch {
	case j.folder == nil:
	case p.Phase == checkpoint.Triggered:
		status := CheckpointStatus{ID: p.ID, Started: p.Started}
		if p.Savepoint != nil {
			status.Address, status.Savepoint = p.Savepoint.String(), true
		}
		h.checkpoints = remember(h.checkpoints, status)
	case p.Phase == checkpoint.Completed:
		last := &h.checkpoints[len(h.checkpoints)-1]
		last.Completed, last.Duration, last.Alignment, last.Sync = true, time.Since(p.Started), p.Alignment, p.Sync
		last.Bytes = p.Manifest.Size()
		last.NewBytes = last.Bytes - h.sharedWith(p.Manifest)
		h.completed++
		h.discardBeyond(cmp.Or(j.settings.checkpoints, &checkpointSettings{retain: 1}).retain)
	}
}

func (h *history) discardBeyond(retained int) {
	for i, c := range slices.Backward(h.checkpoints) {
		if c.Completed {
			h.checkpoints[i].Discarded = retained <= 0 && !c.Savepoint
			retained--
		}
	}
}

// abandonCheckpoint marks the one in progress, if any, as failed.
func (j *Job) abandonCheckpoint(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n := len(j.history.checkpoints); n > 0 {
		if last := &j.history.checkpoints[n-1]; !last.Completed && last.Err == nil {
			last.Err, last.Duration = err, time.Since(last.Started)
			j.history.failed++
		}
	}
}
