package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/state"
)

// Export copies a checkpoint into an empty target, as a savepoint that depends on nothing else and may be moved.
func (f *Folder) Export(ctx context.Context, m *Manifest, target connector.Storage) error {
	f.mu.Lock() // keeps Sweep away from the files
	defer f.mu.Unlock()
	if err := export(ctx, m, newStore(f.store.storage), target); err != nil {
		return fmt.Errorf("cannot write a savepoint to %s: %w", target, err)
	}
	return nil
}

// CheckTarget fails if a savepoint cannot be written to the target.
func CheckTarget(ctx context.Context, target connector.Storage) error {
	const probe = "probe"
	err := checkEmpty(ctx, target)
	if err == nil {
		err = target.Put(ctx, probe, func(io.Writer) error { return nil })
	}
	if err == nil {
		err = target.Remove(ctx, probe)
	}
	if err != nil {
		return fmt.Errorf("cannot write a savepoint to %s: %w", target, err)
	}
	return nil
}

func checkEmpty(ctx context.Context, target connector.Storage) error {
	names, err := target.List(ctx)
	if err == nil && len(names) > 0 {
		return fmt.Errorf("it holds %s; choose a new or empty folder", names[0])
	}
	return err
}

func export(ctx context.Context, m *Manifest, from *store, target connector.Storage) (err error) {
	if err := checkEmpty(ctx, target); err != nil {
		return err
	}
	var written []string
	defer func() {
		for i := len(written) - 1; err != nil && i >= 0; i-- {
			_ = target.Remove(context.WithoutCancel(ctx), written[i]) // so that the target can be tried again
		}
	}()
	for _, file := range m.files() {
		written = append(written, statePath(file.Name))
		if err := target.Put(ctx, statePath(file.Name), func(w io.Writer) error { return from.copyTo(ctx, w, file) }); err != nil {
			return err
		}
	}
	savepoint := *m
	savepoint.Savepoint = true
	written = append(written, savepointName)
	return target.Put(ctx, savepointName, savepoint.write)
}

// Load reads a savepoint, or the newest checkpoint of a folder. It takes no lock, and changes nothing.
func Load(ctx context.Context, address string) (*Manifest, state.Files, error) {
	s, l, err := openToRead(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	names := l.manifests()
	if len(names) == 0 {
		return nil, nil, fmt.Errorf("cannot read %s: its job has completed no checkpoint", address)
	}
	m, err := s.load(ctx, names[0], l, false)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read %s: %w", address, err)
	}
	return m, s, nil
}

// Stored is a checkpoint or savepoint as it was found.
type Stored struct {
	// Folder is the one that it is in, within the address, if that is not a job's own.
	Folder string
	ID     int64
	// Manifest is nil if it cannot be read.
	Manifest *Manifest
	// Err says why it cannot be restored.
	Err error
}

// Survey returns a savepoint, or a folder's checkpoints from the newest on. With
// deep, it reads every file. It takes no lock, and so works beside a running job.
// For a folder whose folders are those of jobs, it returns the checkpoints of each in turn.
func Survey(ctx context.Context, address string, deep bool) ([]Stored, error) {
	found, err := surveyJob(ctx, address, deep)
	var none notOfAJob
	if !errors.As(err, &none) || len(none.jobs) == 0 {
		return found, err
	}
	for _, folder := range none.jobs {
		own, err := surveyJob(ctx, strings.TrimRight(address, "/")+"/"+folder, deep)
		if err != nil {
			return nil, err
		}
		for _, stored := range own {
			stored.Folder = folder
			found = append(found, stored)
		}
	}
	return found, nil
}

// notOfAJob is the error for a folder that has no checkpoints of its own, with the folders of jobs in it.
type notOfAJob struct{ jobs []string }

func (e notOfAJob) Error() string {
	if len(e.jobs) == 0 {
		return "there is no savepoint or checkpoint folder there"
	}
	return "it is not the folder of one job; name one of those in it: " + strings.Join(e.jobs, ", ")
}

// jobsBelow lists the folders of jobs, and the savepoints, that are directly in the store's.
func (s *store) jobsBelow(ctx context.Context) (jobs []string) {
	var names []string // a failure to list only leaves the error without its advice
	if s.local != nil {
		names, _ = s.local.list("", func(folder string) bool { return !strings.Contains(folder, "/") })
	} else {
		names, _ = s.storage.List(ctx)
	}
	for _, name := range names {
		if folder, file, _ := strings.Cut(name, "/"); file == jobName || file == savepointName {
			jobs = append(jobs, folder)
		}
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}

func surveyJob(ctx context.Context, address string, deep bool) ([]Stored, error) {
	for {
		s, l, err := openToRead(ctx, address)
		if err != nil {
			return nil, err
		}
		// If the job has replaced them all meanwhile, there are newer ones to look at.
		if found := s.survey(ctx, l, deep); len(found) > 0 || len(l.manifests()) == 0 || ctx.Err() != nil {
			return found, ctx.Err()
		}
	}
}

func (s *store) survey(ctx context.Context, l listing, deep bool) (found []Stored) {
	for _, name := range l.manifests() {
		m, err := s.load(ctx, name, l, deep)
		if err != nil && s.wasSwept(ctx, name) {
			continue
		}
		id, _ := manifestID(name)
		if m != nil {
			id = m.ID
		}
		found = append(found, Stored{ID: id, Manifest: m, Err: err})
	}
	return found
}

func (s *store) wasSwept(ctx context.Context, name string) bool {
	l, err := s.list(ctx)
	return err == nil && !slices.Contains(l.manifests(), name)
}

func openToRead(ctx context.Context, address string) (*store, listing, error) {
	storage, err := StorageAt(address)
	if err != nil {
		return nil, listing{}, err
	}
	s := newStore(storage)
	l, err := s.list(ctx)
	if err == nil && !l.job && len(l.manifests()) == 0 {
		err = notOfAJob{s.jobsBelow(ctx)}
	}
	if err != nil {
		return nil, l, fmt.Errorf("cannot read %s: %w", address, err)
	}
	return s, l, nil
}
