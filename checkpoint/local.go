package checkpoint

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/disk"
)

const writeBuffer = 256 << 10

// StorageAt returns the storage at a local path, a file:// address, or one with a registered scheme.
func StorageAt(address string) (connector.Storage, error) {
	root, isFile := strings.CutPrefix(address, "file:")
	if isFile {
		root = strings.TrimPrefix(root, "//")
	}
	switch {
	case !isFile && strings.Contains(address, "://"):
		return connector.OpenStorage(address)
	case root == "":
		return nil, errors.New("the path of the checkpoint or savepoint folder is empty")
	case root[0] == '/' && filepath.VolumeName(root[1:]) != "": // file:///C:/x
		root = root[1:]
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	return &localStorage{disk.System{}, root}, nil
}

// localStorage is a folder on disk. Beyond connector.Storage, it can link files and share one sync of a folder among many.
type localStorage struct {
	disk disk.FS
	root string
}

func (s *localStorage) String() string { return s.root }

func (s *localStorage) path(name string) string {
	return filepath.Join(s.root, filepath.FromSlash(name))
}

func (s *localStorage) Put(_ context.Context, name string, write func(io.Writer) error) error {
	partial := s.path(partialPrefix + strings.ToLower(rand.Text()))
	folder := filepath.Dir(s.path(name))
	if _, absent := s.disk.Size(folder); absent != nil {
		if err := disk.MakeFolders(s.disk, folder); err != nil {
			return err
		}
	}
	if err := s.create(partial, write); err != nil {
		return err
	}
	if err := s.disk.Rename(partial, s.path(name)); err != nil {
		_ = s.disk.Remove(partial) // or else the next run's sweep does
		return err
	}
	return s.disk.SyncFolder(folder)
}

// create writes and syncs a new file, but not its name.
func (s *localStorage) create(path string, write func(io.Writer) error) error {
	file, err := s.disk.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, writeBuffer)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = disk.SyncAndClose(file)
	} else {
		_ = file.Close()
	}
	if err != nil {
		_ = s.disk.Remove(path) // gives a full disk its space back
	}
	return err
}

func (s *localStorage) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return s.disk.Open(s.path(name))
}

func (s *localStorage) List(context.Context) ([]string, error) {
	return s.list("", func(string) bool { return true })
}

// list returns the files in a folder, and in those below it that enter accepts.
func (s *localStorage) list(folder string, enter func(folder string) bool) (names []string, err error) {
	entries, err := s.disk.ReadDir(s.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		switch name := path.Join(folder, entry.Name); {
		case !entry.IsFolder:
			names = append(names, name)
		case enter(name):
			below, err := s.list(name, enter)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		}
	}
	return names, nil
}

func (s *localStorage) Remove(_ context.Context, name string) error {
	return disk.RemoveIfPresent(s.disk, s.path(name))
}

func (s *localStorage) Lock(context.Context) (func() error, error) {
	if err := disk.MakeFolders(s.disk, s.root); err != nil {
		return nil, err
	}
	unlock, err := s.disk.Lock(s.path(lockName))
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("%w by a job that is running; stop that job, or give this one a folder of its own", err)
	}
	return unlock, err
}
