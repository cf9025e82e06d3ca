package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/state"
)

// recovery is what a streaming job keeps across its attempts. Only the job's goroutine uses it.
type recovery struct {
	folder          *checkpoint.Folder // nil while the job stores no checkpoints
	restored        int64
	alreadyFinished bool
}

// origin is the checkpoint or savepoint that an attempt starts from.
type origin struct {
	manifest *checkpoint.Manifest
	files    state.Files
	address  string
	own      bool // it is in the job's folder
}

func (j *Job) openFolder() (err error) {
	if c := j.settings.checkpoints; c != nil {
		if j.folder, err = checkpoint.OpenFolder(j.ctx, c.storage, c.retain); err == nil {
			j.id = j.folder.JobID()
		}
	}
	return err
}

// workDir holds the job's local files. A run that resumes a killed one finds and removes what that left.
func (j *Job) workDir() string {
	if e := j.enrolment; e != nil && e.seat != "" {
		return filepath.Join(j.settings.spillDir, "millrace-"+e.seat)
	}
	return filepath.Join(j.settings.spillDir, "millrace-"+j.id)
}

// folderFor returns the job's folder. A job that has none gets a temporary one when a savepoint needs it.
func (j *Job) folderFor(savepoint bool) (*checkpoint.Folder, error) {
	if j.folder != nil || !savepoint {
		return j.folder, nil
	}
	storage, err := checkpoint.StorageAt(filepath.Join(j.workDir(), "checkpoints"))
	if err == nil {
		j.folder, err = checkpoint.OpenFolder(j.ctx, storage, 1)
	}
	return j.folder, err
}

func (j *Job) closeFolder() (err error) {
	if j.graph.Streaming {
		err = os.RemoveAll(j.workDir())
	}
	if j.folder != nil {
		err = errors.Join(err, j.folder.Close())
	}
	return err
}

// findOrigin returns the job's newest checkpoint, or else its savepoint. The manifest is nil for a fresh start.
func (j *Job) findOrigin() (o origin, err error) {
	if c := j.settings.checkpoints; j.folder != nil {
		o = origin{files: j.folder.Files(), own: true}
		if c != nil {
			o.address = c.storage.String()
		}
		if o.manifest, err = j.folder.Latest(j.ctx, c != nil && c.fallBack); err != nil {
			return o, err
		}
		if o.manifest != nil {
			return o, j.checkNotSuperseded(o)
		}
	}
	if address := j.settings.restoreFrom; address != "" {
		o = origin{address: address}
		o.manifest, o.files, err = checkpoint.Load(j.ctx, address)
	}
	return o, err
}

// checkNotSuperseded refuses to resume from the job's own checkpoint when its savepoint is a later one of
// another job. The folder is then left from an earlier deployment, and resuming would repeat all output since.
func (j *Job) checkNotSuperseded(own origin) error {
	address := j.settings.restoreFrom
	if address == "" || own.manifest == nil || own.manifest.Finished {
		return nil
	}
	// A job that has a checkpoint no longer needs its savepoint, which may be gone.
	if m, _, err := checkpoint.Load(j.ctx, address); err == nil && m.Savepoint && m.JobID != own.manifest.JobID && m.Time.After(own.manifest.Time) {
		return fmt.Errorf("the folder %s has checkpoint %d of another job, which is older than the savepoint %s, so resuming from it would repeat output; "+
			"give a new checkpoint folder to start from the savepoint, or no savepoint to resume from the folder", own.address, own.manifest.ID, address)
	}
	return nil
}

// runStream runs attempts until one succeeds or the restart strategy gives up, and returns the last.
func (j *Job) runStream() (*attempt, error) {
	if err := os.RemoveAll(j.workDir()); err != nil {
		return nil, err
	}
	var failures []time.Time
	for {
		a, err := j.runAttempt(len(failures) == 0)
		hasRun := len(failures) > 0 || a != nil && a.stream.began
		if err == nil || j.ctx.Err() != nil || !hasRun || j.settings.restarts.delay == nil || a != nil && a.stream.stopping {
			return a, err
		}
		failures = append(failures, time.Now())
		delay, again := j.settings.restarts.delay(failures)
		if !again {
			return a, fmt.Errorf("%w (after %d restarts)", err, len(failures)-1)
		}
		j.noteFailure(err)
		j.enter(Restarting)
		j.log(slog.LevelWarn, "the job failed, and will restart", slog.Duration("delay", delay), slog.String("error", err.Error()))
		select {
		case <-time.After(delay):
		case <-j.ctx.Done():
			return a, fmt.Errorf("the job was stopped: %w; it was about to restart after: %w", j.ctx.Err(), err)
		}
	}
}

