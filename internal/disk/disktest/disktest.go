// Package disktest is a file system in memory that fails on request, and loses what was not synced when its power is cut.
package disktest

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/millrace/millrace/internal/disk"
)

// Disk is a disk.FS. It is as strict as POSIX allows: syncing a file does not keep its name.
type Disk struct {
	mu      sync.Mutex
	root    *node
	locked  map[string]bool
	steps   int
	failing func(step int) error
	syncs   int
	open    int
}

type node struct {
	data, synced []byte
	// names is nil for a file. A power cut may take a folder back to durable.
	names, durable map[string]*node
}

func newFolder() *node { return &node{names: map[string]*node{}, durable: map[string]*node{}} }

// New returns an empty disk.
func New() *Disk { return &Disk{root: newFolder(), locked: map[string]bool{}} }

// FailAt fails only the n-th operation from now, counted from 0, as a full disk would. A write is left half done.
func (d *Disk) FailAt(n int) { d.failWhere(func(step int) bool { return step == n }, syscall.ENOSPC) }

// StopAt fails every operation from the n-th on, so that nothing more reaches the disk, as if the process had died.
func (d *Disk) StopAt(n int) { d.failWhere(func(step int) bool { return step >= n }, syscall.EIO) }

func (d *Disk) failWhere(fails func(step int) bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps, d.failing = 0, func(step int) error {
		if fails(step) {
			return err
		}
		return nil
	}
}

// Counts returns the operations since FailAt or StopAt, the syncs so far, and the files now open for writing.
func (d *Disk) Counts() (steps, syncs, open int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps, d.syncs, d.open
}

// Restart ends the failures and frees the locks, as a new process finds it.
func (d *Disk) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = nil
	clear(d.locked)
}

// CutPower is Restart, after a loss of all that was not synced or, with an rng, of a random part of it.
func (d *Disk) CutPower(rng *rand.Rand) {
	d.Restart()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.root.lose(rng)
}

func (n *node) lose(rng *rand.Rand) {
	if n.names == nil {
		kept := len(n.synced) // files only grow
		if rng != nil {
			kept += rng.IntN(len(n.data) - kept + 1)
		}
		n.data, n.synced = n.data[:kept], n.data[:kept]
		return
	}
	// The changes to one folder's names persist in any order, but a rename is atomic: each file keeps its old names or its new.
	lucky := map[*node]bool{}
	for _, names := range []map[string]*node{n.durable, n.names} {
		for _, name := range slices.Sorted(maps.Keys(names)) {
			lucky[names[name]] = rng != nil && rng.IntN(2) == 0
		}
	}
	maps.DeleteFunc(n.durable, func(_ string, child *node) bool { return lucky[child] })
	maps.DeleteFunc(n.names, func(_ string, child *node) bool { return !lucky[child] })
	maps.Copy(n.durable, n.names)
	n.names = maps.Clone(n.durable)
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		n.names[name].lose(rng)
	}
}

// Files returns the contents of all files below a folder, by their paths within it.
func (d *Disk) Files(folder string) map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string]string{}
	if n := d.find(folder); n != nil {
		n.collect("", files)
	}
	return files
}

func (n *node) collect(prefix string, files map[string]string) {
	for name, child := range n.names {
		if child.collect(prefix+name+"/", files); child.names == nil {
			files[prefix+name] = string(child.data)
		}
	}
}

func (d *Disk) find(path string) *node {
	n := d.root
	for name := range strings.SplitSeq(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), "/") {
		if name != "" && n != nil {
			n = n.names[name]
		}
	}
	return n
}

// do counts an operation, and runs it unless it is to fail.
func (d *Disk) do(op, path string, run func() error) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.steps++; d.failing != nil {
		err = d.failing(d.steps - 1)
	}
	if err == nil {
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// on is do, for a path that must exist.
func (d *Disk) on(op, path string, run func(n *node) error) error {
	return d.do(op, path, func() error {
		if n := d.find(path); n != nil {
			return run(n)
		}
		return fs.ErrNotExist
	})
}

func (d *Disk) add(path string, n *node, replace bool) error {
	switch parent := d.find(filepath.Dir(path)); {
	case parent == nil || parent.names == nil:
		return fs.ErrNotExist
	case d.find(path) != nil && !replace:
		return fs.ErrExist
	default:
		parent.names[filepath.Base(path)] = n
		return nil
	}
}

func (d *Disk) unlink(path string) { delete(d.find(filepath.Dir(path)).names, filepath.Base(path)) }

func (d *Disk) Create(path string) (disk.File, error) {
	f := &file{d, path, &node{}}
	return f, d.do("create", path, func() (err error) {
		if err = d.add(path, f.node, false); err == nil {
			d.open++
		}
		return err
	})
}

func (d *Disk) Append(path string) (disk.File, error) {
	f := &file{disk: d, path: path}
	return f, d.on("append", path, func(n *node) error { f.node = n; d.open++; return nil })
}

func (d *Disk) Open(path string) (r io.ReadCloser, err error) {
	err = d.on("open", path, func(n *node) error { r = io.NopCloser(bytes.NewReader(bytes.Clone(n.data))); return nil })
	return r, err
}

func (d *Disk) Size(path string) (size int64, err error) {
	err = d.on("stat", path, func(n *node) error { size = int64(len(n.data)); return nil })
	return size, err
}

func (d *Disk) ReadDir(path string) (entries []disk.Entry, err error) {
	err = d.on("readdir", path, func(n *node) error {
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			entries = append(entries, disk.Entry{Name: name, IsFolder: n.names[name].names != nil})
		}
		return nil
	})
	return entries, err
}

func (d *Disk) Mkdir(path string) error {
	return d.do("mkdir", path, func() error { return d.add(path, newFolder(), false) })
}

func (d *Disk) Rename(from, to string) error {
	return d.on("rename", from, func(n *node) (err error) {
		if err = d.add(to, n, true); err == nil {
			d.unlink(from)
		}
		return err
	})
}

func (d *Disk) Link(from, to string) error {
	return d.on("link", from, func(n *node) error { return d.add(to, n, false) })
}

func (d *Disk) Remove(path string) error {
	return d.on("remove", path, func(*node) error { d.unlink(path); return nil })
}

func (d *Disk) SyncFolder(path string) error {
	return d.on("sync", path, func(n *node) error { n.durable = maps.Clone(n.names); d.syncs++; return nil })
}

func (d *Disk) Lock(path string) (func() error, error) {
	unlock := func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.locked, path)
		return nil
	}
	return unlock, d.do("lock", path, func() error {
		if d.locked[path] {
			return disk.ErrLocked
		}
		d.locked[path] = true
		return nil
	})
}

type file struct {
	disk *Disk
	path string
	*node
}

func (f *file) Write(p []byte) (n int, err error) {
	for _, half := range [][]byte{p[:len(p)/2], p[len(p)/2:]} {
		if err := f.disk.do("write", f.path, func() error { f.data = append(f.data, half...); return nil }); err != nil {
			return n, err
		}
		n += len(half)
	}
	return n, nil
}

func (f *file) Sync() error {
	return f.disk.do("sync", f.path, func() error { f.synced = f.data; f.disk.syncs++; return nil })
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	f.disk.open--
	f.disk.mu.Unlock()
	return f.disk.do("close", f.path, func() error { return nil })
}
