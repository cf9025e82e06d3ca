package keyed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/checkpoint/internal/disk"
	"github.com/millrace/millrace/internal/state"
)

// image is the database as a snapshot found it.
type image struct {
	dir    string // where its files wait for the upload, or empty after it
	prefix string // starts the names of those that are new
	bytes  int64
	// files are by Pebble's names. Until the upload they are those of the image before.
	files map[string]state.File
}

// takeImage returns the last image if it will still do, and nil if the disk has nothing.
func (b *Backend) takeImage() (*image, error) {
	d := &b.disk
	if err := b.deleteDropped(); err != nil || d.spaces == 0 {
		d.image = nil
		return nil, err
	}
	b.measureDisk()
	size := d.bytes.Load()
	if d.image != nil && !d.changed && d.image.bytes <= 2*size {
		return d.image, nil
	}
	next := &image{prefix: fmt.Sprintf("%s-%d-", b.runID, b.snapshots), bytes: size}
	if d.image != nil {
		next.files = d.image.files
	}
	var err error
	if next.dir, err = b.folder.path(next.prefix + "image"); err != nil {
		return nil, err
	}
	d.image, d.changed = next, false
	return next, d.db.Link(next.dir)
}

// upload stores the files that the image before lacked, and returns all, with Pebble's names for them.
func (m *image) upload(ctx context.Context, files state.Files) (names []string, stored []state.File, err error) {
	if m == nil {
		return nil, nil, nil
	}
	if m.dir != "" {
		if err := m.store(ctx, files); err != nil {
			return nil, nil, err
		}
	}
	names = slices.Sorted(maps.Keys(m.files))
	for _, name := range names {
		stored = append(stored, m.files[name])
	}
	return names, stored, nil
}

func (m *image) store(ctx context.Context, files state.Files) error {
	entries, err := os.ReadDir(m.dir)
	if err != nil {
		return err
	}
	stored := make(map[string]state.File, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		file, known := m.files[name]
		if !known || !strings.HasSuffix(name, ".sst") { // only a table never changes under its name
			if file, err = files.PutLocal(ctx, m.prefix+name, filepath.Join(m.dir, name)); err != nil {
				return err
			}
		}
		stored[name] = file
	}
	dir := m.dir
	m.dir, m.files = "", stored
	return os.RemoveAll(dir)
}

// fetchImage makes a local folder of the source's database.
func (from *source) fetchImage(folder string) (dir string, files map[string]state.File, err error) {
	b := from.backend
	if dir, err = b.folder.path(b.runID + "-" + folder); err != nil {
		return "", nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	files = map[string]state.File{}
	for i, name := range from.meta.image {
		file := from.handle.Files[from.meta.logs+i]
		if !filepath.IsLocal(name) {
			return "", nil, errDamaged
		}
		if err := b.config.Files.Fetch(b.ctx, file, filepath.Join(dir, name)); err != nil {
			return "", nil, fmt.Errorf("restoring keyed state from file %s: %w", file.Name, err)
		}
		files[name] = file
	}
	return dir, files, nil
}

// adoptImage makes the source's database the backend's.
func (from *source) adoptImage() error {
	b := from.backend
	_, files, err := from.fetchImage(databaseFolder)
	if err != nil {
		return err
	}
	if err := b.openDisk(); err != nil {
		return err
	}
	if b.config.Continues {
		b.disk.image = &image{files: files, bytes: b.disk.db.Size()}
	}
	return nil
}

// imageReader is a source's database, open only to be copied.
type imageReader struct {
	db  *disk.DB
	dir string
}

func (r *imageReader) close() error {
	if r.db == nil {
		return nil
	}
	return errors.Join(r.db.Close(), os.RemoveAll(r.dir))
}

func (from *source) database() (_ *disk.DB, err error) {
	r := &from.image
	if from.adopted {
		return from.backend.disk.db, nil
	}
	if r.db == nil {
		if r.dir, _, err = from.fetchImage(fmt.Sprintf("restored-%d", from.subtask)); err == nil {
			r.db, err = disk.Open(r.dir, disk.Options{CacheBytes: 2 * batchBytes, ReadOnly: true})
		}
	}
	return r.db, err
}

// discard deletes from an adopted database a table that does not stay in place.
func (from *source) discard(t *tableMeta) {
	for _, s := range t.spaces {
		if from.adopted && s.diskID != 0 {
			from.backend.disk.drop(s.diskID, s.diskBytes)
		}
	}
}

// restoreStored gives a namespace what the source's had on disk.
func (l *loader) restoreStored(s *space, described spaceMeta) error {
	if described.diskID == 0 {
		return nil
	}
	if l.inPlace {
		s.stored = &stored{id: described.diskID, bytes: described.diskBytes}
		l.backend.disk.spaces++
		return nil
	}
	db, err := l.database()
	for rest := wholeStretch(described.diskID); err == nil; err = l.put(s, changed) {
		if more, err := rest.read(db, l.batch, batchRecords); !more {
			return err
		}
	}
	return err
}
