package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// target is the place of an output, which is made under a hidden name beside it and then renamed.
type target struct {
	name      string      // as the user gave it
	path      string      // absolute, with a final symlink followed
	hidden    string      // in the same folder
	existing  fs.FileInfo // nil if nothing is there
	overwrite bool
	created   []string // parents, outermost first
}

func newTarget(name string, overwrite bool) (*target, error) {
	t := &target{name: name, overwrite: overwrite}
	var err error
	if t.path, err = follow(name); err != nil {
		return nil, t.explain(err)
	}
	if t.existing, err = os.Stat(t.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, t.explain(err)
	}
	t.hidden = hiddenBeside(t.path)
	return t, nil
}

func hiddenBeside(path string) string {
	return filepath.Join(filepath.Dir(path), ".millrace-"+strings.ToLower(rand.Text())+".tmp")
}

// follow resolves the symlinks in a path whose end need not exist.
func follow(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		folder, base := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folder = resolved
		}
		path = filepath.Join(folder, base)
		link, err := os.Readlink(path)
		if err != nil {
			return filepath.Abs(path)
		}
		if path = link; !filepath.IsAbs(link) {
			path = folder + string(filepath.Separator) + link
		}
	}
	return "", errors.New("too many levels of symbolic links")
}

// explain names the output in an error, which may be nil.
func (t *target) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist) && !t.overwrite:
		return fmt.Errorf("cannot write %s: %w; remove it, choose another path, or use the Overwrite option", t.name, fs.ErrExist)
	}
	return cannotWrite(t.name, err)
}

func cannotWrite(name string, err error) error {
	return fmt.Errorf("cannot write %s: %w", shown(name), cause(err))
}

// shown returns a path without the credentials that someone may have put in an address.
func shown(path string) string {
	if objects.IsAddress(path) && objects.CheckAddress(path) != nil {
		return connector.Masked("", path)
	}
	return path
}

func (t *target) createParents(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) || folder == filepath.Dir(folder) {
		return err
	}
	if err := t.createParents(filepath.Dir(folder)); err != nil {
		return err
	}
	err := os.Mkdir(folder, 0o777)
	if err == nil {
		t.created = append(t.created, folder)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// discard removes the hidden output, and the parents made for it unless they have gained other contents.
func (t *target) discard() error {
	var err error
	if _, absent := os.Lstat(t.hidden); absent == nil {
		err = os.RemoveAll(t.hidden)
	}
	for _, folder := range slices.Backward(t.created) {
		_ = os.Remove(folder)
	}
	return err
}

func (t *target) publishFile() error {
	if t.overwrite {
		return t.published(os.Rename(t.hidden, t.path))
	}
	err := renameIfAbsent(t.hidden, t.path)
	if !errors.Is(err, errors.ErrUnsupported) {
		return t.published(err)
	}
	switch err = os.Link(t.hidden, t.path); {
	case err == nil:
		_ = os.Remove(t.hidden) // the output is in place either way
	case !errors.Is(err, fs.ErrExist):
		// A file system with no hard links: claim the name, then replace the claim.
		var claim *os.File
		if claim, err = os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = cmp.Or(claim.Close(), os.Rename(t.hidden, t.path))
		}
	}
	return t.published(err)
}

func (t *target) publishFolder() error {
	info, err := os.Lstat(t.path)
	if err != nil || info.IsDir() && os.Remove(t.path) == nil {
		// Renaming a folder replaces nothing that has contents.
		return t.published(os.Rename(t.hidden, t.path))
	}
	if !t.overwrite {
		return t.explain(fs.ErrExist)
	}
	old := t.hidden
	if err = exchange(t.hidden, t.path); errors.Is(err, errors.ErrUnsupported) {
		old = hiddenBeside(t.path)
		if err = os.Rename(t.path, old); err == nil {
			if err = os.Rename(t.hidden, t.path); err != nil {
				err = errors.Join(err, os.Rename(old, t.path))
			}
		}
	}
	if err = t.published(err); err == nil {
		_ = os.RemoveAll(old) // what stays is hidden, and the output is in place
	}
	return err
}

func (t *target) published(err error) error {
	if err == nil {
		syncFolder(filepath.Dir(t.path))
	}
	return t.explain(err)
}

// syncFolder makes a folder's names durable, on the systems that can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
