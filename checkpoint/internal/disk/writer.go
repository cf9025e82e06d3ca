package disk

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// maxOverlap is how many files may lie over one key before writing waits for compactions.
const maxOverlap = 16

// Writer takes changes in ascending order of keys. After an error, which Write returns, it ignores them.
type Writer struct {
	db    *DB
	table *sstable.Writer
	size  int
	paths []string
	err   error
}

// Write applies all the changes that fill makes, at once.
func (d *DB) Write(ctx context.Context, fill func(w *Writer)) error {
	if err := d.awaitCompactions(ctx); err != nil {
		return err
	}
	w := &Writer{db: d}
	fill(w)
	if w.endFile(); w.err == nil && len(w.paths) > 0 {
		w.err = d.db.Ingest(ctx, w.paths)
	}
	return d.fail(w.err)
}

// awaitCompactions holds back a writer that outruns them, which Pebble does not do for ingested files.
func (d *DB) awaitCompactions(ctx context.Context) error {
	for d.Err() == nil && d.db.Metrics().Levels[0].Sublevels > maxOverlap {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return d.Err()
}

// Set copies an entry.
func (w *Writer) Set(key, value []byte) {
	if w.ready(len(key) + len(value)) {
		w.err = w.table.Set(key, value)
	}
}

// Delete removes a key.
func (w *Writer) Delete(key []byte) {
	if w.ready(len(key)) {
		w.err = w.table.Delete(key)
	}
}

// DeleteRange removes the keys from one up to another.
func (w *Writer) DeleteRange(from, to []byte) {
	if w.ready(len(from) + len(to)) {
		w.err = w.table.DeleteRange(from, to)
	}
}

// ready opens a file for size more bytes, unless there was an error.
func (w *Writer) ready(size int) bool {
	if w.size >= fileBytes {
		w.endFile()
	}
	if d := w.db; w.table == nil && w.err == nil {
		d.files++
		path := filepath.Join(d.dir, fmt.Sprintf("incoming-%d%s", d.files, tableSuffix))
		var file vfs.File
		if file, w.err = d.options.FS.Create(path, vfs.WriteCategoryUnspecified); w.err == nil {
			w.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
			w.paths = append(w.paths, path)
		}
	}
	w.size += size
	return w.err == nil
}

func (w *Writer) endFile() {
	if w.table != nil {
		w.err = errors.Join(w.err, w.table.Close())
	}
	w.table, w.size = nil, 0
}
