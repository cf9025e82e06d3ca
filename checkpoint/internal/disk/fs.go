package disk

import (
	"bufio"
	"errors"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	tableSuffix = ".sst"
	// tableBuffer gathers the small blocks of a table into fewer system calls.
	tableBuffer = 64 << 10
	// retryPause slows Pebble, which repeats a failed compaction at once until it is closed.
	retryPause = 10 * time.Millisecond
)

// scratchFS never syncs. It also hides from Pebble a failure to write anything
// but a table, which Pebble cannot survive, and makes it the database's.
type scratchFS struct {
	vfs.FS
	db    *DB
	fault func(path string) error
}

func (fs *scratchFS) injected(path string) error {
	if fs.fault == nil {
		return nil
	}
	return fs.fault(path)
}

func (fs *scratchFS) Create(path string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	table := strings.HasSuffix(path, tableSuffix)
	if err := fs.db.Err(); err != nil && table {
		time.Sleep(retryPause)
		return nil, err
	}
	if err = fs.injected(path); err == nil {
		file, err = fs.FS.Create(path, category)
	}
	if fs.db.note(err); err != nil && !table {
		file, err = vfs.NewMem().Create("lost", category)
	}
	if err != nil {
		return nil, err
	}
	if table {
		file = &bufferedFile{file, bufio.NewWriterSize(file, tableBuffer)}
	}
	return &scratchFile{File: file, fs: fs, path: path, table: table}, nil
}

func (fs *scratchFS) OpenDir(path string) (vfs.File, error) {
	dir, err := fs.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return &scratchFile{File: dir, fs: fs, path: path}, nil
}

type scratchFile struct {
	vfs.File
	fs    *scratchFS
	path  string
	table bool
}

func (f *scratchFile) Write(data []byte) (n int, err error) {
	if err = f.fs.injected(f.path); err == nil {
		n, err = f.File.Write(data)
	}
	if f.fs.db.note(err); !f.table {
		return len(data), nil
	}
	return n, err
}

func (f *scratchFile) Close() error {
	err := f.File.Close()
	if f.table {
		f.fs.db.note(err)
	}
	return err
}

func (*scratchFile) Sync() error                    { return nil }
func (*scratchFile) SyncData() error                { return nil }
func (*scratchFile) SyncTo(int64) (bool, error)     { return false, nil }
func (*scratchFile) Preallocate(int64, int64) error { return nil }

// bufferedFile is for a file that nothing reads until it is closed.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f *bufferedFile) Write(data []byte) (int, error) { return f.buffer.Write(data) }
func (f *bufferedFile) Close() error                   { return errors.Join(f.buffer.Flush(), f.File.Close()) }
