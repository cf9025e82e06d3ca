package checkpoint

import (
	"context"
	"fmt"
	"maps"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/state"
)

// A cluster's folder has no lock, since a leader that hangs would keep it. Instead a manifest counts only once the
// cluster's record points to it, and a leader removes only what it had listed before its latest fenced
// change of that record. A deposed leader thus removes nothing that a later one has written or needs.

// Pointer is a cluster's record of a folder.
type Pointer struct {
	// Lineage marks the cluster's manifests.
	Lineage string
	// Latest is the checkpoint that counts, and Reserved the greatest id that any leader may have used.
	Latest, Reserved int64
	// Move sets Latest. It fails for a leader that was deposed.
	Move func(ctx context.Context, id int64) error
}

func (p Pointer) disowns(m *Manifest) bool {
	return m != nil && m.Lineage == p.Lineage && m.ID > p.Latest
}

// OpenShared opens a cluster's folder for its leader, sweeps it, and returns the checkpoint to start from, or nil.
// That is the pointer's, unless a job outside the cluster has written a newer one.
func OpenShared(ctx context.Context, storage connector.Storage, retain int, fallBack bool, pointer Pointer) (*Folder, *Manifest, error) {
	f, err := openFolder(ctx, storage, retain, pointer.Lineage)
	if err != nil {
		return nil, nil, err
	}
	f.passID(pointer.Reserved)
	for {
		if err := f.removeDisowned(ctx, pointer); err != nil {
			return nil, nil, err
		}
		m, err := f.Latest(ctx, fallBack)
		if err != nil {
			return nil, nil, err
		}
		if pointer.disowns(m) {
			continue // a deposed leader has just written it
		}
		var id int64
		if m != nil {
			id = m.ID
		}
		if m != nil && m.Lineage == pointer.Lineage && id < pointer.Latest && !fallBack {
			return nil, nil, fmt.Errorf("cannot resume from %s: checkpoint %d is missing; %s", storage, pointer.Latest, howToGoBack)
		}
		if err := pointer.Move(ctx, id); err != nil {
			return nil, nil, err
		}
		return f, m, f.Sweep(ctx)
	}
}

// removeDisowned removes the manifests that leaders wrote and did not get to point to.
func (f *Folder) removeDisowned(ctx context.Context, pointer Pointer) error {
	l, err := f.store.list(ctx)
	if err != nil {
		return err
	}
	if err := pointer.Move(ctx, pointer.Latest); err != nil {
		return err
	}
	for _, id := range l.ids {
		if id <= pointer.Latest {
			break
		}
		// One that cannot be read is for Latest to report.
		if m, err := f.store.readManifest(ctx, manifestName(id)); err == nil && pointer.disowns(m) {
			if err := f.store.storage.Remove(ctx, manifestName(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Adopt learns of the files that other workers have stored: those of the parts, and any that were left behind.
// It comes between a checkpoint's uploads and its Commit.
func (f *Folder) Adopt(ctx context.Context, parts []Part) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	l, err := f.store.list(ctx)
	if err != nil {
		return err
	}
	for _, id := range l.ids {
		if _, known := f.manifests[id]; !known {
			f.manifests[id] = &usage{unusable: true}
		}
	}
	for _, part := range parts {
		if part.Keyed != nil {
			for _, file := range part.Keyed.Files {
				l.files[file.Name] = true
			}
		}
	}
	maps.Copy(l.files, f.store.knownFiles())
	f.store.remember(l.files)
	return nil
}

// Follow opens a cluster's folder for a worker that does not lead, and returns the checkpoint with that id, or nil for 0.
func Follow(ctx context.Context, storage connector.Storage, jobID string, id int64) (m *Manifest, files state.Files, err error) {
	s := newStore(storage)
	if sections, err := s.readSections(ctx, jobName); err != nil || string(sections[0]) != jobID {
		if err == nil {
			err = fmt.Errorf("it is that of job %s", sections[0])
		}
		return nil, nil, fmt.Errorf("the checkpoint folder %s is not the one that the leader sees (%w); use a folder that all workers share, or s3://", storage, err)
	}
	if id > 0 {
		if m, err = s.readManifest(ctx, manifestName(id)); err != nil {
			return nil, nil, fmt.Errorf("cannot resume from %s: %w", storage, err)
		}
	}
	return m, s, nil
}

// Uploads returns where such a worker puts its files of one checkpoint, and the function that then makes them durable.
func Uploads(storage connector.Storage) (files state.Files, sync func() error) {
	s := newStore(storage)
	s.remember(map[string]bool{})
	return s, s.syncNames
}
