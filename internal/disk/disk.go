// Package disk is the few file operations that checkpoints and the rolling file sink
// rest on, behind an interface so that tests can fail them and cut the power.
package disk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// ErrLocked says that another holds a lock.
var ErrLocked = errors.New("it is locked")

// FS is a file system. It is safe for concurrent use. A file's contents survive a
// power cut once it is synced, and a change of names once their folder is.
type FS interface {
	// Create fails if the file exists, and Append if it does not.
	Create(path string) (File, error)
	Append(path string) (File, error)
	Open(path string) (io.ReadCloser, error)
	Size(path string) (int64, error)
	ReadDir(path string) ([]Entry, error)
	Mkdir(path string) error
	Rename(from, to string) error
	Link(from, to string) error
	Remove(path string) error
	SyncFolder(path string) error
	// Lock creates a file if need be, and holds it until unlock or the end of the process.
	Lock(path string) (unlock func() error, err error)
}

// File is open for writing.
type File interface {
	io.WriteCloser
	Sync() error
}

// Entry is a name in a folder.
type Entry struct {
	Name     string
	IsFolder bool
}

// MakeFolders creates a folder and its missing parents, durably. It also syncs the name
// of the deepest that exists, since the process that made it may have died before it could.
func MakeFolders(system FS, path string) error {
	parent := filepath.Dir(path)
	_, err := system.Size(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MakeFolders(system, parent); err == nil {
			err = system.Mkdir(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := system.SyncFolder(parent); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil // the parent is not ours
}

// SyncAndClose makes a file's contents durable. It closes the file whatever happens.
func SyncAndClose(file File) error { return cmp.Or(file.Sync(), file.Close()) }

// RemoveIfPresent is Remove, for which an absent file is no error.
func RemoveIfPresent(system FS, path string) error {
	if err := system.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// System is the operating system's FS.
type System struct{}

func (System) Create(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (System) Append(path string) (File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) }

func (System) Open(path string) (io.ReadCloser, error) { return os.Open(path) }

func (System) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (System) ReadDir(path string) ([]Entry, error) {
	children, err := os.ReadDir(path)
	entries := make([]Entry, len(children))
	for i, child := range children {
		entries[i] = Entry{child.Name(), child.IsDir()}
	}
	return entries, err
}

func (System) Mkdir(path string) error { return os.Mkdir(path, 0o777) }

func (System) Rename(from, to string) error { return os.Rename(from, to) }

func (System) Link(from, to string) error { return os.Link(from, to) }

func (System) Remove(path string) error { return os.Remove(path) }

// SyncFolder does nothing on the systems that cannot sync a folder.
func (System) SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = folder.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return cmp.Or(err, folder.Close())
}

func (System) Lock(path string) (func() error, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// Closing is not enough: a child process may have a copy of the descriptor.
	return func() error { return cmp.Or(unlock(file), file.Close()) }, nil
}
