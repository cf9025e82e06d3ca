package connector

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Confinement keeps the files of SQL from others within some folders. Each entry is a path, or an address
// such as s3://bucket/team. The one that is nearest to a file decides, after symlinks are followed, and what
// none covers is refused. A nil Confinement allows everything.
//
// It stops what a statement names. It does not stop another process that changes symlinks while a job runs.
type Confinement struct {
	Writable, Readable []string
	// Hidden are exceptions inside the others.
	Hidden []string
}

type permission uint8

const (
	mayNothing permission = iota
	mayRead
	mayWrite
)

// CheckRead fails unless a path, a file: address or another address may be read. Call it for each file of a folder.
func (c *Confinement) CheckRead(address string) error {
	if c == nil {
		return nil
	}
	_, err := c.check(address, mayRead)
	return err
}

// CheckWrite fails unless a path or address may be written, and all that is below it.
func (c *Confinement) CheckWrite(address string) error {
	if c == nil {
		return nil
	}
	return c.checkTree(address, map[string]bool{})
}

func (c *Confinement) checkTree(address string, seen map[string]bool) error {
	root, err := c.check(address, mayWrite)
	if err != nil || seen[root] {
		return err
	}
	seen[root] = true
	for _, entry := range slices.Concat(c.Readable, c.Hidden) {
		if inner, err := locate(entry); err == nil && contains(root, inner) {
			return fmt.Errorf("%s holds files that may not be written; use a folder inside it", address)
		}
	}
	if isRemote(root) {
		return nil
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && entry.Type()&fs.ModeSymlink != 0:
			return c.checkTree(path, seen)
		}
		return err
	})
}

// check returns where the address leads.
func (c *Confinement) check(address string, needed permission) (string, error) {
	if address == "-" {
		return "", errors.New("standard input and output are not allowed here; name a file")
	}
	// What follows a symlink and .. is one file to the system, and another to code that cleans the path.
	if slices.Contains(strings.Split(filepath.ToSlash(strings.TrimPrefix(address, "file:")), "/"), "..") {
		return "", fmt.Errorf("%s is not allowed, since it has ..; write the path in full", address)
	}
	place, err := locate(address)
	if err == nil && c.permissionAt(place) >= needed {
		return place, nil
	}
	allowed := c.Writable
	if needed == mayRead {
		allowed = slices.Concat(allowed, c.Readable)
	}
	if len(allowed) == 0 {
		return "", fmt.Errorf("%s is not allowed: the server's operator has allowed no folder", address)
	}
	return "", fmt.Errorf("%s is not allowed: it is hidden, or leads outside of %s", address, strings.Join(allowed, ", "))
}

func (c *Confinement) permissionAt(place string) (granted permission) {
	nearest := -1
	for p, entries := range [...][]string{mayNothing: c.Hidden, mayRead: c.Readable, mayWrite: c.Writable} {
		for _, entry := range entries {
			if folder, err := locate(entry); err == nil && len(folder) > nearest && contains(folder, place) {
				granted, nearest = permission(p), len(folder)
			}
		}
	}
	return granted
}

func contains(folder, place string) bool {
	return strings.HasPrefix(filepath.ToSlash(place)+"/", strings.TrimSuffix(filepath.ToSlash(folder), "/")+"/")
}

func isRemote(address string) bool {
	scheme, _, found := strings.Cut(address, "://")
	return found && scheme != "file" && !strings.Contains(scheme, "/")
}

// locate returns the absolute path, free of symlinks, of a file that need not exist. A broken symlink is an error.
func locate(address string) (string, error) {
	if isRemote(address) {
		return address, nil
	}
	if rest, ok := strings.CutPrefix(address, "file:"); ok {
		if address = strings.TrimPrefix(rest, "//"); strings.HasPrefix(address, "/") && filepath.VolumeName(address[1:]) != "" {
			address = address[1:]
		}
	}
	path, err := filepath.Abs(address)
	if err != nil {
		return "", err
	}
	var absent string
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
		absent = filepath.Join(filepath.Base(path), absent)
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Join(path, absent), err
}
