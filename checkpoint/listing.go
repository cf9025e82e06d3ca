package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// listing is our own files in a folder. Whatever else it holds is never touched.
type listing struct {
	ids       []int64 // of the manifests, newest first
	files     map[string]bool
	partial   []string
	job       bool
	savepoint bool
}

func (s *store) list(ctx context.Context) (l listing, err error) {
	var names []string
	if s.local != nil {
		names, err = s.local.list("", func(folder string) bool { return folder == stateFolder })
	} else {
		names, err = s.storage.List(ctx)
	}
	l.files = map[string]bool{}
	for _, name := range names {
		id, isManifest := manifestID(name)
		file, isState := strings.CutPrefix(name, statePath(""))
		switch {
		case isManifest:
			l.ids = append(l.ids, id)
		case isState && fileName.MatchString(file):
			l.files[file] = true
		case strings.HasPrefix(name, partialPrefix) && fileName.MatchString(name):
			l.partial = append(l.partial, name)
		case name == jobName:
			l.job = true
		case name == savepointName:
			l.savepoint = true
		}
	}
	slices.Sort(l.ids)
	slices.Reverse(l.ids)
	return l, err
}

// manifests returns their names, newest first.
func (l listing) manifests() (names []string) {
	if l.savepoint {
		return []string{savepointName}
	}
	for _, id := range l.ids {
		names = append(names, manifestName(id))
	}
	return names
}

func (s *store) readSections(ctx context.Context, name string) ([][]byte, error) {
	r, err := s.storage.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	if err = errors.Join(err, r.Close()); err != nil {
		return nil, err
	}
	return parseSections(name, data)
}

func (s *store) readManifest(ctx context.Context, name string) (*Manifest, error) {
	sections, err := s.readSections(ctx, name)
	if err != nil {
		return nil, err
	}
	return parseManifest(name, sections)
}

// checkPresent fails if a manifest's file is missing or, where that is cheap to see, has the wrong size.
func (s *store) checkPresent(m *Manifest, l listing) error {
	for _, file := range m.files() {
		size, err := file.Size, error(nil)
		if s.local != nil {
			size, err = s.disk.Size(s.local.path(statePath(file.Name)))
		} else if !l.files[file.Name] {
			err = fs.ErrNotExist
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return damaged(statePath(file.Name), "it is missing")
		case err != nil:
			return err
		case size != file.Size:
			return damaged(statePath(file.Name), fmt.Sprintf("it has %d bytes, not %d", size, file.Size))
		}
	}
	return nil
}

// load reads a manifest and checks its files: with deep, every byte of them. It returns the manifest if only they are damaged.
func (s *store) load(ctx context.Context, name string, l listing, deep bool) (*Manifest, error) {
	m, err := s.readManifest(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.checkPresent(m, l); err != nil || !deep {
		return m, err
	}
	reader := newStore(s.storage) // whose errors give no advice
	for _, file := range m.files() {
		if err := reader.copyTo(ctx, io.Discard, file); err != nil {
			return m, err
		}
	}
	return m, nil
}
