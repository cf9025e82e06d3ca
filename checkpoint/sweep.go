package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/state"
)

// usage is what a manifest keeps alive.
type usage struct {
	files []state.File
	// unusable is a damaged checkpoint, or one whose commit failed. It stays until there is a newer good one.
	unusable bool
}

// Sweep removes the checkpoints beyond retention, and then the files that none
// of the others names. No upload may be running, or waiting for its Commit.
func (f *Folder) Sweep(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.sweep(ctx); err != nil {
		return fmt.Errorf("cannot clean up %s: %w", f.store.storage, err)
	}
	return nil
}

func (f *Folder) sweep(ctx context.Context) error {
	orphans, kept := f.store.knownFiles(), 0
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(f.manifests))) {
		if kept < f.retain {
			use, err := f.usageOf(ctx, id)
			if err != nil {
				return err
			}
			if !use.unusable {
				kept++
				for _, file := range use.files {
					delete(orphans, file.Name)
				}
				continue
			}
			if kept == 0 {
				clear(orphans) // it may need any of them
				continue
			}
		}
		f.manifests[id] = &usage{unusable: true}
		if err := f.store.storage.Remove(ctx, manifestName(id)); err != nil {
			return err
		}
		delete(f.manifests, id)
	}
	for ; len(f.partial) > 0; f.partial = f.partial[1:] {
		if err := f.store.storage.Remove(ctx, f.partial[0]); err != nil {
			return err
		}
	}
	return f.store.remove(ctx, orphans)
}

func (f *Folder) usageOf(ctx context.Context, id int64) (*usage, error) {
	if f.manifests[id] == nil {
		switch m, err := f.store.readManifest(ctx, manifestName(id)); {
		case err == nil:
			f.manifests[id] = &usage{files: m.files()}
		case errors.Is(err, errDamaged), errors.Is(err, fs.ErrNotExist):
			f.manifests[id] = &usage{unusable: true}
		default:
			return nil, err
		}
	}
	return f.manifests[id], nil
}

func (s *store) remember(files map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = files
}

func (s *store) knownFiles() map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.known)
}

// checkKnown keeps a manifest from naming a file that was swept.
func (s *store) checkKnown(files []state.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		return fs.ErrClosed
	}
	for _, file := range files {
		if !s.known[file.Name] {
			return fmt.Errorf("its file %s is not stored", file.Name)
		}
	}
	return nil
}

func (s *store) remove(ctx context.Context, files map[string]bool) error {
	if len(files) == 0 {
		return nil
	}
	// A power cut must not bring back a manifest without its files.
	if err := s.syncManifests(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := s.storage.Remove(ctx, statePath(name)); err != nil {
			return err
		}
		s.mu.Lock()
		delete(s.known, name)
		s.mu.Unlock()
	}
	return nil
}