func (j *Job) runAttempt(first bool) (*attempt, error) {
	from, err := j.findOrigin()
	if err != nil {
		return nil, err
	}
	a := j.newStreamAttempt(from)
	defer a.cancel()
	if m := from.manifest; m != nil {
		if first {
			j.restored = m.ID
		}
		if err := j.checkDropped(m); err != nil { // also keeps another job from counting as finished
			return nil, err
		}
		if from.own && m.Finished {
			if j.alreadyFinished = first; first {
				j.log(slog.LevelInfo, "the job has already finished, so nothing is run; remove its checkpoint folder to run it again", from.attributes()...)
			}
			return a, a.republish()
		}
		j.logResuming(from, first)
		j.noteRestore(m, from.address)
	}
	if j.folder != nil {
		if err := j.folder.Sweep(j.ctx); err != nil {
			return nil, err
		}
	}
	j.setCurrent(a)
	if err = a.run(); from.manifest != nil && !a.stream.began {
		err = checkpoint.ExplainDamage(err, from.address, from.manifest.ID, from.own)
	}
	return a, err
}

func (o origin) attributes() []slog.Attr {
	return []slog.Attr{slog.Int64("checkpoint", o.manifest.ID), slog.String("from", o.address)}
}

// logResuming warns if a run passes over its savepoint for a later checkpoint. That is right
// after a crash, and cannot be told from a rollback, which it leaves without effect.
func (j *Job) logResuming(from origin, first bool) {
	if address := j.settings.restoreFrom; first && from.own && address != "" {
		if m, _, err := checkpoint.Load(j.ctx, address); err != nil || m.JobID != from.manifest.JobID || m.ID < from.manifest.ID {
			j.log(slog.LevelWarn, "resuming from the checkpoint folder, not from the savepoint; to roll back to the savepoint, give a new checkpoint folder",
				append(from.attributes(), slog.String("instead_of", address))...)
			return
		}
	}
	j.log(slog.LevelInfo, "resuming", from.attributes()...)
}

// checkDropped refuses a checkpoint with state that no operator would take.
func (j *Job) checkDropped(m *checkpoint.Manifest) (err error) {
	for _, stored := range m.Operators {
		i := slices.IndexFunc(j.graph.Steps, func(s *optimizer.Step) bool { return s.StateID == stored.ID })
		lost := slices.ContainsFunc(stored.Subtasks, func(s checkpoint.Subtask) bool {
			return i < 0 && len(s.Own) > 0 || s.Keyed != nil && len(s.Keyed.Files) > 0 && (i < 0 || !j.graph.Steps[i].Keyed)
		})
		if lost && !j.settings.allowDropped {
			err = errors.Join(err, fmt.Errorf("checkpoint %d has state of %s under the id %q, and no operator of this job takes it; "+
				"give that id to the operator that replaces it, allow dropped state (engine.AllowDroppedState), or start with an empty checkpoint folder", m.ID, stored.Name, stored.ID))
		}
	}
	return err
}

// tryRestore is Env.CheckRestore.
func (j *Job) tryRestore() (err error) {
	from := origin{address: j.settings.restoreFrom}
	if c := j.settings.checkpoints; from.address == "" && c != nil {
		from.address = c.storage.String()
	}
	if from.address == "" {
		return errors.New("there is nothing to restore from; give the option RestoreFrom or Checkpoints")
	}
	if from.manifest, from.files, err = checkpoint.Load(j.ctx, from.address); err != nil {
		return err
	}
	if c := j.settings.checkpoints; c != nil && j.settings.restoreFrom != "" {
		own := origin{address: c.storage.String()}
		own.manifest, _, _ = checkpoint.Load(j.ctx, own.address) // a new folder has none
		if err := j.checkNotSuperseded(own); err != nil {
			return err
		}
	}
	if err := j.checkDropped(from.manifest); err != nil {
		return err
	}
	leave, err := j.settings.budget.admit(j.ctx, j.graph, j.settings)
	if err != nil {
		return err
	}
	defer leave()
	a := j.newStreamAttempt(from)
	defer a.cancel()
	a.stream.trial = true
	(&execution{attempt: a}).run(a.chains)
	if a.stream.began {
		a.err = nil
	}
	return errors.Join(a.err, j.closeFolder())
}
