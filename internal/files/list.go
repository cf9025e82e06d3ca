package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/connector"
)

var errNoFiles = errors.New("holds no files")

// entry is a file that a path names.
type entry struct {
	name    string
	info    fs.FileInfo
	folders []string // between the root of the search and the file
}

// hostFS is the operating system's files under their usual names, which fs.ValidPath would refuse.
type hostFS struct{ within *connector.Confinement }

func (h hostFS) Open(name string) (fs.File, error)          { return confined(h, name, os.Open) }
func (h hostFS) Stat(name string) (fs.FileInfo, error)      { return confined(h, name, os.Stat) }
func (h hostFS) ReadDir(name string) ([]fs.DirEntry, error) { return confined(h, name, os.ReadDir) }

func confined[T any](h hostFS, name string, access func(string) (T, error)) (none T, err error) {
	if err := h.within.CheckRead(name); err != nil {
		return none, err
	}
	return access(name)
}

// list returns the files of a file, folder or glob, in the order of their names.
func list(fsys fs.FS, name string) ([]entry, error) {
	if _, host := fsys.(hostFS); host {
		name = filepath.ToSlash(name)
	}
	w := walker{fsys: fsys, seen: map[string]bool{}}
	info, err := fs.Stat(fsys, name)
	switch {
	case err == nil && !info.IsDir():
		return []entry{{name: name, info: info}}, nil
	case err == nil:
		if err = w.visit(name, info, nil, nil); err == nil && len(w.found) == 0 {
			err = fmt.Errorf("folder %s %w (names that start with . or _ are skipped)", name, errNoFiles)
		}
	case isGlob(name):
		if err = w.glob(name); err == nil && len(w.found) == 0 {
			err = fmt.Errorf("no file matches %s: %w", name, fs.ErrNotExist)
		}
	default:
		err = fmt.Errorf("cannot read %s: %w", name, cause(err))
	}
	slices.SortFunc(w.found, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return w.found, err
}

// cause strips the operation and the path, which may be a temporary one, from a system error.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

// join does not clean the result: after a symlink, ".." is not the folder before it.
func join(folder, name string) string {
	if folder == "." {
		return name
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}

type walker struct {
	fsys      fs.FS
	found     []entry
	seen      map[string]bool
	ancestors []fs.FileInfo
}

func (w *walker) glob(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%s is neither a file nor a valid pattern: %w", pattern, err)
	}
	root := "."
	if strings.HasPrefix(pattern, "/") {
		root = "/"
	}
	parts := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })
	for ; len(parts) > 0; parts = parts[1:] {
		next := join(root, parts[0])
		if isGlob(parts[0]) {
			if _, err := fs.Stat(w.fsys, next); err != nil {
				break
			}
		}
		root = next
	}
	info, err := fs.Stat(w.fsys, root)
	if err != nil {
		return fmt.Errorf("no file matches %s: %s: %w", pattern, root, cause(err))
	}
	return w.visit(root, info, parts, nil)
}

// visit adds what matches the pattern's parts under name. With no parts left, everything does.
func (w *walker) visit(name string, info fs.FileInfo, parts, folders []string) error {
	if !info.IsDir() {
		if !w.seen[name] && len(folders) > 0 && (len(parts) == 0 || len(parts) == 1 && parts[0] == "**") {
			w.seen[name] = true
			w.found = append(w.found, entry{name, info, folders[:len(folders)-1]})
		}
		return nil
	}
	if slices.ContainsFunc(w.ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return nil // a symlink to a folder that is being read
	}
	children, err := fs.ReadDir(w.fsys, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.ancestors = append(w.ancestors, info)
	defer func() { w.ancestors = w.ancestors[:len(w.ancestors)-1] }()
	for _, child := range children {
		for _, rest := range advance(parts, child.Name()) {
			childName := join(name, child.Name())
			childInfo, err := fs.Stat(w.fsys, childName)
			switch {
			case err == nil:
				err = w.visit(childName, childInfo, rest, append(slices.Clip(folders), child.Name()))
			case errors.Is(err, fs.ErrNotExist) && (len(rest) > 0 || child.Type()&fs.ModeSymlink == 0):
				err = nil // a broken symlink that the pattern does not name, or a file that was just removed
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// advance returns what can be left of a pattern's parts after they match a name.
func advance(parts []string, name string) (rests [][]string) {
	if len(parts) == 0 || parts[0] == "**" {
		// A partition column's name may start with an underscore.
		if !isHidden(name) || name[0] == '_' && strings.Contains(name, "=") {
			rests = append(rests, parts)
		}
		if len(parts) > 1 {
			rests = append(rests, advance(parts[1:], name)...)
		}
		return rests
	}
	if matched, _ := path.Match(parts[0], name); matched && (!isHidden(name) || isHidden(parts[0])) || parts[0] == name {
		rests = append(rests, parts[1:])
	}
	return rests
}
